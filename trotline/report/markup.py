"""HTML as a tree. Whatever is not an element is text, and is escaped when the tree is written."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element


def tag(name: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """`name` may carry classes, as in "p.note". An underscore in an attribute's name is a hyphen."""
    kind, *classes = name.split(".")
    element = Element(kind, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def table(header: Sequence[Element | str], rows: Iterable[Sequence[Element | str]]) -> Element:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("div.scroll", tag("table", tag("tr", *(tag("th", cell) for cell in header)), *body))


def image(data: bytes, kind: str, description: str) -> Element:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=description)


def folded(summary: str, *content: Element | None) -> Element:
    return tag("details", tag("summary", summary), *content)


def shown(value: Any) -> str:
    """A value from a JSON file, for people to read."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {shown(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(shown, value[:24])) + ", ..." * (len(value) > 24)
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return "–" if value is None else f"{value:,}" if type(value) is int and abs(value) >= 10_000 else str(value)
