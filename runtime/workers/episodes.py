"""Stepping a shard through its episodes: resets, randomisation, scores, and the guard against NaN."""

from collections.abc import Mapping

import numpy as np

from environments.adr import BOUNDARY_TEST, UNIFORM, Given, Ranges, SamplingMix
from environments.base import Env, Shard, Step
from environments.outcomes import Outcomes
from models.errors import NonFiniteError
from runtime.health.liveness import alive
from warehouse.stopwatch import spent

LONGEST_WAIT = 2_000  # steps that a cohort waits for a test: with no time limit, one may never end
_NONE = np.zeros(0)
_NO_TEST = np.array((-1, 0, 0, 0), BOUNDARY_TEST)


class Episodes:
    """A randomised environment draws its parameters from `ranges`, or from its whole limits if there are none.

    `test_prob` and `mix` are as for `Randomization.draw`. New tests belong to `cohort`.
    `reach` is as for `Shard.set_max_levels`. `now` counts steps, and may be set so that several shards agree on it.
    """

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
        self._env, self._rng, self._mix = env, rng, mix
        self.ranges, self.test_prob, self.cohort = ranges, test_prob, cohort
        self._finished: list[np.ndarray] = []
        self._running = np.full(count, _NO_TEST)
        self.shard: Shard = env.build(count, rng, evaluation, alive)
        self.shard.set_max_levels(reach or {})
        self._returns = np.zeros(count)
        self._lengths = np.zeros(count)
        self.now = 0
        self._began = np.zeros(count)  # infinite for an episode that will not be reported
        self._unreported_began = self.reported_began = _NONE  # start steps; the latter for the last step's outcomes
        self._period = 1
        self._unreported = list[Outcomes]()
        self._prepared = np.zeros(0, BOUNDARY_TEST)  # of the episodes that are left in the shard's pool
        self.observation = self._reset(np.arange(count))

    def stagger(self) -> None:
        """Desynchronise new episodes, except boundary tests. None of the current episodes is then reported."""
        if period := self.shard.stagger(np.flatnonzero(self._running["bound"] < 0)):
            self._began[:] = np.inf
        self._period = max(period, 1)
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

    def step(self, actions: np.ndarray) -> tuple[Step, Outcomes]:
        """The step, and the episodes that it ended, by row. `observation` is then the next one to act on.

        After `stagger`, episodes are reported only at steps where time limits fall. Other steps would show only falls.
        """
        with spent("task"):
            step, outcomes = self._step(actions)
            self._unreported.append(outcomes)
            if len(self._unreported) < self._period:
                self.reported_began = _NONE
                return step, Outcomes()
            outcomes, self.reported_began = Outcomes.joined(self._unreported), self._unreported_began
            self._unreported, self._unreported_began = [], _NONE
            return step, outcomes

    def _step(self, actions: np.ndarray) -> tuple[Step, Outcomes]:
        step = self.shard.step(actions)
        alive(len(actions))
        self.observation = self._checked(step.observation, "after a step")
        if not (np.abs(step.reward) <= np.finfo(np.float32).max).all():
            _refuse("reward", "", {f"its term {name}": term for name, term in step.terms.items()} | {"it": step.reward})
        self._returns += step.reward
        self._lengths += 1
        self.now += 1
        if not len(rows := np.flatnonzero(step.ended)):
            return step, Outcomes()
        outcomes = self.shard.outcomes(rows).preceded_by({"return": self._returns[rows], "length": self._lengths[rows]})
        if (tested := self._running["bound"][rows] >= 0).any():
            self._finished.append(tests := self._running[rows[tested]])
            tests["score"] = self.shard.scores(rows[tested], outcomes.take(tested))
        if not (is_reported := np.isfinite(self._began[rows])).all():
            outcomes = outcomes.take(is_reported)
        self._unreported_began = np.append(self._unreported_began, self._began[rows[is_reported]])
        self._returns[rows] = self._lengths[rows] = 0
        self._began[rows] = self.now
        self.observation = self.observation.copy("K")
        self.observation[rows] = self._reset(rows)
        return step, outcomes

    def _reset(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) > self.shard.pool_size:
            values, self._running[rows] = self._drawn(len(rows))
            return self._checked(self.shard.reset(rows, values), "at a reset")
        if not len(self._prepared):
            values, self._prepared = self._drawn(self.shard.pool_size)
            self.shard.prepare(values)
        served, rest = np.split(rows, [len(self._prepared)])
        places = np.arange(len(self._prepared) - len(served), len(self._prepared))
        self._running[served], self._prepared = self._prepared[places], self._prepared[: places[0]]
        self._running["cohort"][served] = self.cohort
        first = self._checked(self.shard.take_prepared(served, places), "at a reset")
        return np.concatenate([first, self._reset(rest)]) if len(rest) else first

    def _drawn(self, count: int) -> tuple[Given, np.ndarray]:
        """The randomised values of new episodes, and their boundary tests."""
        if (varied := self._env.randomization) is None:
            return None, np.full(count, _NO_TEST)
        values, tests = varied.draw(self.ranges or varied.limits, count, self._rng, self.test_prob, self._mix)
        tests["cohort"] = self.cohort
        return values, tests

    def _checked(self, observation: np.ndarray, when: str) -> np.ndarray:
        if not np.isfinite(observation).all():
            slices = self._env.spaces.slices()
            _refuse("observation", f" {when}", {f"its group {name}": observation[:, at] for name, at in slices.items()})
        return observation


def _refuse(what: str, when: str, parts: Mapping[str, np.ndarray]) -> None:
    for name, part in parts.items():
        if len(bad := np.argwhere(~(np.abs(part) <= np.finfo(np.float32).max))):
            column = f" at index {bad[0][1]}" if part.ndim > 1 else ""
            raise NonFiniteError(
                f"the environment's {what} is not finite{when}: {name} has {part[tuple(bad[0])]}{column}. "
                "Nothing was learnt from it."
            )
