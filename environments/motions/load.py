"""Read a clip for a robot: find out how its file is meant, resample it, and mend it."""

from pathlib import Path

import numpy as np

from environments.motions import mending
from environments.motions.clip import Clip, JointOrder, Poses, QuaternionOrder, UpAxis
from environments.motions.conventions import find_convention, poses_of
from environments.motions.formats import read_frames
from environments.motions.joints import robot_for
from environments.physics.parameters import GRAVITY
from environments.robots.model import Robot
from models.errors import InputError

SHORTEST, LONGEST = 0.2, 300.0  # s
_FASTEST, _LONGEST_FLIGHT = 5.0, 1.2  # in √(g × standing height), which is 14 m/s for the G1; and in s
REPAIRS = (
    mending.within_limits,
    mending.within_speeds,
    mending.on_the_floor,
    mending.without_sliding,
    mending.overlapping,
)


def load_clip(
    path: str | Path,
    robot: str | Path,
    fps: float | None = None,
    *,
    start: float = 0.0,
    end: float | None = None,
    loop: bool | None = None,
    quaternion: QuaternionOrder | None = None,
    up: UpAxis | None = None,
    joint_order: JointOrder | None = None,
) -> tuple[Clip, Robot]:
    """Also returns the robot, with every joint of the clip driven. Settings that are None come from the file."""
    frames = read_frames(path := Path(path).expanduser())
    loaded, orders = robot_for(frames, robot, path, by_name=joint_order is None)
    if not (fps := fps or frames.fps):
        raise InputError(f"{path} does not say its frame rate. Set fps; most such clips have 30 or 60.")
    model, times = loaded.robot, np.arange(len(frames.angles)) / fps
    if model.is_wheel.any():
        raise InputError(f"a clip gives every joint an angle, so {model.name} must `lock` its wheels in a robot file.")
    rows = np.flatnonzero((times >= start - 1e-9) & (times <= (np.inf if end is None else end + 1e-9)))
    if not SHORTEST <= (seconds := max(len(rows) - 1, 0) / fps) <= LONGEST:
        raise InputError(
            f"{path} lasts {times[-1]:.4g} s at {fps:g} frames a second, of which `start` and `end` leave "
            f"{seconds:.4g}. A clip may last from {SHORTEST:g} to {LONGEST:g} s."
        )
    given: dict[str, str | None] = {"quaternion": quaternion, "up": up, "joint_order": joint_order}
    convention = find_convention(frames, loaded, orders, fps, given, path)
    loops = frames.loops and len(rows) == len(times) if loop is None else loop
    _check_path(poses := poses_of(frames, loaded, orders, convention, rows), times[rows], model, path)
    poses = mending.resampled(poses, fps, loops)
    notes = [f"{seconds:.4g} s at {fps:.4g} frames a second{', in a loop' * loops}, with {convention}"]
    if frames.fps and not np.isclose(fps, frames.fps, rtol=0.01):
        notes.append(
            f"its file says {frames.fps:.4g} frames a second, so it plays at {fps / frames.fps:.0%} of its speed"
        )
    for repair in (mending.closed,) * loops + REPAIRS:
        poses, note = repair(poses, model)
        notes += [note] if note else []
    whole = poses if loops else mending.with_ending(poses, model)
    about = path.name, model.joint_names, len(poses) - 1, loops, tuple(notes)
    return Clip(whole.position, whole.rotation, whole.joint_pos, *about), model


def _check_path(poses: Poses, times: np.ndarray, robot: Robot, path: Path) -> None:
    """For what no repair could mend: takes that were joined, lost frames, and ground that is not flat."""
    advice = "Choose a part without that, with `start` and `end`."
    moves = np.linalg.norm(np.diff(poses.position, axis=0), axis=1)
    if (moves / np.diff(times)).max() > _FASTEST * (GRAVITY * robot.height) ** 0.5:
        raise InputError(
            f"{path}: the trunk moves {moves.max():.2f} m in one frame, at {times[moves.argmax()]:.2f} s. {advice}"
        )
    grounded = np.concatenate([times[:1], times[np.abs(poses.lowest(robot)) < robot.height / 4], times[-1:]])
    if (gaps := np.diff(grounded)).max() > _LONGEST_FLIGHT:
        raise InputError(
            f"{path}: the robot is off the floor for {gaps.max():.1f} s from {grounded[gaps.argmax()]:.2f} s, "
            f"and training has only flat ground. {advice}"
        )
