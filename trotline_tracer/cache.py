"""Compiled code on disk, in this user's own cache folder. Where that cannot be written, code is compiled each time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import llvmlite

MOST_FILES = 300  # of some hundred kilobytes each


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "trotline"


def key(*parts: object) -> str:
    return hashlib.sha256(f"{llvmlite.__version__}{parts}".encode()).hexdigest()[:32]


def load(name: str) -> bytes | None:
    """None also for a file that is damaged, or that is another user's."""
    with suppress(OSError), (folder() / "code" / name).open("rb") as file:
        digest, code = file.read(32), file.read()
        if hashlib.sha256(code).digest() == digest and os.fstat(file.fileno()).st_uid == os.geteuid():
            return code
    return None


def store(name: str, code: bytes) -> None:
    with suppress(OSError):
        (place := folder() / "code").mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=place, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(place / name)
        for old in sorted(place.iterdir(), key=os.path.getatime)[:-MOST_FILES]:
            old.unlink()
