"""What more cores would give `robust` in the compiled engine, from what this machine can show. Keep it quiet.

First it times the update by the clock, alone on the machine, with two threads and with two learners.
Then it runs each number of learners with a worker for every shard, and takes each rank's CPU time. If every rank had a
core, the busiest would set the pace. That is the model. It leaves out the learners' waits for each other.
"""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import runs

from runtime.learning.on_policy import Sizes, for_learners
from runtime.ranks import RankLayout

ROBUST = Sizes(512, 1024)


@contextmanager
def training(folder: Path, ranks: int, settings: dict[str, Any]) -> Iterator[None]:
    """Inside, the run is past its start."""
    settings = settings | {"train_ppo.eval_interval": 0, "train_ppo.steps": 8_000_000}
    job = subprocess.Popen(runs.command(folder, ranks, "robust", 0, settings), stdout=subprocess.DEVNULL)
    try:
        while runs.node(runs.summary(folder)).get("env_steps", 0) < 50_000:
            assert job.poll() is None, "the job ended early"
            time.sleep(0.2)
        yield
    finally:
        (folder / "inbox").mkdir(parents=True, exist_ok=True)
        (folder / "inbox/stop").touch()
        job.wait()


def sample(folder: Path) -> dict[str, float]:
    """As the next summary comes: its steps, the trainer's seconds in updates, and each rank's CPU seconds."""
    before = runs.summary(folder)["updated"]
    while (summary := runs.summary(folder))["updated"] == before:
        time.sleep(0.02)
    seconds = {
        f"{each['role']} {each['rank']}": sum(psutil.Process(each["pid"]).cpu_times()[:2]) for each in summary["ranks"]
    }
    updating = sum(summary["ranks"][0]["seconds"].get(kind, 0) for kind in ("update", "waiting"))
    working = max(
        sum(each["seconds"].get(kind, 0) for kind in ("physics", "task", "inference", "other"))
        for each in summary["ranks"]
        if each["role"] == "worker"
    )
    return {
        "steps": runs.node(summary)["env_steps"],
        "clock": summary["updated"],
        "update": updating - working,
    } | seconds


def per_step(folder: Path, ranks: int, settings: dict[str, Any], seconds: float) -> dict[str, float]:
    """Each of `sample`'s times, in µs for one step of the batch."""
    with training(folder, ranks, settings):
        first = sample(folder)
        time.sleep(seconds)
        last = sample(folder)
    return {name: 1e6 * (last[name] - first[name]) / (last["steps"] - first["steps"]) for name in first}


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--learners", type=int, nargs="+", default=[1, 2, 4, 7])
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    folder = options.results / f"cores-{time.time_ns()}"
    in_turn = {"train_ppo.collection": "sequential", "train_ppo.shard_size": 512}
    for label, ranks, more in (
        ("1 thread", 3, {}),
        ("2 threads", 3, {"--threads": 2}),
        ("2 learners", 4, {"--learners": 2}),
    ):
        found = per_step(folder / label.replace(" ", "_"), ranks, in_turn | more, options.seconds)
        runs.show(label, {"update_us_a_step": found["update"]})
    for learners in options.learners:
        workers = ROBUST.rollout_per_epoch // for_learners(ROBUST, learners).shard_size
        layout = RankLayout(1 + learners + workers, learners)
        found = per_step(folder / str(learners), layout.ranks, {"--learners": learners}, options.seconds)
        roles = dict.fromkeys(layout.role(rank)[0] for rank in range(layout.ranks))
        busiest = {role: max(found[name] for name in found if name.startswith(role)) for role in roles}
        rates = {"measured": round(1e6 / found["clock"]), "modelled": round(1e6 / max(busiest.values()))}
        runs.show(
            f"-n {layout.ranks} --learners {learners}", {f"{role}_us": us for role, us in busiest.items()} | rates
        )


if __name__ == "__main__":
    main()
