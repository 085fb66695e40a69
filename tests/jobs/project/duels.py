"""A simultaneous game that the higher card wins, and leagues on it and on the toy task."""

import os
import signal
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import nodes


class Higher(ParallelEnv):
    """Each player holds two of three cards, which its `action_mask` shows, and plays one."""

    metadata = {"name": "higher"}  # noqa: RUF012
    steps = 0  # of all copies

    def __init__(self, players=2, uneven=False):
        self.possible_agents, self.uneven = [f"p{index}" for index in range(players)], uneven

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3 + (self.uneven and agent == "p1"))

    def reset(self, seed=None, options=None):
        self.agents, self.lacking = self.possible_agents[:], seed % 3
        hand = {"action_mask": np.arange(3) != self.lacking}
        return dict.fromkeys(self.agents, np.zeros(1, np.float32)), dict.fromkeys(self.agents, hand)

    def step(self, actions):
        assert self.lacking not in actions.values()
        Higher.steps += 1
        if Higher.steps == int(os.environ.get("FATAL_STEP", 0)):
            os.kill(os.getpid(), signal.SIGKILL)
        (seen, infos), won, self.agents = self.reset(0), np.sign(actions["p0"] - actions["p1"]), []
        return seen, {"p0": won, "p1": -won}, dict.fromkeys(seen, True), dict.fromkeys(seen, False), infos


QUICK = {"rollout_per_epoch": 16, "rollout_len": 4, "critic_hidden": (4,), "eval_interval": 0, "schedule": "constant"}


def pipeline(epochs: int = 36, population: bool = False):
    if population:
        env = nodes.gym_env("replayed:Aim-v0")
        spread = {"population": 3, "mutate": {"learning_rate": (1e-6, 1e-2)}, "eval_episodes": 4, "burn_in": 1}
        actor = nodes.train_league(
            nodes.simple_actor(env, hidden=(8,)), env, epoch_nb=epochs, period=4, **spread | QUICK
        )
        return nodes.evaluate(actor, env, episodes=10)
    env = nodes.game_env("duels:Higher")
    nodes.save_actor(nodes.simple_actor(env, hidden=(2,)), Path("guest.npz"))
    nodes.save_actor(nodes.simple_actor(nodes.gym_env("CartPole-v1")), Path("misfit.npz"))
    roles = {"main_exploiters": 1, "league_exploiters": 1, "match_games": 10, "learning_rate": 0.02}
    actor = nodes.train_league(nodes.simple_actor(env, hidden=(8,)), env, epoch_nb=epochs, period=4, **roles | QUICK)
    nodes.export(actor, env)
    return nodes.evaluate(actor, env)
