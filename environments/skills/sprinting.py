"""Running as fast as the motors allow, with a trot that quickens."""

from dataclasses import replace

import numpy as np

from environments.tasks import (
    Clock,
    Constraint,
    Levels,
    Mark,
    Metric,
    Reward,
    Robot,
    State,
    Task,
    Trial,
    leg_length,
    terms,
    vigorous,
    walk,
)  # fmt: skip

FROUDE = 1.62  # the top speed over √(g × leg): 3.3 m/s for the Go2
FOOT_SPEED = 0.4  # caps the top speed at this share of the foot speed that the fastest unloaded motor gives
QUICKENING = 0.6  # the share by which the gait is faster at the top speed


def top_speed(robot: Robot) -> float:
    natural = FROUDE * (terms.GRAVITY * leg_length(robot)) ** 0.5
    possible = FOOT_SPEED * float(robot.actuator.speed_limit.max()) * robot.height
    return max(round(min(natural, possible), 1), float(robot.gait.command_range[0, 1]))


def forward_speed(s: State) -> np.ndarray:
    return s.motion.velocity[:, 0]


def track_speed(s: State) -> np.ndarray:
    """Like `terms.track_speed`, with a tolerance that grows with the commanded speed."""
    error = terms.speed_error(s) / np.maximum(s.robot.gait.command_range[0, 1], 0.6 * np.abs(s.command[:, 0]))
    return 0.5 * np.exp(-(error**2) / 0.15) + 0.5 * np.exp(-error / 0.15)


def sprint(robot: Robot) -> Task:
    task, top = vigorous(walk(robot)), top_speed(robot)
    walking = task.command.ranges["forward"]
    ranges = task.command.ranges | {"forward": (walking[0], top)}
    command = replace(
        task.command, ranges=ranges, easiest={"forward": walking}, ahead=0.4, easing_seconds=1.0, thrown=0.1
    )
    weights = {"bounce": -0.2, "sway": -0.06, "posture": -0.005, "action_change": -0.06, "energy": -0.02}
    weights |= {"effort": -0.02, "slip": -0.1}
    weights |= {"track_yaw": 1.5 * task.rewards["track_yaw"].weight, "alive": 1.2}
    rewards = {name: replace(each, weight=weights.get(name, each.weight)) for name, each in task.rewards.items()}
    rewards["off_speed"] = Reward(terms.off_speed, -1.0)
    rewards["racing"] = Constraint(terms.racing, -1.0, most=0.0015, judged_by="overspeed")  # its trial allows more

    speed = round(0.92 * top, 1)
    marks = (
        Mark("forward_speed", least=0.9 * speed, most=1.1 * speed, about="the speed", unit="m/s"),
        Mark("fall_rate", most=0.02, about="the fall rate", unit="%"),
        Mark("overspeed", most=0.01, about="the fastest motor's time above its speed limit", unit="%"),
    )
    held = replace(command, ranges=ranges | {"forward": (speed, speed), "left": (0.0, 0.0)}, easiest={})
    return replace(
        task,
        command=command,
        controller=Clock(frequency_by={"forward": QUICKENING * robot.gait.frequency / top}, steers=True),
        curriculum=Levels(lambda metrics: metrics["speed_error"] < 0.12 * top, calming=0.6, frontier=0.5, pace=0.3),
        rewards=rewards | {"track_speed": Reward(track_speed, 2.0), "progress": Reward(terms.progress, 1.0)},
        metrics={name: task.metrics[name] for name in ("speed_error", "yaw_error", "power")},
        trials={
            "sprint": Trial(
                marks,
                replace(held, holds_heading=True, seconds=(1e3, 1e3)),
                metrics={"forward_speed": Metric(forward_speed, "settled")},
            )
        },
    )
