"""Muon (Jordan et al. 2024): a hidden layer's weights move along their momentum with its singular values evened out.

Adam's steps are dominated by a few directions. These are not, and a robot learns as much from far fewer samples.
"""

import numpy as np

from models.backends.ops import Ops, Tensor
from models.symmetry import Flip

SMALLEST_SIDE = 32  # of a matrix that Muon moves. Narrower ones, such as an output layer's, and biases are Adam's
_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # of an odd polynomial that takes small numbers near 1 in a few turns
_TURNS = 3


class Muon:
    """For one matrix. A symmetric one, whose columns are pairs of twins, is two blocks: a quarter of the work."""

    def __init__(self, shape: tuple[int, ...], flips: tuple[Flip, ...] | None) -> None:
        self._size = np.float32(max(shape) ** 0.5)  # so that a step's root mean square is about the learning rate
        self._is_split = (
            flips is not None and (flips[1].order == np.arange(shape[1]) ^ 1).all() and (flips[1].sign > 0).all()
        )
        if flips is not None and self._is_split:
            twin, every = flips[0].order, np.arange(shape[0])
            self._rows = np.flatnonzero(every <= twin)  # one of each pair
            self._weights = np.where(twin == every, 0.5**0.5, 1.0).astype(np.float32)[self._rows, None]
            # Each weight as a signed entry of what `direction` works out, which is (2, rows, pairs).
            is_twin, columns = (every > twin)[:, None], np.arange(shape[1])
            row = np.searchsorted(self._rows, np.minimum(every, twin))[:, None]
            self._places = ((columns % 2 ^ is_twin) * len(self._rows) + row) * (shape[1] // 2) + columns // 2
            self._signs = np.float32(np.where(is_twin, flips[0].sign[:, None], 1.0)) * self._size

    @staticmethod
    def suits(shape: tuple[int, ...]) -> bool:
        return len(shape) == 2 and min(shape) >= SMALLEST_SIDE

    def direction(self, xp: Ops, momentum: Tensor) -> Tensor:
        if not self._is_split:
            return self._size * evened(xp, momentum)
        rows = momentum[self._rows] * self._weights
        alike, opposite = evened(xp, rows[:, 0::2] + _BOTH * rows[:, 1::2]) / (2 * self._weights)
        return (alike + _BOTH * opposite).reshape(-1)[self._places] * self._signs


_BOTH = np.array([1, -1], np.float32)[:, None, None]


def evened(xp: Ops, x: Tensor) -> Tensor:
    """Matrices (..., rows, columns) with their singular values brought near 1, by Newton-Schulz iteration."""
    if x.shape[-2] > x.shape[-1]:
        return evened(xp, x.mT).mT
    a, b, c = _COEFFICIENTS
    x = x / (xp.sqrt((x * x).sum(axis=(-2, -1), keepdims=True)) + 1e-12)
    for _ in range(_TURNS):
        gram = x @ x.mT
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
