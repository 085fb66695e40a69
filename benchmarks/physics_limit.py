"""The physics limit: how fast an engine alone steps one A1 trotting in place, and how near the Simulator comes.
It ends with the compiled engine's rate beside MuJoCo's, and with what the task adds to it.

python benchmarks/physics_limit.py [--seconds 5] [--cores 2]

Rates are control steps for each second of CPU time, so other work on the machine disturbs them little.
"""

import argparse
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import numpy as np
from mujoco_batch import with_ideal_motors

from environments.legged.build import describe
from environments.legged.stepping.shard import LeggedShard
from environments.physics.parameters import CONTROL_DT, REFERENCE_ENGINES, Engine, Physics
from environments.physics.simulator import Simulator
from environments.physics.state import Start
from environments.robots.load import load_robot
from environments.robots.model import Robot
from environments.tasks import walk

EPISODE = 200  # control steps: an open-loop trot wanders, so it starts again this often
SHARDS = {"compiled": 512, "pybullet": 32, "mujoco": 64}  # as in training
RANDOMISED = Physics(payload=2.0, armature=0.01, joint_friction=0.3, delay=0.015, sensor_noise=1.0, push=0.3)
ROBOTS = {"nominal": Physics(), "randomised": RANDOMISED}


def trot(robot: Robot, steps: int) -> np.ndarray:
    """(steps, joints): the targets of the robot's gait alone, diagonal legs in phase."""
    side = np.repeat([1, -1, -1, 1], [len(leg.joints) for leg in robot.legs])
    clock = np.sin(2 * np.pi * robot.gait.frequency * CONTROL_DT * np.arange(steps))
    return robot.default_pose + np.maximum(np.outer(clock, side), 0) * robot.gait.swing


def stand(simulator: Simulator, physics: Physics) -> None:
    count = simulator.count
    start = Start(np.tile(simulator.robot.default_pose, (count, 1)), np.zeros((count, 3)), np.zeros((count, 3)))
    simulator.reset(np.arange(count), start, [physics] * count)


def bare_rate(engine: Engine, seconds: float) -> float:
    """Control steps/s of `stepSimulation` or `mj_step` alone, timed as the Simulator calls it."""
    simulator = Simulator(with_ideal_motors(load_robot("a1")), engine, 1, np.random.default_rng(0))
    module, name = __import__(engine), "stepSimulation" if engine == "pybullet" else "mj_step"
    advance, clock = getattr(module, name), time.perf_counter
    spent = 0.0

    def timed(*arguments: Any) -> None:
        nonlocal spent
        start = clock()
        advance(*arguments)
        spent += clock() - start

    targets = trot(simulator.robot, EPISODE)[:, None]
    steps, cpu, wall = 0, time.thread_time(), clock()
    with mock.patch.object(module, name, timed):
        while clock() - wall < seconds:
            stand(simulator, Physics())
            for target in targets:
                simulator.step(target)
            steps += EPISODE
    # The CPU clock is too slow to read around each call, so the wall clock's share is applied to it.
    spent *= (time.thread_time() - cpu) / (clock() - wall)
    simulator.close()
    return steps / spent


def limit(engine: Engine, seconds: float, cores: int = 2) -> float:
    """`bare_rate`, summed over `cores` processes that run at once."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
        ready = manager.Barrier(cores)
        return sum(pool.map(_together, [ready] * cores, [engine] * cores, [seconds] * cores))


def _together(ready: Any, engine: Engine, seconds: float) -> float:
    ready.wait(timeout=120)
    return bare_rate(engine, seconds)


def simulator_rate(engine: Engine, seconds: float, physics: Physics) -> float:
    """Control steps/s of a shard's `step` and `sense`, resets included."""
    count = SHARDS[engine]
    simulator = Simulator(with_ideal_motors(load_robot("a1")), engine, count, np.random.default_rng(0))
    stand(simulator, physics)
    targets = trot(simulator.robot, EPISODE)[:, None].repeat(count, axis=1)
    simulator.step(targets[0])  # the first step compiles
    steps, cpu, wall = 0, time.thread_time(), time.perf_counter()
    while time.perf_counter() - wall < seconds:
        stand(simulator, physics)
        for target in targets:
            simulator.step(target)
            simulator.sense()
        steps += EPISODE * count
    spent = time.thread_time() - cpu
    simulator.close()
    return steps / spent


def task_cost(adr: Any, count: int = 1024) -> tuple[float, float]:
    """µs for one robot's step in the compiled engine: alone, and with the whole task, in the same motion."""
    env, rng = describe(load_robot("a1"), "compiled", walk, adr=adr), np.random.default_rng(0)
    shard, actions = LeggedShard(env, count, rng, False), np.zeros((count, 12), np.float32)
    varied = env.randomization
    shard.reset(np.arange(count), varied and varied.draw(varied.limits, count, rng)[0])
    first, targets = shard.record.buffer.copy(), []
    for _ in range(EPISODE):
        targets.append(shard.sent(actions))
        shard.step(actions)

    def microseconds(step: Any) -> float:
        shard.record.buffer[:], began = first, time.thread_time()
        for each in targets:
            step(each)
        return 1e6 * (time.thread_time() - began) / (EPISODE * count)

    pairs = [(microseconds(shard.simulator.step), microseconds(lambda _: shard.step(actions))) for _ in range(5)]
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure each engine's physics limit.")
    parser.add_argument("--seconds", type=float, default=5.0, help="for each measurement")
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    for engine in REFERENCE_ENGINES:
        total = limit(engine, options.seconds, options.cores)
        bare = bare_rate(engine, options.seconds)
        print(f"{engine}: limit {total:,.0f} control steps/s on {options.cores} cores, {bare:,.0f} on one")
        for label, physics in ROBOTS.items():
            rate = simulator_rate(engine, options.seconds, physics)
            print(f"  Simulator, {SHARDS[engine]} robots, {label}: {rate:,.0f} on one core ({rate / bare:.0%})")
    for label, physics in ROBOTS.items():
        pairs = [[simulator_rate(each, 1.0, physics) for each in ("compiled", "mujoco")] for _ in range(3)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"{label}, on one core: compiled {ours:,.0f}, mujoco {theirs:,.0f}, ratio {ours / theirs:.0f}")
    for label, adr in (("nominal", False), ("randomised", "fixed")):
        alone, whole = task_cost(adr)
        print(f"{label}, µs a step: the engine alone {alone:.2f}, with the task {whole:.2f}, ratio {whole / alone:.2f}")


if __name__ == "__main__":
    main()
