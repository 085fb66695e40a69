"""The public API: the nodes that pipelines chain, and the pieces to write your own with."""

from environments.base import Env
from models.actor import Actor
from models.errors import InputError
from nodes.actors import conv_actor, load_actor, lstm_actor, mixture_actor, save_actor, simple_actor
from nodes.envs import gym_env, quadruped
from nodes.results import evaluate, export
from nodes.training import distill, train_ppo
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
    "conv_actor",
    "distill",
    "evaluate",
    "export",
    "gym_env",
    "load_actor",
    "lstm_actor",
    "mixture_actor",
    "node",
    "quadruped",
    "save_actor",
    "simple_actor",
    "train_ppo",
]
