"""The verdict on a run's last export, for the head of its report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from trotline.report.headings import heading, words
from trotline.report.markup import folded, shown, table, tag
from trotline.report.runs import Run

_SETTINGS = ("plain", "hard")
_SIGNS = (("least", "≥"), ("most", "≤"))


def section(run: Run, labelled: bool) -> Iterator[Element]:
    """Nothing for a run that has exported no robot controller, or that is older than verdicts."""
    if not (verdict := run.status.get("verdict")):
        return
    rows: dict[str, dict[str, str]] = {}
    for key, value in verdict["figures"].items():
        setting, _, name = key.partition("/") if "/" in key else ("training", "", key)  # or a trial, for the setting
        rows.setdefault(name, {})[setting] = shown(value)
    columns = dict.fromkeys([*_SETTINGS, "training", *(each for row in rows.values() for each in row)])
    figures = table(
        ("Figure", *map(words, columns)),
        [(heading(name), *(row.get(each, "") for each in columns)) for name, row in rows.items()],
    )
    yield tag(
        "div.verdict.ready" if verdict["ready"] else "div.verdict",
        tag("b", f"{run.label}: " if labelled else None, verdict["statement"]),
        tag("ul", *(tag("li", reason) for reason in verdict["reasons"])) if verdict["reasons"] else None,
        *(tag("p.note", f"Note: {note}") for note in verdict.get("notes", ())),
        *_checks(verdict.get("checks", ())),
        folded("the examination's figures", figures) if rows else None,
    )


def _checks(checks: Sequence[Mapping[str, Any]]) -> Iterator[Element]:
    """Those that it missed are in sight, and the rest folded."""
    header = ("Figure", "Value", "Threshold")
    if missed := [_row(each) for each in checks if not each["met"]]:
        yield tag("div.checks", table(header, missed))
    if met := [_row(each) for each in checks if each["met"]]:
        yield folded(f"{len(met)} thresholds that it met", tag("div.checks", table(header, met)))


def _row(check: Mapping[str, Any]) -> tuple[Element, Element, str]:
    def amount(value: float | None) -> str:
        if value is None:
            return shown(None)
        return f"{100 * value:.3g}%" if check["unit"] == "%" else f"{value:.3g}\N{NO-BREAK SPACE}{check['unit']}"

    where = f"{words(check['trial'])}, {check['where']}" if check["trial"] else check["where"]
    interval = None if check["sure"] else tag("small", " to ".join(map(amount, check["interval"])))
    bounds = [f"{sign}\N{NO-BREAK SPACE}{amount(check[key])}" for key, sign in _SIGNS if check[key] is not None]
    figure = tag("span", words(check["figure"]), tag("small", where))
    return figure, tag("span", tag("b", amount(check["value"])), interval), ", ".join(bounds)
