"""Nodes that train an actor."""

from typing import Any

from environments.base import Env
from models.actor import Actor
from ppo.learner import PPO
from ppo.settings import PPOSettings
from runtime.driver import drive
from runtime.node import context, node


@node(settings=PPOSettings)
def train_ppo(actor: Actor, env: Env, **settings: Any) -> Actor:
    """Train with PPO, and return the actor as it is after the last update. `ppo/settings.py` lists the settings."""
    chosen = PPOSettings(**settings)
    return drive(context(), PPO(context(), actor, env, chosen), env, chosen)
