"""The warnings that come before training is spent."""

from dataclasses import replace

import pytest

from environments.legged.build import describe
from environments.robots.load import load_robot
from environments.tasks import Command, walk
from nodes.checks import still_speed_error, teacher_faults, warn_if_it_cannot_stand
from tests.environments.legged.examination.test_verdict import A1, standing


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_only_a_robot_that_cannot_stand_is_warned_of(capsys, engine):
    for name in ("a1", "mini_cheetah", "servo8"):
        warn_if_it_cannot_stand(describe(load_robot(name), engine, walk, physics={"slope": 0.4}))
    assert capsys.readouterr().err == ""
    warn_if_it_cannot_stand(describe(A1, engine, walk, physics={"kp_scale": 0.05}))
    assert f"cannot stand in {engine}" in capsys.readouterr().err


def test_a_teacher_must_stay_up_and_beat_standing_still():
    task = replace(walk(A1), command=Command({"forward": (-1, 1), "left": (0, 0)}))
    assert still_speed_error(task.command) == pytest.approx(0.5)
    assert teacher_faults(task, {"fall_rate": 0.2, "speed_error": 0.3}) == []
    assert teacher_faults(task, {"fall_rate": 0.3, "speed_error": 0.4}) == [
        "its fall rate is 30%",
        "its speed error is 0.40 m/s, where standing still gives 0.50 m/s",
    ]
    assert teacher_faults(standing(A1), {"fall_rate": 0.0}) == []
