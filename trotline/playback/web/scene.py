"""A playing robot in its world. The world moves past the camera, which leaves each visitor free to orbit and zoom."""

from functools import partial

import numpy as np

from environments.axis_angle import about_axis
from environments.physics.terrain import levelling
from environments.robots.visuals import Visuals, collision_visuals
from trotline.playback.player import RobotPlayback
from trotline.playback.web.figure import Figure, aim, extent, quaternions
from trotline.playback.web.ground import Ground
from trotline.playback.web.markers import Markers
from trotline.playback.web.page import Page

_CAMERA_LAG = 0.3  # seconds behind the trunk, so that the ground does not shake with the gait
_UP = np.array([0.0, 0.0, 1.0])


class RobotScene:
    def __init__(self, page: Page, playback: RobotPlayback, visuals: Visuals) -> None:
        self._playback, scene, robot = playback, page.scene, playback.robot
        self._middle, self._radius = extent(robot, visuals)
        self._focus = playback.motion.position[0].astype(float)
        self._world = scene.add_frame("/world", show_axes=False)
        self._figure = Figure(scene, "/world/visual", robot, visuals)
        self._collision = Figure(scene, "/world/collision", robot, collision_visuals(robot))
        self._collision.root.visible = False
        self._ghost = Figure(scene, "/world/clip", robot, visuals, is_ghost=True) if playback.reference else None
        self._ground = Ground(scene, "/world/ground", playback.simulator.terrain, self._radius)
        self._markers = Markers(scene, "/world/markers", playback.simulator, playback.scan())
        aim(page.camera, self._radius * (1.3 if playback.simulator.terrain.grid else 1), playback.orbit)
        with page.gui.add_folder("Show", expand_by_default=False):
            page.checkbox("Collision shapes", False, self._show_collision_shapes)
            page.checkbox("Contacts", True, partial(setattr, self._markers.contacts, "visible"))
            if self._ghost:
                page.checkbox("Clip", True, partial(setattr, self._ghost.root, "visible"))
            if self._markers.scan:
                page.checkbox("Height scan", True, partial(setattr, self._markers.scan, "visible"))

    def draw(self, seconds: float) -> None:
        """`seconds` have been simulated since the last time."""
        playback, motion = self._playback, self._playback.motion
        position = motion.position[0]
        has_jumped = np.linalg.norm(position - self._focus) > 2 * self._radius  # as at a restart
        self._focus += (position - self._focus) * (1 if has_jumped else min(seconds / _CAMERA_LAG, 1))
        turn = about_axis(_UP, -np.radians(playback.azimuth)) @ levelling(playback.simulator.physics.one(0))
        self._world.position, self._world.wxyz = -turn @ self._focus - self._middle[2] * _UP, quaternions(turn)
        figure = self._figure if self._figure.root.visible else self._collision
        figure.pose(position, motion.rotation[0], motion.joint_pos[0])
        if self._ghost and (ghost := playback.ghost):
            self._ghost.pose(*ghost)
        self._ground.follow(position)
        self._markers.draw(playback.scan())

    def _show_collision_shapes(self, is_shown: bool) -> None:
        self._figure.root.visible, self._collision.root.visible = not is_shown, is_shown
