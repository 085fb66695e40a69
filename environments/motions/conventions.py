"""Telling a clip's quaternion order, up axis and joint order from its motion.

Each way to read it is played on the robot. In the right one a foot rests on the floor, and the joints keep in range.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from scipy.spatial.transform import Rotation

from environments.motions.clip import Poses, QuaternionOrder
from environments.motions.formats import Frames
from environments.motions.joints import Names
from environments.physics.parameters import GRAVITY
from environments.physics.shapes.poses import body_frames
from environments.robots.load import Loaded
from environments.robots.model import Robot
from models.errors import InputError

_TO_Z_UP = {"z": np.eye(3), "y": np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])}
_IN_WORDS = {
    "xyzw": "quaternions with w last",
    "wxyz": "quaternions with w first",
    "z": "z up",
    "y": "y up",
    "named": "joints by name",
    "file": "joints in the order of the robot's file",
    "breadth_first": "joints breadth first, as in Isaac",
    "right_first": "legs in the order FR, FL, RR, RL",
    "left_first": "legs in the order FL, FR, RL, RR",
}
_SAMPLES = 200  # frames that are judged
_WORST = 0.15  # of each fault, in the best quarter of the frames: a clip may jump, or run
_CLEAR, _SLIGHT = 1.15, 0.005  # a rival's misfit must be this many times the best, and by this much more
_FAULTS = (
    "its joints are {:.2f} rad past their limits",
    "its lowest part is {:.2f} m from the floor",
    "its slowest feet move at {:.2f} m/s",
)
_ALIKE = 0.01  # of the standing height: readings whose bodies are this near on average are the same motion


class Convention(NamedTuple):
    """Its fields are the settings that give it."""

    quaternion: str
    up: str
    joint_order: str

    def __str__(self) -> str:
        return ", ".join(_IN_WORDS[each] for each in self)


@dataclass(frozen=True)
class _Candidate:
    convention: Convention
    faults: np.ndarray  # (faults, samples), in their `_units`
    bodies: np.ndarray  # (samples, bodies, 3), from the first pose's place and heading

    @property
    def misfit(self) -> float:
        return float(self.faults.sum(axis=0).mean())


def find_convention(
    frames: Frames, loaded: Loaded, orders: dict[str, Names], fps: float, given: dict[str, str | None], path: Path
) -> Convention:
    """`given` has the user's value, or None, for each field of a `Convention`."""
    robot = loaded.robot
    if (order := given["joint_order"]) and order not in orders:
        raise InputError(f"joint_order={order} does not apply to {path} on {robot.name}. It has {', '.join(orders)}.")
    possible = [frames.quaternion_order] if frames.quaternion_order else get_args(QuaternionOrder), _TO_Z_UP, orders
    options = ([value] if (value := given[k]) else each for k, each in zip(Convention._fields, possible, strict=True))
    rows = np.unique(np.linspace(0, len(frames.angles) - 2, _SAMPLES).astype(int))
    tried = []
    for convention in map(Convention._make, product(*options)):
        now, then = (poses_of(frames, loaded, orders, convention, each) for each in (rows, rows + 1))
        tried.append(_Candidate(convention, _faults(now, then, robot, fps), _bodies(now, robot)))
    best, *others = sorted(tried, key=lambda each: round(each.misfit, 6))
    if (usual := np.quantile(best.faults, 0.25, axis=1)).max() > _WORST:
        fault = _FAULTS[usual.argmax()].format((usual * _units(robot))[usual.argmax()])
        raise InputError(
            f"{path} does not fit {robot.name}: at best, with {best.convention}, {fault} or more, for most of "
            f"the time. Check that the clip is for this robot, in metres "
            f"and radians, at {fps:g} frames a second, and on flat ground."
        )
    for rival in others:
        is_other = np.linalg.norm(rival.bodies - best.bodies, axis=2).mean() > _ALIKE * robot.height
        if is_other and rival.misfit < _CLEAR * best.misfit + _SLIGHT:
            both = zip(Convention._fields, best.convention, rival.convention, strict=True)
            name, one, other = next(each for each in both if each[1] != each[2])
            raise InputError(
                f"{path} fits {robot.name} about as well with {_IN_WORDS[one]} as with {_IN_WORDS[other]}. "
                f"Set {name}={one} or {name}={other}; `trotline motion` shows each."
            )
    return best.convention


def poses_of(
    frames: Frames, loaded: Loaded, orders: dict[str, Names], convention: Convention, rows: np.ndarray
) -> Poses:
    """A file places the robot's root link, which is not always its trunk frame."""
    robot, to_z_up, names = loaded.robot, _TO_Z_UP[convention.up], orders[convention.joint_order]
    _, root = loaded.links[link := robot.bodies[0].name]
    turned = Rotation.from_quat(frames.quaternion[rows], scalar_first=convention.quaternion == "wxyz")
    rotation = to_z_up @ turned.as_matrix() @ root.rotation.T
    origin = root.point(loaded.described.links[link].com) if frames.is_at_centre_of_mass else root.position
    joint_pos = np.tile(robot.default_pose, (len(rows), 1))
    for joint in np.flatnonzero(robot.is_driven):
        joint_pos[:, joint] = frames.angles[rows, names.index(robot.joint_names[joint])]
    return Poses(frames.position[rows] @ to_z_up.T - rotation @ origin, rotation, joint_pos)


def _faults(now: Poses, then: Poses, robot: Robot, fps: float) -> np.ndarray:
    lower, upper = np.transpose([(joint.lower, joint.upper) for joint in robot.joints])
    past = np.maximum(lower - now.joint_pos, now.joint_pos - upper).max(axis=1).clip(0)
    speeds = np.linalg.norm(then.soles(robot) - now.soles(robot), axis=3).min(axis=2) * fps
    slide = np.sort(speeds)[:, : len(robot.legs) // 2].mean(axis=1)
    return np.array([past, np.abs(now.lowest(robot)), slide]) / _units(robot)[:, None]


def _units(robot: Robot) -> np.ndarray:
    return np.array([1.0, robot.height, (GRAVITY * robot.height) ** 0.5])


def _bodies(poses: Poses, robot: Robot) -> np.ndarray:
    offsets, _ = body_frames(robot, poses.joint_pos, poses.rotation)
    heading = Rotation.from_euler("z", np.arctan2(*poses.rotation[0, 1::-1, 0])).as_matrix()
    return (offsets + poses.position[:, None] - poses.position[0] * (1, 1, 0)) @ heading
