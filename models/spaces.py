"""What an environment shows and takes, as far as a network needs to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from models.actions import Actions
from models.backends.ops import LearningOps, Tensor
from models.errors import InputError
from models.symmetry import Mirror

USUAL_RATE = 50.0  # Hz. Settings that count steps are meant for this control rate, and are scaled for any other


def as_slice(columns: np.ndarray) -> slice | np.ndarray:
    """Where they lie side by side, so that taking them copies nothing."""
    return slice(int(columns[0]), int(columns[-1]) + 1) if (np.diff(columns) == 1).all() else columns


@dataclass(frozen=True)
class Spaces:
    """An observation is one float32 row: the named groups side by side, in this order."""

    groups: dict[str, int]
    actions: Actions
    privileged: tuple[str, ...] = ()  # the groups that only a simulator knows
    min_std: float = 1e-4  # normalisers magnify no input by more than one over this
    mirror: Mirror | None = None  # where left and right are alike
    mask: str | None = None  # the last group, where that says which choices are legal: 1 for each, and otherwise 0
    board: tuple[int, int, int] | None = None  # rows, columns and planes, where the first group is a game's board
    asymmetry: str = ""  # why a robot has no mirror, or why its mirror is used only on request
    compensated: bool = False  # whether a robot's controller makes up for soft gains, and so reads actions otherwise
    control_rate: float = USUAL_RATE  # Hz, of a robot

    @property
    def size(self) -> int:
        return sum(self.groups.values())

    def per_step(self, factor: float) -> float:
        """A discount for 20 ms as one for a step, so that its horizon in seconds is the same at any control rate."""
        return factor ** (USUAL_RATE / self.control_rate)

    def steps_for(self, usual: int) -> int:
        """About as many steps as last as long as `usual` steps of 20 ms, and no fewer than those."""
        return usual * max(round(self.control_rate / USUAL_RATE), 1)

    def slices(self) -> dict[str, slice]:
        edges = pairwise(accumulate(self.groups.values(), initial=0))
        return {name: slice(*edge) for name, edge in zip(self.groups, edges, strict=True)}

    def select(self, xp: LearningOps, observations: Tensor, inputs: Mapping[str, int]) -> Tensor:
        """These groups of (..., size) observations."""
        columns = as_slice(self.columns(inputs))
        return observations[..., columns] if isinstance(columns, slice) else xp.take(observations, columns, -1)

    def columns(self, inputs: Mapping[str, int]) -> np.ndarray:
        """Where a network that reads these groups finds them in an observation."""
        for name, size in inputs.items():
            if self.groups.get(name) != size:
                have = ", ".join(f"{group} ({width})" for group, width in self.groups.items())
                raise InputError(
                    f"the actor reads the observation group {name} ({size}), but this environment has: {have}. "
                    "Use the environment that the actor was made for, or make a new actor."
                )
        every, slices = np.arange(self.size), self.slices()
        return np.concatenate([every[slices[name]] for name in inputs])
