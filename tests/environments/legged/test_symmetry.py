from dataclasses import replace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.physics.state import Start
from environments.robots.load import load_robot
from environments.tasks import Clock, walk
from models.actor import new_actor
from models.backends.ops import NUMPY
from models.critic import Critic
from models.errors import InputError
from models.networks import Mlp
from models.networks.encoders import CausalConv, Encoded, Lstm, Privileged
from runtime.workers.episodes import Episodes

A1 = load_robot("a1")
SPACES = describe(A1, "mujoco", walk, adr=True).spaces
FLIP = SPACES.mirror.of_inputs(SPACES.groups)


def upright(robot, count, rng):
    return Start(np.tile(robot.default_pose, (count, 1)), np.zeros((count, 3)), np.zeros((count, 3)))


# Aliengo's centre of mass is 4 mm to the left, so its two runs soon differ in their contacts. It gets one step.
@pytest.mark.parametrize(("name", "length"), [("a1", 6), ("aliengo", 1), ("servo8", 6)])
def test_a_robot_given_mirrored_actions_moves_as_the_mirror_says(name, length):
    robot = load_robot(name)
    robot = replace(robot, gait=replace(robot.gait, frequency=2.5))
    env = describe(robot, "mujoco", lambda robot: replace(walk(robot), reset=upright))
    mirror, rng = env.spaces.mirror, np.random.default_rng(0)
    left, right = (Episodes(env.holding(c), 1, rng, True) for c in [(0.2, 0.1, 0.5), (0.2, -0.1, -0.5)])
    right.shard.record.update(control=0.5 * np.eye(1, env.interface.controller.state_size))
    action = rng.uniform(-0.5, 0.5, (1, len(robot.joints))).astype(np.float32)
    for _ in range(length):
        steps = left.step(action)[0], right.step(np.float32(mirror.action(action)))[0]
    seen, expected = steps[1].observation, mirror.of_inputs(env.spaces.groups)(steps[0].observation)
    for group, at in env.spaces.slices().items():  # the robots themselves are not quite symmetric
        scale = np.abs(expected[:, at]).max()
        np.testing.assert_allclose(seen[:, at], expected[:, at], atol=0.15 * scale + 1e-3, err_msg=group)
    assert np.abs(seen - steps[0].observation).max() > 0.3


@pytest.mark.parametrize(
    "network",
    [
        Mlp((16, 7), "elu"),
        Encoded(Privileged(48, (8,), "elu"), 5, 48, (8,), "elu"),
        Encoded(Lstm(6), 4, SPACES.size, (8,), "relu"),
        Encoded(CausalConv(5, 2), 4, SPACES.size, (8,), "tanh"),
    ],
    ids=["plain", "teacher", "lstm", "conv"],
)
def test_a_symmetric_actor_mirrors_its_actions_exactly(network):
    rng = np.random.default_rng(0)
    actor = new_actor(SPACES, network, SPACES.groups, rng, 0.0)
    actor = replace(actor, weights={name: w + 0.2 * rng.standard_normal(w.shape) for name, w in actor.weights.items()})
    actor = actor.with_symmetry(SPACES, None).observing(rng.normal(1, 2, (30, SPACES.size)), SPACES)
    state = mirrored_state = actor.start(3)
    for observation in rng.standard_normal((6, 3, SPACES.size)):
        head, state = actor.head(NUMPY, observation, state)
        mirrored, mirrored_state = actor.head(NUMPY, FLIP(observation), mirrored_state)
        np.testing.assert_allclose(mirrored, SPACES.mirror.action(head), atol=1e-5)
        assert np.abs(mirrored - head).max() > 0.05


def test_a_symmetric_critic_values_a_mirror_image_the_same():
    rng = np.random.default_rng(0)
    observations = rng.normal(1, 2, (30, SPACES.size))
    critic = Critic.new(SPACES, Mlp((16, 8)), rng, symmetric=True).observing(observations, SPACES)
    np.testing.assert_allclose(critic.value(FLIP(observations)), critic.value(observations), atol=1e-6)
    assert critic.value(observations).std() > 0.01


def test_an_actor_trained_without_symmetry_is_never_forced_into_it():
    actor = replace(new_actor(SPACES, Mlp((8,)), SPACES.groups, np.random.default_rng(0), 0.0), env_steps=1)
    assert actor.with_symmetry(SPACES, None).sha256() == actor.sha256()
    with pytest.raises(InputError, match="trained without symmetry"):
        actor.with_symmetry(SPACES, True)


@pytest.mark.parametrize(
    "lopsided",
    [{"physics": {"payload_y": 0.05}}, {"adr": True, "limits": {"imu_roll": (0, 0.1)}}],
    ids=["load", "limits"],
)
def test_a_lopsided_environment_has_no_mirror(lopsided):
    assert describe(A1, "mujoco", walk, **lopsided).spaces.mirror is None


@pytest.mark.parametrize(
    ("clock", "presets", "asymmetry"),
    [
        (Clock(phases=(0, 0.25, 0.5, 0.75)), {}, "leads with one side"),
        (Clock(phases_by={"forward": (0, 1, 0, 1)}), {}, "leads with one side"),
        (Clock(phases_by={"forward": (0, 1, 0, 1)}), {"pace": {"forward": 0.5}, "trot": {"forward": 0.0}}, ""),
        (Clock(phases_by={"forward": (0, 0, 1, 1)}), {}, ""),
        (Clock(phases_by={"left": (0.1, -0.1, 0, 0)}), {}, ""),
        (Clock(lift_by={"left": 0.01}), {}, "the sign of left"),
        (Clock(frequency_by={"left": 1.0}), {}, ""),
    ],
)
def test_a_commanded_gait_has_a_mirror_only_if_every_command_does(clock, presets, asymmetry):
    task = walk(A1)
    task = replace(task, controller=clock, command=replace(task.command, presets=presets))
    spaces = describe(A1, "compiled", lambda _: task).spaces
    assert asymmetry in spaces.asymmetry and (spaces.mirror is None) == bool(asymmetry)
