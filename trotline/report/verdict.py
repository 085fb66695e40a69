"""The verdict on a run's last export, for the head of its report."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from trotline.report.headings import heading, words
from trotline.report.markup import folded, shown, table, tag
from trotline.report.runs import Run

_SETTINGS = ("plain", "hard")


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
        folded("the examination's figures", figures) if rows else None,
    )
