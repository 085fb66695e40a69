"""Collecting experience: how environments are split into shards, and stepping one shard under an actor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from environments.adr import UNIFORM, SamplingMix
from environments.base import Env
from environments.constraints import enforced
from environments.outcomes import Outcomes
from runtime.workers.behaviour import Behaviour
from runtime.workers.episodes import Episodes
from trotline_tracer.machine import aligned_zeros
from warehouse.stopwatch import spent


@dataclass(frozen=True)
class BatchShape:
    """The shape of a batch. With the seed, it decides the result; the number of workers does not."""

    shards: int
    shard_size: int
    rollout_len: int
    sequence_len: int = 1  # steps between the stored states of an actor with memory; divides `rollout_len`

    @classmethod
    def of(
        cls, env: Env, environments: int, rollout_len: int, longest_sequence: int = 1, largest: int = 0
    ) -> "BatchShape":
        """Equal shards, whose rollouts stack into a batch; of at most `largest`, or else of the env's best size."""
        size = _largest_divisor(environments, largest or env.shard_size)
        return cls(environments // size, size, rollout_len, _largest_divisor(rollout_len, longest_sequence))

    @property
    def environments(self) -> int:
        return self.shards * self.shard_size

    @property
    def sequences(self) -> int:
        """In one shard's rollout."""
        return self.shard_size * self.rollout_len // self.sequence_len

    @property
    def steps(self) -> int:
        return self.environments * self.rollout_len


def _largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in range(1, limit + 1) if number % divisor == 0)


@dataclass(frozen=True)
class Rollout:
    """T steps of a shard's n environments."""

    version: int  # of the policy that acted: the number of updates behind it
    observation: np.ndarray  # (T + 1, n, size) raw; after an episode's end, the next one's first
    records: dict[str, np.ndarray]  # (T, n, size) each: what the behaviour noted
    state: np.ndarray  # (T / sequence_len, n, size): the actor's memory as each sequence began
    reward: np.ndarray  # (T, n)
    terminated: np.ndarray  # (T, n)
    truncated: np.ndarray  # (T, n), and never where terminated
    cut_observation: np.ndarray  # (k, size): the true last observations where truncated, in row-major order
    outcomes: Outcomes
    tests: np.ndarray  # of the randomisation's bounds, that ended here
    oldest_running: int  # the first cohort of tests that may not have ended yet
    terms: dict[str, float]  # the mean of each reward term
    began: np.ndarray = field(default_factory=lambda: np.zeros(0))  # by outcome, in steps on a clock that shards share
    earliest_unreported: float = np.inf  # the start step of the oldest episode that a later rollout will report

    def without_steps(self) -> "Rollout":
        """All that the trainer needs of it, where the worker has learnt from it."""
        steps = ("observation", "state", "reward", "terminated", "truncated", "cut_observation")
        return replace(self, records={}, **dict.fromkeys(steps, np.zeros(0)))  # type: ignore[arg-type]


class Collector:
    """One shard's episodes, which run on from one rollout into the next."""

    def __init__(
        self, env: Env, shape: BatchShape, rng: np.random.Generator, shard: int = 0, mix: SamplingMix = UNIFORM
    ) -> None:
        self._rows = slice(shard * shape.shard_size, (shard + 1) * shape.shard_size)
        self._world_rng, self._rng = rng.spawn(2)
        self._env, self._batch_shape, self._mix = env, shape, mix
        self._episodes: Episodes | None = None  # begun with the first behaviour, which brings their ranges
        self._state = np.zeros(0)

    def collect(self, behaviour: Behaviour, version: int) -> Rollout:
        behaviour = behaviour.for_rows(self._rows)
        shape = self._batch_shape
        episodes = self._ready(behaviour, version)
        state = self._state
        act = behaviour.bind(self._env.spaces, self._rng)
        # By rows, from which minibatches are gathered, however the shard lays them out.
        observations = aligned_zeros(shape.rollout_len + 1, *episodes.observation.shape)
        observations[0], records, steps, states, began, cut = episodes.observation, [], [], [], [], []
        outcomes: list[Outcomes] = []
        for t in range(shape.rollout_len):
            if t % shape.sequence_len == 0:
                states.append(state[:, : behaviour.actor.network.state_size].copy())
            with spent("inference"):
                action, record, state = act(observations[t], state)
            step, ended = episodes.step(action)
            if state.size:
                state = np.where(step.ended[:, None], 0, state)
            outcomes.append(ended)
            began.append(episodes.reported_began)
            observations[t + 1] = episodes.observation
            cut.append(step.observation[np.flatnonzero(step.truncated & ~step.terminated)])
            records.append(record)
            steps.append(replace(step, observation=observations[t + 1]))
        self._state = state

        terminated = np.stack([step.terminated for step in steps])
        truncated = np.stack([step.truncated for step in steps]) & ~terminated
        tests, oldest_running = episodes.take_tests()
        return Rollout(
            version=version,
            observation=observations,
            records=behaviour.finish({name: np.stack([each[name] for each in records]) for name in records[0]}),
            state=np.stack(states),
            reward=np.array([enforced(s.reward, s.terms, behaviour.actor.multipliers) for s in steps], np.float32),
            terminated=terminated,
            truncated=truncated,
            cut_observation=np.concatenate(cut),
            outcomes=Outcomes.joined(outcomes),
            tests=tests,
            oldest_running=oldest_running,
            terms={name: float(np.mean([step.terms[name] for step in steps])) for name in steps[0].terms},
            began=np.concatenate(began),
            earliest_unreported=episodes.earliest_unreported(),
        )

    def retune(self, env: Env) -> None:
        self._env = env
        if self._episodes:
            self._episodes.shard.retune(env)

    def close(self) -> None:
        if self._episodes:
            self._episodes.shard.close()

    def _ready(self, behaviour: Behaviour, version: int) -> Episodes:
        """The shard's episodes, set to draw the randomisation that this behaviour asks for."""
        count, ranges, test_prob = self._batch_shape.shard_size, behaviour.actor.ranges, behaviour.test_prob
        is_new = self._episodes is None
        if self._episodes is None:
            self._episodes = Episodes(
                self._env,
                count,
                self._world_rng,
                False,
                ranges,
                test_prob,
                self._mix,
                version,
                behaviour.actor.levels,
            )
        episodes = self._episodes
        episodes.ranges, episodes.test_prob, episodes.cohort = ranges, test_prob, version
        episodes.now = version * self._batch_shape.rollout_len
        episodes.shard.set_max_levels(behaviour.actor.levels)
        if is_new:
            episodes.stagger(episodes.shard.stagger)
            self._state = behaviour.start(count)
        return episodes


def stacked(rollouts: Sequence[Rollout], name: str) -> np.ndarray:
    """A field or a record of all the rollouts, side by side: (T, environments, ...)."""
    return np.concatenate([each.records[name] if name in each.records else getattr(each, name) for each in rollouts], 1)


def as_sequences(rollout: Rollout, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Columns (T, n, ...) cut into (sequences, steps, size), with the `state` and `carry` to unroll them."""
    (length, count), cuts = rollout.reward.shape, len(rollout.state)
    batch = {
        name: column.reshape(cuts, length // cuts, count, -1).swapaxes(1, 2).reshape(cuts * count, length // cuts, -1)
        for name, column in {**columns, "carry": ~(rollout.terminated | rollout.truncated)}.items()
    }
    batch["state"] = rollout.state.reshape(cuts * count, rollout.state.shape[-1])
    return {name: column.astype(np.float32, copy=False) for name, column in batch.items()}
