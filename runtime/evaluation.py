"""Deterministic episodes on fixed seeds, spread over the workers."""

from dataclasses import replace

import numpy as np

from environments.base import Env, Outcome
from models import forward
from models.actor import Actor
from models.ops import NUMPY
from runtime.context import Context
from runtime.episodes import Episodes
from runtime.jobs import stream
from warehouse.stopwatch import spent

_GROUP = 10  # episodes in one world. Fixed, so that the result does not depend on the number of workers


def evaluate(context: Context, actor: Actor, env: Env, episodes: int, deal: int = 0) -> dict[str, float]:
    """Every call in one node with one `deal` plays the same episodes, and no other plays them."""
    actor.columns(env.spaces)
    groups = [(deal * episodes + first, min(_GROUP, episodes - first)) for first in range(0, episodes, _GROUP)]
    shared = {"actor": replace(actor, critic=None), "env": env, "seed": context.seed, "node": context.name}

    def show(done: int) -> None:
        context.show(f"evaluating, {min(done * _GROUP, episodes)}/{episodes} episodes")

    outcomes = [outcome for group in context.crew().map(play, groups, shared, show) for outcome in group]
    figures = env.summarize(outcomes)
    return {
        "mean_return": figures.pop("return"),
        "return_std": float(np.std([outcome["return"] for outcome in outcomes])),
        "mean_length": figures.pop("length"),
        **figures,
        "episodes": len(outcomes),
        "env_steps": round(sum(outcome["length"] for outcome in outcomes)),
    }


def play(group: tuple[int, int], actor: Actor, env: Env, seed: int, node: str) -> list[Outcome]:
    """The first episode of each row, and no later one: counting those would favour short episodes."""
    first, count = group
    episodes = Episodes(env, count, stream(seed, node, "evaluation", first), evaluation=True)
    columns, state, run = actor.columns(env.spaces), actor.start(count), forward.of(actor)
    outcomes: dict[int, Outcome] = {}
    try:
        while len(outcomes) < count:
            with spent("inference"):
                head, state = run(episodes.observation[:, columns], state)
            outcomes = episodes.step(actor.actions.decode(NUMPY, head))[1] | outcomes
    finally:
        episodes.shard.close()
    return [outcomes[row] for row in range(count)]
