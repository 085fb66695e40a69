"""The trainer's side of PPO and distillation, in which the workers learn: it gives the orders, and follows."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from environments.base import Env
from models.actor import Actor
from models.errors import InputError, NonFiniteError
from models.training.descent import Optimiser
from runtime import console
from runtime.learning import devices, sizes
from runtime.learning.batch_learner import BatchLearner, BatchSettings
from runtime.learning.memory import check_memory
from runtime.pipeline.context import Context
from runtime.settings import Count, Positive, Rate, Share
from runtime.workers.orders import Begin, Build, Learn
from runtime.workers.pool import Stream, WorkerPool
from runtime.workers.rollouts import BatchShape, Rollout
from runtime.workers.update import Plan, Trained, Update
from trotline_tracer.cuda import WARP

SMALLEST_STAGE = 0.2  # the least share of `sized_for` that counts as one of its stages


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(BatchSettings):
    collection: Literal["pipelined", "sequential"] = "pipelined"
    train_step_per_epoch: Count | None = None  # passes over a batch; unset, what suits the engine and the budget
    minibatch_size: Count | None = None  # in steps; unset, likewise
    sized_for: Count | None = None  # the total budget of a training in stages, from which default sizes are chosen
    sequence_len: Count = 16  # the most steps that a gradient flows back through an actor's memory
    optimiser: Optimiser = "adam"
    learning_rate: Rate = 2e-3
    final_rate_share: Share = 0.1  # where a falling schedule ends, as a share of `learning_rate`
    max_grad_norm: Positive = 1.0  # for each network by itself
    freeze: tuple[str, ...] = ()  # parts of the actor to leave as they are; its normaliser then stays too
    symmetry: bool | None = None  # hold the actor to left-right symmetry; unset, wherever that is possible


S = TypeVar("S", bound=OnPolicySettings)


class OnPolicyLearner(BatchLearner[S]):
    def __init__(self, context: Context, actor: Actor, env: Env, settings: S) -> None:
        actor.columns(env.spaces)
        budget = settings.sized_for or settings.steps
        if not SMALLEST_STAGE * budget <= settings.steps <= budget:  # the user has given this stage another budget
            budget = settings.steps
        cards, card_name = devices.cards_for(context, env, self.kept_from_gpu(settings))
        count, size = settings.rollout_per_epoch, settings.shard_size
        if count is None:
            shards, usual_size = sizes.default_shards(env, context.workers, budget, len(cards))
            size = size or context.choose("shard_size", usual_size)
            count = context.choose("rollout_per_epoch", size * shards)
        size = size or context.choose("shard_size", sizes.shard_size_for(env, count))
        has_memory = actor.network.learns_to_remember
        length = settings.rollout_len or context.choose(
            "rollout_len", sizes.rollout_len(env, count, settings.steps, has_memory)
        )
        self._passes = settings.train_step_per_epoch or context.choose(
            "train_step_per_epoch", sizes.passes(env, budget)
        )
        self._minibatch_size = settings.minibatch_size or context.choose(
            "minibatch_size", sizes.minibatch_size(env, count)
        )
        sequence_len = env.spaces.steps_for(settings.sequence_len) if has_memory else 1
        if cards and count % (whole := WARP * len(cards)):
            console.say(f"{context.name}: training on the CPU, since {count} robots are not a multiple of {whole}")
            cards = {}
        elif cards:
            console.say(f"{context.name}: training on {len(cards)} × {card_name}")
            context.run.used_gpu = True
        self._cards = cards
        shape = BatchShape.of(env, count, length, sequence_len, count // len(cards) if cards else size)
        self.frozen = actor.weights_of(settings.freeze)
        if self.frozen == set(actor.weights):
            raise InputError(f"{context.name}.freeze leaves nothing of the actor to train.")
        if context.run.options.learners > 1:
            console.say(f"{context.name}: every worker learns here, so the further ranks of --learners are idle")
        if env.spaces.asymmetry and settings.symmetry is None:
            console.say(f"{context.name}: training without left-right symmetry, since {env.spaces.asymmetry}")
        super().__init__(context, actor.with_symmetry(env.spaces, settings.symmetry), env, settings, shape)
        self.rate: float | None = None  # a learning rate that adapts
        self._is_steered = False

    def kept_from_gpu(self, settings: S) -> str:
        """What of the algorithm runs only on a CPU, if anything."""
        return ""

    def building(self, generation: int, owner: int = 0) -> Build:
        return replace(super().building(generation, owner), cards=self._cards)

    @abstractmethod
    def update(self) -> Update:
        """The algorithm, with the settings as they are now."""

    def plan(self) -> Plan:
        counts = self.epochs, self._passes, self._minibatch_size
        return Plan(
            self.env.spaces, self.batch_shape, *counts, frozenset(self.frozen), self.context.seed, self.context.name
        )

    @property
    def trained(self) -> Trained:
        return Trained(self.actor, self.optimiser, self.epoch, self.rate)

    def take(self, trained: Trained) -> None:
        self.actor, self.optimiser, self.rate = trained.actor, trained.optimiser, trained.rate

    def batches(self, pool: WorkerPool, until: int) -> Iterator[tuple[list[Rollout], dict[str, float]]]:
        """The workers run up to `lag` updates ahead, so the curricula that they follow are that much older."""
        if not self._cards:
            check_memory(self.context, self.batch_shape, self.env.spaces)
        stream = Stream(
            pool, self.context.workers, 0 if self.settings.collection == "sequential" else self.settings.lag
        )
        self._is_steered = True
        while self.epoch < until:
            if self._is_steered:  # what the workers have done meanwhile began from other settings or weights
                stream.drain()
                pool.queue(Begin(self.update(), self.trained))
                self._is_steered = False
            stream.fill(Learn(self.reached()), until - self.epoch)
            answers = stream.next()
            first = answers[min(self._cards, default=0)]
            if first.divergence:
                stream.drain()
                raise NonFiniteError(first.divergence)
            self.take(first.trained)
            rollouts = {shard: rollout for answer in answers for shard, rollout in answer.rollouts.items()}
            yield [rollouts[shard] for shard in sorted(rollouts)], first.scalars

    def retune(self, settings: dict[str, Any], env: Env) -> None:
        self._is_steered |= bool(settings)
        super().retune(settings, env)

    def adopt(self, actor: Actor) -> None:
        self._is_steered = True
        super().adopt(actor)
