"""Constraints as Lagrange multipliers on reward terms. The trainer moves them, and each collector applies them."""

import math
from collections.abc import Mapping
from typing import Any

from environments.curriculum import Curriculum, Feedback

PACE = 0.05  # the most that the logarithm of a multiplier moves in an update
LARGEST = 100.0
# Of the rest of the reward, for each constraint. Any dearer, and a policy that cannot yet keep it would rather fall.
MOST_COST = 0.2


def enforced(reward: Any, terms: Mapping[str, Any], multipliers: Mapping[str, Any]) -> Any:
    """The reward to learn from. The environment's own has every multiplier at 1, so that returns stay comparable."""
    return reward + sum((multiplier - 1) * terms[name] for name, multiplier in multipliers.items() if name in terms)


class Multipliers(Curriculum):
    """`limits` is as `Env.constraints` gives it."""

    def __init__(self, limits: Mapping[str, float], earned: Mapping[str, float]) -> None:
        self.limits, self._values = limits, {name: earned.get(name, 1.0) for name in limits}
        self.aims: Mapping[str, float] = {}  # shares of the limits, to train for in their place
        self._used: dict[str, float] = {}

    def report(self, feedback: Feedback) -> None:
        rest = abs(sum(mean for name, mean in feedback.terms.items() if name not in self.limits))
        values, self._used = {}, {}
        for name, limit in self.limits.items():
            cost, before = max(-feedback.terms.get(name, 0.0), 1e-9 * limit), self._values.get(name, 1.0)
            excess = math.log(cost / (limit * self.aims.get(name, 1.0)))
            wanted = before * math.exp(PACE * min(max(2 * excess, -1.0), 1.0))
            values[name], self._used[name] = max(min(wanted, MOST_COST * rest / cost, LARGEST), 1.0), cost / limit
        self._values = values

    def reached(self) -> dict[str, Any]:
        return {"multipliers": self._values}

    def scalars(self) -> dict[str, float]:
        multipliers = {f"constraint/{name}/multiplier": value for name, value in self._values.items()}
        return multipliers | {f"constraint/{name}/share_of_limit": share for name, share in self._used.items()}

    def state(self) -> dict[str, Any]:
        return self._values

    def restore(self, state: Mapping[str, Any]) -> None:
        self._values = dict(state)
