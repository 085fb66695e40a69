"""How often a verdict changes with the examination's seed.

    python benchmarks/verdicts.py results/one results/another [--seeds 101 102 103]

Each experiment's export is examined again with each seed. A change is a verdict that differs from most of that
controller's, the run's own among them.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import runs


def missed(verdict: dict) -> str:
    """The figures of its checks that are missed or in doubt."""
    checks = (each for each in verdict["checks"] if not (each["met"] and each["sure"]))
    return ", ".join(f"{each['trial']} {each['figure']}".strip() for each in checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiments", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--jobs", default="2")
    options, changes = parser.parse_args(), 0
    for folder in options.experiments:
        words = [sys.executable, "-m", "trotline", "examine", str(folder), "--json", "--jobs", options.jobs]
        verdicts = [runs.summary(folder)["verdict"]]
        verdicts += [json.loads(subprocess.check_output([*words, f"--seed={seed}"])) for seed in options.seeds]
        ready = [each["ready"] for each in verdicts]
        changes += min(sum(ready), len(ready) - sum(ready))
        runs.show(folder.name, {"ready": ready, "missed": missed(verdicts[0]) or "none"})
    runs.show("in all", {"verdicts": len(options.experiments) * (1 + len(options.seeds)), "changes": changes})


if __name__ == "__main__":
    main()
