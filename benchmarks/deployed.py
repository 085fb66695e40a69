"""Drive a simulated robot from an exported controller alone, as a real one would be.

This shares no code with the task: commands, errors and falls are worked out here from their definitions.
"""

import json
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import runs

from environments.physics.parameters import REFERENCE_ENGINES, Engine, Physics
from environments.physics.simulator import Simulator
from environments.physics.state import Motion, Start
from environments.robots.model import Robot

SECONDS, GROUP = 10.0, 25


def open_export(export: Path) -> tuple[dict[str, Any], onnxruntime.InferenceSession]:
    """Its manifest, and its model on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    manifest = json.loads((export / "manifest.json").read_text())
    return manifest, onnxruntime.InferenceSession(export / "policy.onnx", options)


def drive(export: Path, robot: Robot, engine: Engine, physics: Physics, episodes: int = 100) -> dict[str, float]:
    """Also gives `still_...`: the errors of a robot that ignores the same commands and stands."""
    rng = np.random.default_rng(12345)
    groups = [_group(export, robot, engine, physics, min(GROUP, episodes - k), rng) for k in range(0, episodes, GROUP)]
    return {name: float(np.nanmean(np.concatenate([group[name] for group in groups]))) for name in groups[0]}


def gait(export: Path, robot: Robot, engine: Engine, physics: Physics, speed: float) -> dict[str, float]:
    """Walking straight ahead, from every physics step but the first second's.

    At the worst foot, `touchdown` is the mean of a stride's fastest landing, and `lowest_step` the median step height.
    """
    motions: list[Motion] = []
    _group(export, robot, engine, physics, 4, np.random.default_rng(0), (speed, 0, 0), motions.append)
    dt = SECONDS / len(motions)
    soles, down, torque, turning = (
        np.array([getattr(each, name) for each in motions[round(1 / dt) :]])
        for name in ("foot_height", "foot_contact", "torque", "joint_vel")
    )
    descent, lands = -np.diff(soles, axis=0) / dt, down[2:] & ~down[1:-1]
    impact = np.maximum(descent[1:], descent[:-1]) * lands  # the step in which it lands may already have slowed it
    cycle = round(1 / robot.gait.frequency / dt)

    def by_stride(values: np.ndarray) -> np.ndarray:
        return values[: len(values) // cycle * cycle].reshape(-1, cycle, *values.shape[1:]).max(axis=1)

    fastest = by_stride(impact)
    return {
        "touchdown": float(fastest.mean(axis=(0, 1), where=fastest > 0).max()),
        "lowest_step": float(np.median(by_stride(soles), axis=(0, 1)).min()),
        "power": float(np.abs(torque * turning).sum(axis=2).mean()),
        "peak_torque": float((np.abs(torque) / robot.actuator.torque_limit / physics.motor_strength).max()),
        "peak_speed": float((np.abs(turning) / robot.actuator.speed_limit).max()),
    }


def drive_everywhere(
    export: Path,
    robot: Robot,
    settings: dict[str, Physics],
    speeds: Sequence[float] = (),
    engines: Sequence[Engine] = REFERENCE_ENGINES,
    hard_episodes: int = 100,
) -> None:
    """Show `drive` in each engine and setting, and `gait` at these speeds in the first setting.

    `hard_episodes` are for a setting that is named hard, in MuJoCo.
    """
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = {}
        for engine in engines:
            for label, physics in settings.items():
                episodes = hard_episodes if (label, engine) == ("hard", "mujoco") else 100
                name = f"{label}, {episodes} episodes in {engine}"
                jobs[name] = pool.submit(drive, export, robot, engine, physics, episodes)
            for speed in speeds:
                usual = next(iter(settings.values()))
                jobs[f"at {speed} m/s, in {engine}"] = pool.submit(gait, export, robot, engine, usual, speed)
        for label, job in jobs.items():
            runs.show(f"  {label}", job.result())


def _group(
    export: Path,
    robot: Robot,
    engine: Engine,
    physics: Physics,
    count: int,
    rng: np.random.Generator,
    held: tuple[float, ...] | None = None,
    watch: Callable[[Motion], None] | None = None,
) -> dict[str, np.ndarray]:
    manifest, session = open_export(export)
    assert tuple(manifest["joint_names"]) == robot.joint_names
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
        command[:] = command if held is None else held
        readings = simulator.sense() | {"command": command, "state": state}
        targets, state = session.run(
            ["joint_target", "next_state"], {k: np.float32(readings[k]) for k in manifest["inputs"]}
        )
        if watch:
            simulator.advance(simulator.record, targets, None, watch)
        else:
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
