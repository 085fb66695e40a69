"""The impulses of contacts, joint limits and dry friction, by projected Gauss-Seidel.

A constraint's row J is stored whitened, as y = L⁻ᵀ Jᵀ. With z the whitened change of velocity in this step, the
constraint's speed is its speed before the step plus y·z, and an impulse λ adds y λ to z. A row has entries only for
the trunk and its own limb, unless it keeps two limbs apart. Rows are listed as the code runs, so one that no lane
needs costs nothing. In a lane that does not need a listed row, its gains are zero, and so its impulse stays zero.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from environments.physics.engines.compiled.dynamics import Pose, Tree, Triangle, whitened
from environments.physics.engines.compiled.spatial import cross, force_at, vector
from trotline_tracer import symbols as xp
from trotline_tracer.program import Program
from trotline_tracer.symbols import Index, Mask, Real

SWEEPS = 4  # for a robot on its feet, whose legs hardly feel each other's impulses
MOST_SWEEPS = 16  # for one with a joint at its limit, or a sole or other body on the ground, which trembles with fewer
RECOVERY = 0.1  # the share of an overlap that is undone in a step
FASTEST_RECOVERY = 1.0  # m/s, and ten times as many rad/s: a robot that starts in the ground is not thrown out
LIMIT_MARGIN = 0.05  # rad: a joint that would come this near a limit gets a row
AT_LIMIT = 0.001  # and this near, it counts as resting there
# Of one robot at a time. Further ones are left out, and counted in the field `overflows`.
MOST_CONTACTS, MOST_PAIRS = 48, 32
_SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # a matrix, from its upper triangle
_TICKS = 2**22  # the count of steps wraps around here, while float32 still holds it exactly


class Rows:
    """A list of rows of one kind. Each has a slot in the state, so that the next step can start from its impulses."""

    def __init__(self, program: Program, name: str, slots: int, room: int, size: int, gains: int, depth: int) -> None:
        self._program, room = program, min(room, slots)
        self.count, self.body, self.slot = program.indices(), program.indices(room), program.indices(room)
        self.rows, self.speed = program.scratch(room, size, depth), program.scratch(room, size)
        self.gains, self.impulse = program.scratch(room, gains), program.scratch(room, size)
        self.used = program.scratch()  # by each lane
        self.last_impulse = program.field(f"{name}_impulse", slots, size, kept=True)
        self.last_tick = program.field(f"{name}_tick", slots, kept=True)

    @contextmanager
    def each(self) -> Iterator[Index]:
        with self._program.loop(0, self.count[()]) as row:
            yield row


class Solver:
    def __init__(
        self, program: Program, tree: Tree, dt: float, contact_slots: int, pair_slots: int, lanes: int
    ) -> None:
        self._program, self._tree, self.dt = program, tree, dt
        joints, depth = len(tree.robot.joints), tree.depth
        # Short chains are padded with one more degree of freedom, which moves nothing.
        self._chains = program.table(np.array([[*c, *[tree.size] * (depth - len(c))] for c in tree.body_chains]))
        self._axes, self._factor = program.scratch(tree.size + 1, 6), program.scratch(tree.size + 1, depth)
        self._change = program.scratch(tree.size + 1)
        feet = [leg.joints[-1] + 1 for leg in tree.robot.legs if leg.sole is None]
        self._sweeps = program.table(np.where(np.isin(range(joints + 1), feet), SWEEPS, float(MOST_SWEEPS)))  # by body
        self._sweeps_left = program.scratch()
        self._joint_state = program.scratch(joints, 3)
        self._overflows = program.field("overflows")
        self._is_warm = program.field("is_warm")  # 0 at an episode's start, when the last impulses mean nothing
        self._joints = Rows(program, "joint", joints, joints, 1, 4, depth)
        self._contacts = Rows(program, "contact", contact_slots, lanes * MOST_CONTACTS, 3, 10, depth)
        self._pairs = Rows(program, "pair", pair_slots, lanes * MOST_PAIRS, 1, 1, tree.size)
        self._kinds = [self._joints, self._contacts, *([self._pairs] if pair_slots else [])]
        self._normals = program.scratch(min(contact_slots, lanes * MOST_CONTACTS), 3)
        self.tick = program.field("tick", kept=True)  # an impulse is reused only if it is from the tick before

    def begin(self, pose: Pose, factor: Triangle, free_change: np.ndarray) -> None:
        """`free_change` is z with no constraint at work."""
        for k, (axis, row) in enumerate(zip(pose.axes, factor, strict=True)):
            self._axes[k] = axis
            for place, entry in enumerate(row):
                self._factor[k, place] = entry
        self._axes[self._tree.size] = self._factor[self._tree.size] = 0.0
        self._change[()] = [*free_change, 0.0]
        for rows in self._kinds:
            rows.count[()] = rows.used[()] = 0
        self._sweeps_left[()] = SWEEPS

    def add_joints(self, joint_pos: np.ndarray, joint_vel: np.ndarray, friction: np.ndarray) -> None:
        """One row serves a joint's dry friction and both of its limits."""
        program, tree, joints = self._program, self._tree, self._tree.robot.joints
        self._joint_state[()] = np.column_stack([joint_pos, joint_vel, friction])
        limits = program.table(np.clip([(joint.lower, joint.upper) for joint in joints], -1e9, 1e9).reshape(-1, 2))
        own_place = program.table(np.eye(tree.depth)[[len(chain) - 1 for chain in tree.body_chains[1:]]])
        with program.loop(0, len(joints)) as joint:
            (angle, speed, torque), (lower, upper) = self._joint_state[joint], limits[joint]
            ahead = angle + self.dt * speed
            active = (torque > 0) | (ahead < lower + LIMIT_MARGIN) | (ahead > upper - LIMIT_MARGIN)
            with program.when(active):
                row, (y,) = self._add(self._joints, joint + 1, joint, [own_place[joint]], [speed], active)
                slowest = -self._closing_speed(angle - lower, 10 * FASTEST_RECOVERY)
                fastest = self._closing_speed(upper - angle, 10 * FASTEST_RECOVERY)
                inverse = xp.where(active, 1 / (y @ y), 0.0)
                self._joints.gains[row] = [inverse, self.dt * torque, slowest, fastest]
                is_locked = (ahead < lower + AT_LIMIT) | (ahead > upper - AT_LIMIT)
                self._sweeps_left[()] = xp.where(is_locked, float(MOST_SWEEPS), self._sweeps_left[()])

    def with_room_for_contact(self, lanes: Mask) -> AbstractContextManager[Mask]:
        return self._with_room(self._contacts, MOST_CONTACTS, lanes)

    def with_room_for_pair(self, lanes: Mask) -> AbstractContextManager[Mask]:
        return self._with_room(self._pairs, MOST_PAIRS, lanes)

    def add_contact(
        self,
        body: Index,
        slot: Index,
        point: np.ndarray,
        normal: np.ndarray,
        gap: Real,
        velocity: np.ndarray,
        active: Mask,
    ) -> None:
        """`velocity` is that of the body at `point`, before the step."""
        frame, axes = _frame(normal), [self._axes[k] for k in self._chain(self._contacts, body)[self._tree.base :]]
        forces = [force_at(point, direction) for direction in frame]
        jacobian = [[*force[3:], *force[:3], *(axis @ force for axis in axes)] for force in forces]
        speed = frame @ velocity + vector(self._closing_speed(gap, FASTEST_RECOVERY), 0.0, 0.0)
        row, y = self._add(self._contacts, body, slot, jacobian, speed, active)
        softness = y @ y.T  # the speeds that unit impulses give
        minors = [cross(softness[1], softness[2]), cross(softness[2], softness[0]), cross(softness[0], softness[1])]
        inverse = np.array(minors)[np.triu_indices(3)] * (1 / (softness[0] @ minors[0]))
        steps = 1 / softness[0, 0], 1.5 / (softness[1, 1] + softness[2, 2])  # the second is stable in any direction
        self._contacts.gains[row] = xp.where(active, vector(*inverse, *steps, *softness[0, 1:]), 0.0)
        self._normals[row] = normal
        self._sweeps_left[()] = xp.maximum(self._sweeps_left[()], xp.where(active, self._sweeps[body], 0.0))

    def add_self_contact(self, slot: Index, jacobian: np.ndarray, gap: Real, speed: Real, active: Mask) -> None:
        """It has no friction. `jacobian` is by joint, and `speed` is that at which the gap grows."""
        speed, whole = speed + self._closing_speed(gap, FASTEST_RECOVERY), [*[0.0] * self._tree.base, *jacobian]
        row, (y,) = self._add(self._pairs, 0, slot, [whole], [speed], active)
        self._pairs.gains[row] = xp.where(active, 1 / (y @ y + 1e-6), 0.0)

    def solve(self, friction: Real) -> np.ndarray:
        """z, once the constraints have acted."""
        with self._program.loop(0, MOST_SWEEPS), self._program.when(lanes := self._sweeps_left[()] > 0):
            self._sweeps_left[()] = self._sweeps_left[()] - 1
            with self._joints.each() as row, self._relaxing(self._joints, row, lanes) as (speed, impulse):
                impulse[0] = _joint_impulse(speed[0], impulse[0], *self._joints.gains[row])
            with self._contacts.each() as row, self._relaxing(self._contacts, row, lanes) as (speed, impulse):
                impulse[:] = _contact_impulse(speed, impulse, self._contacts.gains[row], friction)
            if self._pairs in self._kinds:
                with self._pairs.each() as row, self._relaxing(self._pairs, row, lanes) as (speed, impulse):
                    impulse[0] = xp.maximum(impulse[0] - speed[0] * self._pairs.gains[row, 0], 0.0)
        tick = xp.where(self.tick[()] < _TICKS, self.tick[()] + 1, 1.0)
        self.tick[()], self._is_warm[()] = tick, 1.0
        for rows in self._kinds:
            with rows.each() as row:
                slot = rows.slot[row]
                rows.last_impulse[slot], rows.last_tick[slot] = rows.impulse[row], tick
        return self._change[()][:-1]

    @contextmanager
    def contact_forces(self) -> Iterator[tuple[Index, np.ndarray]]:
        """A loop over the step's contacts: the slot of each, and the ground's force there."""
        with self._contacts.each() as row:
            yield self._contacts.slot[row], self._contacts.impulse[row] @ _frame(self._normals[row]) / self.dt

    @contextmanager
    def _with_room(self, rows: Rows, most: int, lanes: Mask) -> Iterator[Mask]:
        """Those of `lanes` that may add a row. Each counts by itself, so that its neighbours change nothing."""
        rows.used[()] = used = rows.used[()] + lanes
        self._overflows[()] = self._overflows[()] + (lanes & (used > most))
        with self._program.when(fitting := lanes & (used <= most)):
            yield fitting

    def _closing_speed(self, gap: Real, fastest_recovery: float) -> Real:
        """The most that is allowed: a gap may close within the step, and an overlap must shrink."""
        return xp.maximum(xp.maximum(gap, RECOVERY * gap) / self.dt, -fastest_recovery)

    def _chain(self, rows: Rows, body: Index | int) -> list[Index | int]:
        """The degrees of freedom for which a row has entries."""
        if rows is self._pairs:
            return list(range(self._tree.size))
        base = self._tree.base
        return [*range(base), *(self._chains[body, place] for place in range(base, self._tree.depth))]

    def _add(
        self, rows: Rows, body: Index | int, slot: Index, jacobian: Sequence, speed: Sequence | np.ndarray, active: Mask
    ) -> tuple[Index, np.ndarray]:
        """List a row, and apply its last impulse. Returns its place in the list, and y."""
        chain, row = self._chain(rows, body), rows.count[()]
        places = self._tree.chains if rows is self._pairs else [list(range(k + 1)) for k in range(len(chain))]
        factor = [[self._factor[k, place] for place in range(len(each))] for k, each in zip(chain, places, strict=True)]
        y = np.array([whitened(places, factor, each) for each in jacobian])
        is_fresh = active & (rows.last_tick[slot] == self.tick[()]) & (self._is_warm[()] > 0)
        impulse = xp.where(is_fresh, rows.last_impulse[slot], 0.0)
        self._push(chain, [self._change[k] for k in chain], y, impulse)
        rows.count[()], rows.body[row], rows.slot[row] = row + 1, body, slot
        rows.rows[row], rows.speed[row], rows.impulse[row] = y, speed, impulse
        return row, y

    @contextmanager
    def _relaxing(self, rows: Rows, row: Index, lanes: Mask) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Gives a row's speeds and its impulses, which the caller replaces with better ones in these lanes."""
        chain, y, before = self._chain(rows, rows.body[row]), rows.rows[row], rows.impulse[row]
        change, impulse = vector(*(self._change[k] for k in chain)), before.copy()
        # Three short sums, since each addition of one long sum would wait for the last.
        yield sum((y[:, k::3] @ change[k::3] for k in range(min(3, len(chain)))), rows.speed[row]), impulse
        rows.impulse[row] = impulse = xp.where(lanes, impulse, before)
        self._push(chain, change, y, impulse - before)

    def _push(self, chain: Sequence, change: Sequence | np.ndarray, y: np.ndarray, impulse: np.ndarray) -> None:
        for k, old, column in zip(chain, change, y.T, strict=True):
            self._change[k] = sum(column * impulse, old)


def _frame(normal: np.ndarray) -> np.ndarray:
    """(3, 3) by row: the normal, which never points down, and two tangents."""
    x, y, z = normal
    scale = -1 / (1 + z)
    mixed = x * y * scale
    return np.array([normal, [1 + x * x * scale, mixed, -x], [mixed, 1 + y * y * scale, -y]], object)


def _joint_impulse(speed: Real, impulse: Real, inverse: Real, friction: Real, slowest: Real, fastest: Real) -> Real:
    """Friction stops the joint if it can. Then the limits hold its speed between `slowest` and `fastest`."""
    to_stop = impulse - speed * inverse
    return xp.clip(xp.clip(to_stop, -friction, friction), to_stop + slowest * inverse, to_stop + fastest * inverse)


def _contact_impulse(speed: np.ndarray, impulse: np.ndarray, gains: np.ndarray, friction: Real) -> np.ndarray:
    """The impulse that makes it stick, if that is within Coulomb's cone. If not, a step towards sliding or parting."""
    inverse, (normal_step, tangent_step), coupling = gains[_SYMMETRIC], gains[6:8], gains[8:]
    sticking = impulse - inverse @ speed
    grip = friction * sticking[0]
    sticks = (sticking[0] > 0) & (sticking[1:] @ sticking[1:] < grip * grip)

    normal = xp.maximum(impulse[0] - normal_step * speed[0], 0.0)
    tangent = impulse[1:] - (speed[1:] + coupling * (normal - impulse[0])) * tangent_step
    share = xp.minimum(friction * normal / xp.sqrt(tangent @ tangent + 1e-24), 1.0)
    return xp.where(sticks, sticking, vector(normal, *(tangent * share)))
