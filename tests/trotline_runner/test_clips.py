"""The runner with a clip of 2 s, which takes 1 s more to come to a stand. Unarmed, it starts 2 s into a run."""

from functools import partial

import numpy as np
import pytest

from environments.motions.load import load_clip
from environments.skills import imitate
from tests.environments.motions.made import FPS, as_csv, performed
from tests.trotline_runner.exports import Spy, exported, logged, states
from tests.trotline_runner.handmade import Puppet, walker
from tests.trotline_runner.test_getup import END, START, Armed


def export_of(folder, loop):
    clip, _ = load_clip(as_csv(folder), "a1", FPS, loop=loop)
    return exported(folder / "export", "a1", partial(imitate, clip=clip))


@pytest.fixture(scope="module")
def sway(tmp_path_factory):
    return export_of(tmp_path_factory.mktemp("sway"), False)


def test_it_moves_to_the_first_pose_plays_the_clip_and_stands(sway, run, tmp_path):
    status, output = run(sway, robot := Spy(sway.model, hanging=False), "policy --seconds 4")
    assert (status, states(output)) == (0, [*START, "lying down", *END])
    angles = logged(tmp_path, ".pos")
    assert robot.sent[99] == pytest.approx(performed().joint_pos[0], abs=0.01) and len(angles) == 200
    assert np.abs(angles[:101] - performed().joint_pos).mean() < 0.08  # the actor is untrained
    assert np.ptp(angles[:100], axis=0).max() > 0.3 > 5 * np.ptp(angles[175:], axis=0).max()


@pytest.mark.parametrize(("loop", "seconds", "steps"), [(False, 1, 150), (True, 1, 100), (True, 2.5, 200)])
def test_a_stop_lets_the_clip_or_the_loop_come_to_its_end(run, tmp_path, loop, seconds, steps):
    export = export_of(tmp_path, loop)
    status, output = run(export, Puppet(export.model), f"policy --seconds {seconds}")
    assert status == 0 and len(logged(tmp_path, "time")) == steps
    assert f"The clip ends first, in {steps / 50 - seconds:.1f} s" in output


def test_an_armed_robot_waits_in_the_first_pose_until_it_is_told(sway, run, tmp_path):
    def operate(puppet, time):
        puppet.remote.held = True
        puppet.remote.button("arm", 0.5 < time < 0.6 or time > 6)

    status, _ = run(sway, robot := Armed(sway.model, operate), "policy --seconds 3")
    waiting = [target for time, target, _ in robot.writes if 3 < time < 6]
    assert status == 0 and np.ptp(waiting, axis=0).max() == 0 and len(waiting) > 140
    assert next(time for time, target, _ in robot.writes if time > 3 and (target != waiting[0]).any()) < 6.1


def test_a_walking_controller_takes_over_at_the_end(a1, sway, run, tmp_path):
    then = walker(tmp_path / "walk", a1).folder
    status, output = run(sway, Puppet(a1.model), f"policy --seconds 4 --then {then} --command 0.5 0 0")
    targets = logged(tmp_path, ".target")
    assert status == 0 and "takes over" in output and len(targets) == 200 + 75
    assert np.abs(targets[149] - a1.model.default_pose).max() > 1e-3
    assert targets[150:] == pytest.approx(np.tile(a1.model.default_pose, (125, 1)), abs=1e-5)


def test_only_a_walking_controller_of_the_same_robot_may_follow_a_clip(a1, servo8, sway, run):
    for first, then, said in ((a1, a1, "--then takes"), (sway, sway, "--then takes"), (sway, servo8, "differ in")):
        status, output = run(first, Puppet(a1.model), f"policy --then {then.folder}")
        assert status == 2 and said in output
