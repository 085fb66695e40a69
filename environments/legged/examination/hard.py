"""The hard setting, in which a controller meets every kind of trouble at once."""

from dataclasses import replace
from typing import Any

import numpy as np

from environments.legged.randomization_limits import parameters_for, weakest_reading
from environments.physics.parameters import Physics
from environments.robots.model import Robot

HARDNESS = 0.75  # the share of the way from a nominal value to its limit


def hard(robot: Robot, nominal: Physics, calibrated: bool = False) -> Physics:
    """`nominal`, with every adaptive parameter most of the way to its hard limit. Joints keep their differences.

    The limits are the default ones, whatever a training's were. Around a calibration, they are those centred on it.
    If its log had several readings, this starts from the one with the weakest motors.
    """
    nominal = weakest_reading(nominal)
    changes: dict[str, Any] = {}
    for name, each in parameters_for(robot, nominal, {}, calibrated).items():
        if not each.adaptive or name == "imu_delay":  # which has a disturbance of its own
            continue
        limit = each.low if each.harder < 0 else each.high
        level = (1 - HARDNESS) * each.nominal + HARDNESS * limit
        if isinstance(by_joint := getattr(nominal, name), tuple):
            changes[name] = tuple(np.maximum(np.add(by_joint, level - each.nominal), 0).tolist())
        else:
            changes[name] = level
    return replace(nominal, **changes)
