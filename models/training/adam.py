"""Adam on one flat vector of weights, as a pure function for any back end."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from models.backends.ops import LearningOps, Ops, Tensor

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-5


class Adam(NamedTuple):
    mean: Tensor  # running means of the gradient and of its square, shaped like the weights
    square: Tensor
    steps: Tensor

    @classmethod
    def new(cls, size: int) -> "Adam":
        return cls(np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros((), np.float32))

    def advanced(self, xp: Ops, gradient: Tensor) -> tuple[Tensor, "Adam"]:
        """What to subtract from the weights at a learning rate of 1, and the next state."""
        steps = self.steps + 1
        mean = BETA_1 * self.mean + (1 - BETA_1) * gradient
        square = BETA_2 * self.square + (1 - BETA_2) * gradient * gradient
        unbiased = xp.sqrt(1 - BETA_2**steps)  # it scales the two scalars, which is cheaper than scaling the vectors
        direction = unbiased / (1 - BETA_1**steps) * mean / (xp.sqrt(square) + EPSILON * unbiased)
        return direction, Adam(mean, square, steps)


def clip_norm(xp: Ops, gradient: Tensor, limit: Tensor) -> Tensor:
    norm = xp.sqrt(gradient[None] @ gradient[:, None])[0]
    return gradient * xp.clip(limit / (norm + 1e-12), 0.0, 1.0)


class FlatWeights:
    """Between named weights and their flat vector."""

    def __init__(self, weights: Mapping[Any, np.ndarray]) -> None:
        self.shapes = {name: array.shape for name, array in weights.items()}
        self.sizes = [array.size for array in weights.values()]
        self.size = sum(self.sizes)

    def flatten(self, weights: Mapping[Any, np.ndarray]) -> np.ndarray:
        return np.concatenate([weights[name].ravel() for name in self.shapes])

    def arrays(self, flat: np.ndarray) -> dict[Any, np.ndarray]:
        return {name: flat[first : first + math.prod(shape)].reshape(shape) for name, shape, first in self._places()}

    def tensors(self, xp: LearningOps, flat: Tensor) -> dict[Any, Tensor]:
        return {name: xp.part(flat, first, shape) for name, shape, first in self._places()}

    def _places(self) -> Iterator[tuple[Any, tuple[int, ...], int]]:
        return zip(self.shapes, self.shapes.values(), accumulate(self.sizes, initial=0), strict=False)
