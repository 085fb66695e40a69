"""Each planted flaw is said with its size, and is gone afterwards."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from environments.motions import mending
from environments.motions.clip import Clip, Poses
from environments.motions.load import REPAIRS
from tests.environments.motions.made import a1


def standing(frames=51):
    robot = a1()
    parts = np.array([0, 0, robot.height]), np.eye(3), robot.default_pose
    return Poses(*(np.repeat(part[None], frames, axis=0) for part in parts))


@pytest.mark.parametrize("repair", [mending.closed, *REPAIRS])
def test_a_sound_clip_stays_as_it_is(repair):
    poses, note = repair(standing(), a1())
    assert not note
    for found, wanted in zip(vars(poses).values(), vars(standing()).values(), strict=True):
        assert found == pytest.approx(wanted, abs=1e-3)


def test_a_joint_past_its_limit():
    poses, limit = standing(), a1().joints[2].upper
    poses.joint_pos[25, 2] = limit + 0.27
    mended, note = mending.within_limits(poses, a1())
    assert note == "at 0.50 s, FL_lower_joint passed its limit by 0.27 rad; clipped"
    assert mended.joint_pos[25, 2] == limit


def test_a_jump_is_slowed_around_its_own_time():
    poses, limit = standing(), a1().actuator.speed_limit[1]
    poses.joint_pos[25:, 1] += 3 * limit * 0.02
    mended, note = mending.within_speeds(poses, a1())
    speed = np.diff(mended.joint_pos[:, 1]) / 0.02
    assert "FL_upper_joint turned at 300% of its speed limit" in note and speed.max() <= 0.9 * limit + 1e-9
    assert np.average(range(50), weights=speed) == pytest.approx(24) and speed.sum() == pytest.approx(3 * limit)


def test_feet_under_the_floor_are_lifted_and_a_hop_stays():
    poses = standing()
    poses.position[:, 2] -= 0.01
    poses.position[10, 2] -= 0.026
    poses.position[30:40, 2] += 0.1
    mended, note = mending.on_the_floor(poses, a1())
    lowest = mended.lowest(a1())
    assert note == "it was 1.0 cm under the floor, and 3.6 cm under it at 0.20 s; moved"
    assert lowest.min() > -0.001 and lowest[[0, 20, 35]] == pytest.approx([0, 0, 0.1], abs=1e-3)


def test_a_slide_is_taken_out_of_the_trunks_path_and_a_leap_is_not():
    poses = standing()
    poses.position[:, 0] = 0.1 * 0.02 * np.arange(51)
    mended, note = mending.without_sliding(poses, a1())
    assert note == "its planted feet slid at 10.0 cm/s on average; now at 0.0" and np.ptp(mended.position[:, 0]) < 1e-9
    poses.position[:, 2] += 0.1
    assert mending.without_sliding(poses, a1())[0].position[-1, 0] == pytest.approx(0.1)


def test_crossed_legs_are_said():
    poses = standing()
    poses.joint_pos[20, [0, 3]] = -0.5, 0.5
    assert "cm at 0.40 s; they will collide" in mending.overlapping(poses, a1())[1]


def leaning(angles):
    return replace(standing(len(angles)), rotation=Rotation.from_euler("ZYX", angles).as_matrix())


def test_a_loop_closes_but_keeps_its_turn():
    poses = leaning(np.linspace([0, 0, 0], [1.0, 0.2, -0.1], 51))
    poses.joint_pos[:, 0] += np.linspace(0, 0.2, 51)
    mended, note = mending.closed(poses, a1())
    assert "differed by 0.20 rad at FL_hip_joint" in note and mended.joint_pos == pytest.approx(standing().joint_pos)
    assert Rotation.from_matrix(mended.rotation[-1]).as_euler("ZYX") == pytest.approx([1, 0, 0], abs=0.02)


def test_an_ending_comes_smoothly_to_a_level_stand_at_the_last_heading():
    poses = leaning(np.linspace([0, 0, 0], [1.0, 0.1, -0.1], 51))
    poses.joint_pos[:, 1] += np.linspace(0, 0.3, 51)
    whole = mending.with_ending(mending.on_the_floor(poses, a1())[0], a1())
    assert len(whole) == 101 and whole.joint_pos[-1] == pytest.approx(a1().default_pose)
    assert Rotation.from_matrix(whole.rotation[-1]).as_euler("ZYX") == pytest.approx([1, 0, 0], abs=0.01)
    assert whole.position[-1, 2] == pytest.approx(a1().height, abs=1e-3)
    assert np.abs(np.diff(whole.joint_pos, axis=0)).max() < 0.012


def test_angular_velocities():
    """Pitched down by 0.5 rad and turning left at 2 rad/s."""
    poses = leaning(np.linspace([0, 0.5, 0], [2.0, 0.5, 0], 51))
    clip = Clip(*vars(poses).values(), "turn", a1().joint_names, 50, loops=False)
    assert clip.gyro[25] == pytest.approx([-2 * np.sin(0.5), 0, 2 * np.cos(0.5)], abs=1e-3)
    assert clip.turn_rate[[25, -1]] == pytest.approx([2, 0], abs=1e-3)  # the last pose is held
