"""The user's own code behind a run: finding it, noticing edits to it, and keeping a copy."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from runtime.resume.input_files import portable
from runtime.storage.files import file_digest, write_bytes

_HOME = Path(__file__).resolve().parents[2]
_OURS = (
    *("start_training.py", "trotline", "pipelines", "nodes", "league", "rts", "ppo", "offpolicy", "distillation"),
    *("runtime", "environments", "models", "warehouse"),
)
_GENERATED = "__autograph_generated"  # TensorFlow imports such temporary files as it converts a model

# The digest of the built-in task as released. An edit in a checkout is the user's code, and an upgrade is not.
RELEASED_TASK = "61690997f521844b"


def is_ours(thing: Any) -> bool:
    """Of a function or class. Users' modules cannot have our packages' names."""
    return thing.__module__.partition(".")[0] in _OURS


def task_edits() -> str | None:
    """A digest of the built-in tasks' files, or None if they are as released."""
    walking = [_HOME / "environments/tasks" / name for name in ("terms.py", "walking.py")]
    texts = [path.read_text() for path in (*walking, *sorted(_HOME.glob("environments/skills/*.py")))]
    digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
    return None if digest == RELEASED_TASK else f"sha256:{digest}"


def user_modules() -> dict[str, Path]:
    """The imported Python files that belong neither to Trotline nor to an installed package, by module name."""
    installed = [sysconfig.get_path(kind) for kind in ("stdlib", "scripts")] + [site.getusersitepackages()]
    roots = [Path(root).resolve() for root in (*installed, *site.getsitepackages())] + [_HOME / name for name in _OURS]
    prefixes = tuple(f"{root}/" for root in roots)

    def is_users(file: str) -> bool:
        return not (f"{file}/".startswith(prefixes) or "site-packages" in file or "dist-packages" in file)

    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # without waking a lazy module
        if isinstance(file, str) and file.endswith(".py") and is_users(file) and not name.startswith(_GENERATED):
            path = Path(file).resolve()
            if is_users(str(path)) and path.is_file():
                found[name] = path
    return found


def pipeline_sources(pipeline: ModuleType) -> list[Path]:
    """The files in which its nodes may be called. Any pipeline may build on built-in ones."""
    used = list(sys.modules)
    if pipeline.__name__.startswith("pipelines."):  # ours take only functions from each other
        used = [value.__module__ for value in vars(pipeline).values() if isinstance(value, FunctionType)]
    modules = [pipeline, *(sys.modules[name] for name in used if name.startswith("pipelines."))]
    return list(dict.fromkeys([*(Path(each.__file__ or "").resolve() for each in modules), *user_modules().values()]))


class Sources:
    """Modules are matched by name, so that the same code may be moved, or run from another folder."""

    def __init__(self, pipeline: Path, stored: Mapping[str, Mapping[str, str]]) -> None:
        self._pipeline = pipeline
        # The code that stands behind the stored results.
        self.accepted: dict[str, Any] = {name: stored[name] for name in stored if not name.startswith(_GENERATED)}
        self._loaded: dict[str, dict[str, str]] = {}
        self._copied: set[Path] = set()
        self._note_imports()
        self.edits = {name: edit for name in self.accepted if (edit := self._edit(name))}

    def accept(self, copies: Path) -> None:
        """Make the code that runs now the code behind the results, and keep a copy of it under `copies`."""
        self._note_imports()
        self.accepted = {name: each for name, each in self.accepted.items() if name not in self.edits} | self._loaded
        self.edits = {}
        digests = {Path(each["path"]).resolve(): each["sha256"] for each in self._loaded.values()}
        for path in {self._pipeline, *digests} - self._copied:
            if (digest := file_digest(path)) and digest == digests.get(path, digest):
                write_bytes(copies / self._place(path), path.read_bytes(), durable=False)
            self._copied.add(path)

    def _note_imports(self) -> None:
        """A file's digest is taken once, near its import: an edit while we run is not what ran."""
        for name, path in user_modules().items():
            if name not in self._loaded and (digest := file_digest(path)):
                self._loaded[name] = {"path": portable(path), "sha256": digest}

    def _edit(self, name: str) -> str | None:
        before = self.accepted[name]
        now: Mapping[str, str | None] = self._loaded.get(name) or {
            "path": before["path"],
            "sha256": file_digest(Path(before["path"])),
        }
        if now["sha256"] == before["sha256"]:
            return None
        if now["path"] != before["path"]:
            return f"{now['path']} differs from {before['path']}"
        return f"{before['path']} {'has changed' if now['sha256'] else 'is gone'}"

    def _place(self, path: Path) -> Path:
        base = self._pipeline.parent
        return path.relative_to(base) if path.is_relative_to(base) else Path("elsewhere", *path.parts[1:])
