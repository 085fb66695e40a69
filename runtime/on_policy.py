"""What PPO and distillation share: batches of fresh rollouts, randomisation's bounds, minibatches and Adam's state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from pydantic import Field

from environments.adr import Bounds
from environments.base import Env
from models.actor import Actor
from models.errors import InputError
from runtime import console
from runtime.behaviour import Behaviour
from runtime.context import Context
from runtime.crew import Batches
from runtime.learner import LearnerSettings, Progress
from runtime.rollouts import Plan, Rollout
from runtime.settings import Count, Positive, Share, parameters

BATCH_STEPS = 4096  # what an unset `rollout_len` aims for
SHORTEST_ROLLOUT = 16  # below this, advantages lean almost wholly on the critic
_LAG = {"sequential": 0, "pipelined": 1, "free": None}

Rate = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(LearnerSettings):
    rollout_per_epoch: Count | None = None  # environments; unset, a shard for each worker and at least two
    rollout_len: Count | None = None  # steps of each in a batch; unset, what makes about BATCH_STEPS
    collection: Literal["pipelined", "sequential", "free"] = "pipelined"
    train_step_per_epoch: Count = 3  # passes over a batch
    minibatch_size: Count = 512  # in steps
    sequence_len: Count = 16  # the most steps that a gradient flows back through an actor's memory
    learning_rate: Rate = 2e-3
    final_rate_share: Share = 0.1  # where a falling schedule ends, as a share of `learning_rate`
    max_grad_norm: Positive = 1.0  # for each network by itself
    freeze: tuple[str, ...] = ()  # parts of the actor to leave as they are; its normaliser then stays too
    symmetry: bool | None = None  # hold the actor to left-right symmetry; unset, wherever that is possible
    adr_test_prob: Share = 0.3  # the share of episodes that test a bound; 0 leaves the bounds where they are
    adr_queue_len: Count = 10  # tests of a bound for each decision on it
    adr_step: Annotated[float, Field(gt=0, le=1)] = 0.2  # a bound's move, as a share of the way to its limit


S = TypeVar("S", bound=OnPolicySettings)


def default_environments(env: Env, workers: int) -> int:
    return env.shard_size * max(workers, 2)


def default_rollout_len(environments: int, steps: int) -> int:
    """Rollouts shorten as environments are added, so that more cores do not mean too few updates."""
    length = max(BATCH_STEPS // environments // SHORTEST_ROLLOUT, 1) * SHORTEST_ROLLOUT
    return min(length, max(steps // environments, 1))


def between(first: float, last: float | None, progress: float) -> float:
    return first if last is None else first + (last - first) * progress


class OnPolicyLearner(ABC, Generic[S]):
    """Implements `runtime.learner.Learner`. A subclass says how workers behave, and how to learn from a batch."""

    LIVE: ClassVar[tuple[str, ...]]

    def __init__(self, context: Context, actor: Actor, env: Env, settings: S) -> None:
        actor.columns(env.spaces)
        self.context, self.env, self.settings = context, env, settings
        count = settings.rollout_per_epoch or context.choose(
            "rollout_per_epoch", default_environments(env, context.workers)
        )
        length = settings.rollout_len or context.choose("rollout_len", default_rollout_len(count, settings.steps))
        self.plan = Plan.of(env, count, length, settings.sequence_len if actor.network.state_size else 1)
        self.epoch, self.epochs = 0, settings.epoch_nb or max(settings.steps // self.plan.steps, 1)
        self.frozen = actor.weights_of(settings.freeze)
        if self.frozen == set(actor.weights):
            raise InputError(f"{context.name}.freeze leaves nothing of the actor to train.")
        varied = env.randomization
        self._bounds = varied and Bounds(varied, actor.ranges, settings.adr_queue_len, settings.adr_step)
        self.actor = self._with_ranges(actor.with_symmetry(env.spaces, settings.symmetry))
        self.adam: tuple | None = None
        self._rng = context.rng("minibatches")
        self._batches: Batches | None = None

    @abstractmethod
    def behaviour(self, actor: Actor, epoch: int) -> Behaviour: ...

    @abstractmethod
    def prepare(self) -> None:
        """Load TensorFlow and build the update. The workers are already collecting."""

    @abstractmethod
    def learn(self, rollouts: list[Rollout]) -> dict[str, float]:
        """Replace `actor` and `adam` with their updated selves, and return the scalars to log."""

    @property
    def env_steps(self) -> int:
        return self.epoch * self.plan.steps

    def updates(self) -> Iterator[Progress]:
        if self.epoch >= self.epochs:
            return
        context, plan, lag = self.context, self.plan, _LAG[self.settings.collection]
        idle = f"; {context.workers - plan.shards} of them have no shard" if context.workers > plan.shards else ""
        console.say(
            f"{context.name}: {self.epochs} updates of {plan.shards * plan.shard_size} environments x "
            f"{plan.rollout_len} steps, on {context.workers} worker{'s' * (context.workers > 1)}{idle}"
        )
        batches = Batches(context.crew(), self.env, plan, lag, self.actor, self.epoch, self.epochs, self.behaviour)
        self._batches = batches
        self.prepare()
        while self.epoch < self.epochs:
            rollouts = batches.next()
            scalars = self.learn(rollouts)
            scalars["collection/policy_lag"] = self.epoch - float(np.mean([each.version for each in rollouts]))
            scalars["collection/dumped"] = batches.dumped
            for name in rollouts[0].terms:
                scalars[f"reward/{name}"] = float(np.mean([each.terms.get(name, 0.0) for each in rollouts]))
            if self._bounds:
                self._bounds.judge(test for each in rollouts for test in each.tests)
                scalars |= self._bounds.scalars()
            self.actor = replace(self._with_ranges(self.actor), env_steps=self.actor.env_steps + plan.steps)
            self.epoch += 1
            batches.publish(self.actor, self.epoch)
            yield Progress(scalars, [outcome for each in rollouts for outcome in each.outcomes])

    def observing(self, inputs: np.ndarray) -> Actor:
        """The actor with these inputs in its normaliser, unless frozen parts depend on that as it is."""
        if self.frozen - {"log_std"} and self.actor.normalizer.is_settled:
            return self.actor
        return self.actor.observing(inputs, self.env.spaces)

    def minibatches(self) -> np.ndarray:
        """Sequence numbers (passes, minibatches, size). A pass leaves out fewer than it has minibatches."""
        sequences, passes = self.plan.steps // self.plan.sequence_len, self.settings.train_step_per_epoch
        count = min(max(round(self.plan.steps / self.settings.minibatch_size), 1), sequences)
        used = count * math.floor(sequences / count)
        return np.stack([self._rng.permutation(sequences)[:used].reshape(count, -1) for _ in range(passes)])

    def state(self) -> dict[str, Any]:
        bounds = self._bounds and self._bounds.state()
        return {
            "epoch": self.epoch,
            "actor": self.actor,
            "adam": self.adam,
            "rng": self._rng.bit_generator.state,
            "bounds": bounds,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch, self.actor, self.adam = state["epoch"], state["actor"], state["adam"]
        self._rng.bit_generator.state = state["rng"]
        if self._bounds:
            self._bounds.restore(state["bounds"])

    def live_settings(self) -> dict[str, Any]:
        return {name: each.annotation for name, each in parameters(type(self.settings)).items() if name in self.LIVE}

    def retune(self, settings: dict[str, Any], env: Env) -> None:
        self.settings, changed, self.env = replace(self.settings, **settings), env is not self.env, env
        if self._batches and changed:
            self._batches.retune(env)

    def adopt(self, actor: Actor) -> None:
        self.actor, self.adam = self._with_ranges(actor), None

    def _with_ranges(self, actor: Actor) -> Actor:
        return replace(actor, ranges=self._bounds.ranges) if self._bounds else actor
