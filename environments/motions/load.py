"""Read a clip for a robot: find out how its file is meant, resample it, and mend it."""

from pathlib import Path

import numpy as np

from environments.motions import mending
from environments.motions.clip import Clip, JointOrder, QuaternionOrder, UpAxis
from environments.motions.conventions import find_convention, poses_of
from environments.motions.formats import read_frames
from environments.motions.joints import robot_for
from environments.robots.model import Robot
from environments.robots.text_files import Reading
from models.errors import InputError

SHORTEST, LONGEST = 0.2, 300.0  # s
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
    frames = read_frames(path := Path(path).expanduser(), Reading())
    loaded, orders = robot_for(frames, robot, path)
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
    poses = mending.resampled(poses_of(frames, loaded, orders, convention, rows), fps, loops)
    notes = [f"{seconds:.4g} s at {fps:.4g} frames a second{', in a loop' * loops}, with {convention}"]
    for repair in (mending.closed,) * loops + REPAIRS:
        poses, note = repair(poses, model)
        notes += [note] if note else []
    whole = poses if loops else mending.with_ending(poses, model)
    about = path.name, model.joint_names, len(poses) - 1, loops, tuple(notes)
    return Clip(whole.position, whole.rotation, whole.joint_pos, *about), model
