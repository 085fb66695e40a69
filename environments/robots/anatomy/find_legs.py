"""Which joints of a URDF are legs, from its tree and geometry alone."""

from collections.abc import Collection

import numpy as np

from environments.robots.description import DeclaredJoint, Description
from environments.robots.geometry import Frame
from environments.robots.text_files import listed
from models.errors import InputError

Chain = tuple[DeclaredJoint, ...]


def link_frames(urdf: Description) -> dict[str, Frame]:
    """Every link's frame in the root's, with all joints at 0."""
    frames = {urdf.root: Frame()}
    for joint in urdf.joints:
        frames[joint.child] = frames[joint.parent] @ Frame(joint.position, joint.rotation)
    return frames


def find_legs(urdf: Description, locked: Collection[str]) -> list[Chain]:
    """The four legs, in no particular order. Other chains, such as a neck or an arm, have no twin."""
    frames = link_frames(urdf)
    chains = [chain for chain in _chains(urdf, locked, frames) if len(chain) >= 2]
    if len(chains) > 4:
        for axis in (1, 0, 2):
            paired = [a for a in chains if any(_twins(a, b, axis, frames) for b in chains if b is not a)]
            if len(paired) >= 4:
                chains = paired
                break
    if len(chains) != 4 or any(len(chain) > 3 for chain in chains):
        found = listed([f"{chain[0].name} ({len(chain)} joints)" for chain in chains])
        raise InputError(
            f"{urdf.name} is not a quadruped: it needs 4 legs of 2 or 3 revolute or continuous joints each, "
            f"and has {len(chains)} chains of 2 or more{': ' + found if found else ''}. "
            "If some of those joints are not to be driven, list them under `lock` in a robot file."
        )
    return chains


def _chains(urdf: Description, locked: Collection[str], frames: dict[str, Frame]) -> list[Chain]:
    """The runs of hinges out from the trunk. A spine leads to several, and a rotor only branches off one."""

    def reach(chain: Chain) -> tuple[int, float]:
        last = chain[-1].child
        tip = frames[last].point(urdf.links[last].com)
        return len(chain), float(np.linalg.norm(tip - frames[chain[0].child].position))

    below: dict[str, list[Chain]] = {link: [] for link in urdf.links}
    for joint in reversed(urdf.joints):
        chains = below[joint.child]
        if joint.is_hinge and joint.name not in locked and sum(len(chain) >= 2 for chain in chains) < 2:
            chains = [(joint, *max(chains, key=reach, default=()))]
        below[joint.parent] = chains + below[joint.parent]
    return below[urdf.root]


def _twins(a: Chain, b: Chain, axis: int, frames: dict[str, Frame]) -> bool:
    gap = np.abs(frames[a[0].child].position - frames[b[0].child].position)
    return len(a) == len(b) and np.delete(gap, axis).max() < 0.1 * gap[axis]
