"""The PPO learner: take a batch, update, hand out the new weights."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from environments.base import Env
from models.actor import Actor
from models.critic import Critic
from models.networks import Mlp
from ppo.batch import prepare
from ppo.settings import BATCH_STEPS, LIVE, SHORTEST_ROLLOUT, PPOSettings, adapted_rate, between
from runtime import console
from runtime.context import Context
from runtime.crew import Batches
from runtime.learner import Progress
from runtime.rollouts import Plan, Rollout
from runtime.settings import parameters

_LAG = {"sequential": 0, "pipelined": 1, "free": None}


def default_environments(env: Env, workers: int) -> int:
    return env.shard_size * max(workers, 2)


def default_rollout_len(environments: int, steps: int) -> int:
    """Rollouts shorten as environments are added, so that more cores do not mean too few updates."""
    return min(max(BATCH_STEPS // environments, SHORTEST_ROLLOUT), max(steps // environments, 1))


def shuffled(rng: np.random.Generator, rows: int, passes: int, minibatch_size: int) -> np.ndarray:
    """Row numbers (passes, minibatches, size). Each pass leaves out fewer rows than it has minibatches."""
    count = max(round(rows / minibatch_size), 1)
    return np.stack([rng.permutation(rows)[: rows - rows % count].reshape(count, -1) for _ in range(passes)])


class PPO:
    """Implements `runtime.learner.Learner`."""

    def __init__(self, context: Context, actor: Actor, env: Env, settings: PPOSettings) -> None:
        actor.columns(env.spaces)
        self._context, self._env, self._settings = context, env, settings
        count = settings.rollout_per_epoch or context.choose(
            "rollout_per_epoch", default_environments(env, context.workers)
        )
        length = settings.rollout_len or context.choose("rollout_len", default_rollout_len(count, settings.steps))
        self._plan = Plan.of(env, count, length)
        self.epochs = settings.epoch_nb or max(settings.steps // self._plan.steps, 1)
        self.epoch = 0
        if not (actor.critic and settings.reuse_critic and actor.critic.fits(env.spaces)):
            if actor.critic and settings.reuse_critic:
                console.say(f"{context.name}: the actor's critic reads other observations, so a new one is trained")
            actor = replace(actor, critic=Critic.new(env.spaces, Mlp(settings.critic_hidden), context.rng("critic")))
        self.actor = actor
        self._adam: tuple | None = None
        self._adaptive_rate = settings.learning_rate
        self._rng = context.rng("minibatches")
        self._batches: Batches | None = None

    @property
    def env_steps(self) -> int:
        return self.epoch * self._plan.steps

    def updates(self) -> Iterator[Progress]:
        if self.epoch >= self.epochs:
            return
        context, plan, lag = self._context, self._plan, _LAG[self._settings.collection]
        idle = f"; {context.workers - plan.shards} of them have no shard" if context.workers > plan.shards else ""
        console.say(
            f"{context.name}: {self.epochs} updates of {plan.shards * plan.shard_size} environments x "
            f"{plan.rollout_len} steps, on {context.workers} worker{'s' * (context.workers > 1)}{idle}"
        )
        self._batches = batches = Batches(context.crew(), self._env, plan, lag, self.actor, self.epoch, self.epochs)
        from ppo.update import Knobs, Update  # only now, so that the workers start while TensorFlow loads

        update = Update(self.actor)
        while self.epoch < self.epochs:
            rollouts = batches.next()
            s, progress = self._settings, self.epoch / self.epochs
            rate = self._adaptive_rate if s.schedule == "adaptive" else s.scheduled_rate(progress)
            knobs = Knobs(
                rate,
                between(s.clip, s.final_clip, progress),
                between(s.entropy, s.final_entropy, progress),
                s.max_grad_norm,
            )
            actor, batch, explained = prepare(self.actor, rollouts, self._env.spaces, s.gamma, s.gae_lambda)
            minibatches = shuffled(self._rng, plan.steps, s.train_step_per_epoch, s.minibatch_size)
            self.actor, self._adam, figures = update(actor, self._adam, batch, minibatches, knobs)
            if s.schedule == "adaptive":
                self._adaptive_rate = adapted_rate(rate, figures["kl"], s.target_kl)
            report = self._report(
                rollouts, figures | {"learning_rate": rate, "explained_variance": explained}, batches.dumped
            )
            self.epoch += 1
            batches.publish(self.actor, self.epoch)
            yield report

    def _report(self, rollouts: list[Rollout], figures: dict[str, float], dumped: int) -> Progress:
        if "log_std" in self.actor.weights:
            figures["action_std"] = float(np.exp(self.actor.weights["log_std"]).mean())
        scalars = {f"ppo/{name}": value for name, value in figures.items()}
        scalars["collection/policy_lag"] = self.epoch - float(np.mean([rollout.version for rollout in rollouts]))
        scalars["collection/dumped"] = dumped
        for name in rollouts[0].terms:
            scalars[f"reward/{name}"] = float(np.mean([rollout.terms.get(name, 0.0) for rollout in rollouts]))
        return Progress(scalars, [outcome for rollout in rollouts for outcome in rollout.outcomes])

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "actor": self.actor,
            "adam": self._adam,
            "adaptive_rate": self._adaptive_rate,
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch, self.actor, self._adam = state["epoch"], state["actor"], state["adam"]
        self._adaptive_rate, self._rng.bit_generator.state = state["adaptive_rate"], state["rng"]

    def live_settings(self) -> dict[str, Any]:
        return {name: parameter.annotation for name, parameter in parameters(PPOSettings).items() if name in LIVE}

    def retune(self, settings: dict[str, Any], env: Env) -> None:
        self._settings = replace(self._settings, **settings)
        self._adaptive_rate = settings.get("learning_rate", self._adaptive_rate)
        if self._batches and env is not self._env:
            self._batches.retune(env)
        self._env = env

    def adopt(self, actor: Actor) -> None:
        self.actor, self._adam = actor, None
