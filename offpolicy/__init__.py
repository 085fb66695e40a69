"""SAC, TD3, DDPG and double DQN. Only `targets`, `algorithms` and `update` need TensorFlow."""
