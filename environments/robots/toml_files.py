"""Reading a robot file or a mapping file into its schema, and saying what is wrong with one."""

import re
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from environments.robots.text_files import MEGABYTE, Reading
from models.errors import InputError, unknown

_MAX_NESTING = 8
# Strings and comments, to be passed over, and the marks that nest or end a key.
_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?(?:"{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?'
    r"|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?"
    r"|#[^\n]*|(?P<mark>[.=,\n\[\]{}])",
    re.DOTALL,
)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


T = TypeVar("T", bound=Table)


def read_toml(path: Path, kind: str, schema: type[T], version: int, reading: Reading) -> T:
    text = reading.read_text(path, kind, MEGABYTE)
    _check_nesting(text, path)
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        fix = "Text, and keys with * or . in them, need plain quotes, and paths need / for \\"
        fix = "Retype its no-break spaces" if "\xa0" in text else fix
        raise InputError(f"the {kind} {path} is not valid TOML: {error}. {fix}.") from None
    if isinstance(table.get("format"), int) and table["format"] != version:
        raise InputError(f"{path} has format {table['format']}, and this Trotline reads format {version}. Upgrade it.")
    try:
        return schema.model_validate(table)
    except ValidationError as error:
        # A misspelt key also makes the real one missing, and the misspelling is the cause.
        raise _explain(min(error.errors(), key=lambda e: e["type"] != "extra_forbidden"), path, schema) from None


def _check_nesting(text: str, path: Path) -> None:
    """The parser's time grows with the square of a dotted key's length, and deep tables overflow the stack."""
    dots = brackets = 0
    for token in _TOKEN.finditer(text):
        if mark := token["mark"]:
            dots = dots + 1 if mark == "." else 0
            brackets = max(0, brackets + (mark in "[{") - (mark in "]}"))
            if max(dots, brackets) > _MAX_NESTING:
                line = text.count("\n", 0, token.start()) + 1
                raise InputError(
                    f"{path}, line {line}: a key or value is nested more than {_MAX_NESTING} deep. Close any "
                    "open bracket, put quotes around text with dots in it, and commas between numbers."
                )


def by_joint(
    guess: np.ndarray | float, table: dict[str, float], names: Sequence[str], key: str, kind: str = "robot file"
) -> np.ndarray:
    """`guess` with the table's entries laid over it: patterns in their order, then exact names."""
    values = np.full(len(names), guess, dtype=float)
    for pattern in sorted(table, key=lambda pattern: pattern in names):
        matches = [name == pattern if pattern in names else fnmatchcase(name, pattern) for name in names]
        if not any(matches):
            raise unknown("leg joint", pattern, names, f"under `{key}` in the {kind}")
        values[matches] = table[pattern]
    return values


def _explain(error: Any, path: Path, schema: type[Table]) -> InputError:
    location = [str(part) for part in error["loc"] if part != "*"]
    key, here, name = ".".join(location), "".join(location[:-1]), location[-1]
    if error["type"] == "missing":
        return InputError(f"{path} has no `{key}`. Add it above the first table, as `trotline robot init` does.")
    if error["type"] != "extra_forbidden":
        problem = "should be a [table]" if error["type"] == "model_type" else error["msg"].removeprefix("Input ")
        return InputError(f"{path}: `{key}` is {error['input']!r:.80}: {problem.removeprefix('Value error, ')}.")
    fields = schema.model_fields.items()
    tables = {"": schema} | {home: type(field.default) for home, field in fields if isinstance(field.default, Table)}
    if homes := [home for home, table in tables.items() if name in table.model_fields]:
        places = " or ".join(f"under [{home}]" if home else "above the first table" for home in homes)
        return InputError(f"{path}: `{key}` is misplaced. Put `{name}` {places}.")
    return unknown("key", name, tables[here].model_fields, f"under [{here}] in {path}" if here else f"in {path}")
