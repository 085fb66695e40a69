"""Randomisation opens as far with thousands of robots as with a few. Physics is replaced by a coin."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from environments.adr import Bounds, SamplingMix
from environments.base import Shard, Step
from environments.legged.build import describe
from environments.legged.env import LeggedEnv
from environments.outcomes import Outcomes
from environments.robots.load import load_robot
from environments.tasks import walk
from runtime.learning.batch_learner import BatchSettings
from runtime.learning.sizes import default_shards, rollout_len
from runtime.workers.episodes import LONGEST_WAIT, Episodes

LENGTH = 250


class CoinShard(Shard):
    """An episode fails, early, by chance or where its payload is more than the robot can bear."""

    def __init__(self, env, count, rng):
        self.env, self.rng = env, rng
        self.left, self.fails = np.zeros(count, int), np.zeros(count, bool)

    def reset(self, rows, values=None):
        overloaded = values["payload"] > self.env.bearable * self.env.randomization.limits["payload"][1]
        self.fails[rows] = overloaded | (self.rng.random(len(rows)) > self.env.success)
        self.left[rows] = np.where(self.fails[rows], self.rng.integers(20, 100, len(rows)), LENGTH)
        return np.zeros((len(rows), 1), np.float32)

    def stagger(self, rows):
        self.left[rows] = self.rng.integers(1, LENGTH, len(rows))
        return 1

    def step(self, actions):
        self.left -= 1
        over = self.left == 0
        return Step(np.zeros((len(over), 1), np.float32), 0.0 * over, over & self.fails, over & ~self.fails)

    def outcomes(self, rows):
        return Outcomes(len(rows))

    def scores(self, rows, outcomes):
        return ~self.fails[rows]

    step_nudged = retune = close = None


@dataclass(frozen=True)
class Coin(LeggedEnv):
    success: float = 1.0
    bearable: float = 2.0

    def build(self, count, rng, evaluation, alive):
        return CoinShard(self, count, rng)


ENV = Coin(**vars(describe(load_robot("a1"), "mujoco", walk, adr=True)))


def opened(env, robots, shards, steps, seed=0):
    """The bounds after so many steps in all, with batches that are an update behind, as a trainer's are."""
    settings, rng, length = BatchSettings(), np.random.default_rng(seed), rollout_len(env, robots, steps)
    bounds = Bounds(env.randomization, {}, settings.adr_queue_len, settings.adr_step)
    mix, size = SamplingMix(bounds.ahead(robots * settings.adr_test_prob)), robots // shards
    worlds = [
        Episodes(env, size, each, False, bounds.ranges, settings.adr_test_prob, mix) for each in rng.spawn(shards)
    ]
    for world in worlds:
        world.stagger(world.shard.stagger)
    published = [bounds.ranges] * 2
    for batch in range(steps // (robots * length)):
        for world in worlds:
            world.ranges, world.cohort = published[batch], max(batch - 1, 0)
            for _ in range(length):
                world.step(np.zeros(size))
        trials, oldest = zip(*(world.take_tests() for world in worlds), strict=True)
        bounds.judge(trials, min(oldest))
        published.append(bounds.ranges)
    return bounds.scalars()


def with_ranks(ranks):
    shards, size = default_shards(ENV, ranks - 2, 1)
    return shards * size, shards


@pytest.mark.parametrize(("success", "steps"), [(1.0, 1_200_000), (0.9, 2_400_000)])
def test_it_opens_as_far_with_4096_robots_and_with_64_workers_as_with_4_ranks(success, steps):
    env = replace(ENV, success=success)
    few, *many = (opened(env, *shape, steps)["adr/width"] for shape in (with_ranks(4), (4096, 8), with_ranks(66)))
    assert few > 0.9 and many == pytest.approx([few] * 2, abs=0.1)


def test_many_robots_stop_at_what_can_be_borne():
    scalars = opened(replace(ENV, bearable=0.5), 4096, 8, 8_000_000)
    share = scalars["adr/payload_high"] / ENV.randomization.limits["payload"][1]
    assert 0.39 < share < 0.61


def test_a_trial_that_never_ends_is_not_waited_for_for_ever():
    world = Episodes(ENV, 1, np.random.default_rng(0), False, ENV.randomization.start({}), test_prob=1.0)
    world.shard.left[:], world.cohort = 10**9, 7
    assert world.take_tests()[1] == 0
    for _ in range(LONGEST_WAIT):
        world.step(np.zeros(1))
    assert world.take_tests()[1] == 7
