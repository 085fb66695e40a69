"""Which of a robot's joints a clip's columns are, and the orders that they may be in."""

import re
from pathlib import Path

from environments.motions.formats import Frames
from environments.robots.description import Description
from environments.robots.load import Loaded, load
from environments.robots.text_files import listed
from models.errors import InputError

Names = tuple[str, ...]
_LEG_ORDERS = {"right_first": (1, 0, 3, 2), "left_first": (0, 1, 2, 3)}  # of the front legs, and then the hind ones


def robot_for(frames: Frames, source: str | Path, path: Path, by_name: bool = True) -> tuple[Loaded, dict[str, Names]]:
    """The robot with the clip's joints driven, and by name each order in which the columns may be."""
    usual, count = load(source), frames.angles.shape[1]
    hinges, name = _depth_first(usual.described), usual.robot.name
    written = frames.joint_names or ()
    # Headings such as q0, q1 and q2 name no joint.
    if by_name and (set(written) & set(hinges) or len({re.sub(r"\d", "", each) for each in written}) > 1):
        by_stem = {_stem(each): each for each in hinges}
        named = tuple(each if each in hinges else by_stem.get(_stem(each), each) for each in written)
        if strays := [each for each in named if each not in hinges]:
            raise InputError(
                f"{path} is for another robot: {name} has no joint {listed(strays)}. "
                "If only the names differ, set joint_order, and they are ignored."
            )
        if len(set(named)) < count:
            raise InputError(f"{path} names a joint twice.")
        if missing := [each for each in _driven(usual) if each not in named]:
            raise InputError(f"{path} has no column for {listed(missing)}, which {name} drives.")
        return load(source, named), {"named": named}
    # All of them, those that it drives anyway, or those that its robot file leaves free.
    choices = [hinges, _driven(usual)] + ([] if count == len(hinges) else [_driven(load(source, ["*"]))])
    if not (moved := next((each for each in choices if len(each) == count), ())):
        sizes = " or ".join(map(str, dict.fromkeys(map(len, choices))))
        raise InputError(
            f"{path} has {count} joint angles after the root's 7 columns, and {name} has {sizes} joints. Either "
            "columns are missing or it is for another robot. If it leaves joints out, `lock` those in a robot file."
        )
    loaded, by_depth = load(source, moved), _depths(usual.described)
    orders = {"file": tuple(each for each in hinges if each in moved)}
    orders["breadth_first"] = tuple(sorted(orders["file"], key=by_depth.__getitem__))
    robot = loaded.robot
    if len(robot.legs) == 4 and count == sum(len(leg.joints) for leg in robot.legs):
        for label, legs in _LEG_ORDERS.items():
            orders[label] = tuple(robot.joint_names[joint] for leg in legs for joint in robot.legs[leg].joints)
    return loaded, orders


def _stem(name: str) -> str:
    return re.sub(r"_?(joint|dof|pos)|[\W_]", "", name.lower())


def _driven(loaded: Loaded) -> Names:
    return tuple(name for name, driven in zip(loaded.robot.joint_names, loaded.robot.is_driven, strict=True) if driven)


def _depth_first(described: Description, link: str = "") -> Names:
    """The hinges that have motors, as MuJoCo and most URDFs list them."""
    return tuple(
        name
        for joint in described.joints
        if joint.parent == (link or described.root)
        for name in (*[joint.name] * (joint.is_hinge and not joint.passive), *_depth_first(described, joint.child))
    )


def _depths(described: Description) -> dict[str, int]:
    """By joint: the hinges from the root to it. Isaac lists joints by that."""
    of_links = {described.root: 0}
    for joint in described.joints:
        of_links[joint.child] = of_links[joint.parent] + joint.is_hinge
    return {joint.name: of_links[joint.child] for joint in described.joints}
