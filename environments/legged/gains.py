"""What a controller makes up for, where its PD gains are softer than its robot's gait was made for.

The stance, the trot and the action scale are all guessed for one stiffness, which follows from the robot's size and
mass. Softer motors sag under the weight, push less for the same action, and follow the swing late and short. At that
stiffness or above, nothing changes.
"""

from dataclasses import dataclass, replace

import numpy as np

from environments.robots.anatomy.leg_chain import LegChain, centre_of_mass
from environments.robots.defaults.actuators import usual_kp
from environments.robots.defaults.scaling import GRAVITY, Scale
from environments.robots.model import Robot
from models.errors import InputError

Gain = float | tuple[float, ...] | None  # one for all joints, or one for each; None for the robot's own
SAGS = 4.0  # with two, a worn Go2's knees are sent as far as they may be for a fifth of the time, and it falls


@dataclass(frozen=True)
class Compensation:
    """Arrays are by joint."""

    sag: np.ndarray  # rad added to the target, with which each leg carries its share of the weight
    action_gain: np.ndarray  # on the action scale
    swing_gain: np.ndarray  # on the trot's swing
    lead: float  # cycles by which the swing is sent early

    @property
    def is_needed(self) -> bool:
        return bool(self.lead or (self.action_gain > 1).any())


def compensation(robot: Robot) -> Compensation:
    """All that the robot's gains call for, whether or not its gait `follows_gains`."""
    chains, pose = [LegChain(leg, robot.joints) for leg in robot.legs], robot.default_pose
    scale, motors = Scale(robot.mass, float(np.mean([chain.length for chain in chains]))), robot.actuator
    if motors.kind != "pd":  # a servo's gait is already fitted to its speed
        return Compensation(0 * pose, 1 + 0 * pose, 1 + 0 * pose, 0.0)
    torque = np.zeros(len(pose))
    for chain, load in zip(chains, _foot_loads(robot, chains), strict=True):
        torque[chain.index] = -chain.jacobian(pose[chain.index])[2] * load
    softness = np.where(robot.is_wheel, 1, np.maximum(usual_kp(scale, robot.legs, motors.torque_limit) / motors.kp, 1))

    # A joint follows its target with a lag of kd / kp, which at the trot's frequency costs amplitude and phase.
    frequency = 2 * np.pi * robot.gait.frequency
    usual = 1 + 1j * frequency * scale.kd(np.array([scale.kp]))[0] / scale.kp
    lag = 1 + 1j * frequency * np.where(softness > 1, motors.kd / motors.kp, 0)
    late = np.average(np.maximum(np.angle(lag / usual), 0), weights=np.abs(robot.gait.swing) + 1e-12)
    swing_gain = np.maximum(np.abs(lag / usual), 1)
    # Soft legs that sag at all let the trunk tip back, and sag further. So the share made up for rises quickly to all.
    # A biped's always would.
    sag = torque / motors.kp * (1 if robot.is_biped else 1 - softness**-4)
    return Compensation(sag, np.sqrt(softness), swing_gain, float(late / (2 * np.pi)))


def followed(robot: Robot) -> Compensation:
    """What its controller applies."""
    ones = np.ones(len(robot.joints))
    return compensation(robot) if robot.gait.follows_gains else Compensation(0 * ones, ones, ones, 0.0)


def target_range(robot: Robot, sags: float = SAGS, reach: np.ndarray | float = 0.0) -> np.ndarray:
    """(joints, 2): the joints' ranges, widened by this many sags on the loaded side, within what the motors accept.

    A motor pushes only as hard as its target is far. Held inside its range, a soft knee cannot carry a load in a trot.
    The controller narrows this as a joint nears its stop, which it can only do if the robot senses its joints.
    The other side is widened only by `reach`, as both are: nothing would slow a light leg on its way to that stop.
    """
    sag, is_sensed = sags * followed(robot).sag, "joint_pos" in robot.sensors
    ranges = np.array([(joint.lower, joint.upper) for joint in robot.joints])
    accepted = np.array([(joint.target_lower, joint.target_upper) for joint in robot.joints])
    widened = ranges + np.column_stack([np.minimum(sag, 0) - reach, np.maximum(sag, 0) + reach]) * is_sensed
    return np.clip(widened, accepted[:, :1], accepted[:, 1:])


def with_gains(robot: Robot, kp: Gain = None, kd: Gain = None, follow: bool = True) -> Robot:
    actuator = replace(robot.actuator, kp=by_joint("kp", kp, robot), kd=by_joint("kd", kd, robot))
    return replace(robot, actuator=actuator, gait=replace(robot.gait, follows_gains=follow))


def by_joint(name: str, given: Gain, robot: Robot) -> np.ndarray:
    own = getattr(robot.actuator, name)
    if given is None:
        return own
    if np.shape(given) not in ((), (1,), own.shape):
        raise InputError(f"{name} has {np.size(given)} values: give one number, or {len(own)}, one for each joint.")
    return np.full(own.shape, given, float)


def _foot_loads(robot: Robot, chains: list[LegChain]) -> np.ndarray:
    """N, by leg: the most even upright forces that hold the robot's weight and balance it."""
    pose = robot.default_pose
    feet = np.array([chain.foot(pose[chain.index]) for chain in chains])
    arms = feet - centre_of_mass(robot.bodies, robot.joints, pose)
    balance = np.vstack([np.ones(len(chains)), arms[:, :2].T])
    return np.linalg.lstsq(balance, [robot.mass * GRAVITY, 0.0, 0.0])[0]
