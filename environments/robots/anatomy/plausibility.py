"""Whether a description could be that of a real robot. What is absurd is named, with the link at fault."""

from collections.abc import Collection

import numpy as np

from environments.robots.anatomy.find_legs import link_frames
from environments.robots.description import Description
from environments.robots.geometry import outline, solid
from environments.robots.text_files import Reading
from models.errors import InputError

_MAX_SIZE = 10.0  # m
_BUILD = (3, 20_000)  # kg for each cubed leg length; real robots have 20 to 1,000
_DENSEST = 20_000  # kg/m³: about gold's
_HEAVY, _ACCESSORY, _NEGLIGIBLE = 0.4, 0.05, 0.002  # of the robot's mass
_TRUNK = 0.15  # of the mass of all but the heaviest link: the least that is a real trunk's


def checked_size(described: Description) -> float:
    """The diagonal of the box around the hinges. CAD tools export millimetres, so units are checked here."""
    size = float(np.linalg.norm(np.ptp(_hinges(described), axis=0)))
    if not 0.02 < size < _MAX_SIZE:
        raise InputError(
            f"the joints of {described.name} span {size:.3g} m. Lengths must be in metres: check where each joint "
            "is placed. If all are in millimetres, set `scale = 0.001` in a robot file."
        )
    for link in described.links.values():
        for shape in link.shapes:
            points, radius = outline(shape)
            reach = np.linalg.norm(points, axis=1).max() + radius
            if reach > 5 * size:
                fix = 'add scale="0.001 0.001 0.001" to the <mesh>' if shape.kind == "mesh" else "divide by 1000"
                raise InputError(
                    f"the collision {shape.kind} of link {link.name!r} reaches {reach:.3g} m, on a robot "
                    f"whose joints span {size:.2g} m. If it is in millimetres, {fix}."
                )
    return size


def check_build(name: str, mass: float, leg_length: float, reading: Reading) -> None:
    if mass > _BUILD[1] * leg_length**3:
        raise InputError(
            f"{name} weighs {mass:.4g} kg with legs {leg_length:.2g} m long. Masses must be in kilograms: "
            "divide them by 1000 if they are in grams, or give the true `mass` or `scale` in a robot file."
        )
    if mass < _BUILD[0] * leg_length**3:
        reading.warn(
            f"no robot of {mass:.2g} kg has legs {leg_length:.2g} m long; check that lengths are in metres, "
            "or give its true `scale` or `mass` in a robot file"
        )


def check_masses(described: Description, trunk: str, hips: np.ndarray, up: np.ndarray, reading: Reading) -> None:
    frames, hinges = link_frames(described), _hinges(described)
    size, total = np.linalg.norm(np.ptp(hinges, axis=0)), sum(link.mass for link in described.links.values())
    over_hips = max(0.9 * np.linalg.norm(hips - hips.mean(axis=0), axis=1).max(), 0.25 * size)
    for name, link in described.links.items():
        centre, volume = frames[name].point(link.com), sum(solid(shape).mass for shape in link.shapes)
        if link.mass > _NEGLIGIBLE * total and np.linalg.norm(centre - hinges, axis=1).min() > size:
            away = np.linalg.norm(link.com)
            reading.warn(
                f"the centre of mass lies {away:.2g} m from the link's origin; check the <inertial> origin", name
            )
        elif link.mass > _HEAVY * total and name != trunk:
            is_aside = np.linalg.norm(np.cross(centre - hips.mean(axis=0), up)) > over_hips
            is_absurd = link.mass > total / 2 or link.mass > _DENSEST * volume > 0
            # Many files leave the trunk's own link empty, and hang its mass on it as another.
            if is_aside or (is_absurd and described.links[trunk].mass > _TRUNK * (total - link.mass)):
                reading.warn(f"weighs {link.mass:.3g} kg of the robot's {total:.3g}; check its <mass>", name)


def check_meshes(described: Description, needed: Collection[str], reading: Reading) -> None:
    """A missing collision mesh is an error, unless it is a light accessory's. `needed` are links of legs and trunk."""
    total = sum(link.mass for link in described.links.values())
    for name, problem in described.missing_meshes.items():
        if name in needed or described.links[name].mass > _ACCESSORY * total:
            raise InputError(problem)
        reading.warn("the collision mesh was not found; left out, as this is a small part", name)


def _hinges(described: Description) -> np.ndarray:
    frames = link_frames(described)
    return np.array([frames[joint.child].position for joint in described.joints if joint.is_hinge])
