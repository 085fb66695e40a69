"""Teach a quadruped to walk over stairs, slopes, blocks and rough ground: blind, or with a height scan."""

from typing import Any

import nodes
from environments.skills import climb, climb_with_scan
from pipelines.shared import Gain, adaptive_actor, for_device, more_gradient_steps, until_ready


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
    scan: bool = False,
) -> dict[str, float]:
    task, usual_steps = (climb_with_scan, 32_000_000) if scan else (climb, 24_000_000)
    env = nodes.quadruped(robot, engine=engine, task=task, calibration=calibration, kp=kp, kd=kd, adr="fixed")
    hidden = (192, 96)
    actor = nodes.simple_actor(env, blindfold=True, hidden=hidden) if scan else adaptive_actor(env, hidden=hidden)
    budget = for_device(env, usual_steps) if steps is None else steps
    ppo: dict[str, Any] = {"gamma": 0.98, "gae_lambda": 0.9, "eval_interval": 400}
    if scan:  # with many worn robots, it never reaches the highest steps
        ppo |= more_gradient_steps(env) | {"adr_calm_prob": 0.3, "adr_harsh_prob": 0.0}
    actor = nodes.train_ppo(actor, env, steps=budget, entropy=0.003, final_entropy=0.0, **ppo)
    actor = until_ready(actor, env, budget, steps is not None, **ppo)
    nodes.export(actor, env)
    flat = nodes.evaluate(actor, env, randomized=False, level=0.0)
    walking = {name: flat[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in flat}
    return walking | {f"{kind}_level": level for kind, level in actor.levels.items() if kind != "flat"}


# Public, as a start for a skill of your own: for `quadruped`, and for `train_ppo`.
VARIED = {"adr": "fixed"}
PPO = {"gamma": 0.97, "gae_lambda": 0.85, "eval_interval": 400}
