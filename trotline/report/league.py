"""The report's section on a league: ratings or scores over time, and the payoff matrix."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from league import standings
from trotline.report.charts import Line, colour, line_chart, swatch
from trotline.report.headings import heading
from trotline.report.markup import shown, tag
from trotline.report.runs import Run

_WINS, _LOSES = "0,114,178", "213,94,0"


def section(run: Run) -> Iterator[Element]:
    for node in run.nodes:
        if node.record.function == "train_league" and (found := standings.read(run.experiment, node.record.name)):
            yield from _over_time(node.record.name, found)
            if found["table"]:
                note = "Each row's mean margin over each column: blue where the row wins. Last, its Nash weight."
                yield from (tag("p.note", note), _matrix(found))


def _over_time(node: str, found: dict[str, Any]) -> Iterator[Element]:
    sign, figure = (-1 if found["ranked_by"].startswith("-") else 1), found["ranked_by"].lstrip("-")
    mutated = dict.fromkeys(name for agent in found["agents"] for name in agent["values"])
    charts: dict[str, list[Line]] = {}
    scored = [model for model in found["models"] if model["score"] is not None and model["agent"]]
    for index, agent in enumerate(dict.fromkeys(model["agent"] for model in scored)):
        own = [model for model in scored if model["agent"] == agent]
        series = {figure: [(model["env_steps"], sign * model["score"]) for model in own]}
        for name in mutated.keys() & own[0]["hyperparameters"].keys():
            series[name] = [(model["env_steps"], model["hyperparameters"][name]) for model in own]
        for name, points in series.items():
            charts.setdefault(name, []).append(Line(agent, colour(index), points))
    if charts:
        yield tag("p.note", f"{node}: each frozen model, by the league's environment steps when it was frozen.")
        yield tag("p", *(swatch(line.label, line.colour) for line in charts[figure]))
        yield tag(
            "div.grid",
            *(line_chart(heading(name), charts[name], key=name) for name in (figure, *mutated) if name in charts),
        )


def _matrix(found: dict[str, Any]) -> Element:
    keys, nash = found["table"], {model["key"]: model["nash"] for model in found["models"]}
    largest = max(np.abs(found["payoffs"]).max(), 1e-9)

    def cell(margin: float) -> Element:
        paint = f"rgba({_WINS if margin > 0 else _LOSES},{0.6 * abs(margin) / largest:.2f})"
        return tag(
            "td", f"{margin + 0:+.2f}" if margin else "0", style=f"background:{paint};text-align:center;padding:4px"
        )

    rows = [
        tag(
            "tr",
            tag("th", key),
            *map(cell, margins),
            tag("td", shown(round(nash[key], 2) or None), style="padding-left:12px"),
        )
        for key, margins in zip(keys, found["payoffs"], strict=True)
    ]
    return tag("div.scroll", tag("table", tag("tr", *(tag("th", name) for name in ("", *keys, "Nash"))), *rows))
