"""A network for board games, which learns a pattern once for all the squares where it can occur."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from models.networks import Network, Weights, init_layers, layers
from models.ops import Ops, Tensor

_DIRECTIONS = [step for step in product((-1, 0, 1), repeat=2) if step != (0, 0)]


@dataclass(frozen=True)
class Board(Network):
    """A convolution with a star for a kernel: each square sees along its row, its column and both diagonals.

    The board is the first of the inputs. What the squares find reaches the output directly, and through dense layers
    that see all the inputs too.
    """

    shape: tuple[int, int, int]  # rows, columns, planes
    reach: int  # squares in each direction
    channels: tuple[int, ...]  # of the layers that each square runs
    hidden: tuple[int, ...]

    @cached_property
    def _stars(self) -> np.ndarray:
        """(squares, size): what each square sees, as columns of the board followed by a 0 and a 1.

        Beyond the edge all planes are 0, and eight more inputs tell in which directions the edge is next.
        """
        (rows, columns, _), zero = self.shape, math.prod(self.shape)
        reach = min(self.reach, max(rows, columns) - 1)
        padded = np.pad(np.arange(zero).reshape(self.shape), [(reach + 1,) * 2] * 2 + [(0, 0)], constant_values=zero)

        def moved(down: int, right: int) -> np.ndarray:
            return np.roll(padded, (-down, -right), (0, 1))[reach + 1 :, reach + 1 :][:rows, :columns]

        seen = [moved(0, 0)] + [moved(k * down, k * right) for down, right in _DIRECTIONS for k in range(1, reach + 1)]
        edges = [zero + (moved(*step)[..., :1] == zero) for step in _DIRECTIONS]
        return np.concatenate(seen + edges, axis=2).reshape(rows * columns, -1)

    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        squares, star = self._stars.shape
        found = squares * self.channels[-1]
        return (
            init_layers(rng, "squares", (star, *self.channels), 1.0)
            | init_layers(rng, "direct", (found, outputs), gain)
            | init_layers(rng, "layers", (found + inputs, *self.hidden, outputs), gain)
        )

    def decide(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, latent: Tensor) -> Tensor:
        squares, star = self._stars.shape
        board = xp.concat([x[:, : math.prod(self.shape)], x[:, :2] * 0 + np.array([0, 1], np.float32)])
        found = layers(xp, weights, "squares", xp.reshape(xp.gather(board, self._stars.ravel()), star), "relu")
        found = xp.reshape(found, squares * self.channels[-1])
        return layers(xp, weights, "direct", found) + layers(xp, weights, "layers", xp.concat([found, x]), "relu")
