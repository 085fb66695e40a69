"""The robot file: the path of a URDF, xacro or MJCF file, and overrides of what would otherwise be guessed from it."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from environments.robots.model import SENSORS
from environments.robots.text_files import Reading
from environments.robots.toml_files import Table, read_toml
from models.errors import InputError, unknown

FORMAT = 1


def _as_angles(value: object) -> object:
    return dict.fromkeys(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else value


def _as_words(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else str(value) if isinstance(value, int | float) else value


def _as_table(value: object) -> object:
    if isinstance(value, list):
        raise ValueError("give one number, or a table from joint names to numbers")
    return value if isinstance(value, dict) else {"*": value}


Finite = Annotated[float, Field(ge=-1e6, le=1e6)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
NotNegative = Annotated[float, Field(ge=0, le=1e6)]
Range = Annotated[list[Finite], Field(min_length=2, max_length=2)]
Axis = Literal["x", "-x", "y", "-y", "z", "-z"]
# A value by joint: one number for all, or a table from joint names or patterns to numbers.
LimitByJoint = Annotated[dict[str, Annotated[float, Field(ge=-np.inf)]], BeforeValidator(_as_table)]
FiniteByJoint = Annotated[dict[str, Finite], BeforeValidator(_as_table)]
PositiveByJoint = Annotated[dict[str, Positive], BeforeValidator(_as_table)]
NotNegativeByJoint = Annotated[dict[str, NotNegative], BeforeValidator(_as_table)]


class JointSettings(Table):
    lower: LimitByJoint = {}
    upper: LimitByJoint = {}
    target_lower: LimitByJoint = {}
    target_upper: LimitByJoint = {}
    damping: NotNegativeByJoint = {}
    friction: NotNegativeByJoint = {}
    armature: NotNegativeByJoint = {}


class StanceSettings(Table):
    knees: Literal["backward", "forward", "inward", "outward"] | None = None
    height: Positive | None = None
    pose: FiniteByJoint = {}


class ActuatorSettings(Table):
    kind: Literal["pd", "servo"] = "pd"
    kp: PositiveByJoint = {}
    kd: NotNegativeByJoint = {}
    torque_limit: PositiveByJoint = {}
    stall_torque: PositiveByJoint = {}
    speed: PositiveByJoint = {}
    corner_speed: Annotated[dict[str, Annotated[float, Field(ge=0)]], BeforeValidator(_as_table)] = {}
    deadband: Annotated[float, Field(ge=0, le=0.2)] | None = None
    update_rate: Annotated[float, Field(ge=1, le=1e6)] | None = None


class GaitSettings(Table):
    frequency: Annotated[float, Field(ge=0.1, le=12.5)] | None = None  # at least four control steps a cycle
    clearance: Positive | None = None
    swing: FiniteByJoint = {}
    action_scale: PositiveByJoint = {}


class CommandSettings(Table):
    forward: Range | None = None
    left: Range | None = None
    yaw: Range | None = None


class RobotFile(Table):
    format: int
    urdf: str
    name: Annotated[str, Field(min_length=1)] | None = None
    mass: Annotated[float, Field(ge=0.01, le=1e4)] | None = None
    scale: Annotated[float, Field(ge=1e-4, le=1e3)] = 1.0
    forward: Axis | None = None
    up: Axis | None = None
    turn: Annotated[float, Field(ge=-2 * np.pi, le=2 * np.pi)] | None = None
    feet: list[str] = []
    lock: Annotated[dict[str, Finite | None], BeforeValidator(_as_angles)] = {}
    hold: list[str] = []
    drive: list[str] = []
    xacro: dict[str, Annotated[str, BeforeValidator(_as_words)]] = {}
    sensors: list[str] = list(SENSORS)
    joints: JointSettings = JointSettings()
    stance: StanceSettings = StanceSettings()
    actuator: ActuatorSettings = ActuatorSettings()
    gait: GaitSettings = GaitSettings()
    commands: CommandSettings = CommandSettings()


def read_robot_file(path: Path, reading: Reading) -> RobotFile:
    settings = read_toml(path, "robot file", RobotFile, FORMAT, reading)
    _check_combinations(settings, path)
    return settings


def _check_combinations(settings: RobotFile, path: Path) -> None:
    for sensor in settings.sensors:
        if sensor not in SENSORS:
            raise unknown("sensor", sensor, SENSORS, f"in {path}")
    if not {"gyro", "gravity"} <= set(settings.sensors):
        raise InputError(f'{path}: `sensors` must include "gyro" and "gravity": walking needs an IMU.')
    actuator = settings.actuator
    if actuator.kind == "servo" and actuator.torque_limit:
        raise InputError(f"{path}: a servo has `stall_torque` in place of `torque_limit`. Rename it.")
    if actuator.kind == "servo" and actuator.corner_speed:
        raise InputError(f"{path}: a servo loses torque from rest on, so it has no `corner_speed`. Remove it.")
    for key in ("stall_torque", "deadband", "update_rate"):
        if actuator.kind == "pd" and key in actuator.model_fields_set:
            raise InputError(f'{path}: `actuator.{key}` is for servos. Remove it, or set kind = "servo".')
    for key, bounds in settings.commands:
        if bounds and bounds[0] > bounds[1]:
            raise InputError(f"{path}: `commands.{key}` is {bounds}. Write it as [lowest, highest].")
