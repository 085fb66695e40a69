"""Train `imitate` on a clip, and play its export 100 times in the engines that it did not train in.

    python benchmarks/imitate.py g1_29dof.xml dance.csv --fps 30 --seeds 71 72 73

Each try begins at rest and level, in the manifest's pose, at any heading, with sensor noise and 10 ms of delay.
It finishes if the trunk never strays from the clip's by a third of the standing height, or by 60° of tilt, and is
still up 2 s after the clip. `error` is the bodies' mean distance from the clip's, relative to the trunk and its
heading, against the file as it is, unmended. `with_heading` counts a wrong heading too.
The playing and the measuring share no code with the task.
"""

from pathlib import Path

import numpy as np
import runs
from deployed import open_export

from environments.motions import conventions
from environments.motions.clip import Poses
from environments.motions.formats import read_frames
from environments.motions.joints import robot_for
from environments.motions.mending import resampled
from environments.physics.feet import Feet
from environments.physics.parameters import REFERENCE_ENGINES, Engine, Physics
from environments.physics.rotations import from_angles
from environments.physics.shapes.poses import body_frames
from environments.physics.simulator import Simulator
from environments.physics.state import Motion, Start
from environments.robots.model import Robot

CONDITIONS = Physics(sensor_noise=1.0, delay=0.01)
AFTERWARDS = 2.0  # s


def unmended(path: Path, source: str, fps: float | None) -> tuple[Poses, Robot]:
    frames = read_frames(path)
    loaded, orders = robot_for(frames, source, path)
    rate, unknown = fps or frames.fps, dict.fromkeys(conventions.Convention._fields)
    found = conventions.find_convention(frames, loaded, orders, rate, unknown, path)
    poses = conventions.poses_of(frames, loaded, orders, found, np.arange(len(frames.angles)))
    return resampled(poses, rate, frames.loops), loaded.robot


def headings(rotation: np.ndarray) -> np.ndarray:
    return np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])


def points(robot: Robot, poses: Poses | Motion) -> np.ndarray:
    """From the trunk to the other bodies, and to the feet."""
    bodies, _ = body_frames(robot, poses.joint_pos, poses.rotation)
    return np.hstack([bodies[:, 1:], Feet(robot).offsets(poses.joint_pos, poses.rotation)])


def perform(export: Path, clip: Poses, robot: Robot, engine: Engine, tries: int) -> dict[str, float]:
    manifest, session = open_export(export)
    rng, dt, up = np.random.default_rng(12345), manifest["control_dt"], np.array([0.0, 0.0, 1.0])
    simulator, first = Simulator(robot, engine, tries, rng, self_collision=True), rng.uniform(-np.pi, np.pi, tries)
    start = Start(np.tile(manifest["default_pose"], (tries, 1)), np.outer(first, up), np.zeros((tries, 3)))
    simulator.reset(np.arange(tries), start, [CONDITIONS] * tries)
    wanted = points(robot, clip)
    state, lost, errors = np.zeros((tries, manifest["state_size"])), np.zeros(tries, bool), []
    for step in range(1, len(clip) + round(AFTERWARDS / dt)):
        readings = simulator.sense() | {"state": state}
        inputs = {name: np.float32(readings[name]) for name in manifest["inputs"]}
        targets, state = session.run(["joint_target", "next_state"], inputs)
        simulator.step(targets)
        now = simulator.motion
        if step >= len(clip):
            lost |= (now.height < robot.height / 2) | (now.gravity[:, 2] > -0.5)
            continue
        lost |= np.abs(now.height - clip.position[step, 2]) > robot.height / 3
        lost |= now.gravity @ -clip.rotation[step, 2] < 0.5
        turns = headings(now.rotation) - headings(clip.rotation[step]), first - headings(clip.rotation[0])
        gaps = [points(robot, now) - wanted[step] @ from_angles(np.outer(turn, up)).mT for turn in turns]
        errors.append(np.where(lost, np.nan, np.linalg.norm(gaps, axis=3).mean(axis=2)))
    simulator.close()
    error, with_heading = np.nanmean(errors, axis=(0, 2)).tolist()
    return {"finished": float(1 - lost.mean()), "error": error, "with_heading": with_heading}


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("robot")
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--fps", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[71, 72, 73])
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--steps", type=int, help="default: the pipeline's, with training on")
    options = parser.parse_args()
    for path in options.clips:
        clip, robot = unmended(path, options.robot, options.fps)
        for seed in options.seeds:
            folder = options.results / f"{robot.name}-{path.stem}-{seed}"
            settings = {"robot": options.robot, "motion": path, "fps": options.fps, "steps": options.steps}
            runs.train_controller(folder, options.ranks, "imitate", seed, settings)
            for engine in REFERENCE_ENGINES:
                runs.show(f"  in {engine}", perform(folder / "export", clip, robot, engine, options.tries))


if __name__ == "__main__":
    main()
