"""NumPy's functions on arrays of symbols, so that ordinary NumPy code can be traced.

A `Traced` array has the robots on its first axis, as the real one has, but only one of them. Indexing, reshaping and
joining are NumPy's own. What is not in the tables below raises `Untraceable`.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from trotline_tracer import functions, symbols
from trotline_tracer.graph import Untraceable
from trotline_tracer.program import Program
from trotline_tracer.symbols import Mask, Symbol, Value, Whole, real, truth


class Traced(np.ndarray):
    """Its elements are symbols, and Python's numbers and bools."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        arrays = [_objects(each) for each in inputs]
        if options.pop("where", True) is not True:
            raise Untraceable(f"it gives np.{ufunc.__name__} a `where`")
        if ufunc is np.matmul:
            result = _each(real, arrays[0]) @ _each(real, arrays[1])
        elif ufunc is np.vecdot:
            result = (traced(arrays[0]) * traced(arrays[1])).sum(axis=options.get("axis", -1))
        elif ufunc.__name__ not in _UFUNCS or method not in ("__call__", "reduce"):
            raise Untraceable(f"the tracer has no np.{ufunc.__name__}" + f".{method}" * (method != "__call__"))
        elif method == "reduce":
            result = _reduced(ufunc, arrays[0], **options)
        else:
            result = _each(functools.partial(_scalar, ufunc), *arrays)
        if out and out[0].dtype == object:  # `plain += traced` cannot write to `plain`, and only takes its name
            np.asarray(out[0])[...] = result
            return traced(out[0])
        return traced(result)

    def __array_function__(self, function: Callable, types: Any, arguments: Any, options: Any) -> Any:
        if function in _FUNCTIONS:
            return traced(_FUNCTIONS[function](*arguments, **options))
        result = super().__array_function__(function, types, arguments, options)
        return traced(result) if isinstance(result, np.ndarray) else result

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(_checked_key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Traced) and np.ndim(value) == 0:
            key, value = ..., np.where(key.reshape(key.shape + (1,) * (self.ndim - key.ndim)), value, self)
        super().__setitem__(_checked_key(key), value)

    def var(self, *arguments: Any, **options: Any) -> Any:
        return np.var(self, *arguments, **options)

    def std(self, *arguments: Any, **options: Any) -> Any:
        return np.std(self, *arguments, **options)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        kind = np.dtype(dtype)
        casts = {"b": truth, "f": real, "i": lambda x: _scalar(np.trunc, x), "O": lambda x: x}
        if kind != np.uint32 and kind.kind not in casts:
            raise Untraceable(f"the tracer has no {kind}")
        return traced(_each(_to_whole if kind == np.uint32 else casts[kind.kind], _objects(self)))


def traced(array: Any) -> Any:
    """An array of objects as `Traced`, and any other as it is."""
    array = np.asarray(array)
    return array.view(Traced) if array.dtype == object else array


def may_hold(mask: np.ndarray) -> bool:
    """False only if `mask` is false throughout. Work that would then change nothing can be skipped."""
    return any(isinstance(each, Symbol) or each for each in mask.flat) if mask.dtype == object else bool(mask.any())


def look_up(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """`table.flat[place]`, rounded down, for places that are floats. Those beyond an end give the value there."""
    if place.dtype != object:
        return table.take(np.fmax(np.fmin(place, table.size - 1), 0).astype(np.intp))

    def read(each: Any) -> Any:
        if not isinstance(each, Symbol):
            return look_up(table, np.array(float(each))).item()
        program = each.graph
        assert isinstance(program, Program)
        if not any(known is table for known in program.lookups):
            program.lookups.append(table)
        number = [known is table for known in program.lookups].index(True)
        return program.look_up(symbols.clip(real(each), 0.0, table.size - 1.0), number)

    return traced(_each(read, _objects(place)))


def _objects(x: Any) -> np.ndarray:
    return np.asarray(x).astype(object, copy=False)


def _each(function: Callable, *arrays: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _checked_key(key: Any) -> Any:
    if any(
        isinstance(each, np.ndarray) and each.dtype == object for each in (key if isinstance(key, tuple) else [key])
    ):
        raise Untraceable("it indexes by the state, where np.where or `look_up` would do")
    return key


def _scalar(ufunc: np.ufunc, *operands: Any) -> Any:
    if not any(isinstance(each, Symbol) for each in operands):
        return ufunc(*operands).item()
    name = ufunc.__name__
    if name in _ON_BOOLS and all(isinstance(each, Mask | bool) for each in operands):
        return _ON_BOOLS[name](*operands)
    return _UFUNCS[name](*operands)


def _reduced(ufunc: np.ufunc, array: np.ndarray, axis: Any = 0, keepdims: bool = False, **options: Any) -> np.ndarray:
    axes = list(range(array.ndim)) if axis is None else [each % array.ndim for each in np.atleast_1d(axis).tolist()]
    if ufunc in (np.add, np.multiply):  # they count bools
        array = _each(real, array)
    moved = np.moveaxis(array, axes, range(len(axes)))
    parts = list(moved.reshape(math.prod(moved.shape[: len(axes)]), 1, *moved.shape[len(axes) :]))
    first = options.get("initial", ufunc.identity)
    parts = parts if first is None else [np.full((1, *moved.shape[len(axes) :]), first, object), *parts]
    result = functools.reduce(functools.partial(_each, functools.partial(_scalar, ufunc)), parts)[0, ...]
    return np.expand_dims(result, axes) if keepdims else result


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if not isinstance(condition := truth(condition), Mask):
        return yes if condition else no
    if isinstance(yes, Mask | bool) and isinstance(no, Mask | bool):
        return (condition & yes) | (~condition & no)
    return symbols.where(condition, yes, no)


def _extreme(beats: Callable, one: Any, other: Any) -> Any:
    """A NaN in either gives a NaN, as in NumPy."""
    known, unknown = (one, other) if not isinstance(one, Symbol) else (other, one)
    wins = beats(known, unknown)
    return symbols.where(wins | (known != known) if isinstance(known, Symbol) else wins, known, unknown)


def _quotient(x: Any, y: Any) -> Value:
    """By a true division: a product with the reciprocal may fall just short of a whole number."""
    x, y = real(x), real(y)
    return (x if isinstance(x, Value) else y).apply("quotient", Value, x, y)


def _to_whole(x: Any) -> Any:
    return x.apply("to_whole", Whole, real(x)) if isinstance(x, Value | Mask) else x if isinstance(x, Whole) else int(x)


def _sorted(array: np.ndarray, axis: int = -1) -> np.ndarray:
    parts = list(np.moveaxis(traced(array)[None], axis % array.ndim + 1, 0))
    for last in reversed(range(len(parts))):
        for k in range(last):
            parts[k : k + 2] = np.minimum(*parts[k : k + 2]), np.maximum(*parts[k : k + 2])
    return np.moveaxis(np.concatenate(parts), 0, axis)


def _norm(x: np.ndarray, ord: Any = None, axis: Any = None, keepdims: bool = False) -> np.ndarray:
    if ord == 1 and isinstance(axis, int):
        return np.abs(x).sum(axis=axis, keepdims=keepdims)
    if ord is None or (ord == 2 and isinstance(axis, int)):
        return np.sqrt(np.square(x).sum(axis=axis, keepdims=keepdims))
    raise Untraceable(f"the tracer has no norm of order {ord}")


def _variance(x: np.ndarray, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> np.ndarray:
    total = np.square(x - (mean := x.mean(axis=axis, keepdims=True))).sum(axis=axis, keepdims=keepdims)
    return total / (x.size // mean.size - ddof)


def _finite(x: np.ndarray, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> np.ndarray:
    largest = float(np.finfo(np.float32).max)
    x = np.where(x == np.inf, largest if posinf is None else posinf, x)
    return np.where(np.isnan(x), nan, np.where(x == -np.inf, -largest if neginf is None else neginf, x))


def _interpolated(x: np.ndarray, xp: Any, fp: Any) -> np.ndarray:
    ramps = zip(xp[:-1], xp[1:], np.diff(fp), strict=True)
    return sum((np.clip((x - low) / (high - low), 0, 1) * rise for low, high, rise in ramps), 0 * x + fp[0])


_minimum, _maximum = functools.partial(_extreme, operator.lt), functools.partial(_extreme, operator.gt)
_ON_BOOLS: dict[str, Callable] = {"add": operator.or_, "maximum": operator.or_}
_ON_BOOLS |= {"multiply": operator.and_, "minimum": operator.and_, "absolute": lambda x: x}
_UFUNCS: dict[str, Callable] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": real,
    "reciprocal": lambda x: 1 / x,
    "absolute": abs,
    "fabs": abs,
    "sign": lambda x: _where(x > 0, 1.0, _where(x < 0, -1.0, x)),
    "square": lambda x: x * x,
    "sqrt": lambda x: symbols.sqrt(real(x)),
    "hypot": lambda x, y: symbols.sqrt(x * x + y * y),
    "power": lambda x, y: functions.power(real(x), real(y)),
    "floor": lambda x: symbols.floor(real(x)),
    "ceil": lambda x: -symbols.floor(-x),
    "rint": lambda x: symbols.rounded(real(x)),
    "trunc": lambda x: _where(x < 0, -symbols.floor(-x), symbols.floor(real(x))),
    "floor_divide": lambda x, y: symbols.floor(_quotient(x, y)),
    "remainder": lambda x, y: x - y * symbols.floor(_quotient(x, y)),
    "minimum": _minimum,
    "maximum": _maximum,
    "clip": lambda x, low, high: _scalar(np.minimum, _scalar(np.maximum, x, low), high),
    "exp": lambda x: functions.exp(real(x)),
    "log": lambda x: functions.log(real(x)),
    "log1p": lambda x: functions.log(1 + x),
    "tanh": lambda x: functions.tanh(real(x)),
    "sin": lambda x: functions.sin_cos(real(x))[0],
    "cos": lambda x: functions.sin_cos(real(x))[1],
    "tan": lambda x: operator.truediv(*functions.sin_cos(real(x))),
    "arcsin": lambda x: functions.arctan2(real(x), symbols.sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: functions.arctan2(symbols.sqrt((1 - x) * (1 + x)), real(x)),
    "arctan": lambda x: functions.arctan2(real(x), 1.0),
    "arctan2": lambda y, x: functions.arctan2(real(y), real(x)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * math.degrees(1)),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * math.radians(1)),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_and": lambda x, y: truth(x) & truth(y),
    "logical_or": lambda x, y: truth(x) | truth(y),
    "logical_xor": lambda x, y: truth(x) ^ truth(y),
    "logical_not": lambda x: truth(x) ^ True,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "right_shift": operator.rshift,
}
_FUNCTIONS: dict[Callable, Callable] = {
    np.where: lambda *arrays: _each(_where, *map(_objects, arrays)),
    np.round: lambda x, decimals=0: np.rint(x * 10.0**decimals) / 10.0**decimals,
    np.sort: _sorted,
    np.linalg.norm: _norm,
    np.var: _variance,
    np.std: lambda *arguments, **options: np.sqrt(_variance(*arguments, **options)),
    np.interp: _interpolated,
    np.nan_to_num: _finite,
}
