"""A first walking controller in seconds, for trying out a reward. It has no randomisation, so keep it off a robot.

python start_training.py quick --pipeline examples/quick_walk.py
"""

import nodes


def pipeline(steps: int = 600_000) -> dict[str, float]:
    env = nodes.quadruped("a1")
    actor = nodes.simple_actor(env, blindfold=True, hidden=(64, 64))
    actor = nodes.train_ppo(
        actor,
        env,
        steps=steps,
        rollout_per_epoch=256,
        shard_size=256,  # one shard, so this needs no mpiexec
        train_step_per_epoch=2,
        minibatch_size=1024,
        schedule="linear",  # in so few updates, the adaptive rate falls too soon
        learning_rate=4e-3,
        critic_hidden=(64, 64),
        eval_interval=0,
    )
    nodes.export(actor, env)
    return nodes.evaluate(actor, env)
