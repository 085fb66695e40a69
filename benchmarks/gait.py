"""Look at a trained gait: frames over one cycle, and how each foot moves.

python benchmarks/gait.py results/exp gait.png [--command 0.6 0 0] [--engine mujoco]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from environments.physics.parameters import CONTROL_DT, ENGINES
from models.ops import NUMPY
from runtime import codec
from runtime.episodes import Episodes
from runtime.references import locate, read_actor

FRAMES, SETTLING_STEPS, STEPS = 8, 100, 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--command", type=float, nargs=3, default=(0.6, 0, 0))
    parser.add_argument("--engine", choices=ENGINES)
    arguments = parser.parse_args()
    env = codec.load(arguments.experiment / "models/quadruped/result.npz").holding(arguments.command)
    env = replace(env, engine=arguments.engine or env.engine)
    actor = read_actor(locate(arguments.experiment.name, arguments.experiment.parent))

    episodes = Episodes(env, 1, np.random.default_rng(0), evaluation=True)
    simulator, columns, state = episodes.shard.simulator, actor.columns(env.spaces), actor.start(1)
    shown = SETTLING_STEPS + np.arange(FRAMES) / FRAMES / env.robot.gait.frequency // CONTROL_DT
    motions, frames = [], []
    for step in range(STEPS):
        head, state = actor.head(NUMPY, episodes.observation[:, columns], state)
        episodes.step(actor.actions.decode(NUMPY, head))
        motions.append(motion := simulator.motion)
        if step in shown:
            heading = np.degrees(np.arctan2(motion.rotation[0, 1, 0], motion.rotation[0, 0, 0]))
            frames.append(simulator.render(0, 400, 300, azimuth=heading + 75))
    Image.fromarray(np.vstack([np.hstack(frames[:4]), np.hstack(frames[4:])])).save(arguments.picture)

    def steady(name: str) -> np.ndarray:
        return np.concatenate([getattr(motion, name) for motion in motions[SETTLING_STEPS:]])

    np.set_printoptions(precision=3, suppress=True)
    print("velocity, m/s            ", steady("velocity").mean(axis=0))
    print("trunk height, m          ", steady("height").mean().round(3))
    print("largest tilt, degrees    ", np.degrees(np.arccos(-steady("gravity")[:, 2])).max().round(1))
    print("highest sole, m, by leg  ", steady("foot_height").max(axis=0))
    print("share on ground, by leg  ", steady("foot_contact").mean(axis=0))
    print("peak torque over limit   ", (np.abs(steady("torque")) / env.robot.actuator.torque_limit).max().round(2))


if __name__ == "__main__":
    main()
