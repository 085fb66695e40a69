"""Drive a simulated robot from an exported controller alone, as a real one would be.

This shares no code with the task: commands, errors and falls are worked out here from their definitions.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime

from environments.physics.parameters import Engine, Physics
from environments.physics.simulator import Simulator
from environments.physics.state import Start
from environments.robots.model import Robot

SECONDS, GROUP = 10.0, 25


def drive(export: Path, robot: Robot, engine: Engine, physics: Physics, episodes: int = 100) -> dict[str, float]:
    """Also gives `still_...`: the errors of a robot that ignores the same commands and stands."""
    rng = np.random.default_rng(12345)
    groups = [_group(export, robot, engine, physics, min(GROUP, episodes - k), rng) for k in range(0, episodes, GROUP)]
    return {name: float(np.nanmean(np.concatenate([group[name] for group in groups]))) for name in groups[0]}


def _group(
    export: Path, robot: Robot, engine: Engine, physics: Physics, count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    manifest = json.loads((export / "manifest.json").read_text())
    assert tuple(manifest["joint_names"]) == robot.joint_names
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export / "policy.onnx", options)
    simulator, dt = Simulator(robot, engine, count, rng), manifest["control_dt"]
    heading = np.outer(rng.uniform(-np.pi, np.pi, count), [0, 0, 1])
    simulator.reset(
        np.arange(count), Start(np.tile(manifest["default_pose"], (count, 1)), heading, 0 * heading), [physics] * count
    )

    low, high = np.array(manifest["command_range"]).T
    command, state = np.zeros((count, 3)), np.zeros((count, manifest["state_size"]))
    age, lifetime, counted = np.zeros((3, count))
    fallen, totals = np.zeros(count, bool), np.zeros((4, count))
    for _ in range(round(SECONDS / dt)):
        due = age >= lifetime
        command[due], lifetime[due], age[due] = (
            rng.uniform(low, high, (due.sum(), 3)),
            rng.uniform(2, 5, due.sum()) / dt,
            0,
        )
        readings = simulator.sense() | {"command": command, "state": state}
        targets, state = session.run(
            ["joint_target", "next_state"], {k: np.float32(readings[k]) for k in manifest["inputs"]}
        )
        simulator.step(targets)
        motion, counts = simulator.motion, (age >= round(1 / dt)) & ~fallen
        planar = np.linalg.norm([motion.velocity[:, :2] - command[:, :2], command[:, :2]], axis=2)
        totals += np.where(counts, [*planar, abs(motion.gyro[:, 2] - command[:, 2]), abs(command[:, 2])], 0)
        counted, age = counted + counts, age + 1
        fallen |= (motion.height < robot.height / 2) | (-motion.gravity[:, 2] < np.cos(np.radians(60)))
    simulator.close()
    speed, still_speed, yaw, still_yaw = totals / np.where(counted, counted, np.nan)
    return {
        "speed_error": speed,
        "yaw_error": yaw,
        "fall_rate": fallen,
        "still_speed_error": still_speed,
        "still_yaw_error": still_yaw,
    }
