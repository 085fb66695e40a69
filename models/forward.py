"""Running an actor on raw inputs: here in NumPy, or wherever this thread has been told to."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from models.actor import Actor
from models.ops import NUMPY

Forward = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # inputs and state to head and state

_thread = threading.local()


def local(actor: Actor) -> Forward:
    return partial(actor.head, NUMPY)


def of(actor: Actor) -> Forward:
    return getattr(_thread, "maker", local)(actor)


def use(maker: Callable[[Actor], Forward]) -> None:
    """Have `of` be `maker`, in this thread."""
    _thread.maker = maker
