"""Independent robots, stepped together as arrays in either engine."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from environments.physics.backend import Placement, open_backend
from environments.physics.kinematics import Feet
from environments.physics.motors import Motors
from environments.physics.parameters import CONTROL_DT, Engine, Physics
from environments.physics.rotations import from_roll_pitch_yaw, unrotate
from environments.physics.sensors import Sensors
from environments.physics.state import Motion, Start
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from models.errors import NonFiniteError
from warehouse.stopwatch import spent

if TYPE_CHECKING:
    from environments.physics.camera import Camera

CONTACT_TOLERANCE = 0.005  # of the standing height: a sole this near the ground counts as touching it
HANGING_HEIGHT = 3.0  # of the standing height: where a fixed trunk is held
MAX_TARGET = 1e6  # rad. MuJoCo would quietly replace a far larger target with zero.


class Simulator:
    """`count` robots that touch only the ground. They begin standing, with `Physics()`.

    With `fixed_base` each trunk is held in the air, at the start's roll, pitch and yaw.
    """

    motion: Motion

    def __init__(
        self, robot: Robot, engine: Engine, count: int, rng: np.random.Generator, *, fixed_base: bool = False
    ) -> None:
        self.robot = robot
        self.count = count
        self._rng = rng
        self._fixed_base = fixed_base
        self._feet = Feet(robot)
        self._motors = Motors(robot, count)
        self._terrain = Terrain(robot, count, rng)
        self._sensors = Sensors(count, len(robot.joints), rng)
        self.backend = open_backend(engine, robot, count, self._motors, self._terrain, fixed_base)
        self._camera: Camera | None = None
        self._physics = [Physics()] * count
        self._steps = 0
        self._next_push: dict[int, int] = {}  # the step of the next kick, for the rows that get any

        for row, physics in enumerate(self._physics):
            self._configure(row, physics)
        self.motion = self._measure(None)
        still = np.zeros((count, 3))
        standing = Start(np.tile(robot.default_pose, (count, 1)), still, still)
        self.reset(np.arange(count), standing, self._physics)

    def reset(self, rows: np.ndarray, start: Start, physics: Sequence[Physics]) -> None:
        """Begin new episodes in `rows`, each with its own parameters. Other rows are undisturbed."""
        rows = np.asarray(rows, dtype=int)
        if not len(rows):
            return
        for row, new in zip(rows.tolist(), physics, strict=True):
            if new is not self._physics[row] and new != self._physics[row]:
                self._configure(row, new)
            self._next_push.pop(row, None)
            if new.push and not self._fixed_base:
                # A random first wait keeps kicks from always meeting the gait at the same phase.
                self._schedule_push(row, self._rng.uniform(0.5, 1.0))
        self._terrain.reset(rows)
        self._motors.reset(rows, start.joint_pos)

        rotation = np.array([from_roll_pitch_yaw(*angles) for angles in start.roll_pitch_yaw.tolist()])
        position = np.zeros((len(rows), 3))
        if self._fixed_base:
            position[:, 2] = HANGING_HEIGHT * self.robot.height
        else:
            feet = self._feet.offsets(start.joint_pos, rotation)
            position[:, 2] = (self._terrain.height(feet, rows) + self._feet.radius - feet[..., 2]).max(axis=1)
        still = np.zeros((len(rows), 3))
        velocity = still if self._fixed_base else start.velocity
        gyro = still if self._fixed_base or start.gyro is None else start.gyro
        joint_vel = np.zeros(start.joint_pos.shape) if start.joint_vel is None else start.joint_vel
        for row, *placement in zip(
            rows.tolist(), position, rotation, velocity, gyro, start.joint_pos, joint_vel, strict=True
        ):
            self.backend.move_ground(row)
            self.backend.place(row, Placement(*placement))

        before, self.motion = self.motion, self._measure(None)
        self.motion.foot_velocity[:] = before.foot_velocity
        self.motion.foot_velocity[rows] = 0.0

    def step(self, targets: np.ndarray, nudge: np.ndarray | None = None) -> None:
        """One control step towards (count, joints) joint targets. A row that diverges turns non-finite.

        Targets of (SUBSTEPS, count, joints) are one for each physics step. `Physics.delay` holds back neither those
        nor `nudge` (count, joints), which is added to the targets and so acts as a torque of kp times as much.
        """
        if not np.abs(targets).max() < MAX_TARGET:
            *_, row, joint = where = tuple(np.argwhere(~(np.abs(targets) < MAX_TARGET))[0])
            name = self.robot.joints[joint].name
            raise NonFiniteError(f"the target of joint {name} is {targets[where]} in environment {row}.")
        for row in [row for row, due in self._next_push.items() if due <= self._steps]:
            heading = self._rng.uniform(0, 2 * math.pi)
            direction = np.array([math.cos(heading), math.sin(heading), 0.0])
            self.backend.kick(row, self._physics[row].push * direction)
            self._schedule_push(row, 1.0)
        self._steps += 1
        self._motors.command(targets, nudge)
        with spent("physics"):
            self.backend.step()
        self.motion = self._measure(self.motion.foot_position)
        for row in self._terrain.follow(self.motion.position):
            self.backend.move_ground(row)

    def sense(self) -> dict[str, np.ndarray]:
        """`joint_pos`, `joint_vel`, `gyro` and `gravity` as the sensors read them: new noise each call."""
        return self._sensors.read(self.motion)

    def render(self, row: int, width: int = 480, height: int = 360, azimuth: float = 60.0) -> np.ndarray:
        """(height, width, 3) uint8, seen from `azimuth` degrees left of the world's x axis."""
        if self._camera is None:
            from environments.physics.camera import Camera

            self._camera = Camera(self.robot, self._terrain)
        return self._camera.picture(self.motion, row, width, height, azimuth)

    def close(self) -> None:
        self.backend.close()
        if self._camera is not None:
            self._camera.close()

    def _configure(self, row: int, physics: Physics) -> None:
        for part in (self._motors, self._terrain, self._sensors, self.backend):
            part.configure(row, physics)
        self._physics[row] = physics

    def _schedule_push(self, row: int, intervals: float) -> None:
        self._next_push[row] = self._steps + round(intervals * self._physics[row].push_interval / CONTROL_DT)

    def _measure(self, feet_before: np.ndarray | None) -> Motion:
        state = self.backend.read()
        trunk = state.position[:, None]
        feet = trunk + self._feet.offsets(state.joint_pos, state.rotation)
        foot_height = feet[..., 2] - (self._feet.radius + self._terrain.height(feet))
        return Motion(
            position=state.position,
            rotation=state.rotation,
            velocity=state.velocity,
            gyro=state.gyro,
            gravity=unrotate(state.rotation, self._terrain.down),
            height=(trunk[..., 2] - self._terrain.height(trunk))[:, 0],
            joint_pos=state.joint_pos,
            joint_vel=state.joint_vel,
            torque=state.torque,
            foot_position=feet,
            foot_velocity=np.zeros_like(feet) if feet_before is None else (feet - feet_before) / CONTROL_DT,
            foot_height=foot_height,
            foot_contact=foot_height < CONTACT_TOLERANCE * self.robot.height,
        )
