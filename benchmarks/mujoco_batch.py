"""The `walk` pipeline's task on `mujoco.batch`, for rsl_rl to train on. Run it to compare it with our MuJoCo engine."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np
from mujoco.batch import Batch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from environments.legged.build import describe
from environments.legged.env import LeggedEnv
from environments.legged.gains import with_gains
from environments.physics.backend import EngineState, Placement
from environments.physics.batch import PhysicsBatch
from environments.physics.engines.mujoco.backend import MujocoBackend
from environments.physics.motors import Motors
from environments.physics.parameters import Physics
from environments.physics.rotations import from_quaternions, to_quaternions, unrotate
from environments.robots.load import load_robot
from environments.robots.model import Robot
from environments.tasks.walking import walk
from runtime.workers.episodes import Episodes
from trotline_tracer.record import Fields, Record


class BatchBackend:
    """The part of a `Backend` that nominal robots on flat ground need. One call steps them all, on every core."""

    def __init__(self, _engine: str, robot: Robot, count: int, motors: Motors, *world: Any) -> None:
        self._motors, self.record = motors, Record(count)
        self._single = MujocoBackend(robot, 1, motors, *world[:3])

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        """Called once. Our own back end fills in the model, so the two cannot differ."""
        assert len(rows) == len(self.record) and physics.one(0) == Physics() and self._motors.plain.all()
        self._single.configure(rows[:1], physics)
        self._batch = Batch(self._single.worlds[0].model, len(rows))
        self._qpos, self._qvel, self._ctrl, self._torque = map(
            self._batch.bind, ("qpos", "qvel", "ctrl", "actuator_force")
        )

    def place(self, rows: np.ndarray, start: Placement) -> None:
        self._batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE)
        w_first = np.roll(to_quaternions(start.rotation), 1, axis=1)
        self._qpos[rows] = np.hstack([start.position, w_first, start.joint_pos])
        self._qvel[rows] = np.hstack([start.velocity, start.gyro, start.joint_vel])

    def step(self, s: Fields, targets: np.ndarray) -> None:
        """Without a delay, a control step's targets are all the same."""
        np.multiply(self._motors.kp, targets[:, 0], out=self._ctrl)
        self._batch.step(nstep=targets.shape[1])
        qpos, qvel = self._qpos.copy(), self._qvel.copy()
        rotation = from_quaternions(qpos[:, [4, 5, 6, 3]])
        trunk = qpos[:, :3], rotation, unrotate(rotation, qvel[:, :3]), qvel[:, 3:6]
        s.update(**EngineState(*trunk, qpos[:, 7:], qvel[:, 6:], self._torque.copy())._asdict())

    def close(self) -> None:
        self._single.close()


def with_ideal_motors(robot: Robot) -> Robot:
    """They keep their torque at any speed, so MuJoCo's own actuators can drive them, which is its fastest way."""
    return replace(robot, actuator=replace(robot.actuator, corner_speed=np.full(len(robot.joints), np.inf)))


def walking_env() -> LeggedEnv:
    """What `--pipeline walk` trains on by default, but in MuJoCo."""
    return describe(with_ideal_motors(with_gains(load_robot("a1"), None, None, True)), "mujoco", walk)


def batched_episodes(env: LeggedEnv, count: int, seed: int) -> Episodes:
    with mock.patch("environments.physics.simulator.open_backend", BatchBackend):
        return Episodes(env, count, np.random.default_rng(seed), evaluation=False)


def disagreement(count: int = 8, steps: int = 600) -> float:
    """The largest difference from our MuJoCo engine in any observation or reward, under random actions and resets."""
    env, rng = walking_env(), np.random.default_rng(0)
    batched = batched_episodes(env, count, seed=0)
    looped = Episodes(env, count, np.random.default_rng(0), evaluation=False)
    largest = 0.0
    for _ in range(steps):
        actions = rng.standard_normal((count, env.spaces.actions.size), np.float32)
        rewards = [each.step(actions)[0].reward for each in (batched, looped)]
        largest = max(largest, np.abs(batched.observation - looped.observation).max(), np.ptp(rewards, axis=0).max())
    return float(largest)


if __name__ == "__main__":
    print(f"The largest difference from our MuJoCo engine is {disagreement():g}.")
