"""Stepping a shard through its episodes: resets, randomisation, scores, and the guard against NaN."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from environments.adr import BOUNDARY_TEST, UNIFORM, Given, Ranges, SamplingMix
from environments.base import Env, Shard, Step
from environments.outcomes import Outcomes
from models.errors import NonFiniteError
from runtime.health.liveness import alive
from warehouse.stopwatch import spent

LONGEST_WAIT = 2_000  # steps that a cohort waits for a test: with no time limit, one may never end
_NONE, _LARGEST = np.zeros(0), np.finfo(np.float32).max
_NO_TEST = np.array((-1, 0, 0, 0), BOUNDARY_TEST)


class Ledger:
    """The books of n environments' episodes: their returns, their boundary tests, and when each is reported.

    A randomised environment draws its parameters from `ranges`, or from its whole limits if there are none.
    `test_prob` and `mix` are as for `Randomization.draw`. New tests belong to `cohort`.
    `now` counts steps, and may be set so that several shards agree on it.
    """

    def __init__(self, env: Env, count: int, rng: np.random.Generator, mix: SamplingMix = UNIFORM) -> None:
        self._env, self._rng, self._mix = env, rng, mix
        self.ranges: Ranges | None = None
        self.test_prob, self.cohort, self.now, self.period = 0.0, 0, 0, 1
        self._finished: list[np.ndarray] = []
        self._running = np.full(count, _NO_TEST)
        self._returns, self._lengths = np.zeros((2, count))
        self._began = np.zeros(count)  # infinite for an episode that will not be reported
        self._unreported_began = self.reported_began = _NONE  # start steps; the latter for the last step's outcomes
        self._unreported = list[Outcomes]()

    def drawn(self, count: int) -> tuple[Given, np.ndarray]:
        """The randomised values of new episodes, and their boundary tests."""
        if (varied := self._env.randomization) is None:
            return None, np.full(count, _NO_TEST)
        return varied.draw(self.ranges or varied.limits, count, self._rng, self.test_prob, self._mix)

    def begin(self, rows: np.ndarray, tests: np.ndarray) -> None:
        self._running[rows] = tests
        self._running["cohort"][rows] = self.cohort

    def stagger(self, shorten: Callable[[np.ndarray], int]) -> None:
        """Desynchronise new episodes, except boundary tests. None of the current episodes is then reported."""
        if period := shorten(np.flatnonzero(self._running["bound"] < 0)):
            self._began[:] = np.inf
        self.period = max(period, 1)
        self._unreported, self._unreported_began = [], _NONE

    def earliest_unreported(self) -> float:
        """The start step of the oldest episode that has not been reported yet."""
        return float(self._unreported_began.min(initial=self._began.min()))

    def take_tests(self) -> tuple[np.ndarray, int]:
        """The boundary tests finished since the last call, and the oldest cohort that still has one running."""
        finished = np.concatenate([np.zeros(0, BOUNDARY_TEST), *self._finished])
        self._finished = []
        awaited = (self._running["bound"] >= 0) & (self._lengths < LONGEST_WAIT)
        return finished, int(self._running["cohort"].min(where=awaited, initial=self.cohort))

    def book(
        self, reward: np.ndarray, rows: np.ndarray, measured: Callable[[], Outcomes], scores: Callable
    ) -> Outcomes:
        """One step, which ended the episodes in `rows`. Returns those that are reported now. `scores` is the shard's.

        After `stagger`, episodes are reported only at steps where time limits fall. Other steps would show only falls.
        """
        self._returns += reward
        self._lengths += 1
        self.now += 1
        self._unreported.append(self._ended(rows, measured(), scores) if len(rows) else Outcomes())
        if len(self._unreported) < self.period:
            self.reported_began = _NONE
            return Outcomes()
        outcomes, self.reported_began = Outcomes.joined(self._unreported), self._unreported_began
        self._unreported, self._unreported_began = [], _NONE
        return outcomes

    def _ended(self, rows: np.ndarray, outcomes: Outcomes, scores: Callable) -> Outcomes:
        outcomes = outcomes.preceded_by({"return": self._returns[rows], "length": self._lengths[rows]})
        if (tested := self._running["bound"][rows] >= 0).any():
            tests = self._running[rows[tested]]
            tests["score"] = scores(rows[tested], outcomes.take(tested))
            self._finished.append(tests[~np.isnan(tests["score"])])
        if not (is_reported := np.isfinite(self._began[rows])).all():
            outcomes = outcomes.take(is_reported)
        self._unreported_began = np.append(self._unreported_began, self._began[rows[is_reported]])
        self._returns[rows] = self._lengths[rows] = 0
        self._began[rows] = self.now
        return outcomes


class Episodes(Ledger):
    """A shard that resets by itself, with its books. `reach` is as for `Shard.set_max_levels`."""

    def __init__(
        self,
        env: Env,
        count: int,
        rng: np.random.Generator,
        evaluation: bool,
        ranges: Ranges | None = None,
        test_prob: float = 0.0,
        mix: SamplingMix = UNIFORM,
        cohort: int = 0,
        reach: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(env, count, rng, mix)
        self.ranges, self.test_prob, self.cohort = ranges, test_prob, cohort
        self.shard: Shard = env.build(count, rng, evaluation, alive)
        self.shard.set_max_levels(reach or {})
        self._prepared = np.zeros(0, BOUNDARY_TEST)  # of the episodes that are left in the shard's pool
        self.observation = self._reset(np.arange(count))

    def step(self, actions: np.ndarray) -> tuple[Step, Outcomes]:
        """The step, and the episodes that are reported, by row. `observation` is then the next one to act on."""
        with spent("task"):
            step = self.shard.step(actions)
            alive(len(actions))
            if not (np.isfinite(step.observation).all() and (np.abs(step.reward) <= _LARGEST).all()):
                refuse(self._env, step.observation, step.reward, step.terms)
            rows, self.observation = np.flatnonzero(step.ended), step.observation
            outcomes = self.book(step.reward, rows, lambda: self.shard.outcomes(rows), self.shard.scores)
            if len(rows):
                self.observation = self.observation.copy("K")
                self.observation[rows] = self._reset(rows)
            return step, outcomes

    def _reset(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) > self.shard.pool_size:
            values, tests = self.drawn(len(rows))
            self.begin(rows, tests)
            return self._checked(self.shard.reset(rows, values))
        if not len(self._prepared):
            values, self._prepared = self.drawn(self.shard.pool_size)
            self.shard.prepare(values)
        served, rest = np.split(rows, [len(self._prepared)])
        places = np.arange(len(self._prepared) - len(served), len(self._prepared))
        self.begin(served, self._prepared[places])
        self._prepared = self._prepared[: places[0]]
        first = self._checked(self.shard.take_prepared(served, places))
        return np.concatenate([first, self._reset(rest)]) if len(rest) else first

    def _checked(self, observation: np.ndarray) -> np.ndarray:
        if not np.isfinite(observation).all():
            refuse(self._env, observation, _NONE, {}, "at a reset")
        return observation


def refuse(
    env: Env, observation: np.ndarray, reward: np.ndarray, terms: Mapping[str, Any], when: str = "after a step"
) -> None:
    """Raises NonFiniteError for the first value that is not finite in float32, and names it."""
    groups = {f"its group {name}": observation[:, at] for name, at in env.spaces.slices().items()}
    parts = {f"its term {name}": np.atleast_1d(term) for name, term in terms.items()} | {"it": reward.ravel()}
    for what, named in ((f"observation is not finite {when}", groups), ("reward is not finite", parts)):
        for name, part in named.items():
            if len(bad := np.argwhere(~(np.abs(part) <= _LARGEST))):
                column = f" at index {bad[0][1]}" if part.ndim > 1 else ""
                raise NonFiniteError(
                    f"the environment's {what}: {name} has {part[tuple(bad[0])]}{column}. Nothing was learnt from it."
                )
