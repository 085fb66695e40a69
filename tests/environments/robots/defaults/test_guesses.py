"""The pose, gains, trot and commands."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from environments.robots.load import load_robot
from models.errors import InputError

A1_COMMANDS = [[-0.5, 1.0], [-0.3, 0.3], [-1.0, 1.0]]


@pytest.fixture
def assert_sound(soles):
    """The feet are level, the swing lifts them by the clearance, and both poses are within the limits."""

    def check(robot, straight_up=True):
        lifted = robot.default_pose + robot.gait.swing
        down, up = soles(robot, robot.default_pose), soles(robot, lifted)
        np.testing.assert_allclose(down[:, 2], -robot.height, atol=2e-6)
        np.testing.assert_allclose((up - down)[:, 2], robot.gait.clearance, atol=2e-6)
        assert not straight_up or np.abs(up - down)[:, :2].max() < 1e-3
        for joint, *angles in zip(robot.joints, robot.default_pose, lifted, strict=True):
            assert joint.lower < min(angles) and max(angles) < joint.upper

    return check


def test_the_a1_gets_the_set_up_that_is_known_to_walk():
    robot = load_robot("a1")
    actuator, gait = robot.actuator, robot.gait
    np.testing.assert_allclose(robot.default_pose, [0, 0.8, -1.6] * 4)
    np.testing.assert_allclose(gait.swing, [0, 0.25, -0.5] * 4, rtol=0.1)
    assert (set(actuator.kp), set(actuator.kd), gait.frequency) == ({40}, {0.8}, 2.5)
    assert actuator.torque_limit.tolist() == [20, 33.5, 33.5] * 4
    assert gait.action_scale.tolist() == [0.15, 0.25, 0.25] * 4
    assert gait.command_range.tolist() == A1_COMMANDS


@pytest.mark.parametrize(("name", "mass"), [("aliengo", 20.64), ("mini_cheetah", 8.85), ("servo8", 1.0)])
def test_built_in_robots(assert_sound, name, mass):
    robot = load_robot(name)
    assert robot.mass == pytest.approx(mass, abs=0.01)
    assert_sound(robot)


@pytest.mark.parametrize(("name", "mass"), [("go1", 13.10), ("go2", 16.09), ("solo12", 2.50)])
def test_real_urdfs(shared_urdf, assert_sound, name, mass):
    robot = load_robot(shared_urdf(name))
    assert robot.mass == pytest.approx(mass, abs=0.01)
    assert [joint[:2] for joint in robot.joint_names[:6:3]] == ["FL", "FR"]
    assert name == "solo12" or robot.gait.command_range.tolist() == A1_COMMANDS
    assert_sound(robot)


def test_guesses_scale_by_dynamic_similarity(make_dog):
    small, large = make_dog(size=0.5, mass=1.25).load(), make_dog(size=2, mass=80).load()
    np.testing.assert_allclose(large.default_pose, small.default_pose)
    assert large.height == pytest.approx(4 * small.height)
    assert large.actuator.kp[0] / small.actuator.kp[0] == pytest.approx(64 * 4, rel=0.06)
    assert large.actuator.kd[0] / small.actuator.kd[0] == pytest.approx(64 * 4 * 2, rel=0.1)
    assert large.gait.frequency / small.gait.frequency == pytest.approx(0.5, rel=0.06)
    assert large.gait.command_range[0, 1] / small.gait.command_range[0, 1] == pytest.approx(2, rel=0.06)


def test_knees_bend_the_way_that_their_limits_allow(dog, assert_sound):
    for leg in "ad":
        dog.set(f"{leg}2", "limit", lower=0.2, upper=2.7)
    robot = dog.load()
    np.testing.assert_allclose(robot.default_pose[2::3], (-1.6, -1.6, 1.6, 1.6))
    assert_sound(robot)


def test_a_knee_that_is_drawn_bent_keeps_its_bend_and_its_zero(dog):
    dog.set("?2", "origin", rpy="0 1 0")
    dog.set("?2", type="continuous")
    robot = dog.load()
    np.testing.assert_allclose(robot.default_pose[:3], (0, -0.8, 0.6))
    assert (robot.joints[2].lower, robot.joints[2].upper) == (-np.inf, np.inf)
    assert [warning.partition(",")[0] for warning in robot.warnings] == ["all knees point forward"]


def test_tight_limits_raise_the_stance(dog, assert_sound):
    dog.set("?2", "limit", lower=-1.9)
    robot = dog.load()
    assert robot.height > 0.31
    assert_sound(robot)


def test_limits_that_allow_no_stance_are_explained(dog):
    dog.set("?1", "limit", lower=2.5, upper=3)
    with pytest.raises(InputError, match="no pose within the joint limits"):
        dog.load()


def test_legs_of_unequal_length_still_stand_level(dog, assert_sound):
    for leg in "ad":
        dog.set(f"{leg}3", "origin", xyz="0 0 -0.25")
    assert_sound(dog.load())


def test_the_feet_move_under_a_heavy_nose(dog, soles, assert_sound):
    dog.set("trunk", "inertial/origin", xyz="0.1 0 0")
    robot = dog.load()
    assert 0.04 < soles(robot, robot.default_pose)[:, 0].mean() < 0.06
    assert_sound(robot)


def test_a_narrow_track_is_widened(dog, soles, assert_sound):
    for leg, side in zip("abcd", (-1, -1, 1, 1), strict=True):
        dog.set(f"{leg}1", "origin", xyz=f"0 {-0.01 * side} 0")
    robot = dog.load()
    np.testing.assert_allclose(soles(robot, robot.default_pose)[:, 1] / robot.height, [0.43, -0.43] * 2, atol=1e-4)
    assert_sound(robot)


def test_legs_drawn_sticking_out_sideways_are_brought_down(dog, assert_sound):
    dog.set("?0", "origin", rpy=f"{np.pi / 2} 0 0")
    dog.set("?0", "limit", lower=-2.4, upper=0.2)
    robot = dog.load()
    np.testing.assert_allclose(robot.default_pose[:3], (-np.pi / 2, 0.8, -1.6), atol=2e-3)
    assert_sound(robot)


@pytest.mark.parametrize("thigh_lifts", [True, False])
def test_sprawling_legs(make_dog, assert_sound, thigh_lifts):
    dog = make_dog(abduction=thigh_lifts)
    for leg, side in zip("abcd", (-1, -1, 1, 1), strict=True):
        dog.set(f"{leg}0" if thigh_lifts else f"{leg}1", "axis", xyz="0 0 1")
        for joint in "12" if thigh_lifts else "2":
            dog.set(leg + joint, "axis", xyz=f"{side} 0 0")
        dog.set(f"{leg}2", "origin", xyz=f"0 {0.12 * side} 0")
    dog.set("?2", "limit", lower=-1.5, upper=1.5)
    robot = dog.load()
    assert robot.gait.clearance > 0.03 and robot.gait.command_range[0, 1] > 0.3
    assert_sound(robot, straight_up=False)


def test_two_joints_a_leg_steer_by_skidding(make_dog, assert_sound):
    robot = make_dog(abduction=False).load()
    _, left, yaw = robot.gait.command_range.tolist()
    assert (len(robot.joints), left) == (8, [0, 0]) and 0.3 < yaw[1] <= 1
    assert_sound(robot)


def test_slow_motors_get_a_gentler_trot_and_slower_commands(dog):
    dog.set("?1", "limit", velocity=4)
    dog.set("?2", "limit", velocity=4)
    gait = dog.load().gait
    assert 2 * np.pi * gait.frequency * np.abs(gait.swing).max() == pytest.approx(0.55 * 4, rel=0.1)
    assert gait.command_range[0, 1] < 0.5


@pytest.mark.parametrize("limit", [0, 10, "inf", 1.7e308])
def test_placeholder_motors_are_replaced_and_no_limit_is_guessed(dog, assert_sound, limit):
    for joint in ("?0", "?1", "?2"):
        dog.set(joint, "limit", lower=f"-{limit}", upper=limit, effort=1000, velocity=1000)
    robot = dog.load()
    assert (robot.joints[2].lower, robot.joints[2].upper) == ((-10, 10) if limit == 10 else (-np.inf, np.inf))
    assert (set(robot.actuator.torque_limit), set(robot.actuator.speed_limit)) == ({26.9}, {21})
    assert len(robot.warnings) == 3
    assert_sound(robot)


def test_only_plausible_damping_and_friction_are_kept(dog):
    dog.add('<dynamics damping="0.01" friction="0.2"/>', "joint[@name='c0']")
    dog.add('<dynamics damping="10" friction="10"/>', "joint[@name='c1']")
    robot = dog.load()
    assert [(joint.damping, joint.friction) for joint in robot.joints[:2]] == [(0.01, 0.2), (0, 0)]
    assert len(robot.warnings) == 2


def test_a_robot_is_plain_data_that_workers_can_read_without_the_reader(dog):
    pickled = pickle.dumps(dog.load())
    assert pickled == pickle.dumps(dog.load()) and str(dog.folder).encode() not in pickled
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], input=pickled, check=True)


def test_a_pipeline_loads_no_geometry_library_before_a_robot_is_read():
    script = "import sys, pipelines.sim2real; sys.exit('scipy.spatial' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
