"""The trainer's side of PPO and distillation, in which the workers learn: the batch's sizes, and following the updates."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from environments.base import Env
from models.actor import Actor
from models.errors import InputError, NonFiniteError
from models.training.descent import Optimiser
from runtime import console
from runtime.learning.batch_learner import BatchLearner, BatchSettings
from runtime.learning.memory import check_memory
from runtime.pipeline.context import Context
from runtime.settings import Count, Positive, Rate, Share
from runtime.workers.orders import Begin, Learn
from runtime.workers.pool import Stream, WorkerPool
from runtime.workers.rollouts import BatchShape, Rollout
from runtime.workers.update import Plan, Trained, Update

BATCH_STEPS = 4096  # what an unset `rollout_len` aims for
SHORTEST_ROLLOUT = 16  # below this, advantages lean almost wholly on the critic
SMALLEST_STAGE = 0.2  # the least share of `sized_for` that counts as one of its stages
LARGE_BUDGET = 3_000_000  # steps. Above this, with cheap steps, fresh data beats a second pass over a batch


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(BatchSettings):
    collection: Literal["pipelined", "sequential", "free"] = "pipelined"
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


@dataclass(frozen=True)
class Sizes:
    """Defaults for the settings of the same names."""

    shard_size: int
    rollout_per_epoch: int
    train_step_per_epoch: int = 3
    minibatch_size: int = 512
    rollout_len: int | None = None  # None leaves it to `default_rollout_len`


def default_sizes(env: Env, workers: int, steps: int, has_memory: bool = False) -> Sizes:
    """Default batch sizes. With cheap steps they ignore `workers`, since two keep the trainer busy."""
    if not env.steps_are_cheap:
        has_room = env.large_shard_size * workers * SHORTEST_ROLLOUT <= BATCH_STEPS
        size = env.large_shard_size if has_room else env.shard_size
        return Sizes(size, size * max(workers, 2))
    if steps <= LARGE_BUDGET:
        count = BATCH_STEPS // SHORTEST_ROLLOUT
        return Sizes(count // 2, count)
    shards = 2 ** min(max(int(math.log(steps / LARGE_BUDGET, 4)), 1), 3)
    if shards == 2 and steps >= 2 * LARGE_BUDGET and not (env.randomization or has_memory):
        # Nothing needs long rollouts here, and wider shards spend less of their time on NumPy's calls.
        return Sizes(2 * env.shard_size, 4 * env.shard_size, 1, 1024, rollout_len=8)
    return Sizes(env.shard_size, shards * env.shard_size, train_step_per_epoch=1, minibatch_size=512 * shards)


def default_rollout_len(environments: int, steps: int) -> int:
    """Rollouts shorten as environments are added, so that more cores do not mean too few updates."""
    length = max(BATCH_STEPS // environments // SHORTEST_ROLLOUT, 1) * SHORTEST_ROLLOUT
    return min(length, max(steps // environments, 1))


class OnPolicyLearner(BatchLearner[S]):
    def __init__(self, context: Context, actor: Actor, env: Env, settings: S) -> None:
        actor.columns(env.spaces)
        budget = settings.sized_for or settings.steps
        if not SMALLEST_STAGE * budget <= settings.steps <= budget:  # the user has given this stage another budget
            budget = settings.steps
        usual = default_sizes(env, context.workers, budget, actor.network.learns_to_remember)
        count = settings.rollout_per_epoch
        size = settings.shard_size or env.shard_size
        if count is None:
            size = settings.shard_size or context.choose("shard_size", usual.shard_size)
            count = context.choose("rollout_per_epoch", size * (usual.rollout_per_epoch // usual.shard_size))
        length = usual.rollout_len if count == usual.rollout_per_epoch else None
        length = settings.rollout_len or context.choose(
            "rollout_len", env.spaces.steps_for(length or default_rollout_len(count, settings.steps))
        )
        self._passes = settings.train_step_per_epoch or context.choose(
            "train_step_per_epoch", usual.train_step_per_epoch
        )
        self._minibatch_size = settings.minibatch_size or context.choose("minibatch_size", usual.minibatch_size)
        sequence_len = env.spaces.steps_for(settings.sequence_len) if actor.network.learns_to_remember else 1
        shape = BatchShape.of(env, count, length, sequence_len, size)
        self.frozen = actor.weights_of(settings.freeze)
        if self.frozen == set(actor.weights):
            raise InputError(f"{context.name}.freeze leaves nothing of the actor to train.")
        if env.spaces.asymmetry and settings.symmetry is None:
            console.say(f"{context.name}: training without left-right symmetry, since {env.spaces.asymmetry}")
        super().__init__(context, actor.with_symmetry(env.spaces, settings.symmetry), env, settings, shape)
        self.rate: float | None = None  # a learning rate that adapts
        self._is_steered = False

    @abstractmethod
    def update(self) -> Update:
        """The algorithm, with the settings as they are now."""

    def plan(self) -> Plan:
        sizes = self.batch_shape, self.epochs, self._passes, self._minibatch_size
        return Plan(self.env.spaces, *sizes, frozenset(self.frozen), self.context.seed, self.context.name)

    @property
    def trained(self) -> Trained:
        return Trained(self.actor, self.optimiser, self.epoch, self.rate)

    def take(self, trained: Trained) -> None:
        self.actor, self.optimiser, self.rate = trained.actor, trained.optimiser, trained.rate

    def batches(self, pool: WorkerPool, until: int) -> Iterator[tuple[list[Rollout], dict[str, float]]]:
        """The workers run up to `lag` updates ahead, so the curricula that they follow are that much older."""
        check_memory(self.context, self.batch_shape, self.env.spaces)
        stream = Stream(pool, self.context.workers, 0 if self.settings.collection == "sequential" else self.settings.lag)
        self._is_steered = True
        while self.epoch < until:
            if self._is_steered:  # what the workers have done meanwhile began from other settings or weights
                stream.drain()
                pool.queue(Begin(self.update(), self.trained))
                self._is_steered = False
            stream.fill(Learn(self.reached()), until - self.epoch)
            first, *_ = answers = stream.next()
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
