"""What a robot's own sensors make of its true motion."""

import math

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.rotations import from_angles, unrotate
from models.errors import InputError
from trotline_tracer import noise
from trotline_tracer.arrays import may_hold
from trotline_tracer.record import Fields

# Standard deviations at `sensor_noise=1`: rad, rad/s, rad/s, and on each component of a unit vector.
TYPICAL_NOISE = {"joint_pos": 0.005, "joint_vel": 0.3, "gyro": 0.05, "gravity": 0.02}


class Imu:
    """Its `imu_past` is a shift register by control step, newest first. A delay between two steps blends them."""

    def __init__(self, longest_delay: float, dt: float) -> None:
        self._longest, self._dt, self._depth = longest_delay, dt, math.ceil(longest_delay / dt - 1e-9)

    def fields(self, physics: PhysicsBatch) -> dict[str, np.ndarray]:
        delay = physics["imu_delay"]
        if len(wrong := delay[~((delay >= 0) & (delay <= self._longest + 1e-9))]):
            raise InputError(f"imu_delay is {wrong[0]} s: it must be from 0 to {self._longest}.")
        angles = np.column_stack([physics["imu_roll"], physics["imu_pitch"], np.zeros(len(physics))])
        blend = np.maximum(1 - np.abs(delay[:, None] / self._dt - np.arange(self._depth + 1)), 0)
        return {"imu_mounting": from_angles(angles), "imu_blend": blend}

    def reset(self, s: Fields) -> None:
        s.update(imu_past=_present(s).repeat(self._depth, axis=1))

    def remember(self, s: Fields) -> None:
        """As a control step begins."""
        if self._depth:
            s.update(imu_past=np.concatenate([_present(s), s["imu_past"][:, :-1]], axis=1))


def _present(s: Fields) -> np.ndarray:
    return np.concatenate([s["gyro"], s["gravity"]], axis=1)[:, None]


def sense(s: Fields) -> dict[str, np.ndarray]:
    readings = {"joint_pos": s["joint_pos"] + s["encoder_offset"], "joint_vel": s["joint_vel"]}
    late = np.einsum("nd,ndk->nk", s["imu_blend"], np.concatenate([_present(s), s["imu_past"]], axis=1))
    readings |= {"gyro": unrotate(s["imu_mounting"], late[:, :3]), "gravity": unrotate(s["imu_mounting"], late[:, 3:])}
    if not may_hold((level := s["sensor_noise"][:, None]) > 0):
        return readings
    joints = readings["joint_pos"].shape[1]
    errors, first = level * noise.normal(s, "sensors", 2 * joints + 6), 0
    for name, deviation in TYPICAL_NOISE.items():
        readings[name] = readings[name] + deviation * errors[:, first : (first := first + readings[name].shape[1])]
    length = np.linalg.norm(readings["gravity"], axis=1, keepdims=True)
    return readings | {"gravity": readings["gravity"] / np.where(level > 0, length, 1.0)}
