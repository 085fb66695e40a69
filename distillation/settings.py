"""The settings of `distill`, beyond those of every on-policy learner."""

from dataclasses import dataclass

from runtime.learning.on_policy import OnPolicySettings
from runtime.settings import Count, NonNegative, Rate, Share


@dataclass(frozen=True, kw_only=True)
class DistillSettings(OnPolicySettings):
    steps: Count = 400_000
    learning_rate: Rate = 3e-3  # falls linearly
    teacher_share: Share = 1.0  # of the steps in which the teacher acts, at first
    handover: Share = 0.2  # the share of the budget over which that falls to none
    latent_weight: NonNegative = 0.5  # beside the action loss, where both actors have a latent of one size
    copy_layers: bool = False  # start from the teacher's action layers, and keep them frozen in this node

    def share_at(self, progress: float) -> float:
        return self.teacher_share * max(1 - progress / self.handover, 0.0) if self.handover else 0.0
