"""Terms to build tasks from. Those meant as rewards have no unit, so one weight suits robots of any size."""

from collections.abc import Callable

import numpy as np

from environments.physics.parameters import CONTROL_DT
from environments.physics.state import Motion
from environments.robots.model import Robot
from environments.tasks.task import State

GRAVITY = 9.81


def _dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Over the last axis. Unlike `np.vecdot`, it is fast however the arrays lie in memory."""
    return np.einsum("...i,...i->...", x, y)


def _square(x: np.ndarray) -> np.ndarray:
    """The sum of squares over the last axis."""
    return _dot(x, x)


def _bend(s: State) -> np.ndarray:
    """(n, joints): joint angles relative to the standing pose, and 0 for wheels."""
    return (s.motion.joint_pos - s.robot.default_pose) * ~s.robot.is_wheel


def _driven(s: State) -> int:
    """How many joints the policy moves."""
    return int(s.robot.is_driven.sum())


def _top_speed(s: State) -> float:
    return s.robot.gait.command_range[0, 1]


def natural_speed(robot: Robot) -> float:
    """For legs of this length: about 1 m/s for a trunk 0.3 m high."""
    return 0.6 * (GRAVITY * robot.height) ** 0.5


def _mean_within(s: State, value: Callable[[Motion], np.ndarray]) -> np.ndarray:
    """Over the physics steps of the control step."""
    return np.stack([value(each) for each in s.physics_steps], axis=1).mean(axis=1)


def _closeness(error: np.ndarray) -> np.ndarray:
    """Tracking kernel, 1 at zero error. The Gaussian guides early learning, and the exponential rewards precision."""
    return 0.5 * np.exp(-(error**2) / 0.15) + 0.5 * np.exp(-error / 0.15)


# Measurements, in SI units


def speed_error(s: State) -> np.ndarray:
    return np.sqrt(_square(s.motion.velocity[:, :2] - s.command[:, :2]))


def yaw_error(s: State) -> np.ndarray:
    return np.abs(s.motion.gyro[:, 2] - s.command[:, 2])


def power(s: State) -> np.ndarray:
    """Mechanical, with braking counted as a cost."""
    return _mean_within(s, lambda motion: _dot(np.abs(motion.torque), np.abs(motion.joint_vel)))


def planted(s: State) -> np.ndarray:
    """(n, legs) bool: on the ground at both ends of the step."""
    return s.motion.foot_contact & s.previous.foot_contact


def is_grounded(s: State) -> np.ndarray:
    return s.motion.foot_contact.sum(axis=1) > 0


def slip_speed(s: State) -> np.ndarray:
    """The mean speed of planted feet along the ground, at their centres: rolling counts too."""
    down = planted(s)
    return _dot(np.sqrt(_square(s.motion.foot_velocity[..., :2])), down) / np.maximum(down.sum(axis=1), 1)


def lift_offs(s: State) -> np.ndarray:
    return (s.previous.foot_contact & ~s.motion.foot_contact).sum(axis=1)


def distance(s: State) -> np.ndarray:
    """The trunk's horizontal distance from its start."""
    return np.sqrt(_square(s.motion.position[:, :2] - s.origin[:, :2]))


def shortfall(s: State) -> np.ndarray:
    """The part of the commanded speed that is missing, along the commanded direction."""
    asked = np.sqrt(_square(s.command[:, :2]))
    return np.maximum(asked - _dot(s.motion.velocity[:, :2], s.command[:, :2]) / np.maximum(asked, 1e-6), 0)


def footfalls(s: State) -> np.ndarray:
    """The share of the feet whose contact state matches the gait."""
    return (s.motion.foot_contact == (s.lift == 0)).mean(axis=1)


def height_over_feet(s: State) -> np.ndarray:
    """The trunk's height above the mean of the ground beneath its feet. On stairs it has no jumps at the edges."""
    ground = s.motion.foot_position[..., 2] - s.motion.foot_height - [leg.foot_radius for leg in s.robot.legs]
    return s.motion.position[:, 2] - ground.mean(axis=1)


def limb_overlap(s: State) -> np.ndarray:
    """The penetration depth between two legs, or a leg and the trunk."""
    return s.simulator.self_overlap(s.fields) if s.simulator and not s.at_start else np.zeros(len(s.command))


# Rewards


def track_speed(s: State) -> np.ndarray:
    return _closeness(speed_error(s) / _top_speed(s))


def track_yaw(s: State) -> np.ndarray:
    return _closeness(yaw_error(s) / (1.3 * s.robot.gait.command_range[2, 1]))


def progress(s: State) -> np.ndarray:
    """1 at or above the commanded speed, and linear below it, so it has a gradient where `track_speed` is flat."""
    return 1 - shortfall(s) / np.maximum(np.sqrt(_square(s.command[:, :2])), 0.3 * _top_speed(s))


def alive(s: State) -> np.ndarray:
    return np.ones(len(s.command))


# Penalties: positive here, and given a negative weight


def off_speed(s: State) -> np.ndarray:
    """Linear speed error. `track_speed` is flat at large errors, so with it alone a robot may learn to mark time."""
    return speed_error(s) / _top_speed(s)


def off_turn(s: State) -> np.ndarray:
    """Linear yaw error, likewise. A robot that turns with difficulty would otherwise never learn to."""
    return yaw_error(s) / s.robot.gait.command_range[2, 1]


def bounce(s: State) -> np.ndarray:
    return (s.motion.velocity[:, 2] / natural_speed(s.robot)) ** 2


def sway(s: State) -> np.ndarray:
    """Roll and pitch rates, in radians a gait cycle."""
    return _square(s.motion.gyro[:, :2]) / s.robot.gait.frequency**2


def tilt(s: State) -> np.ndarray:
    return _square(s.motion.gravity[:, :2])


def crouch(s: State) -> np.ndarray:
    """Squared base height error. The target is 94% of the standing height, which allows for sag."""
    return (s.motion.height / s.robot.height - 0.94) ** 2


def action_change(s: State) -> np.ndarray:
    return _square((s.action - s.previous_action) * s.robot.is_driven) / _driven(s)


def jerk(s: State) -> np.ndarray:
    """The targets' squared second difference, in the robot's action scales: motors that follow it chatter."""
    return _square(s.target_jerk * (s.robot.is_driven / s.robot.gait.action_scale)) / _driven(s)


def posture(s: State) -> np.ndarray:
    """Joints far from the standing pose, as in splayed or crossed legs."""
    return _square(_bend(s) / s.robot.gait.action_scale) / _driven(s)


def energy(s: State) -> np.ndarray:
    """Mechanical power, divided by the robot's weight times its natural speed."""
    return power(s) / (s.robot.mass * GRAVITY * natural_speed(s.robot))


def effort(s: State) -> np.ndarray:
    """Squared torque, which heats the motors, in units of the robot's weight times its height."""
    return _mean_within(s, lambda motion: _square(motion.torque)) / (s.robot.mass * GRAVITY * s.robot.height) ** 2


def racing(s: State) -> np.ndarray:
    """Joint speed above 90% of the motor's limit. It is 0 for servos, whose model enforces the limit."""
    if s.robot.actuator.kind == "servo":
        return np.zeros(len(s.action))
    share = 1 / s.robot.actuator.speed_limit
    return _mean_within(s, lambda motion: np.maximum(np.abs(motion.joint_vel) * share - 0.9, 0).sum(axis=1))


def straining(s: State) -> np.ndarray:
    """The number of motors that give over 90% of the torque that they have at their speed."""
    return _mean_within(s, lambda motion: (np.abs(motion.torque) > 0.9 * s.available_torque(motion)).sum(axis=1))


def slip(s: State) -> np.ndarray:
    return slip_speed(s) / natural_speed(s.robot)


def clearance(s: State) -> np.ndarray:
    """Swinging feet that are lower than the gait asks: they would catch on the ground."""
    usual = s.robot.gait.clearance
    height = np.maximum(usual if s.step_height is None else s.step_height, 0.1 * usual)  # a command may ask for none
    return _square(np.maximum(0.7 * s.lift - s.motion.foot_height / height, 0))


def landing(s: State) -> np.ndarray:
    """Squared touchdown speed, in natural speeds. It is scaled so that its mean over time is the mean over strides."""
    return _square(s.touchdown / natural_speed(s.robot)) / (len(s.robot.legs) * s.robot.gait.frequency * s.dt)


def stamp(s: State) -> np.ndarray:
    """Downward foot speed near the ground. Hard impacts transfer badly between engines, and to real ground."""
    falling = np.minimum(s.motion.foot_velocity[..., 2], 0) / natural_speed(s.robot)
    return _dot(falling**2, np.clip(1 - s.motion.foot_height / s.robot.gait.clearance, 0, 1))


def collision(s: State) -> np.ndarray:
    """The number of bodies in contact with the ground, not counting feet and shins."""
    others = np.delete(s.contact_force, [leg.joints[-1] + 1 for leg in s.robot.legs], axis=1)
    return (_square(others) > (0.01 * s.robot.mass * GRAVITY) ** 2).sum(axis=1)


def stumble(s: State) -> np.ndarray:
    """Feet that are pushed far more sideways than up, as by a riser."""
    force = s.foot_force
    return (_square(force[..., :2]) > 4 * force[..., 2] ** 2 + (0.02 * s.robot.mass * GRAVITY) ** 2).sum(axis=1)


def feet_up(s: State) -> np.ndarray:
    """The number of stance feet in the air. On a zero command, all feet are in stance."""
    return ((s.lift == 0) & ~s.motion.foot_contact).sum(axis=1)


def feet_together(s: State) -> np.ndarray:
    """Penalises a stance narrower than 0.2 of the standing height: 1 for each pair of feet that is in line."""
    feet, leftward = s.motion.foot_position, s.motion.rotation[:, None, :, 1]
    return np.maximum(1 - _dot(feet[:, ::2] - feet[:, 1::2], leftward) / (0.2 * s.robot.height), 0).sum(axis=1)


def fidget(s: State) -> np.ndarray:
    """Joint movement on a zero command, in action units a step. It counts tenfold in the air, where it is no help."""
    moved = np.abs(s.motion.joint_vel) @ (CONTROL_DT * ~s.robot.is_wheel / s.robot.gait.action_scale)
    return (1 - s.stepping) * moved * (10 - 9 * is_grounded(s)) / _driven(s)


def lean(s: State, pose: np.ndarray | None = None) -> np.ndarray:
    """Joints away from the standing pose on a zero command, in action units: the trunk would shift over its feet.

    It is 0 in the air. To hold unloaded legs in that pose takes feedback, which shakes them under a delay.
    """
    away = np.abs(_bend(s) if pose is None else s.motion.joint_pos - pose) @ (1 / s.robot.gait.action_scale)
    return (1 - s.stepping) * is_grounded(s) * away / _driven(s)


# Terminations


def fall(s: State) -> np.ndarray:
    """The trunk is below half its standing height, or tilted past 60°."""
    return (s.motion.height < 0.5 * s.robot.height) | (s.motion.gravity[:, 2] > -0.5)


# Privileged observations


def trunk_velocity(s: State) -> np.ndarray:
    return s.motion.velocity / _top_speed(s)


def trunk_height(s: State) -> np.ndarray:
    return s.motion.height[:, None] / s.robot.height


def foot_contact(s: State) -> np.ndarray:
    return s.motion.foot_contact


def foot_height(s: State) -> np.ndarray:
    return s.motion.foot_height / s.robot.gait.clearance
