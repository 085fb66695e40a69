"""What the simulator asks of a physics engine."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import Physics


class EngineState(NamedTuple):
    """Fresh arrays for all rows, which mean what they do in `Motion`."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray
    torque: np.ndarray
    feet: np.ndarray | None = None  # the positions of `foot_points`, from an engine that has them at hand


class Placement(NamedTuple):
    """Robots as an episode starts, or one of them. A fixed trunk is given no velocity and no spin."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray  # of the trunk frame's origin, in the world frame
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray
    feet: np.ndarray  # where all that puts `foot_points`


class Backend(Protocol):
    """n robots in one engine. It reads the `Motors` and the `Terrain` that it was made with."""

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        """Take on new parameters, after the motors and the terrain have. `place` always follows."""

    def place(self, rows: np.ndarray, start: Placement) -> None:
        """Start episodes."""

    def move_ground(self, rows: np.ndarray) -> None:
        """Put each row's patch of ground where the terrain has it."""

    def kick(self, rows: np.ndarray, velocity: np.ndarray) -> None:
        """Add (rows, 3) to the robots' velocities, in the world frame."""

    def step(self) -> None:
        """One control step towards the motors' targets."""

    def read(self) -> EngineState: ...

    def contact_forces(self) -> np.ndarray:
        """As in `Simulator`."""

    def self_overlap(self) -> np.ndarray:
        """Likewise."""

    def close(self) -> None: ...


class RowByRow(ABC):
    """The part of a `Backend` that loops, for an engine that takes one robot at a time."""

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        for index, row in enumerate(rows.tolist()):
            self._configure(row, physics.one(index))

    def place(self, rows: np.ndarray, start: Placement) -> None:
        for row, *parts in zip(rows.tolist(), *start, strict=True):
            self._place(row, Placement(*parts))

    def move_ground(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            self._move_ground(row)

    def kick(self, rows: np.ndarray, velocity: np.ndarray) -> None:
        for row, each in zip(rows.tolist(), velocity, strict=True):
            self._kick(row, each)

    @abstractmethod
    def _configure(self, row: int, physics: Physics) -> None: ...

    @abstractmethod
    def _place(self, row: int, start: Placement) -> None: ...

    @abstractmethod
    def _move_ground(self, row: int) -> None: ...

    @abstractmethod
    def _kick(self, row: int, velocity: np.ndarray) -> None: ...
