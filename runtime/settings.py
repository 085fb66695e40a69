"""Checking arguments against their annotations, whether they come from code or as text from `--set`."""

import ast
import dataclasses
import inspect
import typing
from abc import ABCMeta
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from models.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]

REQUIRED = inspect.Parameter.empty
_STRICTNESS = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


@dataclasses.dataclass(frozen=True)
class Text:
    """A value as typed on a command line, to be read once its type is known."""

    text: str

    def readings(self) -> Iterator[Any]:
        words = {"true": True, "false": False, "none": None}
        if self.text.lower() in words:
            yield words[self.text.lower()]
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            literal = ast.literal_eval(self.text)
            yield literal
            yield [literal]
        yield self.text
        yield [part.strip() for part in self.text.split(",")]


@dataclasses.dataclass(frozen=True)
class KeysOf:
    """Marks a dict whose keys are fields of this dataclass, each checked as that field is."""

    kind: type


@dataclasses.dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any = REQUIRED


def parameters(target: Callable[..., Any]) -> dict[str, Parameter]:
    """Those of a function or a dataclass, by name. One with no annotation takes the type of its default."""
    try:
        hints = typing.get_type_hints(target, include_extras=True)
    except NameError:  # names that exist only for type checkers
        hints = {}
    found = {}
    for name, each in inspect.signature(target).parameters.items():
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            implied = {bool: bool, str: str, int: int | float, float: float}.get(type(each.default), Any)
            found[name] = Parameter(hints.get(name, implied), each.default)
    return found


def checked(label: str, value: Any, annotation: Any) -> Any:
    """`value` as the annotated type. Otherwise an error that names `label` and says what is allowed."""
    if _is_object(annotation):
        if not isinstance(value, annotation):
            got = repr(value.text) if isinstance(value, Text) else f"a {type(value).__name__}"
            raise InputError(f"{label} must be of type {annotation.__name__}, but is {got}.")
        return value
    problems: list[Any] = []
    adapter = TypeAdapter(tuple[annotation], config=_STRICTNESS)  # inside a tuple, any type accepts a config
    for reading in value.readings() if isinstance(value, Text) else [value]:
        try:
            (result,) = adapter.validate_python((reading,))
        except ValidationError as error:
            problems = problems or error.errors()
            continue
        if isinstance(value, Text) and isinstance(reading, bool) and not isinstance(result, bool):
            continue  # true is no number
        if _keys_of(annotation) and result:
            result = {
                key: checked(f"{label}.{key}", item, _item_type(label, annotation, key)) for key, item in result.items()
            }
        return result
    reasons = dict.fromkeys(problem["msg"].replace("Input should", "it should") for problem in problems)
    raise InputError(
        f"{label} cannot be {value.text if isinstance(value, Text) else repr(value)}: {', or '.join(reasons)}."
    )


def resolved(
    owner: str, known: Mapping[str, Parameter], given: Mapping[str, Any], overrides: Mapping[str, Text]
) -> dict[str, Any]:
    """`given` with `overrides` on top, all checked. The key `a.b` sets the item b of the dict argument a."""

    def annotation(name: str) -> Any:
        if name not in known:
            raise unknown("setting", name, known, f"of {owner}")
        return known[name].annotation

    plain = {**given, **{key: text for key, text in overrides.items() if "." not in key}}
    values = {name: checked(f"{owner}.{name}", value, annotation(name)) for name, value in plain.items()}
    for key, text in overrides.items():
        name, _, item = key.partition(".")
        if item:
            value = checked(f"{owner}.{key}", text, _item_type(f"{owner}.{name}", annotation(name), item))
            default = None if known[name].default is REQUIRED else known[name].default
            values[name] = {**(values.get(name, default) or {}), item: value}
    return values


def split_assignment(assignment: str) -> tuple[str, Text]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{assignment!r} is not of the form KEY=VALUE, as in steps=500000.")
    return key.strip(), Text(text.strip())


def _is_object(annotation: Any) -> bool:
    return isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or isinstance(annotation, ABCMeta))


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _keys_of(annotation: Any) -> KeysOf | None:
    return next((part for part in _parts(annotation) if isinstance(part, KeysOf)), None)


def _item_type(label: str, annotation: Any, key: str) -> Any:
    if marker := _keys_of(annotation):
        if key not in (known := parameters(marker.kind)):
            raise unknown("key", key, known, f"of {label}")
        return known[key].annotation
    for part in _parts(annotation):
        if (typing.get_origin(part) or part) in (dict, Mapping):
            return (*(Any,), *typing.get_args(part))[-1]
    raise InputError(f"{label} has no parts, so {label}.{key} cannot be set. Set {label} itself.")
