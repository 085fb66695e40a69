"""An MJCF model's files, as text for MuJoCo's parser: decoded, with includes in place and decoration left out."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from xml.sax.saxutils import quoteattr

from environments.robots.text_files import Reading
from environments.robots.urdf.file_finder import FileFinder, NotFoundError
from environments.robots.urdf.xml_tree import MAX_BYTES, MAX_FILES_DEEP, TEXT, Element, SizeLimit, parse_xml
from models.errors import InputError

# These do not change the robot, and some name files that may be absent or ask for any amount of memory.
_IGNORED = (
    *("visual", "statistic", "texture", "material", "skin", "hfield", "light", "camera"),
    *("size", "custom", "sensor", "extension", TEXT),
)
# We look for the files ourselves, and keep the bodies and their frames as they were written.
_IGNORED_ATTRIBUTES = (
    *("material", "hfield", "meshdir", "assetdir", "texturedir", "strippath"),
    *("fusestatic", "discardvisual", "alignfree", "align"),
)
_MATERIAL = ("name", "class", "rgba")  # the attributes that give its colour
_REFUSED = {"flex": "flexes", "flexcomp": "flexes", "plugin": "plugins"}


@dataclass(frozen=True)
class _Asset:
    element: Element
    main: Path  # the model's first file
    compiler: dict[str, str]  # the attributes of its <compiler>


class Sources:
    """Each element is on a line of its own, which no other text uses, so MuJoCo's line numbers lead back to it.

    With `visuals`, the model keeps its visual meshes and its materials' colours.
    """

    def __init__(self, root: Element, reading: Reading, visuals: bool = False) -> None:
        self.path = root.path
        self.visuals = visuals
        self.attached: dict[str, bytes] = {}  # the text of each <model> asset, by the name that it is given
        self._reading = reading
        self._finder = FileFinder(root.path, reading)
        self._limit = SizeLimit()
        self._lines: list[Element] = []
        self._meshes: dict[str, _Asset] = {}
        self.text = self._model(root, ())

    def element(self, info: str) -> Element | None:
        """The element that a message or a part's `info` from MuJoCo points to."""
        lines = [int(line) for line in re.findall(r"\bline (\d+)", info)]
        return self._lines[lines[0] - 1] if lines and 0 < lines[0] <= len(self._lines) else None

    def error(self, info: str, message: str) -> InputError:
        element = self.element(info)
        return element.error(message) if element else InputError(f"{self.path}: {message}")

    def find_mesh(self, key: str) -> Path:
        """The file of the mesh whose `file` is `key` in the text. The error has the file and the line."""
        asset = self._meshes[key]
        name = asset.element.text("file").replace("\\", "/")
        if asset.compiler.get("strippath") == "true":
            name = PurePosixPath(name).name
        folder = asset.compiler.get("meshdir", asset.compiler.get("assetdir", "")).replace("\\", "/")
        try:
            return self._find(name if "://" in name else str(PurePosixPath(folder, name)), asset.element, asset.main)
        except NotFoundError as error:
            raise NotFoundError(str(asset.element.error(f"the mesh {error}"))) from None

    def _find(self, name: str, element: Element, main: Path, exclude: tuple[Path, ...] = ()) -> Path:
        places = (file.resolve().parent / name for file in (main, element.path))
        return next(filter(os.path.isfile, places), None) or self._finder.find(name, exclude)

    def _model(self, root: Element, outer: tuple[Path, ...]) -> str:
        """`outer` has the files that are being read, and lead to this one."""
        outer = (*outer, root.path.resolve())
        model = self._gather(root, root.path, outer, 1)
        compiler = {key: value for each in model.all("compiler") for key, value in each.attributes.items()}
        for asset in (element for section in model.all("asset") for element in section.children):
            if asset.tag in ("mesh", "model") and "file" in asset.attributes:
                self._take_file(asset, root.path, compiler, outer)
        padding = "\n" * len(self._lines)
        return padding + self._write(model)

    def _gather(self, element: Element, main: Path, outer: tuple[Path, ...], depth: int) -> Element:
        """A copy in which each <include> is replaced by its file's content."""
        self._limit.count(element, depth)
        if element.tag in _REFUSED:
            raise element.error(f"<{element.tag}>: Trotline cannot model {_REFUSED[element.tag]}. Remove it.")
        children = []
        for child in element.children:
            if child.tag == "include":
                included = self._open(child, main, outer)
                children += self._gather(included, main, (*outer, included.path.resolve()), depth).children
            elif child.tag == "material" and self.visuals:
                colour = {key: value for key, value in child.attributes.items() if key in _MATERIAL}
                children.append(replace(child, attributes=colour, children=[]))
            elif child.tag not in _IGNORED:
                children.append(self._gather(child, main, outer, depth + 1))
        return replace(element, attributes=dict(element.attributes), children=children)

    def _open(self, element: Element, main: Path, outer: tuple[Path, ...]) -> Element:
        try:
            path = self._find(element.text("file"), element, main, exclude=outer)
        except NotFoundError as error:
            raise element.error(f"the included file {error}") from None
        if path.resolve() in outer or len(outer) >= MAX_FILES_DEEP:
            raise element.error(f"{path.name} includes itself, or is over {MAX_FILES_DEEP} files deep. Remove this.")
        return parse_xml(self._reading.read_text(path, "included file", MAX_BYTES), path)

    def _take_file(self, asset: Element, main: Path, compiler: dict[str, str], outer: tuple[Path, ...]) -> None:
        """Give the asset's file a name that is unique over all models, and that MuJoCo cannot open by itself."""
        if asset.tag == "model":
            text = self._model(self._open(asset, main, outer), outer)
            key = f"model{len(self.attached)}.xml"
            self.attached[key] = text.encode()
        else:
            key = f"mesh{len(self._meshes)}"
            self._meshes[key] = _Asset(replace(asset, attributes=dict(asset.attributes)), main, compiler)
            asset.attributes.setdefault("name", PurePosixPath(asset.text("file").replace("\\", "/")).stem)
        asset.attributes["file"] = key

    def _write(self, element: Element) -> str:
        self._lines.append(element)
        ignored = set(_IGNORED_ATTRIBUTES) - ({"material"} if self.visuals else set())
        kept = {key: value for key, value in element.attributes.items() if key not in ignored}
        attributes = "".join(f" {key}={quoteattr(value)}" for key, value in kept.items() if ":" not in key)
        return f"<{element.tag}{attributes}>\n{''.join(map(self._write, element.children))}</{element.tag}>"
