"""The JAX back end, for learning on a GPU, and the one place that sets JAX up."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from models.backends.ops import LearningOps, Tensor
from trotline_tracer import cache
from warehouse.stopwatch import spent

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the step's kernel needs memory of its own
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Kernels that are chosen by timing them, or that add in any order, would give one seed different weights.
os.environ["XLA_FLAGS"] = (
    f"--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0 {os.environ.get('XLA_FLAGS', '')}"
)

with spent("startup"):
    import jax
    import jax.numpy as jnp

__all__ = ["JAX", "Compiled", "Noise", "jax", "jnp"]

if not jax.config.jax_compilation_cache_dir:
    jax.config.update("jax_compilation_cache_dir", str(cache.folder() / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


class _Jax:
    tanh, relu, elu, sigmoid = map(staticmethod, (jnp.tanh, jax.nn.relu, jax.nn.elu, jax.nn.sigmoid))
    exp, log, sqrt, sin, cos = map(staticmethod, (jnp.exp, jnp.log, jnp.sqrt, jnp.sin, jnp.cos))
    abs, floor, clip = staticmethod(jnp.abs), staticmethod(jnp.floor), staticmethod(jnp.clip)
    minimum, mean = staticmethod(jnp.minimum), staticmethod(jnp.mean)
    log_softmax, stop_gradient = staticmethod(jax.nn.log_softmax), staticmethod(jax.lax.stop_gradient)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return jnp.concatenate(parts, axis=1)

    def gather(self, x: Tensor, columns: np.ndarray) -> Tensor:
        return self.take(x, columns, 1)

    def rows(self, table: np.ndarray, numbers: Tensor) -> Tensor:
        return self.take(table, numbers[:, 0].astype(jnp.int32))

    def reshape(self, x: Tensor, columns: int) -> Tensor:
        return x.reshape(-1, columns)

    def sum(self, x: Tensor) -> Tensor:
        return x.sum(axis=1, keepdims=True)

    def argmax(self, x: Tensor) -> Tensor:
        return x.argmax(axis=1, keepdims=True).astype(jnp.float32)

    def is_above(self, x: Tensor, limit: Tensor) -> Tensor:
        return (x > limit).astype(jnp.float32)

    def take(self, x: Tensor, places: Tensor, axis: int = 0) -> Tensor:
        return jnp.take(x, places, axis, mode="clip")

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return jnp.concatenate([jnp.ravel(part) for part in parts])

    def part(self, flat: Tensor, first: int, shape: tuple[int, ...]) -> Tensor:
        return flat[first : first + math.prod(shape)].reshape(shape)

    def gradient(self, function: Callable[[Any], tuple[Tensor, Any]], at: Any) -> tuple[Any, Any]:
        return jax.grad(function, has_aux=True)(at)


JAX: LearningOps = _Jax()


class Compiled:
    """As TensorFlow's is."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = jax.jit(function)

    def given(self, *last: Any) -> Callable[..., Any]:
        fixed = jax.device_put(last)
        return lambda *first: np.asarray(self.function(*first, *fixed))


class Noise:
    """What behaviours use of NumPy's `Generator`, from a key of JAX's."""

    def __init__(self, key: Tensor) -> None:
        self._key = key

    def standard_normal(self, shape: tuple[int, ...], dtype: Any) -> Tensor:
        return jax.random.normal(self._next(), shape, dtype)

    def random(self, shape: tuple[int, ...]) -> Tensor:
        return jax.random.uniform(self._next(), shape)

    def _next(self) -> Tensor:
        self._key, used = jax.random.split(self._key)
        return used
