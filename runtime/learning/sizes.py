"""The default sizes of an on-policy batch. Only `default_shards` knows how many workers there are."""

import math

from environments.base import Env

BATCH_STEPS = 4096  # what an unset `rollout_len` aims for
SHORTEST_ROLLOUT = 16  # below this, advantages lean almost wholly on the critic

# Where steps are cheap:
SHARD_SIZES = (64, 128, 512, 1024)  # the least that is worth a core; a fair one; one that fills it; and the most
ROBOTS = (256, 2048, 16_384)  # in all: the least, the most for few workers, and the most for many
STEPS_OF_A_ROBOT = 1200  # of the budget, at least. With fewer, it learns less from each step
FEW_STEPS = 4_000_000  # a smaller budget makes two passes over each batch


def default_shards(env: Env, workers: int, steps: int, cards: int = 0) -> tuple[int, int]:
    """How many, and their size, on CPUs. Each card takes an equal part of them all as one shard."""
    if not env.steps_are_cheap:
        has_room = env.large_shard_size * workers * SHORTEST_ROLLOUT <= BATCH_STEPS
        return max(workers, 2), env.large_shard_size if has_room else env.shard_size
    (smallest, fair, full, largest), (fewest, enough, most) = SHARD_SIZES, ROBOTS
    allowed = min(max(steps // STEPS_OF_A_ROBOT, fewest), most)
    # Randomisation opens by episodes that follow each other, so unless workers need the robots, it gets half as many.
    ample = min(max(steps // STEPS_OF_A_ROBOT // (2 if env.randomization or cards else 1), fewest), most)
    ample = 2 ** int(math.log2(ample))
    if cards:
        return cards * max(ample // cards // largest, 1), largest
    robots = max(min(ample, max(enough, full * workers)), min(fair * workers, allowed))
    shards = min(workers * math.ceil(robots / workers / largest), robots // smallest)
    return shards, 32 * round(robots / shards / 32)  # whole groups of lanes, on a GPU too


def shard_size_for(env: Env, environments: int) -> int:
    """Of a batch that the user gave. Two workers can share it, if it is not tiny."""
    return min(env.shard_size, max(environments // 2, SHARD_SIZES[0]))


def rollout_len(env: Env, environments: int, steps: int, has_memory: bool = False) -> int:
    """Rollouts shorten as environments are added, so that more cores do not mean too few updates."""
    length = max(BATCH_STEPS // environments // SHORTEST_ROLLOUT, 1) * SHORTEST_ROLLOUT
    if env.steps_are_cheap and environments >= 512 and not (env.randomization or has_memory):
        length //= 2  # nothing needs long rollouts here
    return env.spaces.steps_for(min(length, max(steps // environments, 1)))


def passes(env: Env, steps: int) -> int:
    return 3 if not env.steps_are_cheap else 2 if steps < FEW_STEPS else 1


def minibatch_size(env: Env, environments: int) -> int:
    return max(2 * environments, 512) if env.steps_are_cheap else 512
