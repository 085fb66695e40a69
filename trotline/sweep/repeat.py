"""Checking whether a sweep's stored runs can be reused for its command, by the rules for resuming a single run."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from models.errors import InputError
from runtime import console
from runtime.options import Options
from runtime.pipeline.dry_run import Forecast, dry_run
from runtime.resume.input_files import changed_files
from runtime.resume.run_record import read_records
from trotline import pipeline_files
from trotline.status import read_summary
from trotline.sweep.local import state_of
from trotline.sweep.plan import Member, Sweep

_LISTED = 8  # changes in a message


def checked(sweep: Sweep, asked: Sequence[Member]) -> Sweep:
    """The sweep with its stale runs marked. Raises if any run would refuse to resume. Writes nothing."""
    sweep, named = replace(sweep, stale={}), {sweep.command(each.setting)[0] for each in asked}
    stale: dict[str, tuple[str, float]] = {}
    refused: dict[str, str | None] = {}  # by change: the node to redo from
    redone: list[str] = []
    for count, member in enumerate(sweep.members):
        if state_of(sweep, member) in ("not begun", "unreadable"):
            continue
        if member not in asked and sweep.node_to_redo(member):  # it is left out until a command names it
            continue
        console.progress(f"sweep: checked {count}/{len(sweep.members)} runs")
        summary = read_summary(sweep.experiment(member))
        try:
            is_named = sweep.command(member.setting)[0] in named
            forecast = _forecast(sweep, member) if is_named else _by_digests(sweep, member)
        except Exception as error:  # the pipeline failed. An unfinished run will log the same error itself
            if summary["state"] == "finished":
                refused.setdefault(f"its pipeline now fails: {error}", None)
            continue
        if forecast is None:
            continue
        if forecast.refused_at:
            refused |= dict.fromkeys(forecast.changes, forecast.refused_at)
        elif not forecast.has_work and not sweep.node_to_redo(member) and (unused := sweep.changes_to(member)):
            refused |= dict.fromkeys(f"{text}, which none of its nodes takes" for text in unused.values())
        elif forecast.changes or (
            summary["state"] == "finished" and (forecast.has_work or forecast.result != summary.get("result"))
        ):
            otherwise = "it has nodes to run" if forecast.has_work else "its pipeline now returns another result"
            stale[member.name] = ("; ".join(forecast.changes[:_LISTED]) or otherwise, summary["updated"])
            redone += forecast.changes or [otherwise] * (not forecast.has_work)
    if refused:
        node = next(filter(None, refused.values()), "NODE")
        raise InputError(
            f"the sweep {sweep.folder.name} holds results that do not answer this command:{_listed(list(refused))}\n"
            f"Nothing was changed. Choose a new name, or add `--from {node}` to redo its runs from there."
        )
    if redone:
        console.say(f"sweep: runs that are quick to redo are out of date, since:{_listed(redone)}")
    return replace(sweep, stale=stale)


def _forecast(sweep: Sweep, member: Member) -> Forecast:
    pipeline, assigned = sweep.command(member.setting)
    assignments = tuple(f"{key}={value}" for key, value in assigned.items())
    options = Options(
        member.name, pipeline, member.seed, sweep.folder, assignments, redo_from=sweep.node_to_redo(member)
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_dry_run, options).result()


def _dry_run(options: Options) -> Forecast:
    return dry_run(options, pipeline_files.load(options.pipeline))


def _by_digests(sweep: Sweep, member: Member) -> Forecast | None:
    """Compare file digests, for a pipeline that only `sweep.json` names and that is therefore not imported."""
    command, nodes = read_records(sweep.experiment(member))
    changes = changed_files({source["path"]: source["sha256"] for source in command["sources"].values()})
    changes += [change for node in nodes for change in changed_files(node.files)]
    return Forecast(changes=tuple(changes), refused_at=nodes[0].name) if changes and nodes else None


def _listed(changes: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(changes))
    more = [f"and {len(distinct) - _LISTED} more"] * (len(distinct) > _LISTED)
    return "".join(f"\n  {change}" for change in [*distinct[:_LISTED], *more])
