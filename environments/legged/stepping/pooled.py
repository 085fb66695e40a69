"""A step that also resets: a robot whose episode ends takes a start from a pool, inside the traced program.

This is for a GPU, where the host cannot come between two steps. Starts are still made in NumPy, by an ordinary shard.
"""

import numpy as np

from environments.adr import Given
from environments.legged.config import LeggedConfig
from environments.legged.stepping.shard import LeggedShard
from trotline_tracer import noise
from trotline_tracer.arrays import look_up
from trotline_tracer.jit import Symbols, Trace
from trotline_tracer.record import Arrays, LaneRecord

# The fields that outcomes need.
_OF_OUTCOMES = ("totals", "endings", "overflows", "at_frontier", "terrain_type", "is_rehearsed")


class PooledStep:
    """The pool has `size` starts, and `renew` replaces the oldest `renewed` of them. Each may be taken many times."""

    def __init__(self, env: LeggedConfig, size: int, renewed: int, rng: np.random.Generator) -> None:
        self.shard, self._size, self._next = LeggedShard(env, renewed, rng, evaluation=False, lanes=1), size, 0
        first = self.shard.reset(np.arange(renewed))
        assert isinstance(self.shard.record, LaneRecord)
        self._record, self._actions = self.shard.record, env.spaces.actions.size
        self._fields = {name: field for name, field in self._record.fields.items() if not field.kept}
        self._rows = np.concatenate([np.arange(each.rows.start, each.rows.stop) for each in self._fields.values()])
        self.pool = np.zeros((size, len(self._rows) + first.shape[1]), np.float32)  # those fields, and an observation

    def renew(self, values: Given) -> np.ndarray:
        """Returns the places in the pool that are new."""
        places = (self._next + np.arange(len(self._record))) % self._size
        first, self._next = self.shard.reset(np.arange(len(places)), values), places[-1] + 1
        self.pool[places] = np.hstack([self._record.buffer[:, self._rows, 0], first])
        return places

    def robots(self, places: np.ndarray, rng: np.random.Generator) -> tuple[LaneRecord, np.ndarray]:
        """A record of robots that begin with these starts, and their observations."""
        record = LaneRecord(len(places), 1, self._record.fields)
        record.buffer[:, self._rows, 0] = self.pool[places, : len(self._rows)]
        noise.seed(record, rng)
        self.weigh(record)
        return record, self.pool[places, len(self._rows) :]

    def weigh(self, record: LaneRecord) -> None:
        """Give them the weights that the shard's rewards now have."""
        record.update(reward_weights=self._record["reward_weights"][:1].repeat(len(record), axis=0))

    def trace(self) -> Trace:
        """Of the action and `may_end`. Beside `TaskStep`'s results it gives `next_observation`, the `place` of each new
        start, and the fields that `LeggedShard.outcomes_of` reads. The pool is the last of its lookups.
        """
        return Trace(self._record, self._step, ((self._actions,), ()))

    def _step(self, s: Symbols, action: np.ndarray, may_end: np.ndarray) -> Arrays:
        made = self.shard.task_step(s, action, None, may_end)
        made |= {f"ended/{name}": s[name] for name in _OF_OUTCOMES}
        place = np.floor(noise.uniform(s, "start", 1) * self._size)
        ended, width = made["terminated"] | made["truncated"], self.pool.shape[1]

        def taken(first: int, size: int) -> np.ndarray:
            return look_up(self.pool, place * width + np.arange(first, first + size))

        with s.when(ended):
            first = 0
            for name, field in self._fields.items():
                size = field.rows.stop - field.rows.start
                s.update(**{name: np.where(ended, taken(first, size).reshape(1, *field.shape), s[name])})
                first += size
        observation = np.where(ended, taken(len(self._rows), width - len(self._rows)), made["observation"])
        return made | {"next_observation": observation, "place": place[:, 0]}
