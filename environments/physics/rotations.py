"""Conversions between rotation matrices, quaternions (x, y, z, w) and roll, pitch and yaw."""

import math

import numpy as np


def skew(vector: np.ndarray) -> np.ndarray:
    """The matrix that takes the cross product with `vector` from the left."""
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def about_axis(axis: np.ndarray, angle: float) -> np.ndarray:
    cross = skew(axis)
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


def _quadratic_form() -> np.ndarray:
    """(16, 9): a rotation matrix is linear in the products of its quaternion's components."""
    form = np.zeros((4, 4, 3, 3))
    form[3, 3] = np.eye(3)
    for i, axis in enumerate(np.eye(3)):
        form[i, i] -= np.eye(3)
        form[3, i] = 2 * skew(axis)
        for j in range(3):
            form[i, j, i, j] += 2
    return form.reshape(16, 9)


_FORM = _quadratic_form()


def from_quaternions(quaternions: np.ndarray) -> np.ndarray:
    """(n, 4) unit quaternions to (n, 3, 3) matrices."""
    products = quaternions[:, :, None] * quaternions[:, None, :]
    return (products.reshape(-1, 1, 16) @ _FORM).reshape(-1, 3, 3)


def from_roll_pitch_yaw(roll: float, pitch: float, yaw: float) -> np.ndarray:
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def to_roll_pitch_yaw(rotation: np.ndarray) -> tuple[float, float, float]:
    """Exact at a pitch of 90° too, where principal axes often lie: yaw is taken out before roll is read."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    rest = from_roll_pitch_yaw(0.0, 0.0, -yaw) @ rotation
    return math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw


def to_quaternion(rotation: np.ndarray) -> tuple[float, float, float, float]:
    roll, pitch, yaw = (angle / 2 for angle in to_roll_pitch_yaw(rotation))
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def principal_axes(inertia: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal moments, and the rotation from their axes to those that `inertia` is given in."""
    moments, axes = np.linalg.eigh(inertia)
    if np.linalg.det(axes) < 0:
        axes[:, 2] *= -1
    return moments, axes


def rotate(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each of (n, 3) vectors turned by its own matrix."""
    return (rotations @ vectors[:, :, None])[:, :, 0]


def unrotate(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The inverse of `rotate`."""
    return (vectors[:, None, :] @ rotations)[:, 0]
