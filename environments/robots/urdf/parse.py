"""A URDF as written: its links and joints, checked for form but not yet repaired or merged."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from environments.robots.description import DeclaredJoint, Description
from environments.robots.model import Body, Shape
from environments.robots.text_files import MEGABYTE, Reading, listed
from environments.robots.urdf.meshes import convex_hull, find_mesh, read_vertices
from environments.robots.urdf.xml_tree import Element, parse_xml
from models.errors import unknown

_MAX_BYTES = 10 * MEGABYTE
_MAX_LINKS = 500
_JOINT_KINDS = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")
_SIZES = {"sphere": ("radius",), "cylinder": ("radius", "length"), "capsule": ("radius", "length")}


def read_urdf(path: Path, reading: Reading) -> Description:
    """Only <link> and <joint> are read, and no <visual>, so Gazebo tags and visual meshes don't matter."""
    robot = parse_xml(reading.read_text(path, "URDF", _MAX_BYTES), path)
    if robot.tag != "robot":
        raise robot.error(f"a URDF starts with <robot>, not <{robot.tag}>. Convert SDF or MJCF to URDF first.")
    link_elements, joint_elements = _by_name(robot.all("link")), _by_name(robot.all("joint"))
    if not 0 < len(link_elements) <= _MAX_LINKS:
        raise robot.error(f"there are {len(link_elements)} links. A robot needs between 1 and {_MAX_LINKS}.")
    root, joints = _as_tree(robot, link_elements, [_joint(e, link_elements) for e in joint_elements.values()])
    shapes = _ShapeReader(reading)
    links = {name: _link(element, shapes) for name, element in link_elements.items()}
    return Description(robot.attributes.get("name", "").strip() or path.stem, root, links, joints)


def _by_name(elements: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in elements:
        name = element.text("name")
        if name in named:
            raise element.error(f"{element.tag} {name!r} is also on line {named[name].line}. Rename one.")
        named[name] = element
    return named


def _as_tree(
    robot: Element, links: Iterable[str], joints: list[DeclaredJoint]
) -> tuple[str, tuple[DeclaredJoint, ...]]:
    no_loops = "A URDF is a tree: remove the joint that closes the loop."
    carrier: dict[str, DeclaredJoint] = {}
    for joint in joints:
        if carrier.setdefault(joint.child, joint) is not joint:
            both = f"{carrier[joint.child].name!r} and {joint.name!r}"
            raise robot.error(f"link {joint.child!r} is the child of both {both}. {no_loops}")
    parents = {joint.parent for joint in joints}
    free = [link for link in links if link not in carrier]
    # Exporters leave an unused <link name="world"/> behind.
    roots = [link for link in free if link != "world" or link in parents] or free
    if len(roots) > 1:
        raise robot.error(f"links {listed(roots)} have no parent. Join all but one of them with joints.")
    ordered = [joint for joint in joints if joint.parent in roots]
    for reached in ordered:
        ordered.extend(joint for joint in joints if joint.parent == reached.child)
    if len(ordered) < len(joints):
        names = {joint.name for joint in ordered}
        raise robot.error(
            f"there is a cycle among {listed([j.name for j in joints if j.name not in names])}. {no_loops}"
        )
    return roots[0], tuple(ordered)


def _origin(element: Element) -> tuple[np.ndarray, np.ndarray]:
    origin = element.optional("origin")
    return origin.numbers("xyz", 3, 0.0), Rotation.from_euler("xyz", origin.numbers("rpy", 3, 0.0)).as_matrix()


def _joint(element: Element, links: dict[str, Element]) -> DeclaredJoint:
    name, kind = element.text("name"), element.text("type")
    where = f"in joint {name!r} ({element.path}, line {element.line})"
    if kind not in _JOINT_KINDS:
        raise unknown("joint type", kind, _JOINT_KINDS, where)
    parent, child = (element.optional(end).text("link") for end in ("parent", "child"))
    for link in (parent, child):
        if link not in links:
            raise unknown("link", link, links, where)
    axis = np.array([1.0, 0.0, 0.0])
    if kind in ("revolute", "continuous", "prismatic") and element.all("axis"):
        axis = element.optional("axis").numbers("xyz", 3)
        if np.linalg.norm(axis) < 1e-9:
            raise element.error(f'joint {name!r} has a zero axis. Give it one, such as <axis xyz="0 1 0"/>.')
    limit, dynamics = element.optional("limit"), element.optional("dynamics")
    endless = kind == "continuous"
    return DeclaredJoint(
        name,
        kind,
        parent,
        child,
        *_origin(element),
        axis=axis / np.linalg.norm(axis),
        lower=-np.inf if endless else _limit(limit, "lower"),
        upper=np.inf if endless else _limit(limit, "upper"),
        effort=_limit(limit, "effort"),
        velocity=_limit(limit, "velocity"),
        damping=dynamics.number("damping", 0.0),
        friction=dynamics.number("friction", 0.0),
        mimics=bool(element.all("mimic")),
    )


def _limit(limit: Element, attribute: str) -> float:
    """Exporters write "no limit" as inf or as the largest float; both pass here, as placeholders."""
    try:
        value = float(limit.attributes.get(attribute, ""))
    except ValueError:
        value = np.nan
    return limit.number(attribute, 0.0) if np.isnan(value) else value


def _link(element: Element, shapes: "_ShapeReader") -> Body:
    name, inertial = element.text("name"), element.optional("inertial")
    mass = inertial.optional("mass").number("value", 0.0)
    if mass < 0:
        raise inertial.error(f"link {name!r} has a negative mass. Give its mass in kg.")
    moments = inertial.optional("inertia")
    xx, xy, xz, yy, yz, zz = (moments.number(key, 0.0) for key in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"))
    com, axes = _origin(inertial)
    inertia = axes @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ axes.T
    found = (shapes.read(collision, name) for collision in element.all("collision"))
    return Body(name, mass, com, inertia, tuple(shape for shape in found if shape is not None))


class _ShapeReader:
    """Reads <collision> elements, and each mesh only once, since legs share them."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._hulls: dict[Path, tuple[np.ndarray, np.ndarray] | None] = {}

    def read(self, collision: Element, link: str) -> Shape | None:
        geometry = next(iter(collision.optional("geometry").children), None)
        shape = None if geometry is None else self._shape(geometry, *_origin(collision))
        if shape is None or any(length <= 0 for length in shape.size):
            self._reading.warn("a collision shape with no volume was left out", link)
            return None
        return shape

    def _shape(self, geometry: Element, position: np.ndarray, rotation: np.ndarray) -> Shape | None:
        match geometry.tag:
            case "mesh":
                return self._mesh(geometry, position, rotation)
            case "box":
                return Shape("box", tuple(geometry.numbers("size", 3).tolist()), position, rotation)
            case "sphere" | "cylinder" | "capsule" as kind:
                return Shape(kind, tuple(map(geometry.number, _SIZES[kind])), position, rotation)
        where = f"({geometry.path}, line {geometry.line})"
        raise unknown("collision shape", geometry.tag, ("mesh", "box", *_SIZES), where)

    def _mesh(self, mesh: Element, position: np.ndarray, rotation: np.ndarray) -> Shape | None:
        filename = mesh.text("filename")
        path = find_mesh(filename, mesh.path)
        if path is None:
            raise mesh.error(
                f"the collision mesh {filename} was not found. Keep the URDF inside its package, add the "
                "folder that holds the package to ROS_PACKAGE_PATH, or give a path relative to the URDF."
            )
        if path not in self._hulls:
            self._hulls[path] = convex_hull(read_vertices(path, self._reading))
        uniform = len(mesh.attributes.get("scale", "").split()) == 1
        hull, scale = self._hulls[path], mesh.numbers("scale", 1 if uniform else 3, 1.0) * np.ones(3)
        if hull is None or not scale.all():
            return None
        vertices, faces = hull
        mirrored = scale.prod() < 0
        return Shape("mesh", (), position, rotation, vertices * scale, faces[:, ::-1].copy() if mirrored else faces)
