"""Refusing a league that cannot work, before any of it is trained."""

from collections.abc import Mapping
from typing import Any

from environments.base import Env
from environments.games.game import Game
from league.payoffs import rating_library
from league.settings import LeagueSettings
from models.errors import InputError, unknown
from runtime.settings import checked


def check(node: str, env: Env, settings: LeagueSettings, mutable: Mapping[str, Any]) -> None:
    """`mutable` holds the annotations of what may be mutated."""
    s = settings
    if isinstance(env, Game):
        rating_library()
        if s.matchmaking is not None and not any(s.matchmaking.values()):
            raise InputError(f"{node}.matchmaking gives no rule a weight.")
    elif s.main_exploiters or s.league_exploiters or s.matchmaking or s.random_opening:
        raise InputError(f"{node}: exploiters, matchmaking and openings are for games, and there is no opponent here.")
    elif s.population < 2:
        raise InputError(f"{node}: with no opponent a league is a population, so set population to 2 or more.")
    if s.mutate and s.population < 2:
        raise InputError(f"{node}.mutate needs a population of 2 or more.")
    for name, ends in (s.mutate or {}).items():
        if name not in mutable:
            raise unknown("setting", name, mutable, f"in {node}.mutate")
        for end in ends:
            checked(f"{node}.mutate.{name}", end, mutable[name])
    if "learning_rate" in (s.mutate or {}) and s.schedule == "adaptive":
        raise InputError(
            f"{node}: the adaptive schedule would undo a mutated learning_rate. Mutate target_kl, or choose another."
        )


def is_allowed(mutable: Mapping[str, Any], name: str, value: float) -> bool:
    try:
        checked(name, value, mutable[name])
    except InputError:
        return False
    return True
