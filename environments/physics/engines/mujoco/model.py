"""The robot as a MuJoCo model. What `Physics` can change is left for the back end to fill in."""

import math
from collections.abc import Sequence
from itertools import product

import mujoco
import numpy as np

from environments.physics.parameters import MAX_ROUGHNESS, PHYSICS_DT
from environments.physics.rotations import principal_axes, to_quaternion
from environments.physics.terrain import Terrain
from environments.robots.model import Robot, Shape

# As stiff as the time step allows, to be near PyBullet's rigid contacts, joint limits and dry friction.
_STIFF = (2 * PHYSICS_DT, 1.0)
_OFF = mujoco.mjtDisableBit
_UNUSED = ("EULERDAMP", "AUTORESET", "MIDPHASE", "ISLAND", "SENSOR", "EQUALITY")


def build_model(
    robot: Robot,
    fixed_base: bool,
    bumps: Terrain | None,
    boxes: int = 0,
    dt: float = PHYSICS_DT,
    body_pairs: Sequence[tuple[int, int]] = (),
) -> mujoco.MjModel:
    """Bodies are named `body0` and so on. Joints keep the robot's order, as it goes depth first.

    The ground is the first geom. After it come `boxes` more, which the back end makes into the grid near the robot.
    `body_pairs` collide with each other.
    """
    spec = _empty_spec(contacts=bool(body_pairs) or not fixed_base)
    spec.option.timestep = dt
    spec.memory = 2**22 if bumps or boxes else 2**20
    ground = spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    if bumps is not None:
        size, count = (bumps.width / 2, bumps.width / 2, MAX_ROUGHNESS, robot.height), len(bumps.patch)
        spec.add_hfield(name="bumps", nrow=count, ncol=count, size=size, userdata=bumps.patch.ravel())
        ground.type, ground.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, "bumps"
    for _ in range(boxes):  # its priority gives a contact the box's friction
        box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": (0, 0, -2), "size": (1, 1, 1)}
        spec.worldbody.add_geom(**box, contype=1, priority=1, solref=_STIFF)

    # Turned and raised, or MuJoCo would take a fixed trunk for part of the world's frame.
    bodies = [spec.worldbody.add_body(name="body0", pos=(0, 0, 1), quat=(math.cos(0.5), 0, 0, math.sin(0.5)))]
    if not fixed_base:
        bodies[0].add_freejoint()
    for number, joint in enumerate(robot.joints):
        body = bodies[joint.parent].add_body(name=f"body{number + 1}", pos=joint.position, quat=w_first(joint.rotation))
        hinge = body.add_joint(name=f"joint{number}", axis=joint.axis)
        if math.isfinite(joint.lower) or math.isfinite(joint.upper):
            hinge.range = max(joint.lower, -1e6), min(joint.upper, 1e6)
        motor = spec.add_actuator(target=hinge.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-1, 1))
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        bodies.append(body)
    # The payload is a body of its own, so the trunk's inertial frame never has to move.
    bodies[0].add_body(name="payload", pos=(0, 0, 1), ipos=(0, 0, 0), mass=1, explicitinertial=True)

    for index, (body, given) in enumerate(zip(bodies, robot.bodies, strict=True)):
        body.inertia, axes = principal_axes(given.inertia)
        body.mass, body.ipos, body.iquat, body.explicitinertial = given.mass, given.com, w_first(axes), True
        for number, shape in enumerate(given.shapes):
            _add_geom(spec, body, name := f"shape{index}_{number}", shape).conaffinity = boxes > 0
            if not fixed_base:  # naming the pairs that can touch is faster than having MuJoCo search for them
                spec.add_pair(geomname1=ground.name, geomname2=name, solref=_STIFF)
    for pair in body_pairs:
        names = [[f"shape{index}_{k}" for k in range(len(robot.bodies[index].shapes))] for index in pair]
        for first, second in product(*names):
            spec.add_pair(
                geomname1=first, geomname2=second, solref=_STIFF, solimp=(0.99, 0.99, 0.001, 0.5, 2), condim=1
            )

    model = spec.compile()
    if bumps is not None:
        model.hfield_data[:] = bumps.patch.ravel()  # the compiler stretches them to 0..1
        model.geom_pos[0, 0] = 1.0
        model.geom_sameframe[0] = 0  # or MuJoCo would ignore the ground's position
    return model


def w_first(rotation: np.ndarray) -> tuple[float, float, float, float]:
    x, y, z, w = to_quaternion(rotation)
    return w, x, y, z


def _empty_spec(contacts: bool) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree, spec.compiler.inertiafromgeom, spec.compiler.balanceinertia = False, False, True
    option, geom, joint = spec.option, spec.default.geom, spec.default.joint
    option.tolerance, option.jacobian = 1e-6, mujoco.mjtJacobian.mjJAC_DENSE
    # An elliptic cone is the same in all directions, like PyBullet's, and a high `impratio` stops feet creeping.
    option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    option.disableflags = sum(int(getattr(_OFF, f"mjDSBL_{name}")) for name in _UNUSED + ("CONTACT",) * (not contacts))
    geom.contype = geom.conaffinity = 0
    joint.solref_limit = joint.solref_friction = _STIFF
    joint.solimp_limit[:3], joint.solimp_friction[:3] = (0.99, 0.99, 0.001), (0.999, 0.999, 0.001)
    return spec


def _add_geom(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, shape: Shape) -> mujoco.MjsGeom:
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}")
    geom = body.add_geom(name=name, type=kind, pos=shape.position, quat=w_first(shape.rotation))
    if shape.vertices is not None:
        geom.meshname = spec.add_mesh(name=name, uservert=shape.vertices.ravel()).name
    else:  # MuJoCo takes radii as they are, and half of every length
        geom.size[: len(shape.size)] = np.divide(shape.size, 2)
        geom.size[0] *= 1 if shape.kind == "box" else 2
    return geom
