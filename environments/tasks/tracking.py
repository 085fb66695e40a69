"""The running parts of a task: its current commands and its episodes' metrics. Their state is in the record."""

from collections.abc import Mapping

import numpy as np

from environments.outcomes import Outcomes
from environments.physics.parameters import CONTROL_DT
from environments.tasks.task import Command, Metric, State
from trotline_tracer import noise
from trotline_tracer.arrays import may_hold
from trotline_tracer.record import Fields

SETTLING_SECONDS = 1.0
HEADING_GAIN = 2.0  # rad/s of yaw rate for each rad off course
THROWN_SECONDS = (0.6, 2.4)
_FAR_END = 0.75  # the chance that a thrown stick crosses its range


class Commands:
    """`command_age` counts the steps taken under a command, and a new one is drawn when it reaches `command_steps`."""

    def __init__(self, command: Command, evaluation: bool, dt: float = CONTROL_DT) -> None:
        self._command, self._evaluation, self._dt, self._names = command, evaluation, dt, list(command.ranges)
        self._low, self._high = np.array(list(command.ranges.values()), float).T
        self._easiest = np.array(list((command.ranges | command.easiest).values()), float).T
        self._moves = np.array([name in command.moves for name in command.ranges])

    def begin(self, s: Fields) -> None:
        s.update(
            **self._drawn(s, np.zeros((len(s), len(self._names)))),
            command_age=np.zeros(len(s)),
            heading=np.zeros(len(s)),
        )
        self._steer(s)

    def hold(self, s: Fields, values: np.ndarray, where: np.ndarray | bool = True) -> None:
        """Until the episode ends."""
        s.update(
            command=np.where(np.c_[where], values, s["command"]),
            command_steps=np.where(where, np.inf, s["command_steps"]),
            is_steered=np.where(where, 0.0, s["is_steered"]),
        )

    def advance(self, s: Fields) -> None:
        age = s["command_age"] + 1
        if may_hold(is_due := age >= s["command_steps"]):
            drawn = self._drawn(s, s["command"])
            s.update(**{name: np.where(is_due, new.T, s[name].T).T for name, new in drawn.items()})
        s.update(command_age=np.where(is_due, 0.0, age))
        self._steer(s)

    def _steer(self, s: Fields) -> None:
        """Turn the headings that are held into yaw rates."""
        if not ((self._command.holds_heading or self._command.ahead) and may_hold(is_steered := s["is_steered"] > 0)):
            return
        yaw, column = np.arctan2(s["rotation"][:, 1, 0], s["rotation"][:, 0, 0]), self._names.index("yaw_rate")
        heading = np.where(s["command_age"] == 0, yaw, s["heading"])
        error = (heading - yaw + np.pi) % (2 * np.pi) - np.pi
        rate = np.clip(HEADING_GAIN * error, self._low[column], self._high[column])
        is_set = is_steered[:, None] & self._is("yaw_rate")
        s.update(heading=heading, command=np.where(is_set, rate[:, None], s["command"]))

    def _drawn(self, s: Fields, before: np.ndarray) -> dict[str, np.ndarray]:
        command, low, high, moves = self._command, self._low, self._high, self._moves
        if command.easiest:
            low, high = (a + s["level"][:, None] * (b - a) for a, b in zip(self._easiest, (low, high), strict=True))
        lifetime, preset, kind, pick, shares = np.split(
            noise.uniform(s, "command", 4 + len(moves)), [1, 2, 3, 4], axis=1
        )
        values, is_steered = low + (high - low) * shares, np.full(len(s), command.holds_heading)
        for number, fixed in enumerate(command.presets.values()):
            is_set = (np.floor(preset * len(command.presets)) == number) & self._is(*fixed)
            values = np.where(is_set, [fixed.get(name, 0.0) for name in self._names], values)
        if not self._evaluation and moves.any():
            is_picked = np.floor(pick * moves.sum()) == np.cumsum(moves) - 1
            is_kept = (kind >= command.still + command.single) | ((kind >= command.still) & is_picked)
            values = np.where(is_kept | ~moves, values, 0.0)
            if command.ahead:
                is_ahead, straight = kind > 1 - command.ahead, high * (1 - pick**2 / 2) * self._is("forward")
                values = np.where(is_ahead & (moves | self._is("forward")), straight + 0.0, values)
                is_steered = is_steered | is_ahead[:, 0]
        shortest, longest = command.seconds
        seconds = shortest + (longest - shortest) * lifetime[:, 0]
        if command.thrown == 1 or (command.thrown and not self._evaluation):
            chance, sides = np.split(noise.uniform(s, "thrown", 1 + len(moves)), [1], axis=1)
            is_thrown, goes_up = (
                chance < command.thrown,
                sides < np.where(2 * before > low + high, 1 - _FAR_END, _FAR_END),
            )
            values = np.where(is_thrown & moves, np.where(goes_up, high, low), values)
            seconds = np.where(is_thrown[:, 0], np.interp(lifetime[:, 0], (0, 1), THROWN_SECONDS), seconds)
            is_steered = is_steered & ~is_thrown[:, 0]
        return {"command": values, "command_steps": seconds / self._dt, "is_steered": is_steered}

    def _is(self, *names: str) -> np.ndarray:
        return np.isin(self._names, names)


class Scores:
    def __init__(self, metrics: Mapping[str, Metric], dt: float = CONTROL_DT) -> None:
        self.metrics, self._settling = metrics, round(SETTLING_SECONDS / dt)

    def begin(self, s: Fields) -> None:
        first = [-np.inf if metric.reduce == "max" else 0.0 for metric in self.metrics.values()]
        s.update(totals=np.tile([0.0, 0.0, *first], (len(s), 1)))  # after the counts of steps, and of settled ones

    def add(self, s: Fields, state: State) -> None:
        is_settled, (steps, settled_steps, *totals) = s["command_age"] >= self._settling, s["totals"].T
        for number, (total, metric) in enumerate(zip(totals, self.metrics.values(), strict=True)):
            value = metric.term(state)
            if metric.reduce == "max":
                totals[number] = np.maximum(total, value)
            elif metric.reduce == "last":
                totals[number] = value
            else:
                totals[number] = total + (value * is_settled if metric.reduce == "settled" else value)
        s.update(totals=np.stack([steps + 1, settled_steps + is_settled, *totals], axis=1))

    def outcomes(self, s: Fields) -> Outcomes:
        """An episode that ended before any command had settled has no "settled" figures."""
        all_steps, settled_steps, *totals = s["totals"].T.astype(float)
        steps, columns, lacking = {"mean": all_steps, "settled": settled_steps}, {}, {}
        for (name, metric), total in zip(self.metrics.items(), totals, strict=True):
            columns[name] = total
            if metric.reduce in steps:
                columns[name], lacking[name] = total / np.maximum(steps[metric.reduce], 1), steps[metric.reduce] == 0
        return Outcomes(len(s), columns, lacking)
