"""Train a controller with memory under randomisation, fine-tune it, and export it."""

from typing import Any, Literal

import nodes
from environments.tasks import walk_closely
from pipelines.calibrate import Gain

Recipe = Literal["direct", "distilled"]  # PPO alone, or a privileged teacher first

VARIED: dict[str, Any] = {"task": walk_closely, "adr": True, "follow_gains": True}
MEMORY = 32
PRACTICE: dict[str, Any] = {"adr_calm_prob": 0.2, "adr_harsh_prob": 0.2}
PPO: dict[str, Any] = PRACTICE | {"critic_activation": "elu"}
# A stumble takes most of a second to become a fall. PPO's defaults, which learn to walk soonest, see less far ahead.
FINE_TUNING: dict[str, Any] = PPO | {"learning_rate": 3e-4, "gamma": 0.97, "gae_lambda": 0.8}
# A biped's misplaced foot brings it down only some steps later.
BALANCING: dict[str, Any] = {"gamma": 0.98, "gae_lambda": 0.9}
FINE_BALANCING: dict[str, Any] = BALANCING | {"gamma": 0.99}
BIPED_FACTOR = 4  # on the number of steps


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    kp: Gain = None,
    kd: Gain = None,
    recipe: Recipe | None = None,
) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, calibration=calibration, kp=kp, kd=kd, **VARIED)
    if steps is None:
        steps = for_body(env, 8_000_000 if env.steps_are_cheap else 3_000_000)
    first, student = first_controller(env, steps, recipe)
    rest = steps * 70 // 100
    student = nodes.train_ppo(student, env, steps=rest, name="fine_tune", sized_for=steps, **fine_tuning(env))
    nodes.export(student, env)
    walking = nodes.evaluate(student, env, randomized=False)
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in walking},
        "student_return": nodes.evaluate(student, env, name="evaluate_student")["mean_return"],
        "teacher_return": nodes.evaluate(first, env, name="evaluate_teacher")["mean_return"],
    }


def for_body(env: nodes.Env, steps: int) -> int:
    """A quadruped's budget, as this robot needs it."""
    return BIPED_FACTOR * steps if env.needs_balance else steps


def horizon(env: nodes.Env) -> dict[str, Any]:
    return BALANCING if env.needs_balance else {}


def fine_tuning(env: nodes.Env) -> dict[str, Any]:
    return FINE_TUNING | (FINE_BALANCING if env.needs_balance else {})


def first_controller(env: nodes.Env, budget: int, recipe: Recipe | None) -> tuple[nodes.Actor, nodes.Actor]:
    """From 30% of the budget: what PPO trained, and an actor that needs only the robot's sensors. They may be one."""
    student = nodes.lstm_actor(env, blindfold=True, memory=MEMORY)
    settings = PPO | horizon(env) | {"sized_for": budget}
    if recipe is None:
        recipe = "distilled" if env.needs_balance or nodes.has_settings("simple_actor", "distill") else "direct"
    if recipe == "direct":  # its steps stay large, since fine-tuning goes on from it
        student = nodes.train_ppo(student, env, steps=budget * 30 // 100, final_target_kl=0.03, **settings)
        return student, student
    teacher = nodes.train_ppo(nodes.simple_actor(env, latent=16), env, steps=budget * 27 // 100, **settings)
    return teacher, nodes.distill(student, teacher, env, steps=budget * 3 // 100, **PRACTICE)
