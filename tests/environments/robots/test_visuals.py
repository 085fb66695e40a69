import shutil

import numpy as np
import pytest
import trimesh

from environments.robots.load import load_robot, read_robot
from environments.robots.visuals import collision_visuals, read_visuals
from tests.paths import EXAMPLE_ROBOTS

RED = (255, 0, 0)
MAST = """
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="mast"><visual>
    <origin xyz="0.1 0 0"/><geometry><mesh filename="cube.stl" scale="0.1 0.2 0.3"/></geometry><material name="red"/>
  </visual></link>
  <joint name="mast_joint" type="fixed">
    <parent link="trunk"/><child link="mast"/><origin xyz="0 0 0.2" rpy="0 0 1.5707963"/>
  </joint>
</robot>"""
LEG = """
  <body name="{name}_thigh" pos="{x} {y} 0">
    <joint name="{name}_hip" axis="0 1 0" range="-90 90"/><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2"/>
    <body name="{name}_shank" pos="0 0 -0.25">
      <joint name="{name}_knee" pos="0 0 0.05" axis="0 1 0" range="-150 -10"/><geom size="0.03" pos="0 0 -0.15"/>
      <geom type="mesh" mesh="cube" material="red" contype="0" conaffinity="0" density="0" group="2"/>
    </body>
  </body>"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLE_ROBOTS, tmp_path / "robots")
    monkeypatch.chdir(folder)
    trimesh.creation.box().export("cube.stl")
    (folder / "dog.xacro").write_text((folder / "wheeled.urdf.xacro").read_text().replace("</robot>", MAST))
    return folder


def bounds(surfaces, colour):
    (vertices,) = [each.vertices for each in surfaces if each.colour == colour]
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def test_a_fixed_links_mesh_is_scaled_placed_and_coloured_in_its_body():
    robot, files = read_robot("dog.xacro")
    visuals = read_visuals(robot, "dog.xacro")
    assert bounds(visuals.bodies[0], RED) == pytest.approx(np.array([[-0.1, 0.05, 0.05], [0.1, 0.15, 0.35]]), abs=1e-6)
    assert all(visuals.bodies) and not visuals.note
    assert "cube.stl" not in [file.name for file in files]  # so no run depends on it


def test_visuals_follow_a_robot_files_axes_and_scale(folder):
    (folder / "dog.toml").write_text('format = 1\nurdf = "dog.xacro"\nscale = 2.0\nforward = "-x"\n')
    trunk = read_visuals(load_robot("dog.toml"), "dog.toml").bodies[0]
    assert bounds(trunk, RED) == pytest.approx(np.array([[-0.2, -0.3, 0.1], [0.2, -0.1, 0.7]]), abs=1e-6)


@pytest.mark.parametrize("content", [None, "version https://git-lfs"])
def test_a_mesh_that_cannot_be_read_is_named_and_collision_shapes_stand_in(folder, content):
    (folder / "cube.stl").write_text(content) if content else (folder / "cube.stl").unlink()
    visuals = read_visuals(load_robot("dog.xacro"), "dog.xacro")
    assert "mast" in visuals.note and bounds(visuals.bodies[0], None)[1] == pytest.approx([0.2, 0.08, 0.05])


@pytest.mark.parametrize(("source", "reason"), [("gone.urdf", "does not exist"), ("a1", "another robot")])
def test_a_file_that_is_gone_or_changed_gives_collision_shapes_and_one_line(source, reason):
    visuals = read_visuals(load_robot("dog.xacro"), source)
    assert reason in visuals.note and "\n" not in visuals.note and all(visuals.bodies) and not visuals.is_from_file


def test_a_built_in_robot_has_its_meshes_and_their_own_colours():
    robot = load_robot("a1")
    trunk = read_visuals(robot, "a1").bodies[0]
    assert max(len(each.faces) for each in trunk) > 1000 > len(collision_visuals(robot).bodies[0][0].faces)
    assert all(each.colour for each in trunk)


def test_an_mjcf_mesh_has_its_material_and_is_placed_from_the_joint(folder):
    places = {"FL": (0.2, 0.1), "FR": (0.2, -0.1), "RL": (-0.2, 0.1), "RR": (-0.2, -0.1)}
    legs = "".join(LEG.format(name=name, x=x, y=y) for name, (x, y) in places.items())
    (folder / "dog.xml").write_text(f"""<mujoco>
      <asset>
        <mesh file="cube.stl" scale="0.02 0.04 0.06"/><texture name="fur" file="gone.png"/>
        <material name="red" rgba="1 0 0 1" texture="fur"/>
      </asset>
      <worldbody><body name="trunk">
        <freejoint/><geom type="box" size="0.2 0.08 0.04"/><geom size="0.01" group="3" rgba="0 1 0 1"/>{legs}
      </body></worldbody>
    </mujoco>""")
    visuals = read_visuals(load_robot("dog.xml"), "dog.xml")
    expected = np.array([[-0.01, -0.02, -0.08], [0.01, 0.02, -0.02]])
    assert bounds(visuals.bodies[2], RED) == pytest.approx(expected, abs=1e-6)
    assert [each.colour for each in visuals.bodies[0]] == [None] and not visuals.note
