"""The GPU's collector and learner, held to the usual ones. Without a card, JAX runs them on the CPU.

On a machine that has one: TEST_GPU=0 pytest tests/runtime/workers/test_on_gpu.py
"""

import os
import subprocess
from dataclasses import replace
from importlib.metadata import files

import numpy as np
import pytest

from environments.adr import UNIFORM
from environments.legged.build import describe
from environments.legged.stepping.pooled import PooledStep
from environments.robots.load import load_robot
from environments.skills import climb
from environments.tasks import Reward, walk
from models.actor import new_actor, visible_groups
from models.backends.jax_ops import jax
from models.errors import InputError, NonFiniteError
from models.networks import Mlp
from runtime.learning import devices
from runtime.workers import on_gpu
from runtime.workers.behaviour import Sampling
from runtime.workers.on_gpu import GpuCollector
from runtime.workers.rollouts import BatchShape
from trotline_tracer import cuda, cuda_driver
from trotline_tracer.cuda_driver import Card, DriverError
from trotline_tracer.in_jax import InJax
from trotline_tracer.jit import Jit, Trace

A1, ROBOTS = load_robot("a1"), 64


def brief(robot):
    return replace(walk(robot), seconds=0.4)


def pooled(task):
    env, rng = describe(A1, "compiled", task, adr="fixed"), np.random.default_rng(0)
    step = PooledStep(env, ROBOTS, ROBOTS, rng)
    return step, step.renew(env.randomization.draw(env.randomization.limits, ROBOTS, rng)[0]), rng


def collector_and_behaviour(env, seed=0):
    rng = np.random.default_rng(0)
    actor = new_actor(env.spaces, Mlp((16,), "elu"), visible_groups(env.spaces, True), rng, -2.0)
    collector = GpuCollector(env, BatchShape(1, ROBOTS, 16), np.random.default_rng(seed), UNIFORM, 0)
    return collector, Sampling(actor, 0.0, ROBOTS)


@pytest.fixture(autouse=True)
def platform(monkeypatch):
    monkeypatch.setattr(on_gpu, "PLATFORM", jax.default_backend())


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not os.environ.get("TEST_GPU"):
        pytest.skip("it needs an NVIDIA card: set TEST_GPU to its number")
    return jax.local_devices(backend=request.param)[0]


def test_the_kernel_inside_jax_steps_and_resets_as_the_usual_step_does(device):
    step, places, rng = pooled(brief)
    kernel, usual = InJax(step.trace(), ROBOTS, device), Jit(step.shard.record, step.shard.task_step)
    record, run, ends = step.shard.record, jax.jit(kernel), np.ones(ROBOTS, np.float32)
    record.buffer[:] = step.robots(places, rng)[0].buffer
    for number in range(1, 11):
        action = np.float32(0.3 * rng.standard_normal((ROBOTS, 12)))
        state, found = jax.device_get(run(kernel.state_of(record.buffer), kernel.lookups, action, ends))
        for name, expected in usual(action, None, ends).items():
            assert np.isclose(found[name], expected, rtol=1e-3, atol=1e-3).mean() > 0.999, (name, number)
        assert found["truncated"].all() == (number == 10)
    starts = step.pool[found["place"].astype(int)]
    np.testing.assert_array_equal(found["next_observation"], starts[:, -found["observation"].shape[1] :])
    record.buffer[:] = kernel.buffer_of(state)
    record.changed()
    assert not record["steps"].any() and len(np.unique(found["place"])) > ROBOTS // 2


def test_the_ptx_of_a_whole_step_on_stairs_assembles(tmp_path):
    (tmp_path / "step.ptx").write_bytes(cuda.ptx(pooled(climb)[0].trace().program))
    try:
        (ptxas,) = (each.locate() for each in files("nvidia-cuda-nvcc-cu12") if each.name == "ptxas")
    except ImportError:
        pytest.skip("NVIDIA's assembler is not installed")
    subprocess.run([ptxas, "-O0", f"-arch={cuda.ARCHITECTURE}", "step.ptx", "-o", "step"], cwd=tmp_path, check=True)
    assert (tmp_path / "step").read_bytes().startswith(b"\x7fELF")


def test_rollouts_join_up_and_report_every_episode_and_follow_the_seed():
    env = describe(A1, "compiled", brief)
    collector, behaviour = collector_and_behaviour(env)
    rollouts = [collector.collect(behaviour, version) for version in range(4)]
    rewards, ended = (np.concatenate([getattr(each, name) for each in rollouts]) for name in ("reward", "truncated"))
    assert np.flatnonzero(ended.any(axis=1)).tolist() == [19, 39, 59]
    np.testing.assert_array_equal(rollouts[0].observation[-1], rollouts[1].observation[0])
    reported = np.concatenate([each.outcomes.values("return") for each in rollouts])  # each is a rollout late
    np.testing.assert_allclose(reported, rewards[:40].reshape(2, 20, ROBOTS).sum(axis=1).ravel(), rtol=1e-5)
    first = rollouts[0]
    act = behaviour.bind(env.spaces, np.random.default_rng(0))
    mean = np.mean([act(np.asarray(first.observation[3]), behaviour.start(ROBOTS))[0] for _ in range(200)], axis=0)
    assert np.std(first.records["sample"][3] - mean) == pytest.approx(np.exp(-2.0), rel=0.1)
    np.testing.assert_array_equal(collector_and_behaviour(env)[0].collect(behaviour, 0).reward, first.reward)


def test_a_start_that_is_taken_many_times_is_one_boundary_test(monkeypatch):
    monkeypatch.setattr(on_gpu, "POOL", 8)
    monkeypatch.setattr(on_gpu, "RENEWED", 2)
    collector, behaviour = collector_and_behaviour(describe(A1, "compiled", brief, adr=True))
    rollouts = [collector.collect(replace(behaviour, test_prob=1.0), version) for version in range(5)]
    assert sum(len(each.outcomes) for each in rollouts) == 6 * ROBOTS
    assert 8 < sum(len(each.tests) for each in rollouts) <= 8 + 3 * 2


def test_a_card_that_jax_cannot_open_is_an_error_and_not_a_slow_run(monkeypatch):
    monkeypatch.setattr(on_gpu, "PLATFORM", "absent")
    with pytest.raises(InputError, match="JAX cannot use the GPU"):
        collector_and_behaviour(describe(A1, "compiled", brief))


def test_a_remainder_divides_exactly_on_a_card_too():
    trace = Trace(pooled(brief)[0].shard.record, lambda s: {"phase": s["steps"] % 41}, ())
    assert b"div.rn" in cuda.ptx(trace.program)


def test_a_reward_that_is_not_finite_is_named():
    def broken(robot):
        return replace(
            task := brief(robot), rewards=task.rewards | {"odd": Reward(lambda s: np.log(0.1 - s.time), 1.0)}
        )

    collector, behaviour = collector_and_behaviour(describe(A1, "compiled", broken))
    with pytest.raises(NonFiniteError, match="its term odd"):
        collector.collect(behaviour, 0)


@pytest.mark.parametrize(
    ("card", "plugin", "cause"),
    [
        (None, "jax-cuda12-plugin", "shows no card"),
        (Card("T4", 16, (7, 5), (12, 4)), "", r'pip install ".[cuda]"'),
        (Card("T4", 16, (7, 5), (11, 8)), "jax-cuda12-plugin", "runs CUDA 11.8, and JAX needs 12. Install a newer"),
        (Card("K80", 12, (3, 7), (12, 0)), "jax-cuda12-plugin", "K80 is too old"),
        (Card("T4", 16, (7, 5), (12, 4)), "jax-cuda12-plugin", ""),
    ],
)
def test_a_card_that_cannot_be_used_gives_the_cause(card, plugin, cause, monkeypatch):
    monkeypatch.setattr(cuda_driver, "cards", lambda: [card] if card else [])
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [name] if name == plugin else [])
    cards, why = devices.usable_cards.__wrapped__()
    assert cause in why and bool(cards) == (not cause) == (not why)


def test_a_driver_that_fails_leaves_the_cpu(monkeypatch):
    def failing():
        raise DriverError("it is broken")

    monkeypatch.setattr(cuda_driver, "cards", failing)
    assert devices.usable_cards.__wrapped__() == ([], "it is broken")
