"""The ground under each robot: its slope and its bumps.

The world frame lies in the mean plane of the ground, so a slope is a tilt of gravity. Bumps are the sum of a
random profile along x and another along y. Every cell is then flat, and engines that cut cells into triangles
differently still have exactly this surface. It repeats, so a patch that follows the robot is enough.
"""

import math

import numpy as np

from environments.physics.parameters import MAX_ROUGHNESS, Physics
from environments.physics.rotations import about_axis
from environments.robots.model import Robot
from models.errors import InputError

PERIOD = 16  # cells. Few, because PyBullet spends 1 kB on each cell of each row's patch.
PATCH = 32  # cells across: a period, the slack before the patch is moved, and room for the robot
CELL = 0.4  # of the robot's standing height


def levelling(physics: Physics) -> np.ndarray:
    """The rotation from the world frame to one in which gravity points straight down."""
    across = np.array([math.sin(physics.slope_direction), -math.cos(physics.slope_direction), 0.0])
    return about_axis(across, physics.slope)


class Terrain:
    def __init__(self, robot: Robot, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self.cell = CELL * robot.height
        self.width = PATCH * self.cell
        profiles = rng.random((2, PERIOD))
        profiles = (profiles - profiles.min(1, keepdims=True)) / np.ptp(profiles, axis=1, keepdims=True) / 2
        self._profiles = np.hstack([profiles, profiles[:, :1]])
        self._knots = np.arange(PERIOD + 1.0)
        along_x, along_y = profiles[:, (np.arange(PATCH + 1) - PATCH // 2) % PERIOD]
        self.patch = along_y[:, None] + along_x  # heights from 0 to 1, by y and then x

        self.roughness = np.zeros(count)
        self.centre = np.zeros((count, 2))  # of each row's patch
        self.down = np.tile([0.0, 0.0, -1.0], (count, 1))
        self.rough = False  # in any row

    def configure(self, row: int, physics: Physics) -> None:
        if not 0 <= physics.roughness <= MAX_ROUGHNESS:
            raise InputError(f"roughness is {physics.roughness} m: it must be from 0 to {MAX_ROUGHNESS}.")
        self.roughness[row] = physics.roughness
        self.down[row] = -levelling(physics)[2] if physics.slope else (0.0, 0.0, -1.0)
        self.rough = bool(self.roughness.any())

    def reset(self, rows: np.ndarray) -> None:
        """Every episode starts at the world's origin, on another part of the bumps."""
        self.centre[rows] = 0.0
        if self.rough:
            rough = rows[self.roughness[rows] > 0]
            self.centre[rough] = self._rng.uniform(-0.5, 0.5, (len(rough), 2)) * PERIOD * self.cell

    def follow(self, position: np.ndarray) -> list[int]:
        """Move the patches whose robots near an edge, by whole periods, and say which rows those are."""
        period = PERIOD * self.cell
        away = position[:, :2] - self.centre
        far = np.abs(away) > 0.55 * period
        if not far.any():
            return []
        self.centre[far] += np.round(away[far] / period) * period
        return np.flatnonzero(far.any(axis=1)).tolist()

    def height(self, points: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray | float:
        """(rows, k): the height of the ground beneath (rows, k, 3) points."""
        if not self.rough:
            return 0.0
        cells = (points[..., :2] - self.centre[rows, None]) / self.cell % PERIOD
        along_x = np.interp(cells[..., 0], self._knots, self._profiles[0])
        along_y = np.interp(cells[..., 1], self._knots, self._profiles[1])
        return self.roughness[rows, None] * (along_x + along_y)
