"""PPO's advantages for a rollout that lies on a GPU."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from models.backends.jax_ops import JAX, jax, jnp
from models.backends.ops import Tensor
from models.critic import Critic
from models.networks import Mlp
from models.normalizer import normalized
from ppo.advantages import gae
from runtime.workers.rollouts import Rollout


def advantages_and_returns(critic: Critic, rollout: Rollout, given: Mapping[str, float]) -> Tensor:
    """As on the CPU. Shapes are fixed here, so `cut_observation` is (T, n, size), with every step's true result."""
    scalings = (*critic.normalizer.mean_and_gain, np.float32(critic.returns.mean), np.float32(critic.returns.std))
    steps = rollout.observation, rollout.cut_observation, rollout.reward, rollout.terminated, rollout.truncated
    return _compiled(critic.network, critic.weights, scalings, steps, given["gamma"], given["gae_lambda"])


@partial(jax.jit, static_argnums=0)
def _compiled(network: Mlp, weights: Tensor, scalings: tuple, steps: tuple, gamma: float, gae_lambda: float) -> Tensor:
    (mean, gain, middle, spread), (observation, result, reward, terminated, truncated) = scalings, steps
    value, last_value = (
        network(JAX, weights, normalized(JAX, each, mean, gain), None)[0][..., 0] * spread + middle
        for each in (observation, result)
    )
    advantage = jnp.stack(gae(reward, value, terminated | truncated, last_value * truncated, gamma, gae_lambda))
    return jnp.stack([advantage, value[:-1] + advantage], axis=2)
