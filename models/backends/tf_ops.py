"""The TensorFlow back end, and the one place that loads TensorFlow."""

import gc
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from models.backends.ops import LearningOps, Tensor
from warehouse.stopwatch import spent

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # XLA does the work, and oneDNN prints a banner
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # several inference servers may share a GPU


@contextmanager
def _quick_import() -> Iterator[None]:
    """The garbage collector would search the growing heap of modules again and again, and find nothing."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


@contextmanager
def _without_optional_libraries() -> Iterator[None]:
    """TensorFlow tries to load these, which would be half of its import. Nothing here needs it to."""
    hidden = {"keras.src.optimizers", "jax", "scipy.sparse"} - set(sys.modules)
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


with _quick_import(), _without_optional_libraries(), spent("startup"):
    import tensorflow as tf

__all__ = ["TENSORFLOW", "Compiled", "tf"]

with suppress(RuntimeError):  # the user's code has begun to use TensorFlow, and keeps its devices
    tf.config.set_visible_devices([], "GPU")  # or every worker would send its small calls to one card
tf.get_logger().setLevel("ERROR")  # it takes several nodes' compiling their updates for one that is traced too often


@tf.custom_gradient
def _elu(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """By exp, which XLA computes several times as fast as the expm1 of `tf.nn.elu`."""
    y = tf.maximum(x, tf.exp(tf.minimum(x, 0.0)) - 1)
    return y, lambda upstream: upstream * (tf.minimum(y, 0.0) + 1)


class _TensorFlow:
    tanh, relu, elu = staticmethod(tf.tanh), staticmethod(tf.nn.relu), staticmethod(_elu)
    sigmoid, exp, log_softmax = (staticmethod(tf.sigmoid), staticmethod(tf.exp), staticmethod(tf.nn.log_softmax))
    sin, cos, abs = staticmethod(tf.sin), staticmethod(tf.cos), staticmethod(tf.abs)
    floor, sqrt = staticmethod(tf.floor), staticmethod(tf.sqrt)
    log, minimum, stop_gradient = staticmethod(tf.math.log), staticmethod(tf.minimum), staticmethod(tf.stop_gradient)

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return tf.minimum(tf.maximum(x, low), high)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return tf.concat(list(parts), axis=1)

    def gather(self, x: Tensor, columns: Tensor) -> Tensor:
        return tf.gather(x, columns.astype("int32"), axis=1)

    def rows(self, table: np.ndarray, numbers: Tensor) -> Tensor:
        return tf.gather(table, tf.cast(tf.reshape(numbers, [-1]), tf.int32))

    def reshape(self, x: Tensor, columns: int) -> Tensor:
        return tf.reshape(x, (-1, columns))

    def sum(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(x, axis=1, keepdims=True)

    def argmax(self, x: Tensor) -> Tensor:
        return tf.cast(tf.argmax(x, axis=1), tf.float32)[:, None]

    def mean(self, x: Tensor) -> Tensor:
        return tf.reduce_mean(x)

    def is_above(self, x: Tensor, limit: Tensor) -> Tensor:
        return tf.cast(x > limit, tf.float32)

    def take(self, x: Tensor, places: Tensor, axis: int = 0) -> Tensor:
        return tf.gather(x, places, axis=axis)

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)

    def part(self, flat: Tensor, first: int, shape: tuple[int, ...]) -> Tensor:
        return tf.reshape(flat[first : first + math.prod(shape)], shape)

    def gradient(self, function: Callable[[Any], tuple[Tensor, Any]], at: Any) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            tape.watch(at)
            value, rest = function(at)
        return tape.gradient(value, at, unconnected_gradients="zero"), rest


TENSORFLOW: LearningOps = _TensorFlow()


def _tensor(array: Any) -> Tensor:
    """Without a copy, where the array lies as TensorFlow needs it to."""
    if isinstance(array, np.ndarray) and array.size and array.flags.carray and not array.ctypes.data % 64:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)


class Compiled:
    """A function that XLA compiles as it is first called, which counts as start-up."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = tf.function(function, jit_compile=True, autograph=False)
        self._is_new = True
        self._concrete: dict[tuple, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        with spent("startup") if self._is_new else nullcontext():
            self._is_new = False
            return self.function(*arguments)

    def given(self, *last: Any) -> Callable[..., Any]:
        """The function of its first arguments, which are arrays, to an array or a list of them. `last` may be nested.

        Its calls skip `tf.function`'s matching of arguments, which takes longer than a small gradient does.
        Arrays may be read in place, so those in `last` must not change while the function is in use.
        """
        fixed = [_tensor(each) for each in tf.nest.flatten(last)]
        shapes = tuple(tuple(each.shape) for each in fixed)

        def call(*first: Any) -> Any:
            tensors, key = [*map(_tensor, first), *fixed], (shapes, *(each.shape for each in first))
            if key not in self._concrete:
                with spent("startup"):
                    made = self.function.get_concrete_function(
                        *tensors[: len(first)], *tf.nest.pack_sequence_as(last, fixed)
                    )
                    self._concrete[key] = made.inference_fn, made.captured_inputs
                    return call(*first)
            function, captured = self._concrete[key]
            results = [np.asarray(memoryview(each)) for each in function.call_flat(*tensors, *captured)]
            return results[0] if len(results) == 1 else results

        return call
