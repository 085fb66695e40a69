"""A replay buffer together with the update that trains on it: one learner's part of an off-policy node."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.actor import Actor
from models.backends.ops import NUMPY
from models.networks import Weights
from models.spaces import Spaces
from models.training.exchange import Sum
from offpolicy.replay import Replay, Steps
from offpolicy.settings import OffPolicySettings

MOST_ROWS = 65_536  # of minibatches in one compiled call: it bounds their memory, and how stale priorities get


@dataclass(frozen=True)
class UpdateRequest:
    """One batch's worth of gradient steps."""

    actor: Actor  # for its shapes and normalisers
    weights: dict[str, Weights]
    optimiser: dict[str, tuple] | None
    gradient_steps: range  # the steps' numbers
    hyperparameters: dict[str, float]
    seed: int


class ReplayTrainer:
    """Learner `index` of `count` holds the steps of its own environments, and draws its part of each minibatch."""

    def __init__(
        self,
        index: int,
        count: int,
        total: Sum | None,
        spaces: Spaces,
        settings: OffPolicySettings,
        shape: tuple[int, int],
        most_steps: int,
    ) -> None:
        """`shape` is the whole replay's (length, environments), and `most_steps` the most steps of a request."""
        self._index, self._spaces, self._settings = index, spaces, settings
        width = len(np.array_split(range(shape[1]), count)[index])
        self._replay = Replay(shape[0], width, spaces.size, spaces.actions.head_size, settings.priority)
        self._rows = math.ceil(settings.minibatch_size * width / shape[1])
        self._mean = total and (lambda array: total(np.float32(width / shape[1]) * array))
        calls = -(-most_steps * settings.minibatch_size // MOST_ROWS)
        self._steps_per_call = -(-most_steps // calls)
        self._updates: Any = None

    def prepare(self) -> None:
        import offpolicy.update  # noqa: F401

    def add(self, steps: Steps) -> None:
        self._replay.add(steps)

    def contents(self) -> Steps:
        return self._replay.contents()

    def learn(self, request: UpdateRequest) -> tuple[dict[str, Weights], dict[str, tuple] | None, dict[str, float]]:
        """The new weights and optimiser, and the last call's metrics."""
        from offpolicy.update import Updates

        self._updates = self._updates or Updates(request.actor, request.weights, self._settings)
        weights, optimiser, hyperparameters = request.weights, request.optimiser, request.hyperparameters
        metrics: dict[str, float] = {}
        rng, shape = np.random.default_rng([request.seed, self._index]), (self._steps_per_call, self._rows)
        for first in range(0, len(request.gradient_steps), self._steps_per_call):
            gradient_steps = request.gradient_steps[first : first + self._steps_per_call]
            rows, importance = self._replay.draw(shape, hyperparameters["priority_correction"], rng)
            drawn = self._replay.transitions(rows, self._settings.n_step, hyperparameters["gamma"])
            minibatches = self._as_inputs(request.actor, drawn, rng) | {"weight": importance[..., None]}
            weights, optimiser, latest, errors = self._updates(
                weights, optimiser, minibatches, gradient_steps, hyperparameters, self._mean
            )
            self._replay.reprioritise(rows[: len(gradient_steps)][errors >= 0], errors[errors >= 0])
            metrics |= latest
        return weights, optimiser, metrics

    def _as_inputs(self, actor: Actor, drawn: Mapping[str, np.ndarray], rng: np.random.Generator) -> Steps:
        """The replay holds raw observations, so that old steps are seen through today's normalisers."""
        inputs, columns = {name: drawn[name] for name in ("action", "reward", "discount")}, actor.columns(self._spaces)
        for when in ("", "next_"):
            seen = drawn[f"{when}observation"]
            inputs[f"{when}actor_input"] = actor.normalizer(NUMPY, seen.take(columns, axis=-1))
            if actor.critic:
                inputs[f"{when}critic_input"] = actor.critic.normalizer(NUMPY, seen)
                inputs[f"{when}normal"] = rng.standard_normal(drawn["action"].shape, np.float32)
        return inputs
