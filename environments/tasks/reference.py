"""A clip as a task's terms see it: how far each robot is from its current frame, and how an episode begins on it.

The clip is moved and turned onto each robot, so neither its place nor its heading counts as an error of the pose.
"""

from functools import cached_property
from math import ceil

import numpy as np

from environments.motions.clip import Clip, as_table
from environments.physics.feet import Feet
from environments.physics.rotations import rotate, to_roll_pitch_yaw
from environments.physics.shapes.poses import body_frames
from environments.physics.state import Start
from environments.robots.model import Robot
from environments.tasks.task import State
from models.backends.ops import NUMPY

LONGEST_EPISODE = 5.0  # s, from anywhere but the first frame
SHORTEST_LOOPING = 10.0  # s
STANDING_SECONDS = 1.5  # for which an episode goes on once the clip has come to a stand
_ENDING_SHARE = 0.4  # of the episodes that reach the clip's end, those that go on to stand


class Reference:
    """Its `*_error` methods take a `State` and return (n, ...): the robot's value less the clip's."""

    def __init__(self, robot: Robot, clip: Clip) -> None:
        self.robot, self.clip = robot, clip
        passes = max(2, ceil(SHORTEST_LOOPING / clip.seconds))  # a whole try is those of a loop, or a clip and a stand
        self.seconds = passes * clip.seconds if clip.loops else (len(clip) - 1) * clip.dt + STANDING_SECONDS

    def at(self, s: State, name: str) -> np.ndarray:
        """Each robot's row of one of the `tables`."""
        table = self.tables[name]
        return NUMPY.rows(self._flat[name], s.frame[:, None]).reshape(len(s.command), *table.shape[1:])

    def body_error(self, s: State) -> np.ndarray:
        """(n, points, 3) in m, relative to the trunk: of the other bodies' origins, and then of the feet."""
        points = np.concatenate([s.bodies.position[:, 1:], s.motion.foot_position], axis=1)
        return points - s.motion.position[:, None] - self.at(s, "offsets") @ self._turn(s)

    def distance(self, s: State) -> np.ndarray:
        """(n,) in m: the mean length of `body_error`."""
        return np.linalg.norm(self.body_error(s), axis=2).mean(axis=1)

    def body_velocity_error(self, s: State) -> np.ndarray:
        """(n, bodies, 3) in m/s. The trunk's is the first."""
        return s.bodies.velocity - self.at(s, "velocities") @ self._turn(s)

    def joint_error(self, s: State) -> np.ndarray:
        return s.motion.joint_pos - self.at(s, "joint_pos")

    def height_error(self, s: State) -> np.ndarray:
        return s.motion.height - self.at(s, "height")

    def foot_height_error(self, s: State) -> np.ndarray:
        return s.motion.foot_height - self.at(s, "foot_height")

    def tilt_error(self, s: State) -> np.ndarray:
        """(n, 3), of gravity's direction in the trunk frame. Its length is about the angle."""
        return s.motion.gravity + self.at(s, "rotation")[:, 2]

    def gyro_error(self, s: State) -> np.ndarray:
        return s.motion.gyro - self.at(s, "gyro")

    def turn_error(self, s: State) -> np.ndarray:
        """(n,) in rad: of the turn about the vertical during the last control step."""
        rates = np.stack([-(each.gyro * each.gravity).sum(axis=1) for each in s.physics_steps], axis=1)
        return (rates.mean(axis=1) - self.at(s, "turn_rate")) * s.dt

    def start(self, robot: Robot, level: np.ndarray, rng: np.random.Generator) -> Start:
        """On the clip, this share of the way along. At 0 the robot is at rest, and anywhere up to the clip's tilt."""
        clip, tables, count, size = self.clip, self.tables, len(level), robot.height
        frame = np.round(level * (len(clip) - 1)).astype(int)
        moving = (level > 0)[:, None]

        def near(name: str, noise: np.ndarray | float) -> np.ndarray:
            return tables[name][frame] + noise * rng.uniform(-1, 1, (count, tables[name].shape[-1]))

        angles = near("angles", np.where(moving, 0.04, 0.02))
        angles[:, :2] *= np.where(moving | (np.abs(angles[:, :2]) > 0.3), 1.0, rng.random((count, 1)))
        limits = np.transpose([(joint.lower, joint.upper) for joint in robot.joints])
        ending = np.where(rng.random(count) < _ENDING_SHARE, self.seconds, clip.seconds) - frame * clip.dt
        seconds = np.clip(np.inf if clip.loops else ending, STANDING_SECONDS, LONGEST_EPISODE)
        return Start(
            np.clip(near("joint_pos", np.where(moving, 0.05, 0.02)), *limits),
            angles,
            near("velocity", 0.15 * size**0.5) * moving,
            joint_vel=near("joint_vel", 0.0) * moving,
            gyro=near("gyro", 0.2) * moving,
            drop=tables["drop"][frame] * moving[:, 0],
            frame=frame,
            seconds=np.where(level > 0, seconds, np.inf),
        )

    @cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """By frame. Vectors are in the clip's world, except for `gyro`."""
        clip, robot = self.clip, self.robot
        offsets, _ = body_frames(robot, clip.joint_pos, clip.rotation)
        return {
            "joint_pos": clip.joint_pos,
            "joint_vel": clip.rate_of(clip.joint_pos),
            "height": clip.position[:, 2],
            "rotation": clip.rotation,
            "angles": np.array([to_roll_pitch_yaw(each) for each in clip.rotation]),
            "velocity": clip.rate_of(clip.position),
            "gyro": clip.gyro,
            "turn_rate": clip.turn_rate,
            "offsets": np.concatenate([offsets[:, 1:], Feet(robot).offsets(clip.joint_pos, clip.rotation)], axis=1),
            "velocities": clip.rate_of(clip.position[:, None] + offsets),
            "foot_height": clip.soles(robot)[..., 2].min(axis=2),
            "drop": np.maximum(clip.lowest(robot), 0),
        }

    @cached_property
    def _flat(self) -> dict[str, np.ndarray]:
        return {name: as_table(table) for name, table in self.tables.items()}

    def _turn(self, s: State) -> np.ndarray:
        return turn_onto(s.motion.rotation, self.at(s, "rotation"))


def turn_onto(rotation: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(n, 3, 3), for row vectors: the turn about the vertical that brings the `other` rotations nearest to these."""
    x, y = (rotate(other[:, :2], rotation[:, axis]) for axis in range(2))
    cos, sin = x[:, 0] + y[:, 1], y[:, 0] - x[:, 1]
    length = np.sqrt(cos * cos + sin * sin + 1e-12)
    return (
        (cos / length)[:, None, None] * np.diag([1.0, 1.0, 0.0])
        + (sin / length)[:, None, None] * np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 0]])
        + np.diag([0.0, 0.0, 1.0])
    )
