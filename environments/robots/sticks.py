"""A stick figure for pictures of a robot whose file gives shapes to little but the feet."""

from dataclasses import replace

import numpy as np

from environments.robots.model import Robot, Shape

_RADIUS = 0.03  # of the standing height


def with_sticks(robot: Robot) -> Robot:
    """For drawing only. Each body that has no shape gets rods to the joints that it carries."""
    radius, bodies = _RADIUS * robot.height, list(robot.bodies)
    for index, body in enumerate(robot.bodies):
        if not body.shapes:
            ends = [joint.position for joint in robot.joints if joint.parent == index]
            if index == 0 or not ends:
                ends.append(body.com)
            rods = tuple(_rod(end, radius) for end in ends if np.linalg.norm(end) > radius)
            bodies[index] = replace(body, shapes=rods)
    return replace(robot, bodies=tuple(bodies))


def _rod(end: np.ndarray, radius: float) -> Shape:
    """From the origin to `end`."""
    length = float(np.linalg.norm(end))
    z = end / length
    x = np.cross(z, np.eye(3)[np.abs(z).argmin()])
    x /= np.linalg.norm(x)
    return Shape("capsule", (radius, length), end / 2, np.column_stack([x, np.cross(z, x), z]))
