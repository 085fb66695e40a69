"""Values whose arithmetic is recorded in place of being done.

Python's numbers mix with them, and stay numbers for as long as they can: a product with 0 or 1 records nothing, which
is how a robot's own zeros shorten its code. NumPy arrays of objects give vectors and matrices of symbols.
"""

import math
from typing import Any, ClassVar, NoReturn

import numpy as np

from trotline_tracer.graph import Graph, Type, Untraceable

Real = Any  # a Value or a number, or an array of those


class Symbol:
    __slots__ = ("graph", "number")
    TYPE: ClassVar[Type]

    def __init__(self, graph: Graph, number: int) -> None:
        self.graph, self.number = graph, number

    def __bool__(self) -> NoReturn:
        raise Untraceable("it branches on the state, as `if`, `and`, `max` and the like do")

    def __float__(self) -> NoReturn:
        raise Untraceable("it converts the state to plain numbers, or writes it into an array of those")

    __int__ = __index__ = __float__

    def apply(self, kind: str, result: type["Symbol"], *operands: Any) -> Any:
        """Records an operation on symbols, and on constants of this symbol's type."""
        graph = self.graph
        numbers = [number_in(graph, self.TYPE, x) for x in operands]
        if kind in ("add", "multiply", "and", "or"):
            numbers.sort()
        return result(graph, graph.pure(kind, result.TYPE, tuple(numbers)))


class _Number(Symbol):
    """Arithmetic and comparisons, in which a mask counts as 0 or 1. Every comparison with a NaN is false but `!=`."""

    __slots__ = ()

    def __add__(self, other: Real) -> Real:
        return real(self) if _equals(other, 0) else _binary("add", Value, self, other)

    def __sub__(self, other: Real) -> Real:
        return real(self) if _equals(other, 0) else _binary("subtract", Value, self, other)

    def __rsub__(self, other: Real) -> Real:
        return -self if _equals(other, 0) else _binary("subtract", Value, other, self)

    def __mul__(self, other: Real) -> Real:
        if _equals(other, 0):
            return 0.0
        if _equals(other, 1) or _equals(other, -1):
            return real(self) if other > 0 else -self
        return _binary("multiply", Value, self, other)

    def __truediv__(self, other: Real) -> Real:
        if isinstance(other, int | float) and other:
            return self * (1 / other)
        return _binary("divide", Value, self, other)

    def __rtruediv__(self, other: Real) -> Real:
        return _binary("divide", Value, other, self)

    def __neg__(self) -> "Value":
        return self.apply("negative", Value, real(self))

    def __abs__(self) -> "Value":
        return self.apply("abs", Value, real(self))

    def __lt__(self, other: Real) -> "Mask":
        return _binary("less", Mask, self, other)

    def __le__(self, other: Real) -> "Mask":
        return _binary("less_equal", Mask, self, other)

    def __gt__(self, other: Real) -> "Mask":
        return _binary("less", Mask, other, self)

    def __ge__(self, other: Real) -> "Mask":
        return _binary("less_equal", Mask, other, self)

    def __eq__(self, other: Real) -> "Mask":  # type: ignore[override]
        return _binary("equal", Mask, self, other)

    def __ne__(self, other: Real) -> "Mask":  # type: ignore[override]
        return _binary("not_equal", Mask, self, other)

    __radd__, __rmul__ = __add__, __mul__


class Value(_Number):
    """A float32 in each lane."""

    __slots__ = ()
    TYPE = "real"


class Mask(_Number):
    """True or false in each lane."""

    __slots__ = ()
    TYPE = "mask"

    def __and__(self, other: "Mask | bool") -> Any:
        return self.apply("and", Mask, self, other) if isinstance(other, Mask) else _checked_bool(other) and self

    def __or__(self, other: "Mask | bool") -> Any:
        return self.apply("or", Mask, self, other) if isinstance(other, Mask) else _checked_bool(other) or self

    def __xor__(self, other: "Mask | bool") -> "Mask":
        return self.apply("xor", Mask, self, other if isinstance(other, Mask) else _checked_bool(other))

    def __invert__(self) -> "Mask":
        return self ^ True

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


class Whole(Symbol):
    """A uint32 in each lane, which wraps around."""

    __slots__ = ()
    TYPE = "whole"

    def __add__(self, other: "Whole | int") -> "Whole":
        return self._with("add", other)

    def __mul__(self, other: "Whole | int") -> "Whole":
        return self._with("multiply", other)

    def __and__(self, other: "Whole | int") -> "Whole":
        return self._with("and", other)

    def __xor__(self, other: "Whole | int") -> "Whole":
        return self._with("xor", other)

    def __lshift__(self, other: int) -> "Whole":
        return self._with("left_shift", other)

    def __rshift__(self, other: int) -> "Whole":
        return self._with("right_shift", other)

    __radd__, __rmul__, __rand__, __rxor__ = __add__, __mul__, __and__, __xor__

    def _with(self, kind: str, other: "Whole | int") -> "Whole":
        if not isinstance(other, Whole | int):
            raise Untraceable("it mixes uint32 with other numbers")
        return self.apply(kind, Whole, self, other)


class Index(Symbol):
    """A whole number that is known only as the code runs, and is the same in all lanes."""

    __slots__ = ()
    TYPE = "index"

    def __add__(self, other: "Index | int") -> "Index":
        return self if _equals(other, 0) else self.apply("add", Index, self, other)

    def __mul__(self, other: "Index | int") -> "Index":
        return self if _equals(other, 1) else self.apply("multiply", Index, self, other)

    __radd__, __rmul__ = __add__, __mul__


def number_in(graph: Graph, type: Type, x: Any) -> int:
    """The place in that graph of a symbol, or of a constant of that type."""
    if not isinstance(x, Symbol):
        return graph.constant(type, x)
    if x.graph is not graph:
        raise Untraceable("it uses a value from an earlier call, so it must keep a memory")
    return x.number


def real(x: Any) -> Real:
    """As a `Value` or a float."""
    if isinstance(x, Value):
        return x
    if isinstance(x, Mask):
        return where(x, 1.0, 0.0)
    return x.apply("to_real", Value, x) if isinstance(x, Whole) else float(x)


def truth(x: Any) -> "Mask | bool":
    return x if isinstance(x, Mask) else real(x) != 0


def where(mask: Mask, yes: Real, no: Real) -> Real:
    if isinstance(yes, np.ndarray) or isinstance(no, np.ndarray):
        return np.frompyfunc(lambda one, other: where(mask, one, other), 2, 1)(yes, no)
    graph = mask.graph
    choices = [number_in(graph, "real", x) for x in (real(yes), real(no))]
    return real(yes) if choices[0] == choices[1] else Value(graph, graph.pure("where", "real", (mask.number, *choices)))


def minimum(first: Real, second: Real) -> Real:
    """`second` where either is NaN, as for `maximum`."""
    return where(first < second, first, second)


def maximum(first: Real, second: Real) -> Real:
    return where(first > second, first, second)


def clip(x: Real, low: Real, high: Real) -> Real:
    """`low` for a NaN."""
    return minimum(maximum(x, low), high)


def sqrt(x: Real) -> Real:
    return x.apply("sqrt", Value, x) if isinstance(x, Value) else math.sqrt(x)


def floor(x: Value) -> Value:
    return x.apply("floor", Value, x)


def rounded(x: Value) -> Value:
    return x.apply("round", Value, x)


def _binary(kind: str, result: type[Symbol], left: Real, right: Real) -> Real:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return NotImplemented  # NumPy then does it for each element
    left, right = real(left), real(right)
    return (left if isinstance(left, Value) else right).apply(kind, result, left, right)


def _equals(value: Any, number: int) -> bool:
    return isinstance(value, int | float) and value == number


def _checked_bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise Untraceable("it uses `&`, `|` or `^` on numbers")
    return bool(value)
