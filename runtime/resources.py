"""The memory and the cores that this process may use, where Slurm or a container has set limits."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from warehouse.transport.launcher import detect

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # of mallopt


def available_bytes(membership: Path = MEMBERSHIP, root: Path = CGROUPS, others: Sequence[int] = ()) -> int:
    """`others` are processes that share this one's limits."""
    held = psutil.Process().memory_info().rss + sum(map(own_bytes, others))
    limits = _limits("memory", ["memory.max"], ["memory.limit_in_bytes"], membership, root)
    return max(min([psutil.virtual_memory().available, *(limit - held for (limit,) in limits)]), 0)


def own_bytes(pid: int) -> int:
    """What a process holds, but for what it shares with others. One that is gone or hidden holds nothing."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def ranks_here() -> int:
    """On this host, at least."""
    return launch.on_host if (launch := detect()) else 1


def keep_freed_memory() -> None:
    """Have glibc's allocator reuse large blocks. Otherwise each rollout would fault them in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, 2**28)


def cpu_quota(membership: Path = MEMBERSHIP, root: Path = CGROUPS) -> float | None:
    """The cores' worth of time that the tightest control group allows."""
    limits = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"], membership, root)
    return min((allowed / period for allowed, period in limits if allowed > 0), default=None)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_crowded(busy_ranks: int) -> bool:
    """Whether this host has more busy ranks than cores, if the job has that many in all."""
    cores = usable_cores() if usable_cores() > 1 else os.cpu_count() or 1  # a launcher may bind each rank to a core
    return min(busy_ranks, ranks_here()) > min(cores, cpu_quota() or cores)


def useful_ranks(cores: int, quota: float | None) -> int:
    """One worker for each core, plus the trainer and the warehouse."""
    return max(1, min(cores, round(quota or cores))) + 2


def _limits(controller: str, v2: list[str], v1: list[str], membership: Path, root: Path) -> Iterator[list[int]]:
    """The numbers in those files, for our control group and each above it, in either version of cgroups."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            base, files = (root / controller, v1) if controllers else (root, v2)
            for group in (own := Path(name.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # no such controller, or "max"
                    yield [int(word) for file in files for word in (base / group / file).read_text().split()]
