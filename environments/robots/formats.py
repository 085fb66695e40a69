"""Reading a robot's description, in whichever format it is."""

from collections.abc import Mapping
from pathlib import Path

from environments.robots.description import Description
from environments.robots.text_files import Reading
from environments.robots.urdf.macros import expand, has_macros
from environments.robots.urdf.parse import read_urdf
from environments.robots.urdf.xml_tree import MAX_BYTES, Element, parse_xml
from models.errors import InputError

_KIND = "robot description"
_WANTED = "Trotline reads URDF, xacro and MJCF"
_CONVERT = f"{_WANTED}: export or convert it to one of those"
_WEB_PAGE = "a web page. Download the raw file, not the page that shows it"
_BY_START = {
    (b"version https://git-lfs",): "a Git LFS pointer. Run `git lfs pull`",
    (b"<!doctype html", b"<html"): _WEB_PAGE,
    (b"#usda", b"pxr-usdc"): f"USD. {_CONVERT}",
    (b"#vrml",): f"a Webots or VRML model. {_CONVERT}",
    (b"iso-10303",): f"a STEP model, which has no joints. {_CONVERT}",
    (b"pk\x03\x04",): "a ZIP archive. Unpack it, and give the robot's file in it",
    (b"{",): f"JSON, not XML. {_WANTED}",
}
_BY_ROOT = {
    "sdf": f"SDF. {_CONVERT}",
    "gazebo": f"SDF. {_CONVERT}",
    "COLLADA": f"COLLADA. {_CONVERT}",
    "launch": "a ROS launch file. Give the URDF or xacro file that it names",
    "package": "a ROS package's manifest. Give the URDF or xacro file in that package",
    "mujocoinclude": "a part of an MJCF model. Give the file that includes it",
}


def read_description(path: Path, arguments: Mapping[str, str], reading: Reading) -> Description:
    """The format is told from the content. `arguments` are a xacro file's."""
    root = read_root(path, arguments, reading)
    if root.tag == "robot":
        return read_urdf(root, reading)
    from environments.robots.mjcf.read import read_mjcf  # MuJoCo is slow to import

    return read_mjcf(root, reading)


def read_root(path: Path, arguments: Mapping[str, str], reading: Reading) -> Element:
    """The file's <robot> or <mujoco>, with any macros expanded."""
    start = reading.read_bytes(path, _KIND, MAX_BYTES).lstrip()[:100].lower()
    for marks, what in _BY_START.items():
        if start.startswith(marks):
            raise InputError(f"{path} is {what}.")
    root = parse_xml(reading.read_text(path, _KIND, MAX_BYTES), path)
    _check_root(root)
    if has_macros(root):
        root = expand(root, arguments, reading)
        if root.tag == "robot" and not root.all("link"):
            raise InputError(f"{path} expands to no links. If it only defines macros, give the file that calls them.")
    elif arguments:
        raise InputError(f"{path} is not a xacro file, so it takes no arguments. Remove [xacro] from the robot file.")
    return root


def _check_root(root: Element) -> None:
    if root.tag in _BY_ROOT:
        raise InputError(f"{root.path} is {_BY_ROOT[root.tag]}.")
    if root.tag not in ("robot", "mujoco"):
        raise root.error(f"a URDF starts with <robot> and an MJCF file with <mujoco>, not <{root.tag}>. {_WANTED}.")
    if not root.all("link") and (root.all("group") or root.all("disable_collisions")):
        raise InputError(f"{root.path} is SRDF, which only adds to a URDF. Give that URDF.")
