"""Seconds to a good walking controller, for Trotline and for rsl_rl on `mujoco.batch`. `make bench` runs it.

Keep the machine quiet. Each measurement is kept under --results, so a repeated command goes on where it was. At the end
the table in docs/speed.md is rewritten.
"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import runs
from measurements import CORES, Measurements, machine, publish, run_peer
from mujoco_batch import disagreement, walking_env
from time_to_quality import GOOD_ERROR, Checkpoint, time_to_quality

from models.actor import Actor, visible_groups
from models.networks import Mlp
from models.normalizer import Normalizer
from models.spaces import Spaces
from runtime.storage.experiment import Experiment
from runtime.storage.policy_lookup import read_actor
from runtime.storage.policy_store import PolicyStore

SCRIPT = Path(__file__).with_name("rsl_rl_peer.py")
FIRST_SEED = 21  # neither side was tuned on these
TRIAL_STEPS = 50_000
# This is tuned for the same aim as the peer. The defaults aim at the quality at the end of their budget.
QUICK = runs.CODE / "examples" / "quick_walk.py"
OURS = ("defaults", "quick")


def measure_pair(kept: Measurements, options: Any, seed: int) -> None:
    physics = kept.once("rsl_rl-physics", lambda _: {"difference": disagreement()})
    assert physics["difference"] < 1e-6, "mujoco.batch no longer steps our task as our MuJoCo engine does"
    threads = best_threads(kept, options.rsl_rl)
    kept.once(f"rsl_rl-defaults-{seed}", lambda folder: our_run(folder, options.ranks, "walk", seed, 4))
    kept.once(f"rsl_rl-quick-{seed}", lambda folder: our_run(folder, 1, str(QUICK), seed, 4))
    asked = {"seed": seed, "steps": options.rsl_rl_steps, "tuning": {"threads": threads}}
    kept.once(f"rsl_rl-peer-{seed}", lambda folder: peer_run(folder, options.rsl_rl, asked))


def best_threads(kept: Measurements, python: str) -> int:
    """For PyTorch. Unlike the rest of the tuning, this depends on the machine."""

    def trial(threads: int) -> float:
        asked = {"seed": 0, "steps": TRIAL_STEPS, "tuning": {"threads": threads}}
        return kept.once(
            f"rsl_rl-trial-{threads}",
            lambda folder: {"rate": runs.rate(run_peer(python, SCRIPT, asked | {"folder": str(folder)})["marks"])},
        )["rate"]

    return max(sorted({1, min(CORES, 4), CORES}), key=trial)


def our_run(folder: Path, ranks: int, pipeline: str, seed: int, store_every: int) -> dict[str, Any]:
    storing = {"train_ppo.model_save_interval": store_every, "train_ppo.keep_sample": 1000}  # learning is unchanged
    began = time.time()
    runs.train(folder, ranks, pipeline, seed, storing)
    store = PolicyStore(Experiment(folder.parent, folder.name))
    checkpoints = [
        Checkpoint(policy.created - began, policy.env_steps, partial(read_actor, store.file(policy)))
        for policy in store.policies()
    ]
    return judged(checkpoints)


def peer_run(folder: Path, python: str, asked: dict[str, Any]) -> dict[str, Any]:
    spaces = walking_env().spaces
    began = time.time()
    found = run_peer(python, SCRIPT, asked | {"folder": str(folder)})
    checkpoints = [
        Checkpoint(clock - began, steps, partial(peer_actor, folder / f"{steps}.npz", spaces))
        for clock, steps, _ in found["marks"]
    ]
    return judged(checkpoints) | asked["tuning"] | {"versions": found["versions"]}


def judged(checkpoints: list[Checkpoint]) -> dict[str, Any]:
    marks = [(each.seconds, each.steps) for each in checkpoints]
    return time_to_quality(checkpoints, walking_env()) | {
        "first_seconds": marks[0][0],
        "first_steps": marks[0][1],
        "rate": runs.rate(marks),
    }


def peer_actor(file: Path, spaces: Spaces) -> Actor:
    """The network that rsl_rl saved, as an actor of ours that computes the same."""
    weights = dict(np.load(file))
    room = 1024  # our normaliser clips, and rsl_rl's does not: inputs shrink by this, and the first layer grows
    normalizer = Normalizer(weights.pop("mean"), np.square(room * weights.pop("std"), dtype=float))
    weights["layers/0/w"] *= room
    hidden = tuple(weights[f"layers/{number}/b"].size for number in range(len(weights) // 2 - 1))
    return Actor(Mlp(hidden, "elu"), weights, visible_groups(spaces, blindfold=True), spaces.actions, normalizer)


def table(kept: Measurements) -> str:
    seeds = [seed for seed in range(FIRST_SEED, 100) if f"rsl_rl-peer-{seed}" in kept]
    *ours, theirs = sides = [[kept[f"rsl_rl-{side}-{seed}"] for seed in seeds] for side in (*OURS, "peer")]

    def row(label: str, figure: str, form: str, has_ratio: bool = False) -> str:
        def is_bound(run: dict[str, Any]) -> bool:
            return figure.startswith("good") and not run["is_good"]

        def ratio(one: dict[str, Any], two: dict[str, Any]) -> str:
            if is_bound(one) and is_bound(two):
                return "unknown"
            return f"{'over ' * is_bound(one)}{'under ' * is_bound(two)}{one[figure] / two[figure]:.2f}"

        cells = ["; ".join(f"{'over ' * is_bound(r)}{r[figure]:{form}}" for r in side) for side in sides]
        line = f"| {label} | {' | '.join(cells)} |"
        if not has_ratio:
            return line
        ratios = ["; ".join(map(ratio, side, theirs)) for side in ours]
        return f"{line}\n| … as a multiple of rsl_rl's | {' | '.join(ratios)} | |"

    gap = max(run["gap_seconds"] for side in sides for run in side if run["is_good"])
    return "\n".join(
        [
            f"| Seeds {'; '.join(map(str, seeds))} | `walk` | `quick_walk.py` | rsl_rl |",
            "|---|---|---|---|",
            row(f"**Seconds from the command's start to {GOOD_ERROR} m/s**", "good_seconds", ".1f", has_ratio=True),
            row(f"Steps to {GOOD_ERROR} m/s", "good_steps", ","),
            row("Steps/s", "rate", ",.0f", has_ratio=True),
            row("At the end of training: seconds", "last_seconds", ".0f"),
            row("… speed error, m/s", "last_speed_error", ".3f"),
            row("… yaw error, rad/s", "last_yaw_error", ".3f"),
            row("… falls", "last_fall_rate", ".0%"),
            "",
            f"{machine(theirs[0]['versions'])}. PyTorch threads: {theirs[0]['threads']}. "
            f"Times are to within {gap:.1f} s.",
        ]
    )


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--rsl-rl", default=".venv-rsl-rl/bin/python", help="the Python that has rsl_rl")
    parser.add_argument("--rsl-rl-steps", type=int, default=1_500_000, help="how long rsl_rl trains")
    parser.set_defaults(ranks=CORES + 2, results=Path("results/bench"))
    options = parser.parse_args()
    kept = Measurements(options.results)
    for seed in range(FIRST_SEED, FIRST_SEED + options.pairs):
        measure_pair(kept, options, seed)
    publish(table(kept))


if __name__ == "__main__":
    main()
