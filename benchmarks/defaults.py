"""The built-in pipelines at their defaults, on the A1: their speed, and their exports' quality. Keep the machine quiet.

python benchmarks/defaults.py [--cases engine walk robust sim2real] [--seeds 4 5 6]

engine: the compiled engine's steps/s beside the MuJoCo back end's, on one core.
The others are timed as whole commands, with their reports. `sim2real` is what `make train` runs.
"""

import os
import shutil
import statistics
import time
from pathlib import Path

import physics_limit
import runs
from deployed import drive_everywhere
from measurements import rate

from environments.legged.examination.hard import hard
from environments.physics.parameters import Physics
from environments.robots.load import load_robot
from runtime.storage.tensorboard_log import read_events

CASES = ("engine", "walk", "robust", "sim2real")


def engine() -> None:
    for label, physics in (("nominal", Physics()), ("randomised", physics_limit.RANDOMISED)):
        pairs = [
            [physics_limit.simulator_rate(each, 1.0, physics) for each in ("compiled", "mujoco")] for _ in range(3)
        ]
        ours, theirs = (round(statistics.median(column)) for column in zip(*pairs, strict=True))
        runs.show(label, {"compiled": ours, "mujoco": theirs, "ratios": [round(a / b, 1) for a, b in pairs]})


def train(folder: Path, ranks: int, pipeline: str, seed: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    began = time.time()
    summary = runs.train(folder, ranks, pipeline, seed, {})
    seconds = round(time.time() - began)
    events = read_events(folder / "tensorboard" / ("train_ppo" if pipeline == "walk" else "fine_tune"))
    updates = [(e.wall_time, e.step) for e in events if any("_loss" in each.tag for each in e.summary.value)]
    found = {"seconds": seconds, "steps_per_second": round(rate(updates)), "ready": summary["verdict"]["ready"]}
    runs.show(folder.name, found | summary["result"])


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6])
    options = parser.parse_args()
    os.environ["TROTLINE_REPORT"] = "1"
    a1 = load_robot("a1")
    for case in options.cases:
        if case == "engine":
            engine()
            continue
        settings = {"plain": Physics()} | ({"hard": hard(a1, Physics())} if case == "robust" else {})
        for seed in options.seeds:
            folder = options.results / f"{case}-{seed}"
            train(folder, options.ranks, case, seed)
            if case != "sim2real":  # its own result is of the stand-in that it was fitted to
                drive_everywhere(folder / "export", a1, settings)


if __name__ == "__main__":
    main()
