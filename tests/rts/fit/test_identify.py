"""Fits of simulated robots with planted values. They are logged in MuJoCo, and fitted in the compiled engine."""

from dataclasses import replace

import numpy as np
import pytest

from environments.legged.calibration import OnStand
from environments.physics.parameters import Physics
from rts.fit.identify import FitSettings, identify
from rts.fit.parameters import gathered
from rts.replay import stand
from rts.replay.play import residuals
from rts.replay.whole_log import simulated
from rts.replay.windows import parts, spread_over

JOINTS = {"armature": 0.02, "joint_damping": 0.3, "joint_friction": 0.4, "delay": 0.01}
BASIC = ("armature", "damping", "friction", "delay")


def fitted(robot, *logs, given=Physics(), **settings):  # noqa: B008
    sets = [spread_over(log, robot, parts(log)[0], 8, fixed_base=True) for log in logs]
    settings = FitSettings(generations=6, population=8, **settings)
    return identify(robot, gathered(robot, given), sets, settings, lambda each: residuals(each, sets), 0)


def test_planted_joints_are_recovered_and_those_that_never_moved_are_named(a1, logged):
    log = logged(Physics(**JOINTS, sensor_noise=0.3), steps=500, moving=np.tile([0, 1, 1], 4))
    found = fitted(a1.robot, log, parameters=(*BASIC, "offset", "backlash", "stand_roll"))
    for name, value in JOINTS.items():
        assert np.broadcast_to(getattr(found.physics, name), 12)[1:3] == pytest.approx([value] * 2, rel=0.15)
    assert {"offset", "stand_roll"} <= set(found.left_out)
    assert np.reshape(found.physics.backlash, (4, 3))[:, 1:].max() < 0.001  # in the joints that moved
    moved, still = (found.estimates[f"damping of FL_{name}_joint"] for name in ("lower", "hip"))
    assert found.estimates["delay"].determined and not still.determined and moved.margin < still.margin / 3


def test_weak_motors_are_not_told_from_heavy_legs_until_the_feet_carry_a_known_weight(a1, logged):
    weak, terms = Physics(**JOINTS, motor_strength=0.64), (*BASIC, "leg_mass", "motor_strength")
    log = logged(weak, steps=500)
    found = fitted(a1.robot, log, parameters=terms)
    assert np.ravel(found.readings) == pytest.approx([1 / 0.64, 1, 1, 0.64], rel=0.03)
    assert (np.mean(found.physics.motor_strength), found.physics.valley) == pytest.approx((0.8, 1.25), rel=0.03)
    strength = found.estimates["motor_strength of FL_hip_joint"]
    assert not strength.determined and strength.value - strength.margin <= 0.64

    weighted = simulated(replace(log, foot_weight=np.full(12, 0.4)), a1.robot, weak, "mujoco", fixed_base=True)
    found = fitted(a1.robot, log, weighted, parameters=terms)
    assert found.physics.motor_strength == pytest.approx([0.64] * 12, rel=0.05) and not found.readings
    assert found.physics.leg_mass[1:3] == pytest.approx([1, 1], rel=0.08) and found.physics.valley < 1.05


def test_light_legs_are_not_read_as_far_stronger_motors_and_an_earlier_valley_stands(a1, logged):
    log, terms = logged(Physics(**JOINTS, leg_mass=0.6)), (*BASIC, "leg_mass")
    assert np.ravel(fitted(a1.robot, log, parameters=terms).readings) == pytest.approx([0.6, 1, 0.72, 1.2], rel=0.05)
    again = fitted(a1.robot, log, parameters=terms, given=Physics(motor_strength=0.8, valley=1.25))
    assert np.ravel(again.readings) == pytest.approx([0.6, 1, 0.6 * 0.64, 0.64], rel=0.1)


def test_friction_under_load_that_a_log_leaves_open_is_kept_for_randomisation(a1, logged):
    terms, worn = (*BASIC, "leg_mass", "friction_load", "friction_slope"), Physics(**JOINTS, friction_load=0.15)
    noisy = fitted(a1.robot, logged(replace(worn, sensor_noise=5.0)), parameters=terms).physics
    assert abs(np.mean(noisy.friction_load) - 0.15) < noisy.friction_load_margin <= 0.25
    clean = fitted(a1.robot, logged(worn, steps=500), parameters=terms).physics
    assert np.mean(clean.friction_load) == pytest.approx(0.15, abs=0.05) and clean.friction_load_margin == 0


def test_the_basic_model_is_the_first_releases(a1, logged):
    found = fitted(a1.robot, logged(Physics(**JOINTS, leg_mass=1.5)), model="basic", trust_motors=True, per_joint=False)
    assert {label.partition(" of ")[0] for label in found.estimates} == {*BASIC, "offset"}


def test_a_tilted_stand_a_cable_and_friction_that_grows_with_the_angle_are_found(a1, logged):
    curve = {"friction_centre": tuple(a1.robot.default_pose), "friction_slope": 0.2 * np.eye(12)[2]}
    truth = OnStand(**JOINTS, **curve, friction_span=0.3, stand_pitch=0.15, cable_torque=0.3 * np.eye(12)[3])
    log = simulated(logged(steps=500), a1.robot, gathered(a1.robot, truth), "mujoco", fixed_base=True)
    physics = fitted(a1.robot, log, parameters=(*BASIC, "stand_pitch", "cable_torque", "friction_slope")).physics
    assert physics.stand_pitch == pytest.approx(0.15, rel=0.15)
    assert physics.cable_torque == pytest.approx(truth.cable_torque, abs=0.04)
    per_radian = np.divide(physics.friction_slope, physics.friction_span)
    assert per_radian == pytest.approx(truth.friction_slope / 0.3, abs=0.1)


def test_a_bumper_is_found_at_the_limit_that_the_log_comes_near(a1, logged):
    log = logged(steps=500)
    joints = list(a1.robot.joints)
    joints[2] = replace(joints[2], upper=float(log.target[:, 2].max()))
    robot, truth = replace(a1.robot, joints=tuple(joints)), Physics(**JOINTS, upper_bumper=0.15 * np.eye(12)[2])
    log = simulated(log, robot, gathered(robot, truth), "mujoco", fixed_base=True)
    found = fitted(robot, log, parameters=(*BASIC, "lower_bumper", "upper_bumper"))
    assert found.physics.upper_bumper == pytest.approx(truth.upper_bumper, abs=0.02)
    assert not any(found.physics.lower_bumper)


def test_a_weight_on_a_foot_moves_the_legs_mass_as_by_hand(a1):
    arm = stand.arm_on(a1.robot, 1.0, 0.2)
    arm = replace(arm, bodies=(arm.bodies[0], replace(arm.bodies[1], com=np.array([0, 0, -0.1]))))
    loaded, own_share = stand.weighted(arm, np.array([0.25]))  # 1 kg at 0.1 m, and 0.25 kg at 0.2 m
    body = loaded.bodies[1]
    assert (body.mass, body.com[2], own_share[0]) == pytest.approx((1.25, -0.12, 0.1 / 0.15))
    assert body.inertia[1, 1] + body.mass * 0.12**2 == pytest.approx(0.1**2 + 0.25 * 0.2**2, abs=1e-5)
