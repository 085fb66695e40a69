"""A description that was drawn at the wrong size, brought to the right one."""

from dataclasses import replace

from environments.robots.description import DeclaredJoint, Description
from environments.robots.model import Body, Shape


def resized(described: Description, scale: float) -> Description:
    """Every length times `scale`. Each link keeps its mass, spread over its new size."""
    slides = {joint.name for joint in described.joints if joint.kind == "prismatic"}
    return replace(
        described,
        links={name: _link(link, scale) for name, link in described.links.items()},
        joints=tuple(_joint(joint, scale) for joint in described.joints),
        pose={name: value * scale if name in slides else value for name, value in described.pose.items()},
    )


def _link(link: Body, scale: float) -> Body:
    shapes = tuple(_shape(shape, scale) for shape in link.shapes)
    return replace(link, com=link.com * scale, inertia=link.inertia * scale**2, shapes=shapes)


def _shape(shape: Shape, scale: float) -> Shape:
    size = tuple(length * scale for length in shape.size)
    vertices = None if shape.vertices is None else shape.vertices * scale
    return replace(shape, size=size, position=shape.position * scale, vertices=vertices)


def _joint(joint: DeclaredJoint, scale: float) -> DeclaredJoint:
    travel = scale if joint.kind == "prismatic" else 1.0
    return replace(joint, position=joint.position * scale, lower=joint.lower * travel, upper=joint.upper * travel)
