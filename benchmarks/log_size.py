"""The time and the memory that reading a log takes, at a quarter of its length and at all of it.

.venv/bin/python benchmarks/log_size.py [--minutes 60] [--rate 1000]

The log is a CSV file of 12 joints with their speeds, and an IMU. An hour of it takes 1.4 GB of temporary space.
"""

import argparse
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from rts.logs import read_log

JOINTS = [f"{leg}_{part}" for leg in ("FL", "FR", "RL", "RR") for part in ("hip", "thigh", "calf")]
HEADER = [
    "time",
    *(f"{joint}.{signal}" for signal in ("pos", "target", "vel") for joint in JOINTS),
    *(f"gyro.{axis}" for axis in "xyz"),
    *(f"quat.{axis}" for axis in "wxyz"),
]
EPOCH = 1_750_000_000


def one_second(rate: int) -> list[str]:
    """Its rows, without the whole seconds of their times. Commands change at 50 Hz."""
    t = np.arange(rate)[:, None] / rate
    phase, held = 2 * np.pi * t + np.arange(12), 2 * np.pi * (t * 50 + 1e-9).astype(int) / 50 + np.arange(12)
    roll, zero = 0.1 * np.sin(phase[:, :1]), np.zeros_like(t)
    joints = [0.4 * np.sin(phase - 0.2), 0.4 * np.sin(held), 0.8 * np.pi * np.cos(phase - 0.2)]
    imu = [0.2 * np.pi * np.cos(phase[:, :1]), zero, zero, np.cos(roll / 2), np.sin(roll / 2), zero, zero]
    text = io.StringIO()
    np.savetxt(text, np.hstack([t, *joints, *imu]), fmt=["%.6f"] + ["%.5f"] * 43, delimiter=",")
    return [line[1:] for line in text.getvalue().splitlines(keepends=True)]


def measure(path: Path) -> tuple[int, float, float, float]:
    start, cpu = time.perf_counter(), time.process_time()
    log, _ = read_log(path, None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return len(log), time.perf_counter() - start, time.process_time() - cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=1000)
    args = parser.parse_args()
    rows, written = ["", *one_second(args.rate)], 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text(",".join(HEADER) + "\n")
        for seconds in (round(args.minutes * 15), round(args.minutes * 60)):
            with path.open("a") as file:
                file.writelines(str(EPOCH + second).join(rows) for second in range(written, seconds))
            written = seconds
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:  # for a peak of its own
                samples, wall, cpu, peak = fresh.submit(measure, path).result()
            print(
                f"{seconds / 60:g} min at {args.rate} Hz, {path.stat().st_size / 1e6:.0f} MB: {samples} samples in "
                f"{wall:.1f} s ({cpu:.1f} s of CPU), peak memory {peak / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
