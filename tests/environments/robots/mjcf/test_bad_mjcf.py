"""MJCF files that are broken, too large, or have what Trotline cannot model."""

import pytest

from environments.robots.urdf import bounded
from models.errors import InputError

TENDON = '<tendon><fixed name="rope"><joint joint="FL_knee" coef="1"/></fixed></tendon>'
COUPLING = '<equality><joint name="belt" joint1="FL_knee" joint2="FL_pitch"/></equality>'


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (TENDON, '<fixed name="rope">: Trotline cannot model tendons'),
        (COUPLING, '<joint name="belt">: Trotline cannot model equality constraints'),
        ('<equality><connect body1="FL_shank" body2="trunk" anchor="0 0 0"/></equality>', "<connect>: .*equality"),
        ('<actuator><muscle joint="FL_knee" lengthrange="0.1 1"/></actuator>', "<muscle>: .*muscles"),
        ('<actuator><adhesion body="FL_shank" ctrlrange="0 1"/></actuator>', "<adhesion>: .*adhesion actuators"),
        ('<actuator><intvelocity joint="FL_knee" actrange="-1 1"/></actuator>', "<intvelocity>: .*or dynamics"),
        ('<actuator><plugin joint="FL_knee" plugin="mujoco.pid"/></actuator>', "<plugin>: .*plugins"),
        ('<worldbody><flexcomp name="cloth"/></worldbody>', "<flexcomp>: .*flexes"),
        (TENDON + COUPLING, ".*tendons.* also has equality constraints"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name_and_line(mjcf, in_process, section, message):
    line = mjcf.text.count("\n")
    mjcf.add(section)
    with pytest.raises(InputError, match=rf"dog\.xml, line {line}: {message}"):
        mjcf.load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name="FL_knee"', 'name="FL_knee" stiffness="3"', 'line 19: <joint name="FL_knee">: .*joint springs'),
        ('name="FL_knee"', 'name="FL_knee" damping="0.1 0.1"', "line 19: .*damping that is not linear"),
        ('name="FL_knee"', 'name="FL_knee" damping="500"', "'FL_knee' can hardly move.* at 0.06 rad/s"),
        ('name="FL_knee"', 'name="FL_knee" damping="inf"', "FL_knee"),
        ('mass="6"', 'mas="6"', "line 11: MuJoCo cannot load this: .*'mas'"),
        ('class="roll"/>', 'class="rol"/>', "line 13: MuJoCo cannot load this: .*class"),
        ('joint="FL_knee"', 'joint="FL_kne"', "MuJoCo cannot load this: .*FL_kne"),
        ("<freejoint/>", '<include file="head.xml"/>', "line 10: the included file head.xml was not found"),
        ("<freejoint/>", '<include file="dog.xml"/>', "line 10: dog.xml includes itself"),
        ("<freejoint/>", '<replicate count="500"><body/></replicate>', "there are 513 links"),
    ],
)
def test_each_flaw_is_named(mjcf, in_process, old, new, message):
    mjcf.edit(old, new)
    with pytest.raises(InputError, match=message):
        mjcf.load()


def test_a_flaw_in_an_included_file_has_that_files_line(mjcf, in_process):
    mjcf.write("head.xml", '<mujocoinclude>\n\n<geom size="big"/>\n</mujocoinclude>')
    mjcf.edit("<freejoint/>", '<freejoint/><include file="head.xml"/>')
    with pytest.raises(InputError, match=r"head\.xml, line 3: MuJoCo cannot load this: .*size"):
        mjcf.load()


def test_a_scene_needs_exactly_one_robot(mjcf, in_process):
    mjcf.text = "<mujoco/>"
    with pytest.raises(InputError, match="has no body with hinge joints"):
        mjcf.load()
    mjcf.text = '<mujoco><worldbody><body name="a"><joint/></body><body name="b"><joint/></body></worldbody></mujoco>'
    with pytest.raises(InputError, match="each of a, b could be the robot"):
        mjcf.load()


def test_what_is_left_out_warns_and_an_inactive_equality_is_no_fault(mjcf):
    mjcf.edit('<body name="FL_hip"', '<body name="FL_hip" gravcomp="1"')
    mjcf.edit('<motor joint="FL_knee"', '<general dyntype="filter" dynprm="0.01" joint="FL_knee"')
    mjcf.add(COUPLING.replace("name=", 'active="false" name='))
    assert mjcf.load().warnings[:2] == (
        "FL_hip: gravity compensation is left out",
        "FL_knee: the actuator's lag or delay is left out",
    )


def test_endless_replication_is_stopped_inside_mujoco(mjcf, monkeypatch):
    monkeypatch.setattr(bounded, "MAX_SECONDS", 2)
    assert mjcf.load().joints
    mjcf.edit("<freejoint/>", '<replicate count="1000">' * 3 + '<geom size="0.01"/>' + "</replicate>" * 3)
    with pytest.raises(InputError, match=r"takes over 2 s\. Look for a <replicate>"):
        mjcf.load()
