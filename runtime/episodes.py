"""Stepping a shard through its episodes: resets, randomisation, scores, and the guard against NaN."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from environments.adr import Ranges, Test
from environments.base import Env, Outcome, Shard, Step
from models.errors import NonFiniteError
from runtime.pulse import alive
from warehouse.stopwatch import spent


class Episodes:
    """A randomised environment draws its parameters from `ranges`, or from its whole limits if there are none."""

    def __init__(
        self,
        env: Env,
        count: int,
        rng: np.random.Generator,
        evaluation: bool,
        ranges: Ranges | None = None,
        test_prob: float = 0.0,
    ) -> None:
        self._env, self._rng = env, rng
        self.ranges, self.test_prob = ranges, test_prob
        self.tests: list[Test] = []  # finished, with their scores
        self._running: dict[int, Test] = {}
        self.shard: Shard = env.build(count, rng, evaluation, alive)
        self._returns, self._lengths = np.zeros(count), np.zeros(count)
        self.observation = self._reset(np.arange(count))

    def restart(self) -> None:
        """Drop the episodes under way, which count for nothing, and begin new ones."""
        self._returns[:] = self._lengths[:] = 0
        self._running.clear()
        self.observation = self._reset(np.arange(len(self._returns)))

    def step(self, actions: np.ndarray) -> tuple[Step, dict[int, Outcome]]:
        """The step, and by row the episodes that it ended. `observation` is then the next one to act on."""
        with spent("task"):
            return self._step(actions)

    def _step(self, actions: np.ndarray) -> tuple[Step, dict[int, Outcome]]:
        step = self.shard.step(actions)
        alive(len(actions))
        self.observation = self._checked(step.observation, "after a step")
        if not (np.abs(step.reward) <= np.finfo(np.float32).max).all():
            _refuse(
                "reward",
                "",
                {f"its term {name}": term for name, term in step.terms.items()} | {"it": step.reward},
            )
        self._returns += step.reward
        self._lengths += 1
        rows = np.flatnonzero(step.terminated | step.truncated)
        outcomes = {
            row: {
                "return": self._returns[row].item(),
                "length": self._lengths[row].item(),
                **self.shard.outcome(row),
            }
            for row in rows.tolist()
        }
        if outcomes:
            for row in sorted(self._running.keys() & outcomes.keys()):
                self.tests.append(replace(self._running.pop(row), score=self.shard.score(row, outcomes[row])))
            self._returns[rows] = self._lengths[rows] = 0
            self.observation = self.observation.copy()
            self.observation[rows] = self._reset(rows)
        return step, outcomes

    def _reset(self, rows: np.ndarray) -> np.ndarray:
        if (varied := self._env.randomization) is None:
            return self._checked(self.shard.reset(rows), "at a reset")
        drawn = [varied.draw(self.ranges or varied.limits, self.test_prob, self._rng) for _ in rows]
        self._running |= {row: test for row, (_, test) in zip(rows.tolist(), drawn, strict=True) if test}
        return self._checked(self.shard.reset(rows, [values for values, _ in drawn]), "at a reset")

    def _checked(self, observation: np.ndarray, when: str) -> np.ndarray:
        if not np.isfinite(observation).all():
            slices = self._env.spaces.slices()
            _refuse(
                "observation",
                f" {when}",
                {f"its group {name}": observation[:, at] for name, at in slices.items()},
            )
        return observation


def _refuse(what: str, when: str, parts: Mapping[str, np.ndarray]) -> None:
    for name, part in parts.items():
        if len(bad := np.argwhere(~(np.abs(part) <= np.finfo(np.float32).max))):
            column = f" at index {bad[0][1]}" if part.ndim > 1 else ""
            raise NonFiniteError(
                f"the environment's {what} is not finite{when}: {name} has {part[tuple(bad[0])]}{column}. "
                "Nothing was learnt from it."
            )
