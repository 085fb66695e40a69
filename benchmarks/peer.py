"""One Stable-Baselines3 run for `beside_sb3.py`, in the peer's own environment. Its last line of output is JSON.

It trains until it has both taken `steps` and run for `seconds`, and notes the time at each update.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common import vec_env
from stable_baselines3.common.callbacks import BaseCallback

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


def make_env(case: str) -> gymnasium.Env:
    if case == "walk":
        from environments.legged.as_gymnasium import QuadrupedGym
        from models.controller import ACTION_LIMIT

        limit = np.float32(ACTION_LIMIT)  # so that its network's outputs mean what ours do
        return gymnasium.wrappers.RescaleAction(QuadrupedGym(), -limit, limit)
    return gymnasium.make("pybullet_envs_gymnasium:AntBulletEnv-v0" if case == "ant" else "Pendulum-v1")


class Shard(vec_env.DummyVecEnv):
    """Our batched simulator as a vector environment, to show how much of our lead is that simulator's."""

    def __init__(self, count: int, seed: int) -> None:
        from runtime.workers.episodes import Episodes

        super().__init__([lambda: make_env("walk")])
        inner: Any = self.envs[0].unwrapped
        self.num_envs, self._columns = count, inner._columns
        self._episodes = Episodes(inner._env, count, np.random.default_rng(seed), evaluation=False)

    def _get_target_envs(self, indices: Any) -> list[gymnasium.Env]:
        return self.envs * self.num_envs

    def reset(self) -> np.ndarray:
        return self._episodes.observation[:, self._columns]

    def step_wait(self) -> tuple:
        step, _ = self._episodes.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(step.ended):
            cut = bool(step.truncated[row] and not step.terminated[row])
            infos[row] = {"terminal_observation": step.observation[row, self._columns], "TimeLimit.truncated": cut}
        return self.reset(), step.reward, step.terminated | step.truncated, infos


def make_model(case: str, kind: str, count: int, seed: int) -> Any:
    makers = [lambda: make_env(case)] * count
    if kind == "shard":
        env = Shard(count, seed)
    else:
        env = vec_env.SubprocVecEnv(makers, "fork") if kind == "subprocess" else vec_env.DummyVecEnv(makers)
    if case.startswith("sac"):
        width, batch = (64, 128) if case == "sac" else (256, 256)
        options = {"batch_size": batch, "learning_starts": 1000, "train_freq": 64 // count, "gradient_steps": 64}
        return sb3.SAC(
            "MlpPolicy", env, 1e-3, policy_kwargs={"net_arch": [width] * 2}, seed=seed, device="cpu", **options
        )
    if case == "ant":
        policy = {"net_arch": [256, 256], "activation_fn": torch.nn.ReLU, "log_std_init": -1, "ortho_init": False}
        options = {"n_steps": 8192 // count, "batch_size": 128, "n_epochs": 20, "gamma": 0.99, "gae_lambda": 0.9}
        options |= {"learning_rate": 3e-5, "clip_range": 0.4, "use_sde": True, "sde_sample_freq": 4}
    else:
        policy = {"net_arch": [128, 64], "activation_fn": torch.nn.ELU, "log_std_init": -0.7}
        options = {"n_steps": 4096 // count, "batch_size": 512, "n_epochs": 3, "gamma": 0.95, "gae_lambda": 0.75}
        options |= {"learning_rate": 1e-3, "max_grad_norm": 1.0}
    env = vec_env.VecNormalize(env, gamma=options["gamma"])
    return sb3.PPO("MlpPolicy", env, policy_kwargs=policy, seed=seed, device="cpu", **options)


class Clock(BaseCallback):
    def __init__(self, steps: int, deadline: float, folder: str | None) -> None:
        super().__init__()
        self._steps, self._deadline, self._folder = steps, deadline, folder
        self.marks: list[tuple[float, int]] = []  # as each update has ended
        self._is_done = False

    def _on_rollout_start(self) -> None:
        self.marks.append((time.time(), self.model.num_timesteps))
        self._is_done = self.model.num_timesteps >= self._steps and time.time() >= self._deadline
        if self._folder:
            policy, seen = self.model.policy, self.model.get_vec_normalize_env().obs_rms
            dense = [each for each in (*policy.mlp_extractor.policy_net, policy.action_net) if hasattr(each, "weight")]
            arrays = {f"layers/{k}/w": each.weight.T for k, each in enumerate(dense)}
            arrays |= {f"layers/{k}/b": each.bias for k, each in enumerate(dense)}
            weights = {name: array.detach().numpy() for name, array in arrays.items()}
            np.savez(
                Path(self._folder, f"{self.model.num_timesteps}.npz"), mean=seen.mean, variance=seen.var, **weights
            )

    def _on_step(self) -> bool:
        return not self._is_done


def main() -> None:
    asked = json.loads(sys.argv[1])
    torch.set_num_threads(asked["threads"])
    clock = Clock(asked["steps"], asked.get("deadline", 0), asked.get("folder"))
    model = make_model(asked["case"], asked["kind"], asked["count"], asked["seed"])
    model.learn(10**9, callback=clock)
    model.env.close()
    versions = {"Stable-Baselines3": sb3.__version__, "PyTorch": torch.__version__}
    print("\n" + json.dumps({"marks": clock.marks, "versions": versions}))


if __name__ == "__main__":
    main()
