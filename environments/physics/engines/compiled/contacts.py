"""Finding the spheres that touch the ground, or are about to.

A cluster whose bounds are clear of the ground in every lane is passed over with one comparison.
"""

from collections.abc import Sequence

import numpy as np

from environments.physics.engines.compiled.dynamics import Pose
from environments.physics.engines.compiled.ground import Ground
from environments.physics.engines.compiled.solver import Solver
from environments.physics.engines.compiled.spatial import cross
from environments.physics.feet import force_rows
from environments.physics.shapes import spheres
from environments.robots.model import Robot
from trotline_tracer.program import Program
from trotline_tracer.symbols import Index, Mask, maximum, minimum

# A sphere gets a contact if it would come within these shares of the robot's height and of its own radius in the step.
MARGIN, RADIUS_MARGIN = 0.001, 0.15
CLUSTER_MARGIN = 0.06  # of the height: a cluster that is this near the ground is looked into


class Shapes:
    """A robot's clusters: first those of its outline, which are enough on level ground, and then its fillers."""

    def __init__(self, robot: Robot) -> None:
        self.robot, height = robot, robot.height
        outline, fillers = (
            [each for k in range(len(robot.bodies)) for each in spheres.clustered(k, kind(robot, k), height)]
            for kind in (spheres.outline, spheres.fillers)
        )
        self.clusters, self.outline_clusters = outline + fillers, len(outline)
        self.count = sum(len(cluster.spheres) for cluster in self.clusters)
        self.owners = np.concatenate(
            [force_rows(robot, each.body, each.spheres[:, :3]) for each in self.clusters] or [np.zeros(0)]
        )
        self.reach = max((cluster.bounds[3] for cluster in self.clusters), default=0.0) + CLUSTER_MARGIN * height


class Contacts:
    def __init__(self, program: Program, shapes: Shapes, bodies: int, ground: Ground, solver: Solver) -> None:
        self._program, self._shapes, self._ground, self._solver = program, shapes, ground, solver
        clusters = shapes.clusters
        self._body = program.table(np.array([cluster.body for cluster in clusters]))
        self._bounds = program.table(np.array([cluster.bounds for cluster in clusters]))
        self._first_sphere = program.table(np.cumsum([0, *(len(cluster.spheres) for cluster in clusters)]))
        self._spheres = program.table(np.vstack([cluster.spheres for cluster in clusters]))
        self._frames, self._velocities = program.scratch(bodies, 3, 4), program.scratch(bodies, 6)

    def find(self, pose: Pose, velocities: Sequence[np.ndarray], origin: np.ndarray, velocity: np.ndarray) -> None:
        """Give them to the solver. `origin` and `velocity` are the trunk's, to which the other two are relative."""
        for body, (rotation, position) in enumerate(zip(pose.rotations, pose.positions, strict=True)):
            self._frames[body] = np.column_stack([rotation, position])
            self._velocities[body] = np.concatenate([velocities[body][:3], velocities[body][3:] + velocity])
        outline, every, uneven = self._shapes.outline_clusters, len(self._shapes.clusters), self._ground.is_uneven()
        self._search(0, every if uneven is None else outline, origin, None)
        if uneven is not None:
            with self._program.when(uneven):
                self._search(outline, every, origin, uneven)

    def _search(self, first: int, last: int, origin: np.ndarray, lanes: Mask | None) -> None:
        program, ground, height = self._program, self._ground, self._shapes.robot.height
        with program.loop(first, last) as cluster:
            body, bounds = self._body[cluster], self._bounds[cluster]
            middle = origin + self._frames[body] @ [*bounds[:3], 1.0]
            ceiling = ground.ceiling(middle)
            near = middle[2] - bounds[3] < ceiling + CLUSTER_MARGIN * height
            with program.when(near := near if lanes is None else near & lanes):
                motion, upright = self._velocities[body], self._frames[body, 2]
                sinking = -(motion[5] + cross(motion[:3], middle - origin)[2])
                sinking = sinking + (abs(motion[0]) + abs(motion[1])) * bounds[3]  # for any of its spheres, at most
                highest = ceiling - origin[2] + MARGIN * height + self._solver.dt * maximum(sinking, 0.0)
                with program.loop(self._first_sphere[cluster], self._first_sphere[cluster + 1]) as sphere:
                    *centre, radius = self._spheres[sphere]
                    is_low = near & (upright @ [*centre, 1.0] - (1 + RADIUS_MARGIN) * radius < highest)
                    with program.when(is_low):
                        self._collide(body, sphere, origin, is_low)

    def _collide(self, body: Index, sphere: Index, origin: np.ndarray, lanes: Mask) -> None:
        (*local, radius), motion = self._spheres[sphere], self._velocities[body]
        centre = self._frames[body] @ [*local, 1.0]
        margin = MARGIN * self._shapes.robot.height + RADIUS_MARGIN * radius
        for number, (gap, normal) in enumerate(self._ground.touches(origin + centre, radius)):
            parting = normal @ (motion[3:] + cross(motion[:3], centre))
            active = lanes & (gap + self._solver.dt * minimum(parting, 0.0) < margin)
            with self._program.when(active), self._solver.with_room_for_contact(active) as active:
                point, slot = centre - normal * radius, sphere * self._ground.touches_per_sphere + number
                self._solver.add_contact(body, slot, point, normal, gap, motion[3:] + cross(motion[:3], point), active)
