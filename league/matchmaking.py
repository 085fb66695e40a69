"""Whom a learner plays. Each rule gives weights to opponents, from what is known of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from league.settings import Rule

Weights = dict[str, float]  # by a frozen model's key, or by an agent's name for its model as it is now
RATING_SPREAD = 100.0  # points


@dataclass(frozen=True)
class Field:
    """The pool, as one agent sees it."""

    agent: str
    win_chance: Mapping[str, float]  # the agent's against each frozen model, oldest first
    rating_gap: Mapping[str, float]  # each one's rating, less that of the agent's last frozen model
    nash: Mapping[str, float]
    recent: int


def latest_self(field: Field) -> Weights:
    return {field.agent: 1.0}


def recent(field: Field) -> Weights:
    return dict.fromkeys(list(field.win_chance)[-field.recent :], 1.0)


def pfsp_hard(field: Field) -> Weights:
    """Prioritised fictitious self-play (Vinyals et al. 2019), towards those that it cannot yet beat."""
    return {key: (1 - p) ** 2 for key, p in field.win_chance.items()}


def pfsp_even(field: Field) -> Weights:
    """And towards those of its own strength."""
    return {key: p * (1 - p) for key, p in field.win_chance.items()}


def rated(field: Field) -> Weights:
    return {key: math.exp(-0.5 * (gap / RATING_SPREAD) ** 2) for key, gap in field.rating_gap.items()}


def nash(field: Field) -> Weights:
    return dict(field.nash)


RULES: dict[Rule, Callable[[Field], Weights]] = {
    "self": latest_self, "recent": recent, "pfsp_hard": pfsp_hard, "pfsp_even": pfsp_even, "rated": rated, "nash": nash,
}  # fmt: skip


def mixed(shares: Mapping[Rule, float], field: Field) -> Weights:
    """Chances that sum to 1, in which each rule has its share. A rule that favours nobody takes all alike."""
    chances: Weights = {}
    for rule, share in shares.items():
        weights = RULES[rule](field)
        weights = weights if any(weights.values()) else dict.fromkeys(weights, 1.0)
        scale = share / sum(shares.values()) / sum(weights.values())
        for key, weight in weights.items():
            chances[key] = chances.get(key, 0.0) + scale * weight
    return {key: chance for key, chance in chances.items() if chance}
