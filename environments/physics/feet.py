"""Where the feet are, for all robots at once: the same in every engine."""

import numpy as np

from environments.physics.shapes.poses import Kinematics
from environments.robots.model import Robot

_FOOT_REACH = 1.5  # of a foot's radius: a contact this near its centre is the foot's, and not the shin's


def foot_points(robot: Robot) -> np.ndarray:
    """(legs, points, 3) on each leg's last body: the foot's centre or, if any foot is flat, four corners."""
    count = 1 if all(leg.sole is None for leg in robot.legs) else 4
    points = [np.tile(leg.foot, (count, 1)) if leg.sole is None else leg.sole for leg in robot.legs]
    return np.reshape(points, (len(robot.legs), count, 3))


def force_rows(robot: Robot, body: int, points: np.ndarray) -> np.ndarray:
    """Where the forces at (..., 3) points in a body's frame are summed: in its row, or in a foot's row after those.

    A flat foot is the whole of its leg's last body.
    """
    for number, leg in enumerate(robot.legs):
        if body == leg.joints[-1] + 1:
            is_near = np.linalg.norm(points - leg.foot, axis=-1) <= _FOOT_REACH * leg.foot_radius + 0.01 * robot.height
            return np.where(is_near | (leg.sole is not None), len(robot.bodies) + number, body)
    return np.full(points.shape[:-1], body)


def by_body(robot: Robot, forces: np.ndarray) -> np.ndarray:
    """From those rows to (n, bodies, 3), with each foot's force added to its shin's."""
    lasts, count = [leg.joints[-1] + 1 for leg in robot.legs], len(robot.bodies)
    return forces[:, :count] + np.equal.outer(range(count), lasts).astype(float) @ forces[:, count:]


class Feet:
    def __init__(self, robot: Robot) -> None:
        self.kinematics, self._points = Kinematics(robot), np.round(foot_points(robot), 12)
        self._bodies = [leg.joints[-1] + 1 for leg in robot.legs]
        self.radius, self.points_per_foot = np.array([leg.foot_radius for leg in robot.legs]), self._points.shape[1]

    def offsets(self, joint_pos: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """(n, legs, 3) from the trunk frame's origin to each foot's centre, along the world's axes."""
        return self.by_foot(self.points(joint_pos, rotation)).mean(axis=2)

    def points(self, joint_pos: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """(n, legs × points, 3): likewise, to each of `foot_points`."""
        positions, rotations = (each[:, self._bodies] for each in self.kinematics.frames(joint_pos, rotation))
        return (positions[:, :, None] + self._points @ rotations.swapaxes(2, 3)).reshape(len(joint_pos), -1, 3)

    def by_foot(self, values: np.ndarray) -> np.ndarray:
        """From (n, legs × points, ...) to (n, legs, points, ...)."""
        return values.reshape(len(values), len(self.radius), self.points_per_foot, *values.shape[2:])
