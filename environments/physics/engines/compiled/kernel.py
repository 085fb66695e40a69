"""One physics step of one kind of robot, as a traced program."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from environments.physics.engines.compiled import dynamics
from environments.physics.engines.compiled.contacts import Contacts, Shapes
from environments.physics.engines.compiled.ground import Bumps, Columns, GridShape
from environments.physics.engines.compiled.self_contacts import SelfContacts
from environments.physics.engines.compiled.solver import Solver
from environments.physics.engines.compiled.spatial import Inertia, constant, force_at, rotation_of, turned, vector
from environments.physics.motors import (
    BUMPER_CONSTANTS,
    FRICTION_CONSTANTS,
    TORQUE_CONSTANTS,
    bumper_torque,
    dry_friction,
    motor_torque,
)
from environments.physics.shapes.capsules import capsules_of
from environments.physics.terrain import CELL
from trotline_tracer import symbols
from trotline_tracer.program import Program

# By joint, named as in `Motors`.
MOTOR_FIELDS = (*TORQUE_CONSTANTS, *FRICTION_CONSTANTS, *BUMPER_CONSTANTS, "armature", "damping")


class Options(NamedTuple):
    """What a kernel's code depends on, beside its robot."""

    fixed_base: bool
    grid: GridShape | None
    dt: float
    self_collision: bool


class Kernel:
    """Making one lays out the state's `fields`. The code is recorded when `program` is first asked for.

    Whatever may differ between two robots is a field. All else is a constant of the code.
    """

    def __init__(self, shapes: Shapes, options: Options, lanes: int) -> None:
        robot, (fixed_base, grid, dt, self_collision) = shapes.robot, options
        self._program = program = Program()
        self.robot, self._tree = robot, dynamics.Tree(robot, fixed_base)
        joints, bodies = len(robot.joints), len(robot.bodies)
        shapes_by_name = {
            "position": (3,), "quaternion": (4,), "world_velocity": (3,), "spin": (3,),
            **dict.fromkeys(("joint_pos", "joint_vel", "torque", "target", *MOTOR_FIELDS), (joints,)),
            "mass_scale": (bodies,), "payload": (), "payload_at": (3,),
            "ground_friction": (), "free_fall": (3,), "force": (2,), "contact_force": (bodies + len(robot.legs), 3),
        }  # fmt: skip
        self._fields = {name: program.field(name, *shape) for name, shape in shapes_by_name.items()}
        ground = Columns(program, grid) if grid else Bumps(program, CELL * robot.height)
        slots = 0 if fixed_base else shapes.count * ground.touches_per_sphere
        pairs = len(capsules_of(robot).pairs) if self_collision else 0
        self._solver = Solver(program, self._tree, dt, slots, pairs, lanes)
        self._self_contacts = SelfContacts(program, self._tree, capsules_of(robot), self._solver) if pairs else None
        self._contacts = Contacts(program, shapes, bodies, ground, self._solver) if slots else None
        self._owners = shapes.owners.astype(int).repeat(ground.touches_per_sphere)  # by slot
        self.fields = dict(program.fields)

    @cached_property
    def program(self) -> Program:
        self._physics_step()
        self._sum_forces()
        return self._program

    def _physics_step(self) -> None:
        """Semi-implicit Euler: velocities change first, and positions then follow the new ones."""
        robot, tree, solver, fields = self.robot, self._tree, self._solver, self._fields
        position, quaternion, joint_pos, joint_vel = self._read("position", "quaternion", "joint_pos", "joint_vel")
        velocity, spin = self._read("world_velocity", "spin") if tree.base else constant(np.zeros((2, 3)))

        inputs = fields["target"][()], joint_pos, joint_vel, *self._read("torque", *TORQUE_CONSTANTS)
        fields["torque"][()] = torque = vector(*(motor_torque(symbols, *each) for each in zip(*inputs, strict=True)))
        bumps = [bumper_torque(symbols, *each) for each in zip(joint_pos, *self._read(*BUMPER_CONSTANTS), strict=True)]
        applied = vector(*[0.0] * tree.base, *(torque + vector(*bumps) - fields["damping"][()] * joint_vel))

        rotation = rotation_of(quaternion)
        pose = dynamics.forward_kinematics(tree, rotation, joint_pos)
        inertias = dynamics.body_inertias(robot, pose, fields["mass_scale"][()])
        inertias[0] += Inertia.at(fields["payload"][()], rotation @ fields["payload_at"][()])
        pull = force_at(rotation @ constant(robot.bodies[0].com), vector(*fields["force"][()], 0.0))
        velocities = dynamics.body_velocities(tree, pose, spin, joint_vel)
        bias = dynamics.bias_forces(tree, pose, inertias, velocities, joint_vel, fields["free_fall"][()], pull)
        factor = dynamics.factorised(tree, dynamics.mass_matrix(tree, pose, inertias, fields["armature"][()]))

        solver.begin(pose, factor, dynamics.whitened(tree.chains, factor, (applied - bias) * solver.dt))
        if self._contacts:
            self._contacts.find(pose, velocities, position, velocity)
        if self._self_contacts:
            self._self_contacts.find(pose, joint_vel)
        joints = zip(joint_pos, joint_vel, torque, *self._read(*FRICTION_CONSTANTS), strict=True)
        solver.add_joints(joint_pos, joint_vel, vector(*(dry_friction(symbols, *each) for each in joints)))
        change = dynamics.unwhitened(tree.chains, factor, solver.solve(fields["ground_friction"][()]))

        fields["joint_vel"][()] = joint_vel = fields["joint_vel"][()] + change[tree.base :]
        fields["joint_pos"][()] = fields["joint_pos"][()] + joint_vel * solver.dt
        if tree.base:
            fields["world_velocity"][()] = velocity = velocity + change[:3]
            fields["spin"][()] = spin = spin + change[3:6]
            fields["position"][()] = position + velocity * solver.dt
            fields["quaternion"][()] = turned(quaternion, spin * solver.dt)

    def _sum_forces(self) -> None:
        forces = self._fields["contact_force"]
        forces[()] = 0.0
        if self._contacts:
            owners = self._program.table(self._owners)
            with self._solver.contact_forces() as (slot, force):
                forces[owners[slot]] = forces[owners[slot]] + force

    def _read(self, *names: str) -> list[np.ndarray]:
        return [self._fields[name][()] for name in names]
