"""The walking task: follow velocity commands, and stand still on a zero one.

Change a weight with `--set quadruped.rewards.energy=-0.1`. The terms are in `terms.py`.
"""

from environments.robots.model import Robot
from environments.tasks import terms
from environments.tasks.task import Command, Metric, Reward, Task
from models.mirror import Flip

COPING_ERROR = 0.25  # of the top speed, with exploration noise and pushes


def walk(robot: Robot) -> Task:
    names = ("forward", "left", "yaw_rate")
    ranges = {name: (low, high) for name, (low, high) in zip(names, robot.gait.command_range.tolist(), strict=True)}
    skids = ranges["left"] == (0, 0)  # legs that cannot reach sideways turn by dragging feet, which has to pay more
    return Task(
        command=Command(ranges, moves=names, still=0.1, single=0.15, sideways=("left", "yaw_rate")),
        rewards={
            "track_speed": Reward(terms.track_speed, 1.0),
            "track_yaw": Reward(terms.track_yaw, 1.5 if skids else 0.5),
            "alive": Reward(terms.alive, 0.6),
            "bounce": Reward(terms.bounce, -0.5),
            "sway": Reward(terms.sway, -0.12),
            "tilt": Reward(terms.tilt, -3.0),
            "crouch": Reward(terms.crouch, -3.0),
            "posture": Reward(terms.posture, -0.02),
            "action_change": Reward(terms.action_change, -0.12),
            "energy": Reward(terms.energy, -0.05),
            "effort": Reward(terms.effort, -0.05),
            "slip": Reward(terms.slip, -0.3),
            "clearance": Reward(terms.clearance, -0.4),
            "feet_up": Reward(terms.feet_up, -0.05),
            "fidget": Reward(terms.fidget, -0.5),
            "lean": Reward(terms.lean, -1.0),
        },
        terminations={"fall": terms.fall},
        observations={
            "trunk_velocity": terms.trunk_velocity,
            "trunk_height": terms.trunk_height,
            "foot_contact": terms.foot_contact,
            "foot_height": terms.foot_height,
        },
        metrics={
            "speed_error": Metric(terms.speed_error, "settled"),
            "yaw_error": Metric(terms.yaw_error, "settled"),
            "power": Metric(terms.power),
            "slip_speed": Metric(terms.slip_speed),
            "lift_offs": Metric(terms.lift_offs, "sum"),
            "distance": Metric(terms.distance, "max"),
        },
        mirror={
            "trunk_velocity": Flip.of(sign=(1, -1, 1)),
            "trunk_height": Flip.of([0]),
            "foot_contact": Flip.of([1, 0, 3, 2]),
            "foot_height": Flip.of([1, 0, 3, 2]),
        },
        success=lambda metrics: metrics.get("speed_error", 0) < COPING_ERROR * ranges["forward"][1],
    )
