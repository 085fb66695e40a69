"""Making a clip something that its robot can do. Each repair returns the poses, and a note if it changed much."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial.transform import Rotation, Slerp

from environments.motions.clip import PLANTED, Poses
from environments.physics.parameters import CONTROL_DT
from environments.physics.shapes.capsules import capsules_of
from environments.robots.model import Robot

Mended = tuple[Poses, str]
ENDING_SECONDS = 1.0  # from a clip's last pose to the standing one
_SPEED_SHARE = 0.9  # of a motor's speed limit
_NOTICEABLE = 0.005  # of the standing height, or in rad
_SMOOTHING = 2.0  # frames
_COASTING = 0.25, 0.08  # s in which the trunk and the joints lose the speed that they had in the last frame


def resampled(poses: Poses, fps: float, loops: bool) -> Poses:
    """With a frame for each control step. A loop is stretched by up to half a step, so that it closes on a frame."""
    times = np.arange(len(poses)) / fps
    steps = max(int(times[-1] / CONTROL_DT + (0.5 if loops else 1e-6)), 1)
    wanted = np.linspace(0, times[-1] if loops else min(steps * CONTROL_DT, times[-1]), steps + 1)
    position, joint_pos = (
        np.column_stack([np.interp(wanted, times, column) for column in values.T])
        for values in (poses.position, poses.joint_pos)
    )
    return Poses(position, Slerp(times, Rotation.from_matrix(poses.rotation))(wanted).as_matrix(), joint_pos)


def closed(poses: Poses, robot: Robot) -> Mended:
    """For a loop: its last pose becomes its first, at another place and heading. The change is spread over it all."""
    share, gap = np.linspace(0, 1, len(poses))[:, None], poses.joint_pos[0] - poses.joint_pos[-1]
    tilt, _ = Rotation.align_vectors(poses.rotation[-1, 2], poses.rotation[0, 2])
    rotation = poses.rotation @ Rotation.from_rotvec(share * tilt.as_rotvec()).as_matrix()
    position = poses.position + share * (poses.position[0] - poses.position[-1]) * (0, 0, 1)
    note = f"its ends differed by {np.abs(gap).max():.2f} rad at {robot.joint_names[np.abs(gap).argmax()]}; joined"
    return Poses(position, rotation, poses.joint_pos + share * gap), note * bool(np.abs(gap).max() > 0.05)


def within_limits(poses: Poses, robot: Robot) -> Mended:
    joint_pos = np.clip(poses.joint_pos, *np.transpose([joint.usable_range for joint in robot.joints]))
    past = np.abs(joint_pos - poses.joint_pos)
    note = f"{_worst(past, robot)} passed its limit by {past.max():.2f} rad; clipped"
    return replace(poses, joint_pos=joint_pos), note * bool(past.max() > _NOTICEABLE)


def within_speeds(poses: Poses, robot: Robot) -> Mended:
    """The mean of limiting the speed forwards and backwards in time, so that no move comes late."""
    limit, passes = robot.actuator.speed_limit, [poses.joint_pos.copy(), poses.joint_pos[::-1].copy()]
    step = _SPEED_SHARE * limit * CONTROL_DT
    for angles in passes:
        for frame in range(1, len(angles)):
            angles[frame] = np.clip(angles[frame], angles[frame - 1] - step, angles[frame - 1] + step)
    shares = np.abs(np.diff(poses.joint_pos, axis=0)) / CONTROL_DT / limit
    its = "its guessed" if "speed_limit" in robot.actuator.guessed else "its"
    note = f"{_worst(shares, robot)} turned at {shares.max():.0%} of {its} speed limit; slowed"
    return replace(poses, joint_pos=(passes[0] + passes[1][::-1]) / 2), note * bool(shares.max() > _SPEED_SHARE)


def on_the_floor(poses: Poses, robot: Robot) -> Mended:
    """Moves the whole clip onto the floor, and then lifts the frames that are still under it."""
    lowest = poses.lowest(robot)
    floor = np.median(lowest[lowest < np.quantile(lowest, 0.25) + PLANTED * robot.height])
    under = maximum_filter1d(np.maximum(floor - lowest, 0), 1 + 2 * int(_SMOOTHING))
    lift = gaussian_filter1d(under, _SMOOTHING / 2, mode="nearest") - floor
    note = f"it was {100 * abs(floor):.1f} cm {'under' if floor < 0 else 'above'} the floor"
    note += f", and {-100 * lowest.min():.1f} cm under it at {_when(-lowest)}" * bool(lowest.min() < min(floor, 0))
    position = poses.position + np.outer(lift, (0, 0, 1))
    return replace(poses, position=position), f"{note}; moved" * bool(np.abs(lift).max() > _NOTICEABLE * robot.height)


def without_sliding(poses: Poses, robot: Robot) -> Mended:
    """Moves the trunk against the slide of its planted feet. What they slide against each other remains."""
    before = _slides(poses, robot)
    common = np.nan_to_num(before).sum(axis=1) / np.maximum(np.isfinite(before).sum(axis=1), 1)
    shift = np.cumsum(gaussian_filter1d(common, _SMOOTHING, axis=0, mode="nearest"), axis=0) * CONTROL_DT
    mended = replace(poses, position=poses.position - np.pad(shift, ((1, 0), (0, 1))))
    if np.isnan(before).all():
        return poses, ""
    was, left = (np.nanmean(np.linalg.norm(each, axis=2)) for each in (before, _slides(mended, robot)))
    if left >= was:
        mended, left = poses, was
    note = f"its planted feet slid at {100 * was:.1f} cm/s on average; now at {100 * left:.1f}"
    return mended, note * bool(was > 0.02 * robot.height)


def overlapping(poses: Poses, robot: Robot) -> Mended:
    """It changes nothing: limbs collide in training, so the controller finds its own way round."""
    depth = capsules_of(robot).overlap(poses.joint_pos)
    note = f"two limbs overlap by {100 * depth.max():.1f} cm at {_when(depth)}; they will collide there"
    return poses, note * bool(depth.max() > PLANTED * robot.height)


def with_ending(poses: Poses, robot: Robot) -> Poses:
    """Followed by a way to the standing pose."""
    times = np.arange(1, round(ENDING_SECONDS / CONTROL_DT) + 1)[:, None] * CONTROL_DT
    share = (1 - np.cos(np.pi * times / ENDING_SECONDS)) / 2
    position, joint_pos = (
        values[-1] + (values[-1] - values[-2]) / CONTROL_DT * lasting * (1 - np.exp(-times / lasting))
        for values, lasting in zip((poses.position, poses.joint_pos), _COASTING, strict=True)
    )
    levelling, _ = Rotation.align_vectors(poses.rotation[-1, 2], (0, 0, 1))
    rotation = poses.rotation[-1] @ Rotation.from_rotvec(share * levelling.as_rotvec()).as_matrix()
    ending, _ = within_limits(Poses(position, rotation, joint_pos + share * (robot.default_pose - joint_pos)), robot)
    position[:, 2] += poses.lowest(robot)[-1] * np.exp(-times[:, 0] / _COASTING[1]) - ending.lowest(robot)
    return Poses(*(np.concatenate(pair) for pair in zip(vars(poses).values(), vars(ending).values(), strict=True)))


def _slides(poses: Poses, robot: Robot) -> np.ndarray:
    """(frames - 1, legs / 2, 2) in m/s: of the slowest feet on the floor, each at its slowest point. NaN for none.

    The faster half of the feet may be in a low swing, and a planted one may hover.
    """
    soles = poses.soles(robot)
    is_planted = np.maximum(soles[1:, ..., 2:], soles[:-1, ..., 2:]) < 3 * PLANTED * robot.height
    velocity = np.where(is_planted, np.diff(soles[..., :2], axis=0) / CONTROL_DT, np.nan)
    return _slowest(_slowest(velocity)[:, :, 0])[:, : len(robot.legs) // 2]


def _slowest(velocity: np.ndarray) -> np.ndarray:
    """(..., k, 2) sorted by speed, with NaNs last."""
    return np.take_along_axis(velocity, np.linalg.norm(velocity, axis=-1, keepdims=True).argsort(axis=-2), axis=-2)


def _worst(values: np.ndarray, robot: Robot) -> str:
    """Where (frames, joints) values are highest."""
    return f"at {_when(values.max(axis=1))}, {robot.joint_names[values.max(axis=0).argmax()]}"


def _when(values: np.ndarray) -> str:
    return f"{values.argmax() * CONTROL_DT:.2f} s"
