"""The <visual> shapes of a URDF's links, with their colours."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from environments.robots.geometry import Frame
from environments.robots.surfaces import Colour, LinkVisuals, Surface, colour_of, surface_of
from environments.robots.text_files import Reading
from environments.robots.urdf.file_finder import FileFinder
from environments.robots.urdf.meshes import read_parts
from environments.robots.urdf.origins import read_origin
from environments.robots.urdf.shapes import geometry_of, read_primitive, read_scale
from environments.robots.urdf.xml_tree import Element
from models.errors import InputError


def read_urdf_visuals(robot: Element, reading: Reading) -> LinkVisuals:
    finder = FileFinder(robot.path, reading)
    read_mesh = cache(lambda name: _read_mesh(finder.find(name), reading))  # legs share their meshes
    # A material may be defined in one link, and named in another.
    materials = [each for each in robot.walk() if each.tag == "material" and each.all("color")]
    named = {each.attributes.get("name"): each for each in materials if each.attributes.get("name")}
    visuals: LinkVisuals = {}
    for link in robot.all("link"):
        surfaces = visuals[link.text("name")] = []
        for visual in link.all("visual"):
            try:
                surfaces += _surfaces(visual, _colour(visual.optional("material"), named), read_mesh)
            except InputError:
                surfaces.append(None)
    return visuals


def _surfaces(visual: Element, colour: Colour | None, read_mesh: Callable[[str], list[Surface]]) -> list[Surface]:
    """As in RViz, a mesh's own colours come before the URDF's."""
    if (geometry := geometry_of(visual)) is None:
        return []
    if geometry.tag != "mesh":
        shape = read_primitive(geometry, *read_origin(visual))
        return [surface_of(shape, colour)] if min(shape.size) > 0 else []
    frame, scale = Frame(*read_origin(visual)), read_scale(geometry)
    parts = read_mesh(geometry.text("filename"))
    return [replace(part.placed(frame, scale), colour=part.colour or colour) for part in parts]


def _colour(material: Element, named: dict[str | None, Element]) -> Colour | None:
    if not material.all("color"):
        material = named.get(material.attributes.get("name"), material)
    try:
        return colour_of(material.optional("color").numbers("rgba", 4))
    except InputError:
        return None


def _read_mesh(path: Path, reading: Reading) -> list[Surface]:
    try:
        parts = read_parts(path, reading, materials=True)
    except InputError:  # perhaps only its materials are at fault
        parts = read_parts(path, reading)
    surfaces = []
    for part in parts:
        if len(getattr(part, "faces", ())):
            colour = _own_colour(part.visual)
            part.merge_vertices(merge_tex=True, merge_norm=True)  # an STL repeats each about six times
            surfaces.append(Surface(np.array(part.vertices), np.array(part.faces), colour))
    if not surfaces:
        raise InputError(f"the mesh {path} has no faces.")
    return surfaces


def _own_colour(visual: Any) -> Colour | None:
    """One for a whole part: of a texture, the median at its vertices."""
    from trimesh.visual.color import DEFAULT_COLOR

    if visual.kind is None:
        return None
    if visual.kind != "texture":
        return colour_of(visual.main_color / 255)
    material = visual.material.to_simple() if hasattr(visual.material, "to_simple") else visual.material
    # trimesh gives a part with no material a grey texture of 2 by 2 pixels.
    if material.image is not None and material.image.width > 2 and visual.uv is not None:
        return colour_of(np.median(material.to_color(visual.uv), axis=0) / 255)
    return None if np.array_equal(material.main_color, DEFAULT_COLOR) else colour_of(material.main_color / 255)
