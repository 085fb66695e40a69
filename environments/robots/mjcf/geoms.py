"""Compiled geoms as our collision shapes."""

import mujoco
import numpy as np
import scipy  # which loads `spatial` on use: it is slow to import, and workers read no robot

from environments.robots.model import Shape
from environments.robots.urdf.meshes import convex_hull

_Kind = mujoco.mjtGeom


def rotation_of(quaternion: np.ndarray) -> np.ndarray:
    """(3, 3) from MuJoCo's w, x, y, z."""
    return scipy.spatial.transform.Rotation.from_quat(quaternion, scalar_first=True).as_matrix()


def read_shape(model: mujoco.MjModel, geom: int) -> Shape | None:
    """In the frame of the geom's body. None if it has no volume."""
    kind, half = _Kind(model.geom_type[geom]), model.geom_size[geom].tolist()
    place = model.geom_pos[geom].copy(), rotation_of(model.geom_quat[geom])
    if kind == _Kind.mjGEOM_SPHERE:
        return Shape("sphere", (half[0],), *place)
    if kind == _Kind.mjGEOM_CAPSULE:
        return Shape("capsule", (half[0], 2 * half[1]), *place)
    if kind == _Kind.mjGEOM_CYLINDER:
        return Shape("cylinder", (half[0], 2 * half[1]), *place)
    if kind == _Kind.mjGEOM_BOX:
        return Shape("box", tuple(2 * length for length in half), *place)
    hull = None
    if kind == _Kind.mjGEOM_ELLIPSOID:
        hull = convex_hull(_unit_sphere() * half)
    elif kind == _Kind.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        first = model.mesh_vertadr[mesh]
        hull = convex_hull(model.mesh_vert[first : first + model.mesh_vertnum[mesh]].astype(float))
    return hull and Shape("mesh", (), *place, *hull)


def _unit_sphere() -> np.ndarray:
    """(n, 3) points on it, among them the ends of the axes."""
    steps = np.arange(-3, 4)
    grid = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    cube = grid[np.abs(grid).max(axis=1) == 3]
    return cube / np.linalg.norm(cube, axis=1, keepdims=True)
