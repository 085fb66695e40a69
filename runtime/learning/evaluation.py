"""Deterministic episodes on fixed seeds, spread over the workers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from environments.base import Env, Step
from environments.outcomes import Outcomes
from models import inference
from models.actor import Actor
from models.backends.ops import NUMPY
from runtime.pipeline.context import Context
from runtime.workers.episodes import Episodes
from runtime.workers.jobs import seeded_rng
from warehouse.stopwatch import spent

# Called before each step, with its actions and the rows that still count. What it returns is then given that step.
Watch = Callable[[Episodes, np.ndarray, np.ndarray], Callable[[Step], None]]


def evaluate(context: Context, actor: Actor, env: Env, episodes: int, deal: int = 0) -> dict[str, float]:
    """Mean metrics over `episodes`. The node and `deal` fix their seeds, so a repeated call plays the same ones."""
    actor.columns(env.spaces)
    shared = {"actor": replace(actor, critic=None), "env": env, "seed": context.seed, "node": context.name}

    def show(done: int) -> None:
        context.show(f"evaluating, {min(done * env.evaluation_size, episodes)}/{episodes} episodes")

    outcomes = Outcomes.joined(context.worker_pool().map(play, groups_of(env, episodes, deal), shared, show))
    return figures_of(env, outcomes) | {"episodes": len(outcomes), "env_steps": round(outcomes.values("length").sum())}


def groups_of(env: Env, episodes: int, deal: int = 0) -> list[tuple[int, int]]:
    """For `play`: the number of each world's first episode, and how many it has."""
    size = env.evaluation_size
    return [(deal * episodes + first, min(size, episodes - first)) for first in range(0, episodes, size)]


def figures_of(env: Env, outcomes: Outcomes) -> dict[str, float]:
    means = env.summarize(outcomes)
    spread = float(outcomes.values("return").std())
    return {"mean_return": means.pop("return"), "return_std": spread, "mean_length": means.pop("length"), **means}


def play(group: tuple[int, int], actor: Actor, env: Env, seed: int, node: str, watch: Watch | None = None) -> Outcomes:
    """One episode from each environment, in that order. Counting later ones would favour short episodes."""
    first, count = group
    episodes = Episodes(env, count, seeded_rng(seed, node, "evaluation", first), evaluation=True)
    columns = actor.columns(env.spaces)
    state = actor.start(count)
    run = inference.of(actor)
    playing = np.ones(count, bool)
    outcomes, rows = [], []
    try:
        while playing.any():
            with spent("inference"):
                head, state = run(episodes.observation[:, columns], state)
            action = actor.actions.decode(NUMPY, head)
            note = watch(episodes, action, playing) if watch else None
            step, ended = episodes.step(action)
            if note:
                note(step)
            if ended:
                outcomes.append(ended.take(playing[step.ended]))
                rows += np.flatnonzero(playing & step.ended).tolist()
                playing &= ~step.ended
    finally:
        episodes.shard.close()
    return Outcomes.joined(outcomes).take(np.argsort(rows))
