"""Cutting a log into windows that a simulator can replay, each from a start worked out from the log alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from environments.legged.calibration import LONGEST_DELAY
from environments.physics.parameters import PHYSICS_DT, SUBSTEPS
from environments.physics.state import Start
from environments.robots.model import Robot
from models.errors import InputError
from rts.logs.log import Log
from rts.replay import stand
from rts.replay.initial_state import StartFinder
from rts.transitions import HELD_OUT

LEAD = round(LONGEST_DELAY / PHYSICS_DT) + 1  # commands from before a window, which a delay brings into it
HANGING_STEPS, WALKING_STEPS = 50, 25  # control steps. On the ground, a replay without feedback soon strays
# Control steps that a fit leaves out, as they show the errors of a window's start. Hanging windows overlap by as many.
HANGING_SETTLING, WALKING_SETTLING = 15, 4
_LEEWAY = 10 * SUBSTEPS  # within which a walking window begins at the moment when the feet agree best on its speed
_STILL = 0.05  # a window whose joints move less than this share of the liveliest one's has nothing to tell
_LEAST_KP = 1e-4  # of the robot's: with it, a target can still carry a feed-forward torque


@dataclass(frozen=True)
class Windows:
    robot: Robot  # with any weights on its feet
    own_share: np.ndarray  # (joints,) as in `stand.weighted`
    fixed_base: bool
    first: np.ndarray  # (windows,) the sample at which each starts
    settling: np.ndarray  # (windows,) steps
    start: Start  # with the joints as measured
    targets: np.ndarray  # (LEAD + steps * SUBSTEPS, windows, joints)
    feedforward: np.ndarray | None  # likewise, in N·m, with what a target speed adds
    gains: np.ndarray | None  # (steps, 2, windows, joints): the log's kp and kd, as multiples of the robot's
    # (steps, windows, size) after each control step: `joint_pos`, the IMU's and `torque`. NaN where there is none.
    readings: dict[str, np.ndarray]

    @property
    def time(self) -> np.ndarray:
        """Seconds of logged time before each."""
        return self.first * PHYSICS_DT


def parts(log: Log) -> tuple[range, range]:
    """The samples to fit to, and those that are held out."""
    cut = round(len(log) * (1 - HELD_OUT))
    return range(cut), range(cut, len(log))


def spread_over(log: Log, robot: Robot, part: range, count: int, fixed_base: bool) -> Windows:
    """Up to `count` short windows, spread evenly over where the robot moves. Hanging, they can cover all of it."""
    least = HANGING_STEPS * SUBSTEPS if fixed_base else WALKING_STEPS * SUBSTEPS + _LEEWAY + LEAD
    if max(map(len, stretches := within(log, part)), default=0) <= least:
        raise InputError(
            f"{log.source} is too short, or too broken by gaps: both its first two thirds and its last third need "
            f"{(least + 1) * PHYSICS_DT:.1f} s without a gap. Record 15 s or more."
        )
    span, firsts, settling = least if fixed_base else least - LEAD, [], []
    for stretch in stretches:
        first = opening = _next_measured(log, stretch.start + (0 if fixed_base else LEAD))
        while first + (2 * HANGING_SETTLING * SUBSTEPS if fixed_base else span) < stretch.stop:
            firsts.append(first)
            settling.append(HANGING_SETTLING if fixed_base and first > opening else WALKING_SETTLING)
            first = _next_measured(log, first + span)
    motion = np.array([log.joint_pos[first : first + span].std(axis=0).max() for first in firsts])
    lively = np.flatnonzero((motion >= _STILL * motion.max()) | (fixed_base and len(firsts) <= count))
    chosen = lively[np.linspace(0, len(lively) - 1, min(count, len(lively))).round().astype(int)]
    starts = np.array(firsts)[chosen].tolist()
    if not fixed_base:
        finder, homes = StartFinder(stand.completed(log, robot), robot), _homes(log, starts)
        starts = [finder.surest(range(k, k + _LEEWAY, SUBSTEPS), home) for k, home in zip(starts, homes, strict=True)]
    steps = HANGING_STEPS + HANGING_SETTLING if fixed_base else WALKING_STEPS
    return cut(log, robot, starts, steps, fixed_base, part.stop, np.array(settling)[chosen])


def unbroken(log: Log, robot: Robot, part: range) -> list[Windows]:
    """All of that part of a hanging robot's log, with a new start only after a gap."""
    spans = [(_next_measured(log, stretch.start), stretch.stop) for stretch in within(log, part)]
    lengths = [(first, (stop - 1 - first) // SUBSTEPS) for first, stop in spans]
    return [cut(log, robot, [first], steps, True) for first, steps in lengths if steps > 0]


def within(log: Log, part: range) -> list[range]:
    clipped = (range(max(each.start, part.start), min(each.stop, part.stop)) for each in log.stretches())
    return [each for each in clipped if each]


def cut(
    log: Log,
    robot: Robot,
    firsts: Sequence[int],
    steps: int,
    fixed_base: bool,
    stop: float = math.inf,
    settling: np.ndarray | int = 0,
) -> Windows:
    """A window has no readings past the end of its stretch, or from the sample `stop` on."""
    logged, log = np.isin(robot.joint_names, log.joint_names), stand.completed(log, robot)
    homes, finder = _homes(log, firsts), StartFinder(log, robot)
    lowest, highest = np.array([(home.start, home.stop - 1) for home in homes]).T
    samples = np.clip(np.arange(-LEAD, steps * SUBSTEPS)[:, None] + firsts, lowest, highest)
    ticks = SUBSTEPS * np.arange(1, steps + 1)[:, None] + firsts
    is_read, readings = ((ticks <= highest) & (ticks < stop))[..., None], {}
    for name in ("joint_pos", "torque", *(() if fixed_base else ("gyro", "gravity"))):
        if (signal := getattr(log, name)) is not None:
            known = is_read if name in ("gyro", "gravity") else is_read & logged
            readings[name] = np.where(known, signal[np.minimum(ticks, highest)], np.nan)
    return Windows(
        *stand.weighted(robot, log.foot_weight),
        fixed_base,
        np.array(firsts),
        np.broadcast_to(settling, len(firsts)),
        Start(*map(np.array, zip(*map(finder.start, firsts, homes), strict=True))),  # type: ignore[arg-type]
        log.target[samples],
        *_rest_of_command(log, robot, samples),
        readings,
    )


def _rest_of_command(log: Log, robot: Robot, samples: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    def at(signal: np.ndarray | None, usual: np.ndarray | float) -> np.ndarray:
        return np.broadcast_to(usual, (*samples.shape, len(robot.joints))) if signal is None else signal[samples]

    motors, driven = robot.actuator, at(log.driven, 1.0)
    kp, kd = at(log.kp, motors.kp) * driven, at(log.kd, motors.kd) * driven
    feedforward = at(log.feedforward, 0.0) * driven + kd * at(log.target_vel, 0.0)
    stiffness = np.maximum(np.where(robot.is_wheel, kd, kp) / robot.target_gain, _LEAST_KP)
    shares = stiffness, np.divide(kd, motors.kd, np.ones(kd.shape), where=motors.kd > 0)
    gains = np.stack(shares, axis=1)[LEAD + SUBSTEPS // 2 :: SUBSTEPS]
    return feedforward if feedforward.any() else None, None if np.allclose(gains, 1) else gains


def _homes(log: Log, samples: Sequence[int]) -> list[range]:
    stretches = log.stretches()
    return [stretches[index - 1] for index in np.searchsorted(log.starts, samples, side="right")]


def _next_measured(log: Log, sample: int) -> int:
    ahead = log.measured[sample : sample + 10 * SUBSTEPS]
    return sample + (int(ahead.argmax()) if len(ahead) else 0)
