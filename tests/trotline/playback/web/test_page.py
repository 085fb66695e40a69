"""The real commands and a real server, with a function in place of the loop and its visitors."""

import asyncio
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from environments.legged.build import describe
from environments.robots.load import load_robot
from environments.skills import change_gaits, climb_with_scan
from environments.tasks import walk
from models.actor import new_actor
from models.networks import Mlp
from runtime.storage import codec
from runtime.storage.policy_store import PolicyStore
from tests.environments.motions.made import as_csv, performed
from tests.paths import EXAMPLE_ROBOTS
from trotline.playback.web import readouts
from trotline.playback.web.ground import faces_around
from trotline.playback.web.markers import contacts


class Visitor:
    def __init__(self, page, advance):
        self.page, self.advance, self.shown = page, advance, advance.__self__

    def control(self, label):
        (handle,) = [each for each in self.page.gui._gui_input_handle_from_uuid.values() if each.label == label]
        return handle

    def set(self, label, value=True):
        self.control(label)._impl.value = value  # as viser does, with no word to the browser that set it
        for listener in self.control(label)._impl.update_cb:
            asyncio.run(listener(SimpleNamespace(client=self, target=SimpleNamespace(value=value))))
        self.wait(0.0)

    def wait(self, seconds):
        self.page.frame(self.advance, seconds)

    def told(self, label):
        """The last value that this visitor's browser was sent."""
        sent = self.page._server._websock_server._broadcast_buffer.message_from_id.values()
        own = [each for each in sent if getattr(each, "uuid", None) == self.control(label)._impl.uuid]
        return [each.updates["value"] for each in own if "value" in getattr(each, "updates", ())][-1]

    def reads(self):
        return "".join(each.content for each in self.page.gui._container_handle_from_uuid["root"]._children.values()
                       if hasattr(each, "content"))  # fmt: skip

    def node(self, name):
        return self.page.scene.get_handle_by_name(name)


@pytest.fixture
def visit(trotline, monkeypatch):
    pytest.importorskip("viser", reason="the `web` extra is not installed")

    def run(words, look):
        monkeypatch.setattr("trotline.playback.web.page.Page.run", lambda page, advance: look(Visitor(page, advance)))
        return trotline(f"{words} --web --port 0")

    return run


def test_names_stay_text():
    name = '<img src=x onerror="alert(1)">'
    for html in (readouts.heading(name, [name]), readouts.bars(name, {name: 1.0}, 1), readouts.table("", [name], [])):
        assert "<img" not in html and "&lt;img" in html


def test_sliders_change_the_physics_and_a_slope_tilts_the_scene(visit, robot_run):
    def look(visitor):
        playback = visitor.shown.playback
        visitor.set("friction", 99.0)
        visitor.set("friction", float("nan"))
        visitor.set("slope, rad", 0.2)
        visitor.set("roughness, m", 0.05)
        visitor.wait(0.1)
        assert playback.simulator.physics["friction"] == 2.0 and playback.steps in (4, 5)
        world, terrain = visitor.node("/world"), playback.simulator.terrain
        turn = Rotation.from_quat(world.wxyz, scalar_first=True)
        assert turn.apply(terrain.down[0]) == pytest.approx([0, 0, -1], abs=1e-6)
        assert np.linalg.norm(world.position + turn.apply(visitor.node("/world/visual/0").position)) < 0.2
        ground = visitor.node("/world/ground/0").vertices
        assert ground[:, 2] == pytest.approx(terrain.height(ground[None])[0], abs=1e-5) and np.ptp(ground[:, 2]) > 0.04
        steps = playback.steps
        visitor.set("Pause")
        visitor.wait(1.0)
        assert playback.steps == steps

    assert "showing collision shapes" in visit("play exp", look)


def test_the_newest_policy_is_followed_until_another_is_chosen(visit, robot_run, robot_env):
    store = PolicyStore(robot_run.experiment)

    def look(visitor):
        live, first = visitor.shown, visitor.shown.playback.actor.sha256()
        newer = store_another(robot_run, robot_env, 8)
        live.look_at_store()
        assert live.playback.actor.sha256() == newer
        visitor.set("Policy", "train_ppo:7")
        store_another(robot_run, robot_env, 9)
        live.look_at_store()
        assert live.playback.actor.sha256() == first
        assert visitor.control("Policy").options == ("the newest", "train_ppo:9", "train_ppo:8", "train_ppo:7")

        store.file(store.policies()[1]).unlink()
        visitor.set("Policy", "train_ppo:8")
        assert live.playback.actor.sha256() == first and visitor.control("Policy").value == "train_ppo:7"

        visitor.set("forward, m/s", 0.25)
        visitor.set("payload, kg", 1.0)
        visitor.set("Policy", "the newest")
        other = replace(robot_env, engine="pybullet")
        codec.save(robot_run.policy("fine_tune", other).experiment.environment("fine_tune"), other)
        live.look_at_store()
        assert "pybullet" in live.playback.name and live.playback.command[0] == 0.25
        assert visitor.control("payload, kg").value == 1.0

    visit("play exp", look)


def store_another(run, env, update):
    actor = new_actor(env.spaces, Mlp((4,)), env.spaces.groups, np.random.default_rng(update), -1.0)
    PolicyStore(run.experiment).add("train_ppo", update, 100 * update, None, 0.0, actor)
    return actor.sha256()


def test_a_chosen_policy_keeps_its_name_when_pruned_and_is_replaced_when_redone(visit, robot_run, robot_env):
    def look(visitor):
        live, store = visitor.shown, PolicyStore(robot_run.experiment)
        first, newer = live.playback.actor.sha256(), store_another(robot_run, robot_env, 8)
        store.keep_only("train_ppo", {store.policies()[-1]})
        live.look_at_store()
        live.look_at_store()
        assert visitor.control("Policy").value == "train_ppo:7" and live.playback.actor.sha256() == first
        assert visitor.reads().count("deleted") == 1
        redone = store_another(robot_run, robot_env, 7)
        live.look_at_store()
        assert live.playback.actor.sha256() == redone and "deleted" not in visitor.reads()
        visitor.set("Policy", "the newest")
        assert live.playback.actor.sha256() == newer

    visit("play exp:7", look)


def test_falls_are_counted_for_each_policy(visit, robot_run, robot_env):
    def look(visitor):
        live = visitor.shown
        visitor.wait(0.9)
        visitor.set("Policy", "train_ppo:7")  # the same one
        assert live.playback.endings == 1
        store_another(robot_run, robot_env, 8)
        visitor.set("Policy", "the newest")
        live.look_at_store()
        assert live.playback.endings == 0 and "0.0 s, falls: 0" in visitor.reads()

    visit("play exp --set motor_strength=0", look)


def test_a_return_and_a_paused_picture_are_the_new_policys_own(visit, lamp_run):
    def look(visitor):
        visitor.wait(1.3)
        visitor.set("Pause")
        assert visitor.shown.playback.status() == "episode 2   return 2.0"
        store_another(lamp_run, codec.load(lamp_run.experiment.models("gym_env") / "result.npz"), 8)
        visitor.shown.look_at_store()
        visitor.wait(0.0)
        assert visitor.shown.playback.status() == "episode 1   return 0.0" and not visitor.node("/picture").image.any()

    visit("play lamp", look)


def test_the_newest_policy_is_taken_up_where_its_task_lacks_the_trial(visit, folder, robot_env):
    env = describe(load_robot("a1"), "mujoco", climb_with_scan)
    run = folder("exp").node("quadruped", env).policy("train_ppo", env)

    def look(visitor):
        codec.save(run.policy("on_the_flat", robot_env).experiment.environment("on_the_flat"), robot_env)
        visitor.shown.look_at_store()
        assert "exp:on_the_flat:7" in visitor.reads() and "Cannot" not in visitor.reads()

    visit("play exp --trial stairs_up", look)


@pytest.mark.parametrize("name", ["hexapod", "humanoid", "wheeled"])
def test_any_body_plan_is_shown_with_the_forces_under_its_feet(visit, folder, name):
    source = str(EXAMPLE_ROBOTS / f"{name}.urdf.xacro")
    env = describe(load_robot(source), "mujoco", walk)
    folder("exp").node("quadruped", env, robot=source).policy("train_ppo", env)

    def look(visitor):
        visitor.wait(0.2)
        points, forces = contacts(visitor.shown.playback.simulator)
        assert 0.3 < forces[:, 2].sum() < 3 and points[forces[:, 2] > 0.01, 2] == pytest.approx(0, abs=0.02)

    assert "collision shapes" not in visit("play exp", look)


def test_a_trial_brings_its_stairs_and_the_scan_is_drawn(visit, folder):
    env = describe(load_robot("a1"), "mujoco", climb_with_scan)
    folder("exp").node("quadruped", env).policy("train_ppo", env)

    def look(visitor):
        visitor.set("Trial", "stairs_up")
        playback = visitor.shown.playback
        corners, kinds = faces_around(playback.simulator.terrain, playback.motion.position[0], 3.0)
        tops = corners[kinds < 2].mean(axis=1)
        assert tops[:, 2] == pytest.approx(playback.simulator.terrain.grid.height(tops)) and (kinds == 2).any()
        dots = visitor.node("/world/markers/scan").batched_positions + visitor.node("/world/markers").position
        assert dots == pytest.approx(playback.scan(), abs=1e-4)

    visit("play exp", look)


def test_a_preset_sets_the_command_and_stop_resets_its_sliders(visit, folder):
    env = describe(load_robot("a1"), "mujoco", change_gaits)
    folder("exp").node("quadruped", env).policy("train_ppo", env)

    def look(visitor):
        visitor.set("preset", "bound")
        assert visitor.shown.playback.preset == "bound"
        visitor.set("Stop")
        assert visitor.control("forward, m/s").value == 0 == visitor.shown.playback.command[0]

    visit("play exp --command " + " ".join(["0.2"] * len(env.task(env.robot).command.ranges)), look)


def test_a_gymnasium_environment_shows_its_own_picture(visit, lamp_run):
    def look(visitor):
        visitor.wait(0.5)
        assert (visitor.node("/picture").image == 100).all()

    visit("play lamp", look)


@pytest.mark.parametrize("options", ["--fixed-base", "--out sim.csv"])
def test_the_ghost_has_the_logs_angles_at_the_sliders_time(visit, tmp_path, monkeypatch, options):
    """The log's first hip turns steadily, and its commands keep the replay's still."""
    monkeypatch.chdir(tmp_path)
    robot, time = load_robot("a1"), 0.02 * np.arange(60)
    targets = np.tile(robot.default_pose, (len(time), 1)) + 0.1 * np.sin(5 * time)[:, None] * (np.arange(12) > 0)
    angles = targets + 0.5 * time[:, None] * np.eye(12)[0]
    names = ["time", *(f"{joint}.{part}" for part in ("target", "pos") for joint in robot.joint_names)]
    np.savetxt("run.csv", np.column_stack([time, targets, angles]), delimiter=",", header=",".join(names), comments="")

    def look(visitor):
        visitor.wait(0.2)  # this time may reach the browser after the click
        visitor.set("time, s", 0.8)
        visitor.wait(0.5)
        assert visitor.told("time, s") == 0.8 and "At 0.800 s" in visitor.shown._bars.content
        ghost, replay = (2 * np.arcsin(visitor.node(f"/world/{figure}/1").wxyz[1]) for figure in range(2))
        assert ghost == pytest.approx(robot.default_pose[0] + 0.4, abs=0.005) and replay < ghost - 0.1
        visitor.set("Play")
        visitor.wait(0.1)
        assert visitor.control("time, s").value == pytest.approx(0.9)

    assert "The error is" in visit(f"replay run.csv --robot a1 --engine mujoco {options}", look)
    assert (tmp_path / "sim.csv").exists() == ("--out" in options)


def test_the_measured_speed_follows_the_slider(visit, folder):
    """It is on wheels, which the controller turns at the commanded speed even under an untrained policy."""
    env = describe(load_robot(str(EXAMPLE_ROBOTS / "wheeled.urdf.xacro")), "mujoco", walk)
    folder("exp").node("quadruped", env).policy("train_ppo", env)

    def look(visitor):
        for speed in (visitor.control("forward, m/s").max, 0.0):
            visitor.set("forward, m/s", speed)
            visitor.wait(3.0)
            (controls := visitor.shown._controls).refresh()
            measured = float(re.findall(r"[-+]\d\.\d\d", controls._speeds.content)[1])
            assert measured == pytest.approx(speed, rel=0.15, abs=0.05)

    visit("play exp", look)


def test_a_clip_is_shown_at_the_sliders_time(visit, tmp_path):
    def look(visitor):
        visitor.set("time, s", 0.5)
        assert Rotation.from_quat(visitor.node("/world/robot/0").wxyz, scalar_first=True).as_matrix() == pytest.approx(
            performed().rotation[25], abs=1e-5
        )
        assert "quaternions with w last" in visitor.reads()

    visit(f"motion {as_csv(tmp_path)} --robot a1 --fps 50", look)
