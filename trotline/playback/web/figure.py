"""A robot in the scene: a frame for each body, with its meshes."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from environments.physics.shapes.poses import body_frames
from environments.robots.model import Robot
from environments.robots.surfaces import Colour, Surface, joined
from environments.robots.visuals import Visuals

_TRUNK = (250, 145, 40)
_LEGS = ((60, 125, 225), (95, 98, 112))  # left, right
_GHOST, _GHOST_OPACITY = (0, 190, 140), 0.4


class Figure:
    """Nodes are named by number, since a body's name may hold a slash."""

    def __init__(self, scene: Any, name: str, robot: Robot, visuals: Visuals, is_ghost: bool = False) -> None:
        self._robot = robot
        self.root = scene.add_frame(name, show_axes=False)
        self._bodies = [scene.add_frame(f"{name}/{body}", show_axes=False) for body in range(len(robot.bodies))]
        sides = {joint + 1: _LEGS[k % 2] for k, leg in enumerate(robot.legs) for joint in leg.joints}
        for body, surfaces in enumerate(visuals.bodies):
            by_colour: dict[Colour, list[Surface]] = {}
            for surface in surfaces:
                colour = _GHOST if is_ghost else surface.colour or sides.get(body, _TRUNK)
                by_colour.setdefault(colour, []).append(surface)
            for number, (colour, parts) in enumerate(by_colour.items()):
                whole = joined(parts)
                scene.add_mesh_simple(
                    f"{name}/{body}/{number}",
                    whole.vertices,
                    whole.faces,
                    color=colour,
                    opacity=_GHOST_OPACITY if is_ghost else None,
                    flat_shading=True,
                    side="double",
                    cast_shadow=not is_ghost,
                    receive_shadow=False,
                )

    def pose(self, position: np.ndarray, rotation: np.ndarray, joint_pos: np.ndarray) -> None:
        (offsets,), (rotations,) = body_frames(self._robot, joint_pos[None], rotation[None])
        for body, offset, wxyz in zip(self._bodies, offsets, quaternions(rotations), strict=True):
            body.position, body.wxyz = position + offset, wxyz


def quaternions(rotations: np.ndarray) -> np.ndarray:
    """(..., 4) as w, x, y and z, from (..., 3, 3)."""
    return Rotation.from_matrix(rotations).as_quat(scalar_first=True)


def extent(robot: Robot, visuals: Visuals) -> tuple[np.ndarray, float]:
    """The middle of the standing robot in its trunk frame, and the radius around that."""
    (offsets,), (rotations,) = body_frames(robot, robot.default_pose[None], np.eye(3)[None])
    placed = [each.vertices @ rotations[k].T + offsets[k] for k, body in enumerate(visuals.bodies) for each in body]
    points = np.concatenate([offsets, [(0.0, 0.0, -robot.height)], *placed])
    return (points.min(axis=0) + points.max(axis=0)) / 2, float(np.linalg.norm(np.ptp(points, axis=0))) / 2


def aim(camera: Any, radius: float, azimuth: float) -> None:
    """At something of this radius around the origin, from `azimuth` degrees left of the x axis."""
    angle = np.radians(azimuth)
    camera.position = 3.6 * radius * np.array([np.cos(angle), np.sin(angle), 0.4])
    camera.look_at, camera.fov, camera.near = (0.0, 0.0, 0.0), np.radians(45), radius / 10
