"""Nodes that train an actor."""

from typing import Any

from distillation.learner import Distillation
from distillation.settings import DistillSettings
from environments.base import Env
from league.learner import League
from league.settings import LeagueSettings
from models.actor import Actor
from nodes import defaults
from nodes.checks import warn_if_it_has_not_learnt
from offpolicy.learner import OffPolicy
from offpolicy.settings import OffPolicySettings
from ppo.learner import PPO
from ppo.settings import PPOSettings
from runtime.learning.driver import drive
from runtime.pipeline.node import context, node


@node(settings=PPOSettings, defaults=defaults.for_ppo)
def train_ppo(actor: Actor, env: Env, **settings: Any) -> Actor:
    """Train with PPO, and return the actor as it is after the last update."""
    chosen = PPOSettings(**settings)
    return drive(context(), PPO(context(), actor, env, chosen), env, chosen)


@node(settings=OffPolicySettings)
def train_offpolicy(actor: Actor, env: Env, **settings: Any) -> Actor:
    """Train from a replay buffer with `algo`: sac, td3, ddpg or dqn. Returns the actor as it is at the end."""
    chosen = OffPolicySettings(**settings)
    return drive(context(), OffPolicy(context(), actor, env, chosen), env, chosen)


@node(settings=LeagueSettings)
def train_league(actor: Actor, env: Env, **settings: Any) -> Actor:
    """Train agents in turn with PPO: in a game against a pool of frozen models, and elsewhere as a population.

    Returns the main agent that leads at the end.
    """
    chosen = LeagueSettings(**settings)
    return drive(context(), League(context(), actor, env, chosen), env, chosen)


@node(settings=DistillSettings, defaults=defaults.for_robots)
def distill(student: Actor, teacher: Actor, env: Env, **settings: Any) -> Actor:
    """Teach the student to act as the teacher would, in the states that the student itself gets into."""
    chosen = DistillSettings(**settings)
    learner = Distillation(context(), student, teacher, env, chosen)
    warn_if_it_has_not_learnt(context(), teacher, env)
    return drive(context(), learner, env, chosen)
