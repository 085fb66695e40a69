"""Trotline beside Stable-Baselines3, rsl_rl and the bare engines, in paired runs that take turns. `make bench` runs it.

Keep the machine quiet. Each measurement is kept under --results, so a repeated command goes on where it was. At the end
the tables of the chosen cases are written anew in docs/speed.md.
"""

from pathlib import Path

import beside_rsl_rl
import beside_sb3
import runs
from measurements import CORES, Measurements, publish

CASES = [*beside_sb3.SETUPS, "rsl_rl"]


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--peer", default=".venv-sb3/bin/python", help="the Python that has Stable-Baselines3")
    parser.add_argument(
        "--patience", type=float, default=3.2, help="SB3 walks for this many times our time to 0.10 m/s"
    )
    parser.add_argument("--rsl-rl", default=".venv-rsl-rl/bin/python", help="the Python that has rsl_rl")
    parser.add_argument("--rsl-rl-steps", type=int, default=beside_rsl_rl.PEER_STEPS, help="how long rsl_rl trains")
    parser.set_defaults(ranks=CORES + 2, results=Path("results/bench"))
    options = parser.parse_args()

    kept = Measurements(options.results)
    sb3 = beside_sb3.Bench(kept, options)
    sb3_cases = [case for case in options.cases if case in beside_sb3.SETUPS]
    for seed in range(options.pairs):
        for case in sb3_cases:
            getattr(sb3, case)(seed)
    if sb3_cases:
        publish("make bench", beside_sb3.table(kept))
    if "rsl_rl" in options.cases:
        for number in range(options.pairs):
            beside_rsl_rl.measure_pair(kept, options, number)
        publish("make bench: rsl_rl", beside_rsl_rl.table(kept))


if __name__ == "__main__":
    main()
