"""What the browser's sliders, pushes and scan do to a playback. None of it needs viser."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.physics.parameters import ENGINES
from environments.physics.rotations import rotate
from environments.robots.load import load_robot
from environments.skills import climb_with_scan
from models.actor import new_actor
from models.networks import Mlp
from trotline.playback.overrides import pinned
from trotline.playback.player import playback_of


def playing(env, randomized=False, trial=""):
    actor = new_actor(env.spaces, Mlp((4,), "elu"), env.spaces.groups, np.random.default_rng(0), -1.0)
    return closing(playback_of(actor, pinned(env, {}, randomized), 0, False, trial))


def run(playback, steps):
    for _ in range(steps):
        playback.step()


@pytest.fixture(scope="module")
def climbing():
    return describe(load_robot("a1"), "mujoco", climb_with_scan, adr="fixed")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_payload_is_borne_at_once_and_the_episode_goes_on(robot_env, engine):
    with playing(replace(robot_env, engine=engine)) as playback:
        run(playback, 30)
        before = playback.motion.position.copy()
        playback.set_physics("payload", 4.0)
        run(playback, 1)
        assert playback.motion.position == pytest.approx(before, abs=0.005)
        run(playback, 80)
        assert playback.simulator.contact_forces()[0, :, 2].sum() / 9.81 == pytest.approx(playback.robot.mass + 4, 0.05)


def test_a_level_outlasts_randomised_restarts_and_a_teacher_is_told_it(climbing):
    with playing(climbing.at_level(1.0), randomized=True) as playback:
        playback.set_physics("payload", 2.0)
        friction = playback.simulator.physics["friction"][0]
        playback.restart()
        playback.step()
        assert playback.simulator.physics["payload"] == 2.0 and playback.simulator.physics["friction"] != friction
        told = playback.last_step.observation[0, climbing.spaces.slices()["physics"]]
        assert told[list(climbing.randomization.parameters).index("payload")] == pytest.approx(
            2.0 / (0.4 * climbing.robot.mass)
        )


def test_a_delay_that_begins_in_mid_stride_does_not_send_old_targets(robot_env):
    with playing(robot_env) as playback:
        simulator, bent = playback.simulator, robot_env.robot.default_pose[None] * 1.25
        for _ in range(50):
            simulator.step(bent)
        before = simulator.motion.joint_pos
        playback.set_physics("delay", 0.1)
        for _ in range(4):
            simulator.step(bent)
        assert simulator.motion.joint_pos == pytest.approx(before, abs=0.02)


def test_a_push_is_in_the_robots_own_frame(robot_env):
    with playing(robot_env) as playback:
        playback.shove(1.0, (-1.0, 0.0))
        playback.step()
        assert playback.motion.velocity[0, :2] == pytest.approx([-1.0, 0.0], abs=0.3)


def test_the_scans_dots_lie_on_the_ground_and_level_with_gravity(climbing):
    lattice = np.array(climbing.task(climbing.robot).sensors["height_scan"].manifest["height_scan_points"])
    with playing(climbing, trial="stairs_up") as playback:
        for slope in (0.0, 0.2):
            playback.set_physics("slope", slope)
            playback.step()
            dots, motion = playback.scan(), playback.motion
            assert dots[:, 2] == pytest.approx(playback.simulator.ground_height(dots[None, :, :2])[0], abs=1e-4)
            across = np.cross(dots - motion.position, rotate(motion.rotation, motion.gravity))
            assert np.linalg.norm(across, axis=1) == pytest.approx(np.linalg.norm(lattice, axis=1), abs=1e-4)
