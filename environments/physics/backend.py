"""What the simulator asks of a physics engine."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import Physics
from environments.physics.terrain import Terrain
from trotline_tracer.record import Fields, Record
from warehouse.stopwatch import spent


class EngineState(NamedTuple):
    """Fresh arrays for all rows, which mean what they do in `Motion`."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray
    torque: np.ndarray


class Placement(NamedTuple):
    """Robots as an episode starts, or one of them. A fixed trunk is given no velocity and no spin."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray  # of the trunk frame's origin, in the world frame
    gyro: np.ndarray
    joint_pos: np.ndarray
    joint_vel: np.ndarray


class Backend(Protocol):
    """n robots in one engine. It reads the `Motors` and the `Terrain` that it was made with.

    `s` is its `record`, or in the compiled engine the symbols that stand for that.
    """

    @property
    def record(self) -> Record: ...

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        """Take on new parameters, after the motors and the terrain have. `place` always follows."""

    def place(self, rows: np.ndarray, start: Placement) -> None:
        """Start episodes, with each row's patch of ground where the terrain has it."""

    def kick(self, s: Fields, velocity: np.ndarray) -> None:
        """Add (n, 3) to the robots' velocities, in the world frame."""

    def step(self, s: Fields, targets: np.ndarray) -> None:
        """A physics step for each of the targets (n, steps, joints). It updates the fields of `EngineState`."""

    def contact_forces(self, s: Fields) -> np.ndarray:
        """(n, bodies + legs, 3) of the last physics step, in the rows of `feet.force_rows`."""

    def self_overlap(self, s: Fields) -> np.ndarray:
        """As in `Simulator`."""

    def close(self) -> None: ...


class RowByRow(ABC):
    """The part of a `Backend` that loops, for an engine that takes one robot at a time and holds its own state."""

    def __init__(self, count: int, terrain: Terrain) -> None:
        self.record, self._terrain = Record(count), terrain

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        for index, row in enumerate(rows.tolist()):
            self._configure(row, physics.one(index))

    def place(self, rows: np.ndarray, start: Placement) -> None:
        for row, *parts in zip(rows.tolist(), *start, strict=True):
            self._move_ground(row)
            self._place(row, Placement(*parts))

    def kick(self, s: Fields, velocity: np.ndarray) -> None:
        for row in np.flatnonzero(velocity.any(axis=1)).tolist():
            self._kick(row, velocity[row])

    def step(self, s: Fields, targets: np.ndarray) -> None:
        with spent("physics"):
            self._step(targets)
        s.update(**(state := self._read())._asdict())
        for row in self._terrain.follow(state.position).tolist():
            self._move_ground(row)

    @abstractmethod
    def _configure(self, row: int, physics: Physics) -> None: ...

    @abstractmethod
    def _place(self, row: int, start: Placement) -> None: ...

    @abstractmethod
    def _move_ground(self, row: int) -> None: ...

    @abstractmethod
    def _kick(self, row: int, velocity: np.ndarray) -> None: ...

    @abstractmethod
    def _step(self, targets: np.ndarray) -> None: ...

    @abstractmethod
    def _read(self) -> EngineState: ...
