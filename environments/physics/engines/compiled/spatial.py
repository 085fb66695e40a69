"""Spatial vectors, as in chapter 2 of Featherstone's Rigid Body Dynamics Algorithms (2008), over traced values.

A motion is (angular velocity, velocity of the point at the origin), and a force is (moment about the origin, force).
"""

from dataclasses import dataclass

import numpy as np

from trotline_tracer.symbols import Real, sqrt


def vector(*parts: Real) -> np.ndarray:
    return np.array(parts, object)


def constant(array: np.ndarray) -> np.ndarray:
    """With the crumbs that rotations leave swept away, so that the tracer sees exact zeros and ones."""
    return np.round(array, 12).astype(object)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def cross_motion(velocity: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """The rate of change of a motion that is carried along at `velocity`."""
    spin, linear = velocity[:3], velocity[3:]
    return np.concatenate([cross(spin, motion[:3]), cross(spin, motion[3:]) + cross(linear, motion[:3])])


def cross_force(velocity: np.ndarray, force: np.ndarray) -> np.ndarray:
    """Likewise, of a force or a momentum."""
    spin, linear = velocity[:3], velocity[3:]
    return np.concatenate([cross(spin, force[:3]) + cross(linear, force[3:]), cross(spin, force[3:])])


def force_at(point: np.ndarray, force: np.ndarray) -> np.ndarray:
    return np.concatenate([cross(point, force), force])


def symmetric_outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For parallel vectors, whose outer product is symmetric: both halves are then the same expressions."""
    return np.array([[a[min(i, j)] * b[max(i, j)] for j in range(3)] for i in range(3)], object)


@dataclass(frozen=True)
class Inertia:
    """Of a rigid body, about the origin."""

    mass: Real
    moment: np.ndarray  # (3,) mass × centre of mass
    rotational: np.ndarray  # (3, 3)

    @classmethod
    def at(cls, mass: Real, centre: np.ndarray, about_centre: Real = 0.0) -> "Inertia":
        """By the parallel axis theorem."""
        moment = centre * mass
        shift = constant(np.eye(3)) * (moment @ centre) - symmetric_outer(moment, centre)
        return cls(mass, moment, shift + about_centre)

    def __add__(self, other: "Inertia") -> "Inertia":
        return Inertia(self.mass + other.mass, self.moment + other.moment, self.rotational + other.rotational)

    def __matmul__(self, motion: np.ndarray) -> np.ndarray:
        spin, linear = motion[:3], motion[3:]
        angular = self.rotational @ spin + cross(self.moment, linear)
        return np.concatenate([angular, linear * self.mass - cross(self.moment, spin)])


def rotation_of(quaternion: np.ndarray) -> np.ndarray:
    """Of a unit quaternion (x, y, z, w)."""
    x, y, z, w = quaternion
    x2, y2, z2 = 2 * x, 2 * y, 2 * z
    return np.array(
        [
            [1 - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2],
            [x * y2 + w * z2, 1 - x * x2 - z * z2, y * z2 - w * x2],
            [x * z2 - w * y2, y * z2 + w * x2, 1 - x * x2 - y * y2],
        ],
        object,
    )


def turned(quaternion: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """After a small turn (axis × angle) about the world's axes."""
    square = turn @ turn
    axis, scalar = turn * (0.5 + square * (1 / 24 + square / 240)), quaternion[3]  # tan(angle / 2) × the unit axis
    result = vector(*(quaternion[:3] + axis * scalar + cross(axis, quaternion[:3])), scalar - axis @ quaternion[:3])
    return result * (1 / sqrt(result @ result))
