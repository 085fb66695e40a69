"""Applying a `calibration.json`: what was measured of one real robot takes the place of the model's guesses."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from environments.robots.model import Robot
from models.errors import InputError, unknown

FORMAT = 1
_NonNegative = Annotated[float, Field(ge=0)]


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class _Joint(_Strict):
    armature: _NonNegative
    damping: _NonNegative
    friction: _NonNegative
    offset: Annotated[float, Field(ge=-1, le=1)]
    kp: Annotated[float, Field(gt=0)] | None = None
    kd: _NonNegative | None = None


class _Version(BaseModel):
    format: int


class _Calibration(_Version):
    delay: Annotated[float, Field(ge=0, le=0.1)]
    joints: dict[str, _Joint]


def calibrated(robot: Robot, path: Path) -> tuple[Robot, dict[str, Any]]:
    """The robot with the file's joint properties and gains, and the physical parameters that the file sets."""
    file = _read(path)
    for name in file.joints:
        if name not in robot.joint_names:
            raise unknown("joint", name, robot.joint_names, f"in {path}")
    if missing := [name for name in robot.joint_names if name not in file.joints]:
        raise InputError(f"{path} lacks the joints {', '.join(missing)}. Is it another robot's?")
    measured = [file.joints[name] for name in robot.joint_names]
    joints = tuple(
        replace(joint, armature=each.armature, damping=each.damping, friction=each.friction)
        for joint, each in zip(robot.joints, measured, strict=True)
    )
    kp = [old if each.kp is None else each.kp for each, old in zip(measured, robot.actuator.kp, strict=True)]
    kd = [old if each.kd is None else each.kd for each, old in zip(measured, robot.actuator.kd, strict=True)]
    robot = replace(robot, joints=joints, actuator=replace(robot.actuator, kp=np.array(kp), kd=np.array(kd)))
    return robot, {"delay": file.delay, "encoder_offset": tuple(each.offset for each in measured)}


def _read(path: Path) -> _Calibration:
    try:
        content = json.loads(path.read_bytes())  # from bytes, it detects UTF-16 and a byte-order mark
        if (version := _Version.model_validate(content).format) > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer Trotline; this one reads format {FORMAT}.")
        return _Calibration.model_validate(content)
    except OSError as error:
        raise InputError(f"cannot read the calibration {path}: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc'])) or 'its content'}: {problem['msg']}.") from None
