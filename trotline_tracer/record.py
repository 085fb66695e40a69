"""The state of n robots as named arrays, and functions of it that are traced and compiled.

    def fall(s, gravity):
        s.update(speed=s["speed"] + 0.02 * gravity)
        return {"energy": 0.5 * s["speed"] ** 2}

    record = Record(1024, lanes=16)
    record.update(speed=np.zeros(1024))
    fall(record, gravity)  # in NumPy
    Jit(record, fall)(gravity)  # the same, as machine code
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from typing import Any, Protocol

import numpy as np

from trotline_tracer import machine
from trotline_tracer.arrays import traced
from trotline_tracer.machine import Function, aligned_zeros, compiled
from trotline_tracer.program import Field, Memory, Program, end_of
from trotline_tracer.symbols import Mask

Arrays = dict[str, np.ndarray]


class Fields(Protocol):
    """What a function sees of a record: arrays (n, ...) of floats. One that was read never changes."""

    def __getitem__(self, name: str) -> np.ndarray: ...

    def __len__(self) -> int: ...

    def update(self, **values: Any) -> None: ...


class Record:
    """With `lanes` it holds float32, laid out for `Jit`. Without, it holds float64. Writing a new name adds a field.

    `lookup` is what a program that `Jit`'s function calls reads with `Program.look_up`.
    """

    def __init__(self, count: int, lanes: int | None = None, fields: Mapping[str, Field] | None = None) -> None:
        self.count, self.lanes, self.fields = count, lanes or count, dict(fields or {})
        self.lookup = np.zeros(1, np.float32)
        self.buffer = aligned_zeros(math.ceil(count / self.lanes), end_of(self.fields), self.lanes, dtype=np.float32 if lanes else float)
        self._read: Arrays = {}

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            field = self.fields[name]
            columns = np.array(self.buffer[:, field.rows].swapaxes(0, 1), order="C")  # robots adjacent: NumPy's fastest
            self._read[name] = columns.reshape(len(columns), self._width).T[: self.count].reshape(self.count, *field.shape)
        return self._read[name]

    def update(self, **values: Any) -> None:
        if self._width > self.count:
            return self.rows(np.arange(self.count)).update(**values)
        self.declare({name: np.shape(value)[1:] for name, value in values.items()})
        for name, value in values.items():
            self._read.pop(name, None)
            block = self.buffer[:, self.fields[name].rows].swapaxes(1, 2)
            block[...] = np.reshape(value, block.shape) if np.ndim(value) else value

    def rows(self, rows: np.ndarray) -> "Rows":
        return Rows(self, rows)

    def declare(self, shapes: Mapping[str, tuple[int, ...]], kept: bool = False) -> None:
        """Adds those fields that are new, as zeros."""
        if not shapes.keys() <= self.fields.keys():
            for name, shape in shapes.items():
                self.fields.setdefault(name, Field(end_of(self.fields), shape, kept))
            old = self.buffer
            self.buffer = aligned_zeros(len(old), end_of(self.fields), self.lanes, dtype=old.dtype.type)
            self.buffer[:, : old.shape[1]] = old

    def adopt(self, rows: np.ndarray, other: "Record", its_rows: np.ndarray) -> None:
        """These robots become copies of the other record's, but for the fields that are `kept`."""
        assert other.fields == self.fields and other.lanes == self.lanes
        (group, lane), (its_group, its_lane) = divmod(rows, self.lanes), divmod(its_rows, self.lanes)
        for run in _runs(tuple(self.fields.values())):
            self.buffer[group, run, lane] = other.buffer[its_group, run, its_lane]
        self.changed()

    def changed(self) -> None:
        """To be called after writing to `buffer`."""
        self._read.clear()

    @property
    def _width(self) -> int:
        return len(self.buffer) * self.lanes


@lru_cache(maxsize=16)
def _runs(fields: tuple[Field, ...]) -> list[slice]:
    """The rows of the fields that are not kept."""
    runs = [list(run) for kept, run in groupby(fields, lambda field: field.kept) if not kept]
    return [slice(run[0].first, run[-1].rows.stop) for run in runs]


class Rows:
    """Some robots of a record."""

    def __init__(self, record: Record, rows: np.ndarray) -> None:
        self._record, (self._group, self._lane) = record, divmod(np.asarray(rows, int), record.lanes)

    def __len__(self) -> int:
        return len(self._lane)

    def __getitem__(self, name: str) -> np.ndarray:
        field = self._record.fields[name]
        return self._record.buffer[self._group, field.rows, self._lane].reshape(len(self), *field.shape)

    def update(self, **values: Any) -> None:
        record = self._record
        record.declare({name: np.shape(value)[1:] for name, value in values.items()})
        for name, value in values.items():
            rows = record.fields[name].rows
            flat = np.reshape(value, (len(self), rows.stop - rows.start)) if np.ndim(value) else value
            record.buffer[self._group, rows, self._lane] = flat
        record.changed()


class Symbols:
    """A record as `Jit`'s function sees it: one robot, whose reads and writes are recorded in `program`."""

    def __init__(self, record: Record) -> None:
        self.program = Program(record.fields)
        self.program.lookups.append(record.lookup)
        self._read: Arrays = {}

    def __len__(self) -> int:
        return 1

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            self._read[name] = _loaded(self._memory(name))
        return self._read[name]

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            memory = self._memory(name)
            self._read[name] = traced(np.broadcast_to(np.asarray(value, object), (1, *memory.shape)).copy()).astype(float)
            memory[()] = self._read[name][0]

    def call(self, program: Program) -> None:
        self.program.call(program)
        self._read.clear()

    def _memory(self, name: str) -> Memory:
        field = self.program.fields[name]
        return Memory(self.program, "state", field.first, field.shape)


class Jit:
    """`function(fields, *arrays)` as machine code. Its arrays are (n, ...) or None, and it returns such arrays by name.

    It is traced at the first call with each set of shapes. Results are fresh float32 or bool, with the robots adjacent.
    """

    def __init__(self, record: Record, function: Callable[..., Arrays | None]) -> None:
        self._record, self._function = record, function
        self._traces: dict[tuple, Trace] = {}

    def __call__(self, *arrays: np.ndarray | None) -> Arrays:
        shapes = tuple(None if array is None else array.shape[1:] for array in arrays)
        if shapes not in self._traces:
            self._traces[shapes] = Trace(self._record, self._function, shapes)
        return self._traces[shapes].run(arrays)


class Trace:
    """One function's program, and where its arguments and results lie in the program's inputs and outputs."""

    def __init__(self, record: Record, function: Callable[..., Arrays | None], shapes: tuple) -> None:
        self._record, symbols = record, Symbols(record)
        self.program = program = symbols.program
        self.inputs = _laid_out({str(k): shape for k, shape in enumerate(shapes) if shape is not None})
        given = {name: _loaded(Memory(program, "inputs", field.first, field.shape)) for name, field in self.inputs.items()}
        results = function(symbols, *(given.get(str(k)) for k in range(len(shapes)))) or {}
        self.outputs = _laid_out({name: np.shape(result)[1:] for name, result in results.items()})
        self.masks = {name for name, result in results.items() if _is_boolean(np.asarray(result))}
        for name, field in self.outputs.items():
            Memory(program, "outputs", field.first, field.shape)[()] = np.asarray(results[name], object)[0]
        # An odd number of cache lines to a row, or the values of one robot would all compete for a few of them.
        self._stride = 16 * (math.ceil(record.count / 16) | 1)
        self._given = aligned_zeros(end_of(self.inputs), self._stride)
        self._output_rows = end_of(self.outputs)

    def run(self, arrays: tuple) -> Arrays:
        record, count = self._record, self._record.count
        for name, field in self.inputs.items():
            self._given[field.rows, :count] = arrays[int(name)].reshape(count, -1).T
        results = np.empty((self._output_rows, self._stride), np.float32)
        code, scratch, lookups, _ = self._code
        memory = (each.ctypes.data for each in (record.buffer, scratch, lookups, self._given, results))
        code.run(*memory, self._stride, count, record.buffer.shape[1])
        record.changed()
        named = {name: results[field.rows, :count].T.reshape(count, *field.shape) for name, field in self.outputs.items()}
        return named | {name: named[name] > 0 for name in self.masks}

    @cached_property
    def _code(self) -> tuple[Function, np.ndarray, np.ndarray, list[np.ndarray]]:
        tables = [np.ascontiguousarray(each, np.float32) for each in self.program.lookups]
        scratch = aligned_zeros(self.program.scratch_rows, self._record.lanes)
        code = compiled(self.program, replace(machine.host(), lanes=self._record.lanes))
        return code, scratch, np.array([each.ctypes.data for each in tables], np.uintp), tables


def _laid_out(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Field]:
    firsts = accumulate(map(math.prod, shapes.values()), initial=0)
    return {name: Field(first, shape) for (name, shape), first in zip(shapes.items(), firsts, strict=False)}


def _loaded(memory: Memory) -> np.ndarray:
    return traced(np.asarray(memory[()], object)[None])


def _is_boolean(array: np.ndarray) -> bool:
    return array.dtype == bool or (array.dtype == object and all(isinstance(x, Mask | bool) for x in array.flat))
