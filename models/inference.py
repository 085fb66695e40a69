"""Running an actor on raw inputs: in NumPy, in XLA, or wherever this thread has been told to."""

import pickle
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from models.actor import Actor
from models.backends.ops import NUMPY, Ops, Tensor
from models.normalizer import normalized

Forward = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # inputs and state to head and state

_LARGE = 6e6  # multiplications in a call, beside which XLA's cost for the call itself is small
_thread = threading.local()


def local(actor: Actor) -> Forward:
    return partial(actor.head, NUMPY)


def of(actor: Actor, rows: int = 0, xp: Ops = NUMPY) -> Forward:
    """A worker that learns, and so has TensorFlow, says on how many `rows` it will run: with enough, XLA is faster."""
    if xp is not NUMPY:
        return partial(actor.head, xp)
    is_large = rows * sum(weight.size for weight in actor.weights.values()) >= _LARGE
    return getattr(_thread, "maker", in_xla if is_large else local)(actor)


def in_xla(actor: Actor) -> Forward:
    run = _compiled(pickle.dumps(actor.network)).given(actor.weights, *actor.normalizer.mean_and_gain)
    return run if actor.network.state_size else lambda x, state: (run(x), state)


@lru_cache(maxsize=4)
def _compiled(pickled: bytes) -> Any:
    from models.backends.tf_ops import TENSORFLOW, Compiled

    def head(x: Tensor, *rest: Tensor) -> Tensor:
        *state, weights, mean, gain = rest
        results = network(TENSORFLOW, weights, normalized(TENSORFLOW, x, mean, gain), state[0] if state else None)
        return results if state else results[0]

    network = pickle.loads(pickled)
    return Compiled(head)


def use(maker: Callable[[Actor], Forward]) -> None:
    """Have `of` be `maker`, in this thread."""
    _thread.maker = maker


def in_tensorflow(actor: Actor) -> Forward:
    """On the device that TensorFlow prefers. Nothing is compiled, since a live model lasts for one batch."""
    from models.backends.tf_ops import TENSORFLOW, tf

    weights = {name: tf.constant(weight) for name, weight in actor.weights.items()}

    def run(x: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = actor.normalizer(TENSORFLOW, tf.constant(x, tf.float32))
        head, after = actor.network(TENSORFLOW, weights, inputs, tf.constant(state))
        return np.array(head), np.array(after)

    return run


def fastest(actor: Actor) -> Forward:
    return in_tensorflow(actor) if has_gpu() else local(actor)


@cache
def has_gpu() -> bool:
    """TensorFlow is loaded to be asked only where there is a driver."""
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()):
        return False
    from models.backends.tf_ops import tf

    with suppress(RuntimeError):  # too late, if it has begun to compute
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU"), "GPU")
    return bool(tf.config.get_visible_devices("GPU"))
