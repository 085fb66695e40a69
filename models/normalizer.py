"""Running means and variances that merge exactly, whichever way the samples were split."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.errors import NonFiniteError
from models.ops import Ops, Tensor

CLIP = 10.0  # standard deviations


@dataclass(frozen=True)
class Normalizer:
    mean: np.ndarray  # (columns,) float64
    variance: np.ndarray
    count: int = 0
    min_std: float = 1e-4
    fixed: bool = False  # given by the user, and never updated

    @classmethod
    def new(cls, size: int, min_std: float = 1e-4) -> "Normalizer":
        return cls(np.zeros(size), np.ones(size), min_std=min_std)

    @cached_property
    def std(self) -> np.ndarray:
        return np.maximum(np.sqrt(self.variance), self.min_std)

    @cached_property
    def _float32(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean.astype(np.float32), (1 / self.std).astype(np.float32)

    def __call__(self, xp: Ops, x: Tensor) -> Tensor:
        mean, gain = self._float32
        return xp.clip((x - mean) * gain, -CLIP, CLIP)

    def updated(self, samples: np.ndarray) -> "Normalizer":
        """With the rows of `samples` merged in, by the pairwise rule of Chan, Golub and LeVeque."""
        if self.fixed:
            return self
        if not np.isfinite(samples).all():
            raise NonFiniteError("a normaliser was given a value that is not finite")
        count = self.count + len(samples)
        new = len(samples) / count
        shift = samples.mean(axis=0, dtype=np.float64) - self.mean
        variance = (1 - new) * self.variance + new * samples.var(axis=0, dtype=np.float64)
        variance += new * (1 - new) * shift**2
        return replace(self, mean=self.mean + new * shift, variance=variance, count=count)
