"""Running a sweep on this machine, several runs at a time."""

import shlex
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from models.errors import InputError
from runtime import console
from runtime.options import Options
from runtime.resources import available_bytes, cpu_quota, usable_cores, useful_ranks
from runtime.resume.run_record import read_records
from runtime.signals import Signals
from runtime.storage import trust
from runtime.storage.claim import is_claimed
from runtime.storage.files import writing
from trotline.status import status_of
from trotline.sweep.lock import stop_requested
from trotline.sweep.plan import Member, Sweep

REDO_SECONDS = 300.0  # an interrupted node that has run for less is begun again
_RUN_BYTES = 1600 * 2**20  # about what a robot's run takes
_TICK = 0.2  # seconds


def cores_of(ranks: int) -> int:
    """The cores that a run needs: one for each worker. The trainer and the warehouse share those."""
    return max(ranks - 2, 1)


def default_ranks(runs: int) -> int:
    """One rank for each run, which uses a core best, unless that would leave cores idle."""
    cores = cores_of(useful_ranks(usable_cores(), cpu_quota())) // runs
    return useful_ranks(cores, None) if cores > 1 else 1


def default_jobs(ranks: int) -> int:
    cores = cores_of(useful_ranks(usable_cores(), cpu_quota()))
    return max(min(cores // cores_of(ranks), available_bytes() // _RUN_BYTES), 1)


def state_of(sweep: Sweep, member: Member) -> str:
    if not (experiment := sweep.experiment(member)).record.exists():
        return "not begun"
    try:
        return "out of date" if sweep.why_out_of_date(member) else status_of(experiment)["state"]
    except InputError:
        return "unreadable"


def train_command(sweep: Sweep, member: Member, options: Options) -> list[str]:
    """The command that trains one run, without `--from` and `--time-limit`."""
    pipeline, assigned = sweep.command(member.setting)
    words = [sys.executable, "-P", "-m", "trotline", *(["run", f"-n{sweep.ranks}"] if sweep.ranks > 1 else ["train"])]
    words += [member.name, f"--results={sweep.folder}", f"--pipeline={pipeline}", f"--seed={member.seed}"]
    for name in ("checkpoint_interval", "stall_timeout", "threads", "learners", "device", "inference_servers", "wandb"):
        if (value := getattr(options, name)) != getattr(Options, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    return words + ["--trust"] * trust.is_granted() + [f"--set={key}={value}" for key, value in assigned.items()]


def node_to_begin_again(sweep: Sweep, member: Member) -> str | None:
    """The interrupted node to restart from scratch, if it has run for less than REDO_SECONDS.

    A restart gives the same weights as an uninterrupted run, and so the same table. Resuming a checkpoint does not.
    """
    if state_of(sweep, member) not in ("dead", "stopped") or member.name in sweep.extended:
        return None
    experiment = sweep.experiment(member)
    seconds = {node["name"]: node["wall_seconds"] for node in status_of(experiment)["nodes"]}
    unfinished = [node.name for node in read_records(experiment)[1] if node.state != "finished"]
    return next((name for name in unfinished if seconds.get(name, 0) < REDO_SECONDS), None)


@dataclass(frozen=True)
class _Job:
    member: Member
    process: subprocess.Popen[bytes]


class Runner:
    """A run that fails stops no other. After a stop signal, the runs under way save and no more begin."""

    def __init__(self, sweep: Sweep, options: Options, jobs: int, lock: int) -> None:
        self._sweep, self._options, self._most_jobs, self._lock = sweep, options, jobs, lock
        self._signals, self._began = Signals(), time.monotonic()
        self._jobs: list[_Job] = []
        self.failed: dict[str, int] = {}  # exit statuses, by run

    def run(self, members: Sequence[Member]) -> None:
        waiting, is_stopping = deque(members), False
        while self._jobs or waiting:
            is_over = self._time_left() <= 0 or stop_requested(self._sweep.folder)
            if not is_stopping and (self._signals.received or is_over):
                is_stopping = True
                waiting.clear()
                for job in self._jobs if self._signals.received else ():
                    job.process.send_signal(signal.SIGTERM)
            for member in list(waiting):
                if len(self._jobs) < self._most_jobs and not is_claimed(self._sweep.experiment(member)):
                    waiting.remove(member)
                    self._start(member)
            time.sleep(_TICK)
            for job in [job for job in self._jobs if job.process.poll() is not None]:
                self._jobs.remove(job)
                self._announce(job)
            ended = len(members) - len(waiting) - len(self._jobs)
            if self._jobs and not is_stopping:
                console.progress(f"sweep: {ended}/{len(members)} runs ended, {len(self._jobs)} under way")

    def _time_left(self) -> float:
        return (self._options.time_limit or float("inf")) - (time.monotonic() - self._began)

    def _start(self, member: Member) -> None:
        sweep, options = self._sweep, self._options
        words = train_command(sweep, member, options)
        is_exact = not options.time_limit  # under a time limit, a restarted node might never finish
        if node := sweep.node_to_redo(member) or (is_exact and node_to_begin_again(sweep, member)):
            words.append(f"--from={node}")
        if options.time_limit:
            words.append(f"--time-limit={max(self._time_left(), 1e-3):.3f}")
        with writing(path := sweep.folder / f"{member.name}.log"), path.open("a", encoding="utf-8") as log:
            print(f"$ {shlex.join(words)}", file=log, flush=True)
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[self._lock])
        self._jobs.append(_Job(member, process))

    def _announce(self, job: _Job) -> None:
        name, status = job.member.name, job.process.returncode
        if status == 0 or self._signals.received:
            console.say(f"{name}: {state_of(self._sweep, job.member)}")
            return
        self.failed[name], log = status, self._sweep.folder / f"{name}.log"
        lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        cause = f"killed by {signal.Signals(-status).name}" if status < 0 else lines[-1].removeprefix("error: ")
        console.warn(f"{name} failed: {cause}\n  Its output is in {log}")
