"""Playing a log's commands to a simulator, with no feedback, and comparing the motion with the log's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from environments.correction import total_nudge
from environments.legged.calibration import OnStand
from environments.legged.env import LeggedEnv
from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import PHYSICS_DT, SUBSTEPS, Engine, Physics
from environments.physics.simulator import Simulator
from environments.physics.state import Start
from rts.replay.windows import LEAD, Windows
from runtime.health.liveness import alive

Readings = dict[str, np.ndarray]
Correct = Callable[[Readings, np.ndarray], np.ndarray]  # from the sensors and the targets to a nudge

_AS_ANGLE = {"joint_pos": 1.0, "gravity": 0.5, "gyro": 0.03}  # the weights that make errors comparable, in rad
_OUTLIER = 0.03  # rad. Beyond this an error counts linearly: a stumble must not outvote the rest
WHEEL_SECONDS = 0.1  # nothing pulls a wheel's angle back, so its error is what it loses in this time
_DIVERGED = 10.0  # rad: the error of a replay that is not finite


def replay(
    engine: Engine, windows: Windows, candidates: Sequence[Physics], fix: Correct | None = None
) -> list[Readings]:
    """What the sensors read after each control step, under each set of parameters."""
    together = len(candidates) if engine == "compiled" else 1  # the other engines slow down as their worlds fill
    count = together * len(windows.first)
    simulator = Simulator(windows.robot, engine, count, np.random.default_rng(0), fixed_base=windows.fixed_base)
    try:
        groups = [candidates[first : first + together] for first in range(0, len(candidates), together)]
        return [readings for group in groups for readings in _play(simulator, windows, group, fix)]
    finally:
        simulator.close()


def corrections_of(env: LeggedEnv) -> Correct | None:
    def nudge(sensed: Readings, sent: np.ndarray) -> np.ndarray:
        observation, slices = np.zeros((len(sent), env.spaces.size), np.float32), env.spaces.slices()
        for name, reading in sensed.items():
            observation[:, slices[name]] = np.nan_to_num(reading)
        return total_nudge(env, observation, sent)

    return nudge if env.corrections else None


def _play(simulator: Simulator, windows: Windows, candidates: Sequence[Physics], fix: Correct | None) -> list[Readings]:
    """Each candidate has a row for each window."""
    copies, joints = len(candidates), len(windows.robot.joints)
    calm = [replace(each, delay=0.0, sensor_noise=0.0, push=0.0) for each in candidates]
    physics = PhysicsBatch.of(calm, joints).repeated(len(windows.first))
    physics["leg_mass"][:] = 1 + (physics["leg_mass"] - 1) * windows.own_share
    stands = [OnStand.of(each) if windows.fixed_base else OnStand() for each in candidates]
    tilt = np.repeat([(each.stand_roll, each.stand_pitch, 0.0) for each in stands], len(windows.first), axis=0)
    cables = np.repeat([np.broadcast_to(each.cable_torque, joints) for each in stands], len(windows.first), axis=0)
    given: dict[str, Any] = {
        k: np.tile(part, (copies, 1)) for k, part in vars(windows.start).items() if part is not None
    }
    start = Start(**given)
    start = replace(
        start, joint_pos=start.joint_pos - physics["encoder_offset"], roll_pitch_yaw=start.roll_pitch_yaw + tilt
    )
    simulator.reset(np.arange(simulator.count), start, physics)

    targets = _arriving(windows, candidates)
    # A cable's pull is played as a shift of the target, and so is taken off the torque that the motor reports.
    scale = np.where(windows.robot.is_wheel, physics["kd_scale"], physics["kp_scale"]) * physics["motor_strength"]
    nudge = cables / np.maximum(windows.robot.target_gain * scale, 1e-9)
    sensed, history, gains = simulator.sense(), [], np.ones((2, simulator.count, joints))
    for step, first in enumerate(range(0, len(targets), SUBSTEPS)):
        if windows.gains is not None:
            before, gains = gains, np.tile(windows.gains[step], (1, copies, 1))
            if len(rows := np.flatnonzero((gains != before).any(axis=(0, 2)))):
                changed = physics.take(rows)
                changed["kp_scale"][:] *= gains[0, rows]
                changed["kd_scale"][:] *= gains[1, rows]
                simulator.retune(rows, changed)
        learnt: np.ndarray | float = 0.0
        if fix:
            learnt = fix(sensed, np.tile(windows.targets[LEAD + first :][:SUBSTEPS].mean(axis=0), (copies, 1)))
        simulator.step(targets[first : first + SUBSTEPS], nudge / gains[0] + learnt)
        history.append(dict(sensed := simulator.sense()))
        if "torque" in windows.readings:  # a motor works it out from its current, and so does not know that it is weak
            history[-1]["torque"] = (simulator.present_torque() - cables) / physics["motor_strength"]
        alive()
    names = {"joint_vel", *windows.readings}
    parts = {name: np.split(np.stack([each[name] for each in history]), copies, axis=1) for name in names}
    return [{name: parts[name][index] for name in parts} for index in range(copies)]


def _arriving(windows: Windows, candidates: Sequence[Physics]) -> np.ndarray:
    """(samples, rows, joints) targets at the motors, moved by as much as gives the feed-forward torque."""
    by_delay = {delay: delayed(windows.targets, delay) for delay in {each.delay for each in candidates}}
    if (torque := windows.feedforward) is not None:
        kp = windows.robot.target_gain * (1 if windows.gains is None else windows.gains[:, 0].repeat(SUBSTEPS, axis=0))
        by_delay = {delay: targets + delayed(torque, delay) / kp for delay, targets in by_delay.items()}
    return np.concatenate([by_delay[each.delay] for each in candidates], axis=1)


def delayed(targets: np.ndarray, delay: float) -> np.ndarray:
    """The targets that reach the motors. A part of a physics step blends two, which gives a search a slope."""
    whole = math.floor(steps := min(round(delay / PHYSICS_DT, 9), LEAD - 1))
    newer, older = (targets[LEAD - lag : len(targets) - lag] for lag in (whole, whole + 1))
    return newer + (steps - whole) * (older - newer)


def errors(windows: Windows, replayed: Readings, name: str = "joint_pos") -> np.ndarray:
    """NaN where the log has no reading."""
    found = np.nan_to_num(replayed[name], nan=_DIVERGED).clip(-1e4, 1e4) - windows.readings[name]
    if name == "joint_pos" and (wheels := windows.robot.is_wheel).any():
        found[..., wheels] = np.diff(found[..., wheels], axis=0, prepend=0) * (WHEEL_SECONDS / (SUBSTEPS * PHYSICS_DT))
    return found


def rmse(pairs: Sequence[tuple[Windows, Readings]]) -> float:
    """Of the joint angles, in rad, over every control step."""
    return float(np.sqrt(np.nanmean(np.concatenate([errors(*pair).ravel() for pair in pairs]) ** 2)))


def residuals(candidates: Sequence[Physics], sets: Sequence[Windows]) -> list[list[np.ndarray]]:
    """By candidate, the blocks whose squares a fit lowers: (steps, windows, size) in rad, and 0 where nothing counts.

    A set of windows has a block for its motion, and one for any torques, since their noise is of another size.
    """
    by_set = [[_blocks(windows, each) for each in replay("compiled", windows, candidates)] for windows in sets]
    return [[block for blocks in each for block in blocks] for each in zip(*by_set, strict=True)]


def _blocks(windows: Windows, replayed: Readings) -> list[np.ndarray]:
    motion = [share * errors(windows, replayed, name) for name, share in _AS_ANGLE.items() if name in windows.readings]
    blocks = [np.concatenate(motion, axis=2)]
    if "torque" in windows.readings:
        blocks.append(errors(windows, replayed, "torque") / windows.robot.actuator.kp)
    settled = (np.arange(len(blocks[0]))[:, None] >= windows.settling)[..., None]
    counted = [np.where(settled & ~np.isnan(block), block, 0.0).astype(np.float32) for block in blocks]
    return [error / np.sqrt(np.sqrt(1 + np.square(error / _OUTLIER))) for error in counted]
