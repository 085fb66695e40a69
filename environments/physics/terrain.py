"""The ground under each robot: its slope, and its bumps or a grid of upright columns.

The world frame lies in the mean plane of the ground, so a slope is a tilt of gravity. Bumps are the sum of a
random profile along x and another along y. Every cell is then flat, and engines that cut cells into triangles
differently still have exactly this surface. It repeats, so a patch that follows the robot is enough.
Of a grid, MuJoCo and PyBullet likewise hold only the boxes around the robot.
"""

import math
from functools import cached_property

import numpy as np

from environments.axis_angle import about_axis
from environments.physics.batch import PhysicsBatch
from environments.physics.grid import Grid
from environments.physics.parameters import MAX_ROUGHNESS, WIDEST, Physics
from environments.physics.shapes.poses import reach_of
from environments.robots.model import Robot
from models.errors import InputError
from trotline_tracer.arrays import look_up, may_hold
from trotline_tracer.record import Fields

PERIOD = 16  # cells. Few, because PyBullet spends 1 kB on each cell of each row's patch.
PATCH = 32  # cells across: a period, the slack before the patch is moved, and room for the robot
CELL = 0.4  # of the robot's standing height


def levelling(physics: Physics) -> np.ndarray:
    """The rotation from the world frame to one in which gravity points straight down."""
    across = np.array([math.sin(physics.slope_direction), -math.cos(physics.slope_direction), 0.0])
    return about_axis(across, physics.slope)


class Terrain:
    """Its arrays are by row, for the engines and for drawing. `limits` is as for `Simulator`."""

    def __init__(
        self, robot: Robot, count: int, rng: np.random.Generator, grid: Grid | None = None, limits: Physics = WIDEST
    ) -> None:
        self._may_be_rough, self._may_slope = bool(limits.roughness), bool(limits.slope)
        self._robot, self._rng, self.grid = robot, rng, grid
        self.cell = CELL * robot.height
        self.width = PATCH * self.cell
        self.stride = robot.height if grid else PERIOD * self.cell  # by which a patch moves
        profiles = rng.random((2, PERIOD))
        profiles = (profiles - profiles.min(1, keepdims=True)) / np.ptp(profiles, axis=1, keepdims=True) / 2
        self.profiles = np.hstack([profiles, profiles[:, :1]])
        along_x, along_y = profiles[:, (np.arange(PATCH + 1) - PATCH // 2) % PERIOD]
        self.patch = along_y[:, None] + along_x  # heights from 0 to 1, by y and then x

        self.roughness = np.zeros(count)
        self.centre = np.zeros((count, 2), order="F")  # of each row's patch
        self.down = np.tile([0.0, 0.0, -1.0], (count, 1))
        self.rough = False  # in any row

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        roughness, slope, uphill = physics["roughness"], physics["slope"], physics["slope_direction"]
        if len(wrong := roughness[~((roughness >= 0) & (roughness <= MAX_ROUGHNESS))]):
            raise InputError(f"roughness is {wrong[0]} m: it must be from 0 to {MAX_ROUGHNESS}.")
        if self.grid and roughness.any():
            raise InputError("ground that is a grid cannot have roughness too: put the bumps into its heights.")
        if (roughness.any() and not self._may_be_rough) or (slope.any() and not self._may_slope):
            raise InputError("this simulator was made for level ground, so it takes no roughness and no slope.")
        self.roughness[rows] = roughness
        self.down[rows] = -np.array([np.sin(slope) * np.cos(uphill), np.sin(slope) * np.sin(uphill), np.cos(slope)]).T
        self.rough = bool(self.roughness.any())

    @cached_property
    def grid_reach(self) -> float:
        """How far from its `centre` a row may touch the grid, before `follow` moves that."""
        return reach_of(self._robot) + self.stride

    def reset(self, rows: np.ndarray, position: np.ndarray) -> None:
        """Every episode starts on another part of the bumps."""
        self.centre[rows] = np.round(position[:, :2] / self.stride) * self.stride if self.grid else position[:, :2]
        if self.rough:
            rough = rows[self.roughness[rows] > 0]
            self.centre[rough] += self._rng.uniform(-0.5, 0.5, (len(rough), 2)) * PERIOD * self.cell

    def follow(self, position: np.ndarray) -> np.ndarray:
        """Move the patches whose robots near an edge, by whole strides, and say which rows those are."""
        away = position[:, :2] - self.centre
        far = np.abs(away) > 0.55 * self.stride
        rows = np.flatnonzero(far[:, 0] | far[:, 1])
        if len(rows):
            self.centre[rows] += np.round(away[rows] / self.stride) * self.stride * far[rows]
        return rows

    def fields(self, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
        """What `height_in` and `down_in` read. The bumps repeat, so the centre need not follow the robot there."""
        return {"roughness": self.roughness[rows], "ground_centre": self.centre[rows], "down": self.down[rows]}

    def height(self, points: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, k): the height of the ground beneath (rows, k, 2) or (rows, k, 3) points."""
        return self.height_in(self.fields(rows), points)

    def height_in(self, s: Fields | dict[str, np.ndarray], points: np.ndarray) -> np.ndarray:
        if self.grid:
            return self.grid.height(points)
        if not (self._may_be_rough and may_hold(s["roughness"] > 0)):
            return np.zeros(points.shape[:2])
        cells = (points[..., :2] - s["ground_centre"][:, None]) / self.cell % PERIOD
        knot = np.minimum(np.floor(cells), PERIOD - 1)
        left, right = (look_up(self.profiles, knot + np.array([k, PERIOD + 1 + k])) for k in range(2))
        return s["roughness"][:, None] * (left + (cells - knot) * (right - left)).sum(axis=2)

    def down_in(self, s: Fields) -> np.ndarray:
        """(n, 3): the direction of gravity, in the world frame."""
        return s["down"] if self._may_slope else np.tile([0.0, 0.0, -1.0], (len(s), 1))
