"""Look at a trained gait: frames over one cycle, and how each foot moves.

python benchmarks/gait.py results/exp gait.png [--command 0.6 0 0] [--engine mujoco]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from environments.physics.parameters import CONTROL_DT, ENGINES
from trotline.playback.load import read_trained
from trotline.playback.player import RobotPlayback

FRAMES, SETTLING_STEPS, STEPS = 8, 100, 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--command", type=float, nargs=3, default=(0.6, 0, 0))
    parser.add_argument("--engine", choices=ENGINES)
    arguments = parser.parse_args()
    trained = read_trained(arguments.experiment.name, arguments.experiment.parent)
    env = replace(trained.env.nominal().holding(arguments.command), engine=arguments.engine or trained.env.engine)

    playback = RobotPlayback(trained.actor, env, np.random.default_rng(0), touring=False)
    shown = SETTLING_STEPS + np.arange(FRAMES) / FRAMES / env.robot.gait.frequency // CONTROL_DT
    motions, frames = [], []
    for step in range(STEPS):
        playback.step()
        motions.append(playback.motion)
        if step in shown:
            frames.append(playback.picture((400, 300)))
    Image.fromarray(np.vstack([np.hstack(frames[:4]), np.hstack(frames[4:])])).save(arguments.picture)

    def steady(name: str) -> np.ndarray:
        return np.concatenate([getattr(motion, name) for motion in motions[SETTLING_STEPS:]])

    np.set_printoptions(precision=3, suppress=True)
    print("velocity, m/s            ", steady("velocity").mean(axis=0))
    print("trunk height, m          ", steady("height").mean().round(3))
    print("largest tilt, degrees    ", np.degrees(np.arccos(np.minimum(-steady("gravity")[:, 2], 1))).max().round(1))
    print("highest sole, m, by leg  ", steady("foot_height").max(axis=0))
    print("share on ground, by leg  ", steady("foot_contact").mean(axis=0))
    print("peak torque over limit   ", (np.abs(steady("torque")) / env.robot.actuator.torque_limit).max().round(2))


if __name__ == "__main__":
    main()
