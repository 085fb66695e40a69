"""Collision shapes that are missing, and origins that are given as quaternions."""

import numpy as np
import pytest

from environments.robots.description import VISUAL_LEFT_OUT, VISUALS_USED
from models.errors import InputError

QUARTER_TURN = "0 0 0.70710678 0.70710678"  # about z
X_TO_Y = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]


def add_camera(dog, mass=0.05, **origin):
    dog.link("camera", mass, (0.1, 0, 0), box=(0.05, 0.05, 0.05))
    dog.joint("mount", "trunk", "camera")
    dog.xml.find("joint[@name='mount']/origin").attrib = origin


def test_a_small_accessorys_missing_mesh_only_warns(dog):
    add_camera(dog)
    dog.use_mesh("camera", "package://realsense2_description/meshes/d435.stl")
    robot = dog.load()
    assert (robot.mass, len(robot.bodies[0].shapes)) == (pytest.approx(10.05), 1)
    assert len(robot.warnings) == 1 and robot.warnings[0].startswith("camera: the collision mesh was not found")


@pytest.mark.parametrize("link", ["camera", "trunk", "c_foot"])
def test_the_missing_mesh_of_a_heavy_part_or_a_leg_is_an_error(dog, link):
    add_camera(dog, mass=1)
    dog.use_mesh(link, "absent.stl")
    with pytest.raises(InputError, match=r"line \d+: the collision mesh absent\.stl was not found"):
        dog.load()


def test_with_no_collision_shapes_the_visuals_that_can_be_read_are_used(dog, assert_same):
    plain = dog.load()
    for collision in dog.xml.findall("link/collision"):
        collision.tag = "visual"
    dog.add('<visual><geometry><mesh filename="absent.dae"/></geometry></visual>', "link")
    robot = dog.load()
    assert_same(robot, plain)
    assert robot.warnings == (f"trunk: {VISUAL_LEFT_OUT}", VISUALS_USED)


def test_visuals_are_ignored_while_any_link_has_a_collision_shape(dog):
    dog.xml.find("link/collision").tag = "visual"
    assert dog.load().bodies[0].shapes == ()


@pytest.mark.parametrize("quaternion", [QUARTER_TURN, "0 0 1 1"])
def test_a_quaternion_turns_a_shape(dog, quaternion):
    dog.set("trunk", "collision/origin", quat_xyzw=quaternion)
    np.testing.assert_allclose(dog.load().bodies[0].shapes[0].rotation, X_TO_Y, atol=1e-9)


def test_a_quaternion_turns_an_inertia(dog):
    dog.set("trunk", "inertial/origin", quat_xyzw=QUARTER_TURN)
    np.testing.assert_allclose(dog.load().bodies[0].inertia, np.diag([0.085, 0.025, 0.1]), atol=1e-9)


def test_a_quaternion_turns_a_joint(dog):
    add_camera(dog, xyz="0.2 0 0", quat_xyzw=QUARTER_TURN)
    np.testing.assert_allclose(dog.load().bodies[0].shapes[1].position, (0.2, 0.1, 0), atol=1e-9)


@pytest.mark.parametrize(
    ("origin", "message"),
    [
        ({"quat_xyzw": QUARTER_TURN, "rpy": "0 0 1"}, "both rpy and quat_xyzw"),
        ({"quat_xyzw": "0 0 0 0"}, "zero quat_xyzw"),
        ({"quat_xyzw": "0 0 1"}, "4 finite numbers"),
    ],
)
def test_a_bad_quaternion_is_named(dog, origin, message):
    add_camera(dog, **origin)
    with pytest.raises(InputError, match=rf"line \d+: .*{message}"):
        dog.load()


@pytest.mark.parametrize(
    ("package", "fix"), [("dog_description", "is there, but lacks"), ("absent", "Put the package")]
)
def test_a_missing_mesh_is_told_from_a_missing_package(dog, package, fix):
    dog.use_mesh("trunk", f"package://{package}/meshes/trunk.stl")
    with pytest.raises(InputError, match=fix):
        dog.load()


def test_a_missing_accessory_does_not_keep_a_robot_from_its_visual_shapes(dog):
    for collision in dog.xml.iter("collision"):
        collision.tag = "visual"
    dog.link("camera", 0.05, box=(0.02, 0.02, 0.02))
    dog.joint("mount", "trunk", "camera")
    dog.use_mesh("camera", "package://absent/camera.stl")
    assert [shape.size for shape in dog.load().bodies[0].shapes] == [(0.4, 0.2, 0.1)]


def test_an_endless_name_is_refused(dog):
    dog.use_mesh("trunk", f"package://a/{'b/' * 3000}c.stl")
    with pytest.raises(InputError, match="over 1000 characters"):
        dog.load()
