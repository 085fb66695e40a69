"""On a GPU: the engine beside MJX, training's rate and memory, and whole commands. Keep the card to itself.

    pip install mujoco-mjx
    python benchmarks/gpu.py engine [--robot FILE] [--stairs]
    python benchmarks/gpu.py training [--robot FILE] [--stairs]
    python benchmarks/gpu.py controller [--robot FILE] [--pipeline robust] [--seeds 21 22 23]

MJX gets the settings that favour it: only the feet collide, and its solver makes one iteration. In our engine the
whole body collides. This file is also the pipeline of `training`.
"""

import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

import nodes
from environments.legged.build import describe
from environments.legged.stepping.shard import LeggedShard
from environments.physics.simulator import Simulator
from environments.robots.model import Robot
from environments.skills import climb
from environments.tasks import walk
from trotline_tracer import cuda_driver

STEPS, STARTS = 25, 256  # of an episode, in which the targets are random; and the starts that all the robots share
TRAINED = 16_384  # robots


def pipeline(robot: str = "a1", stairs: bool = False) -> None:
    env = nodes.quadruped(robot, task=climb if stairs else walk, adr="fixed" if stairs else True)
    actor = nodes.simple_actor(env, blindfold=True, hidden=(256, 128))
    nodes.train_ppo(actor, env, epoch_nb=200, rollout_per_epoch=TRAINED, critic_hidden=(256, 128), eval_interval=0)


def placed(robot: Robot, engine: Any, stairs: bool, count: int) -> Simulator:
    env = describe(robot, engine, climb if stairs else walk)
    shard = LeggedShard(env.at_level(0.7) if stairs else env, count, np.random.default_rng(0), False, lanes=1)
    shard.set_max_levels({"stairs_up": 1.0} if stairs else {})
    shard.reset(np.arange(count))
    return shard.simulator


def rate(step: Callable, state: Any, given: Any, robot: Robot, count: int) -> float:
    """Control steps/s, the best of three episodes. `step(state, given, targets)` also returns the trunks' heights."""
    from models.backends.jax_ops import jax

    noise = 0.15 * jax.random.normal(jax.random.key(0), (STEPS, count, len(robot.joints)))
    episode = jax.jit(
        lambda state, given, all_targets: jax.lax.scan(lambda s, t: step(s, given, t), state, all_targets)
    )
    seconds, targets = [], noise + np.float32(robot.default_pose)
    for _ in range(4):
        began = time.perf_counter()
        heights = jax.block_until_ready(episode(state, given, targets))[1]
        seconds.append(time.perf_counter() - began)
    assert np.isfinite(heights).mean() > 0.99, "the simulation diverged"
    return STEPS * count / min(seconds[1:])


def our_rates(robot: Robot, stairs: bool, counts: list[int]) -> list[float]:
    from models.backends.jax_ops import jax
    from trotline_tracer.in_jax import InJax
    from trotline_tracer.jit import Trace

    def advance(s: Any, targets: np.ndarray) -> dict[str, np.ndarray]:
        simulator.advance(s, targets, None)
        return {"height": s["height"]}

    simulator, rates = placed(robot, "compiled", stairs, STARTS), []
    trace = Trace(simulator.record, advance, ((len(robot.joints),),))
    for count in counts:
        kernel = InJax(trace, count, jax.local_devices()[0])

        def step(state: Any, lookups: Any, targets: Any, kernel: InJax = kernel) -> tuple:
            state, made = kernel(state, lookups, targets)
            return state, made["height"]

        state = kernel.state_of(simulator.record.buffer[np.arange(count) % STARTS])
        rates.append(rate(step, state, kernel.lookups, robot, count))
    return rates


def mjx_rate(robot: Robot, stairs: bool, count: int) -> float:
    """Every robot has the start and the ground of one."""
    import mujoco
    from mujoco import mjx

    from models.backends.jax_ops import jax

    feet = {leg.joints[-1] + 1 for leg in robot.legs}
    bodies = [
        replace(body, shapes=tuple(each for each in body.shapes if k in feet and each.kind in ("sphere", "capsule")))
        for k, body in enumerate(robot.bodies)
    ]
    simulator = placed(replace(robot, bodies=tuple(bodies)), "mujoco", stairs, 1)
    world, kp = simulator.backend.worlds[0], np.float32(simulator._motors.kp[0])
    option = world.model.opt
    option.cone, option.impratio, option.iterations, option.ls_iterations = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1, 1, 5
    option.disableflags = int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
    model = mjx.put_model(world.model)
    first = mjx.make_data(world.model).replace(qpos=jax.numpy.array(world.qpos))

    def one(data: Any, target: Any) -> tuple:
        data = data.replace(ctrl=kp * target)
        data = jax.lax.fori_loop(0, simulator.timing.substeps, lambda _, each: mjx.step(model, each), data)
        return data, data.qpos[2]

    state = jax.vmap(lambda _: first)(np.arange(count))
    return rate(lambda data, _, targets: jax.vmap(one)(data, targets), state, None, robot, count)


def megabytes_used() -> int:
    asked = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return round(int(subprocess.check_output(asked).split()[0]) * 2**20 / 1e6)


def main() -> None:
    import runs

    from environments.robots.load import load_robot

    parser = runs.parser(__doc__)
    parser.add_argument("what", choices=("engine", "training", "controller"))
    parser.add_argument("--robot", default="a1")
    parser.add_argument("--stairs", action="store_true")
    parser.add_argument("--pipeline", default="robust")
    parser.add_argument("--robots", type=int, nargs="+", default=[4096, 32_768, 131_072], help="in our engine")
    parser.add_argument("--mjx-robots", type=int, nargs="*", default=[32_768])
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    options = parser.parse_args()
    robot, name = load_robot(options.robot), f"gpu-{options.what}-{time.time_ns()}"
    label = f"{cuda_driver.cards()[0].name}, {robot.name}{' on stairs' * options.stairs}"

    if options.what == "engine":
        ours = our_rates(robot, options.stairs, options.robots)
        runs.show(f"{label}, control steps/s", {f"with {n}": x for n, x in zip(options.robots, ours, strict=True)})
        for count in options.mjx_robots:
            theirs = mjx_rate(robot, options.stairs, count)
            runs.show(f"MJX with {count}", {"control steps/s": theirs, "our best is": max(ours) / theirs})
    elif options.what == "training":
        settings, folder, used = {"robot": options.robot, "stairs": options.stairs}, options.results / name, [0]
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(runs.train, folder, options.ranks, __file__, 0, settings | {"--device": "cuda"})
            while not job.done():
                used.append(megabytes_used())
                time.sleep(0.5)
        job.result()
        runs.show(f"{label}, {TRAINED} robots", {"steps/s": runs.training_rate(folder), "most MB": max(used)})
    else:
        for seed in options.seeds:
            began, folder = time.time(), options.results / f"{name}-{seed}"
            run = runs.train(
                folder, options.ranks, options.pipeline, seed, {"robot": options.robot, "--device": "cuda"}
            )
            seconds = (folder / "export/manifest.json").stat().st_mtime - began
            runs.show(f"{label}, seed {seed}", {"seconds": seconds, "ready": run["verdict"]["ready"], **run["result"]})
            print(*run["verdict"]["reasons"], sep="\n")


if __name__ == "__main__":
    main()
