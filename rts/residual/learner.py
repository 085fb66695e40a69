"""`train_residual`: learning what no parameter explains, as a game between a correction and a discriminator.

Each update is a round. The discriminator learns to tell real transitions from those of the corrected simulator, as
it is now and as it has been in every round before. PPO then moves the correction towards what it takes for real.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from environments.base import Correction, Env
from models.actor import Actor, new_actor
from models.backends.ops import NUMPY
from models.networks import Mlp
from models.training.exchange import Exchange
from ppo.learner import PPO
from ppo.settings import PPOSettings
from rts.gap.discriminator import Discriminator
from rts.gap.measure import GapSettings, LogStd, measure_gap
from rts.residual.replay_error import multi_step_error
from rts.residual.task import ResidualTask
from rts.transitions import Transitions
from runtime import console
from runtime.learning.batch_learner import linear_schedule
from runtime.learning.driver import drive
from runtime.pipeline.context import Context
from runtime.settings import Count, Natural, Positive, Rate, Share
from runtime.storage.checkpoints import Checkpoints
from runtime.workers.pool import WorkerPool
from runtime.workers.rollouts import Rollout
from warehouse.stopwatch import spent

MEMORY = 16_384  # simulated transitions that are kept, as a uniform sample of all rounds
WORTHWHILE = 0.05  # the share of the multi-step error that a correction must remove, to be kept
_CHOOSING_WINDOWS, _JUDGING_WINDOWS = 30, 80


@dataclass(frozen=True, kw_only=True)
class ResidualSettings(PPOSettings):
    steps: Count = 200_000
    bound: Annotated[float, Field(gt=0, le=2)] = 0.2  # on the correction, as a share of an actuator's full effort
    least_gap: Share = 0.7  # a discriminator's accuracy, below which a correction has too little to learn from
    hidden: tuple[Count, ...] = (64, 64)
    init_log_std: LogStd = -1.8  # of the correction's exploration, where the bound is 1
    final_log_std: LogStd = -3.2  # reached linearly: the discriminator sees that noise too, and it hides small errors
    log_std: LogStd | None = None  # of the frozen policy's noise; unset, what the real data had, or none
    disc_passes: Positive = 2.0  # in a round
    disc_learning_rate: Rate = 1e-3
    checks: Count = 12  # replays of real data over the budget, by which the best round is chosen
    rollout_len: Count | None = 32
    rollout_per_epoch: Count | None = None  # unset, two shards however many workers there are: it needs many rounds
    target_kl: Positive = 0.08
    final_target_kl: Positive | None = None
    gamma: Share = 0.0  # a nudge shows in the very next state
    learning_rate: Rate = 1e-3
    eval_interval: Natural = 0


def correct(
    context: Context,
    env: Env,
    policy: Actor,
    disc: Discriminator,
    real: Transitions,
    unseen: Transitions,
    settings: ResidualSettings,
) -> Env:
    narrow, models = False, context.run.experiment.models(context.name)
    if settings.least_gap and Checkpoints(models).load() is None:  # a node that resumes has passed this
        measuring = GapSettings(log_std=settings.log_std)
        gap = measure_gap(context, disc, real, unseen, policy, [env.nominal()], measuring).accuracy
        narrow = gap is not None and gap < settings.least_gap
    if narrow:
        console.say(f"{context.name}: that leaves a correction too little to learn, so the simulator stays as it is")
    corrected = env if narrow else with_correction(env, _trained(context, env, policy, disc, real, settings))
    before, after = (multi_step_error(each, unseen, _JUDGING_WINDOWS) for each in (env, corrected))
    if before is not None and after is not None:
        context.record.metrics = context.record.metrics | {"error_before": before, "error_after": after}
        console.say(f"{context.name}: held-out error {before:.4f} before and {after:.4f} after, on {real.source}")
    elif not narrow:
        console.say(f"{context.name}: this simulator cannot replay the data, so the last round is taken unchecked")
    return corrected


def _trained(
    context: Context, env: Env, policy: Actor, disc: Discriminator, real: Transitions, settings: ResidualSettings
) -> Actor | None:
    task = ResidualTask.of(env, policy, real.log_std if settings.log_std is None else settings.log_std, settings.bound)
    learner = Residual(context, task, disc.meeting(real), real, settings)
    drive(context, learner, task, settings)
    if learner.best is None:
        console.say(
            f"{context.name}: no correction replayed {real.source} clearly better, so the simulator stays as it is"
        )
    return learner.best


def with_correction(env: Env, actor: Actor | None) -> Env:
    added = [Correction(replace(actor, critic=None), env.signals().columns)] if actor else []
    return replace(env, corrections=(*env.corrections, *added))  # type: ignore[type-var]  # every Env is a dataclass


class Residual(PPO):
    settings: ResidualSettings

    def __init__(
        self, context: Context, task: ResidualTask, disc: Discriminator, real: Transitions, settings: ResidualSettings
    ) -> None:
        network, rng = Mlp(settings.hidden, "elu"), context.rng("correction")
        actor = new_actor(task.spaces, network, task.spaces.groups, rng, settings.init_log_std)
        count = settings.rollout_per_epoch or 2 * task.shard_size
        super().__init__(context, actor, task, replace(settings, rollout_per_epoch=count))
        self.frozen = self.frozen | {"log_std"}
        self._simulator, self._signals = task.inner, task.inner.signals()
        self._disc, self._real, self._real_inputs = disc, real, disc.inputs(real)
        self._disc_adam: tuple | None = None
        self._memory = self._real_inputs[:0]
        self.best: Actor | None = None
        uncorrected = multi_step_error(self._simulator, real, _CHOOSING_WINDOWS)
        self._lowest = None if uncorrected is None else (1 - WORTHWHILE) * uncorrected

    def kept_from_gpu(self, settings: PPOSettings) -> str:
        return "the trainer learns a correction, beside its discriminator"

    def batches(self, pool: WorkerPool, until: int) -> Iterator[tuple[list[Rollout], dict[str, float]]]:
        """The trainer learns here, since the rewards come from a discriminator that needs the whole batch."""
        from rts.gap.update import DiscriminatorUpdate

        self._update_disc = DiscriminatorUpdate(self._disc, self.settings.disc_learning_rate)
        self._compiled = self.update().compile(self.actor)
        for rollouts in self.collected(pool, until, lambda *given: self.update().behaviour(*given), lag=0):
            with spent("update"):
                scalars = self.learn(rollouts)
            yield rollouts, scalars

    def learn(self, rollouts: list[Rollout]) -> dict[str, float]:
        inputs = self._disc.inputs(transitions_of(rollouts, self._signals.state_names, self._signals.action_names))
        self._memory = remembered(self._memory, inputs, self.epoch + 1, self.rng)
        simulated = np.vstack([inputs, self._memory[self.rng.integers(len(self._memory), size=len(inputs))]])
        real = self._real_inputs[self.rng.integers(len(self._real_inputs), size=len(simulated))]
        self._update_disc.adam = self._disc_adam
        self._disc, loss = self._update_disc(self._disc, real, simulated, self.settings.disc_passes, self.rng)
        self._disc_adam = self._update_disc.adam

        beliefs = self._disc.belief(inputs)
        opposite = self._disc.belief(mirrored(inputs, self._exploration(rollouts), len(self._signals.state_names)))
        rewards = (beliefs - opposite).reshape(len(rollouts), *rollouts[0].reward.shape)
        rollouts = [replace(each, reward=reward) for each, reward in zip(rollouts, rewards, strict=True)]
        update, exchange = self.update(), Exchange(len(rollouts), range(len(rollouts)))
        trained, scalars = update.learn(self._compiled, self.trained, rollouts, exchange)
        self.take(update.plan.counted(trained))
        level = linear_schedule(self.settings.init_log_std, self.settings.final_log_std, (self.epoch + 1) / self.epochs)
        self.actor = replace(self.actor, weights=self.actor.weights | self.actor.actions.init(level))
        scalars |= {"discriminator/loss": loss, "residual/belief": float(beliefs.mean())}
        if self._lowest is None:
            self.best = self.actor
        elif (self.epochs - 1 - self.epoch) % max(self.epochs // self.settings.checks, 1) == 0:
            error = multi_step_error(with_correction(self._simulator, self.actor), self._real, _CHOOSING_WINDOWS)
            assert error is not None
            scalars["residual/error"] = error
            if error < self._lowest:
                self.best, self._lowest = self.actor, error
        return scalars

    def _exploration(self, rollouts: Sequence[Rollout]) -> np.ndarray:
        seen = np.reshape([each.observation[:-1] for each in rollouts], (-1, self.env.spaces.size))
        samples = np.reshape([each.records["sample"] for each in rollouts], (len(seen), -1))
        return samples - self.actor.head(NUMPY, seen, None)[0]

    def state(self) -> dict[str, Any]:
        return super().state() | {"game": (self._disc, self._disc_adam, self._memory, self.best, self._lowest)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._disc, self._disc_adam, self._memory, self.best, self._lowest = state["game"]


def transitions_of(
    rollouts: Sequence[Rollout], state_names: tuple[str, ...], action_names: tuple[str, ...]
) -> Transitions:
    """Of a `ResidualTask`, in the order of the rollouts' rewards. Episode borders are not kept."""
    size, pairs = len(state_names), []
    for rollout in rollouts:
        following = rollout.observation[1:].copy()
        following[rollout.truncated] = rollout.cut_observation
        pairs.append((rollout.observation[:-1], following))
    now, then = (np.reshape(column, (-1, size + len(action_names))) for column in zip(*pairs, strict=True))
    change = then[:, :size] - now[:, :size]
    return Transitions(now[:, :size], change, now[:, size:], np.zeros(1, int), state_names, action_names, "")


def mirrored(inputs: np.ndarray, exploration: np.ndarray, states: int) -> np.ndarray:
    """The discriminator's inputs as they would have been, to first order, with the opposite exploration noise.

    Most of a belief depends on where the robot was, and on how much noise there was. Less the belief in this
    transition, what remains is whether the noise went the right way.
    """
    causes = np.hstack([exploration, inputs[:, :-states], np.ones((len(inputs), 1))])
    effect = np.linalg.lstsq(causes, inputs[:, -states:])[0][: exploration.shape[1]]
    return np.hstack([inputs[:, :-states], inputs[:, -states:] - 2 * exploration @ effect], dtype=np.float32)


def remembered(memory: np.ndarray, newest: np.ndarray, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """At most `MEMORY` rows, of which each of the rounds has about the same share."""
    fresh = min(max(MEMORY // rounds, 1), len(newest))
    return np.vstack([rng.permutation(memory)[: MEMORY - fresh], rng.permutation(newest)[:fresh]])
