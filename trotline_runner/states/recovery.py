"""The rules for getting up: which policy may do it, how often, and when a robot counts as still or as standing."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from ..errors import Refused
from ..guard import slide, tilt_of
from ..output import Log
from ..policy import Policy

STILL_SECONDS = 0.5  # for which a robot must lie still, or stand
# The most that a still robot's readings spread in that time: about 0.5 rad/s for a joint, as damped legs sink slowly.
STILL_SPREAD = {"joint_pos": 0.07, "gravity": 0.05}
STILL_GYRO = 0.5  # rad/s, on average
UPRIGHT, NEAR_POSE = 20.0, 0.5  # degrees of tilt, and rad from the default pose, within which it stands
WAIT_SECONDS = 10.0  # for a fallen robot to lie still
PROVEN_SECONDS = 10.0  # of running, after which the attempts are counted afresh


@dataclass(frozen=True)
class Recovery:
    policy: Policy
    log: Log  # apart from the run's, since `calibrate` cannot replay a robot that rolls on the ground
    attempts: int  # in a row
    seconds: float  # for each
    after_falls: bool  # or only at the start, for a get-up export that runs by itself

    @staticmethod
    def check(getup: Policy, walker: Policy) -> None:
        """Refuses a get-up export that was not trained for the walker's robot."""
        if not getup.recovers:
            raise Refused("--getup takes the export of a `getup` run, and this one's manifest does not say `recovers`.")
        getup.check_fits(walker)


class Posture:
    """Give it each reading. It judges spreads, not speeds, which are noisy."""

    def __init__(self, policy: Policy) -> None:
        self._names, self._pose = policy.manifest["joint_names"], np.array(policy.manifest["default_pose"])
        self._rows: deque[tuple[float, dict[str, np.ndarray], str]] = deque()  # time, readings, and `_flaw`
        self._is_full = False

    def add(self, now: float, readings: dict[str, np.ndarray]) -> None:
        self._is_full = slide(self._rows, (now, readings, self._flaw(readings)), STILL_SECONDS)

    @property
    def is_still(self) -> bool:
        rows = [readings for _, readings, _ in self._rows]
        return bool(
            self._is_full
            and all(np.std([row[name] for row in rows], axis=0).max() < most for name, most in STILL_SPREAD.items())
            and np.abs([row.get("gyro", np.zeros(3)) for row in rows]).mean(axis=0).max() < STILL_GYRO
        )

    @property
    def problem(self) -> str:
        """Why it does not count as standing; empty if it does."""
        return next((flaw for _, _, flaw in reversed(self._rows) if flaw), "") or "it keeps moving" * (
            not self.is_still
        )

    def _flaw(self, readings: dict[str, np.ndarray]) -> str:
        if (tilt := tilt_of(readings)) > UPRIGHT:
            return f"the trunk tilts by {tilt:.0f} degrees"
        off = np.abs(readings["joint_pos"] - self._pose)
        return f"{self._names[off.argmax()]} is {off.max():.2f} rad from its default" if off.max() > NEAR_POSE else ""
