"""One policy acting in one environment, a step at a time, for someone to watch."""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from environments.adr import Given, as_columns
from environments.base import Env, Shard, Step
from environments.correction import corrected
from environments.games import table
from environments.games.game import Game, GameShard
from environments.gym.env import GymEnv
from environments.gym.shard import GymShard
from environments.legged.env import LeggedEnv
from environments.legged.randomization_limits import drawn_physics, parameters_for
from environments.legged.stepping.shard import LeggedShard
from environments.physics.drawing.camera import Pose
from environments.physics.parameters import WIDEST, Physics
from environments.physics.rotations import rotate
from environments.physics.simulator import Simulator
from environments.physics.state import Motion
from environments.tasks.controllers import Follow
from environments.tasks.reference import Reference, turn_onto
from environments.tasks.task import Command, Trial
from models.actor import Actor
from models.backends.ops import NUMPY
from models.errors import InputError, NonFiniteError
from trotline.playback.overrides import name_of

TOUR_SECONDS = 10.0
_TOUR_REST, _TOUR_REACH = 0.5, 0.7  # seconds at each end; the share of the way to each end of a command's range
_DOWN_SECONDS = 0.6  # for which a fall stays in view
_CAMERA_SIDE, _CAMERA_LAG = 65.0, 1.5  # degrees left of the robot's heading; seconds behind its turns
_ROW = np.arange(1)

Size = tuple[int, int]  # width and height


class Playback(ABC):
    """An episode that ends is followed by a new one."""

    dt: float  # seconds a step
    seconds = TOUR_SECONDS  # of a video, by default

    def __init__(self, actor: Actor, env: Env, shard: Shard, rng: np.random.Generator) -> None:
        self.name = name_of(env)
        self.steps = self.endings = 0
        self.last_step: Step | None = None
        self.actor, self._env, self._rng = actor, env, rng
        self._shard, self._columns = corrected(env, shard, 1), actor.columns(env.spaces)
        self.restart()

    def restart(self) -> None:
        varied = self._env.randomization
        values = varied.draw(varied.limits, 1, self._rng)[0] if varied else None
        self._observation, self._memory = self._shard.reset(_ROW, values), self.actor.start(1)

    def set_actor(self, actor: Actor) -> None:
        """Switch to this actor in mid-episode, and reset the counters."""
        self._columns = actor.columns(self._env.spaces)
        self.actor, self._memory = actor, actor.start(1)
        self.steps = self.endings = 0

    def step(self) -> None:
        head, self._memory = self.actor.head(NUMPY, self._observation[:, self._columns], self._memory)
        step = self._shard.step(self.actor.actions.decode(NUMPY, head))
        self._observation, self.steps, self.last_step = step.observation, self.steps + 1, step
        if not np.isfinite(step.observation).all():
            raise NonFiniteError(f"the simulation diverged after {self.steps * self.dt:.2f} s.")
        self._after(step)

    def close(self) -> None:
        self._shard.close()

    @abstractmethod
    def picture(self, size: Size) -> np.ndarray:
        """(height, width, 3) uint8. An environment that draws itself keeps its own size."""

    @abstractmethod
    def status(self) -> str:
        """A line to show with the picture."""

    @abstractmethod
    def _after(self, step: Step) -> None: ...


class _SteeredShard(LeggedShard):
    """A shard of one robot for the viewer, which changes `command`. A trial sets its own, unless that is `held`."""

    def __init__(self, env: LeggedEnv, rng: np.random.Generator, trial: str, held: bool) -> None:
        whole = env.built_task
        tried = whole.trial(trial) if trial else Trial(())
        env = replace(env, physics=tried.physics_in(env.physics))
        super().__init__(env, 1, rng, True, whole.in_trial(trial) if trial else None, WIDEST, fixed_base=tried.lifted)
        self.command, self._is_held = np.zeros(len(env.interface.command.ranges), np.float32), held
        self.levels: dict[str, float] = {}  # the physical parameters that the viewer has set
        self._as_described = self._nominal.take(_ROW)
        self._limp = round(tried.limp * self._task.control_rate)

    def reset(self, rows: np.ndarray, values: Given = None) -> np.ndarray:
        drawn = {name: column for name, column in self._columns().items() if name in as_columns(values)}
        self._pass_command()
        first = super().reset(rows, as_columns(values) | drawn)
        if self.levels:  # apply them again, since a curriculum narrows the drawn values
            self._apply_levels()
        for _ in range(self._limp):
            self.simulator.step_limp()
        first = self.begin(rows) if self._limp or self.levels else first
        if not self._is_held:
            self.command[:] = self.record["command"][0]
        return first

    def sent(self, actions: np.ndarray) -> np.ndarray:
        self._pass_command()
        return super().sent(actions)

    def step_nudged(self, actions: np.ndarray, nudge: np.ndarray | None, *exported: np.ndarray) -> Step:
        self._pass_command()
        step = super().step_nudged(actions, nudge, *exported)
        if not self._is_held:
            self.command[:] = self.record["command"][0]
        return step

    def set_level(self, name: str, level: float) -> None:
        self.levels[name] = level
        self._nominal[name][:] = drawn_physics(self._as_described, self._columns(), 1, self._rng)[name]
        self._apply_levels()

    def scan(self) -> np.ndarray:
        position, rotation = self.simulator.motion.position[0], self.simulator.motion.rotation
        (down,) = rotate(rotation, self.simulator.motion.gravity)
        left = np.cross(rotation[0, :, 0], down)
        left /= max(np.linalg.norm(left), 1e-9)
        axes, found = np.array([np.cross(down, left), left, down]), [np.zeros((0, 3))]
        for sensor in self._task.sensors.values():
            if lattice := sensor.manifest.get("height_scan_points"):
                found.append(position + np.column_stack([lattice, sensor.term(self.resting_state())[0]]) @ axes)
        return np.concatenate(found)

    def _pass_command(self) -> None:
        if self._is_held:
            self.hold(_ROW, self.command[None])

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: np.array([level]) for name, level in self.levels.items()}

    def _apply_levels(self) -> None:
        physics, varied = self.simulator.physics.take(_ROW), self._env.randomization
        for name in self.levels:
            physics[name][:] = self._nominal[name]
        self.simulator.retune(_ROW, physics)
        if varied:  # a teacher observes them
            nominal = {name: np.array([each.nominal]) for name, each in varied.parameters.items()}
            is_set = [name in self.levels for name in nominal]
            self.record.update(drawn=np.where(is_set, varied.scaled(nominal | self._columns()), self.record["drawn"]))


class RobotPlayback(Playback):
    """With `touring` it goes through `tour`, or plays a `trial` over and over. Otherwise it follows `command`.

    Unless a level or a trial is chosen, a tour shows the task's presets, or else its first trial.
    """

    def __init__(self, actor: Actor, env: LeggedEnv, rng: np.random.Generator, touring: bool, trial: str = "") -> None:
        task, self._touring = env.built_task, touring and env.command is None
        if self._touring and not (trial or task.command.presets) and env.level is None:
            trial = next(iter(task.trials), "")
        self._is_on_trial = self._touring and trial in task.trials
        self.robot, self.commands, self.dt = env.robot, task.command, 1 / task.control_rate
        self._steered = _SteeredShard(env, rng, trial, held=not self._is_on_trial)
        self.command = self._steered.command
        self.command[:] = self.commands.resting() if env.command is None else env.command
        self.orbit = 105.0 if task.ground else _CAMERA_SIDE  # degrees; from ahead, the steps would hide the robot
        self.reference = Reference(env.robot, task.controller.clip) if isinstance(task.controller, Follow) else None
        if self.reference:
            self.orbit, self.seconds = _CAMERA_SIDE / 2, self.reference.seconds
        super().__init__(actor, env, self._steered, rng)

    @property
    def preset(self) -> str | None:
        """The one that the command is at."""
        values = dict(zip(self.commands.ranges, self.command, strict=True))
        presets = self.commands.presets.items()
        return next((name for name, each in presets if all(np.isclose(values[k], v) for k, v in each.items())), None)

    @property
    def motion(self) -> Motion:
        return self.simulator.motion

    @property
    def simulator(self) -> Simulator:
        return self._steered.simulator

    @property
    def ghost(self) -> Pose | None:
        """The pose that its clip now has, at the robot's place and heading."""
        if not self.reference:
            return None
        clip, frame, motion = self.reference.clip, self._frame, self.motion
        (turn,) = turn_onto(motion.rotation, clip.rotation[frame][None])
        position = np.append(motion.position[0, :2], clip.position[frame, 2])
        return Pose(position, turn.T @ clip.rotation[frame], clip.joint_pos[frame])

    @property
    def body_error(self) -> float:
        """In m: the bodies' mean distance from the clip's, relative to the trunk."""
        assert self.reference
        return float(self.reference.distance(self._steered.resting_state())[0])

    @property
    def _frame(self) -> int:
        return int(self._steered.resting_state().frame[0])

    @property
    def levels(self) -> dict[str, float]:
        """What `set_physics` has set."""
        return dict(self._steered.levels)

    def set_physics(self, name: str, level: float) -> None:
        """Set a parameter from now on. A new roughness restarts the episode, or bumps would cut through the feet."""
        self._steered.set_level(name, level)
        if name == "roughness":
            self.restart()

    def scan(self) -> np.ndarray:
        """(points, 3) in the world: where the task's height scans meet the ground, without their noise."""
        return self._steered.scan()

    def restart(self) -> None:
        super().restart()
        self.azimuth, self._down_for = self._heading(), 0

    def step(self) -> None:
        if self._touring and not self._is_on_trial:
            self.command[:] = tour(self.commands, self.steps * self.dt)
        super().step()

    @property
    def usual_push(self) -> float:
        """In m/s: the hardest that training draws by default."""
        return parameters_for(self.robot, Physics(), {})["push"].high

    def shove(self, speed: float | None = None, towards: tuple[float, float] = (0.0, -1.0)) -> None:
        """`towards` is forward and left, in the trunk frame."""
        direction = self.motion.rotation[:, :, :2] @ towards * (1, 1, 0)
        self.simulator.kick(_ROW, (self.usual_push if speed is None else speed) * direction)

    def picture(self, size: Size) -> np.ndarray:
        return self.simulator.render(0, *size, azimuth=self.azimuth + self.orbit, ghost=self.ghost)

    def status(self) -> str:
        values, preset = dict(zip(self.commands.ranges, self.command, strict=True)), self.preset
        asked = "   ".join(f"{name} {values[name]:+z.2f}" for name in (self.commands.moves if preset else values))
        asked += f"   {preset}" if preset else ""
        doing = f"command:   {asked}"
        if self.reference:
            doing = f"clip, in green: {self.reference.clip.time_at(self._frame)}   error {100 * self.body_error:.1f} cm"
        return doing + (f"   falls: {self.endings}" if self.endings else "")

    def _after(self, step: Step) -> None:
        self.azimuth += ((self._heading() - self.azimuth + 180) % 360 - 180) * self.dt / _CAMERA_LAG
        if self._down_for or step.terminated[0]:
            self.endings += not self._down_for
            self._down_for += 1
        has_end = self._is_on_trial or (self.reference and not self.reference.clip.loops)
        if self._down_for > round(_DOWN_SECONDS / self.dt) or (has_end and step.truncated[0]):
            self.restart()

    def _heading(self) -> float:
        return math.degrees(math.atan2(self.motion.rotation[0, 1, 0], self.motion.rotation[0, 0, 0]))


class DrawnPlayback(Playback):
    """Of an environment that draws itself. `copy` is the one that `shard` steps."""

    def __init__(self, actor: Actor, env: Env, shard: Shard, copy: Any, rng: np.random.Generator) -> None:
        self._copy = copy
        super().__init__(actor, env, shard, rng)

    def restart(self) -> None:
        super().restart()
        self._return = 0.0

    def set_actor(self, actor: Actor) -> None:
        """In a new episode, so that the return is its own."""
        super().set_actor(actor)
        self.restart()

    def picture(self, size: Size) -> np.ndarray:
        try:
            drawn: np.ndarray = np.asarray(self._copy.render())
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"drawing {self.name} needs a package that is missing: {error}") from None
        if drawn.ndim != 3:
            raise InputError(f"{self.name} cannot be shown: its `render` returns no array of (height, width, 3).")
        return drawn[..., :3].astype(np.uint8)

    def status(self) -> str:
        return f"episode {self.endings + 1}   return {self._return:.1f}"


class GymPlayback(DrawnPlayback):
    def __init__(self, actor: Actor, env: GymEnv, rng: np.random.Generator) -> None:
        copy = _drawing(env, lambda arguments: gymnasium.make(env.id, **arguments))
        self.dt = 1 / (copy.metadata.get("render_fps") or 30)
        super().__init__(actor, env, GymShard([copy], rng, lambda: None), copy, rng)

    def _after(self, step: Step) -> None:
        self._return += step.reward[0]
        if step.terminated[0] or step.truncated[0]:
            self.endings += 1
            self.restart()


class GamePlayback(DrawnPlayback):
    """Against the game's own opponent. A game's last position stays in view for a step."""

    def __init__(self, actor: Actor, env: Game, rng: np.random.Generator) -> None:
        copy = _drawing(env, lambda arguments: table.make(env.id, arguments))
        self.dt = 1 / (copy.metadata.get("render_fps") or 2)
        super().__init__(actor, env, GameShard(env, [copy], rng, lambda: None), copy, rng)

    def restart(self) -> None:
        super().restart()
        self._is_over = False

    def step(self) -> None:
        if self._is_over:
            self.steps, self.endings = self.steps + 1, self.endings + 1
            self.restart()
        else:
            super().step()

    def _after(self, step: Step) -> None:
        self._return += step.reward[0]
        self._is_over = bool(step.terminated[0] or step.truncated[0])


def _drawing(env: GymEnv | Game, make: Callable[[dict[str, Any]], Any]) -> Any:
    """A copy that renders to arrays."""
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # or pygame looks for a screen and a sound card
        os.environ.setdefault(driver, "dummy")
    with warnings.catch_warnings(action="ignore"):  # Gymnasium warns of a missing render mode; we raise instead
        try:
            copy = make(env.arguments | {"render_mode": "rgb_array"})
        except (TypeError, InputError):
            copy = make(env.arguments)
    if "rgb_array" not in copy.metadata.get("render_modes", ()):
        copy.close()
        raise InputError(f"{env.id} cannot be shown: it has no render mode rgb_array.")
    return copy


def playback_of(actor: Actor, env: Env, seed: int, touring: bool, trial: str = "") -> Playback:
    rng = np.random.default_rng(seed)
    if isinstance(env, LeggedEnv):
        return RobotPlayback(actor, env, rng, touring, trial)
    if trial:
        raise InputError(f"--trial is for robots, and this policy acts in {name_of(env)}.")
    if isinstance(env, GymEnv):
        return GymPlayback(actor, env, rng)
    if isinstance(env, Game):
        return GamePlayback(actor, env, rng)
    raise InputError(f"{name_of(env)} cannot be shown: it is no robot, Gymnasium environment or game.")


def with_preset(command: Command, values: Sequence[float] | np.ndarray, number: int) -> list[float]:
    preset = list(command.presets.values())[number % len(command.presets)]
    return [preset.get(name, value) for name, value in zip(command.ranges, values, strict=True)]


def tour(command: Command, time: float) -> Sequence[float]:
    """From rest, each component by itself towards the top of its range and then the bottom. It repeats.

    A command with presets goes through those, with its first component at half of its top.
    """
    values = np.array(command.resting())
    stops = [
        (index, np.clip(values[index] + _TOUR_REACH * (end - values[index]), low, high))
        for index, (low, high) in enumerate(command.ranges.values())
        for end in (high, low)
        if end != values[index]
    ]
    share = (time % TOUR_SECONDS - _TOUR_REST) / (TOUR_SECONDS - 2 * _TOUR_REST)
    if command.presets and 0 <= share < 1:
        values[0] = next(iter(command.ranges.values()))[1] / 2
        return with_preset(command, values, int(share * len(command.presets)))
    if stops and 0 <= share < 1:
        index, values[index] = stops[int(share * len(stops))]
    return values.tolist()
