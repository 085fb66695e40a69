"""n robots in a few PyBullet worlds, far apart and each on its own ground."""

import math
from itertools import chain, pairwise, repeat
from operator import itemgetter

import numpy as np

from environments.axis_angle import skew
from environments.physics.backend import EngineState, Placement, RowByRow
from environments.physics.engines.bullet.attachments import ROBOTS, Boxes, Ground, Payload, Rotors, free_joints
from environments.physics.engines.bullet.client import Client, bullet
from environments.physics.engines.bullet.urdf import robot_files
from environments.physics.feet import force_rows
from environments.physics.motors import Motors
from environments.physics.parameters import GRAVITY, Physics
from environments.physics.rotations import from_quaternions, principal_axes, to_quaternion, unrotate
from environments.physics.shapes.capsules import capsules_of
from environments.physics.shapes.poses import body_frames
from environments.physics.stability import joint_inertia
from environments.physics.terrain import Terrain, levelling
from environments.robots.model import Robot
from trotline_tracer.record import Fields

SOLVER_ITERATIONS = 10
# A heavy rotor on a light link converges slowly. The solver stops early for each robot that has converged.
MAX_ITERATIONS = 100
# Of the link's inertia. Above this, friction acts on the rotor: the same motion, which the solver finds sooner.
HEAVY_ROTOR = 0.5
# For each robot, PyBullet searches the constraints of all the robots in its world. But a world costs 33 MB.
WORLD_ROWS = 10
MAX_WORLDS = 4
SPACING = 100.0  # m between rows. Only rows 30 apart could ever meet each other's ground.
_SPEED = itemgetter(1)  # of a joint's state


class BulletBackend(RowByRow):
    """PyBullet's base pose is that of the trunk's principal axes, in a world that a row's slope tilts."""

    def __init__(
        self, robot: Robot, count: int, motors: Motors, terrain: Terrain, fixed_base: bool, self_collision: bool
    ) -> None:
        super().__init__(count, terrain)
        self._body_pairs = capsules_of(robot).body_pairs if self_collision else []
        self._robot, self._motors, self._fixed_base = robot, motors, fixed_base
        self._joints = tuple(range(len(robot.joints)))
        self._moments = [principal_axes(body.inertia)[0] for body in robot.bodies]
        self._com, self._axes = robot.bodies[0].com, principal_axes(robot.bodies[0].inertia)[1]
        self._spin_to_com = np.cross(np.eye(3), self._com)
        self._link_inertia = 1 / np.linalg.inv(joint_inertia(robot, robot.default_pose)).diagonal()

        worlds = min(math.ceil(count / WORLD_ROWS), MAX_WORLDS)
        edges = [count * world // worlds for world in range(worlds + 1)]
        self._worlds = {_open_world(motors.timing.physics_dt): slice(*ends) for ends in pairwise(edges)}
        self.clients = [client for client, rows in self._worlds.items() for _ in range(count)[rows]]  # by row
        self._files = robot_files(robot)
        self.bodies = [self._load(row) for row in range(count)]
        self.grounds = [Ground(client, terrain, _ground_group(row)) for row, client in enumerate(self.clients)]
        self._boxes = {client: Boxes(client, terrain) for client in self._worlds} if terrain.grid else {}

        self._origin = SPACING * np.outer(np.arange(count), [0.0, 1.0, 0.0])
        self._tilt = np.tile(np.eye(3), (count, 1, 1))
        self._sloped = self._damped = False
        self._iterations = np.full(count, SOLVER_ITERATIONS)
        self._heavy_rotor = np.zeros((count, len(self._joints)), bool)
        self._physics: dict[int, Physics] = {}
        self._rotors: dict[int, Rotors] = {}
        self._payloads: dict[int, Payload] = {}
        self._forces: dict[Client, dict[int, list[float]]] = {client: {} for client in self._worlds}  # by body
        self._joint_pos, self._joint_vel, self._torque = np.zeros((3, count, len(self._joints)))
        self._base = np.zeros((count, 13))  # position, quaternion, velocity and spin, as PyBullet has them

    def _configure(self, row: int, physics: Physics) -> None:
        client, body, motors = self.clients[row], self.bodies[row], self._motors
        before, self._physics[row] = self._physics.get(row), physics
        scale = physics.link_mass * np.r_[1.0, np.broadcast_to(physics.leg_mass, len(self._joints))]
        if before is None or (before.link_mass, before.leg_mass) != (physics.link_mass, physics.leg_mass):
            for index in range(self._fixed_base, len(self._moments)):  # a mass would set a fixed base free
                mass, moments = scale[index] * self._robot.bodies[index].mass, scale[index] * self._moments[index]
                client.changeDynamics(body, index - 1, mass=mass, localInertiaDiagonal=moments.tolist())
        self._damped = bool(motors.damping.any())

        armature = motors.armature[row]
        heaviness = armature / (scale[1:] * self._link_inertia)
        self._heavy_rotor[row] = heaviness > HEAVY_ROTOR
        if row not in self._rotors and armature.any():
            self._rotors[row] = Rotors(client, body, len(self._joints), self._origin[row])
        if row in self._rotors:
            self._rotors[row].configure(armature)
        self._brake(row, motors.friction[row])
        # The power is fitted to the agreement with MuJoCo on the ground, over the built-in robots.
        self._iterations[row] = np.clip(heaviness.max() ** 1.5, SOLVER_ITERATIONS, MAX_ITERATIONS)
        client.setPhysicsEngineParameter(numSolverIterations=int(self._iterations[self._worlds[client]].max()))
        if row not in self._payloads and physics.payload and not self._fixed_base:
            self._payloads[row] = Payload(client, body)
        if row in self._payloads:
            position = np.array([physics.payload_x, physics.payload_y, physics.payload_z])
            self._payloads[row].configure(physics.payload, (position - self._com) @ self._axes)

        self.grounds[row].configure(physics.friction, physics.roughness)
        if self._boxes:
            self._boxes[client].set_friction(row, physics.friction)
        self._tilt[row] = levelling(physics)
        self._sloped = bool((self._tilt != np.eye(3)).any())
        self._forces[client].pop(body, None)
        if physics.force_x or physics.force_y:
            self._forces[client][body] = (self._tilt[row] @ (physics.force_x, physics.force_y, 0.0)).tolist()

    def _brake(self, row: int, friction: np.ndarray) -> None:
        """Dry friction is a motor that tries to stop the joint with that much torque."""
        on_rotor = np.where(self._heavy_rotor[row], friction, 0.0)
        forces = (friction - on_rotor).tolist()
        self.clients[row].setJointMotorControlArray(
            self.bodies[row], self._joints, bullet.VELOCITY_CONTROL, forces=forces
        )
        if row in self._rotors:
            self._rotors[row].brake(on_rotor)

    def _place(self, row: int, start: Placement) -> None:
        position, rotation, velocity, gyro, joint_pos, joint_vel = start
        if not np.isfinite(self._base[row]).all():
            self._replace(row)
        client, body, tilt = self.clients[row], self.bodies[row], self._tilt[row]
        centre = self._origin[row] + tilt @ (position + rotation @ self._com)
        axes = tilt @ rotation @ self._axes
        spin = tilt @ rotation @ gyro
        velocity = tilt @ (velocity + rotation @ (gyro @ self._spin_to_com))
        quaternion = to_quaternion(axes)
        client.resetBasePositionAndOrientation(body, centre, quaternion)
        client.resetBaseVelocity(body, velocity, spin)
        client.resetJointStatesMultiDof(body, self._joints, joint_pos[:, None].tolist(), joint_vel[:, None].tolist())
        if row in self._rotors:
            self._rotors[row].turn(joint_vel)
        if row in self._payloads:
            arm = axes @ self._payloads[row].pivot
            self._payloads[row].place(centre + arm, velocity + skew(spin) @ arm)
        self._base[row] = (*centre, *quaternion, *velocity, *spin)
        self._joint_pos[row], self._joint_vel[row], self._torque[row] = joint_pos, joint_vel, 0.0

    def _move_ground(self, row: int) -> None:
        tilt = self._tilt[row]
        self.grounds[row].place(self._origin[row] + tilt[:, :2] @ self._terrain.centre[row], tilt)
        if self._boxes:
            friction = self._physics[row].friction
            self._boxes[self.clients[row]].lay(row, self._origin[row], tilt, friction, _ground_group(row))

    def _kick(self, row: int, velocity: np.ndarray) -> None:
        velocity = self._tilt[row] @ velocity
        self.clients[row].resetBaseVelocity(self.bodies[row], self._base[row, 7:10] + velocity)
        if row in self._payloads:
            self._payloads[row].kick(velocity)

    def _step(self, targets: np.ndarray) -> None:
        """World by world, so that each stays in the cache for all of its physics steps."""
        base: list[float] = []
        for client, rows in self._worlds.items():
            self._advance(client.id, rows, targets[rows], self._forces[client])
            for body in self.bodies[rows]:
                pose = bullet.getBasePositionAndOrientation(body, client.id)
                for part in pose + bullet.getBaseVelocity(body, client.id):
                    base += part
        self._base = np.fromiter(base, float, len(base)).reshape(-1, 13)

    def _read(self) -> EngineState:
        base = self._base
        centre, rotation = base[:, :3] - self._origin, from_quaternions(base[:, 3:7]) @ self._axes.T
        gyro = unrotate(rotation, base[:, 10:])
        velocity = unrotate(rotation, base[:, 7:10]) - gyro @ self._spin_to_com
        if self._sloped:
            centre, rotation = unrotate(self._tilt, centre), self._tilt.transpose(0, 2, 1) @ rotation
        joints = self._joint_pos.copy(), self._joint_vel.copy(), self._torque.copy()
        return EngineState(centre - rotation @ self._com, rotation, velocity, gyro, *joints)

    def contact_forces(self, s: Fields) -> np.ndarray:
        robot, frames = self._robot, body_frames(self._robot, s["joint_pos"], s["rotation"])
        forces = np.zeros((len(self.bodies), len(robot.bodies) + len(robot.legs), 3))
        for row, (client, body) in enumerate(zip(self.clients, self.bodies, strict=True)):
            for point in client.getContactPoints(body):
                if point[2] == body:
                    continue
                offset, rotation = (each[row, point[3] + 1] for each in frames)
                place = (point[5] - self._origin[row]) @ self._tilt[row] - s["position"][row] - offset
                owner = force_rows(robot, point[3] + 1, place @ rotation)
                for size, direction in ((9, 7), (10, 11), (12, 13)):  # the normal force, and friction both ways
                    forces[row, owner] += point[size] * np.array(point[direction])
        return forces @ self._tilt

    def self_overlap(self, s: Fields) -> np.ndarray:
        points = [client.getContactPoints(body, body) for client, body in zip(self.clients, self.bodies, strict=True)]
        return np.array([-min([0.0, *(point[8] for point in each)]) for each in points])

    def close(self) -> None:
        for client in self._worlds:
            client.close()

    def _advance(self, client: int, rows: slice, targets: np.ndarray, pulls: dict[int, list[float]]) -> None:
        """The hot loop. It calls PyBullet directly, as going through `Client` would double a call's cost."""
        bodies, joints, motors = self.bodies[rows], self._joints, self._motors
        drive, mode, joint_states = bullet.setJointMotorControlArray, bullet.TORQUE_CONTROL, bullet.getJointStates
        joint_pos, joint_vel, torque = self._joint_pos[rows], self._joint_vel[rows], self._torque[rows]
        varying = np.flatnonzero(motors.friction_varies[rows]).tolist()
        for target in targets.swapaxes(0, 1):
            torque = motors.torque(target, joint_pos, joint_vel, torque, rows)
            if varying:
                friction = motors.dry_friction(joint_pos, joint_vel, torque, rows)
                for row in varying:
                    self._brake(rows.start + row, friction[row])
            net = torque - motors.damping[rows] * joint_vel if self._damped else torque
            if motors.has_bumpers:
                net = net + motors.bumper_torque(joint_pos, rows)
            for body, forces in zip(bodies, net.tolist(), strict=True):
                drive(body, joints, mode, forces=forces, physicsClientId=client)
            for body, force in pulls.items():
                centre = bullet.getBasePositionAndOrientation(body, client)[0]
                bullet.applyExternalForce(body, -1, force, centre, bullet.WORLD_FRAME, client)
            bullet.stepSimulation(client)
            states = chain.from_iterable(map(joint_states, bodies, repeat(joints), repeat(client)))
            joint_vel = np.fromiter(map(_SPEED, states), float, joint_pos.size).reshape(joint_pos.shape)
            joint_pos += motors.timing.physics_dt * joint_vel  # as PyBullet does, and cheaper than reading it
        self._joint_vel[rows], self._torque[rows] = joint_vel, torque

    def _load(self, row: int) -> int:
        client, flags = self.clients[row], bullet.URDF_USE_SELF_COLLISION if self._body_pairs else 0
        body = client.load(self._files, flags, useFixedBase=self._fixed_base)
        free_joints(client, body, len(self._joints))
        for link in (-1, *self._joints):
            client.changeDynamics(body, link, lateralFriction=1.0)  # it multiplies the ground's
            client.setCollisionFilterGroupMask(body, link, ROBOTS, 0 if self._fixed_base else _ground_group(row))
        for first, second in self._body_pairs:  # a pair that is named collides, whatever its masks
            client.setCollisionFilterPair(body, body, first - 1, second - 1, True)
        return body

    def _replace(self, row: int) -> None:
        """A body that has once been non-finite never collides again, so the row gets new ones."""
        client = self.clients[row]
        extras = self._rotors.pop(row).bodies if row in self._rotors else []
        if row in self._payloads:
            extras.append(self._payloads.pop(row).body)
        for extra in extras:
            client.removeBody(extra)
        client.removeBody(self.bodies[row])
        self._forces[client].pop(self.bodies[row], None)
        self.bodies[row] = self._load(row)
        self._configure(row, self._physics.pop(row))


def _open_world(dt: float) -> Client:
    client = Client()
    client.setGravity(0.0, 0.0, -GRAVITY)
    client.setPhysicsEngineParameter(
        fixedTimeStep=dt,
        enableFileCaching=0,
        collisionFilterMode=0,  # both bodies' masks must agree
        useSplitImpulse=0,  # with it, a joint far past its limit is never pushed back
        contactERP=0.2,
    )
    return client


def _ground_group(row: int) -> int:
    return 1 << row % 30
