r"""One run of rsl_rl's PPO on `mujoco.batch`, in the peer's own environment. Its last line of output is JSON.

    .venv-rsl-rl/bin/python benchmarks/rsl_rl_peer.py \
        '{"folder": "results/try", "seed": 0, "steps": 500000, "tuning": {"epochs": 3}}'

After each update it saves the actor as `<steps>.npz` in the folder, and notes the time.
"""

import json
import math
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mujoco_batch import batched_episodes, walking_env
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from models.actor import visible_groups
from models.backends.ops import NUMPY
from models.symmetry import Flip


@dataclass(frozen=True)
class Tuning:
    """The best of 43 settings, by steps and CPU time to a good controller with seed 0. Comments list the others.

    Most had one run, so close ones cannot be told apart. For 31 of them the compiled engine stood in for MuJoCo,
    and all but six were tried before the task had its constraints.
    """

    environments: int = 256  # × rollout_len; also 128 × 16, 256 × 8, and 512 × 8, 12 and 16
    rollout_len: int = 16
    epochs: int = 8  # also 1 to 6, and 10
    minibatches: int = 4  # also 2 and 8
    hidden: tuple[int, ...] = (64, 64)  # also 128 × 64, and 32 × 32 for the actor
    critic_hidden: tuple[int, ...] = (64, 64)
    gamma: float = 0.95  # with λ; also legged_gym's 0.99 and 0.95, and eight pairs from 0.85 to 0.97
    gae_lambda: float = 0.75
    learning_rate: float = 1e-2  # at first; also 0.006 and 0.014
    falling_steps: int = 350_000  # of a cosine decay to a tenth; also 200,000 to 280,000, and 0 for the adaptive rate
    target_kl: float = 0.04  # of the adaptive rate; 0.01 to 0.08
    clip: float = 0.2  # also 0.3 and 0.4
    entropy: float = 0.0
    noise: float = 0.5  # the actions' standard deviation at first; also 0.3, 0.8 and 1.2
    head_gain: float = 0.01  # scales the actor's last layer at first, so that it starts from the plain trot
    reward_scale: float = 0.02  # rsl_rl does not normalise returns; also 0.005, 0.01 and 0.1
    clip_value: bool = False  # also True
    symmetry: bool = True  # also False
    threads: int = 1  # PyTorch's; the physics always has every core


class Walking(VecEnv):
    """The observation group "sensed" is what our actor reads, and "all" is what our critic does."""

    def __init__(self, tuning: Tuning, seed: int) -> None:
        env = walking_env()
        self._spaces, self._reward_scale = env.spaces, tuning.reward_scale
        self._episodes = batched_episodes(env, tuning.environments, seed)
        self._episodes.stagger(self._episodes.shard.stagger)  # in place of rsl_rl's `init_at_random_ep_len`
        sensed, mirror = visible_groups(env.spaces, blindfold=True), env.spaces.mirror
        self._sensed = env.spaces.columns(sensed)
        self._mirrors = {
            "sensed": TorchFlip(mirror.of_inputs(sensed)),
            "all": TorchFlip(mirror.of_inputs(env.spaces.groups)),
            "actions": TorchFlip(mirror.action),
        }
        self.num_envs, self.num_actions = tuning.environments, env.spaces.actions.size
        self.device, self.cfg = "cpu", {}

    def get_observations(self) -> TensorDict:
        seen = self._episodes.observation
        groups = {"sensed": torch.from_numpy(seen[:, self._sensed]), "all": torch.from_numpy(seen)}
        return TensorDict(groups, [self.num_envs])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict]:
        step, _ = self._episodes.step(self._spaces.actions.decode(NUMPY, actions.numpy()))
        reward = torch.from_numpy(np.float32(self._reward_scale * step.reward))
        extras = {"time_outs": torch.from_numpy(step.truncated & ~step.terminated)}
        return self.get_observations(), reward, torch.from_numpy(step.ended), extras

    def with_mirror_images(self, obs: TensorDict | None, actions: torch.Tensor | None) -> tuple:
        if obs is not None:
            obs = TensorDict({name: self._mirrors[name].doubled(x) for name, x in obs.items()}, [2 * len(obs)])
        return obs, None if actions is None else self._mirrors["actions"].doubled(actions)


class TorchFlip:
    def __init__(self, flip: Flip) -> None:
        # On a CPU this product is faster than picking columns.
        self._matrix = torch.tensor(np.eye(len(flip.order))[:, flip.order] * flip.sign, dtype=torch.float32)
        self._shift = torch.tensor(flip.shift, dtype=torch.float32)

    def doubled(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.cat([rows, torch.addmm(self._shift, rows, self._matrix)])


def runner_config(tuning: Tuning) -> dict[str, Any]:
    model = {"class_name": "MLPModel", "activation": "elu", "obs_normalization": True}
    noise = {"class_name": "GaussianDistribution", "init_std": tuning.noise, "std_type": "log"}
    symmetry = {
        "use_data_augmentation": True,
        "data_augmentation_func": lambda env, obs, actions: env.with_mirror_images(obs, actions),
    }
    return {
        "num_steps_per_env": tuning.rollout_len,
        "obs_groups": {"actor": ["sensed"], "critic": ["all"]},
        "check_for_nan": False,  # the task does
        "actor": model | {"hidden_dims": tuning.hidden, "distribution_cfg": noise},
        "critic": model | {"hidden_dims": tuning.critic_hidden},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": tuning.epochs,
            "num_mini_batches": tuning.minibatches,
            "gamma": tuning.gamma,
            "lam": tuning.gae_lambda,
            "learning_rate": tuning.learning_rate,
            "schedule": "fixed" if tuning.falling_steps else "adaptive",
            "desired_kl": tuning.target_kl,
            "clip_param": tuning.clip,
            "use_clipped_value_loss": tuning.clip_value,
            "entropy_coef": tuning.entropy,
            "symmetry_cfg": symmetry if tuning.symmetry else None,
        },
    }


def dense_layers(actor: Any) -> list[torch.nn.Linear]:
    return [each for each in actor.mlp.modules() if isinstance(each, torch.nn.Linear)]


def save_actor(actor: Any, file: Path) -> None:
    tensors = {"mean": actor.obs_normalizer.mean, "std": actor.obs_normalizer.std + actor.obs_normalizer.eps}
    for number, layer in enumerate(dense_layers(actor)):
        tensors |= {f"layers/{number}/w": layer.weight.T, f"layers/{number}/b": layer.bias}
    np.savez(file, **{name: tensor.detach().numpy() for name, tensor in tensors.items()})


def train(folder: Path, seed: int, steps: int, tuning: Tuning) -> list[tuple[float, int, float]]:
    """Returns the clock, the steps so far and the CPU seconds so far, as each update ended."""
    torch.set_num_threads(tuning.threads)
    torch.manual_seed(seed)
    runner = OnPolicyRunner(Walking(tuning, seed), runner_config(tuning))  # with no log, which would cost it time
    actor, batch, marks = runner.alg.get_policy(), tuning.environments * tuning.rollout_len, []
    for weights in dense_layers(actor)[-1].parameters():
        weights.data *= tuning.head_gain

    def after_update(_runner: OnPolicyRunner, update: int, *_: dict) -> None:
        marks.append((time.time(), (update + 1) * batch, time.process_time()))
        save_actor(actor, folder / f"{(update + 1) * batch}.npz")
        if tuning.falling_steps:
            along = min((update + 1) * batch / tuning.falling_steps, 1)
            for group in runner.alg.optimizer.param_groups:
                group["lr"] = tuning.learning_rate * (0.55 + 0.45 * math.cos(math.pi * along))

    runner.iteration_callbacks.append(after_update)
    runner.learn(steps // batch)
    return marks


def main() -> None:
    asked = json.loads(sys.argv[1])
    folder = Path(asked["folder"])
    folder.mkdir(parents=True, exist_ok=True)
    marks = train(folder, asked["seed"], asked["steps"], Tuning(**asked.get("tuning", {})))
    versions = {"rsl_rl": version("rsl-rl-lib"), "PyTorch": torch.__version__}
    print("\n" + json.dumps({"marks": marks, "versions": versions}))


if __name__ == "__main__":
    main()
