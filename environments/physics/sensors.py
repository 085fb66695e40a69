"""What a robot's own sensors make of its true motion."""

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.rotations import from_angles, unrotate
from trotline_tracer import noise
from trotline_tracer.arrays import may_hold
from trotline_tracer.record import Fields

# Standard deviations at `sensor_noise=1`: rad, rad/s, rad/s, and on each component of a unit vector.
TYPICAL_NOISE = {"joint_pos": 0.005, "joint_vel": 0.3, "gyro": 0.05, "gravity": 0.02}


def sensor_fields(physics: PhysicsBatch) -> dict[str, np.ndarray]:
    angles = np.column_stack([physics["imu_roll"], physics["imu_pitch"], np.zeros(len(physics))])
    return {"imu_mounting": from_angles(angles), **{name: physics[name] for name in ("encoder_offset", "sensor_noise")}}


def sense(s: Fields) -> dict[str, np.ndarray]:
    readings = {"joint_pos": s["joint_pos"] + s["encoder_offset"], "joint_vel": s["joint_vel"]}
    readings |= {name: unrotate(s["imu_mounting"], s[name]) for name in ("gyro", "gravity")}
    if not may_hold((level := s["sensor_noise"][:, None]) > 0):
        return readings
    joints = readings["joint_pos"].shape[1]
    errors, first = level * noise.normal(s, "sensors", 2 * joints + 6), 0
    for name, deviation in TYPICAL_NOISE.items():
        readings[name] = readings[name] + deviation * errors[:, first : (first := first + readings[name].shape[1])]
    length = np.linalg.norm(readings["gravity"], axis=1, keepdims=True)
    return readings | {"gravity": readings["gravity"] / np.where(level > 0, length, 1.0)}
