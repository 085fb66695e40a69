"""Independent robots, stepped together as arrays in any engine."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from environments.physics.backend import Placement
from environments.physics.batch import PhysicsBatch
from environments.physics.engines import open_backend
from environments.physics.feet import Feet, by_body
from environments.physics.grid import Grid
from environments.physics.motors import CURVE_CONSTANTS, Motors
from environments.physics.parameters import CONTROL_DT, WIDEST, Engine, Physics, Timing
from environments.physics.rotations import from_angles, rotate, unrotate
from environments.physics.sensors import Imu, sense
from environments.physics.shapes.capsules import capsules_of
from environments.physics.shapes.poses import Outline
from environments.physics.state import Motion, Start
from environments.physics.targets import TargetLine
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from models.errors import NonFiniteError
from trotline_tracer import noise
from trotline_tracer.arrays import may_hold
from trotline_tracer.jit import Jit
from trotline_tracer.record import Fields, LaneRecord
from warehouse.stopwatch import spent

if TYPE_CHECKING:
    from environments.physics.drawing.camera import Camera, Pose

CONTACT_TOLERANCE = 0.005  # of the standing height: a sole this near the ground counts as touching it
HANGING_HEIGHT = 3.0  # of the standing height: where a fixed trunk is held
MAX_TARGET = 1e6  # rad. MuJoCo would quietly replace a far larger target with zero.
_UPRIGHT, _BENT = 0.9, 0.6  # the cosine of a tilt, and rad from standing: within both, a robot starts on its feet
_ALL = slice(None)


class Simulator:
    """`count` robots that never meet each other. They begin standing, with `Physics()`.

    With `fixed_base` each trunk is held in the air, at the start's roll, pitch and yaw. With a `grid`, that is the
    ground of them all. With `self_collision` a robot's legs meet each other and its trunk.
    `limits` has the longest delays that it will be given, and a `roughness` or a `slope` of 0 if it will get none.
    `lanes` is for the compiled engine, in place of as many as the processor has.

    Its state is `record`. The methods that take `s` work on that, or on the symbols that stand for it in a trace.
    """

    def __init__(
        self,
        robot: Robot,
        engine: Engine,
        count: int,
        rng: np.random.Generator,
        *,
        fixed_base: bool = False,
        grid: Grid | None = None,
        control_rate: float = 1 / CONTROL_DT,
        self_collision: bool = False,
        limits: Physics = WIDEST,
        lanes: int | None = None,
    ) -> None:
        self.robot = robot
        self.count = count
        self.timing = Timing(control_rate)
        self._rng = rng
        self._fixed_base, self._self_collision = fixed_base, self_collision
        self.feet = Feet(robot)
        self._radius = self.feet.radius.repeat(self.feet.points_per_foot)
        self._motors, self._line = Motors(robot, count, self.timing), TargetLine(robot, self.timing, limits.delay)
        self._imu = Imu(limits.imu_delay, self.timing.control_dt)
        self.terrain = Terrain(robot, count, rng, grid, limits)
        self.backend = open_backend(engine, robot, count, self._motors, self.terrain, fixed_base, self_collision, lanes)
        self.record = self.backend.record
        self._camera: Camera | None = None
        self.physics = PhysicsBatch.of([Physics()], len(robot.joints)).repeated(count)
        self._step = self.compile(self.advance)

        noise.seed(self.record, rng)
        self._configure(np.arange(count), self.physics)
        still = np.zeros((count, 3))
        standing = Start(np.tile(robot.default_pose, (count, 1)), still, still)
        self.reset(np.arange(count), standing, self.physics)

    @property
    def motion(self) -> Motion:
        return Motion.of(self.record)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function(s, *arrays)` as a function of the arrays: traced in the compiled engine, and otherwise as it is."""
        if not isinstance(self.record, LaneRecord):
            return partial(function, self.record)
        jit = Jit(self.record, function)

        def run(*arrays: np.ndarray | None) -> Any:
            with spent("physics"):
                return jit(*arrays)

        return run

    def reset(self, rows: np.ndarray, start: Start, physics: Sequence[Physics] | PhysicsBatch) -> None:
        """Begin new episodes in `rows`, each with its own parameters. Other rows are undisturbed."""
        rows = np.asarray(rows, dtype=int)
        if not len(rows):
            return
        if len(physics) != len(rows):
            raise ValueError(f"{len(rows)} rows cannot be reset with {len(physics)} sets of parameters")
        if not isinstance(physics, PhysicsBatch):
            physics = PhysicsBatch.of(physics, len(self.robot.joints))
        if (changed := (physics.table != self.physics.table[rows]).any(axis=1)).any():
            self._configure(rows[changed], physics.take(changed))
        s, position = self.record.rows(rows), np.zeros((len(rows), 3))
        position[:, :2] = 0.0 if start.position is None else start.position
        self.terrain.reset(rows, position)
        self._line.reset(s, start.joint_pos)
        # A random first wait keeps kicks from always meeting the gait at the same phase.
        s.update(
            push_due=np.round(self._rng.uniform(0.5, 1.0, len(rows)) * s["push_steps"]), **self.terrain.fields(rows)
        )
        noise.advance(s)
        self._place(rows, *self._placement(rows, start, position))
        self._imu.reset(self.record.rows(rows))

    def retune(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        """Give `rows` other parameters in the middle of an episode, on the same ground."""
        now = Motion.of(s := self.record.rows(rows))
        self._configure(rows, physics)
        trunk = now.position, now.rotation, rotate(now.rotation, now.velocity), now.gyro
        self._place(rows, Placement(*(np.asarray(each, float) for each in (*trunk, now.joint_pos, now.joint_vel))))
        s.update(foot_velocity=now.foot_velocity)

    def step(self, targets: np.ndarray, nudge: np.ndarray | None = None) -> None:
        """One control step towards (count, joints) joint targets. A row that diverges turns non-finite.

        A wheel's target is its speed.

        Targets of (substeps, count, joints) are one for each physics step. `Physics.delay` holds back neither those
        nor `nudge` (count, joints), which is added to the targets and so acts as a torque of kp times as much.
        """
        self.check_targets(targets)
        self._step(targets if targets.ndim == 2 else targets.swapaxes(0, 1), nudge)

    def check_targets(self, targets: np.ndarray) -> None:
        if not np.abs(targets).max() < MAX_TARGET:
            *_, row, joint = where = tuple(np.argwhere(~(np.abs(targets) < MAX_TARGET))[0])
            name = self.robot.joints[joint].name
            raise NonFiniteError(f"the target of joint {name} is {targets[where]} in environment {row}.")

    def advance(
        self, s: Fields, targets: np.ndarray, nudge: np.ndarray | None, watch: Callable[[Motion], None] | None = None
    ) -> None:
        """The control step itself. `watch` is given the motion after each physics step."""
        feet = watched = s["foot_position"]
        noise.advance(s)
        self._imu.remember(s)
        self._push(s)
        sequence = self._line.arriving(s, targets, nudge)
        for part in np.split(sequence, self.timing.substeps, axis=1) if watch else [sequence]:
            self.backend.step(s, part)
            if watch:
                self._measure(s, watched, self.timing.physics_dt)
                watched = s["foot_position"]
                watch(Motion.of(s))
        s.update(target=sequence[:, -1])
        if watch:
            s.update(foot_velocity=(watched - feet) / self.timing.control_dt)
        else:
            self._measure(s, feet, self.timing.control_dt)

    def step_limp(self) -> None:
        """One control step in which the motors only damp."""
        self.step(self.record["joint_pos"] * self._motors.holds)

    def sense(self, rows: np.ndarray | slice = _ALL) -> dict[str, np.ndarray]:
        """`joint_pos`, `joint_vel`, `gyro` and `gravity` as the sensors read them: new noise each call."""
        noise.advance(self.record)
        return {name: reading[rows] for name, reading in sense(self.record).items()}

    def kick(self, rows: np.ndarray, velocity: np.ndarray) -> None:
        """Add (rows, 3) to these robots' velocities, in the world frame."""
        kicks = np.zeros((self.count, 3))
        kicks[rows] = velocity
        self.backend.kick(self.record, kicks)

    def present_torque(self) -> np.ndarray:
        """(count, joints) at this instant, under the last target. `motion.torque` is a physics step older."""
        s = self.record
        return self._motors.torque(s["target"], s["joint_pos"], s["joint_vel"], s["torque"])

    def contact_forces(self) -> np.ndarray:
        """(count, bodies, 3) in N: what the ground did to each body in the last physics step, in the world frame."""
        return by_body(self.robot, self.backend.contact_forces(self.record))

    def self_overlap(self, s: Fields | None = None) -> np.ndarray:
        """(count,) in m: the deepest that two of a robot's shapes are in each other, as this engine has them.

        Without `self_collision` no engine looks for that, and it is measured on capsules.
        """
        s = s or self.record
        return self.backend.self_overlap(s) if self._self_collision else capsules_of(self.robot).overlap(s["joint_pos"])

    def ground_height(self, points: np.ndarray, rows: np.ndarray | slice = _ALL) -> np.ndarray:
        """(rows, k): beneath (rows, k, 2) points in the world."""
        return self.terrain.height(points, rows)

    def render(
        self, row: int, width: int = 480, height: int = 360, azimuth: float = 60.0, ghost: "Pose | None" = None
    ) -> np.ndarray:
        """(height, width, 3) uint8, seen from `azimuth` degrees left of the world's x axis."""
        from environments.physics.drawing.camera import Camera, Pose

        self._camera = self._camera or Camera(self.robot, self.terrain)
        pose = Pose(*(self.record[name][row] for name in Pose._fields))
        return self._camera.picture(pose, row, width, height, azimuth, ghost)

    def close(self) -> None:
        self.backend.close()

    def _configure(self, rows: np.ndarray, physics: PhysicsBatch) -> None:
        self._line.configure(s := self.record.rows(rows), physics)
        for part in (self._motors, self.terrain, self.backend):
            part.configure(rows, physics)
        pushes = {
            "push": physics["push"] * (not self._fixed_base),
            "push_steps": physics["push_interval"] / self.timing.control_dt,
        }
        sensors = {name: physics[name] for name in ("encoder_offset", "sensor_noise")} | self._imu.fields(physics)
        curves = {name: getattr(self._motors, name)[rows] for name in CURVE_CONSTANTS}
        s.update(**pushes, **sensors, **curves, **self.terrain.fields(rows))
        self.physics.table[rows] = physics.table

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self.robot, uneven=self.terrain.grid is not None)

    def _resting_height(
        self, rows: np.ndarray, position: np.ndarray, joint_pos: np.ndarray, rotation: np.ndarray, feet: np.ndarray
    ) -> np.ndarray:
        """Of trunks at the x and y of `position`, once a foot or any other part touches the ground."""
        terrain, robot = self.terrain, self.robot
        ground = terrain.height(position[:, None] + feet, rows)
        height = (ground + self._radius - feet[..., 2]).max(axis=1)
        unusual = rotation[:, 2, 2] < _UPRIGHT
        unusual |= (np.abs(joint_pos - robot.default_pose) > _BENT).any(axis=1)
        if terrain.grid:  # a column between the feet may reach the belly
            unusual |= np.any(ground != terrain.grid.height(position)[:, None], axis=1)
        if unusual.any():
            whole = self._outline.resting_height(
                joint_pos[unusual],
                rotation[unusual],
                lambda offsets: terrain.height(position[unusual, None] + offsets, rows[unusual]),
            )
            is_lower = whole > height[unusual] + 4 * CONTACT_TOLERANCE * robot.height  # than any foot
            height[unusual] = np.where(is_lower, whole, height[unusual])
        return height

    def _placement(self, rows: np.ndarray, start: Start, position: np.ndarray) -> tuple[Placement, np.ndarray]:
        """With the feet's points, from the trunk frame's origin."""
        rotation, still = from_angles(start.roll_pitch_yaw), np.zeros((len(rows), 3))
        feet = self.feet.points(start.joint_pos, rotation)
        if self._fixed_base:
            position[:, 2] = HANGING_HEIGHT * self.robot.height
        else:
            position[:, 2] = self._resting_height(rows, position, start.joint_pos, rotation, feet)
            position[:, 2] += 0.0 if start.drop is None else start.drop
        velocity = still if self._fixed_base else start.velocity
        gyro = still if self._fixed_base or start.gyro is None else start.gyro
        joint_vel = np.zeros(start.joint_pos.shape) if start.joint_vel is None else start.joint_vel
        return Placement(position, rotation, velocity, gyro, start.joint_pos, joint_vel), feet

    def _place(self, rows: np.ndarray, start: Placement, feet: np.ndarray | None = None) -> None:
        self.backend.place(rows, start)
        s = self.record.rows(rows)
        s.update(
            **start._asdict() | {"velocity": unrotate(start.rotation, start.velocity), "torque": 0 * start.joint_pos}
        )
        self._measure(s, None, self.timing.control_dt, feet)

    def _push(self, s: Fields) -> None:
        is_due = s["push_due"] <= 0
        if may_hold(is_due & (s["push"] > 0)):
            heading = 2 * np.pi * noise.uniform(s, "push", 1)
            direction = np.concatenate([np.cos(heading), np.sin(heading), 0 * heading], axis=1)
            self.backend.kick(s, np.where(is_due, s["push"], 0.0)[:, None] * direction)
        s.update(push_due=np.where(is_due, np.rint(s["push_steps"]), s["push_due"]) - 1)

    def _measure(self, s: Fields, feet_before: np.ndarray | None, dt: float, offsets: np.ndarray | None = None) -> None:
        """The fields of `Motion` that follow from the engine's."""
        trunk, rotation, by_foot = s["position"][:, None], s["rotation"], self.feet.by_foot
        points = trunk + (self.feet.points(s["joint_pos"], rotation) if offsets is None else offsets)
        ground = self.terrain.height_in(s, np.concatenate([trunk, points], axis=1))
        feet = by_foot(points).mean(axis=2)
        foot_height = by_foot(points[..., 2] - self._radius - ground[:, 1:]).min(axis=2)
        s.update(
            gravity=unrotate(rotation, self.terrain.down_in(s)),
            height=trunk[:, 0, 2] - ground[:, 0],
            foot_position=feet,
            foot_velocity=(feet - (feet if feet_before is None else feet_before)) / dt,
            foot_height=foot_height,
            foot_contact=foot_height < CONTACT_TOLERANCE * self.robot.height,
        )
