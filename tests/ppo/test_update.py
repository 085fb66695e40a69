"""The compiled update, against the same steps taken one by one, and what goes into it."""

from dataclasses import replace

import numpy as np
import pytest

from models.actions import Continuous
from models.actor import new_actor
from models.backends.ops import NUMPY
from models.critic import Critic
from models.errors import NonFiniteError
from models.networks import Mlp
from models.normalizer import Moments
from models.spaces import Spaces
from models.symmetry import Flip, Mirror, symmetrized
from models.training.descent import Descent
from models.training.exchange import Exchange
from models.training.on_gpu import GpuDescent
from ppo import on_gpu
from ppo.advantages import Values, advantages_and_returns
from ppo.algorithm import descent_for
from runtime.workers.rollouts import Rollout, as_sequences

MIRROR = Mirror({"x": Flip.of([1, 0, 2], [1, 1, -1])}, Flip.of([1, 0], [-1, -1]))
SPACES = Spaces({"x": 3}, Continuous.within(-np.ones(2), np.ones(2)), mirror=MIRROR)
HYPERPARAMETERS = {"learning_rate": 0.01, "clip": 0.2, "entropy": 0.1, "max_grad_norm": 1e9}
HYPERPARAMETERS |= {
    f"{name}_{part}": x for name in ("actor", "critic", "outcome") for part, x in (("mean", 0), ("gain", 1))
}
ROWS = 16


def prepared(symmetric=False):
    rng = np.random.default_rng(0)
    actor = new_actor(SPACES, Mlp((4,)), SPACES.groups, rng, -0.3).with_symmetry(SPACES, symmetric)
    actor = replace(actor, critic=Critic.new(SPACES, Mlp((4,)), rng, symmetric))
    sizes = {"observation": 3, "sample": 2, "outcome": 2}
    batch = {name: rng.standard_normal((ROWS, 1, size), np.float32) for name, size in sizes.items()}
    batch["log_prob"] = log_prob(actor, actor.weights, batch)[:, None].astype(np.float32)
    return actor, batch | {"state": np.zeros((ROWS, 0), np.float32), "carry": np.ones((ROWS, 1, 1), np.float32)}


def log_prob(actor, weights, batch):
    head, _ = actor.network(NUMPY, weights, batch["observation"][:, 0], None)
    return actor.actions.log_prob(NUMPY, weights, head, batch["sample"][:, 0])


def updated(actor, batch, minibatches, frozen=(), hyperparameters=HYPERPARAMETERS):
    return descent_for(actor, SPACES, frozen)(
        [actor.weights, actor.critic.weights], None, [batch], minibatches[:, :, None], hyperparameters
    )


def test_it_equals_textbook_ppo_with_finite_differences_and_adam():
    actor, batch = prepared()
    minibatches = np.stack([np.random.default_rng(k).permutation(ROWS).reshape(2, -1) for k in range(6)])
    weights = [{name: np.float64(w) for name, w in each.items()} for each in (actor.weights, actor.critic.weights)]
    slots = [(array, index) for each in weights for array in each.values() for index in np.ndindex(array.shape)]

    def loss(rows):
        ratio, advantage = np.exp(log_prob(actor, weights[0], rows) - rows["log_prob"][:, 0]), rows["outcome"][:, 0, :1]
        value = actor.critic.standard_value(NUMPY, weights[1], rows["observation"][:, 0])
        surrogate = np.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage).mean()
        return -surrogate + 0.5 * np.mean((value - rows["outcome"][:, 0, 1:]) ** 2) - 0.1 * weights[0]["log_std"].sum()

    mean, square = np.zeros((2, len(slots)))
    for step, chosen in enumerate(minibatches.reshape(12, -1), start=1):
        rows, gradient = {name: column[chosen] for name, column in batch.items()}, np.zeros(len(slots))
        here = loss(rows)
        for k, (array, index) in enumerate(slots):
            array[index] += 1e-7
            gradient[k] = (loss(rows) - here) / 1e-7
            array[index] -= 1e-7
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        for (array, index), change in zip(
            slots, mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-5), strict=True
        ):
            array[index] -= 0.01 * change

    ours, _, metrics = updated(actor, batch, minibatches)
    assert metrics["clipped_share"] > 0
    for got, expected in zip(ours, weights, strict=True):
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], atol=2e-4, err_msg=name)


def test_symmetry_equals_training_on_every_sample_and_its_mirror_image():
    actor, batch = prepared(symmetric=True)
    flips = {"observation": MIRROR.groups["x"], "sample": MIRROR.action}
    doubled = {name: np.concatenate([x, np.float32(flips.get(name, np.copy)(x))]) for name, x in batch.items()}
    free = replace(actor, symmetric=False, critic=replace(actor.critic, symmetric=False))
    held, _, _ = updated(actor, batch, np.tile(np.arange(ROWS), (3, 1, 1)))
    augmented, _, _ = updated(free, doubled, np.tile(np.arange(2 * ROWS), (3, 1, 1)))
    for got, expected in zip(held, augmented, strict=True):
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], atol=1e-4, err_msg=name)
    for name, array in symmetrized(held[0], actor.flips(SPACES)).items():
        np.testing.assert_allclose(array, held[0][name], atol=1e-7)


def test_frozen_parts_stay_bit_for_bit_and_a_diverged_update_is_refused():
    actor, batch = prepared()
    update = descent_for(actor, SPACES, actor.weights_of(["layers/0", "log_std"]))
    arguments = ([actor.weights, actor.critic.weights], None, [batch], np.arange(ROWS).reshape(1, 2, 1, -1))
    (weights, _), _, _ = update(*arguments, HYPERPARAMETERS)
    assert [name for name in weights if (weights[name] != actor.weights[name]).any()] == ["layers/1/w", "layers/1/b"]
    with pytest.raises(NonFiniteError, match="thrown away"):
        update(*arguments, HYPERPARAMETERS | {"learning_rate": np.inf})


def rollout(base, truncated, cut):
    """Of one environment over 4 steps, whose observations count up from `base`."""
    return Rollout(
        version=0, observation=base + np.arange(5.0).reshape(5, 1, 1), records={},
        state=base + np.arange(2.0).reshape(2, 1, 1),
        reward=np.zeros((4, 1)), terminated=np.zeros((4, 1), bool), truncated=np.arange(4)[:, None] == truncated,
        cut_observation=np.array([[cut]]), outcomes=[], tests=None, oldest_running=0, terms={},
    )  # fmt: skip


class Identity:
    def value(self, observations):
        return observations[:, 0]


def test_a_time_limit_gets_the_value_of_its_true_last_observation():
    given = {"gamma": 1, "gae_lambda": 0}
    found = advantages_and_returns(Identity.value, Identity(), rollout(0, 2, 70.0), given)
    assert found[:, 0].T.tolist() == [[1, 1, 68, 1], [1, 2, 70, 4]]


def test_sequences_keep_their_steps_states_and_borders_together():
    one, other = rollout(0, 2, 0.0), rollout(10, 1, 0.0)
    names = ("state", "reward", "terminated", "truncated")
    both = replace(one, **{name: np.hstack([getattr(one, name), getattr(other, name)]) for name in names})
    batch = as_sequences(both, {"x": np.array([[0, 10], [1, 11], [2, 12], [3, 13]])})
    assert batch["x"][..., 0].tolist() == [[0, 1], [10, 11], [2, 3], [12, 13]]
    assert batch["state"][:, 0].tolist() == [0, 10, 1, 11]
    assert batch["carry"][..., 0].tolist() == [[1, 1], [1, 0], [0, 1], [1, 1]]


def test_shards_make_the_update_of_their_rows_together():
    actor, batch = prepared()
    halves = [{name: column[part] for name, column in batch.items()} for part in (slice(8), slice(8, None))]
    whole, *_ = updated(actor, batch, np.tile(np.arange(ROWS), (3, 1, 1)))
    arguments = [actor.weights, actor.critic.weights], None, halves, np.tile(np.arange(8), (3, 1, 2, 1))
    sharded, *_ = descent_for(actor, SPACES, ())(*arguments, HYPERPARAMETERS, Exchange(2, (0, 1)))
    for got, expected in zip(sharded, whole, strict=True):
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("shards", [1, 2])
def test_the_descent_for_a_gpu_equals_the_usual_one(shards):
    actor, batch = prepared(symmetric=True)
    minibatches = np.random.default_rng(0).integers(ROWS, size=(3, 2, shards, 8))
    arguments = [actor.weights, actor.critic.weights], None, [batch] * shards, minibatches, HYPERPARAMETERS
    (usual, _, metrics), (found, _, found_metrics) = (
        descent_for(actor, SPACES, ["layers/0/b"], False, "muon", kind)(*arguments, Exchange(shards, range(shards)))
        for kind in (Descent, GpuDescent)
    )
    assert found_metrics == pytest.approx(metrics, abs=1e-4)
    for got, expected in zip(found, usual, strict=True):
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], atol=1e-4, err_msg=name)


def test_the_advantages_for_a_gpu_equal_the_usual_ones():
    rng, given = np.random.default_rng(0), {"gamma": 0.9, "gae_lambda": 0.8}
    critic = prepared()[0].critic.with_returns(Moments.of(rng.normal(20, 3, (100, 1))))
    seen, results, ends = rng.standard_normal((7, 9, 3), np.float32), rng.normal(size=(6, 9, 3)), rng.random((6, 9))
    steps = {"observation": seen, "reward": ends, "terminated": ends < 0.2, "truncated": ends > 0.8}
    steps = replace(rollout(0, 2, 0.0), **steps, cut_observation=results)
    usual = advantages_and_returns(Values(), critic, replace(steps, cut_observation=results[steps.truncated]), given)
    np.testing.assert_allclose(on_gpu.advantages_and_returns(critic, steps, given), usual, atol=1e-4)


def test_the_kl_and_the_clipped_share_are_from_the_policy_that_acted():
    actor, batch = prepared()
    batch["log_prob"] -= np.log(np.float32([2, 0.5, 1, 1.1] * 4))[:, None, None]
    metrics = updated(actor, batch, np.arange(ROWS).reshape(1, 1, -1))[2]
    assert (metrics["kl"], metrics["clipped_share"]) == pytest.approx(((0.5 + 0.1 - np.log(1.1)) / 4, 0.5), abs=1e-5)


def test_a_critic_for_another_discount_scales_its_values_and_lets_new_returns_take_over():
    rng, spaces = np.random.default_rng(0), Spaces({"x": 3}, Continuous.within(-np.ones(1), np.ones(1)))
    critic = (
        Critic.new(spaces, Mlp((4,)), rng).discounting(0.95).with_returns(Moments.of(rng.normal(20, 1, (100_000, 1))))
    )
    seen = rng.standard_normal((5, 3), np.float32)
    farther = critic.discounting(0.98)
    np.testing.assert_allclose(farther.value(seen), 2.5 * critic.value(seen), rtol=1e-5)
    np.testing.assert_allclose(Values()(farther, seen), farther.value(seen), rtol=1e-5)
    assert farther.with_returns(Moments.of(rng.normal(45, 6, (2000, 1)))).returns.std == pytest.approx(6, rel=0.05)
    assert critic.discounting(0.95).returns.count == 100_000
