"""The equations of motion of a tree of hinges, H(q) u̇ + C(q, u) = τ, after Featherstone (2008).

Every spatial vector is along the world's axes, about the point where the trunk's origin now is. So no transform stands
between a body and its parent, and no number is large. A floating trunk has the first six degrees of freedom: its
velocity, and then its angular velocity.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from environments.axis_angle import skew
from environments.physics.engines.compiled.spatial import (
    Inertia,
    constant,
    cross,
    cross_force,
    cross_motion,
    symmetric_outer,
    vector,
)
from environments.physics.rotations import principal_axes
from environments.robots.model import Robot
from trotline_tracer.functions import sin_cos
from trotline_tracer.symbols import Real, sqrt

Triangle = list[list[Real]]  # a matrix over degrees of freedom: row i has an entry for each one in `Tree.chains[i]`


class Tree:
    """Which degrees of freedom move what."""

    def __init__(self, robot: Robot, fixed_base: bool) -> None:
        self.robot = robot
        self.base = 0 if fixed_base else 6  # joint j is degree of freedom `base + j`
        self.size = self.base + len(robot.joints)
        self.body_chains = [list(range(self.base))]  # by body: those that move it, from the root outwards
        for index, joint in enumerate(robot.joints):
            self.body_chains.append([*self.body_chains[joint.parent], self.base + index])
        self.chains = [list(range(k + 1)) for k in range(self.base)] + self.body_chains[1:]  # each ends with itself
        self.bodies = [0] * self.base + list(range(1, len(robot.bodies)))  # that each moves first
        self.depth = max(map(len, self.body_chains))


@dataclass(frozen=True)
class Pose:
    rotations: list[np.ndarray]  # by body: (3, 3)
    positions: list[np.ndarray]  # by body: (3,)
    axes: list[np.ndarray]  # by degree of freedom: (6,) the motion that a unit speed of it gives


def forward_kinematics(tree: Tree, trunk_rotation: np.ndarray, joint_pos: np.ndarray) -> Pose:
    rotations, positions = [trunk_rotation], [vector(0.0, 0.0, 0.0)]
    axes = list(constant(np.eye(6)[[3, 4, 5, 0, 1, 2]][: tree.base]))
    for joint, angle in zip(tree.robot.joints, joint_pos, strict=True):
        sine, cosine = sin_cos(angle)
        along = np.outer(joint.axis, joint.axis)
        fixed, with_sine, with_cosine = (
            constant(joint.rotation @ part) for part in (along, skew(joint.axis), np.eye(3) - along)
        )
        parent = rotations[joint.parent]
        rotations.append(parent @ (fixed + with_sine * sine + with_cosine * cosine))  # Rodrigues' formula
        positions.append(positions[joint.parent] + parent @ constant(joint.position))
        axis = parent @ constant(joint.rotation @ joint.axis)
        axes.append(np.concatenate([axis, cross(positions[-1], axis)]))
    return Pose(rotations, positions, axes)


def body_inertias(robot: Robot, pose: Pose, scales: np.ndarray) -> list[Inertia]:
    inertias = []
    for body, mass_scale, rotation, position in zip(robot.bodies, scales, pose.rotations, pose.positions, strict=True):
        moments, directions = principal_axes(body.inertia)
        about_centre = constant(np.eye(3)) * (mass_scale * float(moments[0]))
        for excess, direction in zip((moments - moments[0])[1:].tolist(), constant(directions.T[1:]), strict=True):
            axis = rotation @ direction
            about_centre = about_centre + symmetric_outer(axis * (mass_scale * excess), axis)
        inertias.append(Inertia.at(mass_scale * body.mass, position + rotation @ constant(body.com), about_centre))
    return inertias


def body_velocities(tree: Tree, pose: Pose, spin: np.ndarray, joint_vel: np.ndarray) -> list[np.ndarray]:
    """As seen from a frame that moves along with the trunk's origin, in which the laws of motion are the same."""
    velocities = [vector(*spin, 0.0, 0.0, 0.0)]
    for joint, axis, speed in zip(tree.robot.joints, pose.axes[tree.base :], joint_vel, strict=True):
        velocities.append(velocities[joint.parent] + axis * speed)
    return velocities


def bias_forces(
    tree: Tree,
    pose: Pose,
    inertias: Sequence[Inertia],
    velocities: Sequence[np.ndarray],
    joint_vel: np.ndarray,
    gravity: np.ndarray,
    on_trunk: np.ndarray,
) -> np.ndarray:
    """C, by the recursive Newton-Euler algorithm (table 5.1), less the outside force `on_trunk`."""
    joints = tree.robot.joints
    accelerations = [vector(0.0, 0.0, 0.0, *-gravity)]
    for joint, axis, speed in zip(joints, pose.axes[tree.base :], joint_vel, strict=True):
        accelerations.append(accelerations[joint.parent] + cross_motion(velocities[joint.parent], axis * speed))
    forces = [
        inertia @ acceleration + cross_force(velocity, inertia @ velocity)
        for inertia, velocity, acceleration in zip(inertias, velocities, accelerations, strict=True)
    ]
    forces[0] = forces[0] - on_trunk
    for index, joint in reversed(list(enumerate(joints))):
        forces[joint.parent] = forces[joint.parent] + forces[index + 1]
    return vector(*(axis @ forces[body] for axis, body in zip(pose.axes, tree.bodies, strict=True)))


def mass_matrix(tree: Tree, pose: Pose, inertias: Sequence[Inertia], armature: np.ndarray) -> Triangle:
    """H, by the composite rigid body algorithm (table 6.2)."""
    composite = list(inertias)
    for index, joint in reversed(list(enumerate(tree.robot.joints))):
        composite[joint.parent] = composite[joint.parent] + composite[index + 1]
    matrix = []
    for axis, body, chain in zip(pose.axes, tree.bodies, tree.chains, strict=True):
        force = composite[body] @ axis
        matrix.append([pose.axes[other] @ force for other in chain])
    for row, rotor in zip(matrix[tree.base :], armature, strict=True):
        row[-1] = row[-1] + rotor
    return matrix


def factorised(tree: Tree, matrix: Triangle) -> Triangle:
    """L in H = LᵀL (table 6.3), which has the tree's zeros just where H does. Its diagonal is stored inverted."""
    factor = [list(row) for row in matrix]
    for k in reversed(range(tree.size)):
        inverse = 1 / sqrt(factor[k][-1])
        row = [entry * inverse for entry in factor[k][:-1]]
        for place, above in enumerate(tree.chains[k][:-1]):
            factor[above] = [entry - row[place] * other for entry, other in zip(factor[above], row, strict=False)]
        factor[k] = [*row, inverse]
    return factor


def whitened(chains: Sequence[Sequence[int]], factor: Triangle, force: Sequence[Real] | np.ndarray) -> np.ndarray:
    """L⁻ᵀ force. Where forces and velocities are measured so, the mass matrix is the identity."""
    result = vector(*force)
    for k in reversed(range(len(result))):
        result[k] = result[k] * factor[k][-1]
        for above, entry in zip(chains[k][:-1], factor[k], strict=False):
            result[above] = result[above] - entry * result[k]
    return result


def unwhitened(chains: Sequence[Sequence[int]], factor: Triangle, velocity: np.ndarray) -> np.ndarray:
    """L⁻¹ velocity."""
    result = vector(*velocity)
    for k in range(len(result)):
        for above, entry in zip(chains[k][:-1], factor[k], strict=False):
            result[k] = result[k] - entry * result[above]
        result[k] = result[k] * factor[k][-1]
    return result
