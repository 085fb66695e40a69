"""Transitions: (state, change of state, action), as a machine's own sensors and commands give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from environments.legged.env import column_names
from environments.physics.parameters import CONTROL_DT, SUBSTEPS
from environments.robots.model import SENSORS
from models.errors import InputError
from rts.logs.log import Log

HELD_OUT = 1 / 3  # the last part of any real data, which nothing is fitted to


@dataclass(frozen=True)
class Transitions:
    """One row a control step, episode after episode. A robot's action is its joint targets."""

    state: np.ndarray  # (rows, states) float32
    change: np.ndarray  # likewise: the next state, less this one
    action: np.ndarray  # (rows, actions)
    starts: np.ndarray  # (episodes,) the first row of each
    state_names: tuple[str, ...]
    action_names: tuple[str, ...]
    source: str  # for messages
    log_std: float | None = None  # of the noise that the policy acted with, where that is known

    def __len__(self) -> int:
        return len(self.state)

    def episodes(self) -> list[range]:
        edges = [*self.starts.tolist(), len(self)]
        return list(map(range, edges[:-1], edges[1:]))

    def part(self, first: int, end: int) -> "Transitions":
        starts = np.append(0, self.starts[(first < self.starts) & (self.starts < end)] - first)
        state, change, action = (column[first:end] for column in (self.state, self.change, self.action))
        return replace(self, state=state, change=change, action=action, starts=starts)

    def split(self) -> tuple["Transitions", "Transitions"]:
        """To learn from, and held out. The cut is between episodes, unless they are too few for that."""
        cut = round(len(self) * (1 - HELD_OUT))
        border = int(self.starts[np.abs(self.starts - cut).argmin()])
        cut = border if abs(border - cut) <= len(self) / 6 else cut
        return self.part(0, cut), self.part(cut, len(self))

    def with_columns(self, names: Sequence[str]) -> "Transitions":
        """With exactly these states. One that it lacks is all zeros."""
        index = [self.state_names.index(name) if name in self.state_names else -1 for name in names]
        state, change = (np.pad(column, ((0, 0), (0, 1)))[:, index] for column in (self.state, self.change))
        return replace(self, state=state, change=change, state_names=tuple(names))


def joined(batches: Sequence[Transitions]) -> Transitions:
    """One after another, with the states that all of them have."""
    names = [name for name in batches[0].state_names if all(name in each.state_names for each in batches)]
    parts = [each.with_columns(names) for each in batches]
    offsets = np.cumsum([0, *map(len, parts[:-1])])
    return replace(
        parts[0],
        state=np.concatenate([each.state for each in parts]),
        change=np.concatenate([each.change for each in parts]),
        action=np.concatenate([each.action for each in parts]),
        starts=np.concatenate([each.starts + offset for each, offset in zip(parts, offsets, strict=True)]),
        source=" and ".join(dict.fromkeys(each.source for each in parts)),
    )


def as_transitions(data: Log | Transitions) -> Transitions:
    """A log is cut into control steps, which begin where its commands most often change."""
    if isinstance(data, Transitions):
        return data
    sensed = {name: signal for name in SENSORS if (signal := getattr(data, name)) is not None}
    names = tuple(column for name in sensed for column in column_names(name, data.joint_names))
    states, batches = np.hstack(list(sensed.values()), dtype=np.float32), []
    for stretch in data.stretches():
        target = data.target[stretch.start : stretch.stop]
        changes = np.flatnonzero(np.diff(target, axis=0).any(axis=1)) + 1
        phase = int(np.bincount(changes % SUBSTEPS, minlength=1).argmax())
        ticks = states[stretch.start + phase : stretch.stop : SUBSTEPS]
        if (steps := len(ticks) - 1) > 0:
            action = target[phase : phase + steps * SUBSTEPS].reshape(steps, SUBSTEPS, -1).mean(axis=1)
            rows = ticks[:-1], np.diff(ticks, axis=0), action.astype(np.float32)
            batches.append(
                Transitions(*rows, np.zeros(1, int), names, column_names("target", data.joint_names), data.source)
            )
    if not batches:
        raise InputError(f"{data.source} has no unbroken stretch as long as a control step.")
    return joined(batches)


def as_log(data: Log | Transitions) -> Log:
    """A robot's transitions, on the physics clock."""
    if isinstance(data, Log):
        return data
    data = _with_wheel_angles(data)
    joints = tuple(name.removesuffix(".target") for name in data.action_names)
    groups = {name: column_names(name, joints) for name in SENSORS}
    groups = {name: columns for name, columns in groups.items() if set(columns) <= set(data.state_names)}
    if "joint_pos" not in groups:
        raise InputError(f"{data.source} holds no joint angles, so its commands cannot be replayed against it.")
    share = (np.arange(SUBSTEPS) / SUBSTEPS)[:, None]
    states, targets = [], []
    for episode in data.episodes():
        state, change, action = (
            column[episode.start : episode.stop] for column in (data.state, data.change, data.action)
        )
        between = (state[:, None] + share * change[:, None]).reshape(-1, state.shape[1])
        states.append(np.vstack([between, state[-1] + change[-1]]))
        targets.append(np.vstack([np.repeat(action, SUBSTEPS, axis=0), action[-1]]))
    table = np.concatenate(states, dtype=float)
    sensed: dict = {name: table[:, list(map(data.state_names.index, columns))] for name, columns in groups.items()}
    return Log(
        data.source,
        joints,
        starts=np.cumsum([0, *map(len, states[:-1])]),
        target=np.concatenate(targets, dtype=float),
        measured=np.concatenate([np.arange(len(each)) % SUBSTEPS == 0 for each in states]),
        **sensed,
    )


def _with_wheel_angles(data: Transitions) -> Transitions:
    """A recording has a wheel's speed alone. Its angle is the sum of that."""
    names = data.state_names
    turning = [name.removesuffix(".vel") for name in names if name.endswith(".vel")]
    wheels = [joint for joint in turning if f"{joint}.pos" not in names]
    if len(wheels) in (0, len(turning)):
        return data
    speeds = [names.index(f"{joint}.vel") for joint in wheels]
    change = CONTROL_DT * (data.state[:, speeds] + data.change[:, speeds] / 2)
    return replace(
        data,
        state=np.hstack([data.state, np.cumsum(change, axis=0, dtype=float) - change]),
        change=np.hstack([data.change, change]),
        state_names=names + column_names("joint_pos", wheels),
    )
