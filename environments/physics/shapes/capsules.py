"""Self-collision: which bodies can meet each other, and the capsules that stand for them in the compiled engine."""

import math
from functools import lru_cache
from itertools import combinations, product
from typing import Any

import numpy as np

from environments.physics.shapes.poses import Kinematics, SameBuild
from environments.physics.shapes.spheres import extremes_of
from environments.robots.model import Leg, Limb, Robot, Shape

_POSES = 2000  # random ones, in which a pair must come near at least once
_NEAR = 0.1  # of the standing height
_MOST_ABREAST = 3
_END = 0.3  # of a shape's length: the part that sets the thickness of a capsule's end
_EDGE = 0.1  # of a box's least side: the radius of the capsules in its edges
_BULKY = 0.15  # of the standing height: a trunk's box that is thicker loses too much of its corners without them
_TINY = 1e-12


def separation(xp: Any, one: Any, other: Any) -> tuple[Any, Any, Any]:
    """The gap between two capsules, the nearest point on the axis of `one`, and the way there from the other's axis.

    Each is (2, 4, ...): x, y, z and radius at its start, and their change to its end. `xp` is NumPy, or the tracer.
    """
    apart, along, other_along = one[0, :3] - other[0, :3], one[1, :3], other[1, :3]
    own, others, mixed = sum(along * along) + _TINY, sum(other_along * other_along) + _TINY, sum(along * other_along)
    ahead, other_ahead = sum(along * apart), sum(other_along * apart)
    share = xp.clip((mixed * other_ahead - ahead * others) / (1.00001 * own * others - mixed * mixed), 0.0, 1.0)
    other_share = xp.clip((mixed * share + other_ahead) / others, 0.0, 1.0)
    share = xp.clip((mixed * other_share - ahead) / own, 0.0, 1.0)
    here, there = one[0] + one[1] * share, other[0] + other[1] * other_share
    way = here[:3] - there[:3]
    distance = xp.sqrt(sum(way * way) + _TINY)
    return distance - here[3] - there[3], here[:3], way * (1 / distance)


class Capsules:
    """A few for each body, which may taper, and the `pairs` of them that collide.

    The bodies of one limb never collide with each other: joint limits keep those apart. Nor do a body and its parent,
    or two that overlap as the robot stands.
    """

    def __init__(self, robot: Robot) -> None:
        self._kinematics = Kinematics(robot)
        rows = [(body, each) for body in range(len(robot.bodies)) for each in _of_body(robot, body)]
        self.body = np.array([body for body, _ in rows], int)
        self.table = np.reshape([each for _, each in rows], (-1, 2, 4))  # as for `separation`, in the bodies' frames

        limbs: list[Leg | Limb] = [*robot.legs, *robot.limbs]
        leg_of = {joint + 1: number for number, leg in enumerate(limbs) for joint in leg.joints}
        related = {(joint.parent, index + 1) for index, joint in enumerate(robot.joints)}
        candidates = [
            (one, other)
            for (one, first), (other, second) in combinations(enumerate(self.body.tolist()), 2)
            if leg_of.get(first) != leg_of.get(second) and (first, second) not in related
        ]
        self.pairs = np.reshape(candidates, (-1, 2)).astype(int)
        lower, upper = np.array([(joint.lower, joint.upper) for joint in robot.joints]).T
        ends = np.maximum(lower, robot.default_pose - np.pi), np.minimum(upper, robot.default_pose + np.pi)
        gaps = self.gaps(np.vstack([robot.default_pose, np.random.default_rng(0).uniform(*ends, (_POSES, len(lower)))]))
        bodies = [tuple(pair) for pair in self.body[self.pairs].tolist()]
        overlapping = {pair for pair, gap in zip(bodies, gaps[0], strict=True) if gap < 0}
        is_free = np.array([pair not in overlapping for pair in bodies], bool)
        is_near = gaps.min(axis=0) < _NEAR * robot.height
        twin = [0, *(joint + 1 for joint in robot.mirror_joint)]  # chance may find a meeting on one side only
        met = {frozenset(pair) for pair, near in zip(bodies, is_near, strict=True) if near}
        is_near |= np.array(
            [frozenset(pair) not in met and frozenset(twin[k] for k in pair) in met for pair in bodies], bool
        )
        self.pairs = self.pairs[is_free & is_near]

    @property
    def body_pairs(self) -> list[tuple[int, int]]:
        return sorted({(first, second) for first, second in self.body[self.pairs].tolist()})

    def overlap(self, joint_pos: np.ndarray) -> np.ndarray:
        """(n,) in m: the deepest of any pair, or 0."""
        return -self.gaps(joint_pos).min(axis=1, initial=0.0)

    def gaps(self, joint_pos: np.ndarray) -> np.ndarray:
        """(n, pairs) in m: negative where they overlap."""
        positions, rotations = self._kinematics.frames(joint_pos, np.tile(np.eye(3), (len(joint_pos), 1, 1)))
        start, along = (rotations[:, self.body] @ self.table[..., :3].mT).T
        radii = np.broadcast_to(self.table[..., 3].T[:, None, :, None], (2, 1, *start.shape[1:]))
        placed = np.concatenate([np.stack([start + positions[:, self.body].T, along]), radii], axis=1)
        return separation(np, placed[:, :, self.pairs[:, 0]], placed[:, :, self.pairs[:, 1]])[0].T


def capsules_of(robot: Robot) -> Capsules:
    return _remembered(SameBuild(robot))


@lru_cache(maxsize=8)
def _remembered(key: SameBuild) -> Capsules:
    return Capsules(key.robot)


def _of_body(robot: Robot, body: int) -> list[np.ndarray]:
    """Each of the trunk's shapes by itself, as is a limb's sphere. A limb's other shapes are taken as one."""
    shapes = robot.bodies[body].shapes
    groups = [[shape] for shape in shapes if not body or shape.kind == "sphere"]
    if body and (others := [shape for shape in shapes if shape.kind != "sphere"]):
        groups.append(others)
    fitted = [each for group in groups for each in _fitted(np.vstack([extremes_of(shape) for shape in group]))]
    boxes = [shape for shape in shapes if not body and shape.kind == "box"]
    return fitted + [each for box in boxes if min(box.size) > _BULKY * robot.height for each in _edges(box)]


def _edges(box: Shape) -> list[np.ndarray]:
    """A thin capsule inside each of the twelve. A policy would learn to swing a leg through a rounded corner."""
    radius = _EDGE * min(box.size)
    signs = np.array(list(product((-1, 1), repeat=3)))
    corners = box.position + signs * (np.array(box.size) / 2 - radius) @ box.rotation.T
    return [
        np.array([(*corners[start], radius), (*corners[end] - corners[start], 0.0)])
        for start, end in combinations(range(8), 2)
        if (signs[start] != signs[end]).sum() == 1
    ]


def _fitted(spheres: np.ndarray) -> list[np.ndarray]:
    """Capsules along the spheres' box, each end as thick as they are there. A flat box gets several abreast."""
    centres, radii = spheres[:, :3], spheres[:, 3:]
    boxes = (np.eye(3), np.linalg.eigh(np.cov(centres.T, bias=True))[1])
    axes = min(boxes, key=lambda axes: np.prod(np.ptp(centres @ axes, axis=0) + 2 * radii.max()))
    axes = axes[:, np.argsort(np.ptp(centres @ axes, axis=0))]  # thin, wide and long
    lows, highs = centres @ axes - radii, centres @ axes + radii
    thin, wide, length = highs.max(axis=0) - lows.min(axis=0)
    count = min(math.floor(wide / max(thin, _TINY) + 0.3), _MOST_ABREAST)
    ends = []
    for sign, reach in ((-1, -lows[:, 2]), (1, highs[:, 2])):
        near = reach >= reach.max() - _END * length
        low, high = lows[near].min(axis=0), highs[near].max(axis=0)
        radius = ((high - low)[0] + (high - low)[1] / count) / 4
        middle, spread = (low + high) / 2, max((high - low)[1] / 2 - radius, 0.0) * (count > 1)
        along = sign * (reach.max() - min(radius, length / 2))
        ends.append(
            [(*axes @ (middle[0], middle[1] + side * spread, along), radius) for side in np.linspace(-1, 1, count)]
        )
    return [np.array([start, np.subtract(end, start)]) for start, end in zip(*ends, strict=True)]
