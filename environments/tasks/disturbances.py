"""What a walking controller meets on a real robot, and would not in its task: each is a trial of its examination."""

from dataclasses import replace
from functools import partial

from environments.physics.parameters import GRAVITY
from environments.robots.model import Robot
from environments.tasks.marks import MORE_ROBUST, Mark
from environments.tasks.task import Command, Trial

_FOREVER = (1e3, 1e3)  # s
_STEER = "Train for more steps, with a controller that has `steers=True`."


def late_imu(robot: Robot) -> float:
    """In s: 40 ms for the A1. A small robot's motion is quicker, and a biped has less time to spare."""
    return min(round((0.14 if robot.is_biped else 0.23) * (robot.height / GRAVITY) ** 0.5, 3), 0.04)


def disturbances_for(robot: Robot) -> dict[str, Trial]:
    pace, late = robot.gait.frequency / 2.5, late_imu(robot)
    shaking = partial(Mark, "joint_speed", about="the joints' speed at rest", unit="rad/s", advice=MORE_ROBUST)
    drift = Mark("heading_drift", least=-15, most=15, about="the heading's drift", unit="°/min", advice=_STEER)
    load = {"payload": (0.06 if robot.is_biped else 0.16) * robot.mass, "payload_y": 0.17 * robot.height}
    trials = {
        "late_imu": Trial((), _at_walking_pace, seconds=6.0, physics={"imu_delay": late, "sensor_noise": 1.0}),
        "thrown_sticks": Trial((), partial(replace, thrown=1.0), seconds=8.0, physics={"sensor_noise": 1.0}),
        "load_off_centre": Trial((drift,), _straight, seconds=30.0, physics=load, share=0.1),
    }
    at_rest = partial(Trial, command=_at_rest, seconds=4.0, share=0.25)
    if not robot.must_step:
        physics = {"delay": late / 2, "sensor_noise": 1.0}
        trials["lifted"] = at_rest((shaking(most=1.0 * pace),), physics=physics, lifted=True)
    if not robot.is_biped:  # which moves to keep its balance
        physics = {"imu_delay": late / 2, "sensor_noise": 1.0}
        trials["late_imu_standing"] = at_rest((shaking(most=0.4 * pace),), physics=physics)
    return trials


def _at_walking_pace(command: Command) -> Command:
    return replace(command, ranges=command.ranges | command.easiest, easiest={})


def _at_rest(command: Command) -> Command:
    ranges = {name: (value, value) for name, value in zip(command.ranges, command.resting(), strict=True)}
    return replace(command, ranges=ranges, easiest={}, presets={}, rest={}, holds_heading=False, seconds=_FOREVER)


def _straight(command: Command) -> Command:
    """At half the top speed."""
    held, ranges = _at_rest(command), _at_walking_pace(command).ranges
    forward = {name: (max(high / 2, low),) * 2 for name, (low, high) in ranges.items() if name == "forward"}
    return replace(held, ranges=held.ranges | forward)
