"""Expanding a xacro file without the packages of its sensors, which a robot's repository seldom has."""

from pathlib import Path
from xml.dom import minidom

import xacro

from environments.robots.text_files import Reading
from environments.robots.urdf.file_finder import FileFinder
from environments.robots.urdf.xml_tree import Element

_FEWEST_HINGES = 4  # two legs of two


class MissingIncludeError(FileNotFoundError):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class AbsentPackages:
    """Stands in for two functions of the library. It leaves out such includes, and then calls of unknown macros."""

    def __init__(self, robot_file: Path, reading: Reading) -> None:
        self.first_error: Exception | None = None  # the cause to give, should the robot not do without
        self._finder = FileFinder(robot_file, reading)
        self._reading = reading
        self._include, self._call = xacro.process_include, xacro.handle_macro_call

    def include(self, node: minidom.Element, *context: object) -> None:
        try:
            self._include(node, *context)
        except xacro.XacroException as error:
            if not (
                isinstance(error.exc, MissingIncludeError) and self._finder.is_of_an_absent_package(error.exc.name)
            ):
                raise
            self.first_error = self.first_error or error
            self._reading.warn("its package was not found, so it was not included", error.exc.name)
            xacro.replace_node(node, by=None)

    def call(self, node: minidom.Element, macros: object, symbols: object) -> bool:
        if self.first_error and node.tagName.startswith("xacro:") and node.tagName != "xacro:call":
            name = node.tagName.removeprefix("xacro:")
            try:
                xacro.resolve_macro(name, macros, symbols)
            except KeyError:
                self._reading.warn(
                    "no file that was found has this macro; what it adds is left out, mass and all", name
                )
                xacro.replace_node(node, by=None)
                return True
        return bool(self._call(node, macros, symbols))


def is_whole(robot: Element) -> bool:
    """Whether what is left is one tree, with hinges enough for legs."""
    links, joints = {link.attributes.get("name") for link in robot.all("link")}, robot.all("joint")
    ends = {joint.optional(end).attributes.get("link") for joint in joints for end in ("parent", "child")}
    hinges = sum(joint.attributes.get("type") in ("revolute", "continuous") for joint in joints)
    return ends <= links and len(joints) >= len(links - {"world"}) - 1 and hinges >= _FEWEST_HINGES
