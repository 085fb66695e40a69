from itertools import product

import numpy as np
import pytest

from environments.physics.shapes.capsules import capsules_of, separation
from environments.physics.shapes.poses import body_frames, reach_of
from environments.robots.load import load_robot

SHARES = np.linspace(0, 1, 201)[:, None]


@pytest.mark.parametrize("kind", ["skew", "parallel", "one sphere", "other sphere", "spheres"])
def test_the_gap_is_that_of_the_nearest_of_many_points(kind):
    rng = np.random.default_rng(0)
    for one, other in rng.uniform(-0.3, 0.3, (20, 2, 2, 4)):
        one[:, 3], other[:, 3] = (0.03, 0.0), (0.05, 0.0)
        if kind == "parallel":
            other[1] = rng.uniform(-2, 2) * one[1]
        one[1] *= kind not in ("one sphere", "spheres")
        other[1] *= kind not in ("other sphere", "spheres")
        here, there = (each[0, :3] + SHARES * each[1, :3] for each in (one, other))
        nearest = np.linalg.norm(here[:, None] - there, axis=2).min()
        gap, point, way = separation(np, one, other)
        assert gap == pytest.approx(nearest - 0.08, abs=5e-4)
        assert np.linalg.norm(here - point, axis=1).min() < 0.003
        assert np.linalg.norm(there - (point - way * (gap + 0.08)), axis=1).min() < 0.004


def test_a_tapering_capsule_has_the_radius_of_the_nearest_place():
    cone, ball = np.array([(0, 0, 0, 0.1), (1, 0, 0, 0.2)]), np.array([(0.25, 1, 0, 0.5), (0, 0, 0, 0)])
    gap, point, way = separation(np, cone, ball)
    assert (gap, *point, *way) == pytest.approx((1 - 0.15 - 0.5, 0.25, 0, 0, 0, -1, 0), abs=1e-5)


def test_a_standing_robot_has_no_overlap_and_no_leg_meets_itself(robot):
    capsules = capsules_of(robot)
    assert capsules.overlap(robot.default_pose[None]) == 0 and len(capsules.pairs)
    for leg in robot.legs:
        assert not any({first - 1, second - 1} <= set(leg.joints) for first, second in capsules.body_pairs)


def test_no_foot_gets_beyond_the_robots_reach(robot):
    poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (500, len(robot.joints)))
    positions, rotations = body_frames(robot, poses, np.tile(np.eye(3), (500, 1, 1)))
    leg = robot.legs[0]
    feet = positions[:, leg.joints[-1] + 1] + rotations[:, leg.joints[-1] + 1] @ leg.foot
    assert 0.6 * reach_of(robot) < np.linalg.norm(feet, axis=1).max() + leg.foot_radius <= reach_of(robot)


def test_what_collides_on_one_side_collides_on_the_other(robot):
    twin, pairs = [0, *np.add(robot.mirror_joint, 1)], {frozenset(pair) for pair in capsules_of(robot).body_pairs}
    assert {frozenset(twin[body] for body in pair) for pair in pairs} == pairs


def test_the_corners_and_edges_of_a_trunks_box_are_not_rounded_off():
    capsules = capsules_of(load_robot("a1"))
    trunk = capsules.table[capsules.body == 0]
    for signs in (each for each in product((-1, 0, 1), repeat=3) if each.count(0) < 2):
        point = np.array([(*np.multiply(signs, (0.267, 0.194, 0.114)) / 2, 0), (0, 0, 0, 0)])
        gap = min(separation(np, point, capsule)[0] for capsule in trunk)
        assert gap < 0.009, signs  # a corner is (3 ** 0.5 - 1) radii of 11.4 mm from its edges' capsules
