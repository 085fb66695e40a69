"""From lying on its side or back to standing still, slowly enough for a real robot."""

from dataclasses import replace

import numpy as np

from environments.tasks import (
    Command,
    Direct,
    Mark,
    Metric,
    Reward,
    Robot,
    Start,
    State,
    Task,
    Trial,
    fallen_start,
    terms,
    walk,
)  # fmt: skip
from models.errors import InputError

TARGET_SPEED = 0.4  # of the gait's angular frequency: 6 rad/s for the Go2
SECONDS = 4.0  # the time allowed for standing up


def upright(s: State) -> np.ndarray:
    """0 on its back, and 1 when level."""
    return np.arccos(np.clip(s.motion.gravity[:, 2], -1, 1)) / np.pi


def is_level(s: State) -> np.ndarray:
    """0 beyond a tilt of 45°, and 1 within 18°."""
    return np.clip((-s.motion.gravity[:, 2] - 0.7) / 0.25, 0, 1)


def risen(s: State) -> np.ndarray:
    return is_level(s) * np.minimum(s.motion.height / (0.92 * s.robot.height), 1)


def in_pose(s: State) -> np.ndarray:
    away = np.sqrt(np.square(s.motion.joint_pos - s.robot.default_pose).mean(axis=1))
    return is_level(s) * (0.5 * np.maximum(1 - away, 0) + 0.5 * np.exp(-away / 0.15))


def stands(s: State) -> np.ndarray:
    """On all its feet near the standing pose, within 15° of level, and nearly still."""
    motion = s.motion
    is_posed = (np.abs(motion.joint_pos - s.robot.default_pose) < 0.4).all(axis=1) & (motion.gravity[:, 2] < -0.966)
    is_high = (motion.height > 0.8 * s.robot.height) & (motion.foot_height < 0.03 * s.robot.height).all(axis=1)
    return is_posed & is_high & (np.linalg.norm(motion.gyro, axis=1) < 1.0)


def feet_down(s: State) -> np.ndarray:
    """Rewards the two lowest feet for nearing the ground, to push off. Rewarding all four teaches a back bridge."""
    return np.maximum(1 - np.sort(s.motion.foot_height)[:, :2] / s.robot.height, 0).mean(axis=1)


def kneeling(s: State) -> np.ndarray:
    """Penalises belly and knee contacts once the trunk is level. Resting on them is a local optimum."""
    return is_level(s) * np.minimum(terms.collision(s), 2)


def at_stops(s: State) -> np.ndarray:
    """The share of the joints that are at a limit. Pressing there would strain them."""
    lower, upper = np.array([(joint.lower, joint.upper) for joint in s.robot.joints]).T
    return ((s.motion.joint_pos < lower + 0.05) | (s.motion.joint_pos > upper - 0.05)).mean(axis=1)


def level(s: State) -> np.ndarray:
    return is_level(s) * np.exp(-np.sqrt(terms.tilt(s)) / 0.2)


def haste(s: State) -> np.ndarray:
    speeds = np.stack([each.joint_vel for each in s.physics_steps], axis=1) / s.robot.actuator.speed_limit
    return np.square(speeds).sum(axis=2).mean(axis=1)


def restless(s: State) -> np.ndarray:
    """Penalises motion once the robot is up. Without it, targets chatter at their rate limit at almost no cost."""
    moving = np.abs(s.motion.joint_vel).mean(axis=1) / s.robot.gait.frequency
    return risen(s) ** 2 * (moving + np.sqrt(terms.action_change(s)) + np.sqrt(terms.sway(s)))


def dropped(robot: Robot, count: int, rng: np.random.Generator) -> Start:
    return replace(fallen_start(robot, count, rng), drop=np.full(count, robot.height))


def get_up(robot: Robot) -> Task:
    if robot.is_wheel.any():
        raise InputError(f"getting up is judged by the angles of all joints, so {robot.name} must `lock` its wheels.")
    walking = walk(robot)

    def stood(least: float, **where: str) -> Mark:
        return Mark("stands", least=least, about="the share that stand in the end", unit="%", **where)  # type: ignore[arg-type]

    overlap = Mark("limb_overlap", most=0.05 * robot.height, about="the deepest overlap of two limbs", unit="m")
    return Task(
        command=Command(dict.fromkeys(walking.command.ranges, (0.0, 0.0))),
        controller=Direct(
            action_scale=2.5, target_speed=TARGET_SPEED * 2 * np.pi * robot.gait.frequency, smoothing=0.1
        ),
        reset=fallen_start,
        self_collision=True,
        control_rate=25.0,  # each exploratory action then lasts long enough to roll the robot over
        seconds=2 * SECONDS,
        rewards={
            "upright": Reward(upright, 3.0),
            "risen": Reward(risen, 3.5),
            "in_pose": Reward(in_pose, 4.0),
            "level": Reward(level, 0.7),
            "feet_down": Reward(feet_down, 1.0),
            "kneeling": Reward(kneeling, -0.3),
            "at_stops": Reward(at_stops, -0.5),
            "stands": Reward(stands, 0.6),
            "sway": Reward(terms.sway, -0.02),
            "haste": Reward(haste, -0.1),
            "racing": walking.rewards["racing"],
            "restless": Reward(restless, -0.8),
            "effort": Reward(terms.effort, -0.1),
            "action_change": Reward(terms.action_change, -0.05),
        },
        reward_floor=-np.inf,  # nothing ends an episode early
        terminations={},
        observations=walking.observations,
        mirror=walking.mirror,
        metrics={"stands": Metric(stands, "last"), "power": Metric(terms.power)},
        marks=(stood(0.95), stood(0.8, setting="hard")),
        trials={
            "falls": Trial(
                (stood(0.95), overlap),
                metrics={"limb_overlap": Metric(terms.limb_overlap, "max")},
                reset=dropped,
                seconds=SECONDS,
                limp=1.5,
            )
        },
        manifest={"recovers": True},
    )
