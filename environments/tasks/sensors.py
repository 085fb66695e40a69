"""What a robot senses beyond its joints and its IMU. Each sensor becomes an input of the export."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from environments.physics.parameters import GRAVITY
from environments.physics.rotations import rotate, unrotate
from environments.tasks.task import Sensor, State
from models.errors import InputError
from models.symmetry import Flip
from trotline_tracer.arrays import may_hold

_PRESSED = 0.04  # of the robot's weight
_LEVEL = 1e-4  # rad: a smaller slope is rounding error


def height_scan(
    forward: Sequence[float], left: Sequence[float], noise: float = 0.02, bias: float = 0.015, delay: float = 0.02
) -> Sensor:
    """The trunk's height above the ground in m, on a lattice of points in a level frame that turns with its yaw."""
    points = np.array([(x, y) for x in forward for y in left], np.float32)
    if not (points.size and np.isfinite(points).all()):
        raise InputError("a height scan needs finite distances in m: at least one `forward`, and one `left`.")

    def scan(s: State) -> np.ndarray:
        # Slopes are simulated by tilting gravity, so the lattice must be levelled against gravity.
        down, left = s.down, np.cross(s.motion.rotation[:, :, 0], s.down)
        left = left / np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-9)
        world = s.motion.position[:, None] + points @ np.stack([np.cross(down, left), left], axis=1)
        drop = (world[..., 2] - s.ground_height(world[..., :2])) / -down[:, 2:]
        if not may_hold(np.abs(down[:, :2]) > _LEVEL):
            return drop
        return (world[..., 2] - s.ground_height(world[..., :2] + drop[..., None] * down[:, None, :2])) / -down[:, 2:]

    listed = [[round(float(x), 6), round(float(y), 6)] for x in forward for y in left]
    sensor = Sensor(scan, noise, bias, delay, manifest={"height_scan_points": listed})
    if np.allclose(left, np.negative(left)[::-1]):
        return replace(sensor, mirror=Flip.of(np.arange(len(points)).reshape(-1, len(left))[:, ::-1].ravel()))
    return sensor


def foot_switches(delay: float = 0.0, legs: int = 4) -> Sensor:
    """1 for each leg whose last link presses on the ground, and otherwise 0."""
    return Sensor(_pressed, delay=delay, mirror=Flip.of([leg ^ 1 for leg in range(legs)]))


def accelerometer(noise: float = 0.3, bias: float = 0.1, delay: float = 0.0) -> Sensor:
    """Specific force in m/s² at the trunk frame's origin, as a mean over the control step: 0, 0, 9.81 at rest."""
    return Sensor(_specific_force, noise, bias, delay, Flip.of(sign=(1, -1, 1)))


def _pressed(s: State) -> np.ndarray:
    return np.linalg.norm(s.foot_force, axis=2) > _PRESSED * s.robot.mass * GRAVITY


def _specific_force(s: State) -> np.ndarray:
    before = unrotate(s.motion.rotation, rotate(s.previous.rotation, s.previous.velocity))
    return (s.motion.velocity - before) / s.dt - GRAVITY * s.motion.gravity
