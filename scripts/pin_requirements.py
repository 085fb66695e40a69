"""Rewrite requirements.txt and constraints.txt with what pyproject.toml needs, at the versions that are installed.

Install or upgrade a package in .venv, list it in pyproject.toml, then: .venv/bin/python scripts/pin_requirements.py
"""

import importlib.metadata
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]


def pins(requirements: list[str]) -> set[str]:
    """A pin for each package that these lead to. One that only some platforms need keeps its marker."""
    markers: dict[str, set[str]] = {}
    pending, seen = [(text, "", "") for text in requirements], set()
    while pending:
        text, extra, inherited = visit = pending.pop()
        requirement = Requirement(text)
        if visit in seen or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
            continue
        seen.add(visit)
        own = str(requirement.marker or "")
        marker = own if own and "extra" not in own else inherited
        markers.setdefault(canonicalize_name(requirement.name), set()).add(marker)
        for needed in importlib.metadata.requires(requirement.name) or []:
            pending += [(needed, each, marker) for each in ("", *requirement.extras)]
    return {
        f"{name}=={importlib.metadata.version(name)}" + ("" if "" in found else " ; " + " or ".join(sorted(found)))
        for name, found in markers.items()
        if name != "setuptools"  # comes with each Python, in a version that later ones cannot run
    }


def write(name: str, purpose: str, lines: set[str]) -> None:
    header = f"# {purpose}. Written by scripts/pin_requirements.py.\n"
    (ROOT / name).write_text(header + "".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    base = pins(project["dependencies"])
    write("requirements.txt", "What Trotline needs, apart from an MPI library", base)
    del project["optional-dependencies"]["cuda"]  # gigabytes, whose versions follow from JAX's, which `dev` pins
    extras = [each for requirements in project["optional-dependencies"].values() for each in requirements]
    write(
        "constraints.txt",
        'The versions of the extras, as in: pip install -c constraints.txt -e ".[web]"',
        pins(extras) - base,
    )
