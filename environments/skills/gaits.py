"""Trotting, pacing, bounding and pronking, at a commanded rate, foot lift and trunk height."""

from dataclasses import replace

import numpy as np

from environments.tasks import Clock, Mark, Metric, Reward, Robot, State, Task, Trial, terms, vigorous, walk
from models.errors import InputError

# In cycles: by how much the right legs are ahead of the left ones, and the hind legs of the front ones.
GAITS = {
    "trot": {"side_phase": 0.5, "hind_phase": 0.5},
    "pace": {"side_phase": 0.5, "hind_phase": 0.0},
    "bound": {"side_phase": 0.0, "hind_phase": 0.5},
    "pronk": {"side_phase": 0.0, "hind_phase": 0.0},
}
HEIGHT_OFFSET = -1  # the index of `height_offset` in the command


def height_error(s: State) -> np.ndarray:
    return np.abs(s.motion.height - s.robot.height - s.command[:, HEIGHT_OFFSET])


def crouch(s: State) -> np.ndarray:
    return height_error(s) / s.robot.height


def lean(s: State) -> np.ndarray:
    """Like `terms.lean`, measured from the pose at the commanded height."""
    gait = s.robot.gait
    return terms.lean(s, s.robot.default_pose - s.command[:, HEIGHT_OFFSET:] * gait.swing / gait.clearance)


def change_gaits(robot: Robot) -> Task:
    if len(robot.legs) != 4 or robot.is_wheel.any():
        raise InputError(f"these gaits need four legs with feet, which {robot.name} lacks. Use --pipeline robust.")
    task, usual = vigorous(walk(robot)), robot.gait
    style = {
        "side_phase": (0.0, 0.5),
        "hind_phase": (0.0, 0.5),
        "frequency": (usual.frequency, round(1.5 * usual.frequency, 1)),
        "foot_lift": (round(0.7 * usual.clearance, 3), round(1.4 * usual.clearance, 3)),
        "height_offset": (round(-0.2 * robot.height, 3), round(0.03 * robot.height, 3)),
    }
    ranges, eased = task.command.ranges | style, ("side_phase", "hind_phase", "height_offset")
    command = replace(task.command, ranges=ranges, presets=GAITS, eased=eased, seconds=(1.5, 4.0), easing_seconds=0.9)
    weights = {
        "bounce": -0.1,
        "sway": -0.2,
        "tilt": -15.0,  # or a bound or a pronk pitches over its front feet
        "posture": -0.01,
        "action_change": -0.2,
        "track_speed": 3.0,
        "track_yaw": 2 * task.rewards["track_yaw"].weight,
        "alive": 2.0,
        "feet_up": 0.0,
    }
    rewards = {name: replace(each, weight=weights.get(name, each.weight)) for name, each in task.rewards.items()}

    def trial(name: str) -> Trial:
        marks = (
            Mark("footfalls", least=0.85, about="the share of the time that the feet match the gait", unit="%"),
            Mark("fall_rate", most=0.02, about="the fall rate", unit="%"),
            Mark("speed_error", most=0.2 * ranges["forward"][1], about="the speed error", unit="m/s"),
        )
        return Trial(marks, replace(command, presets={name: GAITS[name]}))

    # A bound or a pronk rocks the trunk's speed within every stride, so the error thresholds are doubled.
    marks = [replace(m, most=2 * m.most) if m.most and m.figure.endswith("_error") else m for m in task.marks]
    return replace(
        task,
        command=command,
        controller=Clock(
            frequency=0.0,
            lift=0.0,
            phases=(0.0, 0.0, 0.0, 0.0),
            frequency_by={"frequency": 1.0},
            lift_by={"foot_lift": 1.0},
            phases_by={"side_phase": (0, 1, 0, 1), "hind_phase": (0, 0, 1, 1)},
            height_by={"height_offset": 1.0},
            steers=True,
        ),
        rewards=rewards
        | {
            "footfalls": Reward(terms.footfalls, 6.0),
            "clearance": Reward(terms.clearance, -2.0),  # a bound or a pronk cannot keep `walk`'s constraint
            "racing": replace(task.constraints["racing"], most=0.0005),  # a pronk's push-off is close to the limit
            "off_speed": Reward(terms.off_speed, -1.5),
            "off_turn": Reward(terms.off_turn, -1.0),
            "crouch": Reward(crouch, -4.0),
            "lean": Reward(lean, -1.0),
        },
        metrics=task.metrics
        | {"footfalls": Metric(terms.footfalls, "settled"), "height_error": Metric(height_error, "settled")},
        marks=tuple(marks),
        trials={name: trial(name) for name in GAITS},
    )
