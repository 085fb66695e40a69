"""The levels at which a stress test tries each physical parameter."""

from collections.abc import Sequence

import numpy as np

from environments.legged.randomization_limits import level_of, parameters_for
from environments.physics.parameters import GRAVITY, MAX_DELAY, MAX_IMU_DELAY, PHYSICS_DT, Physics
from environments.robots.model import Robot
from models.errors import unknown

LEVELS = 6  # beyond the nominal one
UNITS = {
    "payload": "kg", "delay": "s", "armature": "kg·m²", "joint_friction": "N·m", "joint_damping": "N·m·s/rad",
    "push": "m/s", "force_x": "N", "slope": "rad", "roughness": "m", "encoder_offset": "rad", "imu_pitch": "rad",
    "imu_delay": "s",
}  # fmt: skip


def sweeps(robot: Robot, nominal: Physics, names: Sequence[str] | None = None) -> dict[str, list[float]]:
    """By parameter: its nominal value, then evenly harder ones, which end well beyond what training randomises."""
    trained = parameters_for(robot, nominal, {})
    beyond = {
        name: 3 * trained[name].high - 2 * trained[name].nominal
        for name in ("payload", "armature", "joint_friction", "push")
    }
    delay_step = max(round((trained["delay"].high - nominal.delay) / 2 / PHYSICS_DT), 1) * PHYSICS_DT
    ends = {
        **beyond,
        "delay": min(nominal.delay + LEVELS * delay_step, MAX_DELAY),
        "imu_delay": MAX_IMU_DELAY,
        "friction": 0.1 * nominal.friction,
        "motor_strength": 0.25 * level_of(nominal, "motor_strength"),
        "joint_damping": level_of(nominal, "joint_damping") + 3 * float(np.mean(robot.actuator.kd)),
        "torque_speed": level_of(nominal, "torque_speed") + 6,
        "link_mass": 2.2 * nominal.link_mass,
        "encoder_offset": 0.18,
        "imu_pitch": 0.3,
        "sensor_noise": nominal.sensor_noise + 6,
        "force_x": nominal.force_x + 0.3 * robot.mass * GRAVITY,
        "slope": 0.45,
        "roughness": 0.36 * robot.height,
    }
    for name in names or ():
        if name not in ends:
            raise unknown("parameter", name, ends, "to sweep")
    return {name: np.linspace(level_of(nominal, name), ends[name], LEVELS + 1).tolist() for name in names or ends}
