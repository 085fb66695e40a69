"""URDFs as editors save them, and URDFs that cannot be used."""

import pytest

from environments.robots.load import load_robot
from models.errors import InputError

LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'


@pytest.mark.parametrize(
    ("prefix", "encoding", "newline"),
    [
        (DECLARATION, "utf-8-sig", "\r\n"),
        (DECLARATION, "utf-16", "\r\n"),
        ("\n <!-- 45° -->\n" + DECLARATION, "cp1252", "\n"),
    ],
)
def test_encodings_and_stray_lines_do_not_matter(dog, assert_same, prefix, encoding, newline):
    plain, path = dog.load(), dog.save()
    text = dog.text().replace("</robot>", "<gazebo><sensor:camera/></gazebo></robot>")
    path.write_text(prefix + text, encoding=encoding, newline=newline)
    assert_same(load_robot(path), plain)


def test_dashes_in_a_comment_are_accepted_and_its_lines_counted(dog, assert_same):
    plain, path = dog.load(), dog.save()
    text = dog.text().replace("<link", '<!---- trunk --\n<link name="old"/> ---->\n<link', 1)
    path.write_text(text)
    assert_same(load_robot(path), plain)
    path.write_text(text.replace('"6.0"', '"six"'))
    with pytest.raises(InputError, match="line 7: <mass"):
        load_robot(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</inertial>", "", r"line 14: broken XML \(mismatched tag\)"),
        ('"6.0"', '"${trunk_mass}"', "line 5: xacro cannot expand <mass>: name 'trunk_mass' is not defined"),
        ("<link", '<xacro:include filename="leg.xacro"/><link', "line 2: the included file .*leg.xacro was not found"),
        ('"6.0"', '"nan"', "line 5: .*finite number"),
        ('"6.0"', '"6,0"', "line 5: .*finite number"),
        ('"6.0"', '"-6"', "'trunk' has a negative mass"),
        ('xyz="0.0 0.0 0.0"', 'xyz="0 0"', "line 4: .*3 finite numbers"),
        ('xyz="1 0 0"', 'xyz="0 0 0"', "'a0' has a zero axis"),
        ('name="a1"', 'name="a0"', r"joint 'a0' is also on line \d+"),
        ('name="a_hip"', 'name="trunk"', "link 'trunk' is also on line 2"),
        (
            '<parent link="trunk"',
            '<parent link="trunc"',
            "unknown link 'trunc' in joint 'a0'.*Did you mean trunk",
        ),
        ('<parent link="trunk"', '<parent link="a_foot"', "cycle among a0, a1, a2, a3"),
        ('<child link="a_foot"', '<child link="b_foot"', "child of both 'a3' and 'b3'"),
        ("</robot>", '<link name="spare"/></robot>', "trunk, spare have no parent"),
        ('type="revolute"', 'type="revolut"', "Did you mean revolute"),
        ("<robot", f'<!DOCTYPE robot [<!ENTITY e0 "ha">{LAUGHS}]><robot a="&e12;"', "declares XML entities"),
    ],
)
def test_each_flaw_is_named(dog, old, new, message):
    path = dog.save()
    path.write_text(dog.text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        load_robot(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("<scene/>", "starts with <robot> and an MJCF file with <mujoco>, not <scene>"),
        ("<robot/>", "0 links"),
        ("<robot>" + " " * 11_000_000, "too large"),
        ("<a>" * 200_000, "too large"),
    ],
    ids=["empty", "other root", "no links", "many bytes", "many elements"],
)
def test_files_that_are_no_urdf(tmp_path, content, message):
    (tmp_path / "x.urdf").write_text(content)
    with pytest.raises(InputError, match=message):
        load_robot(tmp_path / "x.urdf")


@pytest.mark.parametrize(("options", "message"), [({"size": 1000}, "millimetres"), ({"mass": 10_000}, "grams")])
def test_wrong_units_are_recognised(make_dog, options, message):
    with pytest.raises(InputError, match=message):
        make_dog(**options).load()


def test_sources_that_are_not_there(tmp_path):
    for source, message in (
        ("alien_go", "Did you mean aliengo"),
        ("x.urdf", "not exist"),
        (tmp_path, "not a file"),
    ):
        with pytest.raises(InputError, match=message):
            load_robot(source)
