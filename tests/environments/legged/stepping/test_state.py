"""What a term can know: the time, the bodies, a foot's own force, and the task's variables. In every engine."""

from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from environments.legged.build import describe
from environments.legged.stepping.shard import LeggedShard
from environments.physics.parameters import ENGINES
from environments.robots.load import load_robot
from environments.tasks import Accumulator, Direct, Reward, Start, Variable, fallen_start, standing_start, walk
from models.errors import InputError

A1 = load_robot("a1")
STILL = np.zeros((2, 12), np.float32)
EVERY_ENGINE = pytest.mark.parametrize("engine", ENGINES)


def played(engine, steps, actions=STILL, physics=None, **changes):
    """Each step, the observations by group at the start and after each, and the last state."""
    env = describe(A1, engine, lambda robot: replace(walk(robot), **{"mirror": None} | changes), physics=physics)
    with closing(LeggedShard(env.holding((0, 0, 0)), 2, np.random.default_rng(0), True)) as shard:
        first = shard.reset(np.arange(2))
        assert shard.untraceable() == {}
        made = [shard.step(actions) for _ in range(steps)]
        seen = np.array([first, *(step.observation for step in made)])
        return made, {name: seen[:, 0, at] for name, at in env.spaces.slices().items()}, shard.resting_state()


def dropped(robot, count, rng):
    pose, still = np.tile(robot.default_pose, (count, 1)), np.zeros((count, 3))
    return Start(pose, still, still, drop=np.full(count, 0.1))


def air_time(s):
    return np.where(s.motion.foot_contact, 0.0, s.variables["air_time"] + s.dt)


def long_steps(s):
    lands = s.motion.foot_contact & ~s.previous.foot_contact
    return (s.variables["air_time"] * lands).sum(axis=1)


@EVERY_ENGINE
def test_air_time_pays_for_the_fall_once_as_the_feet_land(engine):
    variables, rewards = {"air_time": Variable(np.zeros(4), air_time)}, {"long_steps": Reward(long_steps, 1.0)}
    observations = {"air": lambda s: s.variables["air_time"], "time": lambda s: s.time[:, None]}
    made, seen, _ = played(engine, 9, reset=dropped, variables=variables, rewards=rewards, observations=observations)
    paid = [step.reward[0] for step in made]  # a fall of 0.1 m takes 0.143 s, and the last 1.5 mm count as contact
    assert sum(paid) == pytest.approx(4 * 0.12, abs=1e-5) and np.argmax(paid) == 6
    assert seen["air"][:8, 0] == pytest.approx([0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0], abs=1e-6)
    assert seen["time"][:, 0] == pytest.approx(0.02 * np.arange(10))


@EVERY_ENGINE
def test_accumulators_see_every_physics_step(engine):
    def sinking(s):
        return -s.motion.velocity[:, 2]

    def touchdown(s):
        lands = s.motion.foot_contact & ~s.previous.foot_contact
        return -s.previous.foot_velocity[..., 2] * lands

    variables = {reduce: Accumulator(sinking, reduce) for reduce in ("min", "mean", "max", "sum")}
    variables |= {"late": Accumulator(lambda s: s.time + s.dt, "min"), "touchdown": Accumulator(touchdown, "max")}
    observations = {name: lambda s, name=name: s.variables[name].reshape(len(s.command), -1) for name in variables}
    _, seen, _ = played(engine, 8, reset=dropped, variables=variables, observations=observations)
    in_the_second = [seen[name][2, 0] for name in ("min", "mean", "max", "sum")]
    assert in_the_second == pytest.approx(9.81 * 0.005 * np.array([5, 6.5, 8, 26]), rel=2e-3)
    assert seen["late"][:3, 0] == pytest.approx([0, 0.01, 0.03])
    assert seen["touchdown"].sum(axis=0) == pytest.approx((2 * 9.81 * 0.1) ** 0.5, abs=0.1)


@pytest.mark.parametrize("engine", ["compiled", "mujoco"])
def test_watching_the_physics_steps_changes_none_of_them(engine):
    actions, physics = (
        np.float32(np.tile(np.linspace(-1, 1, 12), (2, 1))),
        {"delay": 0.015, "push": 0.5, "push_interval": 0.1},
    )
    watched, plain = (
        played(engine, 9, actions, physics, variables=each)[2] for each in ({"x": Accumulator(lambda s: s.time)}, {})
    )
    for name, value in vars(plain.motion).items():
        np.testing.assert_allclose(getattr(watched.motion, name), value, atol=1e-4, err_msg=name)


def test_a_reset_fills_variables_for_each_robot_and_the_others_start_as_declared():
    def with_goals(robot, count, rng):
        return replace(standing_start(robot, count, rng), variables={"goal": np.arange(2.0 * count).reshape(-1, 2)})

    variables = {
        "goal": Variable((0, 0)),
        "left": Variable(5, lambda s: s.variables["left"] - s.variables["goal"][:, 1]),
    }
    state = played("compiled", 3, reset=with_goals, variables=variables)[2]
    assert state.variables["goal"].tolist() == [[0, 1], [2, 3]] and state.variables["left"].tolist() == [2, -4]


@pytest.mark.parametrize(
    ("variables", "given", "message"),
    [
        ({"x": 3.0}, None, "must be a Variable"),
        ({"x": Accumulator(lambda s: s.time, "last")}, None, "reduction"),
        (
            {"x": Variable(0.0, lambda s: s.motion.velocity)},
            None,
            r"x gets the shape \(2, 3\) for 2 robots, not \(2,\)",
        ),
        ({"x": Variable((0, 0))}, {"x": np.zeros(2)}, r"gives x the shape \(2,\) for 2 robots, not \(2, 2\)"),
        ({"x": Accumulator(lambda s: s.variables["x"])}, None, "accumulator x reads 'x'"),
        ({"x": Variable()}, {"y": np.zeros(2)}, "variable.*y"),
    ],
)
def test_a_malformed_variable_is_refused_by_name(variables, given, message):
    def reset(robot, count, rng):
        return replace(standing_start(robot, count, rng), variables=given)

    with pytest.raises(InputError, match=message):
        describe(A1, "compiled", lambda robot: replace(walk(robot), variables=variables, reset=reset))


@EVERY_ENGINE
def test_a_variable_is_a_number_even_where_its_update_gives_a_truth(engine):
    variables = {"late": Variable(0, lambda s: s.time > 0.03)}
    seen = played(engine, 2, variables=variables, observations={"x": lambda s: -s.variables["late"][:, None]})[1]
    assert seen["x"].ravel().tolist() == [0, 0, -1]


def test_bodies_are_where_mujoco_has_them_and_move_as_fast():
    env = describe(A1, "mujoco", lambda robot: replace(walk(robot), reset=fallen_start))
    with closing(LeggedShard(env, 1, rng := np.random.default_rng(0), True)) as shard:
        shard.reset(np.arange(1))
        for _ in range(5):
            shard.step(np.float32(rng.normal(0, 2, (1, 12))))
        bodies, world, motion = shard.resting_state().bodies, shard.simulator.backend.worlds[0], np.zeros(6)
        mujoco.mj_forward(world.model, world.data)
        for body in range(13):
            mujoco.mj_objectVelocity(world.model, world.data, mujoco.mjtObj.mjOBJ_XBODY, body + 1, motion, 0)
            ours = [bodies.position, bodies.rotation, bodies.angular_velocity, bodies.velocity]
            theirs = [world.data.xpos[body + 1], world.data.xmat[body + 1], motion]
            np.testing.assert_allclose(
                np.hstack([each[0, body].ravel() for each in ours]), np.hstack(theirs), atol=1e-6
            )
    assert np.abs(bodies.velocity).max() > 0.5


@EVERY_ENGINE
def test_a_standing_robot_is_on_its_soles_and_a_kneeling_one_on_its_shins(engine):
    def kneeling(robot, count, rng):
        return Start(np.tile([0.0, 0.0, -2.4], (count, 4)), np.zeros((count, 3)), np.zeros((count, 3)))

    def upward(name):
        return lambda s: getattr(s, name)[..., 2].sum(axis=1, keepdims=True) / (9.81 * A1.mass)

    observations = {name: upward(name) for name in ("sole_force", "shin_force", "foot_force")}
    standing = played(engine, 50, observations=observations)[1]
    assert [standing[name][-1, 0] for name in observations] == pytest.approx([1, 0, 1], abs=0.05)
    actions = np.float32(np.tile((kneeling(A1, 1, None).joint_pos - A1.default_pose) / A1.gait.action_scale, (2, 1)))
    knelt = played(engine, 50, actions, reset=kneeling, observations=observations, controller=Direct())[1]
    assert knelt["sole_force"][-1] == 0 and knelt["shin_force"][-1] == knelt["foot_force"][-1] > 0.2
