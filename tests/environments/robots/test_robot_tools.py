"""`trotline robot`, and the guesses put to the test in both engines."""

import argparse
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from environments.physics.parameters import CONTROL_DT, ENGINES
from environments.physics.simulator import Simulator
from environments.robots.geometry import outline
from environments.robots.load import load_robot
from environments.robots.sticks import with_sticks
from models.errors import InputError
from trotline.commands import robot as robot_tools


def run(*arguments):
    parser = argparse.ArgumentParser()
    robot_tools.register(parser.add_subparsers())
    args = parser.parse_args(["robot", *map(str, arguments)])
    return args.run(args)


@pytest.mark.parametrize("name", ["a1", "mini_cheetah", "servo8"])
def test_init_writes_a_file_that_loads_as_the_same_robot(tmp_path, assert_same, name):
    assert run("init", name, "-o", tmp_path / "x.toml") == 0
    assert_same(load_robot(tmp_path / "x.toml"), load_robot(name))


def test_init_quotes_odd_names_keeps_guessed_limits_and_never_overwrites(dog, tmp_path, monkeypatch, assert_same):
    dog.set("?1", "limit", lower=0, upper=0)
    dog.set("c1", name='épaule "[1].*"')
    monkeypatch.chdir(tmp_path)
    run("init", dog.save())
    assert 'urdf = "dog_description/urdf/dog.urdf"' in (tmp_path / "dog.toml").read_text(encoding="utf-8")
    assert_same(load_robot("dog.toml"), dog.load())
    with pytest.raises(InputError, match="exists already"):
        run("init", dog.save())


def test_a_guessed_motor_stays_a_guess_until_the_user_gives_it(dog, tmp_path):
    assert dog.load().actuator.guessed == ()
    dog.set("c1", "limit", effort=0)
    run("init", dog.save(), "-o", tmp_path / "x.toml")
    assert load_robot(tmp_path / "x.toml").actuator.guessed == ("torque_limit",)
    assert dog.load("[actuator]\ntorque_limit = 20").actuator.guessed == ()


@pytest.mark.parametrize(("settings", "status", "verdict"), [("", 0, "stands"), ("[actuator]\nkp = 1", 1, "DOES NOT")])
def test_check_reports_on_both_engines(dog, tmp_path, capsys, settings, status, verdict):
    assert run("check", dog.save(settings), "--picture", tmp_path / "dog.png") == status
    report = capsys.readouterr().out
    assert "10.000 kg, 12 joints" in report and all(f"{engine}: {verdict}" in report for engine in ENGINES)
    with Image.open(tmp_path / "dog.png") as picture:
        assert np.asarray(picture).std() > 5


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "source", ["servo8", "mini_cheetah", {"size": 0.4, "mass": 1}, {"size": 2, "mass": 90}], ids=str
)
def test_the_guessed_trot_keeps_a_robot_up_with_no_feedback(make_dog, engine, source):
    robot = load_robot(source) if isinstance(source, str) else make_dog(**source).load()
    sides = np.repeat([1, -1, -1, 1], len(robot.legs[0].joints))
    with closing(Simulator(robot, engine, 1, np.random.default_rng(0))) as simulator:
        for time in np.arange(0, 3, CONTROL_DT):
            lift = np.maximum(sides * np.sin(2 * np.pi * robot.gait.frequency * time), 0)
            simulator.step((robot.default_pose + lift * robot.gait.swing)[None])
            assert simulator.motion.height[0] > 0.7 * robot.height and simulator.motion.gravity[0, 2] < -0.9


def test_a_body_with_no_shape_is_drawn_as_a_rod_to_its_next_joint(dog):
    dog.remove("?_thigh", "collision")
    robot = dog.load()
    drawn = with_sticks(robot)
    np.testing.assert_allclose(outline(*drawn.bodies[2].shapes)[0], [(0, 0, 0), (0, 0, -0.2)], atol=1e-12)
    assert drawn.bodies[3] is robot.bodies[3]


def test_the_picture_shows_a_robot_that_has_shapes_only_at_its_feet(dog):
    for name in ("trunk", "?_hip", "?_thigh"):
        dog.remove(name, "collision")
    with closing(Simulator(dog.load(), "mujoco", 1, np.random.default_rng(0))) as simulator:
        red, _, blue = simulator.render(0).astype(int).T
    assert (red > blue + 80).sum() > 100  # the trunk's orange
