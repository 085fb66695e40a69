"""The shard that applies an environment's learnt corrections."""

from collections.abc import Mapping

import numpy as np

from environments.adr import Given
from environments.base import Env, Shard, Step
from environments.outcomes import Outcomes


def total_nudge(env: Env, observation: np.ndarray, sent: np.ndarray) -> np.ndarray:
    return sum((correction(observation, sent) for correction in env.corrections), np.zeros(sent.shape))


def corrected(env: Env, shard: Shard, count: int) -> Shard:
    return CorrectedShard(env, shard, count) if env.corrections else shard


class Wrapped(Shard):
    """Passes everything on to an inner shard, whose latest observation it keeps."""

    def __init__(self, env: Env, inner: Shard, count: int) -> None:
        self.env, self.inner = env, inner
        self.seen = np.zeros((count, env.spaces.size), np.float32)

    def reset(self, rows: np.ndarray, values: Given = None) -> np.ndarray:
        self.seen[rows] = first = self.inner.reset(rows, values)
        return first

    def sent(self, actions: np.ndarray) -> np.ndarray:
        return self.inner.sent(actions)

    def step_nudged(self, actions: np.ndarray, nudge: np.ndarray) -> Step:
        step = self.inner.step_nudged(actions, nudge)
        self.seen[:] = step.observation
        return step

    def outcomes(self, rows: np.ndarray) -> Outcomes:
        return self.inner.outcomes(rows)

    def scores(self, rows: np.ndarray, outcomes: Outcomes) -> np.ndarray:
        return self.inner.scores(rows, outcomes)

    def set_max_levels(self, levels: Mapping[str, float]) -> None:
        self.inner.set_max_levels(levels)

    def stagger(self, rows: np.ndarray) -> int:
        return self.inner.stagger(rows)

    def retune(self, env: Env) -> None:
        self.inner.retune(env)

    def close(self) -> None:
        self.inner.close()


class CorrectedShard(Wrapped):
    @property
    def pool_size(self) -> int:
        return self.inner.pool_size

    def prepare(self, values: Given) -> None:
        self.inner.prepare(values)

    def take_prepared(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        self.seen[rows] = first = self.inner.take_prepared(rows, places)
        return first

    def step(self, actions: np.ndarray) -> Step:
        return self.step_nudged(actions, np.zeros(actions.shape))

    def step_nudged(self, actions: np.ndarray, nudge: np.ndarray) -> Step:
        return super().step_nudged(actions, nudge + total_nudge(self.env, self.seen, self.sent(actions)))
