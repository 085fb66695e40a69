"""The results folders of each release go on working."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from environments import skills
from environments.tasks import Command, Reward, Trot, terms, walking
from models.backends.ops import NUMPY
from models.errors import InputError
from runtime.storage import codec
from runtime.storage.policy_lookup import read_actor
from tests.release.folders import FIRST, SECOND, command_of, unpack
from tests.release.make_fixtures import actions_of, deployed
from trotline import cli
from trotline.playback.load import read_trained
from trotline.report import clip

pytestmark = pytest.mark.usefixtures("without_xla")

# With the steps that the node which each stopped in was to take.
STOPPED = {
    (FIRST, "walk"): 256,
    (FIRST, "robust"): 224,
    (FIRST, "sim2real"): 384,
    (FIRST, "sac"): 256,
    (FIRST, "league"): 320,
    (SECOND, "robust"): 256,
    (SECOND, "sim2real"): 480,
    (SECOND, "gaits"): 256,
    (SECOND, "own"): 256,
}
UNEXAMINED = " --set export.episodes=0"  # the verdict has tests of its own


@pytest.fixture
def released(project, users_modules):
    def released(release, name):
        unpack(release, project.folder)
        return project.exp.with_name(name)

    return released


def results_in(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("models/*/result.npz")}


def record_of(folder, node):
    return next(each for each in json.loads((folder / "run.json").read_text())["nodes"] if each["name"] == node)


@pytest.mark.parametrize(("release", "name"), STOPPED)
def test_it_skips_its_finished_nodes_resumes_and_exports(project, released, train_here, capsys, release, name):
    command = command_of(folder := released(release, name))
    if (release, name) == (FIRST, "robust"):  # in nodes that it had not reached: a long sequence is slow to trace
        command["arguments"] += " --set distill.sequence_len=2 --set fine_tune.sequence_len=2"
    finished, stopped = results_in(folder), project.summary(name)["nodes"][-1]
    settings = record_of(folder, stopped["name"])["arguments"]
    train_here(**command | {"arguments": command["arguments"] + UNEXAMINED})

    assert finished.items() < results_in(folder).items() and not (folder / "replaced").exists()
    output = capsys.readouterr().out
    assert f"{stopped['name']}: resuming at {stopped['env_steps']} steps" in output and "filled anew" not in output
    trained = project.node(stopped["name"], name)
    assert trained["env_steps"] == STOPPED[release, name] and trained["weights_sha256"] != stopped["weights_sha256"]
    assert record_of(folder, stopped["name"])["arguments"] == settings | (
        {} if name == "sac" else {"optimiser": "adam"}
    )
    last = [node for node in project.summary(name)["nodes"] if node["weights_sha256"]][-1]
    assert json.loads((folder / "export/manifest.json").read_text())["weights_sha256"] == last["weights_sha256"]
    assert (folder / "export/policy.onnx").stat().st_size and (folder / "export/policy.tflite").stat().st_size

    stored = results_in(folder)  # which two versions have now written
    train_here(**command | {"arguments": command["arguments"] + UNEXAMINED})
    assert results_in(folder) == stored


@pytest.mark.parametrize(("release", "name"), [*STOPPED, (SECOND, "walk")])
def test_it_plays_and_reports(project, released, release, name, monkeypatch):
    folder, trust = released(release, name), ["--trust"] * (name == "own")
    monkeypatch.setattr(clip, "clip_of", clip._play)  # in this process, and briefly
    monkeypatch.setattr(clip, "_LONGEST", 0.2)
    monkeypatch.setattr(clip, "_MOST_WORK", np.inf)  # it counts from the start of the process
    monkeypatch.setattr(clip.signal, "alarm", lambda seconds: 0)  # which would end this process later
    assert cli.main(["play", name, "--video", "clip.gif", "--seconds", "0.1", "--size", "64x64", *trust]) == 0
    with Image.open("clip.gif") as gif:
        assert np.asarray(gif.convert("L")).std() > 0
    assert cli.main(["report", name, *trust]) == 0
    page = (folder / "report.html").read_text()
    assert project.summary(name)["nodes"][-1]["name"] in page and "data:image/webp" in page


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_every_stored_file_opens_and_every_actor_acts_as_it_did(tmp_path, release):
    expected = unpack(release, tmp_path)["actions"]
    shutil.rmtree(tmp_path / "results/own", ignore_errors=True)  # which needs its user's code
    files = [file for file in tmp_path.glob("results/**/models/*/*.npz") if file.name != "test_vectors.npz"]
    assert len([codec.load(file) for file in files]) > 40
    for file in expected.keys() - {name for name in expected if "/own/" in name}:
        np.testing.assert_allclose(actions_of(read_actor(tmp_path / file), NUMPY), expected[file], rtol=1e-4, atol=1e-6)


def test_an_edit_to_the_built_in_tasks_changes_nothing_that_an_old_environment_exports(tmp_path, monkeypatch):
    def edited(maker):
        def task(robot):
            made = maker(robot)
            return replace(made, controller=Trot(frequency=1.0), command=Command({"up": (0, 9)}), control_rate=10.0)

        task.__module__, task.__name__, task.__qualname__ = maker.__module__, maker.__name__, maker.__name__
        return task

    makers = [skills.climb, skills.climb_with_scan, skills.sprint, skills.change_gaits, skills.get_up, walking.walk]
    for maker in makers:
        monkeypatch.setattr(f"{maker.__module__}.{maker.__name__}", edited(maker))
    expected = unpack(SECOND, tmp_path)["deployed"]
    assert len(expected) == 7
    for file, before in expected.items():
        codec.save(tmp_path / "again.npz", codec.load(tmp_path / file))
        for each in (file, "again.npz"):  # in both formats
            now = deployed(codec.load(tmp_path / each), NUMPY)
            np.testing.assert_allclose(now["targets"], before["targets"], atol=1e-6, err_msg=file)
            assert now["manifest"] == before["manifest"]


def test_an_old_environment_observes_and_pays_as_it_did_when_its_task_has_grown(released):
    env = read_trained("walk", released(SECOND, "walk").parent).env

    def grown(robot):
        task = walking.walk(robot)
        rewards = task.rewards | {"bonus": Reward(terms.alive, 100.0)}
        return replace(task, observations={"new": terms.trunk_height} | task.observations, rewards=rewards)

    steps = []
    for each in (env, replace(env, task=grown)):
        shard = replace(each, engine="mujoco").build(2, np.random.default_rng(0), True, lambda: None)
        shard.reset(np.arange(2))
        steps.append(shard.step(np.zeros((2, 12), np.float32)))
    assert np.array_equal(*(step.observation for step in steps)) and np.array_equal(*(step.reward for step in steps))
    assert "racing" not in steps[0].terms  # which `walk` had not at that budget


def test_an_old_soft_robot_keeps_the_bounds_on_its_targets(released):
    trained = read_trained("robust", released(SECOND, "robust").parent)
    policy, manifest = trained.env.deployment(trained.actor)
    knee = pytest.approx([-2.70, -0.51], abs=0.01)
    assert manifest["target_range"][2] == knee and [policy.controller.lower[2], policy.controller.upper[2]] == knee


def test_an_old_actor_is_not_exported_with_another_gait(project, released, train_here):
    released(SECOND, "walk")
    lines = ["import nodes", "from mine import strut", "def pipeline():", "    actor = nodes.load_actor('walk')"]
    project.write("again.py", "\n".join([*lines, "    nodes.export(actor, nodes.quadruped(task=strut))"]))
    with pytest.raises(InputError, match=r"trained with a Trot of 2\.5 Hz.* has a Trot of 1\.5 Hz"):
        train_here(pipeline="again.py")


def test_a_finished_run_runs_nothing_but_notices_a_changed_command_and_can_be_extended(project, released, train_here):
    command = command_of(folder := released(SECOND, "walk"))
    before, stored = project.summary("walk"), results_in(folder)

    def train(more):
        return train_here(**command | {"arguments": f"{command['arguments']} {more}"})

    (folder / "export/policy.onnx").unlink()
    assert train("") == before["result"] and project.summary("walk")["verdict"] == before["verdict"]
    assert (folder / "export/policy.onnx").exists()
    for more, cause in {
        "--seed 1": "--seed was 0, and is now 1",
        "--set train_ppo.gamma=0.5": "gamma was 0.95, and is now 0.5",
        "--set kp=20": "kp was unset, and is now 20",
        "--set steps=128": "steps was 256, and is now 128",
    }.items():
        with pytest.raises(InputError, match=cause):
            train(more)
    assert results_in(folder) == stored

    train(f"--set steps=320 {UNEXAMINED}")
    assert project.node("train_ppo", "walk")["env_steps"] == 320
    assert record_of(folder, "train_ppo")["arguments"]["critic_activation"] == "tanh"
    train(f"--set steps=320 {UNEXAMINED} --from train_ppo")
    assert record_of(folder, "train_ppo")["arguments"]["critic_activation"] == "elu"


def test_an_interrupted_node_goes_on_with_its_recorded_settings(project, released, train_here, monkeypatch):
    command = command_of(released(FIRST, "sim2real"))

    def stop(context, actor, env, settings):
        raise SystemExit((env.engine, settings.gamma, settings.gae_lambda, settings.minibatch_size, settings.optimiser))

    monkeypatch.setattr("nodes.training.PPO", stop)
    with pytest.raises(SystemExit, match=r"'pybullet', 0\.98, 0\.85, 512, 'adam'"):
        train_here(**command)


def test_a_sweep_has_nothing_to_do_and_keeps_its_table(project, released):
    folder = released(SECOND, "swept")
    table, stored = (folder / "table.csv").read_text(), json.loads((folder / "sweep.json").read_text())
    settings = " ".join(f"--set {key}={value}" for key, value in stored["fixed"].items())
    words = f"sweep swept --pipeline gym --seeds 1 --vary train_ppo.gamma=0.9,0.99 {settings}"
    assert "0 of 2 runs to do" in project.trotline(words).finish().output
    assert (folder / "table.csv").read_text() == table
