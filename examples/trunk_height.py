"""A pipeline with a task and a node of its own: hold the trunk at a commanded height.

mpiexec -n 4 python start_training.py height --pipeline examples/trunk_height.py
"""

from itertools import count

import numpy as np

import nodes
import warehouse
from environments.tasks import Command, Mark, Metric, Reward, Robot, State, Task, terms
from warehouse import Entry


def pipeline(robot: str = "a1", engine: str = "compiled", steps: int = 300_000) -> dict[str, float]:
    env = nodes.quadruped(robot, engine=engine, task=hold_height)
    actor = nodes.train_ppo(nodes.simple_actor(env, blindfold=True), env, steps=steps)
    nodes.export(actor, env)
    figures = nodes.evaluate(actor, env, episodes=20)
    return {"height_error": figures["height_error"], "fall_rate": figures["fall_rate"], **baselines(env)}


# The task. Each term takes the state of n robots and returns n numbers.


def height_error(s: State) -> np.ndarray:
    return np.abs(s.motion.height - s.command[:, 0])


def track_height(s: State) -> np.ndarray:
    return np.exp(-height_error(s) / (0.1 * s.robot.height))


def hold_height(robot: Robot) -> Task:
    return Task(
        command=Command({"height": (0.7 * robot.height, 1.05 * robot.height)}),  # no `moves`, so it never trots
        rewards={
            "track_height": Reward(track_height, 1.0),
            "alive": Reward(terms.alive, 0.5),
            "tilt": Reward(terms.tilt, -3.0),
            "feet_up": Reward(terms.feet_up, -0.1),
            "action_change": Reward(terms.action_change, -0.1),
        },
        terminations={"fall": terms.fall},
        observations={"trunk_height": terms.trunk_height},
        metrics={"height_error": Metric(height_error, "settled")},
        marks=(Mark("height_error", most=0.05 * robot.height, unit="m"),),  # what its export must achieve
    )


# The node. It runs in the trainer, and shows both ways of giving work to the workers.


@nodes.node
def baselines(env: nodes.Env, spread: float = 0.5, trials: int = 8) -> dict[str, float]:
    """The reward a step that the task pays with no policy: for holding the pose, and for random actions."""
    here = nodes.context()

    # The simple way: a function over a list. The result does not depend on the number of workers.
    still = here.map(reward_per_step, range(4), env=env, spread=0.0)

    # A job of your own: the workers produce trials until the node ends, and the node reads the newest.
    here.start_job(keep_trying, env=env)
    reply = warehouse.send({"spread": Entry("set", spread), "trials": Entry("get_l", trials)})
    random = reply["trials"].value

    for number, reward in enumerate(random, start=1):
        here.log(number, {"reward": reward})
    return {"still_reward": float(np.mean(still)), "random_reward": float(np.mean(random))}


def keep_trying(worker: nodes.Worker, env: nodes.Env) -> None:
    """Runs on every worker. When the node ends, `send` raises, and that ends the loop."""
    spread = warehouse.send({"spread": Entry("get")})["spread"].value
    for seed in count(worker.index, worker.count):
        warehouse.send({"trials": Entry("add", reward_per_step(seed, env, spread))})


def reward_per_step(seed: int, env: nodes.Env, spread: float, steps: int = 100) -> float:
    """Of one robot under random actions, counting nothing after a fall."""
    rng, total = np.random.default_rng(seed), 0.0
    shard = env.build(1, rng, evaluation=True, alive=nodes.alive)
    shard.reset(np.arange(1))
    for _ in range(steps):
        step = shard.step(spread * rng.standard_normal((1, env.spaces.actions.head_size), np.float32))
        total += step.reward[0]
        if step.terminated[0]:
            break
    shard.close()
    return total / steps
