"""Teach a quadruped to trot, pace, bound and pronk, as its command says."""

import nodes
from environments.skills import change_gaits
from pipelines.shared import Gain, adaptive_actor, for_device, until_ready


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, task=change_gaits, calibration=calibration, kp=kp, kd=kd, adr="fixed")
    budget = for_device(env, 20_000_000) if steps is None else steps
    actor = adaptive_actor(env, hidden=(192, 96))
    ppo = {"gamma": 0.98, "gae_lambda": 0.85, "eval_interval": 400}
    actor = until_ready(nodes.train_ppo(actor, env, steps=budget, **ppo), env, budget, steps is not None, **ppo)
    nodes.export(actor, env)
    figures = nodes.evaluate(actor, env, randomized=False)
    wanted = ("speed_error", "yaw_error", "fall_rate", "footfalls", "height_error")
    return {name: figures[name] for name in wanted if name in figures}
