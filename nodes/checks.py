"""Warnings that spare the user a training that cannot work. None of them stops the run."""

import timeit
from contextlib import closing
from dataclasses import replace

import numpy as np

from environments.base import Env
from environments.legged.env import LeggedEnv
from environments.legged.examination import standing
from environments.legged.examination.checks import hidden_figures, unknown_figure_reason, unknown_figures
from environments.legged.stepping.shard import LeggedShard
from environments.physics.parameters import Engine
from environments.physics.simulator import Simulator
from environments.physics.state import Start
from environments.tasks import Command, Follow, Task, walk
from models.actor import Actor
from runtime import console
from runtime.learning import evaluation
from runtime.pipeline.context import Context

_STAND_SECONDS = 1.5
_TEACHER_EPISODES = 10
_MOST_ENDED = 0.25  # of a teacher's episodes, by any one termination
_MOST_ERROR = 0.7  # of the speed error of standing still


def warn_if_it_cannot_stand(env: LeggedEnv) -> None:
    """With its own load and motors, on flat ground and undisturbed. A biped needs its controller for that."""
    if (robot := env.robot).is_biped:
        return
    engine: Engine = "pybullet" if env.engine == "pybullet" else "mujoco"  # the trainer should compile no engine
    calm = replace(env.physics, push=0.0, force_x=0.0, force_y=0.0, slope=0.0, roughness=0.0)
    with closing(
        Simulator(robot, engine, 1, np.random.default_rng(0), control_rate=env.spaces.control_rate)
    ) as simulator:
        simulator.reset(np.arange(1), Start(robot.default_pose[None], np.zeros((1, 3)), np.zeros((1, 3))), [calm])
        has_clip = isinstance(env.interface.chosen, Follow)  # which does not stand still
        task = walk(robot) if has_clip else env.built_task
        stands, report = standing.stand(simulator, robot, task, _STAND_SECONDS)
    if not stands:
        console.warn(
            f"{robot.name} cannot stand in {engine}, so training is likely to fail. It should be "
            f"{robot.height:.3f} m high; {report}. {standing.ADVICE}"
        )


def warn_of_untraced_terms(env: LeggedEnv) -> None:
    """With what they cost, as measured beside the same task without its own terms."""
    if env.engine != "compiled":
        return
    with closing(LeggedShard(env, 1, np.random.default_rng(0), evaluation=True)) as shard:
        shard.reset(np.arange(1))
        reasons = shard.untraceable()
    if reasons:
        bare = replace(
            env.built_task, rewards={}, terminations={}, observations={}, metrics={}, sensors={}, variables={}
        )
        without = replace(env, spaces=replace(env.spaces, groups={}))
        slowing = _step_seconds(env, None) / _step_seconds(without, bare)
        listed = "; ".join(f"{name}, since {reason}" for name, reason in reasons.items())
        console.warn(
            f"the task runs in NumPy, so a step takes about {slowing:.1f} times as long as a compiled one. "
            f"What cannot be compiled is {listed}. docs/tasks.md says what can."
        )


def _step_seconds(env: LeggedEnv, task: Task | None) -> float:
    with closing(LeggedShard(env, env.shard_size, np.random.default_rng(0), False, task)) as shard:
        shard.reset(np.arange(env.shard_size))
        actions = np.zeros((env.shard_size, env.spaces.actions.size), np.float32)
        return min(timeit.repeat(lambda: shard.step(actions), number=1, repeat=6))


def warn_of_unknown_marks(env: LeggedEnv) -> None:
    whole = env.built_task
    for task in (whole, *map(whole.in_trial, whole.disturbances | whole.trials)):
        for figure in unknown_figures(task):
            console.warn(f"no export can be ready: {unknown_figure_reason(figure)}")
        for figure in hidden_figures(task):
            console.warn(
                f"the task's {figure} is held to the mark on the examination's own. Rename it, unless you mean that."
            )


def warn_if_it_has_not_learnt(context: Context, teacher: Actor, env: Env) -> None:
    """Play a few episodes at nominal physics. Only robots are tried: other environments have no yardstick."""
    if not isinstance(env, LeggedEnv):
        return
    figures = evaluation.evaluate(context, teacher, env.nominal(), _TEACHER_EPISODES)
    if faults := teacher_faults(env.built_task, figures):
        console.warn(
            f"{context.name}: the teacher has not learnt, and its student will do no better: {', and '.join(faults)}. "
            "Train it for more steps, or check the robot and its gains with `trotline robot check`."
        )


def teacher_faults(task: Task, figures: dict[str, float]) -> list[str]:
    faults = [
        f"its {name} rate is {rate:.0%}"
        for name in task.terminations
        if (rate := figures[f"{name}_rate"]) > _MOST_ENDED
    ]
    still = still_speed_error(task.command)
    if still and (error := figures.get("speed_error", 0.0)) > _MOST_ERROR * still:
        faults.append(f"its speed error is {error:.2f} m/s, where standing still gives {still:.2f} m/s")
    return faults


def still_speed_error(command: Command) -> float:
    """The mean length of a random planar command, in m/s: 0 for a task that asks for no speed."""
    shares = (np.arange(100) + 0.5) / 100
    forward, left = (np.interp(shares, (0, 1), command.ranges.get(name, (0, 0))) for name in ("forward", "left"))
    return float(np.hypot(forward[:, None], left).mean())
