"""Pipelines for the ranks that work together, with ways to make one of them fail."""

import os
import signal
import time
from pathlib import Path

import replayed

import nodes
from runtime.workers import inference_server
from warehouse.transport.allreduce import Group


def failing(function):
    def call(*arguments, **options):
        if Path("fail").exists() and os.environ["PMI_RANK"] != "0":
            raise RuntimeError("a planted fault")
        return function(*arguments, **options)

    return call


def sum_until_a_mishap(self, array, on_wait, usual=Group.sum):
    """Rank 3 dies or hangs where a gradient is due, while the others are in the sum."""
    if os.environ["PMI_RANK"] == "3" and array.size > 100:
        if Path("die").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        if Path("hang").exists():
            time.sleep(600)
    return usual(self, array, on_wait)


Group.sum, inference_server.Models.answer = failing(sum_until_a_mishap), failing(inference_server.Models.answer)


@nodes.node
def hear_every_rank():
    """Times reach the trainer with heartbeats, and a quick run may end before any has come."""
    here = nodes.context()
    while not (here.run.ranks and all(sum(rank["seconds"].values()) for rank in here.run.ranks)):
        here.show("waiting")
        time.sleep(0.05)


def pipeline(epochs: int = 2, batches: int = 0):
    env = nodes.gym_env("replayed:Aim-v0")
    settings = {"rollout_per_epoch": 16, "rollout_len": 8, "minibatch_size": 42, "sequence_len": 2, "eval_interval": 0}
    if batches:
        quick = replayed.QUICK | {"epoch_nb": batches, "save_replay": True, "updates_per_step": 0.25, "priority": 0.5}
        actor = nodes.train_offpolicy(nodes.simple_actor(env, hidden=(16,)), env, **quick | {"rollout_per_epoch": 3})
    else:
        actor = nodes.lstm_actor(env, memory=4, latent=2, hidden=(8,))
        actor = nodes.train_ppo(actor, env, epoch_nb=epochs, schedule="constant", **settings)
    hear_every_rank()
    return nodes.evaluate(actor, env, episodes=10)
