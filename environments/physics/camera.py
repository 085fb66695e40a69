"""Pictures of a robot, from PyBullet's software renderer: it needs no screen, and works for either engine."""

import numpy as np

from environments.physics.bullet_client import Client, bullet
from environments.physics.bullet_urdf import robot_files
from environments.physics.rotations import principal_axes, to_quaternion
from environments.physics.state import Motion
from environments.physics.terrain import PATCH, PERIOD, Terrain
from environments.robots.model import Robot

_TRUNK = (0.95, 0.55, 0.15, 1.0)
_LEGS = ((0.2, 0.45, 0.85, 1.0), (0.35, 0.35, 0.4, 1.0))  # left, right
_SQUARES = ((0.85, 0.87, 0.85, 1.0), (0.65, 0.7, 0.67, 1.0))
_SQUARE = 2  # cells across
_REACH = 32  # cells of ground to each side
_SKY = (205, 225, 245)


class Camera:
    """Draws the collision shapes on a chequered ground, and follows the robot."""

    def __init__(self, robot: Robot, terrain: Terrain) -> None:
        self._robot, self._terrain = robot, terrain
        self._client = Client()
        self._body = -1
        self._ground: list[int] = []
        self._roughness = -1.0

    def picture(self, motion: Motion, row: int, width: int, height: int, azimuth: float) -> np.ndarray:
        client, robot = self._client, self._robot
        if self._terrain.roughness[row] != self._roughness:
            self._build(self._terrain.roughness[row])
        position, rotation, trunk = motion.position[row], motion.rotation[row], robot.bodies[0]
        axes = to_quaternion(rotation @ principal_axes(trunk.inertia)[1])
        client.resetBasePositionAndOrientation(self._body, position + rotation @ trunk.com, axes)
        for joint, angle in enumerate(motion.joint_pos[row]):
            client.resetJointState(self._body, joint, angle)
        for squares in self._ground:
            client.resetBasePositionAndOrientation(squares, (*self._terrain.centre[row], 0.0), (0, 0, 0, 1))

        reach = max(robot.height, np.linalg.norm(motion.foot_position[row] - position, axis=1).max())
        target = position - (0.0, 0.0, 0.35 * robot.height)
        view = client.computeViewMatrixFromYawPitchRoll(target, 3.2 * reach, azimuth + 90, -18, 0, 2)
        lens = client.computeProjectionMatrixFOV(40, width / height, 0.1 * reach, 100 * reach)
        *_, colours, _, bodies = client.getCameraImage(
            width, height, view, lens, shadow=1, lightDirection=(1, 1.5, 4), renderer=bullet.ER_TINY_RENDERER
        )
        picture = np.array(colours, dtype=np.uint8).reshape(height, width, 4)[..., :3].copy()
        picture[np.reshape(bodies, (height, width)) < 0] = _SKY
        return picture

    def close(self) -> None:
        self._client.close()

    def _build(self, roughness: float) -> None:
        client, terrain = self._client, self._terrain
        self._roughness = roughness
        client.resetSimulation()
        self._body = client.load(robot_files(self._robot, visual=True))
        client.changeVisualShape(self._body, -1, rgbaColor=_TRUNK)
        for index, leg in enumerate(self._robot.legs):
            for joint in leg.joints:
                client.changeVisualShape(self._body, joint, rgbaColor=_LEGS[index % 2])

        line = np.arange(-_REACH, _REACH + 1)
        repeated = (line + PATCH // 2) % PERIOD
        heights = roughness * terrain.patch[np.ix_(repeated, repeated)]
        points = np.stack([*np.meshgrid(line * terrain.cell, line * terrain.cell), heights], axis=-1)
        a, b, c, d = points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]
        triangles = np.stack([a, b, c, a, c, d], axis=2)
        shade = (np.indices(a.shape[:2]) // _SQUARE).sum(axis=0) % 2
        self._ground = [self._mesh(triangles[shade == index], colour) for index, colour in enumerate(_SQUARES)]

    def _mesh(self, triangles: np.ndarray, colour: tuple[float, ...]) -> int:
        corners = triangles.reshape(-1, 3, 3)
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        shape = self._client.createVisualShape(
            bullet.GEOM_MESH,
            vertices=corners.reshape(-1, 3).tolist(),
            indices=list(range(3 * len(corners))),
            normals=normals.repeat(3, axis=0).tolist(),
            rgbaColor=colour,
        )
        return self._client.createMultiBody(0.0, baseVisualShapeIndex=shape)
