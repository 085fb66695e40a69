"""Train `robust` at its defaults from bare descriptions, and run each export in MuJoCo and PyBullet, for 100 episodes.

python benchmarks/bodies.py examples/robots/hexapod.urdf.xacro examples/robots/wheeled.urdf.xacro
python benchmarks/bodies.py path/to/g1_12dof.urdf --seeds 5 6 7 --push 0.3

`still_...` are the errors of a robot that ignores the same commands and stands.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import runs
from deployed import drive

from environments.physics.parameters import REFERENCE_ENGINES, Physics
from environments.robots.load import load_robot


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("robots", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[5])
    parser.add_argument("--push", type=float, default=0.0, help="the physical parameter, in m/s")
    options = parser.parse_args()
    physics = Physics(sensor_noise=1.0, push=options.push)
    for source in options.robots:
        robot = load_robot(source)
        for seed in options.seeds:
            folder, began = options.results / f"robust-{robot.name}-{seed}", time.time()
            verdict = runs.train(folder, options.ranks, "robust", seed, {"robot": source})["verdict"]
            runs.show(folder.name, {"seconds": round(time.time() - began), "ready": verdict["ready"]})
            print(*(f"  {reason}\n" for reason in verdict["reasons"]), sep="", end="")
            with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
                jobs = {each: pool.submit(drive, folder / "export", robot, each, physics) for each in REFERENCE_ENGINES}
                for engine, job in jobs.items():
                    runs.show(f"  in {engine}", job.result())


if __name__ == "__main__":
    main()
