"""How much better than the critic expected each action did. T is a rollout's length, and n its environments."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from models.backends.ops import Tensor
from models.critic import Critic
from models.normalizer import normalized
from models.training.descent import Tensors
from runtime.workers.rollouts import Rollout


def advantages_and_returns(
    values: Callable, critic: Critic, rollout: Rollout, given: Mapping[str, float]
) -> np.ndarray:
    """(T, n, 2), in the reward's own units."""
    value = values(critic, rollout.observation.reshape(-1, rollout.observation.shape[2])).reshape(
        len(rollout.observation), -1
    )
    last_value = np.zeros(rollout.reward.shape, np.float32)  # a termination is worth nothing more
    last_value[rollout.truncated] = critic.value(rollout.cut_observation)
    ended = rollout.terminated | rollout.truncated
    advantage = np.stack(gae(rollout.reward, value, ended, last_value, given["gamma"], given["gae_lambda"]))
    return np.stack([advantage, value[:-1] + advantage], axis=2)


def gae(
    reward: Tensor, value: Tensor, ended: Tensor, last_value: Tensor, gamma: float, gae_lambda: float
) -> list[Tensor]:
    """Generalised advantage estimates (Schulman et al. 2016), for each step. `value` is (T + 1, n), the others (T, n).

    After an episode's end, `value` belongs to the next episode, and `last_value` takes its place. That is 0 elsewhere.
    """
    surprise = reward + gamma * (value[1:] * ~ended + last_value) - value[:-1]
    advantages = [surprise[-1]]
    for t in reversed(range(len(reward) - 1)):
        advantages.append(surprise[t] + gamma * gae_lambda * (advantages[-1] * ~ended[t]))
    return advantages[::-1]


class Values:
    """`Critic.value` for whole rollouts, and for critics of one shape: three times as fast as NumPy."""

    def __call__(self, critic: Critic, seen: np.ndarray) -> np.ndarray:
        self._network = critic.network
        standard = self._compiled.given(critic.weights, *critic.normalizer.mean_and_gain)(seen)
        return critic.in_reward_units(standard).astype(np.float32)

    @cached_property
    def _compiled(self) -> Any:
        from models.backends.tf_ops import TENSORFLOW, Compiled  # late, since a worker with no shard needs none

        def standard(observations: Tensor, weights: Tensors, mean: Tensor, gain: Tensor) -> Tensor:
            return self._network(TENSORFLOW, weights, normalized(TENSORFLOW, observations, mean, gain), None)[0]

        return Compiled(standard)
