"""Laying a report out. The page holds no script, and loads nothing."""

import time
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from environments.robots.model import leg_names
from runtime import console
from runtime.resume.run_record import ROBOT_NODES
from runtime.storage.experiment import REPORT_MARK
from trotline.report import curves, league, verdict
from trotline.report.charts import Line, bar_chart, colour, line_chart, swatch
from trotline.report.clip import Clip
from trotline.report.headings import fitted, heading
from trotline.report.markup import folded, image, shown, table, tag
from trotline.report.runs import Fit, Node, Run
from trotline.report.style import STYLE

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STRIP, _STRIP_LEFT = 640, 68  # the width of the charts beside a clip, and of their labels


def render(runs: Sequence[Run], clips: Sequence[Clip]) -> str:
    def by_run(parts: Sequence[Sequence[Element]]) -> list[Element]:
        names = [[tag("h3", swatch(run.label, colour(k)))] * (len(runs) > 1) for k, run in enumerate(runs)]
        return [element for name, part in zip(names, parts, strict=True) if part for element in (*name, *part)]

    title = " · ".join(run.label for run in runs) if len(runs) < 4 else f"{len(runs)} runs compared"
    behaviour = ("Behaviour", by_run([list(_behaviour(clip, colour(k))) for k, clip in enumerate(clips)]))
    logged = list(curves.sections(runs))
    sections = [
        *([behaviour, *logged] if len(runs) == 1 else [*logged, behaviour]),
        ("League", by_run([list(league.section(run)) for run in runs])),
        ("Calibration", by_run([[each for fit in run.fits for each in _calibration(fit)] for run in runs])),
        ("Pipeline", by_run([_pipeline(run) for run in runs])),
    ]
    top = [
        *(each for run in runs for each in verdict.section(run, labelled=len(runs) > 1)),
        *(_overview(runs[0]) if len(runs) == 1 else [_comparison(runs)]),
        *_notices(runs),
    ]
    return document(title, top, sections)


def document(title: str, top: Sequence[Element], sections: Sequence[tuple[str, Sequence[Element]]]) -> str:
    """Empty sections are left out."""
    sections = [(name, content) for name, content in sections if content]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content=REPORT_MARK),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", STYLE),
    )
    body = tag(
        "body",
        tag("h1", title),
        tag("nav", *(tag("a", name, href=f"#part{k}") for k, (name, _) in enumerate(sections))),
        *top,
        *(tag("section", tag("h2", name), *content, id=f"part{k}") for k, (name, content) in enumerate(sections)),
        tag("footer", f"Written by Trotline on {time.strftime('%Y-%m-%d at %H:%M %Z')}."),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', method='html')}\n"


def _facts(run: Run) -> dict[str, Any]:
    """The run's command and its cost."""
    command = run.command
    assigned = dict(each.partition("=")[::2] for each in command["assignments"])
    return {
        "state": run.status["state"],
        "pipeline": command["pipeline"],
        **{name: value for name, value in (assigned | command["arguments"]).items() if value is not None},
        "--seed": command["seed"],
        "steps taken": sum(node.record.env_steps for node in run.nodes if node.record.function != "evaluate"),
        "time taken": console.duration(sum(node.record.wall_seconds for node in run.nodes)),
    }


def _overview(run: Run) -> list[Element]:
    tiles = [
        tag(
            "div",
            tag("small", heading(name), title=name),
            tag("b" if isinstance(value, int | float) else "span", shown(value)),
            tag("small", conditions) if (conditions := run.conditions_of(name)) else None,
        )
        for name, value in run.results.items()
    ]
    return [pairs(_facts(run)), tag("div.tiles", *tiles)]


def _comparison(runs: Sequence[Run]) -> Element:
    """What the runs have in common is grey, and their results are bold."""
    rows: list[list[Element | str]] = []
    for group, marked in (([_facts(run) for run in runs], False), ([run.results for run in runs], True)):
        for name in sorted(dict.fromkeys(name for each in group for name in each), key=lambda n: n.endswith(" taken")):
            cells = [shown(each.get(name)) for each in group]
            kind = "b" if marked else "span" if len(set(cells)) > 1 else "span.same"
            rows.append([tag(kind, text) for text in (heading(name) if marked else name, *cells)])
    return tag("div.even", table(["", *(swatch(run.label, colour(k)) for k, run in enumerate(runs))], rows))


def _notices(runs: Sequence[Run]) -> Iterator[Element]:
    concerned: dict[str, list[str]] = {}
    for run in runs:
        for text in _caveats(run):
            concerned.setdefault(text, []).append(run.label)
    for text, labels in concerned.items():
        yield tag("p.notice", tag("b", f"{', '.join(labels)}: ") if len(labels) < len(runs) else None, text)


def _caveats(run: Run) -> Iterator[str]:
    if (state := run.status["state"]) != "finished":
        where = f" in {run.status['node']}" if run.status["node"] else ""
        reason = str(run.status.get("reason") or "").strip().splitlines()[-1:]
        yield f"Unfinished ({': '.join([state + where, *reason])}). The page shows how far it has come."
    if any(node.on_stand_in for node in run.nodes):
        yield (
            "The “real” machine is a simulated stand-in. Its recordings, the calibration and the gaps that "
            "come from them, and the figures measured on it, are all simulated."
        )
    elif any(node.record.function in ROBOT_NODES for node in run.nodes) and any(n.trains_policy for n in run.nodes):
        fitted = [source for node in run.nodes if (source := node.record.arguments.get("env.calibrated_on"))]
        where = f"a simulator calibrated on {fitted[-1]}" if fitted else "simulation"
        yield f"The policy was trained and evaluated in {where}, and not on a real robot."


def _behaviour(clip: Clip, paint: str) -> Iterator[Element]:
    if clip.problem:
        yield tag("p.notice", f"There is no clip: {clip.problem}")
    if not clip.webp:
        return
    falls = f" Falls, each followed by a restart: {clip.falls}." if clip.falls else ""
    about = f"{clip.caption}.{falls}"
    film, strips = tag("figure.clip", image(clip.webp, "webp", clip.caption), tag("p.note", about)), []
    for name, asked in clip.commands.items():
        times = clip.dt * np.arange(1, len(asked) + 1)
        lines = [Line("command", "#222", np.column_stack([times, asked]))]
        if name in clip.measured:
            lines.insert(0, Line("measured", paint, np.column_stack([times, clip.measured[name]])))
        strips.append(line_chart(heading(name), lines, (_STRIP, 92), _STRIP_LEFT))
    if clip.body_errors is not None:
        errors = np.column_stack([clip.dt * np.arange(1, len(clip.body_errors) + 1), clip.body_errors])
        strips.append(line_chart(heading("body_error"), [Line("measured", paint, errors)], (_STRIP, 160), _STRIP_LEFT))
    if clip.contacts is not None:
        feet = dict(zip(leg_names(clip.contacts.shape[1]), clip.contacts.T, strict=True))
        strips.append(bar_chart("Footfalls: on the ground, by seconds", feet, clip.dt, paint, _STRIP, _STRIP_LEFT))
        key = [swatch("command", "#222"), swatch("measured, unsmoothed", paint) if clip.measured else None]
        title = (tag("b.key", "Command tracking"), *key) if clip.commands else (tag("b.key", "Following the clip"),)
        strips.insert(0, tag("p", *title))
    yield tag("div.pair", film, tag("div", *strips))


def _calibration(fit: Fit) -> Iterator[Element]:
    found, source = fit.calibration["fit"], fit.calibration["source"]
    errors = f"{shown(found['rmse_before'])} rad before the fit, and {shown(found['rmse_after'])} rad after"
    yield tag("p", f"{fit.node}, fitted in {found['engine']} to {source}. The held-out replay's error is {errors}.")
    yield from (image(plot, "png", f"The held-out replay of {source}") for plot in fit.plots)
    rows = [
        (fitted(name), shown(each["value"]), shown(each["margin"]), _verdict(each))
        for name, each in found["parameters"].items()
        if each["used"] or name.partition(" of ")[0] not in ("offset", *found.get("left_out", ()))
    ]
    yield table(("Parameter", "Value", "±", ""), rows)
    if found.get("left_out"):
        yield tag("p", f"Left out, since held-out data does not support them: {', '.join(found['left_out'])}.")
    if found.get("readings"):
        ends = (f"{shown(end['leg_mass'])} and {shown(end['motor_strength'])}" for end in found["readings"])
        yield tag("p", f"The log cannot tell a leg mass and a motor strength of {' from '.join(ends)}.")


def _verdict(estimate: dict[str, Any]) -> str:
    if estimate["at_limit"]:
        return "at the end of its range"
    return "" if estimate["determined"] else "loosely known" if estimate["used"] else "not determined"


def _pipeline(run: Run) -> list[Element]:
    rows = [
        (
            tag(
                "span",
                tag("b", node.record.name),
                tag("small", "on a simulated stand-in") if node.on_stand_in else None,
            ),
            node.state,
            shown(node.record.env_steps or None),
            console.duration(node.record.wall_seconds),
            _details(node),
        )
        for node in run.nodes
    ]
    versions = folded("versions", pairs(run.command["versions"]))
    return [table(("Node", "State", "Steps", "Time", "Figures and settings"), rows), versions]


def _details(node: Node) -> Element:
    record = node.record
    figures = {name: value for name, value in record.metrics.items() if "/" not in name}
    figures = figures or {name: value for name, value in record.metrics.items() if name == "evaluation/mean_return"}
    settings = {  # an object, such as an environment, is listed by its type and then by its parts, which are left out
        name: value
        for name, value in record.arguments.items()
        if value is not None and name != "--seed" and not ("." in name and name.partition(".")[0] in record.arguments)
    }
    steered = [tag("p", f"changed while it ran: {shown(change)}") for change in record.live_changes]
    return tag(
        "div",
        pairs({heading(name): value for name, value in figures.items()}),
        *steered,
        folded("settings", pairs(settings | record.choices)),
    )


def pairs(values: dict[str, Any]) -> Element:
    return tag("p.pairs", *(tag("span", tag("small", name), " ", shown(value)) for name, value in values.items()))
