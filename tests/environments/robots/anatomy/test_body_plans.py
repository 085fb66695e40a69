"""Two legs, six legs, wheels, and limbs that are no legs."""

from contextlib import closing

import numpy as np
import pytest

from environments.physics.parameters import ENGINES, Physics
from environments.physics.simulator import Simulator
from environments.physics.state import Start
from environments.robots.anatomy.leg_chain import frames_of
from environments.robots.load import load, load_robot
from environments.robots.robot_file_writer import robot_file_text
from models.errors import InputError
from tests.paths import DATA
from trotline.cli import main

ARMS = 'hold = ["neck"]\ndrive = ["*_shoulder", "*_elbow"]'


def test_a_humanoid_stands_on_level_soles_with_its_knees_forward(example_robot):
    robot = load_robot(example_robot("humanoid"))
    assert (robot.leg_names, len(robot.joints), robot.mass) == (("left", "right"), 12, pytest.approx(21.6))
    assert "locked" in robot.warnings[0] and not robot.must_step
    frames = frames_of(robot.joints, robot.default_pose)
    corners = frames[6].point(robot.legs[0].sole)
    np.testing.assert_allclose(corners[:, 2], -robot.height, atol=1e-5)
    np.testing.assert_allclose(np.ptp(corners[:, :2], axis=0), (0.18, 0.07), atol=1e-5)
    assert frames[4].position[0] > max(frames[3].position[0], frames[5].position[0]) + 0.05
    assert robot.mirror_sign[:6].tolist() == [-1, -1, 1, 1, 1, -1]


def test_arms_are_held_or_driven_as_the_robot_file_says(example_robot):
    robot = load_robot(example_robot("humanoid", ARMS))
    limbs = {tuple(robot.joint_names[j] for j in limb.joints): limb.held for limb in robot.limbs}
    assert limbs == {("neck",): True, ("left_shoulder", "left_elbow"): False, ("right_shoulder", "right_elbow"): False}
    twins = {name: robot.joint_names[j] for name, j in zip(robot.joint_names, robot.mirror_joint, strict=True)}
    assert (twins["left_elbow"], twins["neck"], robot.warnings) == ("right_elbow", "neck", ())


def test_a_joint_is_locked_at_its_angle(example_robot):
    hanging, raised = (
        load_robot(example_robot("humanoid", f'lock = {{ "*_elbow" = {angle} }}')).bodies[0]
        for angle in (0, -np.pi / 2)
    )
    np.testing.assert_allclose(
        (raised.com - hanging.com) * raised.mass, 2 * 0.5 * 0.095 * np.array([1, 0, 1]), atol=1e-9
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [('lock = { "*_elbow" = 90 }', "outside its limits"), ('hold = ["tail*"]', "unknown .* under `hold`")],
)
def test_a_role_that_cannot_be_is_refused(example_robot, settings, cause):
    with pytest.raises(InputError, match=cause):
        load_robot(example_robot("humanoid", settings))


def test_a_hexapod_steps_in_tripods(example_robot):
    robot = load_robot(example_robot("hexapod"))
    assert [name.replace(" ", "_") + "_yaw" for name in robot.leg_names] == list(robot.joint_names[::3])
    assert (robot.leg_phases, robot.warnings) == ((0, 0.5, 0.5, 0, 0, 0.5), ())


@pytest.mark.parametrize("engine", ENGINES)
def test_wheels_take_a_speed(example_robot, engine):
    robot = load_robot(example_robot("wheeled"))
    assert robot.is_wheel.tolist() == [False, False, False, True] * 4
    with closing(Simulator(robot, engine, 1, np.random.default_rng(0))) as simulator:
        simulator.reset(np.arange(1), Start(robot.default_pose[None], *np.zeros((2, 1, 3))), [Physics()])
        for step in range(150):
            simulator.step((robot.default_pose + min(step / 5, 10) * robot.is_wheel)[None])
        np.testing.assert_allclose(simulator.motion.velocity[0], (10 * 0.07, 0, 0), atol=0.03)


@pytest.mark.parametrize(("name", "settings"), [("hexapod", ""), ("wheeled", ""), ("humanoid", ARMS)])
def test_init_writes_patterns_that_load_as_the_same_robot(example_robot, tmp_path, assert_same, name, settings):
    loaded = load(example_robot(name, settings))
    (tmp_path / "again.toml").write_text(text := robot_file_text(loaded, tmp_path), encoding="utf-8")
    assert_same(load_robot(tmp_path / "again.toml"), loaded.robot)
    assert text.count("\nupper.") < len(loaded.robot.joints) / 1.5


@pytest.mark.skipif(not DATA.is_dir(), reason="the real URDFs in ../shared/data/robots are absent")
@pytest.mark.parametrize(
    ("path", "feet"), [("g1/g1_12dof.urdf", "flat feet"), ("bolt_description/robots/bolt.urdf", "point feet")]
)
def test_check_does_not_fail_a_biped_for_toppling(path, feet, tmp_path, capsys):
    assert main(["robot", "check", str(DATA / "robots" / path), "--picture", str(tmp_path / "it.png")]) == 0
    assert f"2 legs, on {feet}" in capsys.readouterr().out


def test_a_stiff_ankle_lets_the_sole_droop_and_does_not_lower_the_step(example_robot):
    free = load_robot(example_robot("humanoid"))
    lifted = (free.default_pose + free.gait.swing)[4]
    stiff = load_robot(example_robot("humanoid", f'[joints]\nlower = {{ "*_ankle_pitch" = {lifted + 0.1} }}'))
    assert (stiff.gait.clearance, stiff.warnings) == (free.gait.clearance, free.warnings)
    assert 0 < (stiff.default_pose + stiff.gait.swing)[4] - stiff.joints[4].lower < 1e-4
