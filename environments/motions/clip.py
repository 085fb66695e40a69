"""A motion clip of one robot, and the kinematics that follow from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from environments.physics.feet import Feet
from environments.physics.parameters import CONTROL_DT
from environments.physics.shapes.poses import Outline
from environments.robots.model import Robot

PLANTED = 0.02  # of the standing height: a sole this near the floor is on it
# How a file may be meant.
QuaternionOrder = Literal["xyzw", "wxyz"]
UpAxis = Literal["z", "y"]
JointOrder = Literal["file", "breadth_first", "right_first", "left_first"]


@dataclass(frozen=True, eq=False)
class Poses:
    """Of a robot, by frame. The world has z up, and its floor at 0."""

    position: np.ndarray  # (frames, 3) of the trunk frame
    rotation: np.ndarray  # (frames, 3, 3) from the trunk frame to the world's
    joint_pos: np.ndarray  # (frames, joints), in the robot's order

    def __len__(self) -> int:
        return len(self.position)

    def lowest(self, robot: Robot) -> np.ndarray:
        """(frames,): the height of the robot's lowest part."""
        return self.position[:, 2] - Outline(robot).resting_height(self.joint_pos, self.rotation, lambda _: 0.0)

    def soles(self, robot: Robot) -> np.ndarray:
        """(frames, legs, points, 3): the underside of each foot, or of its four corners."""
        feet = Feet(robot)
        points = self.position[:, None, None] + feet.by_foot(feet.points(self.joint_pos, self.rotation))
        return points - np.multiply.outer(feet.radius, [0, 0, 1])[:, None]


@dataclass(frozen=True, eq=False)
class Clip(Poses):
    """Ready to be followed, with a frame for each control step. Plain data, which is stored with a run.

    A clip that loops ends with its first pose again. Any other goes on past `length`, until the robot stands.
    """

    name: str
    joint_names: tuple[str, ...]  # the robot's
    length: int  # the control steps that the file's own motion takes
    loops: bool
    notes: tuple[str, ...] = ()  # what was found out and mended while reading it
    dt: float = CONTROL_DT

    @property
    def seconds(self) -> float:
        return self.length * self.dt

    @property
    def following(self) -> np.ndarray:
        """By frame: the next one. The last pose of a clip that does not loop is held."""
        after = np.arange(1, len(self) + 1)
        return after % self.length if self.loops else np.minimum(after, len(self) - 1)

    def time_at(self, frame: int) -> str:
        """In words."""
        return f"{frame * self.dt:.1f} of {self.seconds:.1f} s" if frame <= self.length else "coming to a stand"

    def rate_of(self, values: np.ndarray) -> np.ndarray:
        """The derivative over time of (frames, ...) values."""
        rates = np.gradient(values, self.dt, axis=0)
        rates[-1] *= self.loops
        return rates

    @property
    def gyro(self) -> np.ndarray:
        """(frames, 3): the trunk's angular velocity, in its own frame."""
        spin = self.rotation.mT @ self.rate_of(self.rotation)
        return (spin - spin.mT)[:, [2, 0, 1], [1, 2, 0]] / 2

    @property
    def turn_rate(self) -> np.ndarray:
        """(frames,): the trunk's angular velocity about the vertical."""
        return np.vecdot(self.rotation[:, 2], self.gyro)


def as_table(values: np.ndarray) -> np.ndarray:
    """(frames, ...) values as `Ops.rows` reads them."""
    return np.array(values.reshape(len(values), -1), np.float32, order="C")
