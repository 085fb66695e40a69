"""A robot, a physics engine and a task, put together as an environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from environments.base import Env, Outcome, Shard, Step
from environments.physics.parameters import CONTROL_DT, Engine, Physics
from environments.physics.simulator import Simulator
from environments.robots.model import SENSORS, Robot
from environments.tasks.task import State, Task, TaskMaker
from environments.tasks.tracking import Commands, Scores
from models.actions import Continuous
from models.actor import Actor
from models.controller import ACTION_LIMIT, Controller
from models.errors import InputError, unknown
from models.export import Policy
from models.ops import NUMPY
from models.spaces import Spaces

OWN_GROUPS = ("command", "clock", "last_action")
TROT = (1, -1, -1, 1)  # diagonal legs swing together


@dataclass(frozen=True)
class Quadruped(Env):
    robot: Robot
    engine: Engine
    task: TaskMaker
    rewards: dict[str, float]  # every term's weight
    spaces: Spaces
    physics: Physics = field(default_factory=Physics)
    command: tuple[float, ...] | None = None  # held throughout, in place of the task's random commands

    @property
    def shard_size(self) -> int:
        return 32 if self.engine == "mujoco" else 16  # the faster the physics, the more NumPy's overhead shows

    def build(self, count: int, rng: np.random.Generator, evaluation: bool, alive: Callable[[], None]) -> Shard:
        return QuadrupedShard(self, count, rng, evaluation)

    def live_settings(self) -> dict[str, float]:
        return {f"rewards.{name}": weight for name, weight in self.rewards.items()}

    def retuned(self, name: str, value: float) -> "Quadruped":
        return replace(self, rewards=self.rewards | {name.removeprefix("rewards."): value})

    def holding(self, command: Sequence[float]) -> "Quadruped":
        names = list(self.task(self.robot).command.ranges)
        if len(command) != len(names):
            raise InputError(f"command has {len(command)} values, but the task takes {len(names)}: {', '.join(names)}.")
        return replace(self, command=tuple(command))

    def summarize(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        largest = [name for name, metric in self.task(self.robot).metrics.items() if metric.reduce == "max"]
        worst = {name: max(each[name] for each in outcomes) for name in largest if outcomes and name in outcomes[0]}
        return super().summarize(outcomes) | worst

    def deployment(self, actor: Actor) -> tuple[Policy, dict[str, Any]]:
        robot, task = self.robot, self.task(self.robot)
        if hidden := [name for name in actor.inputs if name in self.spaces.privileged]:
            raise InputError(
                f"this actor reads {', '.join(hidden)}, which only a simulator knows, so no robot could run it. "
                "Train an actor made with blindfold=True, and export that."
            )
        readings = {
            name: self.spaces.groups[name] for name in (*SENSORS, "command") if name not in self.spaces.privileged
        }
        manifest = {
            "joint_names": robot.joint_names,
            "control_dt": CONTROL_DT,
            "command_names": list(task.command.ranges),
            "command_range": list(task.command.ranges.values()),
            "actuator": robot.actuator.kind,
            "default_pose": robot.default_pose,
            "kp": robot.actuator.kp,
            "kd": robot.actuator.kd,
            "torque_limit": robot.actuator.torque_limit,
        }
        return Policy(actor, readings, controller_for(robot, task)), manifest


class QuadrupedShard(Shard):
    def __init__(self, env: Quadruped, count: int, rng: np.random.Generator, evaluation: bool) -> None:
        self._env, self._rng = env, rng
        self._task = task = env.task(env.robot)
        self._controller = controller_for(env.robot, task)
        self._commands = Commands(task.command, count, rng, evaluation, env.command)
        # Training needs only the errors that show its progress; the rest would cost steps a second.
        metrics = {name: metric for name, metric in task.metrics.items() if evaluation or metric.reduce == "settled"}
        self._scores = Scores(metrics, count)
        self._control = np.zeros((count, self._controller.state_size), np.float32)
        self._steps = np.zeros(count, int)
        self._origin = np.zeros((count, 3))
        self._ended: dict[str, np.ndarray] = {}
        self.simulator = Simulator(env.robot, env.engine, count, rng)

    def reset(self, rows: np.ndarray) -> np.ndarray:
        robot = self._env.robot
        self.simulator.reset(rows, self._task.reset(robot, len(rows), self._rng), [self._env.physics] * len(rows))
        self._commands.draw(rows)
        self._scores.reset(rows)
        self._control[rows] = self._steps[rows] = 0
        self._origin[rows] = self.simulator.motion.position[rows]
        return self._observe(self.resting_state())[rows]

    def step(self, actions: np.ndarray) -> Step:
        previous, previous_action, command = (
            self.simulator.motion,
            self._control[:, 2:],
            self._commands.values,
        )
        targets, lift, self._control = self._controller.drive(NUMPY, actions, command, self._control)
        self.simulator.step(targets)
        self._steps += 1
        motion, stepping = self.simulator.motion, self._control[:, 1]
        state = State(
            self._env.robot, motion, previous, command, actions, previous_action, lift, stepping, self._origin
        )

        rewards = self._task.rewards
        terms = {name: weight * rewards[name].term(state) for name, weight in self._env.rewards.items() if weight}
        reward = np.maximum(sum(terms.values(), np.zeros(len(actions))), self._task.reward_floor)
        if not np.isfinite(total := sum(terms.values(), reward)).all():  # the floor must not hide -inf
            reward = total
        self._ended = {name: term(state) for name, term in self._task.terminations.items()}
        terminated = np.any([np.zeros(len(actions), bool), *self._ended.values()], axis=0)
        truncated = self._steps >= round(self._task.seconds / CONTROL_DT)
        self._scores.add(state, self._commands.age)
        if self._commands.advance():
            state = replace(state, command=self._commands.values)
        return Step(self._observe(state), reward, terminated, truncated, terms)

    def outcome(self, row: int) -> Outcome:
        return self._scores.of(row) | {f"{name}_rate": float(ended[row]) for name, ended in self._ended.items()}

    def retune(self, env: Env) -> None:
        assert isinstance(env, Quadruped)
        self._env = env

    def close(self) -> None:
        self.simulator.close()

    def resting_state(self) -> State:
        """The state as an episode begins, before any action."""
        robot, motion, action = self._env.robot, self.simulator.motion, self._control[:, 2:]
        lift, stepping = np.zeros(motion.foot_height.shape), self._control[:, 1]
        return State(robot, motion, motion, self._commands.values, action, action, lift, stepping, self._origin)

    def groups(self, state: State) -> dict[str, np.ndarray]:
        sensed = self.simulator.sense()
        groups = {name: sensed[name] for name in SENSORS} | {"command": state.command}
        groups |= self._controller.observe(NUMPY, self._control)
        return groups | {name: term(state) for name, term in self._task.observations.items()}

    def _observe(self, state: State) -> np.ndarray:
        return np.concatenate(list(self.groups(state).values()), axis=1, dtype=np.float32)


def controller_for(robot: Robot, task: Task) -> Controller:
    swing = np.zeros((len(robot.legs), len(robot.joints)))
    for row, leg in zip(swing, robot.legs, strict=True):
        row[list(leg.joints)] = robot.gait.swing[list(leg.joints)]
    lower, upper = zip(*((joint.lower, joint.upper) for joint in robot.joints), strict=True)
    moves = [name in task.command.moves for name in task.command.ranges]
    arrays = (robot.default_pose, robot.gait.action_scale, lower, upper, swing, TROT, moves)
    pose, scale, low, high, lifts, signs, moving = (np.asarray(array, np.float32) for array in arrays)
    return Controller(pose, scale, low, high, lifts, signs, moving, float(robot.gait.frequency), CONTROL_DT)


def describe(
    robot: Robot,
    engine: Engine,
    maker: TaskMaker,
    rewards: Mapping[str, float] | None = None,
    physics: Mapping[str, Any] | None = None,
) -> Quadruped:
    """Try the task once on a small shard, to learn its observation sizes and to refuse a malformed one early."""
    task = maker(robot)
    _check_names(task, rewards or {})
    weights = {name: float(reward.weight) for name, reward in task.rewards.items()} | dict(rewards or {})
    ones = np.ones(len(robot.joints), np.float32)
    actions = Continuous(-ACTION_LIMIT * ones, ACTION_LIMIT * ones, 0 * ones, ones)
    env = Quadruped(robot, engine, maker, weights, Spaces({}, actions), Physics(**{**task.terrain, **(physics or {})}))
    count = 2
    shard = QuadrupedShard(
        replace(env, task=lambda _: replace(task, observations={})), count, np.random.default_rng(0), True
    )
    try:
        shard.reset(np.arange(count))
        state = shard.resting_state()
        groups = shard.groups(state) | {name: term(state) for name, term in task.observations.items()}
    finally:
        shard.close()
    for name in task.observations:
        if np.ndim(groups[name]) != 2 or len(groups[name]) != count:
            raise InputError(
                f"the observation {name} has shape {np.shape(groups[name])} for {count} robots: return (n, size)."
            )
    rewarded = [(name, reward.term) for name, reward in task.rewards.items()]
    measured = [(name, metric.term) for name, metric in task.metrics.items()]
    for name, term in (*rewarded, *measured, *task.terminations.items()):
        if (shape := np.shape(term(state))) != (count,):
            raise InputError(f"the term {name} has shape {shape} for {count} robots: return one number a robot, (n,).")
    privileged = tuple(name for name in groups if name not in (*robot.sensors, *OWN_GROUPS))
    sizes = {name: group.shape[1] for name, group in groups.items()}
    return replace(env, spaces=Spaces(sizes, actions, privileged, min_std=0.05))


def _check_names(task: Task, rewards: Mapping[str, float]) -> None:
    if not isinstance(task, Task):
        raise InputError(f"a task function must return a Task, not {type(task).__name__}.")
    if not task.command.ranges:
        raise InputError("the task's command has no ranges: give it at least one, which may be (0, 0).")
    for name in rewards:
        if name not in task.rewards:
            raise unknown("reward term", name, task.rewards)
    for name in task.command.moves:
        if name not in task.command.ranges:
            raise unknown("command", name, task.command.ranges, "in the task's `moves`")
    for name in task.terrain:
        if name not in (known := [each.name for each in fields(Physics)]):
            raise unknown("physical parameter", name, known, "in the task's `terrain`")
    for name in task.observations:
        if name in (*SENSORS, *OWN_GROUPS):
            raise InputError(f"the task's observation {name} has the name of a built-in group: choose another.")
