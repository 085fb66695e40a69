"""The base of learners that train on a stream of batches: the loop, the budget and the curricula."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from environments.adr import UNIFORM, Bounds, SamplingMix
from environments.base import Env
from environments.constraints import Multipliers
from environments.curriculum import Curriculum, Feedback
from environments.legged.env import LeggedEnv
from environments.outcomes import Outcomes
from models.actor import Actor
from runtime import console
from runtime.learning.fair_sample import FairSample
from runtime.learning.learner import LearnerSettings, Progress
from runtime.pipeline.context import Context
from runtime.settings import Count, Rate, Share, parameters
from runtime.workers.behaviour import Behaviour
from runtime.workers.orders import Build, Collect, Resume, Retune
from runtime.workers.pool import Stream, WorkerPool
from runtime.workers.rollouts import BatchShape, Rollout


@dataclass(frozen=True, kw_only=True)
class BatchSettings(LearnerSettings):
    rollout_per_epoch: Count | None = None  # environments; unset, the learner chooses by the number of workers
    rollout_len: Count | None = None  # steps of each in a batch; unset, likewise
    shard_size: Count | None = None  # the most environments that are stepped together; unset, what suits them
    lag: Count = 1  # batches that workers may collect ahead of the trainer
    adr_test_prob: Share = 0.3  # the share of episodes that test a bound; 0 leaves the bounds where they are
    adr_calm_prob: Share = 0.0  # the share of episodes that stay near the nominal values; none of them is a test
    adr_harsh_prob: Share = 0.0  # likewise, near the bounds
    adr_queue_len: Count = 10  # tests of a bound for each decision on it
    adr_step: Rate = 0.2  # a bound's move, as a share of the way to its limit


S = TypeVar("S", bound=BatchSettings)


def linear_schedule(first: float, last: float | None, progress: float) -> float:
    return first if last is None else first + (last - first) * progress


class BatchLearner(ABC, Generic[S]):
    """Implements `Learner`. A subclass says how each batch is collected and learnt from."""

    LIVE: ClassVar[tuple[str, ...]] = ()  # the settings that `trotline set` may change
    SEEKS_REWARD: ClassVar[bool] = True

    def __init__(self, context: Context, actor: Actor, env: Env, settings: S, shape: BatchShape) -> None:
        actor.columns(env.spaces)
        self.context, self.env, self.settings, self.batch_shape = context, env, settings, shape
        self.epoch = 0
        self.epochs = settings.epoch_nb or max(settings.steps // shape.steps, 1)
        varied = env.randomization
        self._bounds = varied and Bounds(varied, actor.ranges, settings.adr_queue_len, settings.adr_step)
        self._curricula: dict[str, Curriculum] = {"bounds": self._bounds} if self._bounds else {}
        if levels := env.levels():
            robots = {kind: share * shape.environments for kind, share in env.terrain_types().items()}
            self._curricula["levels"] = levels.tracker(robots, actor.levels)
        self._multipliers = Multipliers(env.constraints(), actor.multipliers)
        if self.SEEKS_REWARD and (self._multipliers.limits or actor.multipliers):  # another task's are dropped
            self._curricula["multipliers"] = self._multipliers
        engines = tuple(dict.fromkeys([*actor.engines, *([env.engine] if isinstance(env, LeggedEnv) else [])]))
        self.actor = replace(
            self._with_progress(actor),
            compensated=env.spaces.compensated,
            control_rate=env.spaces.control_rate,
            engines=engines,
            gait=env.interface.gait if isinstance(env, LeggedEnv) else "",
        )
        self.optimiser: Any = None  # whatever the update carries from one batch to the next, beside the weights
        self.rng = context.rng("minibatches")
        self._is_training = False

    @abstractmethod
    def batches(self, pool: WorkerPool, until: int) -> Iterator[tuple[list[Rollout], dict[str, float]]]:
        """For each update up to `until`: replace `actor` and `optimiser`, and yield the rollouts and the scalars."""

    def collected(
        self, pool: WorkerPool, until: int, behave: Callable[[Actor, int], Behaviour], lag: int
    ) -> Iterator[list[Rollout]]:
        """Whole rollouts, to learn from on the trainer. Batch k is collected with the weights of update k - 1 - lag."""
        stream = Stream(pool, self.batch_shape.shards, lag)
        while self.epoch < until:
            stream.fill(Collect(behave(replace(self.actor, critic=None), self.epoch), self.epoch), until - self.epoch)
            yield stream.next()

    @property
    def env_steps(self) -> int:
        return self.epoch * self.batch_shape.steps

    def updates(self) -> Iterator[Progress]:
        if self.epoch >= self.epochs:
            return
        context, shape = self.context, self.batch_shape
        idle = f"; {context.workers - shape.shards} of them have no shard" if context.workers > shape.shards else ""
        console.say(
            f"{context.name}: {self.epochs} updates of {shape.environments} environments x "
            f"{shape.rollout_len} steps, on {context.workers} worker{'s' * (context.workers > 1)}{idle}"
        )
        yield from self.train(self.building(generation=self.epoch), self.epochs)

    def building(self, generation: int, owner: int = 0) -> Build:
        """The order that tells the workers to build this learner's shards."""
        s, mix = self.settings, UNIFORM
        if self._bounds:
            ahead = self._bounds.ahead(self.batch_shape.environments * s.adr_test_prob)
            mix = SamplingMix(ahead, s.adr_calm_prob, s.adr_harsh_prob)
        return Build(self.env, self.batch_shape, generation, mix, owner)

    def train(self, opening: Build | Resume, until: int) -> Iterator[Progress]:
        """Train up to update `until`. The workers are idle afterwards."""
        pool = self.context.worker_pool()
        shape = self.batch_shape
        pool.give(opening)
        if isinstance(opening, Build):
            self._sample = FairSample(shape.environments)
            if self._bounds:
                self._bounds.abandon_cohorts()
        self._is_training = True
        for rollouts, scalars in self.batches(pool, until):
            terms = {name: sum(r.terms.get(name, 0.0) for r in rollouts) / len(rollouts) for name in rollouts[0].terms}
            scalars |= {f"reward/{name}": mean for name, mean in terms.items()}
            outcomes = self._sample.after(rollouts)
            # Curricula would overshoot on the fair sample's delayed episodes, so they get the latest ones.
            latest = Outcomes.joined(each.outcomes for each in rollouts if self._sample.is_under_way)
            oldest_running = min(each.oldest_running for each in rollouts)
            for curriculum in self._curricula.values():
                curriculum.report(Feedback(latest, [each.tests for each in rollouts], oldest_running, terms))
                scalars |= curriculum.scalars()
            self.actor = self._with_progress(self.actor)
            self.epoch += 1
            yield Progress(scalars, outcomes)
        self._is_training = False

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "actor": self.actor,
            "adam": self.optimiser,
            "rng": self.rng.bit_generator.state,
            **{name: curriculum.state() for name, curriculum in self._curricula.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch, self.actor, self.optimiser = state["epoch"], state["actor"], state["adam"]
        self.rng.bit_generator.state = state["rng"]
        for name in self._curricula.keys() & state.keys():  # the task may have gained a constraint since
            self._curricula[name].restore(state[name])

    def live_settings(self) -> dict[str, Any]:
        return {name: each.annotation for name, each in parameters(type(self.settings)).items() if name in self.LIVE}

    def retune(self, settings: dict[str, Any], env: Env) -> None:
        self.settings = replace(self.settings, **settings)
        changed = env is not self.env
        self.env, self._multipliers.limits = env, env.constraints() if changed else self._multipliers.limits
        if self._is_training and changed:
            self.context.worker_pool().give(Retune(env))

    def adopt(self, actor: Actor) -> None:
        self.actor = self._with_progress(actor)
        self.optimiser = None

    def reached(self) -> dict[str, Any]:
        """The fields of the actor that say how far the curricula have come."""
        return {name: value for each in self._curricula.values() for name, value in each.reached().items()}

    def _with_progress(self, actor: Actor) -> Actor:
        return replace(actor, **self.reached())
