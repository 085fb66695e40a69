"""Real-to-sim on a Gymnasium environment: a cart whose simulator lacks the dry friction of the "real" one.

python start_training.py cart --pipeline examples/cart.py
"""

import gymnasium
import numpy as np

import nodes

DT, MASS, MOST_FORCE = 0.05, 1.0, 2.0


class Cart(gymnasium.Env):
    """Push it to the origin. It observes its position and its speed."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gymnasium.spaces.Box(-MOST_FORCE, MOST_FORCE, (1,), np.float32)

    def __init__(self, friction: float = 0.0) -> None:
        self.friction = friction  # N

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.position, self.speed = self.np_random.uniform(-2, 2), self.np_random.uniform(-1, 1)
        return np.float32([self.position, self.speed]), {}

    def set_observed(self, state: np.ndarray) -> None:
        """Lets real data be replayed, so that a correction can be judged."""
        self.position, self.speed = state.tolist()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        force, grip = float(action[0]), self.friction / MASS * DT
        self.speed += force / MASS * DT
        self.speed -= min(max(self.speed, -grip), grip)
        self.position += self.speed * DT
        reward = -(self.position**2) - 0.1 * self.speed**2 - 0.2 * force**2
        return np.float32([self.position, self.speed]), reward, False, False, {}


gymnasium.register("Cart-v0", Cart, max_episode_steps=80)


def pipeline(steps: int = 80_000) -> dict[str, float]:
    simulator = nodes.gym_env("Cart-v0")
    machine = nodes.gym_env("Cart-v0", arguments={"friction": 0.3}, stand_in=True, name="machine")
    actor = nodes.train_ppo(nodes.simple_actor(simulator, hidden=(32, 32)), simulator, steps=steps // 2)
    real = nodes.generate_trans_batch(actor, machine, rollout_nb=100, rollout_len=80)
    disc = nodes.train_discrim(nodes.create_disc(simulator), real, actor, simulator)
    corrected = nodes.train_residual(simulator, actor, disc, real, steps=steps, bound=0.3)
    fresh = nodes.train_discrim(nodes.create_disc(corrected), real, actor, corrected)
    return {"gap_before": disc.accuracy, "gap_after": fresh.accuracy}
