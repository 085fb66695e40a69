"""Which launcher, if any, started this process, judged from its environment alone."""

import os
import re
from typing import NamedTuple


class Launch(NamedTuple):
    launcher: str
    rank: int
    size: int | None  # None where the launcher does not say

    @property
    def on_host(self) -> int:
        """How many ranks share this host, at least."""
        by_host = re.findall(r"(?<![x\d])\d+", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))  # as in 32(x2),31
        return _number("MPI_LOCALNRANKS") or _number("OMPI_COMM_WORLD_LOCAL_SIZE") or min(map(int, by_host), default=1)

    @property
    def place_on_host(self) -> int:
        return next((n for n in map(_number, ("MPI_LOCALRANKID", "SLURM_LOCALID")) if n is not None), self.rank)


# A launcher, its variable for the rank, and its variable for the size. An mpiexec inside a Slurm job
# inherits Slurm's variables, so Slurm's come after.
_SIZED = (
    ("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("a PMI launcher (MPICH's or Intel's mpiexec, or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE"),
    # Only srun sets the step's size. A batch script has SLURM_PROCID and SLURM_NTASKS, yet is one process.
    ("Slurm's srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_UNSIZED = (("a PMIx launcher", "PMIX_RANK"), ("MPICH's mpiexec", "PMI_ID"))


def detect() -> Launch | None:
    found = [
        Launch(launcher, rank, size)
        for launcher, rank_name, size_name in _SIZED
        if (rank := _number(rank_name)) is not None and (size := _number(size_name)) is not None
    ]
    others = [Launch(launcher, rank, None) for launcher, name in _UNSIZED if (rank := _number(name)) is not None]
    # In a shell from `srun --pty`, a launcher's ranks inherit that one task's variables beside their own.
    is_inherited = _number("SLURM_STEP_NUM_TASKS") == 1 and "OMPI_COMM_WORLD_SIZE" not in os.environ
    if is_inherited and not os.environ.get("PMIX_NAMESPACE", "").startswith("slurm.pmix."):
        found = [each for each in found if each.size != 1] + others + found
    return next(iter(found + others), None)


def launcher_rank() -> int:
    """This process's rank according to its launcher, or 0 without one. MPI is not touched."""
    launch = detect()
    return launch.rank if launch else 0


def _number(name: str) -> int | None:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None
