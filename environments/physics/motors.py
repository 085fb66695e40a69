"""The motors of n robots: their constants, and their torque law."""

from typing import Any

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import BUMPER_GIVE, STICTION_SPEED, USUAL_TIMING, Timing
from environments.physics.stability import Stabiliser
from environments.robots.model import Actuator, Robot

_ALL = slice(None)
_FAR = 1e9  # rad
# By joint, named as in `Motors`: the constants of each law, in the order of its arguments.
TORQUE_CONSTANTS = ("kp", "kd", "limit", "droop", "headroom", "fade", "deadband", "keep", "holds")
CURVE_CONSTANTS = ("limit", "droop", "headroom", "fade")  # those that bound the torque
FRICTION_CONSTANTS = ("friction", "slope", "bend", "centre", "per_span", "load_share", "stiction")
BUMPER_CONSTANTS = ("free_from", "free_to", "stiffness")


def motor_torque(xp: Any, target: Any, pos: Any, vel: Any, before: Any, *constants: Any) -> Any:
    """The law of every engine: `xp` is NumPy, or the tracer's symbols. `before` is the last step's torque."""
    kp, kd, limit, droop, headroom, fade, deadband, keep, holds = constants
    error = target - holds * pos
    # Torque rises from zero at the deadband's edge: a jump there would make a loaded servo buzz.
    error = error - xp.minimum(xp.maximum(error, -deadband), deadband)
    torque = kp * error - kd * vel
    limit = limit * share_at_speed(xp, torque, vel, droop, headroom, fade)
    torque = xp.maximum(xp.minimum(torque, limit), -limit)
    return torque + keep * (before - torque)


def dry_friction(xp: Any, pos: Any, vel: Any, torque: Any, *constants: Any) -> Any:
    """The most torque with which a joint resists being moved, in every engine."""
    friction, slope, bend, centre, per_span, load_share, stiction = constants
    place = xp.minimum(xp.maximum((pos - centre) * per_span, -1.0), 1.0)
    at_rest = stiction / (1 + vel * vel * STICTION_SPEED**-2)
    return xp.maximum(friction + place * (slope + place * bend) + load_share * abs(torque) + at_rest, 0.0)


def bumper_torque(xp: Any, pos: Any, free_from: Any, free_to: Any, stiffness: Any) -> Any:
    return stiffness * (xp.minimum(xp.maximum(pos, free_from), free_to) - pos)


def share_at_speed(xp: Any, torque: Any, vel: Any, droop: Any, headroom: Any, fade: Any) -> Any:
    """Of the torque limit: the lower of two lines. Speed takes away driving torque only, and braking keeps it all."""
    ahead = xp.where(torque < 0, -vel, vel)
    return xp.minimum(xp.maximum(xp.minimum(1 - droop * ahead, headroom - fade * ahead), 0.0), 1.0)


def curve_of(actuator: Actuator, torque_speed: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The constants of `share_at_speed`: one line falls from rest, and the other from the corner speed."""
    top, is_servo = actuator.speed_limit, actuator.kind == "servo"
    fade = (not is_servo) / np.where(actuator.corner < top, top - actuator.corner, np.inf)
    return (is_servo + np.asarray(torque_speed)) / top, np.maximum(fade * top, 1.0), fade


class Motors:
    """Arrays are (n, joints). An engine may apply the law itself in the rows where it is `plain` PD, with a
    friction that does not vary and no bumper.
    """

    def __init__(self, robot: Robot, count: int, timing: Timing = USUAL_TIMING) -> None:
        self.timing = timing
        self._actuator = robot.actuator
        self._servo = robot.actuator.kind == "servo"
        self._own = np.array([(joint.armature, joint.damping, joint.friction) for joint in robot.joints]).T
        self._stabiliser = Stabiliser(robot, timing.physics_dt)
        shape = (count, len(robot.joints))
        self.kp, self.kd, self.limit = np.zeros((3, *shape))
        self.armature, self.damping, self.friction = np.zeros((3, *shape))
        self.holds = np.tile(1.0 - robot.is_wheel, (count, 1))  # 0 where the target is a speed, and kp is then kd
        self.plain = np.ones(count, dtype=bool)
        self.friction_varies = np.zeros(count, dtype=bool)
        self.droop, self.headroom, self.fade, self.deadband, self.keep = np.zeros((5, *shape))
        self.slope, self.bend, self.centre, self.per_span, self.load_share, self.stiction = np.zeros((6, *shape))
        self.free_from, self.free_to, self.stiffness = np.zeros((3, *shape))
        self.has_bumpers = False
        self._lower, self._upper = np.clip([(joint.lower, joint.upper) for joint in robot.joints], -_FAR, _FAR).T

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        strength, actuator = physics["motor_strength"], self._actuator
        self.kd[rows] = kd = actuator.kd * strength * physics["kd_scale"]
        self.kp[rows] = kp = np.where(self.holds[rows], actuator.kp * strength * physics["kp_scale"], kd)
        self.limit[rows] = limit = actuator.torque_limit * strength
        droop, headroom, fade = curve_of(actuator, physics["torque_speed"])
        self.droop[rows], self.headroom[rows], self.fade[rows] = droop, headroom, fade
        self.damping[rows] = damping = self._own[1] + physics["joint_damping"]
        self.friction[rows] = self._own[2] + physics["joint_friction"]
        self.deadband[rows] = deadband = actuator.deadband + physics["backlash"] / 2
        self.keep[rows] = keep = physics["torque_lag"] / (self.timing.physics_dt + physics["torque_lag"])
        self.centre[rows], self.per_span[rows] = physics["friction_centre"], 1 / physics["friction_span"]
        varying = [physics[name] for name in ("friction_slope", "friction_bend", "friction_load", "stiction")]
        self.slope[rows], self.bend[rows], self.load_share[rows], self.stiction[rows] = varying
        self.friction_varies[rows] = varies = np.any(varying, axis=(0, 2))
        lower, upper = physics["lower_bumper"], physics["upper_bumper"]
        self.free_from[rows] = np.where(lower > 0, self._lower + lower, -_FAR)
        self.free_to[rows] = np.where(upper > 0, self._upper - upper, _FAR)
        self.stiffness[rows] = stiffness = np.where(lower + upper > 0, limit / BUMPER_GIVE, 0.0)
        self.has_bumpers = bool(self.stiffness.any())
        lightest = physics["link_mass"] * physics["leg_mass"].min(axis=1)
        steadying = self._stabiliser.armature(kp + stiffness, np.maximum(kd, limit * droop) + damping, lightest)
        self.armature[rows] = self._own[0] + np.maximum(physics["armature"], steadying)

        self.plain[rows] = ~((droop + fade + deadband + keep + stiffness).any(axis=1) | varies | self._servo)

    def torque(
        self, target: np.ndarray, pos: np.ndarray, vel: np.ndarray, before: Any, rows: slice = _ALL
    ) -> np.ndarray:
        """In one physics step of `rows`, from the joints of those rows and their torque in the step `before`."""
        return motor_torque(np, target, pos, vel, before, *(getattr(self, name)[rows] for name in TORQUE_CONSTANTS))

    def dry_friction(self, pos: np.ndarray, vel: np.ndarray, torque: np.ndarray, rows: slice = _ALL) -> np.ndarray:
        return dry_friction(np, pos, vel, torque, *(getattr(self, name)[rows] for name in FRICTION_CONSTANTS))

    def bumper_torque(self, pos: np.ndarray, rows: slice = _ALL) -> np.ndarray:
        return bumper_torque(np, pos, *(getattr(self, name)[rows] for name in BUMPER_CONSTANTS))
