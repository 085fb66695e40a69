"""Train a walking pipeline, then run its export for 100 episodes in the engines that it did not train in.

python benchmarks/walk.py                                     `walk` on the A1
python benchmarks/walk.py --pipeline robust --hard 1000 --speeds 0.2 0.5 1 --timed
python benchmarks/walk.py servo8 path/to/g1_12dof.urdf --pipeline robust --noise 1 --push 0.5 --seeds 5

`still_...` are the errors of a robot that ignores the same commands and stands.

The public robots of docs/benchmarks.md are from these GitHub repositories, among others: Gepetto/example-robot-data,
unitreerobotics/unitree_ros, DeepRoboticsLab/deep_robotics_model, MiRoboticsLab/cyberdog_simulator,
bdaiinstitute/spot_description, chvmp/champ, mangdangroboticsclub/mini_pupper_ros, G-Levine/pupper_v3_description,
OpenQuadruped/spot_mini_mini, HumaRobotics/phantomx_description, limxdynamics/robot-description and
apirrone/Open_Duck_Playground.
"""

import os
import time

import runs
from deployed import drive_everywhere

from environments.legged.examination.hard import hard
from environments.physics.parameters import ENGINES, REFERENCE_ENGINES, Physics
from environments.robots.load import load_robot

LAST_TRAINING = {"walk": "train_ppo", "robust": "fine_tune"}  # node names, by pipeline


def main() -> None:
    parser = runs.parser(__doc__)
    add = parser.add_argument
    add("robots", nargs="*", default=["a1"])
    add("--pipeline", choices=LAST_TRAINING, default="walk")
    add("--engine", choices=ENGINES, default="compiled", help="to train in")
    add("--seeds", type=int, nargs="+", default=[4, 5, 6])
    add("--steps", type=int, help="default: the pipeline's")
    add("--no-symmetry", action="store_true")
    add("--timed", action="store_true", help="reuse no run, and include the report's time. Keep the machine quiet")
    add("--noise", type=float, default=0.0, help="sensor noise in the test episodes; 1 is typical")
    add("--push", type=float, default=0.0, help="pushes in the test episodes, in m/s")
    add("--hard", type=int, nargs="?", const=100, metavar="EPISODES", help="also test in the verdict's hard setting")
    add("--speeds", type=float, nargs="+", default=[], help="in m/s, at which to measure landings, steps and power")
    options = parser.parse_args()
    last, others = LAST_TRAINING[options.pipeline], tuple(each for each in REFERENCE_ENGINES if each != options.engine)
    settings = {"engine": options.engine, "steps": options.steps}
    name = f"{options.pipeline}-{options.engine}-{options.steps or 'default'}"
    if options.no_symmetry:
        settings |= {"train_ppo.symmetry": False, f"{last}.symmetry": False}
        name += "-asymmetric"
    if options.timed:
        os.environ["TROTLINE_REPORT"] = "1"
        name += f"-{time.time_ns()}"

    for source in options.robots:
        robot = load_robot(source)
        conditions = {"plain": Physics(sensor_noise=options.noise, push=options.push)}
        if options.hard:
            conditions["hard"] = hard(robot, Physics())
        for seed in options.seeds:
            folder = options.results / f"{robot.name}-{name}-{seed}"
            run = runs.train_controller(folder, options.ranks, options.pipeline, seed, settings | {"robot": source})
            runs.show(
                f"  in {options.engine}", {"steps_per_second": round(runs.training_rate(folder, last))} | run["result"]
            )
            drive_everywhere(folder / "export", robot, conditions, options.speeds, others, options.hard)


if __name__ == "__main__":
    main()
