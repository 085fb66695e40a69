"""Today's code beside the first release, in runs that take turns. Keep the machine quiet.

python benchmarks/beside_release.py [--cases engine walk robust train] [--seeds 3 4 5]

engine: the compiled engine's steps/s beside the MuJoCo back end's, on one core.
walk: steps/s, and seconds to a speed error of 0.10 m/s, beside the release's `walk` in MuJoCo.
robust: the whole command, beside 2M steps of that.
train: `make train`, with its report, beside the release's.
The release's two long runs are made once, with the first seed. Exported controllers then drive in both other engines.
"""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import physics_limit
import runs
from beside_sb3 import first_good
from deployed import drive_everywhere
from measurements import rate

from environments.legged.examination.hard import hard
from environments.physics.parameters import Physics
from environments.robots.load import load_robot
from runtime.storage.experiment import Experiment
from runtime.storage.policy_lookup import read_actor
from runtime.storage.policy_store import PolicyStore
from runtime.storage.tensorboard_log import read_events

RELEASE = "61e48c5"
A1 = load_robot("a1")
SETTINGS = {"plain": Physics(), "hard": hard(A1, Physics())}


def timed(folder: Path, options: Any, code: Path, pipeline: str, seed: int, settings: dict, report: bool) -> float:
    """Runs it afresh with this code, and returns when it began."""
    shutil.rmtree(folder, ignore_errors=True)
    words = runs.command(folder, options.ranks, pipeline, seed, settings, code / "start_training.py")
    environment = os.environ | {"PYTHONPATH": str(code), "TROTLINE_REPORT": str(int(report))}
    began = time.time()
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    runs.show(folder.name, {"seconds": round(time.time() - began), **runs.summary(folder)["result"]})
    (folder / "console.txt").write_text(done.stdout + done.stderr)
    return began


def engine(options: Any, release: Path) -> None:
    for label, physics in (("nominal", Physics()), ("randomised", physics_limit.RANDOMISED)):
        pairs = [
            [physics_limit.simulator_rate(each, 1.0, physics) for each in ("compiled", "mujoco")] for _ in range(3)
        ]
        ours, theirs = (round(statistics.median(column)) for column in zip(*pairs, strict=True))
        runs.show(label, {"compiled": ours, "mujoco": theirs, "ratios": [round(a / b, 1) for a, b in pairs]})


def walk(options: Any, release: Path) -> None:
    for seed in options.seeds:
        found = []
        for name, code, settings, interval in (
            ("release", release, {"engine": "mujoco"}, 3),
            ("today", runs.CODE, {}, 6),
        ):
            folder = options.results / f"walk-{name}-{seed}"
            stored = {"train_ppo.model_save_interval": interval, "train_ppo.keep_sample": 1000}
            began = timed(folder, options, code, "walk", seed, settings | stored, report=False)
            events = [e for e in read_events(folder / "tensorboard/train_ppo") if e.step]
            updates = [(e.wall_time, e.step) for e in events if any("_loss" in each.tag for each in e.summary.value)]
            store = PolicyStore(Experiment(folder.parent, folder.name))
            policies = [(p.created - began, p.env_steps, read_actor(store.file(p))) for p in store.policies()]
            found.append({"rate": round(rate(updates))} | first_good(policies, runs.stored(folder, "quadruped")))
            runs.show(f"  {name}", found[-1])
        runs.show("  ratios", {name: found[1][name] / found[0][name] for name in ("rate", "good_seconds")})
        drive_everywhere(folder / "export", A1, {"plain": Physics()})


def whole(options: Any, release: Path, pipeline: str, theirs: str, settings: dict, report: bool) -> None:
    for seed in options.seeds:
        timed(options.results / f"{pipeline}-today-{seed}", options, runs.CODE, pipeline, seed, {}, report)
        if seed == options.seeds[0]:
            timed(options.results / f"{pipeline}-beside-{seed}", options, release, theirs, seed, settings, report)
    for seed in options.seeds:
        drive_everywhere(options.results / f"{pipeline}-today-{seed}" / "export", A1, SETTINGS)


def robust(options: Any, release: Path) -> None:
    whole(options, release, "robust", "walk", {"engine": "mujoco", "steps": 2_000_000}, report=False)


def train(options: Any, release: Path) -> None:
    whole(options, release, "sim2real", "sim2real", {}, report=True)


def main() -> None:
    cases = {case.__name__: case for case in (engine, walk, robust, train)}
    parser = runs.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5])
    options = parser.parse_args()
    (release := options.results.resolve() / RELEASE).mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "-C", runs.CODE, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
    for name in options.cases:
        cases[name](options, release)


if __name__ == "__main__":
    main()
