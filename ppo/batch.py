"""From rollouts to the arrays that an update trains on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.actor import Actor
from models.ops import NUMPY, Tensor
from models.spaces import Spaces
from ppo.advantages import gae
from runtime.rollouts import Rollout


class Batch(NamedTuple):
    """One row a step."""

    actor_input: Tensor  # normalised, like the next
    critic_input: Tensor
    sample: Tensor
    behaviour_log_prob: Tensor  # (rows, 1), like the next two
    advantage: Tensor  # standardised
    value_target: Tensor  # in the critic's standard units


def prepare(
    actor: Actor, rollouts: Sequence[Rollout], spaces: Spaces, gamma: float, gae_lambda: float
) -> tuple[Actor, Batch, float]:
    """The actor with this batch merged into its normalisers, the batch, and the critic's explained variance."""
    critic = actor.critic
    assert critic is not None

    def stacked(name: str) -> np.ndarray:
        return np.concatenate([getattr(rollout, name) for rollout in rollouts], axis=1)

    observation, truncated = stacked("observation"), stacked("truncated")
    value = critic.value(observation.reshape(-1, spaces.size)).reshape(observation.shape[:2])
    cut_value = np.zeros(truncated.shape)
    for part, rollout in zip(np.split(cut_value, len(rollouts), axis=1), rollouts, strict=True):
        part[rollout.truncated] = critic.value(rollout.cut_observation)
    advantage = gae(stacked("reward"), value, stacked("terminated"), truncated, cut_value[truncated], gamma, gae_lambda)
    returns = (advantage + value[:-1]).reshape(-1, 1)

    seen = observation[:-1].reshape(-1, spaces.size)
    sensed = seen[:, actor.columns(spaces)]
    critic = replace(critic.with_returns(returns), normalizer=critic.normalizer.updated(seen))
    actor = replace(actor, normalizer=actor.normalizer.updated(sensed), critic=critic)
    columns = (
        actor.normalizer(NUMPY, sensed),
        critic.normalizer(NUMPY, seen),
        stacked("sample"),
        stacked("log_prob"),
        (advantage - advantage.mean()) / (advantage.std() + 1e-8),
        (returns - critic.returns.mean) / critic.returns.std,
    )
    batch = Batch(*(np.asarray(column, np.float32).reshape(len(seen), -1) for column in columns))
    return actor, batch, float(1 - advantage.var() / (returns.var() + 1e-12))
