"""Teach a quadruped to get up from its side or its back."""

import nodes
from environments.skills import get_up
from pipelines.shared import Gain, for_device, until_ready


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, task=get_up, calibration=calibration, kp=kp, kd=kd, adr="fixed")
    budget = for_device(env, 12_000_000) if steps is None else steps
    actor = nodes.simple_actor(env, blindfold=True, init_log_std=0.2)
    # With fewer and larger updates, it often never finds how to roll off its back.
    sizes = {} if nodes.has_gpu(env) else {"rollout_per_epoch": 1024, "shard_size": 128, "minibatch_size": 1024}
    ppo = {"gamma": 0.98, "gae_lambda": 0.93, "entropy": 0.001, "final_entropy": 0.0, "eval_interval": 400, **sizes}
    actor = until_ready(nodes.train_ppo(actor, env, steps=budget, **ppo), env, budget, steps is not None, **ppo)
    nodes.export(actor, env)
    return {"stand_rate": nodes.evaluate(actor, env, randomized=False)["stands"]}
