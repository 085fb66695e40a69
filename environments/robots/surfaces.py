"""Coloured triangles, for showing a robot. No engine reads them, and no run stores them."""

from dataclasses import dataclass, replace

import numpy as np

from environments.robots.geometry import Frame
from environments.robots.model import Shape

Colour = tuple[int, ...]  # red, green and blue, from 0 to 255

_AROUND = 32  # faces around a round shape


@dataclass(frozen=True)
class Surface:
    vertices: np.ndarray  # (v, 3)
    faces: np.ndarray  # (f, 3), wound either way
    colour: Colour | None = None  # None where the file gives none

    def placed(self, frame: Frame, scale: np.ndarray | float = 1.0) -> "Surface":
        """Scaled, and then described in the outer frame."""
        return replace(self, vertices=frame.point(self.vertices * scale))


# By link. None stands for a visual shape that is missing or unreadable.
LinkVisuals = dict[str, list[Surface | None]]


def colour_of(rgba: np.ndarray) -> Colour:
    """From shares of 1."""
    return tuple(round(255 * float(share)) for share in np.clip(rgba[:3], 0, 1))


def surface_of(shape: Shape, colour: Colour | None = None) -> Surface:
    """In the frame of the shape's body."""
    from trimesh import creation  # slow to import

    frame = Frame(shape.position, shape.rotation)
    if shape.vertices is not None and shape.faces is not None:
        return Surface(shape.vertices, shape.faces, colour).placed(frame)
    if shape.kind == "box":
        mesh = creation.box(shape.size)
    elif shape.kind == "sphere":
        mesh = creation.icosphere(radius=shape.size[0])
    elif shape.kind == "cylinder":
        mesh = creation.cylinder(radius=shape.size[0], height=shape.size[1], sections=_AROUND)
    else:
        mesh = creation.capsule(height=shape.size[1], radius=shape.size[0], count=[_AROUND // 2, _AROUND // 2])
    return Surface(np.array(mesh.vertices), np.array(mesh.faces), colour).placed(frame)


def joined(surfaces: list[Surface]) -> Surface:
    """In the colour of the first."""
    firsts = np.cumsum([0, *(len(each.vertices) for each in surfaces[:-1])])
    faces = np.concatenate([each.faces + first for each, first in zip(surfaces, firsts, strict=True)])
    return Surface(np.concatenate([each.vertices for each in surfaces]), faces, surfaces[0].colour)
