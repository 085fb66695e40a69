"""A hanging robot moves in our engines as it does when MuJoCo simulates its file."""

import mujoco
import numpy as np
import pytest

from environments.physics.parameters import CONTROL_DT, PHYSICS_DT
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from tests.paths import DATA

GO2 = DATA / "robots" / "go2_mjcf" / "go2.xml"
TOLERANCE = 0.01  # rad

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.parametrize("engine", ["mujoco", "compiled"])]
with_the_go2 = pytest.mark.skipif(not GO2.is_file(), reason="the Go2's MJCF in ../shared/data/robots is absent")


def shaking(robot):
    """(steps, joints): 3 s of targets, 0.3 rad to either side of standing, at 1 to 3 Hz."""
    rates = np.linspace(1, 3, len(robot.joints))
    return robot.default_pose + 0.3 * np.sin(2 * np.pi * CONTROL_DT * np.outer(np.arange(150), rates))


def in_trotline(robot, engine, targets):
    simulator, angles = Simulator(robot, engine, 1, np.random.default_rng(0), fixed_base=True), []
    for target in targets:
        simulator.step(target[None])
        angles.append(simulator.motion.joint_pos[0])
    simulator.close()
    return np.array(angles)


def in_mujoco(path, timestep, robot, targets):
    """Of `robot`, only the joints' names, the starting pose and the PD gains are used."""
    spec = mujoco.MjSpec.from_file(str(path))
    for geom in [geom for geom in spec.geoms if geom.meshname]:  # the Go2's are visual, and their files are absent
        spec.delete(geom)
    for part in (*spec.meshes, *spec.keys, spec.joints[0]):  # without its free joint, the trunk hangs
        spec.delete(part)
    spec.option.timestep = timestep or spec.option.timestep
    model = spec.compile()
    data, angles = mujoco.MjData(model), []
    joints = [model.joint(name).id for name in robot.joint_names]
    motors = [model.actuator_trnid[:, 0].tolist().index(joint) for joint in joints]
    data.qpos[joints] = robot.default_pose
    for target in targets:
        for _ in range(round(CONTROL_DT / model.opt.timestep)):
            torque = robot.actuator.kp * (target - data.qpos[joints]) - robot.actuator.kd * data.qvel[joints]
            data.ctrl[motors] = torque / model.actuator_gear[motors, 0]
            mujoco.mj_step(model, data)
        angles.append(data.qpos[joints])
    return np.array(angles)


def largest_difference(path, engine, timestep):
    robot = load_robot(path)
    targets = shaking(robot)
    theirs = in_mujoco(path, timestep, robot, targets)
    assert np.ptp(theirs, axis=0).min() > 0.2
    return np.abs(in_trotline(robot, engine, targets) - theirs).max()


@with_the_go2
def test_the_go2_at_our_step(engine):
    assert largest_difference(GO2, engine, PHYSICS_DT) == pytest.approx(0.003, abs=0.001)


@with_the_go2
def test_the_go2_at_its_own_step(engine, monkeypatch):
    """What our longer step costs, and that nothing else differs."""
    assert largest_difference(GO2, engine, None) == pytest.approx(0.013, abs=0.001)
    if engine == "mujoco":  # the compiled engine's step is built into it
        monkeypatch.setattr("environments.physics.parameters.PHYSICS_DT", 0.002)
        assert largest_difference(GO2, engine, None) == pytest.approx(0.003, abs=0.001)


def test_a_made_up_robot_with_turned_bodies_and_shifted_joints(mjcf, engine):
    mjcf.edit("<motor gear", '<geom conaffinity="0"/><motor gear')  # its legs pass through each other, as ours do
    mjcf.edit('<body name="?_thigh">', '<body name="?_thigh" euler="0 10 0">')
    mjcf.edit('<joint name="?_knee"', '<joint name="?_knee" pos="0.01 0 0.02" ref="-20"')
    assert largest_difference(mjcf.save(), engine, PHYSICS_DT) < TOLERANCE / 2
