"""XML as robot tools read it: no namespaces, no entities, and a line number on every element."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl, Locator

import defusedxml.sax
import numpy as np

from environments.robots.text_files import MEGABYTE
from models.errors import InputError

MAX_BYTES = 10 * MEGABYTE
MAX_FILES_DEEP = 20  # of includes within includes
TEXT = "#text"  # the tag of a run of text between elements, which is in its attribute "value"
_MAX_ELEMENTS = 100_000
_MAX_DEPTH = 100
_MAX_MAGNITUDE = 1e15  # beyond any quantity in any unit, and its powers stay finite
_DECLARATION = re.compile(r"<\?xml\s[^>]*\?>")
_COMMENT_OR_CDATA = re.compile(r"<!--.*?(?:(?P<closed>-->)|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)", re.DOTALL)


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    path: Path
    line: int
    children: list["Element"] = field(default_factory=list)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {message}")

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def walk(self) -> Iterator["Element"]:
        """Itself and all below it, in the file's order."""
        pending = [self]
        while pending:
            element = pending.pop()
            yield element
            pending.extend(reversed(element.children))

    def optional(self, tag: str) -> "Element":
        """The first such child, or an empty one whose attributes all take their defaults."""
        return next(iter(self.all(tag)), Element(tag, {}, self.path, self.line))

    def text(self, attribute: str) -> str:
        value = self.attributes.get(attribute, "").strip()
        if not value:
            raise self.error(f'<{self.tag} {attribute}="..."> is missing. Add it.')
        return value

    def numbers(self, attribute: str, count: int, default: float | None = None) -> np.ndarray:
        if default is not None and not self.attributes.get(attribute, "").strip():
            return np.full(count, default)
        text = self.text(attribute)
        try:
            values = np.array([float(word) for word in text.split()])
        except ValueError:
            values = np.array([])
        if len(values) != count or not np.all(np.abs(values) < _MAX_MAGNITUDE):
            wanted = "a finite number" if count == 1 else f"{count} finite numbers with spaces between"
            raise self.error(f'<{self.tag} {attribute}="{text[:80]}"> must be {wanted}, written like -0.25.')
        return values

    def number(self, attribute: str, default: float | None = None) -> float:
        return float(self.numbers(attribute, 1, default)[0])


class SizeLimit:
    """Counts one robot's elements, over all its files or as its macros multiply them."""

    def __init__(self) -> None:
        self._elements = self._bytes = 0

    def count(self, element: Element, depth: int) -> None:
        self._elements += element.tag != TEXT
        self._bytes += len(element.tag) + sum(len(key) + len(value) for key, value in element.attributes.items())
        for amount, limit, unit in (
            (self._elements, _MAX_ELEMENTS, "elements"),
            (self._bytes / MEGABYTE, MAX_BYTES // MEGABYTE, "MB"),
            (depth, _MAX_DEPTH, "levels of nesting"),
        ):
            if amount > limit:
                raise element.error(
                    f"over {limit} {unit} is too large for a robot. Check that it is the right file, and that "
                    "nothing in it repeats without end."
                )


class _Builder(ContentHandler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.open = [Element("", {}, path, 0)]
        self.limit = SizeLimit()
        self.text: list[str] = []

    def setDocumentLocator(self, locator: Locator) -> None:
        self.locator = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._end_text()
        self.open.append(self._add(name, dict(attrs.items())))

    def characters(self, content: str) -> None:
        self.text.append(content)

    def endElement(self, name: str) -> None:
        self._end_text()
        self.open.pop()

    def _end_text(self) -> None:
        """Text means nothing in a robot's file, unless it has an expression for xacro to evaluate."""
        if "${" in (text := "".join(self.text)):
            self._add(TEXT, {"value": text})
        self.text.clear()

    def _add(self, tag: str, attributes: dict[str, str]) -> Element:
        parent = self.open[-1]
        element = Element(tag, attributes, parent.path, self.locator.getLineNumber() or 0)
        self.limit.count(element, len(self.open))
        parent.children.append(element)
        return element


def parse_xml(text: str, path: Path) -> Element:
    """The root element. ROS accepts the undeclared prefixes of Gazebo tags, so prefixes are plain text."""
    # XML forbids -- inside a comment, but ROS and MuJoCo accept it.
    text = _COMMENT_OR_CDATA.sub(lambda match: _line_ends(match) if match["closed"] else match.group(), text)
    # The text is decoded already, and editors leave blank lines or comments above the declaration.
    text = _DECLARATION.sub(_line_ends, text[:4096], count=1) + text[4096:]
    builder = _Builder(path)
    try:
        defusedxml.sax.parseString(text.encode(), builder)
    except SAXParseException as error:
        raise InputError(
            f"{path}, line {error.getLineNumber()}: broken XML ({error.getMessage()}). "
            "Look for an unclosed tag, quote or comment at or above that line."
        ) from None
    except defusedxml.DefusedXmlException:
        raise InputError(
            f"{path} declares XML entities or an external DTD, which can expand without bound or read other "
            "files. Remove the <!DOCTYPE> and write the values out."
        ) from None
    return builder.open[0].children[0]


def _line_ends(match: re.Match[str]) -> str:
    return "\n" * match.group().count("\n")
