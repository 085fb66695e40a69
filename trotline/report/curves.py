"""The report's sections of logged curves."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from trotline.report.charts import Line, colour, line_chart, swatch
from trotline.report.markup import folded, tag
from trotline.report.runs import Run

_RETURNS = ("episode/return", "evaluation/mean_return", "episode/length")
_NOTES = {
    "Learning curves": "By environment steps. Training episodes (episode/) have exploration noise, and any "
    "randomisation as wide as it has grown. Evaluation has no noise, and draws from the whole limits.",
    "Reward terms": "Each weighted term's mean a step, by environment steps.",
    "ADR bounds": "Each bound of automatic domain randomisation, by environment steps. width is the mean share of the "
    "way to their limits that the bounds have come.",
}


def sections(runs: Sequence[Run]) -> Iterator[tuple[str, list[Element]]]:
    """A colour is a node's, or a run's where several are compared."""
    charts = _of_policies(runs)
    rewards = {name.removeprefix("reward/"): charts.pop(name) for name in list(charts) if name.startswith("reward/")}
    bounds = {name.removeprefix("adr/"): charts.pop(name) for name in list(charts) if name.startswith("adr/")}
    errors = [name for name in charts if name.startswith(("episode/", "evaluation/")) and _is_error(name)]
    main = {name: charts.pop(name) for name in [*_RETURNS, *sorted(errors)] if name in charts}
    if not main:
        main, charts = charts, {}
    bounds = dict(sorted(bounds.items(), key=lambda item: item[0] != "width"))
    for (title, note), group in zip(_NOTES.items(), (main, rewards, bounds), strict=True):
        if group:
            more = [folded(f"{len(charts)} more curves", _grid(charts))] if charts and group is main else []
            yield title, [tag("p.note", note), _legend(group), _grid(group), *more]
    if others := list(_of_other_nodes(runs)):
        yield "Other nodes' curves", others


def _is_error(name: str) -> bool:
    return name.endswith(("_error", "_rate"))


def _of_policies(runs: Sequence[Run]) -> dict[str, list[Line]]:
    """The nodes that train a policy follow each other along one axis."""
    charts: dict[str, list[Line]] = {}
    for run_index, run in enumerate(runs):
        before = 0
        for index, node in enumerate(node for node in run.nodes if node.trains_policy):
            key = (run.label, colour(run_index)) if len(runs) > 1 else (node.record.name, colour(index))
            for name, curve in node.curves.items():
                charts.setdefault(name, []).append(Line(*key, [(before + step, value) for step, value in curve]))
            before += node.record.env_steps
    return charts


def _of_other_nodes(runs: Sequence[Run]) -> Iterator[Element]:
    by_node: dict[str, dict[str, list[Line]]] = {}
    for index, run in enumerate(runs):
        for node in (node for node in run.nodes if not node.trains_policy):
            for name, curve in node.curves.items():
                line = Line(run.label, colour(index), curve)
                by_node.setdefault(node.record.name, {}).setdefault(name, []).append(line)
    for name, charts in by_node.items():
        legend = _legend(charts) if len(runs) > 1 else None
        part = folded(name, legend, _grid(charts))
        if len(charts) <= 4:
            part.set("open", "")
        yield part


def _legend(charts: Mapping[str, Sequence[Line]]) -> Element:
    keys = dict.fromkeys((line.label, line.colour) for lines in charts.values() for line in lines)
    return tag("p", *(swatch(*key) for key in keys))


def _grid(charts: Mapping[str, Sequence[Line]]) -> Element:
    return tag("div.grid", *(line_chart(name, lines) for name, lines in charts.items()))
