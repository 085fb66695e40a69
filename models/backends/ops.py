"""The handful of array operations that actors and controllers are written in, and their NumPy back end.

A forward function takes the back end as `xp` and otherwise uses only `+ - * / @` and column slices
`x[:, a:b]`. Every tensor is float32 with shape (batch, columns).

TFLite's converter gets two things wrong, so leave them out: a slice of no columns, and `*` by a constant of all zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from trotline_tracer.arrays import look_up

Tensor = Any  # a NumPy array, a TensorFlow tensor or an ONNX symbol, as the back end has it


class Ops(Protocol):
    def tanh(self, x: Tensor, /) -> Tensor: ...
    def relu(self, x: Tensor, /) -> Tensor: ...
    def elu(self, x: Tensor, /) -> Tensor: ...
    def sigmoid(self, x: Tensor, /) -> Tensor: ...
    def exp(self, x: Tensor, /) -> Tensor: ...
    def sqrt(self, x: Tensor, /) -> Tensor: ...
    def sin(self, x: Tensor, /) -> Tensor: ...
    def cos(self, x: Tensor, /) -> Tensor: ...
    def abs(self, x: Tensor, /) -> Tensor: ...
    def floor(self, x: Tensor, /) -> Tensor: ...
    def clip(self, x: Tensor, low: Tensor, high: Tensor, /) -> Tensor: ...
    def concat(self, parts: Sequence[Tensor], /) -> Tensor: ...
    def log_softmax(self, x: Tensor, /) -> Tensor: ...

    def gather(self, x: Tensor, columns: np.ndarray, /) -> Tensor: ...

    def rows(self, table: np.ndarray, numbers: Tensor, /) -> Tensor:
        """Of a constant table. `numbers` is a column of whole numbers, as floats."""

    def reshape(self, x: Tensor, columns: int, /) -> Tensor:
        """The same numbers in rows of another length."""

    def sum(self, x: Tensor, /) -> Tensor:
        """Over columns, keeping the axis."""

    def argmax(self, x: Tensor, /) -> Tensor:
        """Over columns, keeping the axis, as a float."""


class LearningOps(Ops, Protocol):
    """What a loss needs besides, from a back end that can differentiate. Here tensors may have any rank."""

    def log(self, x: Tensor, /) -> Tensor: ...
    def minimum(self, x: Tensor, y: Tensor, /) -> Tensor: ...
    def stop_gradient(self, x: Tensor, /) -> Tensor: ...

    def mean(self, x: Tensor, /) -> Tensor:
        """Of all its elements."""

    def is_above(self, x: Tensor, limit: Tensor, /) -> Tensor:
        """1 or 0."""

    def take(self, x: Tensor, places: Tensor, axis: int = 0, /) -> Tensor: ...

    def joined(self, parts: Sequence[Tensor], /) -> Tensor:
        """All their elements, as one vector."""

    def part(self, flat: Tensor, first: int, shape: tuple[int, ...], /) -> Tensor:
        """The inverse of `joined`, for one of the parts."""

    def gradient(self, function: Callable[[Any], tuple[Tensor, Any]], at: Any, /) -> tuple[Any, Any]:
        """Of the function's first result, by a dict of tensors; and its second result."""


class _NumPy:
    tanh, exp, sin, cos, abs, floor = np.tanh, np.exp, np.sin, np.cos, np.abs, np.floor
    sqrt = np.sqrt

    def __reduce__(self) -> str:
        return "NUMPY"

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)

    def elu(self, x: Tensor) -> Tensor:
        below = x.clip(-np.inf, 0)
        np.exp(below, out=below)  # five times as fast as expm1, which NumPy has in vector form only for AVX-512
        below -= 1
        return np.maximum(x, below, out=below)

    def sigmoid(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * np.tanh(0.5 * x)  # cannot overflow

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        if isinstance(low, float) and isinstance(high, float):  # np.minimum has no vector code for a scalar
            return x.clip(low, high)
        return np.minimum(np.maximum(x, low), high)  # half the call overhead of np.clip

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return np.concatenate(parts, axis=1)

    def log_softmax(self, x: Tensor) -> Tensor:
        shifted = x - x.max(axis=1, keepdims=True)
        return shifted - np.log(self.sum(np.exp(shifted)))

    def gather(self, x: Tensor, columns: np.ndarray) -> Tensor:
        return x.take(columns, axis=1)

    def rows(self, table: np.ndarray, numbers: Tensor) -> Tensor:
        return look_up(table, numbers * table.shape[1] + np.arange(table.shape[1]))

    def reshape(self, x: Tensor, columns: int) -> Tensor:
        return x.reshape(-1, columns)

    def sum(self, x: Tensor) -> Tensor:
        return x.sum(axis=1, keepdims=True)

    def argmax(self, x: Tensor) -> Tensor:
        return x.argmax(axis=1, keepdims=True).astype(np.float32)


NUMPY: Ops = _NumPy()
