"""Operations as data. Nothing here knows which processor will run them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

# A float32, a bool or a uint32 in each lane; an int64 that is the same in all lanes; or no result.
Type = Literal["real", "mask", "whole", "index", "none"]


class Untraceable(TypeError):
    """The code does something with a symbol that cannot be recorded. The message says what."""


class Op(NamedTuple):
    kind: str
    type: Type
    operands: tuple[int, ...] = ()  # earlier operations, by their places in the graph
    detail: Any = None  # a constant's value, or where in memory a load or a store is


class Graph:
    """A list of operations. One that was already recorded, in this scope or around it, is reused."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self._known: dict[tuple, int] = {}
        self._constants: dict[tuple, int] = {}  # they belong to no scope, since an emitter writes them in place

    def constant(self, type: Type, value: float) -> int:
        if (number := self._constants.get((type, value))) is None:
            number = self._constants[type, value] = self.add("constant", type, (), value)
        return number

    def pure(self, kind: str, type: Type, operands: tuple[int, ...], detail: Any = None) -> int:
        """An operation whose result depends on its operands alone."""
        if (number := self._known.get(key := (kind, type, operands, detail))) is None:
            number = self._known[key] = self.add(*key)
        return number

    def add(self, kind: str, type: Type, operands: tuple[int, ...] = (), detail: Any = None) -> int:
        self.ops.append(Op(kind, type, operands, detail))
        return len(self.ops) - 1

    @contextmanager
    def scope(self, opening: int) -> Iterator[None]:
        """The body of a loop or a branch, whose results do not exist after it."""
        known = dict(self._known)
        yield
        self._known = known
        self.add(f"end_{self.ops[opening].kind}", "none", (opening,))

    def live(self) -> list[tuple[int, Op]]:
        """The operations that have an effect, and those that they need."""
        is_needed = [op.type == "none" for op in self.ops]
        for number in reversed(range(len(self.ops))):
            if is_needed[number]:
                for operand in self.ops[number].operands:
                    is_needed[operand] = True
        return [(number, op) for number, op in enumerate(self.ops) if is_needed[number]]
