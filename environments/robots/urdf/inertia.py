"""Repairs of masses and inertias, so that every engine accepts them and none has to guess."""

from dataclasses import replace

import numpy as np

from environments.robots.geometry import merge, outline, solid
from environments.robots.model import Body
from environments.robots.text_files import Reading

_DENSITY = 500.0  # kg/m³: a shell with motors in it
_TOKEN_MASS = 1e-3  # of the robot's: enough to keep the mass matrix invertible
_THINNEST = 1e-4  # the least second moment of mass, as a share of the greatest


def repair_link(link: Body, robot_mass: float, robot_size: float, reading: Reading) -> Body:
    """The link with an inertia that a real object of its mass could have."""
    if link.mass == 0:
        return replace(link, inertia=np.zeros((3, 3)))
    moments, axes = np.linalg.eigh(link.inertia)
    gyration = np.sqrt(max(moments[-1], 0) / link.mass)
    # Sensor links often have token values, which are out of proportion but too small to matter.
    too_large = gyration > _widest_gyration(link, robot_size) and moments[-1] > 1e-3 * robot_mass * robot_size**2
    too_small = gyration < 1e-3 * robot_size and link.mass > 1e-2 * robot_mass
    if gyration == 0 or too_large or too_small:
        reading.warn("inertia missing or a placeholder; estimated from the mass and shapes", link.name)
        return replace(link, inertia=link.mass * _inertia_per_kg(link, robot_size))
    # An inertia is possible exactly if these, the second moments of mass, are not negative.
    spread = moments.sum() / 2 - moments
    if spread.min() < -1e-6 * moments[-1] or moments[0] <= 0:
        reading.warn("impossible inertia; replaced by a close one that is possible", link.name)
    elif spread.min() > 1e-9 * moments[-1]:
        return link
    spread = np.maximum(spread, _THINNEST * max(spread.max(), moments[-1] / 2))
    return replace(link, inertia=axes @ np.diag(spread.sum() - spread) @ axes.T)


def give_mass(body: Body, robot_mass: float, robot_size: float, reading: Reading) -> Body:
    """A massless link weighs nothing, but no engine can move a whole body that weighs nothing."""
    if body.mass > 1e-2 * _TOKEN_MASS * robot_mass:
        return body
    if body.shapes:
        reading.warn(f"no mass; estimated from the collision shapes at {_DENSITY:g} kg/m³", body.name)
        filled = merge("", [solid(shape) for shape in body.shapes])
        return replace(body, mass=_DENSITY * filled.mass, com=filled.com, inertia=_DENSITY * filled.inertia)
    reading.warn("moves but has no mass; given a token one", body.name)
    mass = _TOKEN_MASS * (robot_mass or 1.0)
    return replace(body, mass=mass, inertia=mass * _inertia_per_kg(body, robot_size))


def _widest_gyration(link: Body, robot_size: float) -> float:
    """In m. A link's mass lies within its shapes, but those may stand for only a part of it."""
    reaches = [np.linalg.norm(points - link.com, axis=1).max() + radius for points, radius in map(outline, link.shapes)]
    return float(np.clip(3 * max(reaches, default=0.0), 0.5 * robot_size, robot_size))


def _inertia_per_kg(body: Body, robot_size: float) -> np.ndarray:
    if not body.shapes:
        return 0.4 * (0.05 * robot_size) ** 2 * np.eye(3)  # a small ball
    filled = merge("", [solid(shape) for shape in body.shapes])
    return filled.inertia / filled.mass
