"""Finding where one part of the robot touches another, or is about to."""

import numpy as np

from environments.physics.engines.compiled.dynamics import Pose, Tree
from environments.physics.engines.compiled.solver import Solver
from environments.physics.engines.compiled.spatial import constant, force_at
from environments.physics.shapes.capsules import Capsules, separation
from trotline_tracer import symbols as xp
from trotline_tracer.program import Program

MARGIN = 0.05  # of the robot's height: a pair that is this near gets a contact


class SelfContacts:
    def __init__(self, program: Program, tree: Tree, capsules: Capsules, solver: Solver) -> None:
        self._program, self._tree, self._capsules, self._solver = program, tree, capsules, solver
        self._pairs = program.table(capsules.pairs)
        moved = np.array([np.isin(range(tree.base, tree.size), chain) for chain in tree.body_chains], float)
        first, second = capsules.body[capsules.pairs].T
        self._signs = program.table(moved[first] - moved[second])  # by pair and joint: which of the two it moves
        self._segments = program.scratch(len(capsules.body), 2, 4)

    def find(self, pose: Pose, joint_vel: np.ndarray) -> None:
        """Give them to the solver."""
        program, capsules = self._program, self._capsules
        for index, body in enumerate(capsules.body):
            start, along = constant(capsules.table[index])
            start[:3], along[:3] = (
                pose.positions[body] + pose.rotations[body] @ start[:3],
                pose.rotations[body] @ along[:3],
            )
            self._segments[index] = [start, along]
        with program.loop(0, len(capsules.pairs)) as pair:
            gap, point, normal = separation(xp, *(self._segments[self._pairs[pair, k]] for k in range(2)))
            is_near = gap < MARGIN * self._tree.robot.height
            with program.when(is_near), self._solver.with_room_for_pair(is_near) as active:
                force = force_at(point, normal)
                jacobian = self._signs[pair] * [axis @ force for axis in pose.axes[self._tree.base :]]
                self._solver.add_self_contact(pair, jacobian, gap, jacobian @ joint_vel, active)
