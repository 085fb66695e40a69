"""The settings of `train_ppo` beyond those of every on-policy learner, and the schedules that follow from them."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from models.networks import Activation
from models.spaces import Spaces
from runtime.learning.batch_learner import linear_schedule
from runtime.learning.on_policy import OnPolicySettings
from runtime.settings import Count, Natural, NonNegative, Positive, Share

RATE_LIMITS = (1e-6, 1e-2)  # of the adaptive learning rate


@dataclass(frozen=True, kw_only=True)
class PPOSettings(OnPolicySettings):
    gamma: Share = 0.95
    gae_lambda: Share = 0.75
    schedule: Literal["linear", "cosine", "constant", "adaptive"] = "adaptive"  # of the learning rate
    target_kl: Positive = 0.04  # of one update, which the adaptive rate steers for
    final_target_kl: Positive | None = 0.005  # reached linearly; unset, `target_kl` stays
    clip: Positive = 0.2
    final_clip: Positive | None = None  # reached linearly; unset, `clip` stays
    entropy: NonNegative = 0.0  # the weight of the entropy bonus
    final_entropy: NonNegative | None = None  # likewise
    critic_hidden: tuple[Count, ...] = (128, 64)  # of a new critic
    critic_activation: Activation = "elu"
    reuse_critic: bool = True  # take over the one that the actor carries, if it reads the same observations
    sde_interval: Natural = 0  # steps between draws of state-dependent noise (gSDE); 0 for plain Gaussian noise
    constraint_aims: dict[str, Positive] | None = None  # by constraint, the share of its `most` to train for

    def scheduled_rate(self, progress: float) -> float:
        """The learning rate once `progress` (0..1) of the budget is spent."""
        along = {"linear": progress, "cosine": (1 - math.cos(math.pi * progress)) / 2}.get(self.schedule, 0.0)
        return linear_schedule(self.learning_rate, self.learning_rate * self.final_rate_share, along)

    def hyperparameters(self, spaces: Spaces, progress: float, adapted: float | None) -> dict[str, Any]:
        """For the update at that share of the budget."""
        return {
            "gamma": spaces.per_step(self.gamma),
            "gae_lambda": spaces.per_step(self.gae_lambda),
            "learning_rate": adapted if self.schedule == "adaptive" else self.scheduled_rate(progress),
            "clip": linear_schedule(self.clip, self.final_clip, progress),
            "entropy": linear_schedule(self.entropy, self.final_entropy, progress),
            "max_grad_norm": self.max_grad_norm,
        }

    def next_rate(self, adapted: float | None, kl: float, progress: float) -> float | None:
        if self.schedule != "adaptive" or adapted is None:
            return adapted
        return adapted_rate(adapted, kl, linear_schedule(self.target_kl, self.final_target_kl, progress))


def adapted_rate(rate: float, kl: float, target: float) -> float:
    """Slower after an update that moved the policy twice too far, and faster after one that went half as far."""
    if kl > 2 * target:
        return max(rate / 1.5, min(rate, RATE_LIMITS[0]))
    if kl < target / 2:
        return min(rate * 1.5, max(rate, RATE_LIMITS[1]))
    return rate
