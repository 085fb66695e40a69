"""Train on a Gymnasium environment, given by its id or as module:id, and export the policy."""

from typing import Literal

import nodes


def pipeline(env: str = "CartPole-v1", algo: Literal["ppo"] = "ppo", steps: int = 200_000) -> dict[str, float]:
    task = nodes.gym_env(env)
    actor = nodes.simple_actor(task, hidden=(64, 64), activation="tanh", init_log_std=-0.5)
    actor = nodes.train_ppo(
        actor,
        task,
        steps=steps,
        train_step_per_epoch=10,
        minibatch_size=256,
        learning_rate=1e-3,
        schedule="linear",
        gamma=0.98,
        gae_lambda=0.9,
        critic_hidden=(64, 64),
        eval_interval=10,
        model_save_interval=10,
    )
    nodes.export(actor, task)
    return nodes.evaluate(actor, task)
