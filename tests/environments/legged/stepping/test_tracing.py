"""The step as machine code, held to the same step in NumPy."""

import inspect
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from environments import skills
from environments.legged.build import describe
from environments.legged.stepping.shard import LeggedShard
from environments.physics.state import Motion
from environments.robots.load import load_robot
from environments.skills import climbing, gaits, getting_up, sprinting
from environments.tasks import Reward, sensors, terms, walk
from nodes.checks import warn_of_untraced_terms
from runtime.workers.episodes import Episodes
from tests.environments.motions.made import WITHOUT_CLIPS, swaying
from trotline_tracer.jit import Jit
from trotline_tracer.record import LaneRecord

A1 = load_robot("a1")
BUILT_IN = {
    f"{module.__name__}.{name}": term
    for module in (terms, climbing, gaits, getting_up, sprinting)
    for name, term in inspect.getmembers(module, inspect.isfunction)
    if not name.startswith("_") and list(inspect.signature(term).parameters) == ["s"]
} | {
    "scan": sensors.height_scan([-0.2, 0.3], [-0.1, 0.1]).term,
    "switches": sensors.foot_switches().term,
    "accelerometer": sensors.accelerometer().term,
    **{f"bodies.{name}": lambda s, name=name: getattr(s.bodies, name) for name in ("rotation", "velocity")},
}


def started(env, count=24, evaluation=True):
    shard = LeggedShard(env, count, rng := np.random.default_rng(0), evaluation)
    shard.reset(np.arange(count), env.randomization and env.randomization.draw(env.randomization.limits, count, rng)[0])
    return shard


@cache
def terms_on_a_rough_slope():
    shard = started(describe(A1, "compiled", walk, physics={"slope": 0.2, "roughness": 0.05}))
    record = LaneRecord(24, shard.record.lanes, shard.record.fields)
    record.update(**{f"old/{name}": value for name, value in vars(shard.simulator.motion).items()})

    def every_term(s, action, lift):
        state = replace(
            shard.task_step.state(s), previous=Motion.of(s, "old/"), action=action, lift=lift, at_start=False
        )
        return {name: term(state) for name, term in BUILT_IN.items()}

    return shard, record, every_term, Jit(record, every_term)


@settings(derandomize=True, max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 1.0, 4.0]), st.integers(1, 12))
def test_every_built_in_term_equals_numpy(seed, wildness, steps):
    (shard, record, every_term, jit), rng = terms_on_a_rough_slope(), np.random.default_rng(seed)
    for _ in range(steps):
        record.update(**{f"old/{name}": value for name, value in vars(shard.simulator.motion).items()})
        shard.step(np.float32(wildness * rng.standard_normal((24, 12))))
    record.update(**{name: shard.record[name] for name in shard.record.fields})
    arrays = np.float32(rng.standard_normal((24, 12))), np.float32(np.maximum(rng.uniform(-1, 1, (24, 4)), 0))
    expected, found = every_term(record, *arrays), jit(*arrays)
    assert len(expected) > 59
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=2e-4, atol=2e-4, err_msg=name)


@pytest.mark.parametrize(
    ("robot", "task"), [("a1", walk), ("servo8", walk), *(("a1", skill) for skill in (*WITHOUT_CLIPS, swaying))]
)
def test_the_whole_traced_step_equals_the_step_in_numpy(robot, task):
    """Each step begins from the same state, so that the two cannot drift apart."""

    def eventful(robot):
        made = task(robot)
        return replace(made, command=replace(made.command, seconds=(0.04, 0.2)), seconds=0.2)

    env = describe(load_robot(robot), "compiled", eventful, physics={"push_interval": 0.1}, adr="fixed")
    traced, plain, rng = started(env, evaluation=False), started(env, evaluation=False), np.random.default_rng(1)
    plain._run = partial(plain.task_step, plain.record)
    assert traced.untraceable() == {}
    on_edges = 0  # where rounding decides whether a contact is made in this physics step or the next
    for _ in range(12):
        plain.record.buffer[:] = traced.record.buffer
        plain.record.changed()
        actions = np.float32(rng.normal(0, 0.5, (24, env.spaces.actions.size)))
        found, expected = traced.step(actions), plain.step(actions)
        alike = np.isclose(traced.record["joint_vel"], plain.record["joint_vel"], atol=5e-3).all(axis=1)
        on_edges += (~alike).sum()
        assert on_edges <= 1
        np.testing.assert_allclose(found.observation[alike], expected.observation[alike], atol=5e-3)
        np.testing.assert_allclose(found.reward[alike], expected.reward[alike], atol=5e-3)
        assert (found.ended == expected.ended).all()
        np.testing.assert_allclose(traced.record["totals"][alike], plain.record["totals"][alike], rtol=1e-3, atol=1e-2)


class Remembering:
    def __init__(self, function, only_the_first=False):
        self.function, self.only_the_first, self.before = function, only_the_first, np.zeros(0)

    def __call__(self, s):
        now = s.motion.height
        before = self.before if self.before.shape == now.shape else now
        self.before = before if self.only_the_first else now
        return self.function(now, before)


def branching(s):
    return s.motion.height if s.motion.height.min() < 0.1 else -s.motion.height


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        (branching, "branches on the state"),
        (lambda s: s.motion.height - s.motion.height.mean(), "depends on the others"),
        (lambda s: np.arange(len(s.command)) * 1.0, "depends on the others"),
        (lambda s: np.random.default_rng().random(len(s.command)), "must draw numbers or keep a memory"),
        (lambda s, calls=[]: np.full(len(s.command), float(calls.append(0) or len(calls))), "keep a memory"),
        (Remembering(np.subtract), "keep a memory"),
        (Remembering(np.subtract, only_the_first=True), "keep a memory"),
        (lambda s: np.where(s.time > 2, s.motion.height - s.motion.height.mean(), 0), "depends on the others"),
        (lambda s: np.squeeze(s.motion.position[:, 2:]), "for 1 robot it gives the shape ()"),
        (lambda s: np.arange(11.0)[(10 * s.level).astype(int)], "on symbols it raises"),
        (lambda s: np.arange(2.0)[s.motion.height.astype(int)], "on sample states it raises IndexError"),
        (lambda s: np.linalg.det(s.motion.rotation), "on symbols it raises"),
    ],
)
def test_a_term_that_cannot_be_traced_is_named_with_its_cost_and_runs_in_numpy(term, reason, capsys):
    env = describe(A1, "compiled", lambda robot: replace(walk(robot), rewards={"mine": Reward(term, 2.0)}))
    warn_of_untraced_terms(env)
    said = capsys.readouterr().err
    assert "the reward mine" in said and reason in said and "times as long" in said
    step = (shard := started(env)).step(np.zeros((24, 12), np.float32))
    if "memory" not in reason:
        np.testing.assert_allclose(step.terms["mine"], 2 * term(shard.resting_state()), atol=1e-6)


def test_nothing_is_said_of_a_users_term_that_is_traced(capsys):
    mine = Reward(lambda s: np.exp(-np.linalg.norm(s.bodies.position[:, 3] - s.origin, axis=1)), 1.0)
    warn_of_untraced_terms(describe(A1, "compiled", lambda robot: replace(walk(robot), rewards={"mine": mine})))
    assert capsys.readouterr().err == ""


def test_nans_are_replaced_as_numpy_does():
    mine = Reward(lambda s: np.nan_to_num(np.sqrt(0.01 - s.time), nan=7.0), 1.0)
    shard = started(describe(A1, "compiled", lambda robot: replace(walk(robot), rewards={"mine": mine})))
    assert shard.untraceable() == {} and (shard.step(np.zeros((24, 12), np.float32)).reward == 7).all()


def test_rounding_at_the_edge_of_a_stair_does_not_make_a_term_untraceable():
    env = describe(A1, "compiled", skills.climb_with_scan)
    for seed in range(12):
        (shard := LeggedShard(env, 128, np.random.default_rng(seed), True)).reset(np.arange(128))
        assert shard.untraceable() == {}


def test_new_weights_reach_the_compiled_step_even_from_zero():
    env = describe(A1, "compiled", walk, rewards={"alive": 0.0})
    shard, actions = started(env), np.zeros((24, 12), np.float32)
    assert "alive" not in shard.step(actions).terms
    for weight in (0.5, 2.0):
        shard.retune(env.retuned("rewards.alive", weight))
        assert (shard.step(actions).terms["alive"] == weight).all()


def test_an_episode_from_the_pool_is_whole_and_is_used_once():
    env = describe(
        A1, "compiled", lambda robot: replace(walk(robot), seconds=9.0), adr="fixed", limits={"roughness": (0, 0.05)}
    )
    episodes, seen = Episodes(env, 64, np.random.default_rng(0), evaluation=False), []
    shard, slices = episodes.shard, env.spaces.slices()
    for _ in range(5):
        episodes.step(np.ones((64, 12), np.float32))
    for first in range(0, 60, 6):  # the pool of 16 runs out in the middle of some
        observation = episodes._reset(rows := np.arange(first, first + 6))
        s = shard.record.rows(rows)
        np.testing.assert_allclose(observation[:, slices["physics"]], s["drawn"])
        np.testing.assert_allclose(s["payload"], shard.simulator.physics["payload"][rows], rtol=1e-6)
        assert not s["steps"].any() and not s["control"].any()
        assert (s["foot_contact"].any(axis=1) != s["is_lifted"]).all()
        ground = shard.simulator.terrain.height_in(s, s["position"][:, None])[:, 0]
        np.testing.assert_allclose(s["height"], s["position"][:, 2] - ground, atol=1e-6)
        seen += shard.simulator.physics["link_mass"][rows].tolist()
    assert len(set(seen)) == 60 and len(set(shard.record["noise_key"])) == 64
