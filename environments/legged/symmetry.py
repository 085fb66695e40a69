"""Whether a robot's left and right are alike, and if so how its observations look in the mirror."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from environments.legged.env import LeggedEnv
from environments.legged.randomization_limits import SIDEWAYS, parameters_for
from environments.physics.parameters import Physics
from environments.robots.anatomy.leg_chain import LegChain, centre_of_mass, frames_of
from environments.robots.model import Robot
from environments.tasks.controllers import Clock
from environments.tasks.task import Command, Task
from models.errors import InputError
from models.symmetry import Flip, Mirror

_TROT_CLOCK = Flip.of(sign=(-1, -1, 1))  # the other legs swing half a cycle later
# Twins may differ by about as much as randomisation varies them in any case.
_SHARE = 0.1  # of a mass, a gain or a strength
_DISTANCE = 0.05  # of the standing height, as for a payload
_LOSSES = {"armature": "armature", "joint_damping": "damping", "joint_friction": "friction"}  # with the joint's own
_SLIGHT_MASS = 0.0025  # of the robot's: a light link may differ by this much, though that is a larger share of it
_SLIGHT = {"friction_load": 0.15, "torque_lag": 0.005, "backlash": 0.03, "lower_bumper": 0.1, "upper_bumper": 0.1}


def mirror_of(env: LeggedEnv, task: Task, sizes: Mapping[str, int]) -> tuple[Mirror | None, str]:
    """The mirror if there is one, and why not to use it: it does not exist, or the robot is lopsided."""
    if obstacle := next(_obstacles(env, task), ""):
        return None, obstacle
    robot, varied = env.robot, env.randomization.parameters if env.randomization else {}
    joints = Flip.of(robot.mirror_joint, robot.mirror_sign)
    leg_clocks = Flip.of([*(k ^ 1 for k in range(2 * len(robot.legs))), 2 * len(robot.legs)])
    groups = {
        "joint_pos": joints.about(robot.default_pose),
        "joint_vel": joints,
        "gyro": Flip.of(sign=(-1, 1, -1)),
        "gravity": Flip.of(sign=(1, -1, 1)),
        "command": Flip.of(sign=[-1 if name in task.command.sideways else 1 for name in task.command.ranges]),
        "clock": leg_clocks if isinstance(task.controller, Clock) else _TROT_CLOCK,
        "last_action": joints,
        "physics": Flip.of(sign=[-1 if name in SIDEWAYS else 1 for name in varied]),
        **(task.mirror or {}),
        **{name: sensor.mirror for name, sensor in task.sensors.items() if sensor.mirror},
    }
    for name in (*task.observations, *task.sensors):
        if len(groups[name].order) != sizes[name]:
            raise InputError(f"the task's mirror for {name} has {len(groups[name].order)} entries, not {sizes[name]}.")
    lopsided = chain(_lopsided_build(robot), _lopsided_joints(robot, env.physics))
    return Mirror({name: groups[name] for name in sizes}, joints), next(lopsided, "")


def _obstacles(env: LeggedEnv, task: Task) -> Iterator[str]:
    if task.mirror is None:
        yield "the task has no `mirror`"
    yield from (
        f"the observation {name} has no mirror" for name in task.observations if name not in (task.mirror or ())
    )
    yield from (f"the sensor {name} has no mirror" for name, sensor in task.sensors.items() if not sensor.mirror)
    if isinstance(task.controller, Clock):
        yield from _one_sided_gait(task.controller, task.command, env.robot)
    varied = env.randomization.limits if env.randomization else {}
    ranges = {name: task.command.ranges[name] for name in task.command.sideways}
    ranges |= {name: varied[name] for name in SIDEWAYS if name in varied}
    yield from (f"{name} is set" for name in (*SIDEWAYS, "encoder_offset") if np.any(getattr(env.physics, name)))
    yield from (f"the range of {name} favours one side" for name, (low, high) in ranges.items() if low != -high)


def _one_sided_gait(clock: Clock, command: Command, robot: Robot) -> Iterator[str]:
    """In the mirror, a gait must be that of the mirrored command: each leg is then equally far behind its twin."""

    def phases(values: Mapping[str, float]) -> np.ndarray:
        shifts = (np.multiply(by, values[name]) for name, by in clock.phases_by.items())
        return sum(shifts, np.array(clock.phases or robot.leg_phases))

    within = {name: low + (high - low) / np.e for name, (low, high) in command.ranges.items()}  # no special value
    for preset in command.presets.values() or [{}]:
        values = within | preset
        mirrored = values | {name: -values[name] for name in command.sideways}
        if np.ptp(np.round(phases(values) - np.take(phases(mirrored), robot.mirror_leg), 6) % 1) > 1e-5:
            yield "the gait leads with one side"
    for name in command.sideways:
        if clock.lift_by.get(name) or clock.height_by.get(name):
            yield f"the gait's lift or height depends on the sign of {name}"


def _lopsided_build(robot: Robot) -> Iterator[str]:
    pose, chains = robot.default_pose, [LegChain(leg, robot.joints) for leg in robot.legs]
    feet = {leg.index[-1]: leg.foot(pose[leg.index]) for leg in chains}
    middle = np.array([0.0, np.mean([foot[1] for foot in feet.values()]), 0.0])
    if abs(aside := (centre_of_mass(robot.bodies, robot.joints, pose) - middle)[1]) > _DISTANCE * robot.height:
        yield f"the centre of mass lies {abs(aside):.2g} m to the {'left' if aside > 0 else 'right'}"
    frames = frames_of(robot.joints, pose)
    for joint in (joint for limb in robot.limbs for joint in limb.joints):
        image = (frames[robot.mirror_joint[joint] + 1].position - middle) * (1, -1, 1)
        if np.linalg.norm(frames[joint + 1].position - middle - image) > _DISTANCE * robot.height:
            yield f"{robot.joint_names[joint]} has no twin opposite it"
    for joint, foot in feet.items():
        image = (feet[robot.mirror_joint[joint]] - middle) * (1, -1, 1)
        if np.linalg.norm(foot - middle - image) > _DISTANCE * robot.height:
            yield f"the foot below {robot.joint_names[joint]} does not stand opposite its twin"


def _lopsided_joints(robot: Robot, physics: Physics) -> Iterator[str]:
    twins, motors, usual = list(robot.mirror_joint), robot.actuator, parameters_for(robot, Physics(), {})
    scales = {
        "mass": np.array([body.mass for body in robot.bodies[1:]]) * physics.leg_mass,
        "kp": motors.kp * physics.kp_scale * physics.motor_strength,
        "kd": motors.kd * physics.kd_scale * physics.motor_strength,
        "torque limit": motors.torque_limit * physics.motor_strength,
        "action scale": robot.gait.action_scale,
    }
    compared = {name: (values, _SHARE * np.maximum(values, values[twins])) for name, values in scales.items()}
    compared["mass"] = scales["mass"], np.maximum(compared["mass"][1], _SLIGHT_MASS * robot.mass)
    for name, own in _LOSSES.items():
        values = np.add([getattr(joint, own) for joint in robot.joints], getattr(physics, name))
        compared[own] = values, np.full(len(twins), usual[name].high / 2)
    # These are at their full size in only a part of the motion.
    varying = dict.fromkeys(("stiction", "friction_slope", "friction_bend"), usual["joint_friction"].high)
    for name, slight in (_SLIGHT | varying).items():
        compared[name] = np.broadcast_to(getattr(physics, name), len(twins)), np.full(len(twins), slight)
    images = {name: values[twins] for name, (values, _) in compared.items()}
    turned, lower, upper = robot.mirror_sign < 0, images["lower_bumper"], images["upper_bumper"]
    images |= {"lower_bumper": np.where(turned, upper, lower), "upper_bumper": np.where(turned, lower, upper)}
    images["friction_slope"] = images["friction_slope"] * robot.mirror_sign
    for name, (values, allowed) in compared.items():
        for joint in np.flatnonzero(np.abs(values - images[name]) > allowed):
            own, twin = robot.joint_names[joint], robot.joint_names[twins[joint]]
            yield f"the {name} is {values[joint]:.3g} at {own} and {images[name][joint]:.3g} at {twin}"
