"""Network shapes. A network holds no weights: it says how to make them and how to use them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from models.ops import Ops, Tensor

Activation = Literal["tanh", "relu", "elu"]
Weights = dict[str, np.ndarray]  # float32, named "part/layer/w"


class Network(ABC):
    @property
    def state_size(self) -> int:
        """Columns of memory, which are zero at the start of an episode."""
        return 0

    @abstractmethod
    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        """Fresh weights; `gain` scales the last layer's."""

    @abstractmethod
    def __call__(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step: the output and the next state."""


@dataclass(frozen=True)
class Mlp(Network):
    hidden: tuple[int, ...]
    activation: Activation = "tanh"

    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        return init_layers(rng, "layers", (inputs, *self.hidden, outputs), gain)

    def __call__(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return layers(xp, weights, "layers", x, self.activation), state


def init_layers(rng: np.random.Generator, part: str, sizes: Sequence[int], gain: float) -> Weights:
    """Orthogonal weights and zero biases for dense layers between `sizes`."""
    weights = {}
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        scale = gain if index == len(sizes) - 2 else np.sqrt(2)
        weights[f"{part}/{index}/w"] = (scale * _orthogonal(rng, inputs, outputs)).astype(np.float32)
        weights[f"{part}/{index}/b"] = np.zeros(outputs, np.float32)
    return weights


def layers(xp: Ops, weights: Mapping[str, Tensor], part: str, x: Tensor, activation: Activation) -> Tensor:
    """The dense layers of `part`, with no activation after the last."""
    index = 0
    while f"{part}/{index}/w" in weights:
        if index:
            x = getattr(xp, activation)(x)
        x = x @ weights[f"{part}/{index}/w"] + weights[f"{part}/{index}/b"]
        index += 1
    return x


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return np.ascontiguousarray(q if rows >= columns else q.T)
