"""Robot files."""

import numpy as np
import pytest

from environments.robots.load import load_robot
from environments.robots.text_files import MEGABYTE, Reading
from models.errors import InputError


def test_a_name_beats_a_pattern_and_the_rest_stay_guessed(dog):
    plain, robot = dog.load(), dog.load('[actuator]\nkp = {c2 = 128, "*2" = 50}\n[joints]\narmature = 0.01')
    assert robot.actuator.kp.tolist() == [32, 32, 128] + [32, 32, 50] * 3
    assert robot.actuator.kd[2] == pytest.approx(2 * plain.actuator.kd[2], rel=0.05)
    assert {joint.armature for joint in robot.joints} == {0.01}


def test_a_corner_speed_is_half_the_speed_unless_given_and_must_be_below_it(dog):
    robot = dog.load('[actuator]\nspeed = 30\ncorner_speed = {"?1" = 13.5, "?2" = inf}')
    assert robot.actuator.corner.tolist() == [15, 13.5, np.inf] * 4
    with pytest.raises(InputError, match=r"corner_speed` of \w+ \(30\) must be below its speed"):
        dog.load("[actuator]\nspeed = 30\ncorner_speed = 30")


def test_height_and_swing_follow_the_pose(dog, soles):
    robot = dog.load('[stance]\npose = {"?1" = 0.6, "?2" = -1.2}\n[gait]\nclearance = 0.05')
    assert robot.height == pytest.approx(0.4 * np.cos(0.6) + 0.02)
    lifted = soles(robot, robot.default_pose + robot.gait.swing)
    np.testing.assert_allclose(lifted[:, 2], 0.05 - robot.height, atol=1e-6)


def test_the_pose_follows_height_and_knees(dog):
    robot = dog.load('[joints]\nupper."?2" = 2.7\n[stance]\nheight = 0.25\nknees = "outward"')
    assert robot.height == pytest.approx(0.25, abs=1e-6)
    assert np.sign(robot.default_pose[2::3]).tolist() == [1, 1, -1, -1]


def test_clearance_follows_the_swing(dog):
    robot = dog.load('[gait]\nswing = {"?1" = 0.1, "?2" = -0.2}')
    assert robot.gait.clearance == pytest.approx(0.4 * (np.cos(0.8) - np.cos(0.9)), abs=5e-4)


def test_a_servos_gains_come_from_its_data_sheet():
    robot = load_robot("servo8")
    servo = robot.actuator
    assert (servo.kind, servo.deadband, servo.update_rate) == ("servo", 0.008, 50)
    assert (servo.kp[0], servo.kd[0]) == pytest.approx((1.08 / 0.15, 1.08 / 7.5), rel=0.04)
    assert (robot.sensors, robot.warnings) == (("gyro", "gravity"), ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_saved_on_windows(dog, encoding):
    path = dog.save('name = "Médor"')
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert load_robot(path).name == "Médor"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[actuator]\ntorque_limt = 3", r"'torque_limt' under \[actuator\].*Did you mean torque_limit"),
        ("[actuators]", "Did you mean actuator"),
        ("kp = 3", r"Put `kp` under \[actuator\]"),
        ('[gait]\nsensors = ["gyro"]', "above the first table"),
        ("[actuator]\nkp.c22 = 3", "unknown leg joint 'c22' under `actuator.kp`.*Did you mean c2"),
        ("[actuator]\nkp = -3", "`actuator.kp` is -3.*greater than 0"),
        ("[actuator]\nkp = nan", "`actuator.kp` is nan"),
        ("[joints]\nlower = nan", "`joints.lower` is nan"),
        ("[actuator]\nkp = true", "`actuator.kp` is True"),
        ("[actuator]\nkp = [1, 2]", "`actuator.kp` is .*joint names"),
        ("[actuator]\ndeadband = 0.01", 'set kind = "servo"'),
        ('sensors = ["gyro", "gravty"]', "Did you mean gravity"),
        ('sensors = ["joint_pos"]', "needs an IMU"),
        ('lock = ["c22"]', "Did you mean c2"),
        ('forward = "z"\nup = "-z"', "different axes"),
        ("[commands]\nforward = [1, 0]", r"\[lowest, highest\]"),
        ("[joints]\nlower = 3", "must be below"),
        ("[stance]\npose = 0", "puts c2 at 0, outside its limits"),
        ("[stance]\nheight = 1", "no pose .* at a height of 1 m"),
        ("[gait]\nclearance = 0.5", "cannot rise 0.5 m"),
        ("[gait]\nswing = 0", "must lift every foot"),
        ("mass =\xa03", "line 3.*no-break spaces"),
        ("name = dog", "not valid TOML.*line 3"),
    ],
)
def test_each_mistake_is_named(dog, settings, message):
    with pytest.raises(InputError, match=message):
        dog.load(settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2\nwings = 2", "has format 2, and this Trotline reads format 1"),
        ('urdf = "x.urdf"', "has no `format`"),
        ('format = 1\nurfd = "x.urdf"', "Did you mean urdf"),
        ('format = 1\nurdf = "x.urdf"', r"x\.urdf does not exist"),
    ],
)
def test_the_header_is_checked_first(tmp_path, text, message):
    (tmp_path / "x.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_robot(tmp_path / "x.toml")


def test_an_accent_far_down_a_long_file(tmp_path):
    (path := tmp_path / "long.txt").write_bytes(("# a comment\n" * 30_000 + 'name = "Füße"').encode())
    assert Reading().read_text(path, "file", MEGABYTE).endswith('"Füße"')
