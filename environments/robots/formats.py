"""Reading a robot's description, in whichever format it is."""

from collections.abc import Mapping
from pathlib import Path

from environments.robots.description import Description
from environments.robots.text_files import Reading
from environments.robots.urdf.parse import read_urdf


def read_description(path: Path, arguments: Mapping[str, str], reading: Reading) -> Description:
    """`arguments` are a xacro file's."""
    return read_urdf(path, reading)
