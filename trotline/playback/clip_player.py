"""A clip's poses on its robot, over and over, with no physics."""

import numpy as np

from environments.motions.clip import Clip
from environments.physics.drawing.camera import Camera, Pose
from environments.physics.terrain import Terrain
from environments.robots.model import Robot

_CAMERA_SIDE = 35.0  # degrees left of the clip's first heading


class ClipPlayer:
    def __init__(self, clip: Clip, robot: Robot) -> None:
        self.clip, self.robot, self.dt, self.frame = clip, robot, clip.dt, 0
        self.name = f"{clip.name} on {robot.name}, with no physics"
        self.terrain = Terrain(robot, 1, np.random.default_rng(0))
        self.azimuth = float(np.degrees(np.arctan2(*clip.rotation[0, 1::-1, 0]))) + _CAMERA_SIDE
        self._camera = Camera(robot, self.terrain)

    @property
    def pose(self) -> Pose:
        return Pose(self.clip.position[self.frame], self.clip.rotation[self.frame], self.clip.joint_pos[self.frame])

    def step(self) -> None:
        self.frame = (self.frame + 1) % len(self.clip)

    def picture(self, size: tuple[int, int]) -> np.ndarray:
        return self._camera.picture(self.pose, 0, *size, self.azimuth)

    def status(self) -> str:
        return self.clip.time_at(self.frame)
