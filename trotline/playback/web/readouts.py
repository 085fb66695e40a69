"""The page's only HTML. Every text is escaped here, since the names in it are the user's."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

_BLOCK = "padding:0.2em 0.75em 0.5em;font-size:0.8em;overflow-wrap:anywhere;font-variant-numeric:tabular-nums"
_POSITIVE, _NEGATIVE = "#0072b2", "#d55e00"


def heading(title: str, lines: Iterable[str]) -> str:
    body = "".join(f"<div>{escape(line)}</div>" for line in lines if line)
    return f'<div style="{_BLOCK}"><b>{escape(title)}</b>{body}</div>'


def table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is of names, and the others of numbers."""
    lines = "".join(_row(row, "td") for row in rows)
    return _table(name, _row(header, "th") + lines)


def bars(name: str, values: Mapping[str, float], full: float) -> str:
    """A value of `full` fills its bar."""
    rows = ""
    for label, value in values.items():
        style = f"height:0.7em;width:{min(abs(value) / full, 1):.0%};background:{_NEGATIVE if value < 0 else _POSITIVE}"
        rows += _row((label, f"{value:+z.3f}"), "td", f'<td width="25%"><div style="{style}"></div></td>')
    return _table(name, rows)


def _row(cells: Sequence[str], tag: str, end: str = "") -> str:
    aligned = zip(cells, ("left", *["right"] * len(cells)), strict=False)
    return f"<tr>{''.join(f'<{tag} align={side}>{escape(cell)}</{tag}>' for cell, side in aligned)}{end}</tr>"


def _table(name: str, rows: str) -> str:
    style = "width:100%;border-spacing:0.3em 0"
    return f'<div style="{_BLOCK}"><table aria-label="{escape(name)}" style="{style}">{rows}</table></div>'
