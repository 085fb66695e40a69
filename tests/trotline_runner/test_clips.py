"""The runner with a clip of 2 s, which takes 1 s more to come to a stand. Unarmed, it starts 2 s into a run."""

import json
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from environments.motions.load import load_clip
from environments.skills import imitate
from tests.environments.motions.made import FPS, as_csv, performed
from tests.trotline_runner.exports import Spy, exported, logged, states
from tests.trotline_runner.handmade import Puppet, walker
from tests.trotline_runner.test_getup import END, START, Armed
from trotline_runner.controls import Keyboard


def export_of(folder, loop, fps=FPS):
    clip, _ = load_clip(as_csv(folder), "a1", fps, loop=loop)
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


@pytest.mark.parametrize(("holds_until", "status", "last"), [(4.5, 1, 5.25), (99, 0, 9.0)])
def test_after_a_stop_the_space_bar_must_still_be_held_while_the_clip_plays(
    sway, run, monkeypatch, holds_until, status, last
):
    robot, keys = Armed(sway.model, lambda puppet, time: None), {0.5: "g", 4.0: "g", 4.5: "\n"}

    def typed(_):
        due = [time for time in keys if time < robot.clock.now]
        return keys.pop(due[0]) if due else " " * (robot.clock.now < holds_until)

    monkeypatch.setattr(Keyboard, "typed", typed)
    assert run(sway, robot, "policy")[0] == status and robot.times(stiff=True)[-1] == pytest.approx(last, abs=0.1)


def test_a_joint_that_stays_still_while_the_clip_moves_it_stops_the_run(run, tmp_path):
    class Jammed(Puppet):
        def write(self, target, kp, kd):
            knee = self.pos[2] + 1e-3 * (-1) ** len(self.writes)  # its encoder still works
            super().write(target, kp, kd)
            self.pos = np.where((np.arange(12) == 2) & (self.clock.now > 2.5), knee, target)

    export = export_of(tmp_path, True, 2 * FPS)
    assert run(export, Puppet(export.model), "policy --seconds 4")[0] == 0
    (tmp_path / "log.csv").unlink()
    status, output = run(export, Jammed(export.model), "policy --seconds 4")
    assert status == 1 and "FL_lower_joint no longer follows" in output


@pytest.mark.parametrize(
    ("rolled", "words", "status"), [(3, "", 0), (4.5, "", 1), (5.5, "", 1), (3, "--max-tilt 50", 1)]
)
def test_the_tilt_limit_follows_the_clip_and_then_the_walking_controller(
    a1, sway, run, tmp_path, rolled, words, status
):
    def roll(puppet, time):
        puppet.roll = 90 * (rolled < time < rolled + 0.2)

    folder = shutil.copytree(sway.folder, tmp_path / "steep")
    manifest = json.loads((folder / "manifest.json").read_text())
    assert set(manifest["motion_outline"]["max_tilts"]) < set(range(40, 52))
    manifest["motion_outline"]["max_tilts"][5:15] = [130] * 10
    manifest["motion_outline"]["max_tilts"][-1] = 130
    (folder / "manifest.json").write_text(json.dumps(manifest))
    then = walker(tmp_path / "walk", a1, control_dt=0.005).folder
    robot = Puppet(a1.model, roll)
    assert run(SimpleNamespace(folder=folder), robot, f"policy --then {then} --seconds 4 {words}")[0] == status
    assert status or robot.clock.now == pytest.approx(2 + 4 + 1.5 + 2, abs=0.1)
