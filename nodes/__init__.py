"""The public API: the nodes that pipelines chain, and the pieces to write your own with."""

from environments.base import Env
from models.actor import Actor
from models.errors import InputError
from nodes.actors import load_actor, save_actor, simple_actor
from nodes.envs import gym_env, quadruped
from nodes.results import evaluate, export
from nodes.training import train_ppo
from runtime.jobs import Worker
from runtime.node import context, node
from runtime.pulse import alive

__all__ = [
    "Actor",
    "Env",
    "InputError",
    "Worker",
    "alive",
    "context",
    "evaluate",
    "export",
    "gym_env",
    "load_actor",
    "node",
    "quadruped",
    "save_actor",
    "simple_actor",
    "train_ppo",
]
