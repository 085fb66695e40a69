"""When a training first had a good controller, judged afterwards from its checkpoints, whoever trained them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from environments.base import Env
from models.actor import Actor
from runtime.learning.evaluation import play

GOOD_ERROR = 0.05  # m/s
MOST_FALLS = 0.02  # as a share of the episodes
EPISODES = 100
COARSE_STRIDE = 1.15  # the first search tries checkpoints whose times are this factor apart


@dataclass(frozen=True)
class Checkpoint:
    seconds: float  # from the command's start
    steps: int
    load: Callable[[], Actor]


def examine(actor: Actor, env: Env, episodes: int) -> dict[str, float]:
    """With deterministic actions, on the same episodes in every call."""
    figures = env.summarize(play((0, episodes), actor, env, 0, "bench"))
    return {name: figures.get(name, float("inf")) for name in ("speed_error", "yaw_error", "fall_rate")}


def time_to_quality(checkpoints: Sequence[Checkpoint], env: Env, episodes: int = EPISODES) -> dict[str, Any]:
    """Finds a good checkpoint in coarse strides, and then the first good one within the last stride.

    Bisection would not do, since the error does not fall steadily. If none is good, the last is a lower bound.
    """

    @cache
    def figures(number: int) -> dict[str, float]:
        return examine(checkpoints[number].load(), env, episodes)

    def is_good(number: int) -> bool:
        return figures(number)["speed_error"] <= GOOD_ERROR and figures(number)["fall_rate"] <= MOST_FALLS

    tried, last = -1, len(checkpoints) - 1
    for number, checkpoint in enumerate(checkpoints):
        if tried < 0 or number == last or checkpoint.seconds >= COARSE_STRIDE * checkpoints[tried].seconds:
            if is_good(number):
                break
            tried = number
    first = next(filter(is_good, range(tried + 1, number + 1)), last)
    return {
        "is_good": is_good(first),
        "good_seconds": checkpoints[first].seconds,
        "good_steps": checkpoints[first].steps,
        "gap_seconds": checkpoints[first].seconds - checkpoints[max(first - 1, 0)].seconds,
        "last_seconds": checkpoints[last].seconds,
        "last_steps": checkpoints[last].steps,
        **{f"last_{name}": value for name, value in figures(last).items()},
    }
