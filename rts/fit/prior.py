"""What a fit believes before it sees a log: values lie near the model's, and like motors have like values."""

from collections.abc import Sequence

import numpy as np

from environments.robots.model import Robot
from rts.fit.parameters import Unknown, like_joints
from rts.replay.stand import like_motors

# Standard deviations, as shares of a term's range, of what is common to all joints, to those with the same motor and to
# those at the same place in their legs, and of what is a joint's own.
_OF_A_MOTOR = (0.4, 0.15, 0.03, 0.025)
_OF_A_JOINT = (0.03, 0.03, 0.1, 0.12)  # for terms of either sign, which come of wear and of how the robot hung
_OF_TERM = {"motor_strength": (0.3, 0.03, 0.01, 0.03), "leg_mass": (0.3, 0.0, 0.12, 0.015)}
_OF_ITS_OWN = 0.4
_PINNED, _TIED = 1e-3, 0.03


def covariance(robot: Robot, unknowns: Sequence[Unknown], pinned: bool, tied: bool = False) -> np.ndarray:
    """In shares of the ranges. If the motors' strength is `pinned`, only its differences among the joints are free.

    If `tied`, joints with the same motor hardly differ at all.
    """
    count, places = len(robot.joints), {joint: k for k, group in enumerate(like_joints(robot)) for joint in group}
    place = np.array([places[joint] for joint in range(count)])
    kinships = np.array([np.ones((count, count)), like_motors(robot), place[:, None] == place, np.eye(count)])
    result = np.diag(np.full(len(unknowns), _OF_ITS_OWN**2))
    for name in {each.name for each in unknowns if each.joints}:
        members = [k for k, each in enumerate(unknowns) if each.name == name]
        spreads = _OF_TERM.get(name, _OF_A_JOINT if unknowns[members[0]].low < 0 else _OF_A_MOTOR)
        if tied:
            spreads = (*spreads[:2], spreads[2] * (1 if name == "leg_mass" else _TIED), spreads[3] * _TIED)
        by_joint = np.tensordot(np.square(spreads), kinships, 1)
        if pinned and name == "motor_strength":
            centring = np.eye(count) - 1 / count
            by_joint = centring @ by_joint @ centring + _PINNED**2
        means = np.array([np.isin(range(count), unknowns[k].joints) / len(unknowns[k].joints) for k in members])
        result[np.ix_(members, members)] = means @ by_joint @ means.T
    return result
