"""Cutting a log into windows that a simulator can replay, each from a start worked out from the log alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from environments.calibration import LONGEST_DELAY
from environments.physics.kinematics import Feet
from environments.physics.parameters import PHYSICS_DT, SUBSTEPS
from environments.physics.rotations import from_roll_pitch_yaw, skew
from environments.physics.state import Start
from environments.robots.model import Robot
from models.errors import InputError
from rts.log import Log
from rts.transitions import HELD_OUT

LEAD = round(LONGEST_DELAY / PHYSICS_DT) + 1  # commands from before a window, which a delay brings into it
HANGING_STEPS, WALKING_STEPS = 50, 25  # control steps. On the ground, a replay without feedback soon strays
_TILT_SAMPLES = 40  # to either side of a start, over which the IMU's noise is averaged
_STILL = 0.05  # a window whose joints move less than this share of the liveliest one's has nothing to tell


@dataclass(frozen=True)
class Windows:
    fixed_base: bool
    time: np.ndarray  # (windows,) s of logged time at which each starts
    start: Start  # with the joints as measured
    targets: np.ndarray  # (LEAD + steps * SUBSTEPS, windows, joints)
    readings: dict[str, np.ndarray]  # (steps, windows, size) after each control step: `joint_pos`, and the IMU's


def parts(log: Log) -> tuple[range, range]:
    """The samples to fit to, and those that are held out."""
    cut = round(len(log) * (1 - HELD_OUT))
    return range(cut), range(cut, len(log))


def spread_over(log: Log, robot: Robot, part: range, count: int, fixed_base: bool) -> Windows:
    """Up to `count` short windows that do not overlap, spread evenly over where the robot moves."""
    steps = HANGING_STEPS if fixed_base else WALKING_STEPS
    span, firsts = steps * SUBSTEPS, []
    for stretch in _within(log, part):
        first = _next_measured(log, stretch.start + LEAD)
        while first + span < stretch.stop:
            firsts.append(first)
            first = _next_measured(log, first + span)
    if not firsts:
        raise InputError(
            f"{log.source} is too short, or too broken by gaps: both its first two thirds and its last third need "
            f"{(span + LEAD + 1) * PHYSICS_DT:.1f} s without a gap. Record 15 s or more."
        )
    motion = np.array([log.joint_pos[first : first + span].std(axis=0).max() for first in firsts])
    lively = np.array(firsts)[motion >= _STILL * motion.max()]
    chosen = lively[np.linspace(0, len(lively) - 1, min(count, len(lively))).round().astype(int)]
    return _cut(log, robot, chosen.tolist(), steps, fixed_base)


def unbroken(log: Log, robot: Robot, part: range) -> list[Windows]:
    """All of that part of a hanging robot's log, with a new start only after a gap."""
    spans = [(_next_measured(log, stretch.start), stretch.stop) for stretch in _within(log, part)]
    lengths = [(first, (stop - 1 - first) // SUBSTEPS) for first, stop in spans]
    return [_cut(log, robot, [first], steps, True) for first, steps in lengths if steps > 0]


def _within(log: Log, part: range) -> list[range]:
    clipped = (range(max(each.start, part.start), min(each.stop, part.stop)) for each in log.stretches())
    return [each for each in clipped if each]


def _next_measured(log: Log, sample: int) -> int:
    ahead = log.measured[sample : sample + 10 * SUBSTEPS]
    return sample + (int(ahead.argmax()) if len(ahead) else 0)


def _cut(log: Log, robot: Robot, firsts: Sequence[int], steps: int, fixed_base: bool) -> Windows:
    stretches, feet = log.stretches(), Feet(robot)
    homes = [stretches[index - 1] for index in np.searchsorted(log.starts, firsts, side="right")]
    starts = [_start(log, feet, robot.height, first, home) for first, home in zip(firsts, homes, strict=True)]
    samples = np.arange(-LEAD, steps * SUBSTEPS)[:, None] + firsts
    ticks = SUBSTEPS * np.arange(1, steps + 1)[:, None] + firsts
    names = ("joint_pos",) if fixed_base else ("joint_pos", "gyro", "gravity")
    return Windows(
        fixed_base,
        np.array(firsts) * PHYSICS_DT,
        Start(*map(np.array, zip(*starts, strict=True))),
        log.target[np.maximum(samples, [home.start for home in homes])],
        {name: signal[ticks] for name in names if (signal := getattr(log, name)) is not None},
    )


def _start(log: Log, feet: Feet, height: float, sample: int, home: range) -> tuple[np.ndarray, ...]:
    """The fields of a `Start`. The trunk's velocity is what keeps the lowest feet still on the ground."""

    def near(offset: int) -> int:
        return min(max(sample + offset, home.start), home.stop - 1)

    def speeds(offset: int) -> tuple[np.ndarray, np.ndarray]:
        at, before, after = near(offset), near(offset - SUBSTEPS // 2), near(offset + SUBSTEPS // 2)
        slope = (log.joint_pos[after] - log.joint_pos[before]) / (max(after - before, 1) * PHYSICS_DT)
        return slope if log.joint_vel is None else log.joint_vel[at], np.zeros(3) if log.gyro is None else log.gyro[at]

    down = _down(log, sample, range(near(-_TILT_SAMPLES), near(_TILT_SAMPLES) + 1))
    angles = np.array([np.arctan2(-down[1], -down[2]), np.arctan2(down[0], np.hypot(down[1], down[2])), 0.0])
    rotation, velocities = from_roll_pitch_yaw(*angles), []
    for offset in (-SUBSTEPS, 0, SUBSTEPS):  # a foot that is just landing or leaving misleads one of the three
        joint_pos, (joint_vel, gyro), tick = log.joint_pos[near(offset)], speeds(offset), 1e-4
        turned = rotation @ (np.eye(3) + tick * skew(gyro))
        now, soon = feet.offsets(np.array([joint_pos, joint_pos + tick * joint_vel]), np.array([rotation, turned]))
        load = np.exp((now[:, 2].min() - now[:, 2]) / (0.02 * height))
        velocities.append(load @ (now - soon) / (tick * load.sum()))
    return log.joint_pos[sample], angles, np.median(velocities, axis=0), *speeds(0)


def _down(log: Log, sample: int, around: range) -> np.ndarray:
    """Gravity at `sample`, averaged over readings that the gyro has turned back to that moment."""
    if log.gravity is None:
        return np.array([0.0, 0.0, -1.0])
    if log.gyro is None:
        return log.gravity[sample]
    gravity, gyro = log.gravity[around.start : around.stop], log.gyro[around.start : around.stop]
    drift = PHYSICS_DT * np.cumsum(np.cross(gyro, gravity), axis=0)
    return (gravity + drift - drift[sample - around.start]).mean(axis=0)
