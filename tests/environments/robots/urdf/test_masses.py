"""Merging links and repairing inertias."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation


def test_a_shank_and_its_foot_merge_by_the_parallel_axis_theorem(dog):
    robot = dog.load()
    shank = robot.bodies[3]
    # 0.15 kg at -0.1 m and 0.05 kg at -0.2 m have their centre at -0.125 m.
    across = 0.15 * (0.02**2 + 0.2**2) / 12 + 0.15 * 0.025**2 + 0.05 * 0.02**2 / 6 + 0.05 * 0.075**2
    assert (robot.mass, shank.mass, robot.warnings) == (pytest.approx(10), pytest.approx(0.2), ())
    np.testing.assert_allclose(shank.com, (0, 0, -0.125))
    np.testing.assert_allclose(shank.inertia, np.diag([across, across, 0.2 * 0.02**2 / 6]))


def test_skewed_fixed_links_merge_as_in_mujocos_own_urdf_reader(dog):
    rng = np.random.default_rng(0)
    parent = "c_thigh"
    for name in ("bracket", "rotor", "sensor"):
        dog.link(name, rng.uniform(0.1, 0.3), rng.uniform(-0.05, 0.05, 3), box=tuple(rng.uniform(0.02, 0.1, 3)))
        rpy = " ".join(map(str, rng.uniform(-2, 2, 3)))
        dog.set(name, "inertial/origin", rpy=" ".join(map(str, rng.uniform(-2, 2, 3))))
        dog.joint(f"{name}_mount", parent, name, rng.uniform(-0.05, 0.05, 3), rpy=rpy)
        parent = name
    robot, model = dog.load(), mujoco.MjModel.from_xml_string(dog.text())
    for body in robot.bodies[1:]:
        theirs = model.body(body.name)
        axes = Rotation.from_quat(np.roll(theirs.iquat, -1)).as_matrix()
        assert body.mass == pytest.approx(theirs.mass[0])
        np.testing.assert_allclose(body.com, theirs.ipos, atol=1e-9)
        np.testing.assert_allclose(body.inertia, axes @ np.diag(theirs.inertia) @ axes.T, atol=1e-8)


def test_a_link_with_no_inertial_weighs_nothing(dog):
    dog.link("camera", box=(0.1, 0.1, 0.1))
    dog.joint("mount", "trunk", "camera", (0.2, 0, 0))
    robot = dog.load()
    assert (robot.mass, len(robot.bodies[0].shapes), robot.warnings) == (pytest.approx(10), 2, ())


@pytest.mark.parametrize("moments", [{"ixx": 0.2}, {"ixy": 0.09}, {"izz": -0.01}, {"ixx": 0, "iyy": 0}])
def test_an_impossible_inertia_is_repaired(dog, moments):
    dog.set("trunk", "inertial/inertia", **moments)
    robot = dog.load()
    least, middle, most = np.linalg.eigvalsh(robot.bodies[0].inertia)
    assert least > 0 and least + middle > most
    assert robot.warnings[0].startswith("trunk: impossible inertia")


@pytest.mark.parametrize("placeholder", [0, 1e-12, 1])
def test_a_placeholder_inertia_is_estimated_from_the_shape(dog, placeholder):
    true = dog.load().bodies[2].inertia
    dog.set("?_thigh", "inertial/inertia", ixx=placeholder, iyy=placeholder, izz=placeholder)
    robot = dog.load()
    np.testing.assert_allclose(robot.bodies[2].inertia, true)
    assert len(robot.warnings) == 1


def test_moving_bodies_with_no_mass_get_one(dog):
    dog.remove("?_hip", "inertial")
    dog.remove("c_hip", "collision")
    robot = dog.load()
    assert robot.bodies[1].mass == pytest.approx(0.0088)
    assert robot.bodies[4].mass == pytest.approx(500 * 0.05**3)
    assert len(robot.warnings) == 2


def test_the_robot_files_mass_scales_every_link_and_the_gains(dog):
    plain, heavy = dog.load(), dog.load("mass = 20")
    np.testing.assert_allclose(heavy.bodies[2].inertia, 2 * plain.bodies[2].inertia)
    np.testing.assert_allclose(heavy.actuator.kp, 2 * plain.actuator.kp, rtol=0.03)


def test_an_inertia_far_wider_than_its_link_is_estimated_though_the_robot_is_wider_still(dog):
    true = dog.load().bodies[2].inertia
    dog.set("?_thigh", "inertial/inertia", ixx=0.1, iyy=0.1, izz=0.1)  # as if its mass lay 0.45 m out
    np.testing.assert_allclose(dog.load().bodies[2].inertia, true)
