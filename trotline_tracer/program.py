"""Memory, loops and branches: what code needs beside arithmetic, if it is written for the tracer.

    program = Program()
    x, y = program.field("x"), program.field("y")
    y[()] = maximum(2 * x[()] + 1, 0)

A program is the work of one group of lanes, and an emitter repeats it over all the groups. Lanes never mix, except in
`Program.when`, which may only skip work that would change nothing.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from trotline_tracer.graph import Graph
from trotline_tracer.symbols import Index, Mask, Symbol, Value, number_in, real


class Field(NamedTuple):
    """Rows of the state, which has a column for each robot and lasts from one call to the next."""

    first: int
    shape: tuple[int, ...]
    kept: bool = False  # it belongs to the robot and not to its episode, so `Record.adopt` leaves it alone

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + math.prod(self.shape))


def end_of(fields: Mapping[str, Field]) -> int:
    return max((field.rows.stop for field in fields.values()), default=0)


class Memory:
    """An array that is read and written with [], by numbers or by `Index`es. Leading indices give whole rows.

    `space` is "state", "scratch", "inputs" or "outputs"; or "indices" or "table" with its number.
    """

    def __init__(
        self, graph: Graph, space: str, first: int, shape: tuple[int, ...], holds: type[Symbol] = Value
    ) -> None:
        self._graph, self._space, self._first, self.shape, self._holds = graph, space, first, shape, holds

    def __getitem__(self, key: Any) -> Any:
        graph, holds, (offset, places, shape) = self._graph, self._holds, self._places(key)
        record = graph.pure if self._space.startswith("table") else graph.add
        loaded = np.empty(len(places), object)
        loaded[:] = [holds(graph, record("load", holds.TYPE, offset, (self._space, place))) for place in places]
        return loaded.reshape(shape)[()]

    def __setitem__(self, key: Any, values: Any) -> None:
        graph, holds, (offset, places, shape) = self._graph, self._holds, self._places(key)
        for place, value in zip(places, np.broadcast_to(np.array(values, object), shape).flat, strict=True):
            value = real(value) if holds is Value else value
            graph.add("store", "none", (number_in(graph, holds.TYPE, value), *offset), (self._space, place))

    def _places(self, key: Any) -> tuple[tuple[int, ...], range, tuple[int, ...]]:
        """The part of the address that is known only as the code runs, if any; the rest of it; and the shape."""
        key = key if isinstance(key, tuple) else (key,)
        terms = [index * math.prod(self.shape[axis + 1 :]) for axis, index in enumerate(key)]
        varying = [term for term in terms if isinstance(term, Index)]
        first, rest = (
            self._first + sum(int(each) for each in terms if not isinstance(each, Index)),
            self.shape[len(key) :],
        )
        return (sum(varying[1:], varying[0]).number,) if varying else (), range(first, first + math.prod(rest)), rest


class Program(Graph):
    def __init__(self, fields: Mapping[str, Field] | None = None) -> None:
        super().__init__()
        self.fields = dict(fields or {})
        self.scratch_rows = 0
        self.index_sizes: list[int] = []
        self.tables: list[np.ndarray] = []  # constants of the code
        self.lookups: list[np.ndarray] = []  # data, which each call is given
        self.callees: list[Program] = []

    def field(self, name: str, *shape: int, kept: bool = False) -> Memory:
        """A field of the state, which is added if it is new."""
        field = self.fields.get(name) or self.fields.setdefault(name, Field(end_of(self.fields), shape, kept))
        return Memory(self, "state", field.first, field.shape)

    def scratch(self, *shape: int) -> Memory:
        """Working memory, which holds nothing from one group of lanes to the next."""
        self.scratch_rows += math.prod(shape)
        return Memory(self, "scratch", self.scratch_rows - math.prod(shape), shape)

    def indices(self, *shape: int) -> Memory:
        """Working memory for `Index`es."""
        self.index_sizes.append(math.prod(shape))
        return Memory(self, f"indices{len(self.index_sizes) - 1}", 0, shape, Index)

    def table(self, array: np.ndarray) -> Memory:
        """Constants. Whole numbers are read as `Index`es, and others as the same `Value` in all lanes."""
        self.tables.append(array)
        return Memory(self, f"table{len(self.tables) - 1}", 0, array.shape, Index if array.dtype.kind == "i" else Value)

    def look_up(self, place: Value, lookup: int = 0) -> Value:
        """Each lane reads that lookup at its own place. The caller keeps every place within it, NaN or not."""
        return Value(self, self.pure("look_up", "real", (place.number,), lookup))

    def call(self, callee: "Program") -> None:
        """It works on the same state, scratch and lookups, and is compiled once for all its callers."""
        if callee not in self.callees:
            self.callees.append(callee)
        self.scratch_rows = max(self.scratch_rows, callee.scratch_rows)
        self.add("call", "none", (), self.callees.index(callee))

    @contextmanager
    def loop(self, start: Index | int, stop: Index | int) -> Iterator[Index]:
        """Records its body once. What must outlast a turn, or the loop, goes into a `Memory`."""
        ends = tuple(end.number if isinstance(end, Index) else self.constant("index", end) for end in (start, stop))
        with self.scope(opening := self.add("loop", "index", ends)):
            yield Index(self, opening)

    @contextmanager
    def when(self, mask: Mask) -> Iterator[None]:
        """Runs its body in ALL lanes if `mask` holds in any. The body must leave the other lanes as they were."""
        with self.scope(self.add("when", "none", (mask.number,))):
            yield
