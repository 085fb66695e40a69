"""The training settings whose best values depend on the robot and on the actor. Any that you give take their place."""

from typing import Any

from environments.base import Env
from environments.legged.env import LeggedEnv
from models.actor import Actor
from runtime.learning.devices import has_gpu

# A stumble takes most of a second to become a fall. A new actor learns to walk sooner with a shorter horizon.
FINE_TUNING: dict[str, Any] = {"learning_rate": 3e-4, "gamma": 0.97, "gae_lambda": 0.8}
ON_GPU = (256, 128)  # hidden layers, which cost little there


def for_actors(env: Env, **_: Any) -> dict[str, Any]:
    return {"hidden": ON_GPU} if has_gpu(env) else {}


def for_ppo(actor: Actor, env: Env, **_: Any) -> dict[str, Any]:
    if not isinstance(env, LeggedEnv):
        return {}
    critic = {"critic_hidden": ON_GPU} if has_gpu(env) else {}
    return for_robots(env) | critic | (fine_tuning(env) if actor.env_steps else horizon(env))


def for_robots(env: Env, **_: Any) -> dict[str, Any]:
    return {"optimiser": "muon", **_for_randomization(env)} if isinstance(env, LeggedEnv) else {}


def _for_randomization(env: Env) -> dict[str, Any]:
    """Independent draws almost never give the nominal robot or a worn one, so some episodes are drawn near each."""
    if not env.randomization:
        return {}
    is_adaptive = any(each.adaptive for each in env.randomization.parameters.values())
    return {"adr_calm_prob": 0.2, "adr_harsh_prob": 0.2 if is_adaptive else 0.3}


def horizon(env: Env) -> dict[str, Any]:
    """A biped falls some steps after it misplaces a foot, so it needs a longer horizon."""
    return {"gamma": 0.98, "gae_lambda": 0.9} if env.needs_balance else {}


def fine_tuning(env: Env) -> dict[str, Any]:
    return FINE_TUNING | ({"gamma": 0.99, "gae_lambda": 0.9} if env.needs_balance else {})
