"""Action spaces, each with the distribution that an actor's output (its `head`) describes.

A `sample` is what learning sees: unscaled and unclipped, or one-hot. `decode` turns a sample into what
the environment takes, and turns the head itself into the most likely action.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from models.backends.ops import NUMPY, Ops, Tensor

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


@dataclass(frozen=True)
class Continuous:
    """A diagonal Gaussian whose mean is the head and whose `log_std` is a weight."""

    low: np.ndarray  # all four: (size,) float32
    high: np.ndarray
    center: np.ndarray  # the action for a sample of 0
    scale: np.ndarray  # and what a sample of 1 adds
    continuous: ClassVar[bool] = True

    @classmethod
    def within(cls, low: np.ndarray, high: np.ndarray) -> "Continuous":
        """Samples of -1..1 span the bounds, where there are any."""
        low, high = np.ravel(low).astype(np.float32), np.ravel(high).astype(np.float32)
        bounded = np.maximum(np.abs(low), np.abs(high)) < 1e30  # the largest float also means "no bound"
        near, far = np.where(bounded, low, -1), np.where(bounded, high, 1)
        return cls(low, high, (near + far) / 2, (far - near) / 2)

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def head_size(self) -> int:
        return self.size

    def describe(self) -> str:
        return f"{self.size} continuous actions"

    def init(self, log_std: float) -> dict[str, np.ndarray]:
        return {"log_std": np.full((1, self.size), log_std, np.float32)}

    def sample(
        self, weights: Mapping[str, Tensor], head: np.ndarray, rng: np.random.Generator, xp: Ops = NUMPY
    ) -> np.ndarray:
        return head + xp.exp(weights["log_std"]) * rng.standard_normal(head.shape, np.float32)

    def decode(self, xp: Ops, sample: Tensor) -> Tensor:
        return xp.clip(sample * self.scale + self.center, self.low, self.high)

    def log_prob(self, xp: Ops, weights: Mapping[str, Tensor], head: Tensor, sample: Tensor) -> Tensor:
        z = (sample - head) * xp.exp(-weights["log_std"])
        return -xp.sum(0.5 * z * z + weights["log_std"] + _HALF_LOG_TAU)

    def entropy(self, xp: Ops, weights: Mapping[str, Tensor], head: Tensor) -> Tensor:
        return xp.sum(weights["log_std"] + (0.5 + _HALF_LOG_TAU))

    def mismatch(self, xp: Ops, head: Tensor, target: Tensor) -> Tensor:
        """The mean squared difference between two heads."""
        return xp.sum((head - target) * (head - target)) / self.size


@dataclass(frozen=True)
class Choices:
    """Independent categorical choices; the head holds their logits side by side."""

    counts: tuple[int, ...]
    first: tuple[int, ...]  # the number of each choice's first option
    continuous: ClassVar[bool] = False

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def head_size(self) -> int:
        return sum(self.counts)

    def describe(self) -> str:
        return f"a choice among {' × '.join(map(str, self.counts))} actions"

    def init(self, log_std: float) -> dict[str, np.ndarray]:
        return {}

    def sample(
        self, weights: Mapping[str, Tensor], head: np.ndarray, rng: np.random.Generator, xp: Ops = NUMPY
    ) -> np.ndarray:
        noisy = self._split(head + rng.gumbel(size=head.shape))
        return NUMPY.concat([NUMPY.argmax(x) == np.arange(x.shape[1]) for x in noisy]).astype(np.float32)

    def decode(self, xp: Ops, sample: Tensor) -> Tensor:
        return xp.concat([xp.argmax(x) for x in self._split(sample)]) + np.array(self.first, np.float32)

    def log_prob(self, xp: Ops, weights: Mapping[str, Tensor], head: Tensor, sample: Tensor) -> Tensor:
        return xp.sum(self._log_probs(xp, head) * sample)

    def entropy(self, xp: Ops, weights: Mapping[str, Tensor], head: Tensor) -> Tensor:
        log_probs = self._log_probs(xp, head)
        return -xp.sum(xp.exp(log_probs) * log_probs)

    def mismatch(self, xp: Ops, head: Tensor, target: Tensor) -> Tensor:
        """The KL divergence from the target's distribution to the head's."""
        wanted = self._log_probs(xp, target)
        return xp.sum(xp.exp(wanted) * (wanted - self._log_probs(xp, head)))

    def _log_probs(self, xp: Ops, head: Tensor) -> Tensor:
        return xp.concat([xp.log_softmax(x) for x in self._split(head)])

    def _split(self, x: Tensor) -> list[Tensor]:
        return [x[:, a:b] for a, b in pairwise(accumulate(self.counts, initial=0))]


Actions = Continuous | Choices
