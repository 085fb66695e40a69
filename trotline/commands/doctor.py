"""`trotline doctor`: check that this machine can train, and say how to mend what would stop it."""

import argparse
import fcntl
import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
from packaging.requirements import Requirement

from runtime.resources import cpu_quota, usable_cores, useful_ranks
from trotline.arguments import add_results, command_words, count, seconds
from trotline.commands.run import find_launcher
from trotline_tracer.cuda_driver import NO_DRIVER
from warehouse import world
from warehouse.transport.shared_memory import shortage

LOW_DISK_MB = 500

# Each line is one write, since the launcher merges the ranks' output.
_PROBE = """
import os, sys
from warehouse import world
try:
    joined = world.join()
except world.LauncherError as error:
    os.write(1, f"refused: {error}\\n".encode())
    sys.exit()
os.write(1, f"joined: {joined.rank} of {joined.size}\\n".encode())
joined.close()
"""
_OPEN_MPI_REFUSALS = {
    "allow-run-as-root": "Open MPI refuses root: run as another user, or give mpiexec --allow-run-as-root.",
    "not enough slots": "Open MPI starts one rank a core at most: give mpiexec --oversubscribe.",
}
_GET_MPI = 'Load the cluster\'s MPI module, or run in the checkout: pip install ".[mpich]"'


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str
    fix: str = ""


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("doctor", help=_doctor.__doc__, description=_doctor.__doc__)
    add = parser.add_argument
    add("-n", dest="ranks", type=count, metavar="N", help="ranks to run on this host (default: the cores, plus 2)")
    add_results(parser)
    add("--launcher", metavar="COMMAND", type=command_words, help='in place of mpiexec, as in "srun --mpi=pmi2"')
    add("--timeout", type=seconds, default=60.0, metavar="TIME", help="for the test launch (default: %(default)g s)")
    parser.set_defaults(run=_doctor)


def _doctor(arguments: argparse.Namespace) -> int:
    """check MPI, cores, the GPU, shared memory, the results folder and package versions"""
    problems = 0
    for finding in _examine(arguments):
        print(f"{finding.level:9}{finding.topic:15}{finding.text}", flush=True)
        if finding.fix:
            print(textwrap.indent(finding.fix, " " * 24), flush=True)
        problems += finding.level == "problem"
    print(f"{problems} problem{'s' * (problems > 1)} found" if problems else "ready to train")
    return int(problems > 0)


def _examine(arguments: argparse.Namespace) -> Iterator[Finding]:
    cores = usable_cores()
    quota = cpu_quota()
    ranks = arguments.ranks or useful_ranks(cores, quota)
    yield from check_versions(importlib.metadata.requires("trotline") if _version("trotline") else None)
    yield check_cores(cores, quota, ranks)
    yield check_gpu()
    yield check_shared_memory(Path("/dev/shm"), ranks)
    yield check_results(arguments.results)
    yield (library := check_library())
    if library.level == "ok":
        yield check_launcher(arguments.launcher or [find_launcher() or "mpiexec"], arguments.timeout)
    usual, ours = shutil.which("mpiexec"), find_launcher()
    if not arguments.launcher and ours and not (usual and Path(usual).samefile(ours)):
        fix = f"Activate the environment, or call {ours}."
        yield Finding("warning", "PATH", f"plain `mpiexec` is {usual or 'not found'}", fix)


def check_versions(requirements: list[str] | None) -> Iterator[Finding]:
    """Compare what is installed with the project's lower bounds, importing none of it."""
    yield Finding("ok", "python", f"{platform.python_version()} at {sys.executable}")
    if requirements is None:
        yield Finding("warning", "packages", "not checked, since Trotline is not installed", "Run: make install")
        return
    good = []
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        name, version = requirement.name, _version(requirement.name)
        if version and requirement.specifier.contains(version, prereleases=True):
            good.append(f"{name} {version}")
        else:
            text = f"{name} {version} is too old" if version else f"{name} is missing"
            yield Finding("problem", "packages", text, f'Run: pip install "{requirement}"')
    if good:
        yield Finding("ok", "packages", ", ".join(good))


def check_cores(cores: int, quota: float | None, ranks: int) -> Finding:
    useful = useful_ranks(cores, quota)
    text = f"{cores} usable" + (f", under a CPU quota of {quota:.3g}" if quota and quota < cores else "")
    if ranks > useful:
        fix = f"Use -n {useful}, or ask for more cores: further ranks only take turns."
        return Finding("warning", "cores", f"{text}: too few for {ranks} ranks", fix)
    return Finding("ok", "cores", f"{text}: -n {useful} fills them")


def check_gpu() -> Finding:
    from runtime.learning import devices  # late, since every command loads this file

    cards, why = devices.usable_cards()
    if why == NO_DRIVER:
        return Finding("ok", "GPU", "none, so training runs on the CPU")
    if not cards:
        return Finding("warning", "GPU", "none is usable, so training runs on the CPU", f"{why[0].upper()}{why[1:]}")
    named = ", ".join(f"{card.name} with {card.gigabytes:.0f} GB" for card in cards)
    return Finding("ok", "GPU", f"{named}; the driver runs CUDA {cards[0].cuda[0]}.{cards[0].cuda[1]}")


def check_shared_memory(folder: Path, ranks: int) -> Finding:
    if not folder.is_dir():
        return Finding("ok", "shared memory", f"not checked, since this system has no {folder}")
    if problem := shortage(folder, ranks):
        return Finding("problem", "shared memory", *problem)
    return Finding("ok", "shared memory", f"{folder} has room for {ranks} ranks")


def check_results(results: Path) -> Finding:
    """Try the folder, or the nearest above it that exists, and leave nothing behind."""
    folder = next(path for path in (results.absolute(), *results.absolute().parents) if os.path.lexists(path))
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".doctor-") as file:
            os.write(file.fileno(), b"x")
            if not _locks_exclude(Path(file.name)):
                fix = "Choose a --results folder on another file system, or mount this one with flock."
                return Finding("problem", "results", f"flock does not work in {folder}", fix)
    except OSError as error:
        return Finding("problem", "results", f"cannot write in {folder}: {error.strerror}", "Choose another --results.")
    free = shutil.disk_usage(folder).free // 2**20
    if free < LOW_DISK_MB:
        return Finding("warning", "results", f"only {free} MB free in {folder}", "Free some, or use another --results.")
    return Finding("ok", "results", f"{results} can be written and locked; {free / 1024:,.1f} GB free")


def check_library() -> Finding:
    found = world.describe()
    if "error" in found:
        return Finding("problem", "MPI library", "none loads, so only one process can train", found["error"])
    return Finding("ok", "MPI library", f"{found['vendor']} {found['version']}")


def check_launcher(launcher: list[str], timeout: float) -> Finding:
    """Launch two ranks, and see whether they find each other."""
    name = shlex.join(launcher)
    if not shutil.which(launcher[0]):
        return Finding("problem", "launcher", f"there is no {launcher[0]}", _GET_MPI)
    try:
        status, output = _run([*launcher, "-n", "2", sys.executable, "-P", "-c", _PROBE], timeout)
    except OSError as error:
        return Finding("problem", "launcher", f"{name} cannot be run: {error.strerror}", _GET_MPI)
    if refusal := re.search(r"refused: (.*)", output):
        return Finding("problem", "launcher", f"{name} does not work with this MPI library", refusal[1])
    if status == 0 and "joined: 0 of 2" in output and "joined: 1 of 2" in output:
        return Finding("ok", "launcher", f"{name} started 2 ranks that found each other")
    if status is None:
        text = f"{name} did not finish a 2-rank job in {timeout:g} s"
        fix = "Check that this host's name resolves and no firewall blocks it; in a queue, allow a longer --timeout."
    else:
        text = f"{name} did not run a 2-rank job (status {status})"
        fix = "Use the launcher that came with the MPI library."
    for symptom, cure in _OPEN_MPI_REFUSALS.items():
        if symptom in output:
            return Finding("problem", "launcher", text, cure)
    said = [f"> {line}" for line in output.splitlines() if line.strip(" -=")]
    return Finding("problem", "launcher", text, "\n".join([*said[:12], fix]))


def _run(command: list[str], timeout: float) -> tuple[int | None, str]:
    """The exit status, or None after the timeout, and the output. No process outlives the call."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            status = job.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
            launcher = psutil.Process(job.pid)
            for process in [*launcher.children(recursive=True), launcher]:
                with suppress(psutil.Error):
                    process.kill()
            job.wait()
        output.seek(0)
        return status, output.read()


def _locks_exclude(path: Path) -> bool:
    with path.open("ab") as first, path.open("ab") as second:
        try:
            fcntl.flock(first, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
