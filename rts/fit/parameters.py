"""The physical parameters that a fit looks for, and the ranges that it looks in. They scale with the robot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from environments.legged.calibration import BY_JOINT, LONGEST_DELAY, OnStand
from environments.physics import batch
from environments.physics.parameters import GRAVITY, Physics
from environments.robots.model import Robot

Name = Literal[
    "armature", "damping", "friction", "offset", "delay", "payload", "payload_x", "ground_friction", "motor_strength",
    "leg_mass", "friction_slope", "friction_bend", "friction_load", "stiction", "torque_lag", "backlash", "kp_scale",
    "kd_scale", "torque_speed", "stand_roll", "stand_pitch", "cable_torque", "lower_bumper", "upper_bumper",
]  # fmt: skip
ANY_LOG: tuple[Name, ...] = ("armature", "damping", "friction", "offset", "delay")
MOTOR: tuple[Name, ...] = ("motor_strength", "friction_load", "stiction", "torque_lag", "backlash")
TEST_ARM: tuple[Name, ...] = (*ANY_LOG, *MOTOR, "stand_pitch")
BUMPERS: tuple[Name, ...] = ("lower_bumper", "upper_bumper")
HANGING: tuple[Name, ...] = (
    *TEST_ARM, *BUMPERS, "leg_mass", "friction_slope", "friction_bend", "stand_roll", "cable_torque",
)  # fmt: skip
WALKING: tuple[Name, ...] = (*ANY_LOG, "payload", "payload_x", "ground_friction")
GAINS: tuple[Name, ...] = ("kp_scale", "kd_scale")  # for servos, whose gains are guesses, and for logs with torques
SERVO: tuple[Name, ...] = (*GAINS, "torque_speed")
_FIELDS = BY_JOINT | {"ground_friction": "friction"}  # where a name is not that of its field
_BY_JOINT = (*batch.BY_JOINT, "cable_torque")


@dataclass(frozen=True)
class Unknown:
    label: str
    field: str  # of `OnStand`
    low: float
    high: float
    joints: tuple[int, ...] = ()  # that share it, if it is by joint
    beyond: float | None = None  # for a mass or a force: how much of it the model has already

    @property
    def name(self) -> str:
        """Of the term, which may have an unknown for each joint."""
        return self.label.partition(" of ")[0]

    @property
    def width(self) -> float:
        return self.high - self.low

    def at(self, share: float) -> float:
        """The value for a share of 0..1. Small values get more of the room, unless the range has both signs."""
        return self.low + self.width * (share**2 if self.low >= 0 else share)

    def read(self, physics: Physics) -> float:
        value = np.asarray(getattr(physics, self.field))
        return float(value[list(self.joints)].mean() if self.joints else value.mean())


def ranges_of(robot: Robot) -> dict[str, tuple[float, float]]:
    mass, height, motors = robot.mass, robot.height, robot.actuator
    weight_torque, period = mass * GRAVITY * height, (height / GRAVITY) ** 0.5
    armature, damping, friction = 0.09 * mass * height**2, 0.3 * weight_torque * period, 0.066 * weight_torque
    if motors.kind == "servo" or len(robot.joints) == 1:  # the gears, and not the robot's size, then set the scale
        stall, back_emf = float(motors.torque_limit.max()), float((motors.torque_limit / motors.speed_limit).max())
        armature, damping, friction = max(armature, 0.15 * back_emf), max(damping, back_emf), max(friction, 0.2 * stall)
    return {
        "armature": (0, armature),
        "damping": (0, damping),
        "friction": (0, friction),
        "offset": (-0.1, 0.1),
        "delay": (0, LONGEST_DELAY),
        "payload": (0, mass),
        "payload_x": (-0.7 * height, 0.7 * height),
        "ground_friction": (0.1, 1.5),
        "motor_strength": (0.3, 1.8),
        "leg_mass": (0.4, 3.5),
        "friction_slope": (-friction / 2, friction / 2),
        "friction_bend": (-friction / 2, friction / 2),
        "friction_load": (0, 0.6),
        "stiction": (0, friction),
        "torque_lag": (0, 0.03),
        "backlash": (0, 0.15),
        "lower_bumper": (0, 0.2),
        "upper_bumper": (0, 0.2),
        "kp_scale": (0.1, 4),
        "kd_scale": (0, 4),
        "torque_speed": (0, 2),
        "stand_roll": (-0.4, 0.4),
        "stand_pitch": (-0.4, 0.4),
        "cable_torque": (-friction / 3, friction / 3),
    }


def like_joints(robot: Robot) -> list[tuple[int, ...]]:
    """Groups of joints: those at the same place in their legs, and the twins in other limbs."""
    places = range(max(len(leg.joints) for leg in robot.legs))
    in_legs = [tuple(leg.joints[place] for leg in robot.legs if place < len(leg.joints)) for place in places]
    twins = {tuple(sorted({j, robot.mirror_joint[j]})) for limb in robot.limbs for j in limb.joints}
    return in_legs + sorted(twins)


def unknowns_of(robot: Robot, names: Collection[str], per_joint: bool) -> list[Unknown]:
    """Unless `per_joint`, `like_joints` share their values, and all share one strength.

    Offsets and cables are never shared.
    """
    everyone = tuple(range(len(robot.joints)))
    alike = like_joints(robot)
    found = []
    for name, (low, high) in ranges_of(robot).items():
        field = _FIELDS.get(name, name)
        beyond = 0.0 if field in (*batch.ALONG_VALLEY, "cable_torque") else robot.mass if name == "payload" else None
        if name not in names:
            continue
        if field not in _BY_JOINT:
            found.append(Unknown(name, field, low, high, (), beyond))
        elif name in ("motor_strength", "leg_mass") and not per_joint:
            found.append(Unknown(name, field, low, high, everyone, beyond))
        else:
            for joints in [(k,) for k in everyone] if per_joint or name in ("offset", "cable_torque") else alike:
                label = f"{name} of {robot.joint_names[joints[0]]}{' and its like' * (len(joints) > 1)}"
                found.append(Unknown(label, field, low, high, joints, beyond))
    return found


def gathered(robot: Robot, physics: Physics) -> OnStand:
    """The same robot's parameters once it is `bare`: the joints' own values are moved here, and all are by joint."""
    hung, zero = OnStand.of(physics), np.zeros(len(robot.joints))
    own = {name: [getattr(joint, key, 0.0) for joint in robot.joints] for key, name in BY_JOINT.items()}
    by_joint: dict = {name: tuple((zero + own.get(name, 0.0) + getattr(hung, name)).tolist()) for name in _BY_JOINT}
    return replace(hung, **by_joint)


def assigned(physics: Physics, unknowns: Sequence[Unknown], values: Sequence[float] | np.ndarray) -> Physics:
    changes: dict[str, Any] = {}
    for unknown, value in zip(unknowns, map(float, values), strict=True):
        old = changes.get(unknown.field, getattr(physics, unknown.field))
        if unknown.joints:
            changes[unknown.field] = tuple(value if k in unknown.joints else each for k, each in enumerate(old))
        else:
            changes[unknown.field] = value
    return replace(physics, **changes)


def rescaled(physics: Physics, unknowns: Sequence[Unknown], factor: float) -> Physics:
    """With all masses and forces multiplied alike, as far as these unknowns can, which hardly changes the motion."""
    scaling = [(each, each.beyond) for each in unknowns if each.beyond is not None]
    values = [np.clip(factor * (each.read(physics) + own) - own, each.low, each.high) for each, own in scaling]
    return assigned(physics, [each for each, _ in scaling], values)


def restored(physics: Physics, model: Physics, unknowns: Sequence[Unknown]) -> Physics:
    """With the model's own values for the whole terms of these unknowns."""
    return replace(physics, **{each.field: getattr(model, each.field) for each in unknowns})
