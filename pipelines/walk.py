"""Teach a robot to follow velocity commands from its own sensors, and export the controller."""

import nodes
from pipelines.shared import Gain, for_body, for_device


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, calibration=calibration, kp=kp, kd=kd)
    if steps is None:
        steps = for_device(env, for_body(env, 3_000_000 if env.steps_are_cheap else 1_000_000))
    actor = nodes.simple_actor(env, blindfold=True, hidden=(64, 64))  # with no randomisation, small networks do
    actor = nodes.train_ppo(actor, env, steps=steps, critic_hidden=(64, 64), eval_interval=200)
    nodes.export(actor, env)
    walking = nodes.evaluate(actor, env)
    standing = nodes.evaluate(actor, env, command=(0, 0, 0), name="evaluate_standing")
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate", "power") if name in walking},
        "standing_drift": standing["distance"],
        "standing_lift_offs": standing["lift_offs"],
    }
