"""Calibration files, and the randomisation around them."""

from dataclasses import replace

import numpy as np
import pytest

from environments.adr import Parameter
from environments.legged.build import describe, with_physics
from environments.legged.calibration import OnStand, bare, calibrated, content_of, on_its_stand
from environments.legged.randomization_limits import centred, parameters_for
from environments.physics.parameters import Physics
from environments.robots.load import load_robot
from environments.tasks import walk
from models.errors import InputError
from rts.fit.parameters import gathered
from runtime.workers.episodes import Episodes


@pytest.fixture(scope="module")
def a1():
    return describe(load_robot("a1"), "compiled", walk)


def test_a_file_of_format_1_sets_what_it_names_and_nothing_else(a1):
    joint = {"armature": 0.02, "damping": 0.1, "friction": 0.3, "offset": 0.01, "kp": 20, "kd": 1.5}
    file = {"format": 1, "delay": 0.015, "joints": dict.fromkeys(a1.robot.joint_names, joint), "motor_strength": 0.8}
    robot, physics, _ = calibrated(a1.robot, file | {"payload": {"mass": 2.5, "x": 0.1}, "ground": {"friction": 0.6}})
    by_joint = {"armature": 0.02, "joint_damping": 0.1, "joint_friction": 0.3, "encoder_offset": 0.01}
    others = {"delay": 0.015, "motor_strength": 0.8, "payload": 2.5, "payload_x": 0.1, "friction": 0.6}
    assert physics == {name: (value,) * 12 for name, value in by_joint.items()} | others
    assert robot.actuator.kp.tolist() == [20] * 12 and robot.actuator.kd.tolist() == [1.5] * 12


def test_a_calibration_gives_back_what_was_written_and_the_walking_robot_leaves_the_stand_behind(a1):
    robot, ramp = bare(a1.robot, np.full(12, 20.0), np.full(12, 1.5)), tuple(k / 16 for k in range(1, 13))
    joints = dict.fromkeys(("leg_mass", "motor_strength", "friction_slope", "friction_span", "backlash"), ramp)
    walking = Physics(
        armature=0.02, delay=0.015, payload=2, friction=0.6, valley=1.2, friction_load_margin=0.2, **joints
    )
    hung = gathered(robot, replace(OnStand.of(walking), stand_pitch=0.1, cable_torque=ramp))
    content = content_of(robot, hung, {"payload", "friction", "motor_strength"})
    assert gathered(*on_its_stand(a1.robot, content)) == hung
    assert gathered(robot, Physics(**calibrated(a1.robot, content)[1])) == gathered(robot, walking)


def test_the_valley_opens_with_the_motors_strength_and_keeps_the_ratio_that_the_log_showed(a1):
    env = describe(a1.robot, "compiled", lambda robot: replace(walk(robot), disturbances={}), adr=True)
    env = with_physics(env, Physics(valley=1.25, joint_friction=0.5))
    shard = Episodes(env, 5, np.random.default_rng(0), evaluation=False).shard
    strengths = np.array([0.85, 0.925, 0.9625, 1.0, 1.15])  # the limits are 0.85 and 1.15
    shard.reset(
        np.arange(5),
        [
            {name: each.nominal for name, each in env.randomization.parameters.items()} | {"motor_strength": x}
            for x in strengths
        ],
    )
    drawn, factors = shard.simulator.physics, np.array([0.8, 0.8, 0.8**0.5, 1, 1.25])
    for name, usual in (("leg_mass", 1.0), ("motor_strength", strengths), ("joint_friction", 0.5)):
        assert drawn[name][:, 0] == pytest.approx(usual * factors)


@pytest.mark.parametrize(("fitted", "ends"), [(0.0, (0, 0.2)), (0.05, (0, 0.25)), (0.3, (0.1, 0.5))])
def test_randomisation_covers_the_margin_of_friction_under_load_evenly(a1, fitted, ends):
    nominal = Physics(friction_load=fitted, friction_load_margin=0.2)
    env = with_physics(describe(a1.robot, "compiled", walk, adr=True), nominal)
    drawn = Episodes(env, 500, np.random.default_rng(0), evaluation=False).shard.simulator.physics["friction_load"]
    assert np.quantile(drawn, [0, 0.25, 0.5, 0.75, 1]) == pytest.approx(np.linspace(*ends, 5), abs=0.03)


def test_a_teacher_is_told_the_strength_that_the_valley_gave_it(a1):
    env = with_physics(describe(a1.robot, "compiled", walk, adr=True), Physics(valley=1.25))
    shard = Episodes(env, 20, np.random.default_rng(0), evaluation=False).shard
    told = shard.record["drawn"][:, list(env.randomization.parameters).index("motor_strength")]
    assert np.corrcoef(told, shard.simulator.physics["motor_strength"][:, 0])[0, 1] == pytest.approx(1)


TERMS = {"stiction": 3, "friction_bend": 3, "friction_slope": 3, "friction_load": 0.6, "backlash": 0.15}


@pytest.mark.parametrize(("name", "value"), (TERMS | {"torque_lag": 0.03, "upper_bumper": 0.2}).items())
def test_a_worn_knee_is_lopsided_and_a_pair_of_them_is_not(a1, name, value):
    def asymmetry(*joints):
        physics = {name: tuple(value * np.isin(range(12), joints))}
        return describe(a1.robot, "compiled", walk, physics=physics).spaces.asymmetry

    assert name in asymmetry(2) and not asymmetry(2, a1.robot.mirror_joint[2])


@pytest.mark.parametrize("key", ["torque_lag", "backlash", "friction_load", "upper_bumper"])
def test_milliseconds_degrees_and_per_cents_are_refused(a1, key):
    joint = {"armature": 0, "damping": 0, "friction": 0, "offset": 0, key: 8}
    with pytest.raises(InputError, match=key):
        calibrated(a1.robot, {"format": 2, "delay": 0, "joints": dict.fromkeys(a1.robot.joint_names, joint)})


def test_randomisation_is_centred_on_a_calibration_as_far_as_zero_allows(a1):
    usual = parameters_for(a1.robot, Physics(), {})
    usual |= {"payload": replace(usual["payload"], high=4.0), "delay": replace(usual["delay"], high=0.03)}
    moved = centred(usual, Physics(payload=3.0, delay=0.005, friction=0.5))
    ends = {name: (moved[name].low, moved[name].high) for name in moved}
    assert ends["payload"] == (0, 5) and ends["delay"] == pytest.approx((0, 0.03))
    given = centred({"payload": Parameter(0, 0, 2, given=True)}, Physics(payload=3.0))["payload"]
    assert (given.low, given.high) == (0, 3)
    assert ends["motor_strength"] == pytest.approx((0.85, 1.15))
    assert ends["friction"] == pytest.approx((0.15, 1.25))
