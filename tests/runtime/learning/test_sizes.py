"""Unset batch sizes follow the engine and the budget."""

import json
from dataclasses import replace

import pytest

from environments.legged.build import describe
from environments.robots.load import load_robot
from environments.tasks import walk
from pipelines.robust import fine_tuning
from runtime.learning import sizes
from runtime.workers.rollouts import BatchShape
from runtime.workers.update import Plan


@pytest.mark.parametrize(
    ("adr", "steps", "workers", "expected"),
    [
        (False, 3_000_000, 2, (2, 1024, 8, 2, 4096)),
        (True, 1_000_000, 2, (2, 128, 16, 2, 512)),
        (True, 5_000_000, 1, (2, 1024, 16, 1, 4096)),
        (True, 5_000_000, 6, (6, 352, 16, 1, 4224)),
        (True, 5_000_000, 32, (32, 128, 16, 1, 8192)),
        (True, 5_000_000, 254, (65, 64, 16, 1, 8320)),
        (True, 40_000_000, 2, (2, 1024, 16, 1, 4096)),
        (True, 40_000_000, 32, (32, 512, 16, 1, 32768)),
        (True, 20_000_000, 254, (254, 64, 16, 1, 32512)),
    ],
)
def test_the_table_of_the_manual(adr, steps, workers, expected):
    env = describe(load_robot("a1"), "compiled", walk, adr=adr)
    shards, size = sizes.default_shards(env, workers, steps)
    rest = (
        sizes.rollout_len(env, shards * size, steps),
        sizes.passes(env, steps),
        sizes.minibatch_size(env, shards * size),
    )
    assert (shards, size, *rest) == expected
    assert sizes.default_shards(replace(env, engine="pybullet"), 62, steps) == (62, 32)


@pytest.mark.parametrize("shards", [2, 11, 17, 22, 64])
def test_a_pass_uses_nearly_every_sequence_once_however_many_shards_there_are(shards):
    plan = Plan(None, BatchShape(shards, 32, 16, 16), 1, 1, 512, frozenset(), 0, "node")
    chosen = plan.minibatches(0, [0]).ravel()
    assert len(set(chosen)) == len(chosen) >= 30


# A built-in pipeline whose first training stores an empty checkpoint and stops, once its sizes are chosen.
STOPPING = """
import nodes.training
from runtime.storage.checkpoints import Checkpoints
from runtime.failures import Interrupted
from trotline import train

def drive(context, learner, env, settings):
    print(f"{learner.epochs} updates of {learner.actor.network}, horizon {settings.gamma} {settings.gae_lambda}")
    Checkpoints(context.run.experiment.models(context.name)).save({})
    raise Interrupted

nodes.training.drive = drive
train.main()
"""


def begin(project, arguments):
    project.write("start_training.py", STOPPING)
    return project.spawn(project.python, "./start_training.py", *arguments.split()).finish().output


@pytest.mark.parametrize("pipeline", ["walk", "robust", "sim2real"])
def test_a_small_run_can_be_extended_to_the_default_budget_and_keeps_its_sizes(project, pipeline):
    begin(project, f"exp --pipeline {pipeline} --set steps=1000000")
    assert "train_ppo: extending" in begin(project, f"exp --pipeline {pipeline}")
    assert json.loads((project.exp / "run.json").read_text())["nodes"][-1]["choices"]["rollout_per_epoch"] <= 512


def test_a_nodes_own_settings_choose_the_recipe_the_budget_and_the_sizes(project):
    output = begin(project, "a --pipeline robust --set train_ppo.steps=900000 --set distill.steps=5000")
    assert f"{900_000 // 4096} updates of Encoded(encoder=Privileged" in output
    output = begin(project, "b --pipeline walk --set quadruped.engine=mujoco")
    assert f"{1_000_000 // 4096} updates of Mlp(hidden=(64, 64)" in output


def test_a_biped_gets_a_teacher_and_three_times_the_steps(project, example_robot):
    output = begin(project, f"exp --pipeline robust --set robot={example_robot('humanoid')}")
    assert f"{36_000_000 * 27 // 100 // 32768} updates of Encoded(encoder=Privileged" in output
    assert "horizon 0.98 0.9" in output


def test_a_biped_is_fine_tuned_with_a_longer_horizon(example_robot):
    biped, dog = (describe(load_robot(each), "compiled", walk) for each in (example_robot("humanoid"), "a1"))
    assert [fine_tuning(each)["gamma"] for each in (biped, dog)] == [0.99, 0.97]
