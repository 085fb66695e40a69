"""Pictures of a robot, drawn with NumPy and Pillow: that needs no screen, suits either engine, and keeps real time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from environments.axis_angle import about_axis
from environments.physics.drawing.facets import facets
from environments.physics.drawing.ground import SQUARE, bump_faces, column_faces
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from environments.robots.sticks import with_sticks

_TRUNK = (250, 145, 40)
_LEGS = ((60, 125, 225), (95, 98, 112))  # left, right
_GHOST, _GHOST_OPACITY, _GHOST_ASIDE = (0, 190, 140), 0.55, 1.3  # the last in the robot's radii
_SQUARES = np.array([(226, 230, 226), (184, 194, 190)])
_HAZE = (222, 233, 243)  # the sky, into which the ground fades
_SHADOW, _SHADE = (10, 20, 35), 80  # its colour, and its opacity out of 255
_SIGHT = 7.0  # how far the ground reaches, in the robot's radii
_DISTANCE, _ELEVATION, _FIELD = 3.6, np.radians(17), np.radians(32)  # in those radii; above the level; top to bottom
_FINE = 2  # a picture is drawn this many times as large, and scaled down to smooth its edges


class Pose(NamedTuple):
    """Of one robot."""

    position: np.ndarray
    rotation: np.ndarray
    joint_pos: np.ndarray


@dataclass(frozen=True)
class _View:
    eye: np.ndarray
    axes: np.ndarray  # by row: right, down and ahead, in the world
    light: np.ndarray  # unit, towards the sun
    focal: float  # in pixels
    size: tuple[int, int]

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (..., 2), and depths (...)."""
        seen = (points - self.eye) @ self.axes.T
        depth = np.maximum(seen[..., 2], 1e-4)
        return self.focal * seen[..., :2] / depth[..., None] + np.divide(self.size, 2), depth


class Camera:
    """Draws the collision shapes on a chequered ground, and follows the robot."""

    def __init__(self, robot: Robot, terrain: Terrain) -> None:
        self._robot, self._terrain = robot, terrain
        bodies = with_sticks(robot).bodies
        self._shapes = [(index, *facets(shape)) for index, body in enumerate(bodies) for shape in body.shapes]
        self._colours = dict.fromkeys(range(len(robot.bodies)), _TRUNK)
        self._colours |= {j + 1: _LEGS[k % 2] for k, leg in enumerate(robot.legs) for j in leg.joints}
        standing = self._posed(np.zeros(3), np.eye(3), robot.default_pose)
        self._radius = max([robot.height, *(np.linalg.norm(corners, axis=2).max() for _, corners, _ in standing)])
        top = max((corners[..., 2].max() for _, corners, _ in standing), default=0.0)
        self._middle = max(0.5 * robot.height, 0.45 * (robot.height + top))  # a humanoid's is at its hips

    def picture(
        self, pose: Pose, row: int, width: int, height: int, azimuth: float, ghost: Pose | None = None
    ) -> np.ndarray:
        """On the ground of that row. A `ghost` is drawn beside the robot."""
        angle, aside = np.radians(azimuth), _GHOST_ASIDE * self._radius * (ghost is not None)
        beside = aside * np.array([-np.sin(angle), np.cos(angle), 0.0])
        view = self._view(pose.position + beside / 2, row, (_FINE * width, _FINE * height), angle, aside / 3)
        shapes = self._posed(*pose)
        picture = Image.new("RGB", view.size, _HAZE)
        self._draw_ground(picture, view, row, pose.position)
        if ghost:
            solid, nearness = picture.copy(), np.zeros(picture.width * picture.height, np.float32)
            for _, corners, normals in self._posed(ghost.position + beside, *ghost[1:]):
                _draw_shape(solid, nearness, view, corners, normals, _GHOST)
            picture = Image.blend(picture, solid, _GHOST_OPACITY)
        self._draw_shadow(picture, view, row, shapes)
        nearness = np.zeros(picture.width * picture.height, np.float32)
        for body, corners, normals in shapes:
            _draw_shape(picture, nearness, view, corners, normals, self._colours[body])
        return np.array(picture.reduce(_FINE))

    def _posed(
        self, position: np.ndarray, rotation: np.ndarray, angles: np.ndarray
    ) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Each shape's body, corners and normals, in the world."""
        places, turns = [position], [rotation]
        for joint, angle in zip(self._robot.joints, angles, strict=True):
            places.append(places[joint.parent] + turns[joint.parent] @ joint.position)
            turns.append(turns[joint.parent] @ joint.rotation @ about_axis(joint.axis, angle))
        return [(k, corners @ turns[k].T + places[k], normals @ turns[k].T) for k, corners, normals in self._shapes]

    def _view(self, position: np.ndarray, row: int, size: tuple[int, int], azimuth: float, back: float) -> _View:
        """Level with gravity, so that a slope shows. It keeps its height, unless the robot is lifted."""
        (x, y, z), standing, up = position, self._robot.height, -self._terrain.down[row]
        target = np.array([x, y, max(self._terrain.roughness[row] / 2, z - 1.2 * standing) + self._middle])
        distance = _DISTANCE * self._radius + back
        if self._terrain.grid:  # from farther off, to show the steps around it
            target[2], distance = z - 0.2 * standing, 1.4 * distance
        right = np.cross(up, (np.cos(azimuth), np.sin(azimuth), 0.0))
        right /= np.linalg.norm(right)
        towards_eye = np.cross(right, up)
        ahead = -np.cos(_ELEVATION) * towards_eye - np.sin(_ELEVATION) * up
        light = up + 0.3 * towards_eye - 0.25 * right
        focal = min(size[1], 0.75 * size[0]) / 2 / np.tan(_FIELD / 2)
        axes = np.array([right, np.cross(ahead, right), ahead])
        return _View(target - distance * ahead, axes, light / np.linalg.norm(light), focal, size)

    def _on_ground(self, points: np.ndarray, row: int) -> np.ndarray:
        """What lies beneath (..., 3) points."""
        below = points.reshape(1, -1, 3).copy()
        below[..., 2] = self._terrain.height(below, np.array([row]))
        return below.reshape(points.shape)

    def _draw_ground(self, picture: Image.Image, view: _View, row: int, position: np.ndarray) -> None:
        terrain, sight = self._terrain, _SIGHT * self._radius
        if terrain.grid:
            cells, dark, normals = column_faces(terrain.grid, position, sight, terrain.cell * SQUARE, view.eye)
        else:
            cells, dark = bump_faces(terrain, row, position, sight)
            farthest_first = np.argsort(-view.project(cells)[1].mean(axis=1))
            cells, dark = cells[farthest_first], dark[farthest_first]
            normals = np.cross(cells[:, 2] - cells[:, 0], cells[:, 3] - cells[:, 1])
        lit = np.clip(0.3 + 0.7 * (normals @ view.light) / np.linalg.norm(normals, axis=1) / view.light[2], 0.3, 1.08)
        lit[normals[:, 2] == 0] += 0.3  # or risers would be nearly black
        haze = np.linalg.norm(cells.mean(axis=1)[:, :2] - position[:2], axis=1) / sight
        haze = np.round(16 * haze**1.5)[:, None] / 16  # in steps: a GIF has few colours, and pays for every change
        colours = ((1 - haze) * _SQUARES[dark] * lit[:, None] + haze * _HAZE).astype(int)

        pixels, depth = view.project(cells)
        inside = ((pixels.max(axis=1) > 0) & (pixels.min(axis=1) < view.size)).all(axis=1)
        shown = np.flatnonzero(inside & (haze[:, 0] < 1) & (depth.min(axis=1) > 0.05 * self._radius))
        _fill(picture, pixels[shown], [tuple(colour) for colour in colours[shown].tolist()])

    def _draw_shadow(
        self, picture: Image.Image, view: _View, row: int, shapes: list[tuple[int, np.ndarray, np.ndarray]]
    ) -> None:
        lit = np.concatenate(
            [np.zeros((0, 4, 3)), *(corners[normals @ view.light > 0] for _, corners, normals in shapes)]
        )
        above = lit[..., 2:] - self._on_ground(lit, row)[..., 2:]
        pixels, _ = view.project(self._on_ground(lit - above * view.light / view.light[2], row))
        if box := _bounds(pixels, view.size):
            mask = Image.new("L", (box[2] - box[0], box[3] - box[1]))
            _fill(mask, pixels - box[:2], [_SHADE] * len(pixels))
            picture.paste(_SHADOW, box, mask)


def _draw_shape(
    picture: Image.Image, nearness: np.ndarray, view: _View, corners: np.ndarray, normals: np.ndarray, colour: tuple
) -> None:
    """Where it is nearer than what was drawn before. `nearness` is 1 / depth, which is linear across a face."""
    offsets = np.vecdot(normals, corners[:, 0] - view.eye)
    facing = offsets < -1e-9  # the shape is convex, so these faces hide no part of each other
    pixels, depth = view.project(corners[facing])
    if not (box := _bounds(pixels, view.size)):
        return
    left, top, right, bottom = box
    numbered = Image.new("I", (right - left, bottom - top), -1)
    _fill(numbered, pixels - (left, top), list(range(len(pixels))))
    faces = np.asarray(numbered).ravel()
    covered = np.flatnonzero(faces >= 0)
    face, rows = faces.take(covered), covered // numbered.width
    columns = covered - rows * numbered.width
    a, b, c = view.axes @ (normals[facing] / offsets[facing, None]).T / [[view.focal], [view.focal], [1]]
    c += a * (left - view.size[0] / 2) + b * (top - view.size[1] / 2)
    near = np.clip(a.take(face) * columns + b.take(face) * rows + c.take(face), 1 / depth.max(), 1 / depth.min())
    places = (rows + top) * view.size[0] + columns + left
    wins = near > nearness.take(places)
    nearness[places[wins]] = near[wins]

    lit = 0.62 + normals[facing] @ (0.3 * view.light - 0.18 * view.axes[2])
    shades = np.column_stack([np.minimum(lit, 1)[:, None] * colour, np.full(len(lit), 255)]).astype(np.uint8)
    layer = np.zeros(len(faces), np.uint32)
    layer[covered] = shades.view(np.uint32).take(face) * wins
    drawn = Image.frombuffer("RGBA", numbered.size, layer.tobytes())
    picture.paste(drawn, box, drawn)


def _bounds(pixels: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
    """Left, top, right and bottom of the part of the picture that these lie in, if any."""
    if not pixels.size:
        return None
    ends = np.clip([pixels.min(axis=(0, 1)), pixels.max(axis=(0, 1)) + 1], 0, size).astype(int)
    left, top, right, bottom = ends.ravel().tolist()
    return (left, top, right, bottom) if left < right and top < bottom else None


def _fill(picture: Image.Image, pixels: np.ndarray, colours: list) -> None:
    draw = ImageDraw.Draw(picture)
    for outline, colour in zip(pixels.reshape(-1, 8).tolist(), colours, strict=True):
        draw.polygon(outline, fill=colour)
