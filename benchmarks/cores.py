"""What more cores give a training in the compiled engine, from what two can show. Keep the machine quiet.

Measured: one worker and two; one worker with the shard that it gets among many; a sum of gradients between two ranks;
and the CPU time of every rank with -n 34.
Modelled: every rank has a core. A sum over N workers costs log2(N) times one over two, as in recursive doubling, and an
update waits for a worker that is a tenth slower than the mean. The trainer and the warehouse work beside them, in
proportion to N, and the slowest of the three sets the pace.
This file is also the pipeline, which is the longer stage of `robust`.
"""

import math
import subprocess
import sys
import time
from pathlib import Path

import psutil
import runs

import nodes
from nodes.defaults import FINE_TUNING
from runtime.storage.tensorboard_log import read_events
from trotline.commands.run import find_launcher

LENGTH = 16
SUMS, WEIGHTS = 11, 45_000  # of an update, and of the two networks
STRAGGLER = 1.1
CASES = ((32, 128), (32, 512), (256, 64))  # workers and their default shard, for budgets of 5M, 40M and 20M steps
SUMMING = f"""
import time, numpy as np
from mpi4py import MPI
part, total = np.ones((2, {WEIGHTS}))
began = time.perf_counter()
for _ in range(2000):
    MPI.COMM_WORLD.Iallreduce(part, total).Wait()
if MPI.COMM_WORLD.rank == 0:
    print((time.perf_counter() - began) / 2000)
"""


def pipeline(shards: int = 2, size: int = 1024, updates: int = 60) -> None:
    env, robots = nodes.quadruped("a1", adr=True), shards * size
    sizes = {"rollout_per_epoch": robots, "shard_size": size, "rollout_len": LENGTH, "minibatch_size": 2 * robots}
    actor = nodes.history_actor(env, blindfold=True)
    nodes.train_ppo(actor, env, epoch_nb=updates, train_step_per_epoch=1, eval_interval=0, **FINE_TUNING | sizes)


def update_seconds(results: Path, workers: int, shards: int, size: int) -> float:
    settings = {"shards": shards, "size": size, "updates": 60 if size > 128 else 200}
    runs.train(folder := results / f"{workers}-{shards}-{size}", workers + 2, __file__, 0, settings)
    return shards * size * LENGTH / runs.training_rate(folder)


def cpu_seconds(folder: Path, workers: int, size: int, seconds: float = 12.0) -> list[float]:
    """Of each rank for an update, over a stretch that is past the start."""
    settings = {"shards": workers, "size": size, "updates": 400}
    job = subprocess.Popen(runs.command(folder, workers + 2, __file__, 0, settings), stdout=subprocess.DEVNULL)
    try:
        while runs.node(run := runs.summary(folder)).get("env_steps", 0) < 3 * workers * size * LENGTH:
            assert job.poll() is None, "the job ended early"
            time.sleep(0.5)
        began, processes = time.time(), [psutil.Process(rank["pid"]) for rank in run["ranks"]]
        before = [sum(each.cpu_times()[:2]) for each in processes]
        time.sleep(seconds)
        shares = [(sum(p.cpu_times()[:2]) - start) / seconds for p, start in zip(processes, before, strict=True)]
    finally:
        (folder / "inbox").mkdir(exist_ok=True)
        (folder / "inbox/stop").touch()
        job.wait()
    events = [each for each in read_events(folder / "tensorboard/train_ppo") if each.wall_time > began and each.step]
    rate = runs.rate([(each.wall_time, each.step) for each in events])
    runs.show(f"-n {workers + 2}, measured", {"steps/s": round(rate)})
    return [share * workers * size * LENGTH / rate for share in shares]


def main() -> None:
    results = runs.parser(__doc__).parse_args().results / f"cores-{time.time_ns()}"
    one, two = (2048 * LENGTH / update_seconds(results, workers, 2, 1024) for workers in (1, 2))
    runs.show("measured steps/s", {"one worker": round(one), "two": round(two), "ratio": two / one})

    trainer, warehouse, *workers = cpu_seconds(results / "many", 32, 128)
    shares = {"trainer": trainer, "warehouse": warehouse, "least of a worker": min(workers), "most": max(workers)}
    runs.show("  CPU ms an update", {name: 1e3 * each for name, each in shares.items()})
    summing = float(subprocess.check_output([find_launcher() or "mpiexec", "-n", "2", sys.executable, "-c", SUMMING]))
    runs.show("a sum between two ranks", {"ms": 1e3 * summing})
    for count, size in CASES:
        alone = update_seconds(results, 1, 1, size)
        runs.show(f"a shard of {size}, measured", {"ms an update": 1e3 * alone})
        paces = {
            "workers": STRAGGLER * alone + SUMS * summing * math.log2(count),
            "trainer": trainer * count / 32,
            "warehouse": warehouse * count / 32,
        }
        rate = count * size * LENGTH / max(paces.values())
        figures = {"steps/s": round(rate), "times one core": rate / one} | {
            f"{k} ms": 1e3 * v for k, v in paces.items()
        }
        unhindered = count * size * LENGTH / paces["workers"] / one
        runs.show(f"  modelled, on {count} cores", figures | {"times one core by the workers alone": unhindered})


if __name__ == "__main__":
    main()
