"""The collision shapes of a URDF's links."""

from pathlib import Path

import numpy as np

from environments.robots.description import VISUAL_LEFT_OUT, VISUALS_USED
from environments.robots.model import Shape
from environments.robots.text_files import Reading
from environments.robots.urdf.file_finder import FileFinder, NotFoundError
from environments.robots.urdf.meshes import convex_hull, read_vertices
from environments.robots.urdf.origins import read_origin
from environments.robots.urdf.xml_tree import TEXT, Element
from models.errors import InputError, unknown

_SIZES = {"sphere": ("radius",), "cylinder": ("radius", "length"), "capsule": ("radius", "length")}


def read_shapes(
    links: dict[str, Element], urdf: Path, reading: Reading
) -> tuple[dict[str, tuple[Shape, ...]], dict[str, str]]:
    """Each link's shapes, and by link the error for a collision mesh that was not found."""
    reader = _ShapeReader(urdf, reading)
    shapes = {name: reader.collisions(link, name) for name, link in links.items()}
    if not any(shapes.values()):
        shapes = {name: reader.visuals(link, name) for name, link in links.items()}
        if any(shapes.values()):
            reading.warn(VISUALS_USED)
    return shapes, reader.missing


def geometry_of(element: Element) -> Element | None:
    """The <mesh>, <box> or the like of a <collision> or a <visual>."""
    return next((child for child in element.optional("geometry").children if child.tag != TEXT), None)


def read_primitive(geometry: Element, position: np.ndarray, rotation: np.ndarray) -> Shape:
    match geometry.tag:
        case "box":
            return Shape("box", tuple(geometry.numbers("size", 3).tolist()), position, rotation)
        case "sphere" | "cylinder" | "capsule" as kind:
            return Shape(kind, tuple(map(geometry.number, _SIZES[kind])), position, rotation)
    where = f"({geometry.path}, line {geometry.line})"
    raise unknown("collision shape", geometry.tag, ("mesh", "box", *_SIZES), where)


def read_scale(mesh: Element) -> np.ndarray:
    """(3,)"""
    uniform = len(mesh.attributes.get("scale", "").split()) == 1
    return mesh.numbers("scale", 1 if uniform else 3, 1.0) * np.ones(3)


class _ShapeReader:
    """Reads each mesh only once, since legs share them."""

    def __init__(self, urdf: Path, reading: Reading) -> None:
        self.missing: dict[str, str] = {}
        self._reading = reading
        self._finder = FileFinder(urdf, reading)
        self._hulls: dict[Path, tuple[np.ndarray, np.ndarray] | None] = {}

    def collisions(self, link: Element, name: str) -> tuple[Shape, ...]:
        shapes = []
        for collision in link.all("collision"):
            try:
                if shape := self._solid(collision):
                    shapes.append(shape)
                else:
                    self._reading.warn("a collision shape with no volume was left out", name)
            except NotFoundError as error:
                self.missing.setdefault(name, str(error))
        return tuple(shapes)

    def visuals(self, link: Element, name: str) -> tuple[Shape, ...]:
        shapes = []
        for visual in link.all("visual"):
            try:
                if shape := self._solid(visual):
                    shapes.append(shape)
            except InputError:
                self._reading.warn(VISUAL_LEFT_OUT, name)
        return tuple(shapes)

    def _solid(self, element: Element) -> Shape | None:
        """The shape of a <collision> or a <visual>, unless it has no volume."""
        if (geometry := geometry_of(element)) is None:
            return None
        shape = (self._mesh if geometry.tag == "mesh" else read_primitive)(geometry, *read_origin(element))
        return None if shape is None or any(length <= 0 for length in shape.size) else shape

    def _mesh(self, mesh: Element, position: np.ndarray, rotation: np.ndarray) -> Shape | None:
        try:
            path = self._finder.find(mesh.text("filename"))
        except NotFoundError as error:
            raise NotFoundError(str(mesh.error(f"the collision mesh {error}"))) from None
        if path not in self._hulls:
            self._hulls[path] = convex_hull(read_vertices(path, self._reading))
        hull, scale = self._hulls[path], read_scale(mesh)
        if hull is None or not scale.all():
            return None
        vertices, faces = hull
        mirrored = scale.prod() < 0
        return Shape("mesh", (), position, rotation, vertices * scale, faces[:, ::-1].copy() if mirrored else faces)
