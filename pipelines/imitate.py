"""Teach a robot to follow a motion clip with its whole body."""

from functools import partial
from typing import Any

import nodes
from environments.skills import imitate
from pipelines.shared import Gain, Recipe, for_device, until_ready

# Episodes are short, and at the usual interval most would end before their first push.
VARIED: dict[str, Any] = {"adr": "fixed", "limits": {"push_interval": (1.0, 4.0)}}


def pipeline(
    robot: str = "a1",
    motion: str | None = None,
    fps: float | None = None,
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
    recipe: Recipe | None = None,
) -> dict[str, float]:
    if motion is None:
        raise nodes.InputError("imitate needs a clip: add --set motion=FILE. docs/imitation.md lists the formats.")
    clip = nodes.motion(motion, robot, fps=fps)
    task, motors = partial(imitate, clip=clip), {"calibration": calibration, "kp": kp, "kd": kd}
    env = nodes.quadruped(robot, engine=engine, task=task, drive=clip.joint_names, **VARIED, **motors)
    usual = round((16 if env.needs_balance else 8) * max(clip.seconds / 5, 1) ** 0.6) * 1_000_000
    budget = for_device(env, usual) if steps is None else steps
    ppo: dict[str, Any] = {"gamma": 0.97, "gae_lambda": 0.85, "train_step_per_epoch": 2, "eval_interval": 400}
    actor = nodes.simple_actor(env, blindfold=True, hidden=(128, 128), init_log_std=-1.0)
    if recipe == "distilled":
        teacher = nodes.train_ppo(nodes.simple_actor(env, latent=16), env, steps=budget * 27 // 100, **ppo)
        actor = nodes.distill(actor, teacher, env, steps=budget * 3 // 100)
        actor = nodes.train_ppo(actor, env, steps=budget * 70 // 100, sized_for=budget, name="fine_tune", **ppo)
    else:
        actor = nodes.train_ppo(actor, env, steps=budget, **ppo)
    actor = until_ready(actor, env, budget, steps is not None, **ppo)
    nodes.export(actor, env)
    figures = nodes.evaluate(actor, env, randomized=False)
    return {name: figures[name] for name in ("finished", "body_error", "heading_error")}
