"""Teach a quadruped to jump on the spot for as long as its command is 1, and to stand while it is 0.

mpiexec -n 4 python start_training.py jump --pipeline examples/jump.py --set robot=go2.urdf
"""

from dataclasses import replace

import numpy as np

import nodes
from environments.tasks import Clock, Command, Mark, Metric, Reward, Robot, State, Task, Trial, Variable, terms, walk


def in_the_air(s: State) -> np.ndarray:
    return s.motion.foot_height.min(axis=1)


def take_off(s: State) -> np.ndarray:
    """The squared upward speed, up to 1.6 m/s. The clock crouches for half of its cycle, and this is paid after."""
    upward = -(s.motion.velocity * s.motion.gravity).sum(axis=1)
    return np.clip(upward, 0, 1.6) ** 2 * s.stepping * (s.lift[:, 0] < 0.7)


def jumping(robot: Robot) -> Task:
    walking = walk(robot)
    kept = ("alive", "tilt", "sway", "action_change", "effort", "slip", "fidget", "lean", "racing", "jerk")
    command = Command({"jump": (0.0, 1.0)}, moves=("jump",), presets={"stand": {"jump": 0.0}, "jump": {"jump": 1.0}})
    high = Mark("jump_height", least=0.3 * robot.height, about="the feet's height in a jump", unit="m")
    return Task(
        command=command,
        controller=Clock(frequency=1.2, lift=0.3 * robot.height, phases=(0, 0, 0, 0), action_scale=2.0),
        rewards={name: walking.rewards[name] for name in kept}
        | {
            "take_off": Reward(take_off, 4.0),
            "flight": Reward(lambda s: np.minimum(in_the_air(s) / robot.height, 0.4) * s.stepping, 15.0),
            "in_place": Reward(lambda s: np.exp(-np.linalg.norm(s.motion.velocity[:, :2], axis=1) / 0.3), 2.0),
            "landing": Reward(terms.landing, -0.03),
            "turning": Reward(lambda s: np.abs(s.motion.gyro[:, 2]), -0.5),
        },
        terminations={"fall": lambda s: (s.motion.height < 0.3 * robot.height) | (s.motion.gravity[:, 2] > -0.5)},
        observations=walking.observations,
        mirror=walking.mirror,
        variables={"highest": Variable(0.0, lambda s: np.maximum(s.variables["highest"], in_the_air(s)))},
        metrics={"jump_height": Metric(lambda s: s.variables["highest"], "last")},
        trials={"jumps": Trial((high,), replace(command, presets={"jump": {"jump": 1.0}}))},
    )


def pipeline(robot: str = "a1", steps: int = 8_000_000) -> dict[str, float]:
    env = nodes.quadruped(robot, task=jumping, adr="fixed")
    actor = nodes.train_ppo(nodes.history_actor(env, blindfold=True), env, steps=steps, gamma=0.97, gae_lambda=0.9)
    nodes.export(actor, env)
    return nodes.evaluate(actor, env, command=(1.0,), randomized=False)
