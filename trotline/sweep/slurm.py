"""A sweep as a Slurm array."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from runtime.options import Options
from trotline.sweep.local import cores_of, train_command
from trotline.sweep.plan import Member, Sweep

FILE = "sweep.sbatch"

_SCRIPT = """#!/bin/bash
# Written by `trotline sweep`: a task for each run that was unfinished. Give sbatch your own --time and --partition.
#SBATCH --job-name={name}
#SBATCH --array=0-{last}
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task={cores}
#SBATCH --mem={memory}G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

cd {folder} || exit
export HYDRA_BOOTSTRAP=fork HYDRA_RMK=user # a run's ranks share its task

job='' warned=''
trap 'warned=yes; kill -USR1 $job 2>/dev/null' USR1
trap 'kill -USR1 $job 2>/dev/null' TERM

case $SLURM_ARRAY_TASK_ID in
{cases}
*) echo "submit this with sbatch, and no other --array than 0-{last} or a part of it" >&2; exit 2 ;;
esac
job=$!
while kill -0 $job 2>/dev/null; do
    wait $job # returns early at each signal
done
wait $job
status=$?

if [[ $warned && $status == 0 ]]; then # it has saved, shortly before the time limit
    scontrol requeue "$SLURM_ARRAY_JOB_ID"_"$SLURM_ARRAY_TASK_ID"
    exit
fi
flock {lock} {report}
exit $status
"""


def array_script(sweep: Sweep, members: Sequence[Member], options: Options) -> str:
    cases = [
        f"{index}) {shlex.join(train_command(sweep, member, options))} "
        f">>{shlex.quote(str(sweep.folder / f'{member.name}.log'))} 2>&1 & ;;"
        for index, member in enumerate(members)
    ]
    return _SCRIPT.format(
        name=sweep.folder.name,
        last=len(members) - 1,
        cores=cores_of(sweep.ranks),
        memory=3 + sweep.ranks // 2,
        folder=shlex.quote(str(Path.cwd())),
        cases="\n".join(cases),
        lock=shlex.quote(str(sweep.folder.absolute() / ".report-lock")),
        report=shlex.join([sys.executable, "-P", "-m", "trotline", "report", str(sweep.folder.absolute())]),
    )
