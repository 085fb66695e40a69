"""Trotline beside Stable-Baselines3 and beside the bare engines: those cases of `bench.py`, and their table."""

import bisect
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import physics_limit
import runs
from measurements import CORES, Measurements, machine, rate, run_peer

from runtime.learning.evaluation import play
from runtime.storage.experiment import Experiment
from runtime.storage.policy_lookup import read_actor
from runtime.storage.policy_store import PolicyStore
from runtime.storage.tensorboard_log import read_events

SCRIPT = Path(__file__).with_name("peer.py")
GOOD_ERROR = 0.10  # m/s

ANT = {"env": "AntBulletEnv-v0", "steps": 106_496} | {
    f"train_ppo.{name}": value
    for name, value in {
        "rollout_per_epoch": 16, "rollout_len": 512, "train_step_per_epoch": 20, "minibatch_size": 128,
        "learning_rate": 3e-5, "schedule": "constant", "clip": 0.4, "eval_interval": 0,
    }.items()
}  # fmt: skip
SAC_STEPS = {"sac": 8000, "sac256": 3000}
# The peer's set-ups: the kind of vector environment, its size, and PyTorch's threads.
SETUPS = {
    "walk": [
        ("in-process", 8, 1),
        ("subprocess", CORES, 1),
        ("subprocess", 4 * CORES, 1),
        ("subprocess", 4 * CORES, CORES),
    ],
    "ant": [("in-process", 16, CORES), ("subprocess", 16, 1), ("subprocess", 16, CORES)],
    "sac": [("in-process", 4, 1), ("in-process", 4, CORES)],
    "sac256": [("in-process", 4, 1), ("in-process", 4, CORES)],
}
TRIAL_STEPS = {"walk": 4096, "ant": 8192, "sac": 1300, "sac256": 1200}


class Bench:
    def __init__(self, kept: Measurements, options: Any) -> None:
        self.kept, self.once, self._options = kept, kept.once, options

    def peer(self, case: str, setup: Sequence, seed: int, steps: int, **more: Any) -> dict[str, Any]:
        asked = dict(zip(("kind", "count", "threads"), setup, strict=True)) | {
            "case": case,
            "seed": seed,
            "steps": steps,
        }
        began = time.time()
        found = run_peer(self._options.peer, SCRIPT, asked | more)
        self.kept["versions"] = found["versions"]
        marks = [mark for mark in found["marks"] if mark[1] >= 1000 * case.startswith("sac")]
        return {"rate": rate(marks), "seconds": time.time() - began, "marks": [(t - began, n) for t, n in marks]}

    def best_setup(self, case: str) -> Sequence:
        def trial(setup: Sequence) -> float:
            name = "-".join(map(str, (case, "trial", *setup)))
            return self.once(name, lambda _: {"rate": self.peer(case, setup, 0, TRIAL_STEPS[case])["rate"]})["rate"]

        self.kept[f"{case}-setup"] = max(SETUPS[case], key=trial)
        return self.kept[f"{case}-setup"]

    def ours(self, folder: Path, pipeline: str, seed: int, settings: dict[str, Any], node: str) -> dict[str, Any]:
        """The rate runs from the first update to the last, and `seconds` over the whole command."""
        began = time.time()
        runs.train(folder, self._options.ranks, pipeline, seed, {"evaluate.episodes": 1} | settings)
        seconds, events = time.time() - began, read_events(folder / "tensorboard" / node)
        updates = [e for e in events if any(each.tag.endswith("_loss") for each in e.summary.value)]
        return {"rate": rate([(each.wall_time, each.step) for each in updates]), "seconds": seconds, "began": began}

    def our_walk(self, folder: Path, engine: str, seed: int) -> dict[str, Any]:
        kept = {"train_ppo.model_save_interval": 3, "train_ppo.keep_sample": 1000, "evaluate.episodes": 100}
        limits = [physics_limit.limit(engine, 2, CORES)]
        found = self.ours(folder, "walk", seed, {"engine": engine, **kept}, "train_ppo")
        limits.append(physics_limit.limit(engine, 2, CORES))
        store = PolicyStore(Experiment(folder.parent, folder.name))
        policies = [(p.created - found["began"], p.env_steps, read_actor(store.file(p))) for p in store.policies()]
        good = first_good(policies[: len(policies) // 2], runs.stored(folder, "quadruped"))
        return found | good | {"limit": statistics.mean(limits)} | runs.summary(folder)["result"]

    def peer_walk(self, folder: Path, setup: Sequence, seed: int, ours: Path, seconds: float) -> dict[str, Any]:
        found = self.peer("walk", setup, seed, 0, deadline=time.time() + seconds, folder=str(folder))
        blank, policies = runs.stored(ours, "simple_actor"), []
        for at, steps in found.pop("marks"):
            arrays = dict(np.load(folder / f"{steps}.npz"))
            normalizer = replace(
                blank.normalizer, mean=arrays.pop("mean"), variance=arrays.pop("variance"), min_std=1e-4
            )
            policies.append((at, steps, replace(blank, weights=arrays, normalizer=normalizer)))
        return found | first_good(policies, runs.stored(ours, "quadruped"))

    def walk(self, seed: int) -> None:
        setup, name = self.best_setup("walk"), f"walk-pybullet-{seed}"
        good = self.once(name, lambda folder: self.our_walk(folder, "pybullet", seed))["good_seconds"]
        ours, seconds = self._options.results / name, self._options.patience * good
        self.once(f"walk-peer-{seed}", lambda folder: self.peer_walk(folder, setup, seed, ours, seconds))
        self.once(f"walk-shard-{seed}", lambda _: {"rate": self.peer("walk", ("shard", 32, 1), seed, 16_384)["rate"]})
        self.once(f"walk-mujoco-{seed}", lambda folder: self.our_walk(folder, "mujoco", seed))

    def ant(self, seed: int) -> None:
        setup = self.best_setup("ant")
        self.once(f"ant-{seed}", lambda folder: self.ours(folder, "gym", seed, ANT, "train_ppo"))
        self.once(f"ant-peer-{seed}", lambda _: self.peer("ant", setup, seed, 98_304) | {"marks": None})

    def sac(self, seed: int, case: str = "sac") -> None:
        setup, steps, (width, batch) = (
            self.best_setup(case),
            SAC_STEPS[case],
            (64, 128) if case == "sac" else (256, 256),
        )
        own = {"critic_hidden": (width,) * 2, "minibatch_size": batch, "learning_rate": 1e-3, "final_rate_share": 1}
        own |= {"tau": 0.005, "n_step": 1, "layer_norm": False, "eval_interval": 0}
        settings = {"env": "Pendulum-v1", "algo": "sac", "steps": steps, "simple_actor.hidden": (width,) * 2}
        settings |= {f"train_offpolicy.{name}": value for name, value in own.items()}
        settings["--threads"] = CORES if case == "sac256" else 1
        self.once(f"{case}-{seed}", lambda folder: self.ours(folder, "gym", seed, settings, "train_offpolicy"))
        self.once(f"{case}-peer-{seed}", lambda _: self.peer(case, setup, seed, steps) | {"marks": None})

    def sac256(self, seed: int) -> None:
        self.sac(seed, "sac256")


def first_good(policies: Sequence[tuple], env: Any) -> dict[str, Any]:
    """By bisection over (seconds, steps, actor), on ten fixed episodes. If none is good, the last is a lower bound."""

    def error(policy: tuple) -> float:
        figures = env.summarize(play((0, 10), policy[2], env, 0, "bench"))
        return figures.get("speed_error", np.inf) if figures["fall_rate"] <= 0.1 else np.inf

    last = error(policies[-1])
    at = bisect.bisect(policies[:-1], False, key=lambda each: error(each) < GOOD_ERROR) if last < GOOD_ERROR else -1
    return {"good_seconds": policies[at][0], "good_steps": policies[at][1], "is_good": at >= 0, "last_error": last}


def table(kept: dict[str, Any]) -> str:
    def series(name: str, figure: str) -> list[float]:
        return [kept[f"{name}-{seed}"][figure] for seed in range(100) if f"{name}-{seed}" in kept]

    def cell(values: Sequence[float], form: str = ",.0f") -> str:
        low, middle, high = (format(each, form) for each in (min(values), statistics.median(values), max(values)))
        return f"{middle} ({low}–{high})" if len(values) > 1 else middle

    bound = "" if all(series("walk-peer", "is_good")) else "over "
    rows = [
        ("A1 in PyBullet, steps/s", "walk-pybullet", "rate", "walk-peer", "rate", "SB3"),
        ("The same, with SB3 on our batched simulator", "walk-pybullet", "rate", "walk-shard", "rate", "SB3"),
        ("The same, beside the engine alone", "walk-pybullet", "rate", "walk-pybullet", "limit", "PyBullet"),
        ("A1 in MuJoCo, steps/s", "walk-mujoco", "rate", "walk-mujoco", "limit", "MuJoCo"),
        (
            "Seconds to 0.10 m/s in PyBullet",
            "walk-pybullet",
            "good_seconds",
            "walk-peer",
            "good_seconds",
            f"SB3 {bound}",
        ),
        ("Seconds to 0.10 m/s in MuJoCo", "walk-mujoco", "good_seconds", "", "", ""),
        ("AntBulletEnv-v0, steps/s", "ant", "rate", "ant-peer", "rate", "SB3"),
        ("SAC, 64 × 64: seconds for 8,000 steps", "sac", "seconds", "sac-peer", "seconds", "SB3"),
        ("SAC, 64 × 64: steps/s", "sac", "rate", "sac-peer", "rate", "SB3"),
        ("SAC, 256 × 256: steps/s", "sac256", "rate", "sac256-peer", "rate", "SB3"),
    ]
    lines = ["| | Pairs | Trotline | Beside | Ratio |", "|---|---|---|---|---|"]
    for label, name, figure, other, theirs, who in rows:
        if (ours := series(name, figure)) and ((beside := series(other, theirs)) or not other):
            ratios = [one / two for one, two in zip(ours, beside, strict=False)]
            compared = (
                f"{who.strip()} {cell(beside)} | {'under ' * ('over' in who)}{cell(ratios, '.2f')}" if other else "|"
            )
            lines.append(f"| {label} | {len(ours)} | {cell(ours)} | {compared} |")
    setups = "; ".join(
        "{}: {}, {} environments, {} thread(s)".format(case, *kept[f"{case}-setup"])
        for case in SETUPS
        if f"{case}-setup" in kept
    )
    footer = f"Medians, with the range. {machine(kept['versions'])}."
    return "\n".join([*lines, "", footer, "", f"SB3's best set-ups were {setups}."])
