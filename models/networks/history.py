"""A network whose memory has no weights, so that it learns from single steps and is never unrolled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.backends.ops import Ops, Tensor
from models.networks.mlp import Activation, Network, Weights, init_layers, layer_flips, layers
from models.symmetry import Flip, Flips


@dataclass(frozen=True)
class History(Network):
    """Dense layers on the inputs, and on running means of the earlier inputs. The state is those means."""

    inputs: int
    shares: tuple[float, ...]  # by mean: the share of the way to each new input that it goes. 1 keeps the last input
    hidden: tuple[int, ...]
    activation: Activation

    @property
    def state_size(self) -> int:
        return self.inputs * len(self.shares)

    @property
    def learns_to_remember(self) -> bool:
        return False

    def init(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Weights:
        return init_layers(rng, "layers", (inputs + self.state_size, *self.hidden, outputs), gain)

    def encode(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        means = [state[:, k * self.inputs : (k + 1) * self.inputs] for k in range(len(self.shares))]
        return state, xp.concat([mean + (x - mean) * share for mean, share in zip(means, self.shares, strict=True)])

    def decide(self, xp: Ops, weights: Mapping[str, Tensor], x: Tensor, latent: Tensor) -> Tensor:
        return layers(xp, weights, "layers", xp.concat([x, latent]), self.activation)

    def flips(self, inputs: Flip, outputs: Flip) -> Flips:
        every = Flip.joined([inputs] * (1 + len(self.shares)))
        return layer_flips("layers", (every, *map(Flip.pairs, self.hidden), outputs))
