"""`run.json`: what was run, with what, and how far it got. It decides what a repeated command may reuse."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any, Literal

from models.errors import InputError, unknown
from runtime import console
from runtime.resume import upgrade
from runtime.resume.fingerprint import Fingerprint, differences, explain, growth
from runtime.resume.input_files import Digests, changed_files, follow_moves
from runtime.resume.user_code import Sources, trotline_digest
from runtime.storage import migrations
from runtime.storage.experiment import Experiment, check_name
from runtime.storage.files import DamagedError, read_json, write_bytes, write_json, writing
from runtime.storage.policy_store import PolicyStore

_PACKAGES = ("trotline", "numpy", "tensorflow", "mpi4py", "mpich", "pybullet", "mujoco", "gymnasium", "onnx")
_BUDGET = ("steps", "epoch_nb", "sized_for")
_CHEAP_SECONDS = 60  # a node that took no workers and less than this is redone unasked
# Our nodes that find further files from the paths that they are given, with those arguments. A resume reads them again.
ROBOT_NODES = ("legged_robot", "quadruped")
READERS: dict[str, tuple[str, ...]] = {"load_log": ("path", "mapping"), "load_actor": ("source",)}
READERS |= dict.fromkeys(ROBOT_NODES, ("robot", "calibration"))
BUILT_IN_TASKS = "environments/tasks"  # among the arguments of a node that takes a task: a digest of their files
LOWERED = "lowered_rates"  # among a node's choices: old and new, until its learner has taken them
_LISTED = 8  # reasons in a refusal


@dataclass
class NodeRecord:
    name: str
    function: str
    arguments: dict[str, Any]
    state: Literal["running", "finished"] = "running"
    files: Digests = field(default_factory=dict)  # its inputs
    outputs: list[str] = field(default_factory=list)  # what it wrote outside its own folders
    choices: dict[str, Any] = field(default_factory=dict)  # what it chose for itself, and keeps on resume
    live_changes: list[dict[str, Any]] = field(default_factory=list)
    used_workers: bool = False
    env_steps: int = 0
    wall_seconds: float = 0.0
    weights_sha256: str | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    # What gave it its arguments: the digest of `trotline`, and the command's `assignments`.
    origin: dict[str, Any] = field(default_factory=lambda: {"trotline": trotline_digest(), "assignments": []})

    @property
    def is_inherited(self) -> bool:
        """Whether another version of Trotline recorded it."""
        return self.origin["trotline"] != trotline_digest()


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions[package] = found.version
    return versions


def read_records(experiment: Experiment) -> tuple[dict[str, Any], list[NodeRecord]]:
    """For tools that only look: the command that was last run, and its nodes."""
    if not experiment.record.exists():
        raise InputError(f"the experiment {experiment.name} has no {experiment.record.name}.")
    stored = read_json(experiment.record, migrations.FORMAT)
    try:
        Path((stored := migrations.upgraded_run(stored))["pipeline"])
        nodes, folder = [NodeRecord(**node) for node in stored["nodes"]], experiment.folder
        for node in nodes:  # a folder from someone else must not have us move or write files outside it
            check_name("a node's", node.name)
            node.outputs = [each for each in node.outputs if (folder / each).resolve().is_relative_to(folder.resolve())]
        return stored, nodes
    except (KeyError, TypeError) as error:
        raise DamagedError(f"{experiment.record} is damaged: {error}") from None


class RunRecord:
    """It writes nothing until a command is known to be acceptable, so a refusal leaves the folder as it was."""

    def __init__(self, experiment: Experiment, command: Mapping[str, Any], source: Path, redo_from: str | None) -> None:
        self._experiment = experiment
        is_new = not experiment.record.exists()
        stored, self.nodes = ({**command, "sources": {}}, []) if is_new else read_records(experiment)
        try:
            self.sources = Sources(source, stored["sources"])
        except (KeyError, TypeError) as error:
            raise DamagedError(f"{experiment.record} is damaged: {error}") from None
        before, now = Path(stored["pipeline"]), Path(command["pipeline"])
        if before.name != now.name:
            self.sources.edits[before.stem] = f"the pipeline was {before}, and is now {now}"

        self._summary: dict[str, Any] = {}
        with suppress(OSError, InputError):
            self._summary = read_json(experiment.summary)
        self._redo_from = redo_from  # until the pipeline gets there
        if redo_from is not None and redo_from not in (names := [node.name for node in self.nodes]):
            raise unknown("node", redo_from, names, f"for --from in the experiment {experiment.name}")

        self.remembered: dict[str, Any] = {} if self._redo_at == 0 else stored.get("remembered", {})
        self._command, self._assigned = command, upgrade.assigned(command["assignments"])
        inherited = [node for node in self.nodes[: self._redo_at] if node.is_inherited]
        kept = upgrade.kept_arguments(stored, command) if inherited else stored.get("kept", {})
        is_void = self._redo_at == 0 or before.stem in self.sources.edits  # the user may have edited those defaults
        kept = {key: value for key, value in kept.items() if key not in self._assigned and not is_void}
        self.arguments: dict[str, Any] = command["arguments"] | kept  # of the pipeline
        self._header = {**command, "arguments": self.arguments, "kept": kept, "versions": package_versions()}

        edits = list(self.sources.edits.values())
        if inherited:
            before_command = upgrade.assigned(inherited[0].origin["assignments"])
            files = {path: digest for node in self.nodes for path, digest in node.files.items()}
            edits += upgrade.changed_arguments(self.arguments, before_command, self._assigned, files)
        if edits and redo_from is None:
            self._refuse_or_redo(0, edits, " or, if the change affects only later nodes, from the first of them")

    @property
    def _redo_at(self) -> int | None:
        return next((k for k, node in enumerate(self.nodes) if node.name == self._redo_from), None)

    def finished_by_another_version(self) -> dict[str, Any] | None:
        """Its summary, if that answers this command. Today's pipeline may have other nodes, and is then not called."""
        if self._summary.get("state") != "finished" or self._redo_from or not self.nodes:
            return None
        answers = all(
            node.is_inherited
            and upgrade.assigned(node.origin["assignments"]) == self._assigned
            and node.arguments["--seed"] == self._command["seed"]
            and not changed_files(node.files)
            for node in self.nodes
        )
        return self._summary if answers and all(map(self._restore_outputs, range(len(self.nodes)))) else None

    def finished(self, name: str) -> NodeRecord | None:
        """The record of that node, if its stored result might answer this command."""
        return next(
            (each for each in self.nodes[: self._redo_at] if (each.name, each.state) == (name, "finished")), None
        )

    def comparable(self, record: NodeRecord, arguments: Fingerprint, written: Sequence[str]) -> Fingerprint:
        """Today's arguments of that node, less the differences that an upgrade made. Users' code set `written`."""
        if record.is_inherited:
            before = upgrade.assigned(record.origin["assignments"])
            paths = [key for key, value in record.arguments.items() if str(value) in record.files]
            own = [*READERS.get(record.function, ()), *paths, *written]
            return upgrade.as_commanded(record.name, record.arguments, arguments, before, self._assigned, own)
        if self._redo_from and BUILT_IN_TASKS in record.arguments:  # as with any other edit to code
            record.arguments[BUILT_IN_TASKS] = arguments.get(BUILT_IN_TASKS)
        return arguments

    def open(
        self, position: int, name: str, function: str, arguments: Fingerprint, written: Sequence[str]
    ) -> NodeRecord:
        """The record for the pipeline's next node: finished if its stored result stands, otherwise running."""
        origin = {"trotline": trotline_digest(), "assignments": list(self._command["assignments"])}
        fresh = NodeRecord(name, function, arguments, origin=origin)
        if position != self._redo_at and any(node.is_inherited for node in self.nodes[position:]):
            self._bring_forward(position, fresh)
        if position == self._redo_at:
            self._set_aside(position)
        if position < len(self.nodes):
            self._compare(position, name, function, self.comparable(self.nodes[position], arguments, written))
        if position == len(self.nodes):
            if orphans := self._experiment.paths_of(name):  # a crash came between forgetting and moving them
                self._experiment.archive(orphans, self._experiment.new_archive())
            PolicyStore(self._experiment).forget(name)
            self.nodes.append(fresh)
        self.nodes[position].origin["assignments"] = origin["assignments"]
        return self.nodes[position]

    def _bring_forward(self, position: int, fresh: NodeRecord) -> None:
        """Another version's pipeline may have had other nodes, or another order. So those are found by name."""
        index = next((k for k, node in enumerate(self.nodes) if node.name == fresh.name), None)
        end = len(self.nodes[: self._redo_at])
        if index is None:
            self.nodes[position:position] = [fresh] if self.nodes[position:] else []
        elif index < end and (self.nodes[index].state == "finished" or self._has_checkpoint(self.nodes[index])):
            self.nodes.insert(position, self.nodes.pop(index))
        else:  # --from redoes it, or it has nothing to go on from: it starts again with today's settings
            self._set_aside(min(index, end))
            self._bring_forward(position, fresh)

    def close(self, reached: int) -> None:
        """The pipeline has returned after that many nodes, perhaps without reaching the one that --from names."""
        if self._redo_at is not None:
            self._set_aside(self._redo_at)
        if self.nodes[reached:] and all(node.is_inherited for node in self.nodes[reached:]):
            self._set_aside(reached)
        elif self.nodes[reached:]:
            self._refuse_or_redo(reached, [f"the pipeline now ends before {self.nodes[reached].name}"])
        if not self.nodes:
            self.save()

    def save(self) -> None:
        if self._redo_from is None:  # until then the old code still stands behind stored results
            self.sources.accept(self._experiment.folder / "source")
        header = {
            "format": migrations.FORMAT,
            **self._header,
            "remembered": self.remembered,
            "sources": self.sources.accepted,
        }
        write_json(self._experiment.record, header | {"nodes": [asdict(node) for node in self.nodes]})

    def _compare(self, position: int, name: str, function: str, arguments: Fingerprint) -> None:
        record = self.nodes[position]
        if (record.name, record.function) != (name, function):
            now, then = (name, record.name) if name != record.name else (function, record.function)
            return self._refuse_or_redo(position, [f"the pipeline now runs {now} where it ran {then}"])
        before = record.arguments
        if function not in READERS:
            follow_moves(before, record.files, arguments, differences(before, arguments))
        changes = {key: (before.get(key), arguments.get(key)) for key in differences(before, arguments)}
        resumes = self._has_checkpoint(record)
        grown = [key for key in changes if resumes and key in _BUDGET and growth(*changes[key]) > 0]
        rates = [key for key in changes if resumes and key.endswith("learning_rate") and self._failed_in(record)]
        lowered = [key for key in rates if growth(*changes[key]) < 0]
        others = [f"{name}: {explain(key, *changes[key])}" for key in changes if key not in grown + lowered]
        if reasons := changed_files(record.files) + others:
            return self._refuse_or_redo(position, reasons)
        if lowered:
            console.say(f"{name}: going on after its failure, since {explain(lowered[0], *changes[lowered[0]])}")
            record.choices[LOWERED] = {key: list(changes[key]) for key in lowered}
            record.arguments |= {key: arguments[key] for key in lowered}
        if grown:
            console.say(f"{name}: extending, since {explain(grown[0], *changes[grown[0]])}")
            self._set_aside(position + 1)
            record.arguments, record.state = arguments, "running"
        elif record.state == "finished" and not self._restore_outputs(position):
            self.reopen(record)

    def reopen(self, record: NodeRecord) -> None:
        """Have a finished node run again. A later one that writes the same files must have the last word."""
        for each in self.nodes[self.nodes.index(record) :]:
            if each is record or set(each.outputs) & set(record.outputs):
                each.state = "running"

    def can_remake(self, record: NodeRecord) -> bool:
        """Whether running it again would be quick."""
        return self._has_checkpoint(record) or record.wall_seconds <= _CHEAP_SECONDS

    def _restore_outputs(self, position: int) -> bool:
        """From the node's own copies. Returns whether all are there. An altered one may be an edit, so it is kept."""
        experiment, record = self._experiment, self.nodes[position]
        replaced = {output for later in self.nodes[position + 1 :] for output in later.outputs}
        paths = [experiment.folder / output for output in record.outputs if output not in replaced]
        for path, folder in product(paths, experiment.paths_of(record.name)):
            top, *below = path.relative_to(experiment.folder).parts  # a copy lacks the folder at the top
            if not (copy := folder.joinpath(*below or [top])).exists():
                continue
            own = copy.read_bytes()
            if path.exists():
                if path.read_bytes().startswith(own):  # the same, or it is the copy that was cut short
                    continue
                experiment.archive([path], archive := experiment.new_archive())
                console.warn(f"{path} was not as {record.name} wrote it, and is restored. The other is in {archive}.")
            write_bytes(path, own)
        return all(path.exists() for path in paths)

    def _failed_in(self, record: NodeRecord) -> bool:
        return record.state != "finished" and self._summary.get("state") == "failed"

    def _refuse_or_redo(self, position: int, reasons: Sequence[str], further: str = "") -> None:
        """Work that took no workers, or left nothing to go on from, is cheap enough to redo unasked."""
        experiment, affected = self._experiment, self.nodes[position:]
        more = [f"and {len(reasons) - _LISTED} more"] if len(reasons) > _LISTED else []
        listed = "".join(f"\n  {reason}" for reason in [*reasons[:_LISTED], *more])
        if any(map(self._is_costly, affected)):
            raise InputError(
                f"the experiment {experiment.name} holds results that do not answer this command:{listed}\n"
                f"Choose a new experiment name, or add `--from {affected[0].name}` to redo it from there{further}. "
                f"The old results are then kept in {experiment.folder / 'replaced'}."
            )
        if any(map(self._has_results, affected)):
            console.say(f"starting again from {affected[0].name}, since:{listed}")
        self._set_aside(position)

    def _has_checkpoint(self, node: NodeRecord) -> bool:
        return any(self._experiment.models(node.name).glob("checkpoint-*"))

    def _has_results(self, node: NodeRecord) -> bool:
        return bool(self._experiment.paths_of(node.name) or node.outputs)

    def _is_costly(self, node: NodeRecord) -> bool:
        took_long = node.used_workers or node.wall_seconds > _CHEAP_SECONDS
        return self._has_checkpoint(node) or (node.state == "finished" and took_long)

    def _set_aside(self, position: int) -> None:
        """Move the nodes from `position` on to an archive, which is itself an experiment that can be read."""
        experiment, store = self._experiment, PolicyStore(self._experiment)
        old = [node for node in self.nodes[position:] if self._has_results(node)]
        del self.nodes[position:]
        self._redo_from = self._redo_from if self._redo_at is not None else None
        if not old:
            return
        archive = experiment.new_archive()
        with writing(archive):
            for path in (experiment.record, experiment.summary, store.path):
                if path.exists():
                    shutil.copy2(path, archive)
            if (experiment.folder / "source").exists():
                shutil.copytree(experiment.folder / "source", archive / "source", symlinks=True)
            if self._summary.get("state") == "finished":  # or a stop before the next would leave its result standing
                experiment.summary.unlink(missing_ok=True)
        experiment.archive([experiment.report, experiment.folder / "stress"], archive)
        self.save()  # before anything moves, so that the record never names a missing result
        for node in reversed(old):
            outputs = [experiment.folder / name for name in node.outputs]
            experiment.archive([*experiment.paths_of(node.name), *outputs], archive)
            store.forget(node.name)
        for earlier in range(len(self.nodes)):  # whose outputs those nodes had replaced
            self._restore_outputs(earlier)
        console.say(f"the earlier results of {', '.join(node.name for node in old)} are now in {archive}")
