"""Tracing a function of a record, and running it as machine code."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from trotline_tracer import machine
from trotline_tracer.arrays import traced
from trotline_tracer.machine import Function, aligned_zeros, compiled
from trotline_tracer.program import Field, Memory, Program, end_of
from trotline_tracer.record import Arrays, LaneRecord
from trotline_tracer.symbols import Mask


class Symbols:
    """A record as `Jit`'s function sees it: one robot, whose reads and writes are recorded in `program`."""

    def __init__(self, record: LaneRecord) -> None:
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
            self._read[name] = traced(np.broadcast_to(np.asarray(value, object), (1, *memory.shape)).copy()).astype(
                float
            )
            memory[()] = self._read[name][0]

    def call(self, program: Program) -> None:
        self.program.call(program)
        self._read.clear()

    @contextmanager
    def when(self, mask: np.ndarray) -> Iterator[None]:
        """As `Program.when`, for a mask (n,)."""
        with self.program.when(mask[0]) if isinstance(mask[0], Mask) else nullcontext():
            yield
        self._read.clear()

    def _memory(self, name: str) -> Memory:
        field = self.program.fields[name]
        return Memory(self.program, "state", field.first, field.shape)


class Jit:
    """`function(fields, *arrays)` as machine code. Its arrays are (n, ...) or None, and it returns such arrays by name.

    It is traced at the first call with each set of shapes. Results are fresh float32 or bool, with the robots adjacent.
    """

    def __init__(self, record: LaneRecord, function: Callable[..., Arrays | None]) -> None:
        self._record, self._function = record, function
        self._traces: dict[tuple, Trace] = {}

    def __call__(self, *arrays: np.ndarray | None) -> Arrays:
        shapes = tuple(None if array is None else array.shape[1:] for array in arrays)
        if shapes not in self._traces:
            self._traces[shapes] = Trace(self._record, self._function, shapes)
        return self._traces[shapes].run(arrays)


class Trace:
    """One function's program, and where its arguments and results lie in the program's inputs and outputs."""

    def __init__(self, record: LaneRecord, function: Callable[..., Arrays | None], shapes: tuple) -> None:
        self._record, symbols = record, Symbols(record)
        self.program = program = symbols.program
        self.inputs = _laid_out({str(k): shape for k, shape in enumerate(shapes) if shape is not None})
        given = {
            name: _loaded(Memory(program, "inputs", field.first, field.shape)) for name, field in self.inputs.items()
        }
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
        named = {
            name: results[field.rows, :count].T.reshape(count, *field.shape) for name, field in self.outputs.items()
        }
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
