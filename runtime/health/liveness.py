"""Signs of life from each role's thread, which the monitor turns into heartbeats."""

import faulthandler
import re
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field

import warehouse
from warehouse import stopwatch


@dataclass
class ThreadProgress:
    role: str
    thread: int = field(default_factory=threading.get_ident)
    ticks: int = 0  # of progress
    waits: int = 0  # polls of the warehouse, which show that the thread is alive but not that it progresses
    steps: int = 0
    watch: stopwatch.Stopwatch = field(default_factory=stopwatch.current)

    def stack(self) -> str:
        """By faulthandler, which reads it in one go. Walking a running thread's frames can crash CPython 3.11."""
        with suppress(OSError), tempfile.TemporaryFile("w+") as file:
            faulthandler.dump_traceback(file)
            file.seek(0)
            if found := re.search(rf"hread 0x0*{self.thread:x}\b.*\n((?:  .*\n)*)", file.read()):
                return "".join(reversed(re.sub(r"(line \d+) in ", r"\1, in ", found[1]).splitlines(keepends=True)))
        return ""


_local = threading.local()
THREADS: list[ThreadProgress] = []  # of this process


def begin(role: str) -> None:
    """Start monitoring the calling thread."""
    _local.progress = ThreadProgress(role)
    THREADS.append(_local.progress)
    warehouse.on_wait(waiting)
    warehouse.on_reply(alive)


def waiting() -> None:
    if progress := getattr(_local, "progress", None):
        progress.waits += 1


def alive(steps: int = 0) -> None:
    """Say that this rank is making progress, and by how many environment steps.

    Call it now and then from a computation that could outlast `--stall-timeout`.
    """
    if progress := getattr(_local, "progress", None):
        progress.ticks += 1
        progress.steps += steps
