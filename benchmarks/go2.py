"""A Go2 that `sim2real` trains from its real log. Its export drives the fitted robot in both other engines.

python benchmarks/go2.py path/to/go2.urdf path/to/hanging_sweep.csv [--seeds 4 5 6] [--hard 1000]
"""

import runs
from deployed import drive_everywhere

from environments.legged.calibration import calibrated
from environments.legged.examination.hard import hard
from environments.physics.parameters import Physics
from environments.robots.load import load_robot


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("urdf")
    parser.add_argument("log")
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6])
    parser.add_argument("--hard", type=int, default=100, help="episodes in the verdict's hard setting, in MuJoCo")
    options = parser.parse_args()
    settings = {"robot": options.urdf, "log": options.log, "kp": 20, "kd": 1.5}
    for seed in options.seeds:
        folder = options.results / f"go2-sim2real-{seed}"
        runs.train_controller(folder, options.ranks, "sim2real", seed, settings)
        robot, measured, _ = calibrated(load_robot(options.urdf), folder / "calibration.json")
        conditions = {"plain": Physics(**measured), "hard": hard(robot, Physics(**measured), calibrated=True)}
        drive_everywhere(folder / "export", robot, conditions, (0.2, 0.5, 1.0), hard_episodes=options.hard)


if __name__ == "__main__":
    main()
