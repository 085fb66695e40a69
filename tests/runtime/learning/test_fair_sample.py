"""What a learner reports of its episodes is right from its first report, though the falls end first."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from environments.base import Shard, Step
from environments.curriculum import PASSED, Levels
from environments.legged.build import describe
from environments.legged.env import LeggedEnv
from environments.outcomes import Outcomes
from environments.robots.load import load_robot
from environments.tasks import walk
from models.actor import new_actor
from models.networks import Mlp
from runtime.learning.batch_learner import BatchLearner, BatchSettings
from runtime.workers.behaviour import Sampling
from runtime.workers.rollouts import BatchShape, Collector

FALL_RATE, FALLS_AFTER, LENGTH, PERIOD = 0.25, 10, 200, 25
RETURN = FALL_RATE * FALLS_AFTER + (1 - FALL_RATE) * LENGTH


class CoinShard(Shard):
    """A step pays 1. A coin says whether an episode falls early or lasts."""

    def __init__(self, env, count, rng):
        self.env, self.rng, self.observation = env, rng, np.zeros((count, env.spaces.size), np.float32)
        self.left, self.falls = np.zeros(count, int), np.zeros(count, bool)

    def reset(self, rows, values=None):
        self.falls[rows] = self.rng.random(len(rows)) < FALL_RATE
        self.left[rows] = np.where(self.falls[rows], FALLS_AFTER, LENGTH)
        return self.observation[rows]

    def stagger(self, rows):
        if not self.env.staggers:
            return 0
        self.left[rows] = np.minimum(self.left[rows], PERIOD * self.rng.integers(1, LENGTH // PERIOD + 1, len(rows)))
        return PERIOD

    def step(self, actions):
        self.left -= 1
        over = self.left == 0
        return Step(self.observation, np.ones(len(over)), over & self.falls, over & ~self.falls)

    def outcomes(self, rows):
        return Outcomes(len(rows), {"fall_rate": 1.0 * self.falls[rows], PASSED.format("all"): 1.0 - self.falls[rows]})

    step_nudged = retune = close = None


@dataclass(frozen=True)
class Coin(LeggedEnv):
    staggers: bool = True

    def build(self, count, rng, evaluation, alive):
        return CoinShard(self, count, rng)

    def levels(self):
        return Levels(pass_rate=1 - FALL_RATE, frontier=1.0)


class Pool:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def give(self, order):
        self.collectors = [Collector(order.env, order.shape, rng) for rng in self.rng.spawn(order.shape.shards)]


class Idle(BatchLearner):
    def batches(self, pool, until):
        while self.epoch < until:
            yield [collector.collect(Sampling(self.actor), self.epoch) for collector in pool.collectors], {}


ENV = Coin(**vars(describe(load_robot("a1"), "mujoco", walk)))


def reports(env, shards, size, resumed_at=0, seed=0, updates=40):
    rng, pool = np.random.default_rng(0), Pool(seed)
    actor = replace(new_actor(env.spaces, Mlp(()), {"gyro": 3}, rng, 0.0), levels={"all": 0.5})
    context = SimpleNamespace(name="idle", workers=1, rng=lambda _: rng, worker_pool=lambda: pool)
    learner = Idle(context, actor, env, BatchSettings(epoch_nb=resumed_at + updates), BatchShape(shards, size, 16))
    learner.epoch = resumed_at
    return list(learner.updates())


@pytest.mark.parametrize("staggers", [True, False], ids=["robot", "gymnasium"])
@pytest.mark.parametrize("resumed_at", [0, 100])
def test_every_point_has_the_true_fall_rate_and_return(staggers, resumed_at):
    samples = [each.outcomes for each in reports(replace(ENV, staggers=staggers), 2, 512, resumed_at) if each.outcomes]
    assert sum(map(len, samples)) > 2000
    for sample in samples:
        error = 4 * np.sqrt(FALL_RATE * (1 - FALL_RATE) / len(sample))
        assert sample.values("fall_rate").mean() == pytest.approx(FALL_RATE, abs=error)
        assert sample.values("return").mean() == pytest.approx(RETURN, abs=error * LENGTH)


def test_a_shard_whose_episodes_all_fell_waits_for_the_others():
    first = next(each.outcomes for each in reports(replace(ENV, staggers=False), 48, 1, updates=14) if each.outcomes)
    assert len(first) >= 48 and first.values("fall_rate").mean() == pytest.approx(FALL_RATE, abs=0.2)


def test_a_curriculum_that_is_in_balance_does_not_sink_at_the_start():
    reach = [each.scalars["level/all"] for each in reports(ENV, 2, 512)]
    assert reach == pytest.approx([0.5] * len(reach), abs=0.04)
