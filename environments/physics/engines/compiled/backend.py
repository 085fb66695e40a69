"""n robots in the compiled engine, whose whole state is the record's."""

import math
from functools import lru_cache

import numpy as np

from environments.physics.backend import Placement
from environments.physics.batch import PhysicsBatch
from environments.physics.engines.compiled.contacts import Shapes
from environments.physics.engines.compiled.ground import Bumps, GridShape
from environments.physics.engines.compiled.kernel import MOTOR_FIELDS, Kernel, Options
from environments.physics.engines.compiled.spatial import rotation_of
from environments.physics.grid import Grid
from environments.physics.motors import Motors
from environments.physics.parameters import GRAVITY
from environments.physics.rotations import rotate, to_quaternions, unrotate
from environments.physics.shapes.capsules import capsules_of
from environments.physics.shapes.poses import SameBuild
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from models.errors import InputError
from trotline_tracer import machine
from trotline_tracer.arrays import traced
from trotline_tracer.jit import Jit, Symbols
from trotline_tracer.record import Fields, LaneRecord
from warehouse.stopwatch import spent

MOST_JOINTS = 64  # beyond this, compiling takes longer than it saves
MOST_CELLS = 2**23  # of a grid, so that a float32 can say where in its tables a lane reads


class CompiledBackend:
    def __init__(
        self,
        robot: Robot,
        count: int,
        motors: Motors,
        terrain: Terrain,
        fixed_base: bool,
        self_collision: bool,
        lanes: int | None,
    ) -> None:
        if len(robot.joints) > MOST_JOINTS:
            raise _refusal(f"has {len(robot.joints)} joints, and the limit is {MOST_JOINTS}", robot)
        self._motors, self._terrain, lanes = motors, terrain, lanes or machine.host().lanes
        model = _model(SameBuild(robot))
        grid = _grid_shape(robot, terrain.grid, model) if terrain.grid else None
        self._kernel = _kernel(model, Options(fixed_base, grid, motors.timing.physics_dt, self_collision), lanes)
        self.record = LaneRecord(count, lanes, self._kernel.fields)
        self.record.lookup = _lookup(grid, terrain.grid) if grid and terrain.grid else Bumps.lookup(terrain)
        self._step = Jit(self.record, self.step)

    def configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        link_mass = physics["link_mass"][:, None]
        self.record.rows(rows).update(
            **{name: getattr(self._motors, name)[rows] for name in MOTOR_FIELDS},
            mass_scale=np.hstack([link_mass, link_mass * physics["leg_mass"]]),
            payload=physics["payload"],
            payload_at=np.column_stack([physics[f"payload_{axis}"] for axis in "xyz"]),
            force=np.column_stack([physics["force_x"], physics["force_y"]]),
            ground_friction=physics["friction"],
            free_fall=GRAVITY * self._terrain.down[rows],
        )

    def place(self, rows: np.ndarray, start: Placement) -> None:
        self.record.rows(rows).update(
            quaternion=to_quaternions(start.rotation),
            world_velocity=start.velocity,
            spin=rotate(start.rotation, start.gyro),
            contact_force=0.0,
            is_warm=0.0,
            overflows=0.0,
        )

    def kick(self, s: Fields, velocity: np.ndarray) -> None:
        s.update(world_velocity=s["world_velocity"] + velocity)

    def step(self, s: Fields, targets: np.ndarray) -> None:
        if not isinstance(s, Symbols):
            with spent("physics"):
                self._step(targets)
            return
        for target in targets.swapaxes(0, 1):
            s.update(target=target)
            s.call(self._kernel.program)
        rotation = traced(rotation_of(s["quaternion"][0])[None])
        s.update(
            rotation=rotation, velocity=unrotate(rotation, s["world_velocity"]), gyro=unrotate(rotation, s["spin"])
        )

    def contact_forces(self, s: Fields) -> np.ndarray:
        return s["contact_force"]

    def self_overlap(self, s: Fields) -> np.ndarray:
        return capsules_of(self._kernel.robot).overlap(s["joint_pos"])

    def close(self) -> None:
        """It holds nothing but arrays."""


@lru_cache(maxsize=8)
def _model(key: SameBuild) -> Shapes:
    return Shapes(key.robot)


_kernel = lru_cache(maxsize=8)(Kernel)


@lru_cache(maxsize=2)
def _lookup(shape: GridShape, grid: Grid) -> np.ndarray:
    return shape.lookup(grid)


def _grid_shape(robot: Robot, grid: Grid, shapes: Shapes) -> GridShape:
    shape = GridShape.of(grid, shapes.reach)
    if math.prod(shape.size) > MOST_CELLS:
        raise _refusal(f"is on a grid of {grid.heights.size:,} cells, and the limit is {MOST_CELLS:,}", robot)
    if (foot := max((leg.foot_radius for leg in robot.legs), default=0.0)) > grid.cell / 2:
        raise _refusal(f"has feet {2 * foot:.3g} m across, wider than the grid's cells of {grid.cell:g} m", robot)
    return shape


def _refusal(why: str, robot: Robot) -> InputError:
    return InputError(f"the compiled engine cannot simulate {robot.name}, which {why}. Use engine=mujoco.")
