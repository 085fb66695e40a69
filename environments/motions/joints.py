"""Which of a robot's joints a clip's columns are, and the orders that they may be in."""

from pathlib import Path

from environments.motions.formats import Frames
from environments.robots.description import Description
from environments.robots.load import Loaded, load
from environments.robots.text_files import listed
from models.errors import InputError

Names = tuple[str, ...]
_LEG_ORDERS = {"right_first": (1, 0, 3, 2), "left_first": (0, 1, 2, 3)}  # of the front legs, and then the hind ones


def robot_for(frames: Frames, source: str | Path, path: Path) -> tuple[Loaded, dict[str, Names]]:
    """The robot with the clip's joints driven, and by name each order in which the columns may be."""
    usual, count = load(source), frames.angles.shape[1]
    hinges, name = _depth_first(usual.described), usual.robot.name
    if frames.joint_names and set(frames.joint_names) & set(hinges):
        if strays := [each for each in frames.joint_names if each not in hinges]:
            raise InputError(f"{path} is for another robot: {name} has no joint {listed(strays)}.")
        if len(set(frames.joint_names)) < count:
            raise InputError(f"{path} names a joint twice.")
        if missing := [each for each in _driven(usual) if each not in frames.joint_names]:
            raise InputError(f"{path} has no column for {listed(missing)}, which {name} drives.")
        return load(source, frames.joint_names), {"named": frames.joint_names}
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
