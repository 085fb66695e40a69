"""Collecting experience: how environments are split into shards, and stepping one shard under an actor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from environments.adr import Test
from environments.base import Env, Outcome
from runtime.behaviour import Behaviour
from runtime.episodes import Episodes
from warehouse.stopwatch import spent


@dataclass(frozen=True)
class Plan:
    """The shape of a batch. With the seed, it decides the result; the number of workers does not."""

    shards: int
    shard_size: int
    rollout_len: int
    sequence_len: int = 1  # steps between the stored states of an actor with memory; divides `rollout_len`

    @classmethod
    def of(cls, env: Env, environments: int, rollout_len: int, longest_sequence: int = 1, largest: int = 0) -> "Plan":
        """Equal shards, whose rollouts stack into a batch; of at most `largest`, or else of the env's best size."""
        size = _largest_divisor(environments, largest or env.shard_size)
        return cls(environments // size, size, rollout_len, _largest_divisor(rollout_len, longest_sequence))

    @property
    def environments(self) -> int:
        return self.shards * self.shard_size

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
    outcomes: list[Outcome]
    tests: list[Test]  # of the randomisation's bounds
    terms: dict[str, float]  # the mean of each reward term


class Collector:
    """One shard's episodes, which run on from one rollout into the next."""

    def __init__(self, env: Env, plan: Plan, rng: np.random.Generator, shard: int = 0) -> None:
        self._rows = slice(shard * plan.shard_size, (shard + 1) * plan.shard_size)
        self._world_rng, self._rng = rng.spawn(2)
        self._env, self._plan = env, plan
        self._episodes: Episodes | None = None  # begun with the first behaviour, which brings their ranges
        self._state = np.zeros(0)
        self._restarting = False

    def collect(self, behaviour: Behaviour, version: int) -> Rollout:
        behaviour = behaviour.for_rows(self._rows)
        plan, draws = self._plan, (behaviour.actor.ranges, behaviour.test_prob)
        if self._episodes is None:
            self._episodes = Episodes(self._env, plan.shard_size, self._world_rng, False, *draws)
            self._state = behaviour.start(plan.shard_size)
        elif self._restarting:
            self._episodes.ranges, self._episodes.test_prob = draws
            self._episodes.restart()
            self._state = behaviour.start(plan.shard_size)
        self._restarting = False
        episodes, state, act = self._episodes, self._state, behaviour.bind(self._env.spaces, self._rng)
        episodes.ranges, episodes.test_prob = draws
        observations, records, steps, states = [episodes.observation], [], [], []
        outcomes: list[Outcome] = []
        for t in range(plan.rollout_len):
            if t % plan.sequence_len == 0:
                states.append(state[:, : behaviour.actor.network.state_size].copy())
            with spent("inference"):
                action, record, state = act(observations[-1], state)
            step, ended = episodes.step(action)
            if ended:
                state[list(ended)] = 0
                outcomes += ended.values()
            observations.append(episodes.observation)
            records.append(record)
            steps.append(step)
        self._state = state

        terminated = np.stack([step.terminated for step in steps])
        truncated = np.stack([step.truncated for step in steps]) & ~terminated
        tests, episodes.tests = episodes.tests, []
        return Rollout(
            version=version,
            observation=np.stack(observations),
            records=behaviour.finish({name: np.stack([each[name] for each in records]) for name in records[0]}),
            state=np.stack(states),
            reward=np.array([step.reward for step in steps], np.float32),
            terminated=terminated,
            truncated=truncated,
            cut_observation=np.stack([step.observation for step in steps])[truncated],
            outcomes=outcomes,
            tests=tests,
            terms={name: float(np.mean([step.terms[name] for step in steps])) for name in steps[0].terms},
        )

    def retune(self, env: Env, restart: bool = False) -> None:
        self._env, self._restarting = env, self._restarting or restart
        if self._episodes:
            self._episodes.shard.retune(env)

    def close(self) -> None:
        if self._episodes:
            self._episodes.shard.close()


def stacked(rollouts: Sequence[Rollout], name: str) -> np.ndarray:
    """A field or a record of all the rollouts, side by side: (T, environments, ...)."""
    return np.concatenate([each.records[name] if name in each.records else getattr(each, name) for each in rollouts], 1)


def as_sequences(rollouts: Sequence[Rollout], columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Columns (T, environments, ...) cut into (sequences, steps, size), with the `state` and `carry` to unroll them."""
    state, ended = stacked(rollouts, "state"), stacked(rollouts, "terminated") | stacked(rollouts, "truncated")
    (length, count), cuts = ended.shape, len(state)
    batch = {
        name: column.reshape(cuts, length // cuts, count, -1).swapaxes(1, 2).reshape(cuts * count, length // cuts, -1)
        for name, column in {**columns, "carry": ~ended}.items()
    }
    batch["state"] = state.reshape(cuts * count, state.shape[-1])
    return {name: np.asarray(column, np.float32) for name, column in batch.items()}


def from_sequences(sequences: np.ndarray, environments: int) -> np.ndarray:
    """A column of `as_sequences`, back as (T, environments, size)."""
    _, steps, size = sequences.shape
    return sequences.reshape(-1, environments, steps, size).swapaxes(1, 2).reshape(-1, environments, size)
