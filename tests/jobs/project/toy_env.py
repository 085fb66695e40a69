"""A tiny Gymnasium environment that can be told to misbehave."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np


def first_time(name):
    """True for one caller only, over all ranks and restarts."""
    try:
        Path(f"{name}.happened").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Toy(gymnasium.Env):
    """Pays for an action that equals the observation. `fault` strikes at a copy's 40th step."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, fault=""):
        self.fault, self.steps = fault, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.target, {}

    def step(self, action):
        self.steps += 1
        observation, reward = self.target, -float(abs(action - self.target)[0])
        match self.fault if self.steps == 40 else "":
            case "raise":
                raise RuntimeError("the toy broke")
            case "nan_observation":
                observation = observation * np.nan
            case "infinite_reward":
                reward = -np.inf
            case "hang" if first_time("hang"):
                hang_in_the_environment()
            case "freeze" if first_time("freeze"):
                os.kill(os.getpid(), signal.SIGSTOP)
            case "crash" if first_time("crash"):
                os.kill(os.getpid(), signal.SIGKILL)
            case "slow":
                time.sleep(1)
        return observation, reward, False, False, {}


def hang_in_the_environment():
    time.sleep(600)


gymnasium.register("Toy-v0", Toy, max_episode_steps=5)
