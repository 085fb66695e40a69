"""The running parts of a task in a shard: its current commands and its episodes' metrics."""

from collections.abc import Mapping, Sequence

import numpy as np

from environments.physics.parameters import CONTROL_DT
from environments.tasks.task import Command, Metric, State

SETTLING_STEPS = round(1.0 / CONTROL_DT)


class Commands:
    def __init__(
        self,
        command: Command,
        count: int,
        rng: np.random.Generator,
        evaluation: bool,
        fixed: Sequence[float] | None,
    ) -> None:
        self._command, self._rng, self._evaluation, self._fixed = command, rng, evaluation, fixed
        self._low, self._high = np.array(list(command.ranges.values()), float).T
        self._moves = np.flatnonzero([name in command.moves for name in command.ranges])
        self.values = np.zeros((count, len(command.ranges)), np.float32)
        self.age = np.zeros(count, int)  # steps taken under the current command
        self._lifetime = np.full(count, np.inf)

    def draw(self, rows: np.ndarray) -> None:
        self.age[rows] = 0
        for row in rows:
            if self._fixed is None:
                self.values[row] = self._one()
                self._lifetime[row] = self._rng.uniform(*self._command.seconds) / CONTROL_DT
            else:
                self.values[row] = self._fixed

    def advance(self) -> None:
        self.age += 1
        self.draw(np.flatnonzero(self.age >= self._lifetime))

    def _one(self) -> np.ndarray:
        value, kind = self._rng.uniform(self._low, self._high, len(self._low)), self._rng.random()
        if self._evaluation or not len(self._moves):
            return value
        if kind < self._command.still:
            value[self._moves] = 0
        elif kind < self._command.still + self._command.single:
            value[self._rng.permutation(self._moves)[1:]] = 0
        return value


class Scores:
    def __init__(self, metrics: Mapping[str, Metric], count: int) -> None:
        self._metrics = metrics
        self._totals = np.zeros((len(metrics), count))
        self._steps, self._settled_steps = np.zeros((2, count), int)

    def reset(self, rows: np.ndarray) -> None:
        for total, metric in zip(self._totals, self._metrics.values(), strict=True):
            total[rows] = -np.inf if metric.reduce == "max" else 0
        self._steps[rows] = self._settled_steps[rows] = 0

    def add(self, state: State, command_age: np.ndarray) -> None:
        settled = command_age >= SETTLING_STEPS
        self._steps += 1
        self._settled_steps += settled
        for total, metric in zip(self._totals, self._metrics.values(), strict=True):
            value = metric.term(state)
            if metric.reduce == "max":
                np.maximum(total, value, out=total)
            else:
                total += value * settled if metric.reduce == "settled" else value

    def of(self, row: int) -> dict[str, float]:
        """An episode that ended before any command had settled has no "settled" figures."""
        divisors = {"mean": self._steps[row], "settled": self._settled_steps[row], "sum": 1, "max": 1}
        return {
            name: float(total[row] / divisors[metric.reduce])
            for total, (name, metric) in zip(self._totals, self._metrics.items(), strict=True)
            if divisors[metric.reduce]
        }
