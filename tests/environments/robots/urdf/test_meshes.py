"""Collision meshes."""

import numpy as np
import pytest
import trimesh

from environments.robots.load import read_robot
from environments.robots.urdf.meshes import MAX_VERTICES
from models.errors import InputError


def save_box(path, extents=(0.4, 0.2, 0.1)):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(extents).export(path)
    return path


def signed_volume(shape):
    return np.linalg.det(shape.vertices[shape.faces]).sum() / 6


@pytest.mark.parametrize(
    "filename",
    [
        "package://dog_description/meshes/my trunk.stl",
        "package://renamed/meshes/my%20trunk.stl",
        "package://collection/robots/dog_description/meshes/my trunk.stl",
        "../meshes/my trunk.stl",
        "..\\meshes\\my trunk.stl",
        "file://{package}/meshes/my trunk.stl",
    ],
)
def test_meshes_are_found_and_reported_as_read(dog, filename):
    mesh = save_box(dog.folder.parent / "meshes" / "my trunk.stl")
    dog.use_mesh("trunk", filename.format(package=dog.folder.parent))
    robot, files = read_robot(dog.save(""))
    assert files == (dog.folder / "dog.toml", dog.folder / "dog.urdf", mesh)
    assert signed_volume(robot.bodies[0].shapes[0]) == pytest.approx(0.008)


@pytest.mark.parametrize(
    ("filename", "place"),
    [
        ("trunk.stl", "urdf/parts/trunk.stl"),
        ("package://dog/meshes/trunk.stl", "urdf/assets/trunk.stl"),
        ("C:\\Users\\me\\cad\\Trunk.STL", "urdf/cad/trunk.stl"),
    ],
)
def test_a_mesh_below_the_urdf_is_found_by_its_name(dog, filename, place):
    mesh = save_box(dog.folder.parent / place)
    dog.use_mesh("trunk", filename)
    assert read_robot(dog.save())[1][-1] == mesh


def test_a_mesh_from_a_neighbouring_folder_warns(dog):
    mesh = save_box(dog.folder.parent / "old" / "trunk.stl")
    dog.use_mesh("trunk", "meshes/trunk.stl")
    assert dog.load().warnings == (f"trunk.stl: not where the robot's file says; taken from {mesh.parent}",)


def test_of_two_meshes_with_one_name_the_path_decides_or_both_are_named(dog):
    save_box(dog.folder / "v2" / "visual" / "trunk.stl", (0.4, 0.2, 0.2))
    mesh = save_box(dog.folder / "v2" / "collision" / "trunk.stl")
    dog.use_mesh("trunk", "meshes/collision/trunk.stl")
    assert read_robot(dog.save())[1][-1] == mesh
    dog.use_mesh("trunk", "trunk.stl")
    with pytest.raises(InputError, match=r"fit it equally well: .*collision/trunk\.stl, .*visual/trunk\.stl"):
        dog.load()


def test_another_package_is_found_through_ros_package_path(dog, tmp_path, monkeypatch):
    save_box(tmp_path / "elsewhere" / "parts" / "trunk.stl")
    dog.use_mesh("trunk", "package://parts/trunk.stl")
    with pytest.raises(InputError, match=r"line \d+: .*package://parts/trunk.stl was not found.*ROS_PACKAGE_PATH"):
        dog.load()
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "elsewhere"))
    assert dog.load().bodies[0].shapes[0].kind == "mesh"


@pytest.mark.parametrize("kind", ["stl", "obj", "dae", "ply", "glb"])
def test_formats_with_a_mirroring_scale_stay_wound_outwards(dog, kind):
    save_box(dog.folder / f"trunk.{kind}", (400, 200, 100))
    dog.use_mesh("trunk", f"trunk.{kind}", scale="0.001 -0.001 0.001")
    assert signed_volume(dog.load().bodies[0].shapes[0]) == pytest.approx(0.008)


def test_a_dae_files_own_unit_is_applied(dog):
    path = save_box(dog.folder / "trunk.dae", (400, 200, 100))
    path.write_text(path.read_text().replace("<up_axis>", '<unit name="mm" meter="0.001"/><up_axis>'))
    dog.use_mesh("trunk", "trunk.dae")
    np.testing.assert_allclose(np.ptp(dog.load().bodies[0].shapes[0].vertices, axis=0), (0.4, 0.2, 0.1), rtol=1e-6)


def test_a_round_foot_is_reduced_and_its_sphere_recovered(dog):
    dog.folder.mkdir(parents=True)
    trimesh.creation.icosphere(3, 0.02).export(dog.folder / "foot.stl")
    dog.use_mesh("?_foot", "foot.stl")
    robot = dog.load()
    assert len(robot.bodies[3].shapes[1].vertices) <= MAX_VERTICES
    assert robot.legs[0].foot_radius == pytest.approx(0.02, abs=0.002)
    np.testing.assert_allclose(robot.legs[0].foot, (0, 0, -0.2), atol=0.003)


def test_a_mesh_in_millimetres_is_told_its_scale(dog):
    save_box(dog.folder / "trunk.stl", (400, 200, 100))
    dog.use_mesh("trunk", "trunk.stl")
    with pytest.raises(InputError, match=r"'trunk'.*scale=\"0.001"):
        dog.load()


@pytest.mark.parametrize("kind", ["stl", "obj", "dae"])
@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n", bytes(range(256))])
def test_a_file_that_is_no_mesh_is_named(dog, kind, content):
    dog.use_mesh("trunk", f"trunk.{kind}")
    dog.save().with_name(f"trunk.{kind}").write_bytes(content)
    with pytest.raises(InputError, match=rf"trunk\.{kind}.*git lfs pull"):
        dog.load()
