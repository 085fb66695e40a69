"""What the simulator asks of a physics engine."""

from typing import NamedTuple, Protocol

import numpy as np

from environments.physics.motors import Motors
from environments.physics.parameters import ENGINES, Engine, Physics
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from models.errors import unknown


class State(NamedTuple):
    """Fresh arrays for all rows, which mean what they do in `Motion`."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray
    torque: np.ndarray


class Placement(NamedTuple):
    """One robot as an episode starts. A fixed trunk is given no velocity and no spin."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray  # of the trunk frame's origin, in the world frame
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray


class Backend(Protocol):
    """n robots in one engine. It reads the `Motors` and the `Terrain` that it was made with."""

    def configure(self, row: int, physics: Physics) -> None:
        """Take on new parameters, after the motors and the terrain have. `place` always follows."""

    def place(self, row: int, start: Placement) -> None:
        """Start an episode."""

    def move_ground(self, row: int) -> None:
        """Put the row's patch of ground where the terrain has it."""

    def kick(self, row: int, velocity: np.ndarray) -> None:
        """Add to the robot's velocity, in the world frame."""

    def step(self) -> None:
        """One control step towards the motors' targets."""

    def read(self) -> State: ...

    def close(self) -> None: ...


def open_backend(
    engine: Engine, robot: Robot, count: int, motors: Motors, terrain: Terrain, fixed_base: bool
) -> Backend:
    """Imports the chosen engine only: each costs a worker tens of megabytes."""
    if engine == "pybullet":
        from environments.physics.bullet_backend import BulletBackend

        return BulletBackend(robot, count, motors, terrain, fixed_base)
    if engine == "mujoco":
        from environments.physics.mujoco_backend import MujocoBackend

        return MujocoBackend(robot, count, motors, terrain, fixed_base)
    raise unknown("engine", engine, ENGINES)
