"""Teach a quadruped to run, by a curriculum on speed."""

import nodes
from environments.skills import sprint
from pipelines.shared import Gain, adaptive_actor, for_device, more_gradient_steps, until_ready


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, task=sprint, calibration=calibration, kp=kp, kd=kd, adr="fixed")
    budget = for_device(env, 16_000_000) if steps is None else steps
    actor = adaptive_actor(env)
    ppo = {"gamma": 0.97, "gae_lambda": 0.85, "eval_interval": 400} | more_gradient_steps(env)
    actor = until_ready(nodes.train_ppo(actor, env, steps=budget, **ppo), env, budget, steps is not None, **ppo)
    nodes.export(actor, env)
    figures = nodes.evaluate(actor, env, randomized=False, level=1.0)
    running = {name: figures[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in figures}
    return running | {"level": actor.levels["all"]}
