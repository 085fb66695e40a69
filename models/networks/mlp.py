"""What every network provides, and the plain one. A network holds no weights: it makes them and uses them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from models.backends.ops import Ops, Tensor
from models.symmetry import Flip, Flips

Activation = Literal["tanh", "relu", "elu"]
Weights = dict[str, np.ndarray]  # float32, named "part/layer/w"


class Network(ABC):
    """One step is `encode` and then `decide`. Only the first has memory, so only it is unrolled in time."""

    @property
    def state_size(self) -> int:
        """Columns of memory, which are zero at the start of an episode."""
        return 0

    @property
    def learns_to_remember(self) -> bool:
        """Whether its memory has weights, whose gradients must flow back through time."""
        return self.state_size > 0

    @abstractmethod
    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        """Fresh weights; `gain` scales the last layer's."""

    def encode(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The latent, or None for a network with none, and the next state."""
        return None, state

    @abstractmethod
    def decide(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, latent: Tensor) -> Tensor: ...

    def flips(self, inputs: Flip, outputs: Flip) -> Flips | None:
        """How its weights look in the mirror, or None if it cannot be made symmetric."""
        return None

    def __call__(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The output and the next state."""
        latent, state = self.encode(xp, weights, x, state)
        return self.decide(xp, weights, x, latent), state


@dataclass(frozen=True)
class Mlp(Network):
    hidden: tuple[int, ...]
    activation: Activation = "tanh"

    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        return init_layers(rng, "layers", (inputs, *self.hidden, outputs), gain)

    def decide(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, latent: Tensor) -> Tensor:
        return layers(xp, weights, "layers", x, self.activation)

    def flips(self, inputs: Flip, outputs: Flip) -> Flips:
        return layer_flips("layers", (inputs, *map(Flip.pairs, self.hidden), outputs))


def init_layers(rng: np.random.Generator, part: str, sizes: Sequence[int], gain: float) -> Weights:
    """Orthogonal weights and zero biases for dense layers between `sizes`."""
    weights = {}
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        scale = gain if index == len(sizes) - 2 else np.sqrt(2)
        weights[f"{part}/{index}/w"] = (scale * _orthogonal(rng, inputs, outputs)).astype(np.float32)
        weights[f"{part}/{index}/b"] = np.zeros(outputs, np.float32)
    return weights


def layers(xp: Ops, weights: Mapping[str, Tensor], part: str, x: Tensor, activation: Activation = "tanh") -> Tensor:
    """The dense layers of `part`, with no activation after the last."""
    index = 0
    while f"{part}/{index}/w" in weights:
        if index:
            x = getattr(xp, activation)(x)
        x = x @ weights[f"{part}/{index}/w"] + weights[f"{part}/{index}/b"]
        index += 1
    return x


def layer_flips(part: str, stages: Sequence[Flip]) -> Flips:
    flips: Flips = {}
    for index, (inputs, outputs) in enumerate(pairwise(stages)):
        flips |= {f"{part}/{index}/w": (inputs, outputs), f"{part}/{index}/b": (outputs,)}
    return flips


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return np.ascontiguousarray(q if rows >= columns else q.T)
