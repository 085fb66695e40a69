"""Walking over stairs, slopes, blocks and rough ground: by feel, or with a scan of the ground ahead."""

from dataclasses import replace
from functools import partial

import numpy as np

from environments.tasks import (
    MOTOR_MARKS,
    Command,
    Ground,
    Levels,
    Mark,
    Metric,
    Reward,
    Robot,
    Sensor,
    State,
    Task,
    Trial,
    Trot,
    leg_length,
    sensors,
    standing_start,
    terms,
    tiles,
    vigorous,
    walk,
)  # fmt: skip

# The trials' step heights, in leg lengths: 15 and 20 cm for the Go2.
BLIND_RISE, SEEN_RISE = 0.35, 0.47
HARDER = 1.15  # the highest training step, as a multiple of the trial's


def climb(robot: Robot) -> Task:
    """Only the critic sees the ground."""
    task, scan = _climbing(robot, BLIND_RISE), _scan(robot)
    mirror = {**(task.mirror or {}), "ground": scan.mirror}
    return replace(task, observations=task.observations | {"ground": scan.term}, mirror=mirror)  # type: ignore[arg-type]


def climb_with_scan(robot: Robot) -> Task:
    """Higher steps need more flat episodes to keep tracking precise, and a higher and freer step to be found at all."""
    task = _climbing(robot, SEEN_RISE, flat_share=13, clearance=-1.2, landing_room=1.7)
    return replace(task, sensors={"height_scan": _scan(robot)})


def fall(s: State) -> np.ndarray:
    """Like `terms.fall`, with the height measured from the ground beneath the feet."""
    return (terms.height_over_feet(s) < 0.5 * s.robot.height) | (s.motion.gravity[:, 2] > -0.5)


def crouch(s: State) -> np.ndarray:
    return (terms.height_over_feet(s) / s.robot.height - 0.96) ** 2


def roll(s: State) -> np.ndarray:
    return s.motion.gravity[:, 1] ** 2


def _scan(robot: Robot) -> Sensor:
    leg = leg_length(robot)
    forward, left = (np.round(leg * each, 2).tolist() for each in (np.arange(-3, 8) / 4, np.array([-0.4, 0, 0.4])))
    return sensors.height_scan(forward, left, noise=0.04 * leg, bias=0.02 * leg)


def _climbing(
    robot: Robot, rise: float, flat_share: int = 7, clearance: float = -0.3, landing_room: float = 1.25
) -> Task:
    task, leg = vigorous(walk(robot)), leg_length(robot)
    highest, top_speed = HARDER * rise * leg, task.command.ranges["forward"][1]
    kinds = {
        "stairs_up": tiles.stairs(highest),
        "stairs_down": tiles.stairs(highest, down=True),
        "slope_up": tiles.slope(),
        "slope_down": tiles.slope(down=True),
        "blocks": tiles.blocks(),
        "rough": tiles.rough(),
        "flat": tiles.flat,
    }
    weights = {"bounce": -0.15, "sway": -0.04, "tilt": -0.1, "posture": -0.005, "action_change": -0.15}
    weights |= {"energy": -0.02, "effort": -0.02, "slip": -0.15}
    weights |= {"track_speed": 3.0, "track_yaw": 2.5 * task.rewards["track_yaw"].weight}
    rewards = {name: replace(each, weight=weights.get(name, each.weight)) for name, each in task.rewards.items()}
    return replace(
        task,
        command=replace(task.command, ahead=0.5, still=0.06, single=0.15, seconds=(3.0, 7.0), thrown=0.1),
        controller=Trot(
            frequency=0.85 * robot.gait.frequency, lift=0.35 * leg, action_scale=1.25, smooth=True, steers=True
        ),
        ground=Ground(kinds, shares={"stairs_up": 16, "stairs_down": 9, "blocks": 2, "flat": flat_share}),
        curriculum=Levels(
            lambda metrics: metrics["shortfall"] < 0.3 * top_speed, frontier=0.7, calming=0.7, steady=("flat",)
        ),
        rewards=rewards
        | {
            "clearance": Reward(terms.clearance, clearance),  # a riser keeps a foot low, so this is no constraint
            # Stairs need faster knees and harder landings than the flat. Held to its limits, a Go2 learns to shuffle.
            "racing": replace(task.constraints["racing"], most=0.002),
            "landing": replace(task.constraints["landing"], most=landing_room * task.constraints["landing"].most),
            "progress": Reward(terms.progress, 1.0),
            "off_speed": Reward(terms.off_speed, -1.5),  # unlike `progress`, it also penalises rushing down the stairs
            "crouch": Reward(crouch, -3.0),
            "roll": Reward(roll, -2.0),
            "collision": Reward(terms.collision, -0.1),
        },
        terminations={"fall": fall},
        metrics={
            **{name: task.metrics[name] for name in ("speed_error", "yaw_error", "power")},
            "shortfall": Metric(terms.shortfall, "settled"),
        },
        manifest={"max_tilt": 60.0},  # degrees: a flight alone pitches the trunk by up to 40
        trials={
            f"stairs_{way}": _flight(task.command, round(rise * leg, 2), leg, way == "down") for way in ("up", "down")
        },
    )


def _flight(command: Command, rise: float, leg: float, down: bool) -> Trial:
    """Ten straight steps, at 60% of the top speed. The time limit is twice the expected time."""
    tread, speed = 0.7 * leg, 0.6 * command.ranges["forward"][1]
    end = (tiles.PLATFORM + 0.7) * leg + (tiles.STEPS - 1) * tread  # where the hind feet are on the landing
    held = command.ranges | {"forward": (speed, speed), "left": (0.0, 0.0)}
    crossed = Mark("crossed", least=0.9, about=f"the share that cross ten steps of {rise:g} m", unit="%")
    return Trial(
        marks=(crossed, *MOTOR_MARKS),
        command=replace(command, ranges=held, holds_heading=True, seconds=(1e3, 1e3)),
        ground=Ground({"flight": tiles.flight(rise, tread, down)}, levels=1, size=5 * end),  # too wide to walk off
        metrics={"crossed": Metric(lambda s: (s.motion.position[:, 0] > end) & ~fall(s), "last")},
        reset=partial(standing_start, heading=0.1),
        seconds=2 * end / speed,
    )
