"""Training speed beside the physics limit, and what the ranks cost. Run it on a quiet machine.

Each round measures the limit, trains `walk` with its default settings, and measures the limit again. The rate is
of a whole evaluation period, so it holds the updates, the evaluator and the checkpoints, but not the start-up.
"""

import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import physics_limit
import psutil
import runs

from environments.physics.parameters import ENGINES, Engine
from runtime.curves import read_events
from runtime.learner import LearnerSettings
from runtime.on_policy import BATCH_STEPS

PERIOD = LearnerSettings().eval_interval * BATCH_STEPS
FIRST = 10 * BATCH_STEPS


def watch(folder: Path, job: subprocess.Popen, until: int) -> dict[str, object]:
    """Samples the ranks from FIRST steps on, and stops the job at `until`."""
    first: dict[int, tuple[float, float]] = {}
    share, memory, tensorflow = {}, {}, set()
    while (steps := runs.node(run := runs.summary(folder)).get("env_steps", 0)) < until:
        assert job.poll() is None, "the job ended early"
        for rank in run["ranks"][1:] if steps >= FIRST else ():
            with suppress(psutil.Error):
                process, number = psutil.Process(rank["pid"]), rank["rank"]
                now, used = time.monotonic(), sum(process.cpu_times()[:2])
                then, before = first.setdefault(number, (now, used))
                share[number] = (used - before) / max(now - then, 1e-9)
                status = Path(f"/proc/{process.pid}/status").read_text()
                memory[number] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
                if "tensorflow" in Path(f"/proc/{process.pid}/maps").read_text():
                    tensorflow.add(number)
        time.sleep(1)
    job.terminate()
    job.wait()
    cpu = " ".join(f"{100 * share[rank]:.1f}" for rank in sorted(share))
    return {
        "cpu_percent_from_rank_1": cpu,
        "largest_worker_MB": max(memory.values()),
        "with_tensorflow": sorted(tensorflow),
    }


def measure(engine: Engine, ranks: int, settings: dict[str, object], steps: int = PERIOD) -> tuple[float, dict]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "speed")
        job = subprocess.Popen(
            runs.command(folder, ranks, "walk", 0, {"engine": engine, **settings}), stdout=subprocess.DEVNULL
        )
        costs = watch(folder, job, FIRST + steps)
        times = {event.step: event.wall_time for event in read_events(folder / "tensorboard/train_ppo")}
    return steps / (times[FIRST + steps] - times[FIRST]), costs


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rates: dict[Engine, list[float]] = {engine: [] for engine in ENGINES}
    shares: dict[Engine, list[float]] = {engine: [] for engine in ENGINES}
    for _ in range(options.rounds):
        for engine in ENGINES:
            before = physics_limit.limit(engine, seconds=2)
            rate, costs = measure(engine, options.ranks, {})
            limit = (before + physics_limit.limit(engine, seconds=2)) / 2
            rates[engine].append(rate)
            shares[engine].append(rate / limit)
            runs.show(engine, {"steps/s": round(rate), "limit": round(limit), "share": rate / limit, **costs})
    medians = {engine: statistics.median(rates[engine]) for engine in ENGINES}
    for engine in ENGINES:
        runs.show(f"{engine}, median", {"steps/s": round(medians[engine]), "share": statistics.median(shares[engine])})
    runs.show("mujoco over pybullet", {"ratio": medians["mujoco"] / medians["pybullet"]})
    _, costs = measure(
        "mujoco", 5, {"train_ppo.rollout_per_epoch": 64}, steps=5 * PERIOD // 2 // BATCH_STEPS * BATCH_STEPS
    )
    runs.show("with a worker that has no shard (rank 4)", costs)


if __name__ == "__main__":
    main()
