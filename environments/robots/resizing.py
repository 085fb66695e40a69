"""A description that was drawn at the wrong size, brought to the right one."""

from dataclasses import replace

import numpy as np

from environments.robots.description import DeclaredJoint, Description
from environments.robots.model import Body, Shape


def resized(described: Description, scale: float) -> Description:
    """Every length times `scale`. Each link keeps its mass, spread over its new size."""
    slides = {joint.name for joint in described.joints if joint.kind == "prismatic"}
    spread = 1.0 if _has_inertias_in_metres(described, scale) else scale**2
    return replace(
        described,
        links={name: _link(link, scale, spread) for name, link in described.links.items()},
        joints=tuple(_joint(joint, scale) for joint in described.joints),
        pose={name: value * scale if name in slides else value for name, value in described.pose.items()},
    )


def _has_inertias_in_metres(described: Description, scale: float) -> bool:
    """Some tools write lengths in millimetres, and all the same inertias in kg·m²."""
    links, longest = described.links.values(), max((np.linalg.norm(j.position) for j in described.joints), default=0)
    moment, mass = sum(np.trace(link.inertia) for link in links), sum(link.mass for link in links)
    return bool(scale < 0.02 and moment < mass * (5 * scale * longest) ** 2)


def _link(link: Body, scale: float, spread: float) -> Body:
    shapes = tuple(_shape(shape, scale) for shape in link.shapes)
    return replace(link, com=link.com * scale, inertia=link.inertia * spread, shapes=shapes)


def _shape(shape: Shape, scale: float) -> Shape:
    size = tuple(length * scale for length in shape.size)
    vertices = None if shape.vertices is None else shape.vertices * scale
    return replace(shape, size=size, position=shape.position * scale, vertices=vertices)


def _joint(joint: DeclaredJoint, scale: float) -> DeclaredJoint:
    travel = scale if joint.kind == "prismatic" else 1.0
    return replace(joint, position=joint.position * scale, lower=joint.lower * travel, upper=joint.upper * travel)
