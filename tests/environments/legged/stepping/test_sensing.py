"""A task's own sensors: late, biased and noisy, and inputs of the export."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.legged.stepping.sensing import read_sensors
from environments.physics.parameters import Physics
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from environments.tasks import Direct, Sensor, Start, sensors, walk
from models.actor import new_actor, visible_groups
from models.backends.ops import NUMPY
from models.networks import Mlp
from trotline_tracer import noise
from trotline_tracer.record import Record

A1 = load_robot("a1")


def reader(count, rate=50, **settings):
    """Reads a sensor whose true values are all `value`."""
    task = replace(walk(A1), sensors={"dial": Sensor(lambda s: s.true, **settings)}, control_rate=rate)
    noise.seed(record := Record(count), np.random.default_rng(0))

    def read(value, rows=None):
        noise.advance(s := record if rows is None else record.rows(rows))
        state = SimpleNamespace(true=np.full((len(s), 2), float(value)), at_start=rows is not None)
        return read_sensors(task, s, state)["dial"]

    return read


def deployed(env):
    actor = new_actor(env.spaces, Mlp((8,)), visible_groups(env.spaces, True), np.random.default_rng(0), 0.0)
    return env.deployment(replace(actor, weights={name: 10 * each for name, each in actor.weights.items()}))


@pytest.mark.parametrize(("rate", "delay", "lag"), [(50, 0.0, 0), (50, 0.04, 2), (100, 0.04, 4), (25, 0.05, 1)])
def test_a_reading_is_as_old_as_its_delay_and_never_from_an_earlier_episode(rate, delay, lag):
    read = reader(2, rate, delay=delay)
    read(0, np.arange(2))
    assert [read(step)[0, 0] for step in range(1, 8)] == [max(step - lag, 0) for step in range(1, 8)]
    assert read(-1, np.array([1])).tolist() == [[-1, -1]]
    later = [read(step)[:, 0].tolist() for step in range(8, 14)]
    assert later == [[step - lag, step - lag if step - lag >= 8 else -1] for step in range(8, 14)]


def test_a_bias_lasts_an_episode_and_noise_a_step():
    read = reader(2000, bias=0.3)
    first = read(1, np.arange(2000))
    assert (first.mean(), first.std()) == pytest.approx((1, 0.3), abs=0.015)
    read(1, np.array([0]))
    assert np.flatnonzero((np.abs(read(1) - first) > 1e-6).any(axis=1)).tolist() == [0]
    read = reader(2000, noise=0.2)
    first = read(1, np.arange(2000))
    assert (first.std(), (read(1) - read(1)).std()) == pytest.approx((0.2, 0.2 * 2**0.5), abs=0.01)


def test_sensors_are_inputs_of_the_export_and_entries_of_its_manifest():
    own = {"scan": sensors.height_scan([0, 0.2], [0.0], 0.01, 0.03, 0.02), "feet": sensors.foot_switches()}
    task = replace(walk(A1), sensors=own, control_rate=100, manifest={"mine": 1, "control_dt": 9})
    policy, manifest = deployed(describe(A1, "mujoco", lambda _: task))
    assert list(policy.inputs.items())[4:-1] == [("command", 3), ("scan", 2), ("feet", 4)]
    assert {"scan", "feet"} < set(policy.actor.inputs)
    assert manifest["sensors"] == {
        "scan": {"size": 2, "noise": 0.01, "bias": 0.03, "delay": 0.02},
        "feet": {"size": 4, "noise": 0, "bias": 0, "delay": 0},
    }
    assert (manifest["height_scan_points"], manifest["control_dt"], manifest["mine"]) == ([[0, 0], [0.2, 0]], 0.01, 1)


@pytest.mark.parametrize("name", ["a1", "servo8"])  # the second cannot read its joints
def test_the_export_sends_the_targets_that_training_sent_from_the_same_readings(name):
    robot = load_robot(name)
    task = replace(
        walk(robot), sensors={"felt": sensors.accelerometer(delay=0.04)}, controller=Direct(target_speed=2.0)
    )
    env = describe(robot, "mujoco", lambda _: task, physics={"sensor_noise": 1.0}).holding((0, 0, 0))
    (policy, _), shard = deployed(env), env.build(2, np.random.default_rng(0), False, lambda: None)
    observation, state = shard.reset(np.arange(2)), np.zeros((2, policy.state_size), np.float32)
    for _ in range(5):
        groups = {group: observation[:, at] for group, at in env.spaces.slices().items()}
        action = policy.actor.act(NUMPY, groups, None)[0]
        targets, state = policy(NUMPY, {each: groups[each] for each in policy.readings} | {"state": state}).values()
        np.testing.assert_allclose(targets, shard.sent(action), atol=1e-6)
        observation = shard.step(action).observation


@pytest.mark.parametrize("heading", [0.0, np.pi / 2])
def test_a_scan_on_a_slope_is_level_with_gravity(heading):
    simulator, slope = Simulator(A1, "mujoco", 1, np.random.default_rng(0)), 0.3
    start = Start(A1.default_pose[None], np.array([[0, 0, heading]]), np.zeros((1, 3)))
    simulator.reset(np.arange(1), start, [Physics(slope=slope)])
    state = SimpleNamespace(motion=simulator.motion, ground_height=simulator.ground_height, down=simulator.terrain.down)
    scan = sensors.height_scan([0.0, 0.5], [0.0, 0.2]).term(state)[0]
    uphill = np.array([0, -0.2, 0, -0.2] if heading else [0, 0, 0.5, 0.5])  # it rises along the world's x
    assert scan == pytest.approx(simulator.motion.height / np.cos(slope) - uphill * np.tan(slope), abs=1e-5)
