"""Episodes in which an exported file drives a simulated robot from its sensors, and the figures that they give."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from environments.correction import total_nudge
from environments.legged.env import LeggedEnv
from environments.legged.stepping.shard import LeggedShard
from environments.physics.motors import droop_of, share_at_speed
from environments.physics.parameters import CONTROL_DT, Engine, Physics
from environments.robots.model import Robot
from environments.tasks.task import Command, Task
from models.export.verification import load_onnx

Held = tuple[float, ...]  # a command that lasts a whole episode

# Measured whatever the task. `docs/verdict.md` defines them.
FIGURES = (
    *("foot_clearance", "trunk_height", "target_jerk"),
    *("peak_torque", "torque_saturation", "peak_speed", "overspeed", "diverged_rate"),
)
SATURATED = 0.95  # of a motor's torque limit at its speed
_ABSURD = 1e6  # m, m/s or rad/s: a simulation may diverge and still be finite


@dataclass(frozen=True)
class Candidate:
    """An exported controller: the file itself, and its inputs with their sizes."""

    onnx: bytes
    inputs: dict[str, int]
    trained_in: tuple[str, ...] = ()  # engines; where they are not known, the environment's stands for them


@dataclass(frozen=True)
class Group:
    """Episodes that share a simulator."""

    physics: Physics
    commands: tuple[Held | None, ...]  # by episode; None for random commands
    seed: int
    trial: str = ""  # the name of one of the task's trials; "" for the task at its easiest


@dataclass(frozen=True)
class Trace:
    """One episode, by control step."""

    targets: np.ndarray  # (steps, joints)
    torque: np.ndarray  # (steps, joints)
    joint_vel: np.ndarray  # (steps, joints)
    height: np.ndarray  # (steps,)
    foot_height: np.ndarray  # (steps, legs)
    stepping: np.ndarray  # (steps,)


@dataclass(frozen=True)
class Episode:
    held: Held | None
    metrics: dict[str, float]  # the task's
    endings: dict[str, bool]  # each termination, and "diverged"
    trace: Trace


def held_commands(command: Command) -> list[Held]:
    """Standing, half the top of the first range, and the ends of each range with the others at rest."""
    ranges = list(command.ranges.values())
    rest = [min(max(value, low), high) for value, (low, high) in zip(command.resting(), ranges, strict=True)]
    low, high = ranges[0]
    changes = [(0, rest[0]), (0, min(max(high / 2, low), high))]
    changes += [(index, end) for index, ends in enumerate(ranges) for end in ends]
    return list(dict.fromkeys((*rest[:index], float(value), *rest[index + 1 :]) for index, value in changes))


def play(group: Group, candidate: Candidate, env: LeggedEnv, engine: Engine) -> list[Episode]:
    """One episode for each of the group's commands. A worker runs this."""
    count, whole = len(group.commands), env.built_task
    task = whole.in_trial(group.trial) if group.trial else whole.at_its_easiest()
    setting = replace(env, engine=engine, physics=group.physics, rewards={}, command=None)
    setting = replace(setting, level=None if group.trial else 0.0, randomization=env.nominal().randomization)
    shard = LeggedShard(setting, count, np.random.default_rng(group.seed), True, task)
    with closing(shard), np.errstate(invalid="ignore", over="ignore"):
        for row, held in enumerate(group.commands):
            if held is not None:
                shard.hold(np.array([row]), np.array([held]))
        observation = shard.reset(np.arange(count))
        if limp := round(whole.all_trials()[group.trial].limp * task.control_rate) if group.trial else 0:
            for _ in range(limp):
                shard.simulator.step_limp()
            observation = shard.begin(np.arange(count))
        exam = _ExamGroup(candidate, env, shard, list(task.terminations), observation)
        for _ in range(max(round(task.seconds * task.control_rate), 1)):
            exam.step()
            if not exam.running.any():
                break
        return exam.episodes(group.commands)


class _ExamGroup:
    """A group under way. A robot whose episode has ended holds its standing pose, and counts no more."""

    def __init__(
        self, candidate: Candidate, env: LeggedEnv, shard: LeggedShard, terminations: list[str], observation: np.ndarray
    ) -> None:
        self._env, self._shard, self._terminations, self._observation = env, shard, terminations, observation
        self._model, self._inputs = load_onnx(candidate.onnx), candidate.inputs
        self._state = np.zeros((len(observation), candidate.inputs["state"]), np.float32)
        self._steps: list[tuple[np.ndarray, ...]] = []  # the fields of `Trace`, for all rows
        self._ended: dict[int, tuple[dict[str, float], dict[str, bool], int]] = {}  # metrics, endings and length
        self.running = np.ones(len(observation), bool)

    def step(self) -> None:
        env, shard, controller = self._env, self._shard, self._env.interface.controller
        readings = {name: self._observation[:, columns] for name, columns in env.spaces.slices().items()}
        readings |= {"joint_pos": shard.record["sensed_pos"], "command": shard.record["command"], "state": self._state}
        outputs = self._model({name: np.ascontiguousarray(readings[name], np.float32) for name in self._inputs})
        self._state = outputs["next_state"]
        self._end(~np.isfinite(outputs["joint_target"].sum(axis=1)), diverged=True)

        # The file's own state says what its actor did, which the task's terms may ask.
        is_running = self.running[:, None]
        control = np.where(is_running, self._state[:, : controller.state_size], 0.0)
        targets = np.where(is_running, outputs["joint_target"], env.robot.default_pose)
        nudge = np.where(is_running, total_nudge(env, self._observation, targets), 0.0) if env.corrections else None
        step = shard.step_nudged(controller.last_action(control), nudge, targets, control)
        motion, self._observation = shard.simulator.motion, step.observation

        broken = ~(np.abs(np.hstack([motion.position, motion.velocity, motion.joint_vel])) < _ABSURD).all(axis=1)
        self._end(broken, diverged=True)
        self._steps.append((targets, motion.torque, motion.joint_vel, motion.height, motion.foot_height, control[:, 1]))
        self._end(step.ended)
        if broken.any():
            self._observation[broken] = shard.reset(np.flatnonzero(broken))

    def episodes(self, commands: Sequence[Held | None]) -> list[Episode]:
        self._end(self.running)
        columns = [np.array(column, np.float32) for column in zip(*self._steps, strict=True)]
        return [
            Episode(held, metrics, endings, Trace(*(each[:length, row].copy() for each in columns)))
            for row, held in enumerate(commands)
            for metrics, endings, length in [self._ended[row]]
        ]

    def _end(self, which: np.ndarray, diverged: bool = False) -> None:
        """The metrics of an episode that diverged mean nothing."""
        for row in np.flatnonzero(which & self.running).tolist():
            metrics = {} if diverged else self._shard.outcome(row)
            endings = {name: bool(metrics.pop(f"{name}_rate", False)) for name in self._terminations}
            self._ended[row] = (metrics, endings | {"diverged": diverged}, len(self._steps))
            self.running[row] = False


def figures_of(episodes: Sequence[Episode], robot: Robot, task: Task, physics: Physics) -> dict[str, float]:
    """A figure that these episodes cannot give is left out.

    The task's metrics are over the episodes with random commands, as in an evaluation, if there are any.
    All else is over every episode.
    """
    figures = {
        f"{name}_rate": float(np.mean([each.endings[name] for each in episodes])) for name in episodes[0].endings
    }
    figures |= motion_figures([each.trace for each in episodes], robot, physics, 1 / task.control_rate)
    scored = [each for each in episodes if each.held is None] or episodes
    for name, metric in task.metrics.items():
        if values := [each.metrics[name] for each in scored if name in each.metrics]:
            figures[name] = float(np.max(values) if metric.reduce == "max" else np.mean(values))
    return figures


def motion_figures(traces: Sequence[Trace], robot: Robot, physics: Physics, dt: float = CONTROL_DT) -> dict[str, float]:
    height = np.concatenate([each.height for each in traces])
    if not len(height):
        return {}
    applied, joint_vel = (np.concatenate([getattr(each, name) for each in traces]) for name in ("torque", "joint_vel"))
    available = robot.actuator.torque_limit * np.asarray(physics.motor_strength)
    at_speed = available * share_at_speed(np, droop_of(robot.actuator, physics.torque_speed), applied, joint_vel)
    torque, speed = np.abs(applied) / np.maximum(available, 1e-9), np.abs(joint_vel) / robot.actuator.speed_limit
    figures = {
        "trunk_height": height.mean(),
        "peak_torque": torque.max(),
        "torque_saturation": (np.abs(applied) >= SATURATED * at_speed).mean(axis=0).max(),
        "peak_speed": speed.max(),
        "overspeed": (speed > 1).mean(axis=0).max(),
    }
    for lag in {1, max(round(CONTROL_DT / dt), 1)}:  # short steps would otherwise make any shaking look smooth
        bends = np.concatenate([np.diff(each.targets[::lag], 2, axis=0) for each in traces]) / robot.gait.action_scale
        if len(bends):
            figures["target_jerk"] = max(
                np.sqrt(np.mean(bends[:, robot.is_driven] ** 2)), figures.get("target_jerk", 0.0)
            )
    cycle = math.ceil(1 / (robot.gait.frequency * dt))
    peaks = np.concatenate([swing_peaks(each, cycle) for each in traces])
    if len(peaks):
        figures["foot_clearance"] = np.median(peaks, axis=0).min()
    return {name: float(value) for name, value in figures.items()}


def swing_peaks(trace: Trace, cycle: int) -> np.ndarray:
    """(cycles, legs): each foot's highest point in every stretch of `cycle` steps that was all spent stepping."""
    cycles, legs = len(trace.stepping) // cycle, trace.foot_height.shape[1]
    stepping = trace.stepping[: cycles * cycle].reshape(cycles, cycle)
    heights = trace.foot_height[: cycles * cycle].reshape(cycles, cycle, legs)
    return heights.max(axis=1)[(stepping > 0.99).all(axis=1)]
