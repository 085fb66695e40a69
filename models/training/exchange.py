"""Sums over all the shards of a batch, whose bits do not depend on which process holds which shard."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

Sum = Callable[[np.ndarray], np.ndarray]  # over all the processes that take part
_GRAIN = 2.0**-32  # far below Adam's epsilon. Multiples of it add exactly in float64, up to a sum of two million


@dataclass(frozen=True)
class Exchange:
    """Every process makes the same calls, each with a part for each shard that it `owns`."""

    shards: int = 1
    owns: Sequence[int] = (0,)
    total: Sum | None = None  # None where one process has them all

    def mean(self, parts: Iterable[np.ndarray], size: int) -> np.ndarray:
        """Of float32 vectors. Each is rounded to whole grains first, so that the order of the sum cannot matter."""
        grains = np.zeros(size)
        for part in parts:
            grains += np.rint(part * np.float32(1 / _GRAIN))
        return (self.total(grains) if self.total else grains).astype(np.float32) * np.float32(_GRAIN / self.shards)

    def gathered(self, parts: Sequence[np.ndarray], size: int) -> np.ndarray:
        """(shards, size) float64: every shard's part."""
        table = np.zeros((self.shards, size))
        table[list(self.owns)] = np.reshape(parts, (len(self.owns), size))
        return self.total(table) if self.total else table
