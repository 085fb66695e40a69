"""`run.json`: what was run, with what, and how far it got. It decides what a repeated command may reuse."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from models.errors import InputError, unknown
from runtime import console
from runtime.changes import Description, changed_files, portable, user_sources
from runtime.experiment import Experiment
from runtime.files import DamagedError, file_digest, read_json, write_bytes, write_json, writing
from runtime.policy_store import PolicyStore

_PACKAGES = ("trotline", "numpy", "tensorflow", "mpi4py", "mpich", "pybullet", "mujoco", "gymnasium", "onnx")


@dataclass
class NodeRecord:
    name: str
    function: str
    arguments: dict[str, Any]
    state: Literal["running", "finished"] = "running"
    files: dict[str, str] = field(default_factory=dict)  # the inputs that it read, with their digests
    outputs: list[str] = field(default_factory=list)  # what it wrote outside its own folders
    choices: dict[str, Any] = field(default_factory=dict)  # what it chose for itself, and keeps on resume
    live_changes: list[dict[str, Any]] = field(default_factory=list)
    used_workers: bool = False
    env_steps: int = 0
    wall_seconds: float = 0.0
    weights_sha256: str | None = None
    metrics: dict[str, Any] = field(default_factory=dict)


def read_records(experiment: Experiment) -> tuple[dict[str, Any], list[NodeRecord]]:
    stored = read_json(experiment.record) if experiment.record.exists() else {"nodes": []}
    try:
        return stored, [NodeRecord(**node) for node in stored["nodes"]]
    except (KeyError, TypeError) as error:
        raise DamagedError(f"{experiment.record} is damaged: {error}") from None


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions[package] = found.version
    return versions


class Ledger:
    def __init__(self, experiment: Experiment, command: Mapping[str, Any], source: Path, redo_from: str | None) -> None:
        self._experiment, self._source = experiment, source
        self._header = {**command, "versions": package_versions()}
        stored, self.nodes = read_records(experiment)
        self._sources: dict[str, str] = stored.get("sources", {})
        self._loaded: dict[str, str] = {}
        self._note_sources()
        self._redo: int | None = None
        if redo_from is not None:
            if redo_from not in (names := [node.name for node in self.nodes]):
                raise unknown("node", redo_from, names, f"for --from in the experiment {experiment.name}")
            self._redo = names.index(redo_from)
        self._edits = changed_files(self._sources)
        if self._edits and self._redo is None:
            self._refuse_or_redo(0, self._edits, "or, if it affects only later nodes, from the first of them")

    def open(
        self, position: int, name: str, function: str, arguments: Description, budget: Sequence[str]
    ) -> NodeRecord:
        """The record for the pipeline's next node: finished if its stored result stands, otherwise running."""
        if self._redo is not None and position >= self._redo:
            self._set_aside(position)
            self._redo = None
        if position < len(self.nodes):
            self._compare(position, name, function, arguments, budget)
        if position == len(self.nodes):
            if orphans := self._experiment.paths_of(name):  # a crash came between forgetting and moving them
                self._experiment.shelve(orphans, self._experiment.new_shelf())
            PolicyStore(self._experiment).forget(name)
            self.nodes.append(NodeRecord(name, function, arguments.values))
        return self.nodes[position]

    def save(self) -> None:
        self._note_sources()
        if self._redo is None:  # until then the old code still stands behind stored results
            for name, digest in self._loaded.items():
                if self._sources.get(name) != digest and file_digest(Path(name)) == digest:
                    self._keep_copy(Path(name))
            unchanged = {
                name: digest
                for name, digest in self._sources.items()
                if not self._edits or not changed_files({name: digest})
            }
            self._sources, self._edits = unchanged | self._loaded, []
        if not self._experiment.record.exists() or portable(self._source) not in self._loaded:
            self._keep_copy(self._source)
        content = {**self._header, "sources": self._sources, "nodes": [asdict(node) for node in self.nodes]}
        write_json(self._experiment.record, content)

    def _note_sources(self) -> None:
        """A file's digest is taken once, near its import: an edit while we run is not what ran."""
        for path in user_sources():
            if (name := portable(path)) not in self._loaded and (digest := file_digest(path)):
                self._loaded[name] = digest

    def _keep_copy(self, path: Path) -> None:
        base = self._source.parent
        inside = (
            path.resolve().relative_to(base)
            if path.resolve().is_relative_to(base)
            else Path(*path.resolve().parts[-2:])
        )
        write_bytes(self._experiment.folder / "source" / inside, path.read_bytes(), durable=False)

    def _compare(self, position: int, name: str, function: str, arguments: Description, budget: Sequence[str]) -> None:
        record = self.nodes[position]
        if (record.name, record.function) != (name, function):
            return self._refuse_or_redo(position, [f"the pipeline now runs {name} where it ran {record.name}"])
        differing = arguments.differences(record.arguments)
        grown = [
            key
            for key in differing
            if key in budget and (arguments.values[key] or 0) > (record.arguments.get(key) or 1e30)
        ]
        others = [f"{name}: {arguments.explain(key, record.arguments)}" for key in differing if key not in grown]
        if reasons := changed_files(record.files) + others:
            return self._refuse_or_redo(position, reasons)
        if grown:
            console.say(f"{name}: extending, since {arguments.explain(grown[0], record.arguments)}")
            self._set_aside(position + 1)
            self._redo = None
            record.arguments, record.state = arguments.values, "running"
        elif not all((self._experiment.folder / output).exists() for output in record.outputs):
            record.state = "running"

    def _refuse_or_redo(self, position: int, reasons: Sequence[str], further: str = "") -> None:
        """Work that took no workers, or left nothing to go on from, is cheap enough to redo unasked."""
        listed = "".join(f"\n  {reason}" for reason in reasons[:8]) + (
            f"\n  and {len(reasons) - 8} more" if len(reasons) > 8 else ""
        )
        experiment = self._experiment
        if any(self._is_costly(node) for node in self.nodes[position:]):
            raise InputError(
                f"the experiment {experiment.name} holds results that do not answer this command:{listed}\n"
                f"Choose a new experiment name, or add `--from {self.nodes[position].name}` to redo it from there"
                f"{' ' + further if further else ''}. The old results are kept in {experiment.folder / 'replaced'}."
            )
        if position < len(self.nodes):
            console.say(f"starting again from {self.nodes[position].name}, since:{listed}")
        self._set_aside(position)

    def _is_costly(self, node: NodeRecord) -> bool:
        if node.state == "finished":
            return node.used_workers or node.wall_seconds > 60
        return any(self._experiment.models(node.name).glob("checkpoint-*"))

    def _set_aside(self, position: int) -> None:
        """Move the nodes from `position` on to a shelf, which is itself an experiment that can be read."""
        experiment, old = self._experiment, self.nodes[position:]
        if not old:
            return
        shelf = experiment.new_shelf()
        with writing(shelf):
            for path in (experiment.record, experiment.summary, PolicyStore(experiment).path):
                if path.exists():
                    shutil.copy2(path, shelf)
            if (experiment.folder / "source").exists():
                shutil.copytree(experiment.folder / "source", shelf / "source")
        del self.nodes[position:]
        self._redo = None
        self.save()
        for node in reversed(old):
            experiment.shelve(
                [*experiment.paths_of(node.name), *(experiment.folder / name for name in node.outputs)], shelf
            )
            PolicyStore(experiment).forget(node.name)
        console.say(f"the earlier results of {', '.join(node.name for node in old)} are now in {shelf}")
