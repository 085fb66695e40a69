"""The state of n robots as named arrays, which a function reads with [] and writes with `update`.

def fall(s, gravity):
    s.update(speed=s["speed"] + 0.02 * gravity)
    return {"energy": 0.5 * s["speed"] ** 2}

record = LaneRecord(1024, lanes=16)
record.update(speed=np.zeros(1024))
fall(record, gravity)  # in NumPy
Jit(record, fall)(gravity)  # the same, as machine code
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from trotline_tracer.machine import aligned_zeros
from trotline_tracer.program import Field, end_of

Arrays = dict[str, np.ndarray]


class Fields(Protocol):
    """What a function sees of a record: arrays (n, ...) of floats. One that was read never changes."""

    def __getitem__(self, name: str) -> np.ndarray: ...

    def __len__(self) -> int: ...

    def update(self, **values: Any) -> None:
        """Each is (n, ...), or one number for a whole field."""


class Record:
    """In float64, for NumPy alone. Writing a new name adds a field."""

    def __init__(self, count: int) -> None:
        self.count, self.fields = count, dict[str, Field]()
        self._arrays: Arrays = {}

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def update(self, **values: Any) -> None:
        self._declare_like(values)
        for name, value in values.items():
            array = np.asarray(value, float)
            self._arrays[name] = array if array.ndim else np.full(self._arrays[name].shape, array)

    def rows(self, rows: np.ndarray) -> Fields:
        """Some of its robots."""
        return _Rows(self, np.asarray(rows, int))

    def declare(self, shapes: Mapping[str, tuple[int, ...]], kept: bool = False) -> None:
        """Adds those fields that are new, as zeros."""
        for name, shape in shapes.items():
            self.fields.setdefault(name, Field(end_of(self.fields), shape, kept))
        self._grow()

    def _declare_like(self, values: Mapping[str, Any]) -> None:
        if not values.keys() <= self.fields.keys():
            self.declare({name: np.shape(value)[1:] for name, value in values.items()})

    def _grow(self) -> None:
        for name in self.fields.keys() - self._arrays.keys():
            self._arrays[name] = np.zeros((self.count, *self.fields[name].shape))

    def _get(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._arrays[name][rows]

    def _put(self, name: str, rows: np.ndarray, value: Any) -> None:
        self._arrays[name] = self._arrays[name].copy()
        self._arrays[name][rows] = value


class LaneRecord(Record):
    """In float32, as one `buffer` (groups, rows, lanes) that compiled code can work on.

    `lookup` is what a program that is written for the tracer reads with `Program.look_up`.
    """

    def __init__(self, count: int, lanes: int, fields: Mapping[str, Field] | None = None) -> None:
        super().__init__(count)
        self.lanes, self.fields, self.lookup = lanes, dict(fields or {}), np.zeros(1, np.float32)
        self.buffer = aligned_zeros(math.ceil(count / lanes), end_of(self.fields), lanes)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:  # with the robots adjacent in memory, along which NumPy then works
            field, width = self.fields[name], len(self.buffer) * self.lanes
            columns = np.array(self.buffer[:, field.rows].swapaxes(0, 1), order="C")
            self._arrays[name] = columns.reshape(len(columns), width).T[: self.count].reshape(self.count, *field.shape)
        return self._arrays[name]

    def update(self, **values: Any) -> None:
        self.rows(np.arange(self.count)).update(**values)

    def adopt(self, rows: np.ndarray, other: "LaneRecord", its_rows: np.ndarray) -> None:
        """These robots become copies of the other record's, but for the fields that are `kept`."""
        assert other.fields == self.fields and other.lanes == self.lanes
        (group, lane), (its_group, its_lane) = divmod(rows, self.lanes), divmod(its_rows, self.lanes)
        for run in _runs(tuple(self.fields.values())):
            self.buffer[group, run, lane] = other.buffer[its_group, run, its_lane]
        self.changed()

    def changed(self) -> None:
        """To be called after writing to `buffer`."""
        self._arrays.clear()

    def _grow(self) -> None:
        old, self.buffer = self.buffer, aligned_zeros(len(self.buffer), end_of(self.fields), self.lanes)
        self.buffer[:, : old.shape[1]] = old

    def _get(self, name: str, rows: np.ndarray) -> np.ndarray:
        field = self.fields[name]
        return self.buffer[rows // self.lanes, field.rows, rows % self.lanes].reshape(len(rows), *field.shape)

    def _put(self, name: str, rows: np.ndarray, value: Any) -> None:
        own = self.fields[name].rows
        flat = np.reshape(value, (len(rows), own.stop - own.start)) if np.ndim(value) else value
        self.buffer[rows // self.lanes, own, rows % self.lanes] = flat
        self._arrays.pop(name, None)


class _Rows:
    def __init__(self, record: Record, rows: np.ndarray) -> None:
        self._record, self._rows = record, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._record._get(name, self._rows)

    def update(self, **values: Any) -> None:
        self._record._declare_like(values)
        for name, value in values.items():
            self._record._put(name, self._rows, value)


@lru_cache(maxsize=16)
def _runs(fields: tuple[Field, ...]) -> list[slice]:
    """The rows of the fields that are not kept."""
    runs = [list(run) for kept, run in groupby(fields, lambda field: field.kept) if not kept]
    return [slice(run[0].first, run[-1].rows.stop) for run in runs]
