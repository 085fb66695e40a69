"""A value function on every observation group, the privileged ones included."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from models.backends.ops import NUMPY, Ops, Tensor
from models.networks import Mlp, Weights
from models.normalizer import Moments, Normalizer
from models.spaces import Spaces
from models.symmetry import Flip, Flips, symmetrized


@dataclass(frozen=True)
class Critic:
    """The network predicts standardised returns, so that no setting depends on the scale of the reward."""

    network: Mlp
    weights: Weights
    inputs: dict[str, int]
    normalizer: Normalizer
    returns: Normalizer
    symmetric: bool = False
    gamma: float | None = None  # the discount behind `returns`, where that is known

    @classmethod
    def new(cls, spaces: Spaces, network: Mlp, rng: np.random.Generator, symmetric: bool = False) -> "Critic":
        weights, normalizer = network.init(rng, spaces.size, 1, gain=0.1), Normalizer.new(spaces.size, spaces.min_std)
        critic = cls(network, weights, spaces.groups, normalizer, Normalizer.new(1), symmetric)
        flips = critic.flips(spaces)
        return replace(critic, weights=symmetrized(weights, flips)) if flips else critic

    def flips(self, spaces: Spaces) -> Flips | None:
        """How its weights look in the mirror, if it is symmetric: a mirrored state is worth the same."""
        if not (self.symmetric and spaces.mirror):
            return None
        return self.network.flips(spaces.mirror.of_inputs(self.inputs), Flip.of([0]))

    def observing(self, observations: Moments, spaces: Spaces) -> "Critic":
        flip = spaces.mirror.of_inputs(self.inputs) if self.symmetric and spaces.mirror else None
        return replace(self, normalizer=self.normalizer.updated(observations, flip))

    def fits(self, spaces: Spaces) -> bool:
        return list(self.inputs.items()) == list(spaces.groups.items())

    def standard_value(self, xp: Ops, weights: Mapping[str, Tensor], normalized: Tensor) -> Tensor:
        return self.network(xp, weights, normalized, None)[0]

    def value(self, observations: np.ndarray) -> np.ndarray:
        """Expected returns (n,) in the reward's own units, of raw observations (n, size)."""
        return self.in_reward_units(self.standard_value(NUMPY, self.weights, self.normalizer(NUMPY, observations)))

    def in_reward_units(self, standard: np.ndarray) -> np.ndarray:
        return (standard * self.returns.std + self.returns.mean)[:, 0]

    def discounting(self, gamma: float) -> "Critic":
        """For returns of this discount. Its values are scaled to the new horizon, and new statistics soon take over."""
        if gamma == self.gamma or not self.returns.count:
            return replace(self, gamma=gamma)
        factor = (1 - self.gamma) / (1 - gamma) if self.gamma is not None and max(gamma, self.gamma) < 1 else 1.0
        old = self.returns
        returns = replace(old, mean=factor * old.mean, variance=factor**2 * old.variance, count=1)
        return replace(self, returns=returns, gamma=gamma)

    def with_returns(self, returns: Moments) -> "Critic":
        """With `returns` merged into their statistics, and the last layer rescaled to keep every value (PopArt)."""
        old, new = self.returns, self.returns.updated(returns)
        if old.count == 0:  # an untrained critic has nothing to keep, and the mean return is its best guess
            return replace(self, returns=new)
        w, b = (f"layers/{len(self.network.hidden)}/{name}" for name in "wb")
        rescaled = {
            w: (self.weights[w] * old.std / new.std).astype(np.float32),
            b: ((self.weights[b] * old.std + old.mean - new.mean) / new.std).astype(np.float32),
        }
        return replace(self, weights=self.weights | rescaled, returns=new)
