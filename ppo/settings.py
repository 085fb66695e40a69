"""Every setting of `train_ppo`, and the schedules that follow from them."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from runtime.learner import LearnerSettings
from runtime.settings import Count, NonNegative, Positive, Share

BATCH_STEPS = 4096  # what an unset `rollout_len` aims for
SHORTEST_ROLLOUT = 16  # below this, advantages lean almost wholly on the critic
RATE_LIMITS = (1e-6, 1e-2)  # of the adaptive learning rate
LIVE = (
    "learning_rate",
    "final_rate_share",
    "target_kl",
    "clip",
    "entropy",
    "gamma",
    "gae_lambda",
    "max_grad_norm",
)


@dataclass(frozen=True, kw_only=True)
class PPOSettings(LearnerSettings):
    rollout_per_epoch: Count | None = None  # environments; unset, a shard for each worker and at least two
    rollout_len: Count | None = None  # steps of each in a batch; unset, what makes about BATCH_STEPS
    collection: Literal["pipelined", "sequential", "free"] = "pipelined"
    train_step_per_epoch: Count = 5  # passes over a batch
    minibatch_size: Count = 512
    gamma: Share = 0.97
    gae_lambda: Share = 0.9
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 1e-3
    schedule: Literal["linear", "cosine", "constant", "adaptive"] = "linear"
    final_rate_share: Share = 0.1  # where the linear and cosine schedules end, as a share of `learning_rate`
    target_kl: Positive = 0.02  # of one update, for the adaptive schedule
    clip: Positive = 0.2
    final_clip: Positive | None = None  # reached linearly; unset, `clip` stays
    entropy: NonNegative = 0.0  # the weight of the entropy bonus
    final_entropy: NonNegative | None = None  # likewise
    max_grad_norm: Positive = 1.0  # for the actor and for the critic, each by itself
    critic_hidden: tuple[Count, ...] = (128, 64)  # of a new critic
    reuse_critic: bool = True  # take over the one that the actor carries, if it reads the same observations

    def scheduled_rate(self, progress: float) -> float:
        """The learning rate once `progress` (0..1) of the budget is spent."""
        along = {"linear": progress, "cosine": (1 - math.cos(math.pi * progress)) / 2}.get(self.schedule, 0.0)
        return between(self.learning_rate, self.learning_rate * self.final_rate_share, along)


def between(first: float, last: float | None, progress: float) -> float:
    return first if last is None else first + (last - first) * progress


def adapted_rate(rate: float, kl: float, target: float) -> float:
    """Slower after an update that moved the policy twice too far, and faster after one that went half as far."""
    if kl > 2 * target:
        return max(rate / 1.5, min(rate, RATE_LIMITS[0]))
    if kl < target / 2:
        return min(rate * 1.5, max(rate, RATE_LIMITS[1]))
    return rate
