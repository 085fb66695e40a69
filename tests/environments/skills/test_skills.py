"""Each skill's task works for any robot in any engine, and its mirror is true."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from environments import skills
from environments.legged.build import describe
from environments.legged.calibration import calibrated
from environments.legged.examination.checks import unknown_figures
from environments.legged.stepping.shard import LeggedShard
from environments.physics.parameters import ENGINES
from environments.robots.load import load_robot
from environments.tasks import Ground, Start
from tests.environments.motions.made import WITHOUT_CLIPS, swaying

JOINT = {"armature": 0.002, "damping": 0.01, "friction": 0.02, "offset": 0.01}


def assert_it_steps(env, trial=""):
    rng = np.random.default_rng(0)
    with closing(LeggedShard(env, 2, rng, True, env.built_task.in_trial(trial) if trial else None)) as shard:
        shard.reset(np.arange(2), env.randomization.draw(env.randomization.limits, 2, rng)[0])
        for _ in range(5):
            step = shard.step(rng.normal(0, 0.3, (2, env.spaces.actions.size)).astype(np.float32))
            assert step.observation.shape == (2, env.spaces.size) and np.isfinite(step.observation).all()
            assert np.isfinite(step.reward).all() and not step.ended.any()
        assert np.isfinite(list(shard.outcome(0).values())).all()
        assert shard.reset(np.array([1])).shape == (1, env.spaces.size)


@pytest.mark.parametrize("skill", WITHOUT_CLIPS)
@pytest.mark.parametrize("name", ["a1", "servo8"])
def test_it_steps_in_every_engine_and_in_every_trial(skill, name):
    robot = load_robot(name)
    env, task = describe(robot, "compiled", skill, adr="fixed"), skill(robot)
    assert env.spaces.mirror and not env.spaces.asymmetry
    for engine in ENGINES:
        assert_it_steps(replace(env, engine=engine))
    for trial in task.trials:
        assert_it_steps(replace(env, engine="mujoco"), trial)
        assert not unknown_figures(task.in_trial(trial))
    assert not unknown_figures(task)


@pytest.mark.parametrize("skill", [*WITHOUT_CLIPS, swaying])
def test_it_steps_with_a_calibration(skill):
    a1 = load_robot("a1")
    file = {"format": 1, "delay": 0.015, "joints": dict.fromkeys(a1.joint_names, JOINT | {"kp": 25, "kd": 0.6})}
    robot, physics, _ = calibrated(a1, file)
    env = describe(robot, "compiled", skill, physics=physics, adr="fixed", calibrated=True)
    for engine in ENGINES:
        assert_it_steps(replace(env, engine=engine))


def always(start):
    def reset(robot, count, rng):
        return Start(**{name: each.repeat(count, axis=0) for name, each in vars(start).items() if each is not None})

    return reset


def left_and_right(skill, robot, style):
    """What two robots observe whose start, ground, command, clock and actions are each other's mirror images."""
    task, rng, seen = skill(robot), np.random.default_rng(0), []
    pose, action = robot.default_pose + rng.uniform(-0.1, 0.1, (1, 12)), rng.uniform(-0.5, 0.5, (1, 12))
    exact = {name: replace(each, noise=0.0, bias=0.0) for name, each in task.sensors.items()}
    for side in (1, -1):
        angles = np.array([[0.05 * side, 0.03, 0.4 * side]])
        start = Start(pose, angles, np.array([[0.1, 0.2 * side, 0]]), position=np.zeros((1, 2)))
        ledge = Ground(
            {"ledge": lambda patch, side=side: 0.1 * (patch.x > 0.4) * (side * patch.y > 0.2)}, levels=1, size=3.0
        )
        changed = replace(task, reset=always(start), sensors=exact, ground=task.ground and ledge, curriculum=None)
        env = describe(robot, "mujoco", lambda _, changed=changed: changed)
        command = task.command.resting()
        command[:3] = (0.3, 0.2 * side, 0.5 * side) if task.command.moves else (0, 0, 0)
        command[3 : 3 + len(style)] = style
        with closing(LeggedShard(env.holding(command), 1, rng, evaluation=True)) as shard:
            shard.reset(np.arange(1))
            if task.command.moves:  # in full stride. Where left and right legs alternate, they do so half a cycle later
                control = shard.record["control"].copy()
                control[0, :2] = 0.1 + (side < 0) * (style[0] if style else 0.5), 1.0
                control[0, -len(command) :] = command
                shard.record.update(control=control)
            seen.append([shard.step(np.float32(action)).observation for _ in range(4)][-1])
        mirror = env.spaces.mirror
        pose, action = mirror.groups["joint_pos"](pose), mirror.action(action)
    return env.spaces, *seen


@pytest.mark.parametrize(
    ("skill", "style"),
    [
        *((each, ()) for each in (skills.climb, skills.climb_with_scan, skills.sprint, skills.get_up)),
        *((skills.change_gaits, style) for style in [(0.5, 0.5), (0.5, 0.0), (0.0, 0.5), (0.0, 0.0)]),
    ],
)
def test_a_mirrored_robot_observes_what_the_mirror_says(skill, style):
    spaces, left, right = left_and_right(skill, load_robot("a1"), style)
    expected = spaces.mirror.of_inputs(spaces.groups)(left)
    for group, at in spaces.slices().items():  # the robot itself is not quite symmetric
        np.testing.assert_allclose(
            right[:, at], expected[:, at], atol=0.1 * np.abs(left[:, at]).max() + 1e-3, err_msg=group
        )
    for group in {"joint_pos", "gyro", "ground", "height_scan"} & set(spaces.groups):
        assert np.abs(right - left)[:, spaces.slices()[group]].max() > 0.01
