"""Running a reader in a process of its own, since a few lines of xacro or MJCF can ask for endless work."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from environments.quiet import silenced
from environments.robots.text_files import MEGABYTE, Reading
from models.errors import InputError

MAX_SECONDS = 10.0  # of processor time, so that a busy machine gives the same result
MAX_MEMORY = 2000 * MEGABYTE
_MAX_WAIT = 120.0  # s by the clock, for a reader that blocks

T = TypeVar("T")


def run_bounded(reader: Callable[[Reading], T], path: Path, advice: str, reading: Reading) -> T:
    """`reader(reading)`, which must pickle. `advice` tells the user what may make the file at `path` too large."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    too_slow = InputError(f"reading {path} takes over {MAX_SECONDS:g} s. {advice}")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((reader, MAX_SECONDS, MAX_MEMORY)),
            capture_output=True,
            env=environment,
            timeout=_MAX_WAIT,
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if child.returncode == -signal.SIGPROF:
        raise too_slow
    if child.returncode < 0:
        raise InputError(f"reading {path} ended with the signal {signal.Signals(-child.returncode).name}. {advice}")
    if child.returncode:
        raise RuntimeError(f"the process that reads {path} failed:\n{child.stderr.decode(errors='replace')}")
    result, noted = pickle.loads(child.stdout)
    reading.absorb(noted)
    if isinstance(result, MemoryError):
        raise InputError(f"reading {path} takes over {MAX_MEMORY // MEGABYTE} MB of memory. {advice}")
    if isinstance(result, InputError):
        raise result
    return result


def _serve() -> None:
    reader, seconds, memory = pickle.load(sys.stdin.buffer)  # this imports the reader, before the limits start
    with suppress(ValueError, OSError):  # the system may have a lower limit, or none of this kind
        most = psutil.Process().memory_info().vms + memory
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # it ends the process, also inside native code
    signal.setitimer(signal.ITIMER_PROF, seconds)
    reading = Reading()
    with silenced(1), silenced(2):
        try:
            result = reader(reading)
        except InputError as error:
            result = InputError(str(error))
        except MemoryError:
            result = MemoryError()
        sys.stdout.flush()
    signal.setitimer(signal.ITIMER_PROF, 0)
    pickle.dump((result, reading), sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
