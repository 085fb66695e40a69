"""What happens between two control steps, and the disturbances of training."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from environments.legged.build import describe
from environments.legged.controllers import controller_for
from environments.legged.stepping.shard import LeggedShard
from environments.physics.motors import curve_of, share_at_speed
from environments.physics.parameters import ENGINES, Physics
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from environments.tasks import Command, Metric, Start, Task, Trial, terms, walk
from models.backends.ops import NUMPY
from runtime.workers.episodes import Episodes

A1 = load_robot("a1")
STILL = np.zeros((1, 12), np.float32)


def shard_of(task, engine="compiled", count=1, evaluation=True, **options):
    shard = LeggedShard(describe(A1, engine, lambda _: task, **options), count, np.random.default_rng(0), evaluation)
    shard.reset(np.arange(count))
    return closing(shard)


def dropped(height):
    def reset(robot, count, rng):
        return Start(np.tile(robot.default_pose, (count, 1)), *np.zeros((2, count, 3)), drop=np.full(count, height))

    metrics = {"touchdown": Metric(lambda s: s.touchdown.max(axis=1), "max"), "power": Metric(terms.power)}
    return Task(Command({"dial": (0, 0)}), {}, {}, metrics=metrics, reset=reset)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("height", [0.05, 0.2])
def test_a_dropped_robot_lands_at_the_speed_of_its_fall(engine, height):
    with shard_of(dropped(height), engine) as shard:
        for _ in range(14):
            shard.step(STILL)
        assert shard.outcome(0)["touchdown"] == pytest.approx((2 * 9.81 * height) ** 0.5, abs=0.07)


@pytest.mark.parametrize("engine", ["compiled", "mujoco"])
def test_power_is_that_of_a_simulator_which_is_read_at_every_physics_step(engine):
    task, powers = dropped(0.0), []
    fine = Simulator(A1, engine, 1, np.random.default_rng(0), control_rate=200)
    fine.reset([0], task.reset(A1, 1, None), [Physics()])
    with shard_of(task, engine) as shard:
        for action in np.random.default_rng(0).normal(0, 0.5, (10, 1, 12)).astype(np.float32):
            targets = shard.sent(action)
            shard.step(action)
            for _ in range(4):
                fine.step(targets)
                powers.append(np.abs(fine.motion.torque * fine.motion.joint_vel).sum())
        assert shard.outcome(0)["power"] == pytest.approx(np.mean(powers), rel=0.01)
    assert np.mean(powers[3::4]) < 0.9 * np.mean(powers)


def test_a_motor_keeps_its_torque_up_to_its_corner_and_all_of_it_in_braking():
    motors = replace(A1.actuator, speed_limit=np.array([30.0]), corner_speed=np.array([13.5]))
    speeds = np.array([0, 13.5, 21.75, 30, 40, -40])
    assert share_at_speed(np, 1.0, speeds, *curve_of(motors, 0.0)) == pytest.approx([1, 1, 0.5, 0, 0, 1])
    assert share_at_speed(np, -1.0, -speeds, *curve_of(motors, 0.5)) == pytest.approx([1, 0.775, 0.5, 0, 0, 1])
    ideal = replace(motors, corner_speed=np.array([np.inf]))
    assert share_at_speed(np, 1.0, speeds, *curve_of(ideal, 0.0)) == pytest.approx(np.ones(6))


@pytest.mark.parametrize("engine", ["compiled", "mujoco"])
def test_a_late_imu_reads_what_was_and_the_encoders_what_is(engine):
    simulator, true = Simulator(A1, engine, 3, np.random.default_rng(0)), []
    simulator.reset(np.arange(3), dropped(0.0).reset(A1, 3, None), [Physics(imu_delay=x) for x in (0, 0.04, 0.03)])
    for target in A1.default_pose + np.random.default_rng(0).normal(0, 0.2, (5, 1, 12)):
        simulator.step(target.repeat(3, axis=0))
        true.append(simulator.motion.gyro[0])
    sensed = simulator.sense()
    assert sensed["gyro"] == pytest.approx(np.array([true[-1], true[-3], (true[-2] + true[-3]) / 2]), abs=1e-4)
    assert sensed["joint_pos"] == pytest.approx(simulator.motion.joint_pos)


def test_a_few_randomised_training_episodes_are_held_in_the_air_at_rest():
    with shard_of(walk(A1), count=256, evaluation=False, adr=True) as shard:
        for _ in range(20):
            shard.step(STILL.repeat(256, axis=0))
        lifted, motion = shard.record["is_lifted"] > 0, shard.simulator.motion
        assert 3 < lifted.sum() < 20 and not shard.record["command"][lifted].any()
        assert motion.foot_height[lifted].min() > 0.05 and motion.height[~lifted].max() < 1.15 * A1.height
        assert motion.position[lifted] == pytest.approx(shard.record["origin"][lifted], abs=0.03)


@pytest.mark.parametrize("evaluation", [False, True])
def test_some_training_episodes_have_a_disturbances_delay_on_otherwise_nominal_joints(evaluation):
    with shard_of(walk(A1), count=1024, evaluation=evaluation, adr=True, limits={"imu_delay": (0, 0.03)}) as shard:
        worn = {"armature": 0.01, "delay": 0.005, "imu_delay": 0.01}
        levels = {name: each.nominal for name, each in shard._env.randomization.parameters.items()} | worn
        shard.reset(np.arange(1024), {name: np.full(1024, level) for name, level in levels.items()})
        physics = shard.simulator.physics
        drawn = np.column_stack([physics["armature"][:, 0], physics["delay"], physics["imu_delay"]]).round(6)
        kinds, counts = np.unique(drawn, axis=0, return_counts=True)
        rehearsed = [] if evaluation else [[0, 0, 0.02], [0, 0, 0.03], [0, 0.02, 0]]
        assert kinds.tolist() == [*rehearsed, list(worn.values())] and all(20 < n < 62 for n in counts[:-1])
        assert evaluation or ((shard.record["is_lifted"] > 0) == (drawn[:, 1] == 0.02)).all()


def test_however_many_disturbances_there_are_a_fifth_rehearse_them_and_none_of_those_tests_a_bound():
    task = walk(A1)
    many = {f"late_{k}": Trial((), physics={"delay": 0.001 * k}) for k in range(30)}
    env = describe(A1, "compiled", lambda _: replace(task, seconds=0.08, disturbances=many), adr=True)
    episodes = Episodes(env, 1024, np.random.default_rng(0), evaluation=False, test_prob=1.0)
    rehearsed = int(episodes.shard.record["is_rehearsed"].sum())
    for _ in range(2):
        episodes.step(STILL.repeat(1024, axis=0))
    assert 170 < rehearsed < 240 and len(episodes.take_tests()[0]) == 1024 - rehearsed


def test_thrown_sticks_go_briefly_to_the_ends_of_their_ranges_and_mostly_across():
    task = walk(A1)
    with shard_of(task.in_trial("thrown_sticks"), count=256) as shard:
        before = np.array(shard.record["command"])
        assert 30 <= shard.record["command_steps"].min() < shard.record["command_steps"].max() <= 120
        shard.record.update(command_age=np.full(256, 1000))
        shard.step(STILL.repeat(256, axis=0))
        now = shard.record["command"]
    assert np.isclose(now[..., None], A1.gait.command_range).any(axis=2).all()
    assert (now != before).mean() == pytest.approx(0.75, abs=0.05)


def driven(command, steps, turning=0.0):
    """`walk`'s controller under a zero action: each step's lift of the first knee, and the command that it shows."""
    controller, command = controller_for(A1, walk(A1)), np.float32([command])
    state, knees = np.zeros((1, controller.state_size), np.float32), []
    for _ in range(steps):
        target, _, state = controller.drive(NUMPY, STILL, command, state, gyro=np.float32([[0, 0, turning]]))
        knees.append((target[0, 2] - A1.default_pose[2]) / A1.gait.swing[2])
    return np.array(knees), controller.observe(NUMPY, command, state)["command"][0]


def test_the_swing_is_a_squared_sine_and_lower_when_slow():
    phase = np.arange(41, 61) * 0.02 * 2.5
    swing = np.maximum(np.sin(2 * np.pi * phase), 0) ** 2
    assert driven((1.0, 0, 0), 60)[0][40:] == pytest.approx(swing, abs=1e-4)
    assert driven((0.2, 0, 0), 60)[0][40:] == pytest.approx(0.76 * swing, abs=1e-4)


def test_a_robot_on_wheels_steers_while_it_rolls():
    robot = load_robot(Path(__file__).parents[4] / "examples/robots/wheeled.urdf.xacro")
    controller, command = controller_for(robot, walk(robot)), np.float32([[0.5, 0, 0]])
    state, action = np.zeros((1, controller.state_size), np.float32), np.zeros((1, len(robot.joints)), np.float32)
    for _ in range(50):
        _, _, state = controller.drive(NUMPY, action, command, state, gyro=np.float32([[0, 0, 0.1]]))
    assert controller.observe(NUMPY, command, state)["command"][0, 2] == pytest.approx(-0.05)


@pytest.mark.parametrize("engine", ["compiled", "mujoco"])
def test_the_jerk_of_one_shaking_knee_is_its_second_difference_from_the_third_step(engine):
    with shard_of(replace(dropped(0.0), metrics={"jerk": Metric(terms.jerk, "last")}), engine) as shard:
        jerks = []
        for sign in (1, -1, 1, -1):
            shard.step(np.float32(0.1 * sign * np.eye(12)[2:3]))
            jerks.append(shard.outcome(0)["jerk"])
        assert jerks == pytest.approx([0, 0, 0.4**2 / 12, 0.4**2 / 12], abs=1e-5)


def test_a_trunk_that_rolls_and_pitches_in_step_owes_no_turn():
    controller, command = controller_for(A1, walk(A1)), np.float32([[0.5, 0, 0]])
    state = blind = np.zeros((1, controller.state_size), np.float32)
    for angle in np.arange(200) * 2 * np.pi / 20:
        roll, pitch, pitch_rate = 0.1 * np.sin(angle), 0.3 - 0.05 * np.cos(angle), 0.8 * np.sin(angle)
        gyro = np.float32([[1.6 * np.cos(angle), pitch_rate * np.cos(roll), -pitch_rate * np.sin(roll)]])
        gravity = np.float32([[np.sin(pitch), -np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch)]])
        state = controller.drive(NUMPY, STILL, command, state, gyro=gyro, gravity=gravity)[2]
        blind = controller.drive(NUMPY, STILL, command, blind, gyro=gyro)[2]
    assert controller.observe(NUMPY, command, state)["command"][0, 2] == pytest.approx(0, abs=1e-6)
    assert controller.observe(NUMPY, command, blind)["command"][0, 2] > 0.07


def test_the_controller_asks_for_the_turn_that_it_has_missed_but_not_at_rest():
    gained = driven((0.5, 0, 0), 100, 0.02)[1] - driven((0.5, 0, 0), 50, 0.02)[1]
    assert gained == pytest.approx((0, 0, -0.5 * 0.02), abs=1e-6)
    assert driven((0.5, 0, 0), 100, 1.0)[1][2] == pytest.approx(-0.075) and not driven((0, 0, 0), 100, 1.0)[1].any()
