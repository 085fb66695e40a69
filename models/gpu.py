"""Running an actor on a GPU, where there is one. Only inference servers do, and only then do they load TensorFlow."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np

from models.actor import Actor
from models.forward import Forward, local


def in_tensorflow(actor: Actor) -> Forward:
    """On the device that TensorFlow prefers. Nothing is compiled, since a live model lasts for one batch."""
    from models.tf_ops import TENSORFLOW, tf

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
    from models.tf_ops import tf

    return bool(tf.config.list_physical_devices("GPU"))
