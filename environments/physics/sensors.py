"""What a robot's own sensors make of its true motion."""

import numpy as np

from environments.physics.motors import by_joint
from environments.physics.parameters import Physics
from environments.physics.rotations import from_roll_pitch_yaw, unrotate
from environments.physics.state import Motion

# Standard deviations at `sensor_noise=1`: rad, rad/s, rad/s, and on each component of a unit vector.
TYPICAL_NOISE = {"joint_pos": 0.005, "joint_vel": 0.3, "gyro": 0.05, "gravity": 0.02}


class Sensors:
    def __init__(self, count: int, joints: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._offset = np.zeros((count, joints))
        self._mounting = np.tile(np.eye(3), (count, 1, 1))
        self._noise = np.zeros((count, 1))
        self._biased = self._tilted = self._noisy = False

    def configure(self, row: int, physics: Physics) -> None:
        self._offset[row] = by_joint(physics, "encoder_offset", self._offset.shape[1])
        self._mounting[row] = from_roll_pitch_yaw(physics.imu_roll, physics.imu_pitch, 0.0)
        self._noise[row] = physics.sensor_noise
        self._biased = bool(self._offset.any())
        self._tilted = bool((self._mounting != np.eye(3)).any())
        self._noisy = bool(self._noise.any())

    def read(self, motion: Motion) -> dict[str, np.ndarray]:
        """Where sensors are perfect, the readings are `motion`'s own arrays."""
        readings = {
            "joint_pos": motion.joint_pos + self._offset if self._biased else motion.joint_pos,
            "joint_vel": motion.joint_vel,
            "gyro": unrotate(self._mounting, motion.gyro) if self._tilted else motion.gyro,
            "gravity": unrotate(self._mounting, motion.gravity) if self._tilted else motion.gravity,
        }
        if self._noisy:
            for name, deviation in TYPICAL_NOISE.items():
                noise = self._rng.standard_normal(readings[name].shape)
                readings[name] = readings[name] + deviation * self._noise * noise
            length = np.sqrt(np.square(readings["gravity"]).sum(axis=1, keepdims=True))
            readings["gravity"] /= np.where(self._noise > 0, length, 1.0)
        return readings
