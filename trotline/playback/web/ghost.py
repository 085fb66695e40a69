"""`trotline replay --web`: a log as a ghost, beside the simulated robot that was given the same commands."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from environments.physics.feet import Feet
from environments.physics.parameters import PHYSICS_DT
from environments.physics.rotations import from_roll_pitch_yaw
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from environments.robots.visuals import Visuals, collision_visuals, read_visuals
from rts.logs.log import Log
from rts.replay.stand import completed
from runtime import console
from trotline.playback.web import readouts
from trotline.playback.web.address import Address
from trotline.playback.web.figure import Figure, aim, extent
from trotline.playback.web.ground import Ground
from trotline.playback.web.page import Page
from trotline.playback.web.timeline import Timeline

_HANGING = 1.6  # of the standing height: where a fixed trunk is drawn
_READOUT_SECONDS = 0.1
_LEGEND = "The green ghost is the log. The solid robot is simulated. An error is its angle minus the log's."


@dataclass(frozen=True)
class Comparison:
    robot: Robot
    log: Log
    replay: Log
    errors: np.ndarray  # (samples, the log's joints) in rad
    hangs: bool
    summary: str


def serve(comparison: Comparison, robot_source: str, address: Address) -> None:
    robot = comparison.robot
    visuals = collision_visuals(robot) if comparison.log.arm else read_visuals(robot, robot_source)
    if visuals.note:
        console.say(f"{robot.name}: {visuals.note}")
    with closing(Page(address)) as page:
        page.run(GhostReplay(page, comparison, visuals).advance)


class GhostReplay:
    def __init__(self, page: Page, comparison: Comparison, visuals: Visuals) -> None:
        self._comparison, robot, log = comparison, comparison.robot, comparison.log
        self._angles = [completed(each, robot).joint_pos for each in (log, comparison.replay)]
        self._full_bar = float(np.abs(comparison.errors).max()) or 1.0
        self._feet = Feet(robot)
        self._since_refresh, self._is_overlaid = 0.0, False

        middle, radius = extent(robot, visuals)
        lift = robot.height * (_HANGING if comparison.hangs else 1)
        page.scene.add_frame("/world", show_axes=False, position=(0.0, 0.0, -lift - middle[2]))
        self._figures = [Figure(page.scene, f"/world/{k}", robot, visuals, is_ghost=k == 0) for k in range(2)]
        Ground(page.scene, "/world/ground", Terrain(robot, 1, np.random.default_rng(0)), radius).follow(np.zeros(3))
        self._apart = np.array([radius, 0.0, 0.0])
        aim(page.camera, 1.6 * radius, 80.0)

        page.gui.add_html(readouts.heading(f"Replay of {log.source}", (_LEGEND, comparison.summary, visuals.note)))
        self.timeline = Timeline(page, len(log), PHYSICS_DT)
        page.checkbox("Overlay", False, self._overlay)
        self._bars = page.side_panel("Error, rad")
        self.advance(0.0)

    def advance(self, seconds: float) -> None:
        sample = self.timeline.advance(seconds)
        for figure, angles, side in zip(self._figures, self._angles, (1, -1), strict=True):
            position, rotation = self._trunk(sample, angles[sample])
            figure.pose(position + side * self._apart * (not self._is_overlaid), rotation, angles[sample])
        self._since_refresh += seconds
        if self._since_refresh >= _READOUT_SECONDS or self.timeline.is_paused or not seconds:
            self._since_refresh = 0.0
            errors = dict(zip(self._comparison.log.joint_names, self._comparison.errors[sample], strict=True))
            when = readouts.heading(f"At {sample * PHYSICS_DT:.3f} s", ())
            self._bars.content = when + readouts.bars("errors", errors, self._full_bar)
            self.timeline.show()

    def _trunk(self, sample: int, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A log has no position, so the robot stays on the spot: with any logged tilt, and on its lowest foot."""
        comparison, rotation = self._comparison, np.eye(3)
        if comparison.log.gravity is not None:
            x, y, z = comparison.log.gravity[sample]
            rotation = from_roll_pitch_yaw(np.arctan2(-y, -z), np.arctan2(x, np.hypot(y, z)), 0.0)
        if comparison.hangs:
            return np.array([0.0, 0.0, _HANGING * comparison.robot.height]), rotation
        soles = self._feet.points(angles[None], rotation[None])[0, :, 2]
        return np.array([0.0, 0.0, (self._feet.radius.repeat(self._feet.points_per_foot) - soles).max()]), rotation

    def _overlay(self, is_overlaid: bool) -> None:
        self._is_overlaid = is_overlaid
