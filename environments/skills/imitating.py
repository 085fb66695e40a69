"""Following a motion clip with the whole body, from the robot's encoders and IMU alone."""

from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

from environments.tasks import (
    Clip,
    Command,
    Follow,
    Mark,
    Metric,
    Reference,
    Reward,
    Robot,
    Starts,
    State,
    Task,
    Term,
    Variable,
    terms,
    walk,
)  # fmt: skip

LOST = 1 / 3  # of the standing height: a try ends once any body is this much higher or lower than the clip's
BODY_ERROR = 0.05  # of the standing height: the threshold on the bodies' mean distance from the clip's
ADVICE = "Train for more steps, slow the clip with a lower `fps`, or cut out its hardest part with `start` and `end`."


def closeness(error: Term, width: float) -> Term:
    """1 with no error, and 0.37 where its root mean square is `width`."""
    return lambda s: np.exp(-np.square(error(s)).reshape(len(s.command), -1).mean(axis=1) / width**2)


def heading_error(s: State) -> np.ndarray:
    """In rad: by how much more the robot has turned than the clip."""
    return s.variables["heading_error"]


def imitate(robot: Robot, clip: Clip) -> Task:
    ref, walking, size, speed = Reference(robot, clip), walk(robot), robot.height, terms.natural_speed(robot)

    def fall(s: State) -> np.ndarray:
        heights = np.abs(ref.height_error(s)[:, None] + ref.body_error(s)[..., 2])
        allowed = LOST * size + ref.at(s, "drop") / 2  # an animated jump may hang in the air, as no robot can
        return (heights.max(axis=1) > allowed) | (np.linalg.norm(ref.tilt_error(s), axis=1) > 0.8)

    def summed(s: State) -> np.ndarray:
        """The distances so far and their number, without the way to a stand that follows the clip."""
        now = np.stack([ref.distance(s), np.ones(len(s.command))], axis=1)
        return s.variables["distances"] + now * (s.frame <= clip.length)[:, None]

    def mean_distance(s: State) -> np.ndarray:
        return s.variables["distances"][:, 0] / np.maximum(s.variables["distances"][:, 1], 1)

    def errors(s: State) -> np.ndarray:
        singles = np.stack([ref.height_error(s) / size, heading_error(s), ref.distance(s) / size], axis=1)
        trunk = ref.body_velocity_error(s)[:, :1] @ s.motion.rotation / speed
        return np.hstack([singles, trunk[:, 0], ref.tilt_error(s), ref.foot_height_error(s) / size])

    longer = max(ref.seconds / walking.seconds, 1.0)  # it may fall as often in 10 s as a walking robot
    failing = partial(Mark, "fall_rate", about="the share of tries that do not finish", unit="%", advice=ADVICE)
    motors = (mark for mark in walking.marks if mark.figure in ("overspeed", "at_stops", "target_jerk"))
    return Task(
        command=Command({"none": (0.0, 0.0)}),
        controller=Follow(clip),
        reset_at=ref.start,
        curriculum=Starts(bins=ceil(len(clip) * clip.dt / 0.5), where="progress"),
        seconds=ref.seconds,
        self_collision=True,
        variables={
            "heading_error": Variable(0.0, lambda s: heading_error(s) + ref.turn_error(s)),
            "distances": Variable((0.0, 0.0), summed),
        },
        rewards={
            "bodies": Reward(closeness(ref.body_error, 0.15 * size), 1.0),
            "bodies_closely": Reward(closeness(ref.body_error, 0.04 * size), 1.5),
            "joints": Reward(closeness(ref.joint_error, 0.2), 0.5),
            "body_velocities": Reward(closeness(ref.body_velocity_error, 0.3 * speed), 1.0),
            "height": Reward(closeness(ref.height_error, 0.1 * size), 0.3),
            "foot_heights": Reward(closeness(ref.foot_height_error, 0.04 * size), 0.7),
            "tilt": Reward(closeness(ref.tilt_error, 0.12), 0.5),
            "spin": Reward(closeness(ref.gyro_error, 0.5 * speed / size), 0.3),
            "heading": Reward(closeness(heading_error, 0.3), 0.5),
            "alive": Reward(terms.alive, 1.5),
            "action_change": Reward(terms.action_change, -0.2),
            "slip": Reward(terms.slip, -0.5),
            "landing": Reward(terms.landing, -0.03),
            "fidget": Reward(terms.fidget, -0.3),
            **{name: walking.rewards[name] for name in ("jerk", "racing")},
            "straining": replace(walking.constraints["straining"], most=len(robot.joints) / 60),
        },
        terminations={"fall": fall},
        observations=walking.observations | {"errors": errors},
        metrics={
            "body_error": Metric(mean_distance, "last"),
            "heading_error": Metric(lambda s: np.abs(heading_error(s))),
            "finished": Metric(lambda s: ~fall(s), "last"),
            "progress": Metric(lambda s: s.frame / (len(clip) - 1), "last"),
        },
        marks=(
            failing(most=0.01 * longer),
            failing(most=min(0.05 * longer, 0.5), setting="hard"),
            Mark("body_error", most=BODY_ERROR * size, about="the bodies' distance from the clip's", unit="m"),
            Mark("heading_error", most=0.3, about="the heading's distance from the clip's", unit="rad"),
            *(replace(mark, advice=ADVICE) for mark in motors),
        ),
        disturbances={"late_imu": replace(walking.disturbances["late_imu"], command=None, seconds=None)},
    )
