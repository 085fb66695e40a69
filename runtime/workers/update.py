"""What a worker needs of an on-policy algorithm, to learn from the rollouts that it has made itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.actor import SDE_LOG_STD, Actor
from models.normalizer import Moments
from models.spaces import Spaces
from models.training.descent import Descent
from models.training.exchange import Exchange
from runtime.workers.behaviour import Behaviour
from runtime.workers.jobs import seeded_rng
from runtime.workers.rollouts import BatchShape, Rollout


@dataclass(frozen=True)
class Trained:
    """All that one update hands to the next. Every worker has the same, and the trainer's copy is saved."""

    actor: Actor
    optimiser: tuple | None
    epoch: int
    rate: float | None = None  # a learning rate that adapts


@dataclass(frozen=True)
class Plan:
    """What stays the same through a training."""

    spaces: Spaces
    shape: BatchShape
    epochs: int
    passes: int
    minibatch_size: int
    frozen: frozenset[str]  # weights of the actor
    seed: int
    node: str

    @property
    def minibatch_count(self) -> int:
        """In a pass. Each minibatch has as many sequences from every shard, and less than one is left over."""
        sequences, wanted = self.shape.sequences, max(round(self.shape.steps / self.minibatch_size), 1)
        return sequences // max(sequences // wanted, 1)

    def minibatches(self, epoch: int, shards: Sequence[int]) -> np.ndarray:
        """(passes, count, shards, size): which of each shard's sequences each minibatch has."""
        count, sequences = self.minibatch_count, self.shape.sequences
        # In a large shard, neighbouring robots stay together. They are as independent as any, and cheap to draw.
        size = sequences // count
        run = math.gcd(size, self.shape.shard_size, 2 ** (sequences // 8192).bit_length())
        chosen = np.zeros((self.passes, count, len(shards), size // run), np.int32)
        for place, shard in enumerate(shards):
            rng = seeded_rng(self.seed, self.node, "minibatches", shard, epoch)
            for each in chosen[:, :, place]:
                each[:] = rng.permutation(sequences // run)[: each.size].reshape(each.shape)
        return (run * chosen[..., None] + np.arange(run, dtype=np.int32)).reshape(*chosen.shape[:3], size)

    def counted(self, trained: Trained) -> Trained:
        """With one more update behind it."""
        actor = replace(trained.actor, env_steps=trained.actor.env_steps + self.shape.steps)
        return replace(trained, actor=actor, epoch=trained.epoch + 1)

    def moments(self, samples: Sequence[np.ndarray], size: int, exchange: Exchange) -> Moments:
        """Of the whole batch, from an array (..., size) for each shard here that has a row for each of its steps."""
        own = [Moments.of(each.reshape(-1, size), self.shape.shards) for each in samples]
        table = exchange.gathered([np.concatenate([each.mean, each.variance]) for each in own], 2 * size)
        return Moments.pooled(table[:, :size], table[:, size:], self.shape.steps)

    def observing(self, actor: Actor, seen: Moments) -> Actor:
        """The actor with the observations merged into its normaliser, unless frozen parts depend on that."""
        if self.frozen - {"log_std", SDE_LOG_STD} and actor.normalizer.is_settled:
            return actor
        return actor.observing(seen.of_columns(actor.columns(self.spaces)), self.spaces)


def descent_kind(on_gpu: bool) -> type[Descent]:
    if on_gpu:
        from models.training.on_gpu import GpuDescent  # late, since it loads JAX

        return GpuDescent
    return Descent


class Update(ABC):
    """An algorithm with its settings, which travels to the workers."""

    plan: Plan

    @abstractmethod
    def behaviour(self, actor: Actor, epoch: int) -> Behaviour: ...

    @abstractmethod
    def compile(self, actor: Actor, on_gpu: bool = False) -> Any:
        """What `learn` needs for actors like this one. It is made once in a node, whatever the settings become."""

    @abstractmethod
    def learn(
        self, compiled: Any, trained: Trained, rollouts: Sequence[Rollout], exchange: Exchange
    ) -> tuple[Trained, dict[str, float]]:
        """One update, and the scalars to log. All workers call it together, each with the rollouts of its shards."""
