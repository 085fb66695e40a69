"""The files that clips come in, each read into the same table of frames. Nothing is ever unpickled."""

import csv
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from environments.robots.text_files import MEGABYTE, Reading, listed
from models.errors import InputError

MOST_BYTES = 100 * MEGABYTE
_ROOT = 7  # columns: a position and a quaternion
_BONES_ROOT = [f"root_{kind}{axis}" for kind in ("translate", "rotate") for axis in "XYZ"]
_BONES_FPS = 120.0
_AMP_COLUMNS, _DOG_COLUMNS = 61, 19  # AMP's files append velocities and feet to motion_imitation's columns
_LAYOUT = "A row has the root's position (3), its quaternion (4), and an angle for each joint."
_UNREAD = {
    (".pkl", ".pickle", ".pt", ".joblib"): "is a pickle, which can run any code when opened, so it is never loaded",
    (".bvh", ".fbx"): "has a performer's skeleton, and not a robot's joints. Retarget it first, as with GMR",
}


@dataclass(frozen=True)
class Frames:
    """In metres and radians. What is None, the file does not say."""

    position: np.ndarray  # (frames, 3) of the root link
    quaternion: np.ndarray  # (frames, 4)
    angles: np.ndarray  # (frames, columns)
    fps: float | None = None
    joint_names: tuple[str, ...] | None = None
    quaternion_order: str | None = None
    loops: bool = False
    is_at_centre_of_mass: bool = False  # of the root link, as PyBullet places one


def read_frames(path: Path) -> Frames:
    reading = Reading()
    for suffixes, problem in _UNREAD.items():
        if path.suffix.lower() in suffixes:
            raise InputError(f"{path} {problem}. Save the robot's motion as CSV. {_LAYOUT}")
    if path.suffix.lower() == ".npz":
        frames = _from_npz(reading.read_bytes(path, "clip", MOST_BYTES), path)
    elif (text := reading.read_text(path, "clip", MOST_BYTES).strip()).startswith("{") or path.suffix == ".json":
        frames = _from_json(text, path)
    elif text.startswith("version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the clip itself. Run `git lfs pull` in its repository.")
    else:
        frames = _from_csv(text, path)
    for frame in np.flatnonzero(np.abs((norms := np.linalg.norm(frames.quaternion, axis=1)) - 1) > 0.05):
        raise InputError(f"{path}: the quaternion of frame {frame + 1} has length {norms[frame]:.3g}, not 1. {_LAYOUT}")
    return frames


def _from_csv(text: str, path: Path) -> Frames:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), start=1)]
    comments = [line[2:] for _, line in lines if line.startswith("# ")]
    lines = [(number, line) for number, line in lines if line.strip(",;") and not line.startswith("# ")]
    try:
        dialect = csv.Sniffer().sniff(lines[0][1] if lines else "", ";\t" if ";" in text else ",\t ")
        rows = [next(csv.reader([line.rstrip(",;")], dialect, skipinitialspace=True)) for _, line in lines]
    except csv.Error as error:
        raise InputError(f"{path} is no table of numbers ({error}). {_LAYOUT}") from None
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) != len(rows[0]):
            raise InputError(f"{path}: line {number} has {len(row)} columns, and the first has {len(rows[0])}.")
    header = [cell.strip() for cell in rows[0]] if all(_number(cell) is None for cell in rows[0][1:]) else []
    values = [[_number(cell) for cell in row] for row in rows[bool(header) :]]
    for (number, _), row, found in zip(lines[bool(header) :], rows[bool(header) :], values, strict=True):
        if None in found:
            raise InputError(f"{path}: line {number} has {row[found.index(None)][:40]!r} in place of a number.")
    table = _table(values, path, "the clip")
    for cells in () if header else csv.reader(comments, dialect, skipinitialspace=True):  # as numpy.savetxt writes one
        header = [cell.strip() for cell in cells] if len(cells) == table.shape[1] else header
    if _BONES_ROOT[0] in header:
        return _from_bones(dict(zip(header, table.T, strict=True)), path)
    return _from_rows(table, path, joint_names=tuple(header[_ROOT:]) or None)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _from_bones(columns: dict[str, np.ndarray], path: Path) -> Frames:
    """BONES-SEED has centimetres and degrees."""
    joints = {name.removesuffix("_dof"): values for name, values in columns.items() if name.endswith("_dof")}
    if missing := [name for name in _BONES_ROOT if name not in columns] + ["JOINT_dof"] * (not joints):
        raise InputError(f"{path} has BONES-SEED's header, but lacks the columns {listed(missing)}.")
    root = np.column_stack([columns[name] for name in _BONES_ROOT])
    quaternion = Rotation.from_euler("xyz", root[:, 3:], degrees=True).as_quat()
    angles = np.radians(np.column_stack(list(joints.values())))
    return Frames(root[:, :3] / 100, quaternion, angles, _BONES_FPS, tuple(joints), "xyzw")


def _from_json(text: str, path: Path) -> Frames:
    """motion_imitation's."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or "Frames" not in content:
        raise InputError(f"{path} has no `Frames`, which a JSON clip needs, as motion_imitation writes them.")
    table = _table(content["Frames"], path, "`Frames`")
    fps = 1 / _positive(content["FrameDuration"], path, "FrameDuration") if "FrameDuration" in content else None
    loops = str(content.get("LoopMode")).lower() == "wrap"
    table = table[:, :_DOG_COLUMNS] if table.shape[1] == _AMP_COLUMNS else table
    return _from_rows(table, path, fps=fps, quaternion_order="xyzw", loops=loops, is_at_centre_of_mass=True)


def _from_npz(content: bytes, path: Path) -> Frames:
    """mjlab and BeyondMimic have the root as their first body. holosoma has it before the joints, as in a CSV."""
    wanted = ("fps", "joint_names", "qpos", "joint_pos", "body_pos_w", "body_quat_w")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            keys = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            if sum(keys[key].file_size for key in wanted if key in keys) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES // MEGABYTE} MB")
            arrays = {key: np.lib.format.read_array(archive.open(keys[key])) for key in wanted if key in keys}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, MemoryError, TokenError) as error:
        raise InputError(f"cannot read {path}: {error}. Save it with numpy.savez, as numbers and text.") from None
    names = tuple(arrays["joint_names"].astype(str).ravel().tolist()) if "joint_names" in arrays else None
    fps = _positive(arrays["fps"], path, "fps") if "fps" in arrays else None
    if not (key := next((key for key in ("qpos", "joint_pos") if key in arrays), "")):
        raise InputError(f"{path} has neither `joint_pos` nor `qpos`. It has {listed(list(keys)) or 'no arrays'}.")
    table = _table(arrays[key], path, f"`{key}`")
    if key == "joint_pos" and not (names and table.shape[1] == _ROOT + len(names)):
        roots = [
            _root(arrays, name, (len(table), size), path) for name, size in (("body_pos_w", 3), ("body_quat_w", 4))
        ]
        table = np.hstack([*roots, table])
    return _from_rows(table, path, fps=fps, joint_names=names)


def _root(arrays: dict[str, np.ndarray], key: str, shape: tuple[int, int], path: Path) -> np.ndarray:
    if key not in arrays or arrays[key].ndim != 3 or arrays[key].shape[::2] != shape or not arrays[key].size:
        raise InputError(f"{path} needs `{key}`, with the shape ({shape[0]}, bodies, {shape[1]}) and the root first.")
    return _table(arrays[key][:, 0], path, f"`{key}`")


def _from_rows(table: np.ndarray, path: Path, **known: Any) -> Frames:
    if table.shape[1] <= _ROOT:
        raise InputError(f"{path} has only {table.shape[1]} columns. {_LAYOUT}")
    if (names := known.get("joint_names")) and len(names) != table.shape[1] - _ROOT:
        raise InputError(f"{path} names {len(names)} joints, and has angles for {table.shape[1] - _ROOT}.")
    return Frames(table[:, :3], table[:, 3:_ROOT], table[:, _ROOT:], **known)


def _table(rows: Any, path: Path, what: str) -> np.ndarray:
    try:
        table = np.array(rows, float)
    except (ValueError, TypeError, OverflowError):
        table = np.zeros(0)
    if table.ndim != 2 or len(table) < 2:
        raise InputError(f"{path}: {what} must have two or more rows of numbers, all of one length.")
    for frame, column in np.argwhere(~(np.abs(table) < 1e9)):
        raise InputError(f"{path}: {what} has {table[frame, column]} in frame {frame + 1}, column {column + 1}.")
    return table


def _positive(value: Any, path: Path, key: str) -> float:
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "fiu" or not 0 < number.item() < np.inf:
        raise InputError(f"{path}: `{key}` must be one number above 0.")
    return float(number.item())
