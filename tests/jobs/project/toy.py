"""A pipeline whose learner uses the whole runtime, real batches included, and no TensorFlow."""

import time
from dataclasses import dataclass, replace

import numpy as np

import nodes
from environments.gym.env import GymEnv
from environments.gym.shard import GymShard
from environments.outcomes import Outcomes
from runtime.learning import driver
from runtime.learning.driver import drive
from runtime.learning.learner import LearnerSettings, Progress
from runtime.settings import Positive
from runtime.workers.behaviour import Sampling
from runtime.workers.orders import Build, Collect, Retune
from runtime.workers.pool import Stream
from runtime.workers.rollouts import BatchShape


@dataclass(frozen=True, kw_only=True)
class ToySettings(LearnerSettings):
    learning_rate: Positive = 0.01
    lag: int = 1
    shards: int = 2
    pause: float = 0.0  # seconds an update, so that a run lasts without burning a core
    hang_at: int = 0


@dataclass(frozen=True)
class BonusEnv(GymEnv):
    """Has a reward weight that can be steered."""

    bonus: float = 0.0

    def build(self, count, rng, evaluation, alive):
        shard = BonusShard(super().build(count, rng, evaluation, alive)._copies, rng, alive)
        shard.retune(self)
        return shard

    def live_settings(self):
        return {"rewards.bonus": self.bonus}

    def retuned(self, name, value):
        return replace(self, bonus=value)


class BonusShard(GymShard):
    def retune(self, env):
        self.bonus = env.bonus

    def step(self, actions):
        step = super().step(actions)
        return replace(step, reward=step.reward + self.bonus)


class Drifter:
    """Moves every weight by the mean reward, so that the result depends on every rollout. 8 steps a shard."""

    def __init__(self, context, actor, env, settings):
        self.context, self.actor, self.env, self.settings = context, actor, env, settings
        self.batch_shape = BatchShape(settings.shards, 2, 4)
        self.epoch, self.epochs = 0, settings.steps // self.batch_shape.steps
        self.batches = None

    @property
    def env_steps(self):
        return self.epoch * self.batch_shape.steps

    def updates(self):
        pool = self.context.worker_pool()
        pool.give(Build(self.env, self.batch_shape, generation=self.epoch))
        self.batches = Stream(pool, self.batch_shape.shards, self.settings.lag)
        while self.epoch < self.epochs:
            self.batches.fill(Collect(Sampling(self.actor), self.epoch), self.epochs - self.epoch)
            rollouts = self.batches.next()
            time.sleep(600 if self.epoch + 1 == self.settings.hang_at else self.settings.pause)
            reward, rate = float(np.mean([each.reward for each in rollouts])), self.settings.learning_rate
            weights = {name: array + rate * float(np.tanh(reward)) / 100 for name, array in self.actor.weights.items()}
            self.actor, self.epoch = replace(self.actor, weights=weights), self.epoch + 1
            yield Progress({"reward": reward, "rate": rate}, Outcomes.joined(one.outcomes for one in rollouts))

    def state(self):
        return {"epoch": self.epoch, "actor": self.actor}

    def restore(self, state):
        self.epoch, self.actor = state["epoch"], state["actor"]

    def live_settings(self):
        return {"learning_rate": Positive}

    def retune(self, settings, env):
        self.settings, self.env = replace(self.settings, **settings), env
        if self.batches:
            self.context.worker_pool().give(Retune(env))

    def adopt(self, actor):
        self.actor = actor


@nodes.node(settings=ToySettings)
def train(actor: nodes.Actor, env: nodes.Env, **settings) -> nodes.Actor:
    chosen, here = ToySettings(**settings), nodes.context()
    return drive(here, Drifter(here, actor, env, chosen), env, chosen)


def pipeline(steps: int = 320, fault: str = "", endless: bool = False, episodes: int = 4):
    plain = nodes.gym_env("toy_env:Toy-v0", arguments={"fault": fault})
    env = BonusEnv(plain.id, plain.arguments, plain.spaces)
    budget = {"steps": steps}
    if endless:  # it outlasts any test, and still logs every update
        budget, driver.CURVE_POINTS = {"steps": 16 * 50_000, "pause": 0.2}, 50_000
    actor = nodes.simple_actor(env, hidden=(4,))
    actor = train(actor, env, eval_interval=4, eval_episodes=2, model_save_interval=2, **budget)
    return nodes.evaluate(actor, env, episodes=episodes)
