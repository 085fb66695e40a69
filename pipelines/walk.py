"""Teach a robot to follow velocity commands from its own sensors, and export the controller."""

from typing import Any

import nodes
from environments.tasks import walk, walk_closely
from pipelines.calibrate import Gain
from pipelines.robust import for_body, horizon

# With many cheap steps the update is the cost, and small networks learn soonest.
MANY_STEPS = 6_000_000
SMALL = (64, 64)
QUICK: dict[str, Any] = {"critic_hidden": SMALL, "critic_activation": "elu", "eval_interval": 200}


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
) -> dict[str, float]:
    quick = engine == "compiled" and nodes.remembered("many_steps", steps is None or steps >= MANY_STEPS)
    task = walk_closely if quick else walk
    env = nodes.quadruped(robot, engine=engine, task=task, calibration=calibration, kp=kp, kd=kd, follow_gains=True)
    quick = quick and env.steps_are_cheap
    if steps is None:
        steps = for_body(env, 9_000_000 if env.steps_are_cheap else 1_000_000)
    actor = nodes.simple_actor(env, blindfold=True, **{"hidden": SMALL} if quick else {})
    actor = nodes.train_ppo(actor, env, steps=steps, **horizon(env), **QUICK if quick else {})
    nodes.export(actor, env)
    walking = nodes.evaluate(actor, env)
    standing = nodes.evaluate(actor, env, command=(0, 0, 0), name="evaluate_standing")
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate", "power") if name in walking},
        "standing_drift": standing["distance"],
        "standing_lift_offs": standing["lift_offs"],
    }
