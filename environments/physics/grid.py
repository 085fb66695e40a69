"""Ground with upright steps: a grid of columns, and the same solid as boxes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.errors import InputError
from trotline_tracer.arrays import look_up


@dataclass(frozen=True, eq=False)
class Grid:
    """Square columns with flat tops and upright sides, which stand on level ground."""

    heights: np.ndarray  # m, by x and then y; none is negative
    cell: float  # m
    corner: tuple[float, float] = (0.0, 0.0)  # the lowest x and y that it covers

    def __post_init__(self) -> None:
        if np.ndim(self.heights) != 2 or not np.all(np.isfinite(self.heights) & (self.heights >= 0)):
            raise InputError("a grid's heights must be a table, by x and then y, of finite numbers from 0 up.")
        if not 0 < self.cell < math.inf:
            raise InputError(f"a grid's cell is {self.cell} m: it must be above 0.")

    def height(self, points: np.ndarray) -> np.ndarray:
        """Beneath (..., 2) or (..., 3) points."""
        return self.height_at(points[..., 0], points[..., 1])

    def height_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along_x, along_y = self._bordered.shape
        row = np.floor(((x - self.corner[0]) / self.cell + 1).clip(0.0, along_x - 1.0))
        column = np.floor(((y - self.corner[1]) / self.cell + 1).clip(0.0, along_y - 1.0))
        return look_up(self._bordered, row * along_y + column)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(boxes, 5): the lowest x and y, the highest x and y, and the top. Equal neighbours share a box."""
        heights = self.heights
        x, first = np.nonzero(np.diff(heights, axis=1, prepend=-1.0))  # runs of one height along y
        last, top = np.nonzero(np.diff(heights, axis=1, append=-1.0))[1], heights[x, first]
        runs = np.column_stack([x, first, last + 1, top])[np.lexsort((x, top, last, first))]
        starts = np.flatnonzero((np.diff(runs, axis=0, prepend=np.inf) != (1, 0, 0, 0)).any(axis=1))
        low, high = runs[starts], runs[np.append(starts[1:], len(runs)) - 1]
        cells = np.column_stack([low[:, 0], low[:, 1], high[:, 0] + 1, high[:, 2]])
        return np.column_stack([np.tile(self.corner, 2) + self.cell * cells, low[:, 3]])[low[:, 3] > 0]

    def near(self, centre: np.ndarray, reach: float) -> np.ndarray:
        """The numbers of the `boxes` that lie partly within `reach` of a point, along both x and y."""
        boxes = self.boxes
        return np.flatnonzero(((boxes[:, :2] < centre + reach) & (boxes[:, 2:4] > centre - reach)).all(axis=1))

    def most_near(self, stride: float, reach: float) -> int:
        """The most that `near` gives at any point whose x and y are multiples of `stride`."""
        if not len(self.boxes):
            return 0
        first = np.floor((self.boxes[:, :2] - reach) / stride).astype(int)
        stop = np.ceil((self.boxes[:, 2:4] + reach) / stride).astype(int) + 1
        first, stop = first - first.min(axis=0), stop - first.min(axis=0)
        changes = np.zeros(stop.max(axis=0) + 1, int)
        for x, y, sign in ((first, first, 1), (first, stop, -1), (stop, first, -1), (stop, stop, 1)):
            np.add.at(changes, (x[:, 0], y[:, 1]), sign)
        return int(changes.cumsum(axis=0).cumsum(axis=1).max())

    @cached_property
    def _bordered(self) -> np.ndarray:
        return np.pad(self.heights, 1)
