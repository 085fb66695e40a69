"""From a URDF's links to a trunk and four legs: all of a robot that needs no guess at its motion."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from environments.physics.rotations import about_axis
from environments.robots.anatomy.find_feet import find_foot
from environments.robots.anatomy.find_legs import Chain, find_legs, link_frames
from environments.robots.anatomy.trunk_frame import find_axes, root_in_trunk
from environments.robots.description import DeclaredJoint, Description
from environments.robots.geometry import Frame, merge, outline
from environments.robots.model import Body, Joint, Leg
from environments.robots.text_files import Reading
from environments.robots.urdf.inertia import give_mass, repair_link
from models.errors import InputError, unknown

_MAX_SIZE = 10.0  # m


@dataclass(frozen=True)
class Skeleton:
    """As in `Robot`, but the joints' limits are still the URDF's."""

    bodies: tuple[Body, ...]
    joints: tuple[Joint, ...]
    legs: tuple[Leg, ...]
    declared: tuple[DeclaredJoint, ...]  # by joint
    forward: str
    up: str

    @property
    def mass(self) -> float:
        return sum(body.mass for body in self.bodies)

    def weighing(self, mass: float) -> "Skeleton":
        ratio = mass / self.mass
        bodies = tuple(replace(body, mass=body.mass * ratio, inertia=body.inertia * ratio) for body in self.bodies)
        return replace(self, bodies=bodies)


def build_skeleton(
    urdf: Description, lock: Collection[str], forward: str | None, up: str | None, reading: Reading
) -> Skeleton:
    names = [joint.name for joint in urdf.joints]
    for name in lock:
        if name not in names:
            raise unknown("joint", name, names, "under `lock` in the robot file")
    chains = find_legs(urdf, lock)
    driven = {joint.name for chain in chains for joint in chain}
    trunk = _trunk_link(urdf)
    for joint in urdf.joints:
        if joint.kind != "fixed" and joint.name not in (*driven, *lock) and joint.child != trunk:
            reading.warn("not a driven joint of a leg; locked", joint.name)
    bodies, mounts, origins = _merge_links(urdf, driven, reading)

    feet = {}
    for chain in chains:
        shank = chain[-1].child
        bodies[shank], centre, radius = find_foot(bodies[shank], chain[-1].axis, origins[shank], reading)
        feet[shank] = centre, radius

    frames = link_frames(urdf)
    hips = np.array([frames[chain[0].child].position for chain in chains])
    knees = [frames[chain[-1].child] for chain in chains]
    soles = np.array([knee.point(centre) for knee, (centre, _) in zip(knees, feet.values(), strict=True)])
    axes = np.array([knee.rotation @ chain[-1].axis for knee, chain in zip(knees, chains, strict=True)])
    forward, up = find_axes(hips, soles, axes, forward, up, reading)
    leg_length = 2 * float(np.mean([np.linalg.norm(centre) for centre, _ in feet.values()]))
    root = root_in_trunk(forward, up, frames[trunk].position, hips, leg_length, reading)

    ordered = [replace(root.body(bodies[urdf.root]), name=trunk)]
    joints: list[Joint] = []
    legs, declared = [], []
    for chain in _in_order(urdf.name, chains, root.point(hips)):
        for joint in chain:
            first = joint is chain[0]
            mount = root @ mounts[joint.name] if first else mounts[joint.name]
            placement = mount.position, mount.rotation, joint.axis
            joints.append(Joint(joint.name, 0 if first else len(joints), *placement, joint.lower, joint.upper))
            ordered.append(bodies[joint.child])
            declared.append(joint)
        legs.append(Leg(tuple(range(len(joints) - len(chain), len(joints))), *feet[chain[-1].child]))
    if not ordered[0].shapes:
        reading.warn("the trunk has no collision shape, so it passes through the ground in a fall")
    return Skeleton(tuple(ordered), tuple(joints), tuple(legs), tuple(declared), forward, up)


def _trunk_link(urdf: Description) -> str:
    """The first real link: above it may be `world`, a footprint, or a root that is there to please ROS."""
    mass = sum(link.mass for link in urdf.links.values())
    name = urdf.root
    while urdf.links[name].mass <= 1e-3 * mass:
        children = [joint.child for joint in urdf.joints if joint.parent == name]
        if len(children) != 1:
            break
        name = children[0]
    return name


def _merge_links(
    urdf: Description, driven: Collection[str], reading: Reading
) -> tuple[dict[str, Body], dict[str, Frame], dict[str, np.ndarray]]:
    """Bodies by their first link; each driven joint's frame in its parent body; the bodies' link origins."""
    mass, size = sum(link.mass for link in urdf.links.values()), _checked_size(urdf)
    placed = {urdf.root: (urdf.root, Frame())}
    mounts = {}
    for joint in urdf.joints:
        body, parent = placed[joint.parent]
        frame = parent @ Frame(joint.position, joint.rotation)
        if joint.name in driven:
            mounts[joint.name] = frame
            placed[joint.child] = joint.child, Frame()
        else:
            placed[joint.child] = body, frame @ _at_rest(joint)
    bodies, origins = {}, {}
    for name in dict.fromkeys(body for body, _ in placed.values()):
        members = {link: frame for link, (body, frame) in placed.items() if body == name}
        parts = [frame.body(repair_link(urdf.links[link], mass, size, reading)) for link, frame in members.items()]
        bodies[name] = give_mass(merge(name, parts), mass, size, reading)
        origins[name] = np.array([frame.position for frame in members.values()])
    return bodies, mounts, origins


def _at_rest(joint: DeclaredJoint) -> Frame:
    """A locked joint stays at 0, or as near as its limits allow."""
    rest = float(np.clip(0, joint.lower, joint.upper)) if joint.lower < joint.upper else 0.0
    if joint.kind == "prismatic":
        return Frame(position=rest * joint.axis)
    return Frame(rotation=about_axis(joint.axis, rest)) if joint.kind == "revolute" else Frame()


def _checked_size(urdf: Description) -> float:
    """The diagonal of the box around the hinges. CAD tools export millimetres, so units are checked here."""
    frames = link_frames(urdf)
    hinges = [frames[joint.child].position for joint in urdf.joints if joint.is_hinge]
    size = float(np.linalg.norm(np.ptp(hinges, axis=0)))
    if not 0.02 < size < _MAX_SIZE:
        raise InputError(
            f"the joints of {urdf.name} span {size:.3g} m. A URDF is in metres: check the <origin> of each "
            "joint, and divide by 1000 if they are in millimetres."
        )
    for link in urdf.links.values():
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


def _in_order(name: str, chains: list[Chain], hips: np.ndarray) -> list[Chain]:
    """Front left, front right, hind left, hind right."""
    offsets = hips - hips.mean(axis=0)
    corners = [2 * int(x < 0) + int(y < 0) for x, y, _ in offsets]
    ordered = [chains[index] for index in np.argsort(corners)]
    if len(set(corners)) < 4 or len(ordered[0]) != len(ordered[1]) or len(ordered[2]) != len(ordered[3]):
        raise InputError(
            f"{name} is not a quadruped: its legs ({', '.join(chain[0].name for chain in chains)}) are not a "
            "front and a hind pair with as many joints on the left as on the right. Check those joints' "
            "<origin> and type, or set `forward`, `up` or `lock` in a robot file."
        )
    return ordered
