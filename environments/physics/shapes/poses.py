"""Where the bodies of n robots are, and how far each robot must be lifted to clear the ground."""

import pickle
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from environments.axis_angle import skew
from environments.physics.rotations import rotate
from environments.physics.shapes.spheres import fillers, outline
from environments.physics.state import Bodies, Motion
from environments.robots.model import Robot, path_to


class SameBuild:
    """A robot as a key: copies that arrive in different messages are equal."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        parts = (robot.bodies, robot.joints, robot.legs, robot.limbs, robot.height, robot.default_pose)
        self._content = pickle.dumps(parts)

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SameBuild) and self._content == other._content


class Kinematics:
    """From joint angles to the bodies' frames, for all joints at one depth of the tree at once. It can be traced."""

    def __init__(self, robot: Robot) -> None:
        joints, paths = robot.joints, [path_to(robot.joints, body) for body in range(len(robot.bodies))]
        turns = []  # Rodrigues' formula: a joint's rotation is linear in 1, its sine and its cosine
        for joint in joints:
            along = np.outer(joint.axis, joint.axis)
            turns.append([joint.rotation @ part for part in (along, skew(joint.axis), np.eye(3) - along)])
        self._turns = np.round(np.swapaxes(turns, 0, 1), 12)  # exact zeros, which cost nothing in a trace
        self._axes = np.round([joint.axis for joint in joints], 12)[..., None]
        self._is_moved_by = np.array([np.isin(range(len(joints)), path) for path in paths], float)  # (bodies, joints)
        levels = [
            [k for k, path in enumerate(paths) if len(path) == depth] for depth in range(max(map(len, paths)) + 1)
        ]
        self._order = np.argsort(np.concatenate(levels))
        self._levels = [
            (
                np.subtract(bodies, 1),
                np.array([above.index(joints[body - 1].parent) for body in bodies]),
                np.round([joints[body - 1].position for body in bodies], 12)[..., None],
            )
            for above, bodies in pairwise(levels)
        ]

    def frames(self, joint_pos: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions (n, bodies, 3) from the trunk's origin, and rotations (n, bodies, 3, 3), in the world's axes."""
        (fixed, with_sine, with_cosine), angles = self._turns, joint_pos[..., None, None]
        turns = fixed + with_sine * np.sin(angles) + with_cosine * np.cos(angles)
        positions, rotations = [np.zeros((len(joint_pos), 1, 3))], [rotation[:, None]]
        for joints, parents, offsets in self._levels:
            parent = rotations[-1][:, parents]
            positions.append(positions[-1][:, parents] + (parent @ offsets)[..., 0])
            rotations.append(parent @ turns[:, joints])
        return np.concatenate(positions, axis=1)[:, self._order], np.concatenate(rotations, axis=1)[:, self._order]

    def bodies(self, motion: Motion) -> Bodies:
        offsets, rotations = self.frames(motion.joint_pos, motion.rotation)
        turning = (rotations[:, 1:] @ self._axes)[..., 0] * motion.joint_vel[..., None]
        spin = rotate(motion.rotation, motion.gyro)[:, None] + self._is_moved_by @ turning
        velocity = np.cross(spin, offsets) - self._is_moved_by @ np.cross(turning, offsets[:, 1:])
        velocity = velocity + rotate(motion.rotation, motion.velocity)[:, None]
        return Bodies(motion.position[:, None] + offsets, rotations, velocity, spin)


def body_frames(robot: Robot, joint_pos: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return Kinematics(robot).frames(joint_pos, rotation)


def reach_of(robot: Robot) -> float:
    """No part of the robot comes farther than this from the trunk frame's origin, in any pose."""
    arms = [0.0]
    for joint in robot.joints:
        arms.append(arms[joint.parent] + float(np.linalg.norm(joint.position)))
    spheres = [outline(robot, index) for index in range(len(arms))]
    return max(
        arm + (np.linalg.norm(each[:, :3], axis=1) + each[:, 3]).max(initial=0.0)
        for arm, each in zip(arms, spheres, strict=True)
    )


class Outline:
    """The spheres with which any body can meet the ground. On `uneven` ground, that may be between its corners."""

    def __init__(self, robot: Robot, uneven: bool = False) -> None:
        self._kinematics = Kinematics(robot)
        kinds = (outline, fillers) if uneven else (outline,)
        self._spheres = [np.vstack([kind(robot, index) for kind in kinds]) for index in range(len(robot.bodies))]
        self._radius = np.vstack(self._spheres)[:, 3]

    def resting_height(
        self, joint_pos: np.ndarray, rotation: np.ndarray, ground: Callable[[np.ndarray], np.ndarray | float]
    ) -> np.ndarray:
        """(n,) of the trunk frame, when the lowest part touches. `ground` gives heights at (n, k, 3) offsets."""
        positions, rotations = self._kinematics.frames(joint_pos, rotation)
        placed = [positions[:, k, None] + each[:, :3] @ rotations[:, k].mT for k, each in enumerate(self._spheres)]
        centres = np.concatenate(placed, axis=1)
        return (ground(centres) + self._radius - centres[..., 2]).max(axis=1, initial=-np.inf)
