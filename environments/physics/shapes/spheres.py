"""A body's collision shapes as spheres, with which the kernel meets the ground. A corner is a sphere of no radius."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from environments.robots.model import Robot, Shape

# All four are shares of the robot's standing height.
TOLERANCE = 0.004  # how far the outline may fall short of the shapes
FILLER_RADIUS = 0.08  # at most
THINNEST_FILLER = 0.02  # thinner shapes get fillers as far apart as these would be
CLUSTER_RADIUS = 0.2
MOST_OUTLINE = 64  # spheres for one body: a round mesh that needs more gets a coarser outline
MOST_FILLERS_ACROSS = 24
_RIM = 48  # candidates on each rim of a cylinder


@dataclass(frozen=True)
class Cluster:
    """Spheres (k, 4: centre and radius) that lie close together on one body, and are passed over together."""

    body: int
    spheres: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        """One sphere around them all."""
        centres, radii = self.spheres[:, :3], self.spheres[:, 3]
        middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
        return np.append(middle, (np.linalg.norm(centres - middle, axis=1) + radii).max())


def outline(robot: Robot, index: int) -> np.ndarray:
    """Few spheres that a plane meets where it would meet this body's shapes, from any side.

    A foot's own sphere is among them if it fits, so that a round mesh touches at one point and not at several corners.
    A wheel is that sphere alone, or it would roll as a polygon does.
    """
    shapes, height = robot.bodies[index].shapes, robot.height
    if not shapes:
        return np.zeros((0, 4))
    candidates = np.vstack([extremes_of(shape) for shape in shapes])
    farthest = _reach(candidates, _directions()).max(axis=0)
    for leg in robot.legs:
        foot = np.append(leg.foot, leg.foot_radius)[None]
        if leg.joints[-1] + 1 != index or leg.sole is not None:
            continue
        if leg.wheel:
            return foot
        if (_reach(foot, _directions()) - farthest).max() < TOLERANCE * height:
            candidates = np.vstack([candidates, foot])
    reach, chosen = _reach(candidates, _directions()), [int(candidates[:, 3].argmax())]
    while len(chosen) < MOST_OUTLINE and (lacking := farthest - reach[chosen].max(axis=0)).max() > TOLERANCE * height:
        chosen.append(int(reach[:, lacking.argmax()].argmax()))
    return candidates[chosen]


def fillers(robot: Robot, index: int) -> np.ndarray:
    """Spheres just inside the shapes' surfaces, for a bump or an edge that comes between those of the outline."""
    linings = [_placed(shape, _lining(shape, robot.height)) for shape in robot.bodies[index].shapes]
    return np.vstack([np.zeros((0, 4)), *linings])


def clustered(body: int, spheres: np.ndarray, height: float) -> list[Cluster]:
    if not len(spheres):
        return []
    extent = np.ptp(spheres[:, :3], axis=0)
    if np.linalg.norm(extent) <= 2 * CLUSTER_RADIUS * height:
        return [Cluster(body, spheres)]
    along = spheres[:, extent.argmax()]
    low = along < (along.min() + along.max()) / 2
    return clustered(body, spheres[low], height) + clustered(body, spheres[~low], height)


def extremes_of(shape: Shape) -> np.ndarray:
    """Spheres in the body's frame, whose convex hull is the shape."""
    return _placed(shape, _extremes(shape))


def _extremes(shape: Shape) -> np.ndarray:
    """The same in the shape's own frame."""
    if shape.vertices is not None:
        return np.column_stack([shape.vertices, np.zeros(len(shape.vertices))])
    if shape.kind == "box":
        return np.array([(*corner, 0.0) for corner in product(*((-side / 2, side / 2) for side in shape.size))])
    if shape.kind == "sphere":
        return np.array([[0.0, 0.0, 0.0, shape.size[0]]])
    radius, length = shape.size
    if shape.kind == "capsule":
        return np.array([(0.0, 0.0, end, radius) for end in (-length / 2, length / 2)])
    angles = np.arange(_RIM) * 2 * np.pi / _RIM
    return np.array(
        [(radius * np.cos(a), radius * np.sin(a), end, 0.0) for end in (-length / 2, length / 2) for a in angles]
    )


def _lining(shape: Shape, height: float) -> np.ndarray:
    """The points of a lattice that lie about a filler's radius below the surface, each as large as fits there."""
    extremes = _extremes(shape)
    if shape.kind == "sphere":
        return extremes
    low, high = (extremes[:, :3] - extremes[:, 3:]).min(axis=0), (extremes[:, :3] + extremes[:, 3:]).max(axis=0)
    radius = min((high - low).min() / 2, np.inf if shape.kind == "capsule" else FILLER_RADIUS * height)
    spacing = 1.5 * np.clip(radius, THINNEST_FILLER * height, FILLER_RADIUS * height)
    counts = np.minimum(np.ceil((high - low - 2 * radius) / spacing - 1e-6).astype(int) + 1, MOST_FILLERS_ACROSS)
    lattice = np.array(list(product(*map(np.linspace, low + radius, high - radius, counts))))
    directions = np.vstack([_directions(), _face_normals(shape)])
    walls = _reach(extremes, directions).max(axis=0)
    depth = (walls - lattice @ directions.T).min(axis=1)
    return np.column_stack([lattice, depth])[(depth > 0) & (depth < 1.5 * radius)]


def _face_normals(shape: Shape) -> np.ndarray:
    if shape.vertices is None or shape.faces is None:
        return np.zeros((0, 3))
    first, second, third = shape.vertices[shape.faces.T]
    normals = np.cross(second - first, third - first)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return (normals / np.maximum(lengths, 1e-30))[lengths[:, 0] > 0]


def _reach(spheres: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(spheres, directions): how far each goes that way."""
    return spheres[:, :3] @ directions.T + spheres[:, 3:]


def _placed(shape: Shape, spheres: np.ndarray) -> np.ndarray:
    return np.column_stack([shape.position + spheres[:, :3] @ shape.rotation.T, spheres[:, 3]])


def _directions(count: int = 600) -> np.ndarray:
    """The axes, and unit vectors spread evenly on a spiral."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    spiral = np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
    return np.vstack([np.eye(3), -np.eye(3), spiral])
