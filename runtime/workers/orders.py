"""The standard worker job. Every worker reads one numbered stream of orders, and does its share of each."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import warehouse
from environments.adr import UNIFORM, SamplingMix
from environments.base import Env
from models.errors import NonFiniteError
from models.training.exchange import Exchange
from runtime.health.liveness import alive
from runtime.workers import groups
from runtime.workers.behaviour import Behaviour
from runtime.workers.jobs import Worker
from runtime.workers.rollouts import BatchShape, Collector, Rollout
from runtime.workers.update import Trained, Update
from warehouse import Entry
from warehouse.stopwatch import spent


@dataclass(frozen=True)
class Build:
    """Make the shards. `generation` gives a resumed run fresh random streams.

    Learners that take turns each have their own shards, by `owner`. Later orders are for the last that was named.
    """

    env: Env
    shape: BatchShape
    generation: int
    mix: SamplingMix = UNIFORM
    owner: int = 0
    cards: dict[int, int] = field(default_factory=dict)  # on GPUs: the workers that have the shards, and their cards


@dataclass(frozen=True)
class Collect:
    """One rollout from every shard, with exactly this behaviour."""

    behaviour: Behaviour
    version: int


@dataclass(frozen=True)
class Begin:
    """The algorithm that later `Learn` orders follow, and where the first of them starts."""

    update: Update
    trained: Trained


@dataclass(frozen=True)
class Learn:
    """Collect one rollout from every shard, and make one update from them, together with the other workers."""

    reached: dict[str, Any]  # the fields of the actor that say how far the curricula have come


@dataclass(frozen=True)
class Learnt:
    """One worker's answer to `Learn`. Only that of the first shard's holder has more than rollouts."""

    rollouts: dict[int, Rollout]  # by shard, and without their steps
    trained: Trained | None = None
    scalars: dict[str, float] | None = None
    divergence: str = ""  # why the update was thrown away


@dataclass(frozen=True)
class Retune:
    env: Env


@dataclass(frozen=True)
class Resume:
    """Go on with that owner's shards, and the episodes under way in them."""

    env: Env
    owner: int


@dataclass(frozen=True)
class Map:
    function: Callable[..., Any]
    items: Sequence[Any]
    shared: dict[str, Any]


Order = Build | Collect | Begin | Learn | Retune | Resume | Map


def key(number: int, part: str) -> str:
    return f"orders/{number}/{part}"


def follow_orders(worker: Worker) -> None:
    follower = _Follower(worker)
    try:
        follower.run()
    finally:
        for owner in list(follower.owned):
            follower.close(owner)


def _on_card(*arguments: Any) -> Any:
    from runtime.workers.on_gpu import GpuCollector  # late, since it loads JAX

    return GpuCollector(*arguments)


class _Follower:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.owned: dict[int, dict[int, Collector]] = {}  # by owner, and then by shard
        self.collectors: dict[int, Collector] = {}  # those whose turn it is
        self._shards, self._on_gpu = 0, False
        self._begun: Begin | None = None  # as far as the updates have brought it; None once one has diverged
        self._compiled: Any = None
        self._writes: dict[str, Entry] = {}  # sent with the next read, which saves a round trip

    def run(self) -> None:
        for number in itertools.count():
            order = self._send({key(number, "order"): Entry("get")})[key(number, "order")].value
            self._obey(order, key(number, "results"))
            self._writes[key(number, "done")] = Entry("add", self._worker.index, limit=self._worker.count)

    def close(self, owner: int) -> None:
        for collector in self.owned.pop(owner, {}).values():
            collector.close()

    def _obey(self, order: Order, results: str) -> None:
        worker = self._worker
        match order:
            case Build(env, shape, generation, mix, owner, cards):
                self.close(owner)
                self._shards, self.collectors, self._on_gpu = (
                    shape.shards,
                    self.owned.setdefault(owner, {}),
                    worker.index in cards,
                )
                holders = list(cards) or range(worker.count)
                for shard in range(shape.shards):
                    if holders[shard % len(holders)] == worker.index:
                        rng = worker.rng("shard", shard, generation)
                        self.collectors[shard] = (
                            _on_card(env, shape, rng, mix, cards[worker.index])
                            if cards
                            else Collector(env, shape, rng, shard, mix)
                        )
            case Collect(behaviour, version):
                for shard, collector in self.collectors.items():
                    self._flush()
                    self._writes[results] = Entry(
                        "add", (shard, collector.collect(behaviour, version)), limit=self._shards
                    )
            case Begin(update, trained):
                self._begun, self._compiled = order, self._compiled or update.compile(trained.actor, self._on_gpu)
            case Learn(reached):
                self._writes[results] = Entry("add", (worker.index, self._learn(reached)), limit=worker.count)
            case Retune(env) | Resume(env):
                if isinstance(order, Resume):
                    self.collectors = self.owned[order.owner]
                for collector in self.collectors.values():
                    collector.retune(env)
            case Map(function, items, shared):
                for index in range(worker.index, len(items), worker.count):
                    self._flush()
                    self._writes[results] = Entry("add", (index, function(items[index], **shared)), limit=len(items))
                    alive()

    def _learn(self, reached: dict[str, Any]) -> Learnt:
        if self._begun is None or (self._shards == 1 and not self.collectors):
            return Learnt({})
        update, trained = self._begun.update, self._begun.trained
        actor = replace(trained.actor, **reached)
        behaviour = update.behaviour(replace(actor, critic=None), trained.epoch)
        rollouts = {shard: each.collect(behaviour, trained.epoch) for shard, each in self.collectors.items()}
        summaries = {shard: rollout.without_steps() for shard, rollout in rollouts.items()}
        try:
            with groups.together("worker") if self._shards > 1 else nullcontext() as total, spent("update"):
                exchange = Exchange(self._shards, list(rollouts), total)
                trained, scalars = update.learn(
                    self._compiled, replace(trained, actor=actor), list(rollouts.values()), exchange
                )
        except NonFiniteError as error:  # every worker has the same sums, and so the same error
            self._begun = None
            return Learnt({}, divergence=str(error))
        self._begun = Begin(update, trained := update.plan.counted(trained))
        return Learnt(summaries, trained, scalars) if 0 in rollouts else Learnt(summaries)

    def _flush(self) -> None:
        if self._writes:
            self._send({})

    def _send(self, reads: dict[str, Entry]) -> dict[str, Entry]:
        writes, self._writes = self._writes, {}
        return warehouse.send(writes | reads)
