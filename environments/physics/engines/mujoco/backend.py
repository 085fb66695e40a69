"""n robots in MuJoCo: a model and its data for each, so that every row can have its own parameters."""

import copy
from functools import partial

import mujoco
import numpy as np

from environments.physics.backend import EngineState, Placement, RowByRow
from environments.physics.engines.mujoco.model import build_model, w_first
from environments.physics.feet import force_rows
from environments.physics.motors import Motors
from environments.physics.parameters import GRAVITY, Physics
from environments.physics.rotations import from_quaternions, unrotate
from environments.physics.shapes.capsules import capsules_of
from environments.physics.terrain import Terrain
from environments.robots.model import Robot
from trotline_tracer.record import Fields

# MuJoCo's own handler prints, and writes a log file into the working directory. Its warnings are about
# non-finite states, which the caller sees in the motion.
mujoco.set_mju_user_warning(lambda message: None)

_TRUNK, _PAYLOAD, _GROUND = 1, -1, 0
_XYZW = np.array([4, 5, 6, 3])  # the quaternion within qpos


class World:
    """One robot on its ground. Views of the data are kept, because making one costs as much as using it."""

    def __init__(self, template: mujoco.MjModel) -> None:
        self.template = template
        self.model = self.own_model = copy.copy(template)
        self.data = mujoco.MjData(self.model)
        self.qpos, self.qvel, self.ctrl = self.data.qpos, self.data.qvel, self.data.ctrl
        self.views = (self.qpos, self.qvel, self.data.actuator_force)


class MujocoBackend(RowByRow):
    def __init__(
        self, robot: Robot, count: int, motors: Motors, terrain: Terrain, fixed_base: bool, self_collision: bool
    ) -> None:
        super().__init__(count, terrain)
        self._robot, self._motors, self._fixed_base = robot, motors, fixed_base
        self._joints = len(robot.joints)
        boxes = terrain.grid.most_near(terrain.stride, terrain.grid_reach) if terrain.grid and not fixed_base else 0
        self._boxes = np.arange(boxes) + _GROUND + 1
        pairs = capsules_of(robot).body_pairs if self_collision else []
        self._build = partial(build_model, robot, fixed_base, dt=motors.timing.physics_dt, body_pairs=pairs)
        self._flat = self._build(None, boxes)
        self._rough: mujoco.MjModel | None = None
        self._nominal: mujoco.MjModel | None = None
        self.worlds = [World(self._flat) for _ in range(count)]
        self._views = [view for world in self.worlds for view in world.views]
        self._force = np.zeros((count, 3))
        self._held = np.zeros((count, 3)), np.zeros((count, 3, 3))  # the poses of fixed trunks

    def _configure(self, row: int, physics: Physics) -> None:
        world, motors, joints = self._world(row, physics.roughness > 0), self._motors, self._joints
        model = world.model = world.own_model
        model.body_mass[:] = world.template.body_mass * physics.link_mass
        model.body_inertia[:] = world.template.body_inertia * physics.link_mass
        legs, leg_mass = slice(_TRUNK + 1, _TRUNK + 1 + joints), np.broadcast_to(physics.leg_mass, joints)
        model.body_mass[legs] *= leg_mass
        model.body_inertia[legs] *= leg_mass[:, None]
        model.body_mass[_PAYLOAD] = physics.payload
        model.body_pos[_PAYLOAD] = physics.payload_x, physics.payload_y, physics.payload_z
        model.dof_armature[-joints:] = motors.armature[row]
        model.dof_damping[-joints:] = motors.damping[row]
        model.dof_frictionloss[-joints:] = motors.friction[row]
        # An actuator gives ctrl - kp * pos - kd * vel. Where the law is not plain PD, ctrl is the torque.
        model.actuator_biasprm[:, 1] = -motors.kp[row] * motors.holds[row] * motors.plain[row]
        model.actuator_biasprm[:, 2] = -motors.kd[row] * motors.plain[row]
        model.actuator_forcerange[:, 0] = -motors.limit[row]
        model.actuator_forcerange[:, 1] = motors.limit[row]
        model.pair_friction[:, :2] = model.geom_friction[:, 0] = max(physics.friction, mujoco.mjMINMU)
        model.opt.gravity[:] = GRAVITY * self._terrain.down[row]
        if physics.roughness:
            model.hfield_size[0, 2] = physics.roughness
        self._force[row, :2] = physics.force_x, physics.force_y
        mujoco.mj_setConst(model, world.data)
        if physics == Physics() and not self._fixed_base and not self._terrain.grid:
            # Nominal rows step one model between them, which then stays in the processor's cache.
            world.model = self._nominal = self._nominal or copy.copy(model)

    def _place(self, row: int, start: Placement) -> None:
        position, rotation, velocity, gyro, joint_pos, joint_vel = start
        world = self.worlds[row]
        mujoco.mj_resetData(world.model, world.data)
        world.qpos[-self._joints :], world.qvel[-self._joints :] = joint_pos, joint_vel
        if self._fixed_base:
            world.model.body_pos[_TRUNK], world.model.body_quat[_TRUNK] = position, w_first(rotation)
            self._held[0][row], self._held[1][row] = position, rotation
        else:
            world.qpos[:3], world.qpos[3:7], world.qvel[:6] = position, w_first(rotation), (*velocity, *gyro)
            world.data.xfrc_applied[_TRUNK, :3] = self._force[row]

    def _move_ground(self, row: int) -> None:
        if self._terrain.roughness[row]:
            self.worlds[row].model.geom_pos[_GROUND, :2] = self._terrain.centre[row]
        if len(self._boxes):
            self._lay_boxes(self.worlds[row].model, self._terrain.centre[row])

    def _lay_boxes(self, model: mujoco.MjModel, centre: np.ndarray) -> None:
        """Each is cut down to what the robot can reach, so that MuJoCo passes over more of them by their bounds."""
        grid, reach = self._terrain.grid, self._terrain.grid_reach
        assert grid
        near = grid.boxes[grid.near(centre, reach)]
        x, y = centre[:, None] + np.arange(-reach, reach, grid.cell)
        bottom = grid.height_at(x[:, None], y).min() - self._robot.height
        low = np.column_stack([np.maximum(near[:, :2], centre - reach), np.minimum(bottom, near[:, 4] - grid.cell)])
        high = np.column_stack([np.minimum(near[:, 2:4], centre + reach), near[:, 4]])
        used = self._boxes[: len(near)]
        model.geom_contype[self._boxes] = np.arange(len(self._boxes)) < len(near)
        model.body_contype[_GROUND] = 1  # `mj_setConst` clears it while no box is in use
        model.geom_pos[used], model.geom_size[used] = (low + high) / 2, (high - low) / 2
        model.geom_rbound[used] = np.linalg.norm(high - low, axis=1) / 2

    def _kick(self, row: int, velocity: np.ndarray) -> None:
        self.worlds[row].qvel[:3] += velocity

    def _step(self, targets: np.ndarray) -> None:
        motors, step = self._motors, mujoco.mj_step
        controls, is_steady = motors.kp[:, None] * targets, (targets == targets[:, :1]).all(axis=(1, 2)).tolist()
        others = []
        for row, (world, plain) in enumerate(zip(self.worlds, motors.plain.tolist(), strict=True)):
            if not plain:
                others.append((row, world))
            elif is_steady[row]:
                world.ctrl[:] = controls[row, 0]
                step(world.model, world.data, targets.shape[1])
            else:
                for control in controls[row]:
                    world.ctrl[:] = control
                    step(world.model, world.data)
        for target in targets.swapaxes(0, 1) if others else ():
            pos, vel, before = (each[:, -self._joints :] for each in self._gather())
            torque = motors.torque(target, pos, vel, before)
            if motors.has_bumpers:
                for world, push in zip(self.worlds, motors.bumper_torque(pos), strict=True):
                    world.data.qfrc_applied[-self._joints :] = push
            if varying := np.flatnonzero(motors.friction_varies).tolist():
                for row, friction in zip(varying, motors.dry_friction(pos, vel, torque)[varying], strict=True):
                    self.worlds[row].model.dof_frictionloss[-self._joints :] = friction
            for row, world in others:
                world.ctrl[:] = torque[row]
                step(world.model, world.data)

    def _read(self) -> EngineState:
        qpos, qvel, torque = self._gather()
        if self._fixed_base:
            velocity, gyro = np.zeros((2, len(qpos), 3))
            return EngineState(self._held[0].copy(), self._held[1].copy(), velocity, gyro, qpos, qvel, torque)
        rotation = from_quaternions(qpos[:, _XYZW])
        velocity = unrotate(rotation, qvel[:, :3])
        return EngineState(qpos[:, :3], rotation, velocity, qvel[:, 3:6], qpos[:, 7:], qvel[:, 6:], torque)

    def contact_forces(self, s: Fields) -> np.ndarray:
        robot, local = self._robot, np.zeros(6)
        forces = np.zeros((len(self.worlds), len(robot.bodies) + len(robot.legs), 3))
        for row, world in enumerate(self.worlds):
            for index, contact in enumerate(world.data.contact):
                mujoco.mj_contactForce(world.model, world.data, index, local)
                first, second = world.model.geom_bodyid[contact.geom]  # it pushes the second; the ground's body is 0
                if not (first and second):
                    body, force = first + second, local[:3] @ contact.frame.reshape(3, 3)
                    point = (contact.pos - world.data.xpos[body]) @ world.data.xmat[body].reshape(3, 3)
                    forces[row, force_rows(robot, body - 1, point)] += force if second else -force
        return forces

    def self_overlap(self, s: Fields) -> np.ndarray:
        contacts = [world.data.contact for world in self.worlds]
        return np.array([-each.dist[each.geom.min(axis=1) > len(self._boxes)].min(initial=0.0) for each in contacts])

    def close(self) -> None:
        self.worlds, self._views = [], []

    def _gather(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = np.concatenate(self._views).reshape(len(self.worlds), -1)
        positions = len(self._views[0])
        return table[:, :positions], table[:, positions : -self._joints], table[:, -self._joints :]

    def _world(self, row: int, rough: bool) -> World:
        """The row's world, swapped for one with the other kind of ground if need be."""
        if rough and self._rough is None:
            self._rough = self._build(self._terrain)
        template = self._rough if rough else self._flat
        if self.worlds[row].template is not template:
            self.worlds[row] = World(template)
            self._views = [view for world in self.worlds for view in world.views]
        return self.worlds[row]
