"""Curricula: training that grows harder as the policy learns. Others are in `adr.py` and `constraints.py`.

The trainer alone keeps a curriculum, and sends how far it has come with each actor. Workers draw their episodes from
that. So it is saved with every checkpoint, and does not depend on how many workers there are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from environments.outcomes import Outcomes
from models.errors import InputError

PASSED = "passed/{}"  # the outcome, by terrain type, of an episode at the frontier


class Feedback(NamedTuple):
    """From one batch."""

    outcomes: Outcomes
    tests: Sequence[np.ndarray]  # ADR's boundary tests
    oldest_running: int  # the first cohort of tests that may not have ended yet
    terms: Mapping[str, float] = {}  # the mean of each weighted reward term


class Curriculum(ABC):
    @abstractmethod
    def report(self, feedback: Feedback) -> None: ...

    @abstractmethod
    def reached(self) -> dict[str, Any]:
        """The fields of `Actor` that carry it to the workers, and on to the next node."""

    @abstractmethod
    def scalars(self) -> dict[str, float]: ...

    @abstractmethod
    def state(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True)
class Levels:
    """Every episode has a level from 0 to 1, by which its ground, its commands or any term may grow harder.

    Each terrain type has its own reach, the highest level in use. It rises while episodes at that
    frontier pass, and sinks while they fail. For another rule, override `draw` or `advance`.
    """

    # From the episodes' metrics, each (episodes,), to which of them passed. One that a termination ended never does.
    passed: Callable[[Mapping[str, np.ndarray]], np.ndarray] | None = None
    pass_rate: float = 0.6  # at which the reach stays where it is
    pace: float = 0.5  # the reach moves by this, times the rate's excess, while each robot plays one episode
    frontier: float = 0.5  # the share of episodes at the reach. The others are at any level below it
    calming: float = 0.0  # the share by which harsh randomisation is narrower at level 1 than at level 0
    steady: tuple[str, ...] = ()  # terrain types that stay at level 0, and so keep the whole of the randomisation

    def __post_init__(self) -> None:
        for name in ("pass_rate", "frontier", "calming"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"the curriculum's {name} is {getattr(self, name)}: it must be from 0 to 1.")
        if not (self.frontier > 0 and 0 < self.pace < np.inf):
            raise InputError("the curriculum would never move: its `frontier` and its `pace` must be above 0.")

    @property
    def reads_metrics(self) -> bool:
        return self.passed is not None

    def tracker(self, robots: Mapping[str, float], earned: Mapping[str, float]) -> Curriculum:
        """The trainer's half. `robots` is by terrain type."""
        return LevelCurriculum(self, robots, earned)

    def drawn(
        self, reached: Mapping[str, float], kinds: Sequence[str], kind: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """The fields of new episodes, each of this `kind`. Outside a training, nothing is `reached`."""
        if not reached:
            return {"level": rng.random(len(kind))}
        highest = np.array([reached.get(name, 0.0) for name in kinds])[kind]
        level = np.clip(self.draw(highest, rng), 0, 1)
        return {"level": level, "at_frontier": level >= highest}

    def draw(self, reach: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A level for each new episode, given its terrain type's reach. Those at the reach go to `advance`."""
        kind, share = rng.random((2, len(reach)))
        return np.where(kind < self.frontier, reach, share * reach)

    def advance(self, reach: float, passed: np.ndarray, robots: float) -> float:
        """A terrain type's next reach, from the frontier episodes of a batch. About this many `robots` are on it."""
        return reach + self.pace * float(np.sum(passed - self.pass_rate)) / max(self.frontier * robots, 10)


class LevelCurriculum(Curriculum):
    def __init__(self, levels: Levels, robots: Mapping[str, float], earned: Mapping[str, float]) -> None:
        self._levels, self._robots = levels, robots
        self._max_levels = {kind: earned.get(kind, 0.0) for kind in robots}

    def report(self, feedback: Feedback) -> None:
        moved = {
            kind: self._levels.advance(reach, feedback.outcomes.values(PASSED.format(kind)), self._robots[kind])
            for kind, reach in self._max_levels.items()
        }
        steady = self._levels.steady
        self._max_levels = {
            kind: min(max(float(reach), 0.0), float(kind not in steady)) for kind, reach in moved.items()
        }

    def reached(self) -> dict[str, Any]:
        return {"levels": self._max_levels}

    def scalars(self) -> dict[str, float]:
        return {f"level/{kind}": reach for kind, reach in self._max_levels.items()}

    def state(self) -> dict[str, Any]:
        return self._max_levels

    def restore(self, state: Mapping[str, Any]) -> None:
        self._max_levels = dict(state)


@dataclass(frozen=True, kw_only=True)
class Starts(Levels):
    """An episode's level is how far along a clip it begins. Training draws more of those just before recent failures.

    Outside a training, every episode begins at 0.
    """

    bins: int
    where: str  # the metric that says at which level an episode ended
    first: float = 0.12  # the share that begin at 0
    uniform: float = 0.5  # of the others, the share that begin anywhere

    @property
    def reads_metrics(self) -> bool:
        return True

    def tracker(self, robots: Mapping[str, float], earned: Mapping[str, float]) -> Curriculum:
        return StartCurriculum(self, earned)

    def drawn(
        self, reached: Mapping[str, float], kinds: Sequence[str], kind: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        if not reached:
            return {}
        failures, count = self.failures_in(reached) + 1e-6, len(kind)
        chosen = rng.choice(
            self.bins, count, p=self.uniform / self.bins + (1 - self.uniform) * failures / failures.sum()
        )
        level = (chosen + rng.random(count)) / self.bins * (rng.random(count) >= self.first)
        return {"level": level, "at_frontier": np.ones(count)}

    def failures_in(self, reached: Mapping[str, float]) -> np.ndarray:
        return np.array([reached.get(f"start/{number}", 0.0) for number in range(self.bins)])


class StartCurriculum(Curriculum):
    """It counts each failure in its own bin and the two before, and forgets the counts over `MEMORY` updates."""

    MEMORY = 30

    def __init__(self, starts: Starts, earned: Mapping[str, float]) -> None:
        self._starts, self._failures = starts, starts.failures_in(earned)

    def report(self, feedback: Feedback) -> None:
        outcomes, bins = feedback.outcomes, self._starts.bins
        ends = outcomes.values(self._starts.where)[outcomes.values(PASSED.format("all")) == 0]
        counts, _ = np.histogram(ends, bins, (0.0, 1.0))
        self._failures = self._failures + (np.convolve(counts, np.ones(3))[2:] - self._failures) / self.MEMORY

    def reached(self) -> dict[str, Any]:
        return {"levels": self.state()}

    def scalars(self) -> dict[str, float]:
        return {"level/hardest_start": (float(self._failures.argmax()) + 0.5) / self._starts.bins}

    def state(self) -> dict[str, Any]:
        return {f"start/{number}": count for number, count in enumerate(self._failures.tolist())}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._failures = self._starts.failures_in(state)
