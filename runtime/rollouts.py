"""Collecting experience: how environments are split into shards, and stepping one shard under an actor."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from environments.base import Env, Outcome, Shard, Step
from models.actor import Actor
from models.errors import NonFiniteError
from models.ops import NUMPY
from runtime.pulse import alive


@dataclass(frozen=True)
class Plan:
    """The shape of a batch. With the seed, it decides the result; the number of workers does not."""

    shards: int
    shard_size: int
    rollout_len: int

    @classmethod
    def of(cls, env: Env, environments: int, rollout_len: int) -> "Plan":
        """Equal shards, so that any of their rollouts stack into a batch."""
        size = max(size for size in range(1, env.shard_size + 1) if environments % size == 0)
        return cls(environments // size, size, rollout_len)

    @property
    def steps(self) -> int:
        return self.shards * self.shard_size * self.rollout_len


@dataclass(frozen=True)
class Rollout:
    """T steps of a shard's n environments."""

    version: int  # of the policy that acted: the number of updates behind it
    observation: np.ndarray  # (T + 1, n, size) raw; after an episode's end, the next one's first
    sample: np.ndarray  # (T, n, head size)
    log_prob: np.ndarray  # (T, n) under the weights and the normaliser that acted
    reward: np.ndarray  # (T, n)
    terminated: np.ndarray  # (T, n)
    truncated: np.ndarray  # (T, n), and never where terminated
    cut_observation: np.ndarray  # (k, size): the true last observations where truncated, in row-major order
    outcomes: list[Outcome]
    terms: dict[str, float]  # the mean of each reward term


class Episodes:
    """A shard that keeps count of its episodes, and lets nothing out that is not finite."""

    def __init__(self, env: Env, count: int, rng: np.random.Generator, evaluation: bool) -> None:
        self._env = env
        self.shard: Shard = env.build(count, rng, evaluation, alive)
        self._returns, self._lengths = np.zeros(count), np.zeros(count)
        self.observation = self._checked(self.shard.reset(np.arange(count)), "at a reset")

    def step(self, actions: np.ndarray) -> tuple[Step, dict[int, Outcome]]:
        """The step, and by row the episodes that it ended. `observation` is then the next one to act on."""
        step = self.shard.step(actions)
        alive(len(actions))
        self.observation = self._checked(step.observation, "after a step")
        if not (np.abs(step.reward) <= np.finfo(np.float32).max).all():
            _refuse(
                "reward",
                "",
                {f"its term {name}": term for name, term in step.terms.items()} | {"it": step.reward},
            )
        self._returns += step.reward
        self._lengths += 1
        rows = np.flatnonzero(step.terminated | step.truncated)
        outcomes = {
            row: {
                "return": self._returns[row].item(),
                "length": self._lengths[row].item(),
                **self.shard.outcome(row),
            }
            for row in rows.tolist()
        }
        if outcomes:
            self._returns[rows] = self._lengths[rows] = 0
            self.observation = self.observation.copy()
            self.observation[rows] = self._checked(self.shard.reset(rows), "at a reset")
        return step, outcomes

    def _checked(self, observation: np.ndarray, when: str) -> np.ndarray:
        if not np.isfinite(observation).all():
            slices = self._env.spaces.slices()
            _refuse(
                "observation",
                f" {when}",
                {f"its group {name}": observation[:, at] for name, at in slices.items()},
            )
        return observation


def _refuse(what: str, when: str, parts: Mapping[str, np.ndarray]) -> None:
    for name, part in parts.items():
        if len(bad := np.argwhere(~(np.abs(part) <= np.finfo(np.float32).max))):
            column = f" at index {bad[0][1]}" if part.ndim > 1 else ""
            raise NonFiniteError(
                f"the environment's {what} is not finite{when}: {name} has {part[tuple(bad[0])]}{column}. "
                "Nothing was learnt from it."
            )


class Collector:
    """One shard's episodes, which run on from one rollout into the next."""

    def __init__(self, env: Env, plan: Plan, rng: np.random.Generator) -> None:
        world, self._rng = rng.spawn(2)
        self._env, self._plan = env, plan
        self.episodes = Episodes(env, plan.shard_size, world, evaluation=False)
        self._state: np.ndarray | None = None

    def collect(self, actor: Actor, version: int) -> Rollout:
        length, count = self._plan.rollout_len, self._plan.shard_size
        columns, actions = actor.columns(self._env.spaces), actor.actions
        state = actor.start(count) if self._state is None else self._state
        observations, heads, samples, steps = [self.episodes.observation], [], [], []
        outcomes: list[Outcome] = []
        for _ in range(length):
            head, state = actor.head(NUMPY, observations[-1][:, columns], state)
            sample = actions.sample(actor.weights, head, self._rng)
            step, ended = self.episodes.step(actions.decode(NUMPY, sample))
            if ended:
                state[list(ended)] = 0
                outcomes += ended.values()
            observations.append(self.episodes.observation)
            heads.append(head)
            samples.append(sample)
            steps.append(step)
        self._state = state

        log_prob = actions.log_prob(NUMPY, actor.weights, np.concatenate(heads), np.concatenate(samples))
        terminated = np.stack([step.terminated for step in steps])
        truncated = np.stack([step.truncated for step in steps]) & ~terminated
        return Rollout(
            version=version,
            observation=np.stack(observations),
            sample=np.stack(samples),
            log_prob=log_prob.reshape(length, count),
            reward=np.array([step.reward for step in steps], np.float32),
            terminated=terminated,
            truncated=truncated,
            cut_observation=np.stack([step.observation for step in steps])[truncated],
            outcomes=outcomes,
            terms={name: float(np.mean([step.terms[name] for step in steps])) for name in steps[0].terms},
        )
