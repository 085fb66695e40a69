"""PPO (Schulman et al. 2017), from top to bottom: one update, and then its losses.

Every worker runs this on its own rollouts.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from models.actor import Actor
from models.backends.ops import LearningOps, Tensor
from models.critic import Critic
from models.normalizer import Moments, normalized
from models.spaces import Spaces
from models.training.descent import Descent, Optimiser, Tensors, Trainable
from models.training.exchange import Exchange
from models.training.unroll import unroll
from ppo import sde
from ppo.advantages import Values, advantages_and_returns
from ppo.settings import PPOSettings
from runtime.workers.behaviour import Behaviour, Sampling
from runtime.workers.rollouts import Rollout, as_sequences
from runtime.workers.update import Plan, Trained, Update, descent_kind

METRICS = ("policy_loss", "value_loss", "entropy", "kl", "clipped_share")


@dataclass(frozen=True)
class PPOUpdate(Update):
    plan: Plan
    settings: PPOSettings

    def behaviour(self, actor: Actor, epoch: int) -> Behaviour:
        if self.settings.sde_interval:
            return sde.SdeSampling(actor, self.settings.adr_test_prob, self.settings.sde_interval)
        return Sampling(actor, self.settings.adr_test_prob, self.plan.shape.shard_size)

    def compile(self, actor: Actor, on_gpu: bool = False) -> tuple[Callable, Descent]:
        s, plan = self.settings, self.plan
        descent = descent_for(actor, plan.spaces, plan.frozen, bool(s.sde_interval), s.optimiser, descent_kind(on_gpu))
        if on_gpu:
            from ppo import on_gpu as on_card  # late, since it loads JAX

            return on_card.advantages_and_returns, descent
        return partial(advantages_and_returns, Values()), descent

    def learn(
        self, compiled: tuple[Callable, Descent], trained: Trained, rollouts: Sequence[Rollout], exchange: Exchange
    ) -> tuple[Trained, dict[str, float]]:
        (advantages, descend), plan, spaces, actor = compiled, self.plan, self.plan.spaces, trained.actor
        given = self.settings.hyperparameters(spaces, trained.epoch / plan.epochs, trained.rate)
        assert isinstance(actor.critic, Critic)
        critic = actor.critic.discounting(given["gamma"])

        # 1. What the critic expected, and how much better than that each action did.
        outcomes = [advantages(critic, each, given) for each in rollouts]

        # 2. The whole batch's moments. Both networks read normalised inputs, and the critic's output is standardised.
        seen = plan.moments([each.observation[:-1] for each in rollouts], spaces.size, exchange)
        gained = plan.moments(outcomes, 2, exchange)
        critic = critic.with_returns(gained.of_columns([1])).observing(seen, spaces)
        # The actor must read its inputs as it did when it acted, unless it is new, and so all but ignores them.
        acting = actor if actor.normalizer.is_settled or actor.env_steps else plan.observing(actor, seen)
        given |= statistics(acting, critic, gained)

        # 3. A gradient step on the loss for each minibatch.
        batches = [
            as_sequences(each, {"observation": each.observation[:-1], **each.records, "outcome": outcome})
            for each, outcome in zip(rollouts, outcomes, strict=True)
        ]
        minibatches = plan.minibatches(trained.epoch, exchange.owns)
        (weights, critic_weights), optimiser, metrics = descend(
            [actor.weights, critic.weights], trained.optimiser, batches, minibatches, given, exchange
        )
        actor = replace(plan.observing(actor, seen), weights=weights, critic=replace(critic, weights=critic_weights))
        return self.concluded(replace(trained, actor=actor, optimiser=optimiser), metrics, gained, given)

    def concluded(
        self, trained: Trained, metrics: dict[str, float], gained: Moments, given: Mapping[str, Any]
    ) -> tuple[Trained, dict[str, float]]:
        """With the learning rate for the next update, and the scalars to log."""
        metrics["explained_variance"] = float(1 - gained.variance[0] / (gained.variance[1] + 1e-12))
        if "log_std" in trained.actor.weights:  # from the entropy, which holds for state-dependent noise too
            spread = math.exp(metrics["entropy"] / trained.actor.actions.size)
            metrics["action_std"] = spread / math.sqrt(math.tau * math.e)
        rate = self.settings.next_rate(trained.rate, metrics["kl"], trained.epoch / self.plan.epochs)
        metrics["learning_rate"] = given["learning_rate"]
        return replace(trained, rate=rate), {f"ppo/{name}": value for name, value in metrics.items()}


def statistics(actor: Actor, critic: Critic, gained: Moments) -> dict[str, Any]:
    """What the loss subtracts from its inputs, and then multiplies them by."""
    spreads = np.array([math.sqrt(gained.variance[0]) + 1e-8, *critic.returns.std])
    scalings = {
        "actor": actor.normalizer.mean_and_gain,
        "critic": critic.normalizer.mean_and_gain,
        "outcome": (np.array([gained.mean[0], *critic.returns.mean]), 1 / spreads),
    }
    return {
        f"{name}_{part}": x for name, pair in scalings.items() for part, x in zip(("mean", "gain"), pair, strict=True)
    }


def descent_for(
    actor: Actor,
    spaces: Spaces,
    frozen: Collection[str],
    with_sde: bool = False,
    optimiser: Optimiser = "adam",
    kind: type[Descent] = Descent,
) -> Descent:
    """The whole loss, and the descent on it, for the weights of this actor and of its critic, in that order."""
    critic = actor.critic
    assert isinstance(critic, Critic)

    def loss(xp: LearningOps, weights: Sequence[Tensors], rows: Tensors, given: Tensors) -> tuple[Tensor, dict]:
        seen, behaviour, outcome = (
            xp.reshape(rows[name], rows[name].shape[2]) for name in ("observation", "log_prob", "outcome")
        )
        sensed = normalized(
            xp, spaces.select(xp, rows["observation"], actor.inputs), given["actor_mean"], given["actor_gain"]
        )
        log_prob, entropy = evaluate_actions(xp, actor, with_sde, weights[0], {**rows, "input": sensed})
        value = critic.standard_value(xp, weights[1], normalized(xp, seen, given["critic_mean"], given["critic_gain"]))
        standard = (outcome - given["outcome_mean"]) * given["outcome_gain"]
        ratio = xp.exp(xp.clip(log_prob - behaviour, -20.0, 20.0))  # cannot overflow
        metrics = {
            "policy_loss": policy_loss(xp, ratio, standard[:, :1], given["clip"]),
            "value_loss": value_loss(xp, value, standard[:, 1:]),
            "entropy": entropy,
            "kl": xp.mean(ratio - 1 - xp.log(ratio)),  # from the policy that acted; this estimator is never negative
            "clipped_share": xp.mean(xp.is_above(xp.abs(ratio - 1), given["clip"])),
        }
        return metrics["policy_loss"] + metrics["value_loss"] - given["entropy"] * entropy, metrics

    models = [
        Trainable(actor.weights, frozen, actor.flips(spaces) if actor.symmetric else None),
        Trainable(critic.weights, flips=critic.flips(spaces)),
    ]
    return kind(models, loss, METRICS, optimiser)


def policy_loss(xp: LearningOps, ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """The clipped surrogate."""
    return -xp.mean(xp.minimum(ratio * advantage, xp.clip(ratio, 1 - clip, 1 + clip) * advantage))


def value_loss(xp: LearningOps, value: Tensor, target: Tensor) -> Tensor:
    return 0.5 * xp.mean((value - target) * (value - target))


def evaluate_actions(
    xp: LearningOps, actor: Actor, with_sde: bool, weights: Tensors, rows: Tensors
) -> tuple[Tensor, Tensor]:
    """The samples' log-probabilities (rows, 1) under these weights of the actor, and the mean entropy."""
    network, size = sde.with_features(actor) if with_sde else actor.network, actor.actions.size
    head, _ = unroll(xp, network, weights, rows["input"], rows["state"], rows["carry"])
    if with_sde:  # as in the paper, the noise does not shape the features
        weights = {"log_std": 0.5 * xp.log(sde.variance(xp, weights, xp.stop_gradient(head[:, size:])))}
        head = head[:, :size]
    entropy = xp.mean(actor.actions.entropy(xp, weights, head))
    return actor.actions.log_prob(xp, weights, head, xp.reshape(rows["sample"], rows["sample"].shape[2])), entropy
