"""The TensorFlow back end, and the one place that loads TensorFlow. No worker imports this."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from models.backends.ops import Ops, Tensor
from warehouse.stopwatch import spent

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # XLA does the work, and oneDNN prints a banner
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # several ranks may share a GPU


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
def _without_keras() -> Iterator[None]:
    """TensorFlow tries to load Keras, which nothing here uses and which is a third of its import. It loads on use."""
    hidden = {"keras.src.optimizers"} - set(sys.modules)
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


with _quick_import(), _without_keras(), spent("startup"):
    import tensorflow as tf

__all__ = ["TENSORFLOW", "Compiled", "tf"]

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

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return tf.minimum(tf.maximum(x, low), high)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return tf.concat(list(parts), axis=1)

    def gather(self, x: Tensor, columns: Tensor) -> Tensor:
        return tf.gather(x, columns.astype("int32"), axis=1)

    def reshape(self, x: Tensor, columns: int) -> Tensor:
        return tf.reshape(x, (-1, columns))

    def sum(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(x, axis=1, keepdims=True)

    def argmax(self, x: Tensor) -> Tensor:
        return tf.cast(tf.argmax(x, axis=1), tf.float32)[:, None]


TENSORFLOW: Ops = _TensorFlow()


class Compiled:
    """A function that XLA compiles as it is first called, which counts as start-up."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = tf.function(function, jit_compile=True, autograph=False)
        self._is_new = True

    def __call__(self, *arguments: Any) -> Any:
        with spent("startup") if self._is_new else nullcontext():
            self._is_new = False
            return self.function(*arguments)
