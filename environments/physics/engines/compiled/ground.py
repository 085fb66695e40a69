"""Where a sphere meets the ground: `Terrain`'s bumps, or its grid of upright columns.

Each lane reads heights at its own place. Places are clipped first, so a robot that has diverged reads no stray memory.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from environments.physics.engines.compiled.spatial import vector
from environments.physics.grid import Grid
from environments.physics.terrain import PERIOD, Terrain
from trotline_tracer import symbols as xp
from trotline_tracer.program import Program
from trotline_tracer.symbols import Mask, Real

FAR = 1e3  # m: the gap of a contact that is not there
_UP = vector(0.0, 0.0, 1.0)


class Touch(NamedTuple):
    gap: Real  # between the sphere and the ground; negative where they overlap
    normal: np.ndarray  # unit, out of the ground


class Ground(Protocol):
    touches_per_sphere: int

    def is_uneven(self) -> Mask | None:
        """None where it is in every lane."""

    def ceiling(self, point: np.ndarray) -> Real:
        """A height that the ground does not pass anywhere near `point`."""

    def touches(self, centre: np.ndarray, radius: Real) -> list[Touch]: ...


class Bumps:
    """Level where `roughness` is zero. A sphere meets the plane of the cell beneath its centre."""

    touches_per_sphere = 1

    def __init__(self, program: Program, cell: float) -> None:
        self._program, self._cell = program, cell
        self._roughness, self._centre = program.field("roughness"), program.field("ground_centre", 2)
        self._surface = program.scratch(4)

    @staticmethod
    def lookup(terrain: Terrain) -> np.ndarray:
        return terrain.profiles.ravel().astype(np.float32)

    def is_uneven(self) -> Mask:
        return self._roughness[()] > 0

    def ceiling(self, point: np.ndarray) -> Real:
        return self._roughness[()]

    def touches(self, centre: np.ndarray, radius: Real) -> list[Touch]:
        self._surface[()] = [0.0, *_UP]
        with self._program.when(self.is_uneven()):
            (x, rise_x), (y, rise_y) = (self._profile(axis, centre[axis]) for axis in range(2))
            roughness = self._roughness[()]
            normal = vector(-roughness / self._cell * rise_x, -roughness / self._cell * rise_y, 1.0)
            self._surface[()] = [roughness * (x + y), *normal * (1 / xp.sqrt(normal @ normal))]
        surface = self._surface[()]
        return [Touch((centre[2] - surface[0]) * surface[3] - radius, surface[1:])]

    def _profile(self, axis: int, coordinate: Real) -> tuple[Real, Real]:
        """Its height, and its rise over the cell."""
        cells = (coordinate - self._centre[axis]) / self._cell
        cells = cells - PERIOD * xp.floor(cells / PERIOD)
        knot = xp.clip(xp.floor(cells), 0.0, PERIOD - 1.0)
        left, right = (self._program.look_up(knot + (axis * (PERIOD + 1) + k)) for k in range(2))
        return left + (cells - knot) * (right - left), right - left


@dataclass(frozen=True)
class GridShape:
    """All that the code for a grid depends on. Its heights are data."""

    cell: float
    corner: tuple[float, float]  # of the heights, once a level border has been put around them
    size: tuple[int, int]  # likewise
    border: int  # in cells

    @classmethod
    def of(cls, grid: Grid, reach: float) -> "GridShape":
        """`reach` is how far from a point its `ceiling` must hold."""
        border = int(np.ceil(reach / grid.cell)) + 2
        (x, y), (along_x, along_y) = np.subtract(grid.corner, border * grid.cell).tolist(), grid.heights.shape
        return cls(grid.cell, (x, y), (along_x + 2 * border, along_y + 2 * border), border)

    def lookup(self, grid: Grid) -> np.ndarray:
        """The heights, and then the highest within reach of each cell."""
        heights = ceilings = np.pad(grid.heights, self.border)
        for axis in range(2):
            padding = [(self.border - 2,) * 2 if each == axis else (0, 0) for each in range(2)]
            ceilings = sliding_window_view(np.pad(ceilings, padding), 2 * self.border - 3, axis).max(axis=-1)
        return np.concatenate([heights.ravel(), ceilings.ravel()], dtype=np.float32)


class Columns:
    """A sphere meets the column beneath its centre, and the higher ones of the three around its nearest corner."""

    touches_per_sphere = 4

    def __init__(self, program: Program, shape: GridShape) -> None:
        self._program, self._shape = program, shape

    def is_uneven(self) -> None:
        return None

    def ceiling(self, point: np.ndarray) -> Real:
        return self._program.look_up(self._locate(point)[0] + self._shape.size[0] * self._shape.size[1])

    def touches(self, centre: np.ndarray, radius: Real) -> list[Touch]:
        place, within = self._locate(centre)
        sides = [xp.where(each > 0.5, 1.0, -1.0) for each in within]  # towards the nearest corner
        distances = [self._shape.cell * xp.minimum(each, 1 - each) for each in within]  # to the cell's sides there
        step_x, step_y = sides[0] * self._shape.size[1], sides[1]
        own, beside_x, beside_y, diagonal = (
            self._program.look_up(place + step) for step in (0, step_x, step_y, step_x + step_y)
        )
        z = centre[2]

        # A centre that is inside its column leaves by the shortest way, which for a riser is sideways.
        gap, normal = z - own, _UP
        for axis, beside in enumerate((beside_x, beside_y)):
            sideways = (beside < own) & (xp.minimum(z - beside, 0.0) - distances[axis] > gap)
            gap = xp.where(sideways, -distances[axis], gap)
            normal = xp.where(sideways, np.eye(3)[axis].astype(object) * sides[axis], normal)

        def neighbour(top: Real, floor: Real, along_x: float, along_y: float) -> Touch:
            """With its nearest point. Unless it rises above `floor`, another contact has that part of the ground."""
            away = [
                -along * side * (gap + 1e-9)
                for along, side, gap in zip((along_x, along_y), sides, distances, strict=True)
            ]
            offset = vector(*away, xp.maximum(z - top, 0.0))
            distance = xp.sqrt(offset @ offset)
            return Touch(xp.where(top > floor, distance - radius, FAR), offset * (1 / distance))

        return [
            Touch(gap - radius, normal),
            neighbour(beside_x, own, 1, 0),
            neighbour(beside_y, own, 0, 1),
            neighbour(diagonal, xp.maximum(own, xp.maximum(beside_x, beside_y)), 1, 1),
        ]

    def _locate(self, point: np.ndarray) -> tuple[Real, list[Real]]:
        """The cell's place in the heights, and how far across it the point is along x and y."""
        shape = self._shape
        cells = [xp.clip((point[k] - shape.corner[k]) / shape.cell, 1.0, shape.size[k] - 1.5) for k in range(2)]
        x, y = map(xp.floor, cells)
        return x * shape.size[1] + y, [cells[0] - x, cells[1] - y]
