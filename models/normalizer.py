"""Running means and variances that merge exactly, whichever way the samples were split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.backends.ops import Ops, Tensor
from models.errors import NonFiniteError
from models.symmetry import Flip

CLIP = 10.0  # standard deviations
ENOUGH = 2048  # rows: the moments of twice as many or more are estimated from about this many


class Moments(NamedTuple):
    """Of `count` rows, by column."""

    mean: np.ndarray
    variance: np.ndarray
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, samples: np.ndarray, parts: int = 1) -> "Moments":
        """These rows may be one of several equal `parts` that are pooled later."""
        some = np.asarray(
            samples[:: parts * len(samples) // (2 * ENOUGH) * 2 + 1]
        )  # an odd stride, which sizes rarely share
        with np.errstate(all="ignore"):
            return cls(some.mean(axis=0, dtype=np.float64), some.var(axis=0, dtype=np.float64), len(samples))

    @classmethod
    def pooled(cls, means: np.ndarray, variances: np.ndarray, count: int) -> "Moments":
        """From (parts, columns), for equal parts that have `count` rows together."""
        return cls(means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0), count)

    def of_columns(self, columns: Sequence[int] | np.ndarray) -> "Moments":
        return Moments(self.mean[columns], self.variance[columns], self.count)


@dataclass(frozen=True)
class Normalizer:
    mean: np.ndarray  # (columns,) float64
    variance: np.ndarray
    count: int = 0
    min_std: float = 1e-4
    fixed: bool = False  # given by the user, and never updated
    raw: int = 0  # the last so many columns pass unchanged

    @classmethod
    def new(cls, size: int, min_std: float = 1e-4) -> "Normalizer":
        return cls(np.zeros(size), np.ones(size), min_std=min_std)

    @property
    def is_settled(self) -> bool:
        """Whether its statistics mean anything yet."""
        return self.fixed or self.count > 0

    @cached_property
    def std(self) -> np.ndarray:
        return np.maximum(np.sqrt(self.variance), self.min_std)

    @cached_property
    def mean_and_gain(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean.astype(np.float32), (1 / self.std).astype(np.float32)

    def __call__(self, xp: Ops, x: Tensor) -> Tensor:
        return normalized(xp, x, *self.mean_and_gain)

    def updated(self, samples: np.ndarray | Moments, flip: Flip | None = None) -> "Normalizer":
        """With the rows of `samples` merged in, and with `flip` their mirror images too."""
        if self.fixed:
            return self
        given = samples if isinstance(samples, Moments) else Moments.of(samples)
        mean, variance, rows = given.mean.copy(), given.variance.copy(), given.count
        if not np.isfinite(variance if isinstance(samples, Moments) else samples).all():
            raise NonFiniteError("a normaliser was given a value that is not finite")
        if flip:
            mean, variance = _pooled(mean, variance, flip(mean), variance[flip.order], 0.5)
        if self.raw:
            mean[-self.raw :], variance[-self.raw :] = 0, 1
        count = self.count + rows
        mean, variance = _pooled(self.mean, self.variance, mean, variance, rows / count)
        return replace(self, mean=mean, variance=variance, count=count)


def normalized(xp: Ops, x: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
    return xp.clip((x - mean) * gain, -CLIP, CLIP)


def _pooled(
    mean: np.ndarray, variance: np.ndarray, other_mean: np.ndarray, other_variance: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The moments of two sets together, the other making up `share` of them (Chan, Golub and LeVeque)."""
    shift = other_mean - mean
    return mean + share * shift, (1 - share) * variance + share * other_variance + share * (1 - share) * shift**2
