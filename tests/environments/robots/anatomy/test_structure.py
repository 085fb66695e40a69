"""Finding the trunk, legs and feet."""

import numpy as np
import pytest

from models.errors import InputError

JOINTS = tuple(f"{leg}{j}" for leg in "cbda" for j in range(3))


def test_legs_are_ordered_and_paired_by_geometry(dog):
    robot = dog.load()
    assert robot.joint_names == JOINTS
    assert robot.mirror_joint == (3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8)
    assert robot.mirror_sign.tolist() == [-1, 1, 1] * 4


def test_mirroring_the_angles_mirrors_the_feet_whatever_the_urdfs_signs(dog, soles):
    for leg in "ab":
        dog.set(f"{leg}0", "axis", xyz="-1 0 0")
        dog.set(f"{leg}2", "axis", xyz="0 -1 0")
        dog.set(f"{leg}2", "limit", lower=0.2, upper=2.7)
    robot = dog.load()
    np.testing.assert_allclose(robot.default_pose[:6], (0, 0.8, -1.6, 0, 0.8, 1.6))
    angles = np.random.default_rng(0).uniform(-1, 1, 12)
    mirrored = soles(robot, robot.mirror_sign * angles[list(robot.mirror_joint)])
    np.testing.assert_allclose(mirrored, soles(robot, angles)[[1, 0, 3, 2]] * (1, -1, 1), atol=1e-12)


@pytest.mark.parametrize("kind", ["fixed", "floating"])
def test_a_world_link_above_the_trunk_changes_nothing(dog, assert_same, kind):
    plain = dog.load()
    dog.link("world")
    dog.joint("spawn", "world", "trunk", (0, 0, 0.5), kind=kind)
    assert_same(dog.load(), plain)
    assert dog.load().warnings == ()


def test_gazebo_tags_transmissions_and_missing_visual_meshes_are_ignored(dog, assert_same):
    plain = dog.load()
    dog.add('<gazebo reference="trunk"><plugin filename="$(find x)/y.so"/></gazebo>')
    dog.add('<transmission name="t"><joint name="c0"/></transmission>')
    dog.add('<visual><geometry><mesh filename="package://gone/x.dae"/></geometry></visual>', "link")
    assert_same(dog.load(), plain)


def test_a_neck_a_tail_and_a_spinning_rotor_are_locked(dog):
    for name, x in (("neck", 0.2), ("tail", -0.2)):
        for j, parent in enumerate(("trunk", f"{name}_0")):
            dog.link(f"{name}_{j}", 0.1)
            dog.joint(f"{name}{j}", parent, f"{name}_{j}", (x, 0, 0), "0 1 0")
    dog.link("rotor", 0.1)
    dog.joint("spin", "c_thigh", "rotor", axis="0 1 0", kind="continuous")
    robot = dog.load()
    assert (robot.joint_names, robot.mass) == (JOINTS, pytest.approx(10.5))
    (warning,) = robot.warnings
    assert warning.startswith("neck0, tail0, neck1, tail1 and 1 more: not a driven joint of a leg; locked")


def test_a_spine_is_locked(dog):
    dog.link("pelvis", 1.0)
    dog.joint("spine", "trunk", "pelvis", axis="0 0 1")
    for leg in "ad":
        dog.set(f"{leg}0", "parent", link="pelvis")
    assert dog.load().joint_names == JOINTS


@pytest.mark.parametrize("lock", ['["a3", "b3", "c3", "d3"]', '["?3"]', '{ "*3" = 0.0 }'])
def test_a_fourth_joint_is_driven_until_it_is_locked(dog, lock):
    dog.set("?3", type="continuous")
    assert len(dog.load().joints) == 16
    assert dog.load(f"lock = {lock}").joint_names == JOINTS


def test_three_legs_are_refused(dog):
    dog.set("a0", type="fixed")
    dog.set("a1", type="fixed")
    with pytest.raises(InputError, match=r"cannot find the legs.* has 3 chains"):
        dog.load()


@pytest.mark.parametrize(
    ("rpy", "axes"),
    [
        (f"{-np.pi / 2} {-np.pi / 2} 0", "z forward and y up"),
        (f"0 0 {np.pi / 2}", "y forward and z up"),
        (f"{np.pi} 0 0", "x forward and -z up"),
    ],
)
def test_a_trunk_drawn_in_other_axes_is_turned(dog, soles, rpy, axes):
    plain = dog.load()
    dog.link("cad")
    dog.joint("drawn", "cad", "trunk", rpy=rpy)
    robot = dog.load()
    assert robot.joint_names == JOINTS and axes in robot.warnings[0]
    np.testing.assert_allclose(soles(robot, robot.default_pose), soles(plain, plain.default_pose), atol=1e-6)
    np.testing.assert_allclose(robot.bodies[0].inertia, plain.bodies[0].inertia, atol=1e-9)


def test_the_robot_file_can_turn_the_trunk_round(dog):
    assert dog.load('forward = "-x"').joint_names[::3] == ("a0", "d0", "b0", "c0")


def test_an_origin_far_from_the_hips_is_moved_to_them(dog):
    plain = dog.load()
    dog.link("floor", 0.1)
    dog.joint("lift", "floor", "trunk", (0.3, 0, 0.4))
    assert dog.load().height == pytest.approx(plain.height)


def test_a_leg_with_no_foot_shape_gets_a_sphere(dog):
    dog.remove("?_foot", "collision")
    dog.remove("?_shank", "collision")
    robot = dog.load()
    (sphere,) = robot.bodies[3].shapes
    assert sphere.kind == "sphere" and "given a sphere" in robot.warnings[0]
    np.testing.assert_allclose([sphere.position, robot.legs[0].foot], [(0, 0, -0.2)] * 2)


def test_a_leg_with_no_length_is_refused(dog):
    for name in ("c2", "c3"):
        dog.set(name, "origin", xyz="0 0 0")
    dog.remove("c_shank", "collision")
    with pytest.raises(InputError, match="'c2' has no length"):
        dog.load()


def test_a_shank_with_no_foot_link_stands_on_its_end(dog):
    dog.remove("?3")
    dog.remove("?_foot")
    # The box's lower corner, 0.2 m along the shank and 0.01 m off it, is what touches.
    assert dog.load().height == pytest.approx(0.4 * np.cos(0.8) + 0.01 * np.sin(0.8), abs=0.004)
