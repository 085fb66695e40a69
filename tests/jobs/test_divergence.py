"""No setting, and no divergence, leaves a run that cannot go on."""

import json
import signal

import pytest

pytestmark = pytest.mark.usefixtures("without_xla")

# The toy diverges where its rate is over 0.3, or once it has made `steep_from` updates at over 0.005.
FRAGILE = """
import os
from models.errors import NonFiniteError

def updates(self, updates=Drifter.updates):
    for progress in updates(self):
        is_steep = self.epoch >= int(os.environ.get("STEEP_FROM", 10**9))
        if progress.scalars["rate"] > (0.005 if is_steep else 0.3):
            raise NonFiniteError("an update diverged, and was thrown away.")
        yield progress

Drifter.updates = updates
"""


def live_changes(project):
    return json.loads((project.exp / "run.json").read_text())["nodes"][2]["live_changes"]


def test_a_huge_value_is_refused_and_a_change_that_diverges_is_undone(project):
    project.append("toy.py", FRAGILE)
    job = project.start_endless(n=3)
    assert "float32" in project.trotline("set exp rewards.bonus=-1e39").finish(2).output
    project.trotline("set exp learning_rate=0.2").finish()
    project.trotline("set exp learning_rate=0.5").finish()
    job.until(lambda: "is undone: learning_rate 0.5" in job.output and "resuming" in job.output)
    steps = project.node()["env_steps"]
    job.until(lambda: project.node()["env_steps"] > steps + 48)
    job.process.send_signal(signal.SIGTERM)
    job.finish()
    assert [change["settings"] for change in live_changes(project)] == [{"learning_rate": 0.2}]
    assert project.node()["metrics"]["rate"] == 0.2


def test_after_a_divergence_a_lower_rate_goes_on_from_the_checkpoint_and_a_higher_one_does_not(project):
    project.append("toy.py", FRAGILE)
    options = {"environment": {"STEEP_FROM": "10"}}
    assert "lower --set train.learning_rate" in project.train("--checkpoint-interval 1e-9", 1, **options).output
    assert "--from train" in project.train("--set train.learning_rate=0.02", 2, **options).output
    assert "resuming at 144 steps" in project.train("--set train.learning_rate=0.001", **options).output
    assert [rate for _, rate in project.curve("rate")] == pytest.approx([0.01] * 9 + [0.001] * 11)
    assert "already finished" in project.train("--set train.learning_rate=0.001").output
    assert "--from train" in project.train("--set train.learning_rate=0.0001", 2).output


@pytest.mark.long
def test_ppo_on_two_learners_undoes_a_change_too(project):
    """The weight of 1e18 is allowed, and an entropy that a file scales by 1e30 is then beyond float32."""
    project.write(
        "wild.py",
        """
import nodes, ppo.settings

ppo.settings.linear_schedule = lambda first, last, progress: first * 1e30 if first > 1 else first

def pipeline():
    env = nodes.gym_env("toy_env:Toy-v0")
    nodes.train_ppo(nodes.simple_actor(env, hidden=(4,)), env, epoch_nb=10**6, rollout_len=8, critic_hidden=(4,))
""",
    )
    job = project.start("--learners 2", pipeline="wild.py", n=4)
    job.until(lambda: " left" in job.output)
    project.trotline("set exp entropy=1e18").finish()
    job.until(lambda: " left" in job.output.partition("is undone")[2])
    job.process.send_signal(signal.SIGTERM)
    job.finish()
    assert live_changes(project) == [] and project.summary()["state"] == "stopped"


def test_a_bad_change_is_undone_from_under_a_harmless_one_and_when_a_worker_meets_it(project):
    project.append("toy.py", OVERFLOWING)
    job = project.start_endless(n=3)
    project.trotline("set exp rewards.bonus=1e9").finish()
    project.trotline("set exp learning_rate=0.02").finish()
    project.write("overflow", "")
    assert "is undone: learning_rate" in job.finish(1).output
    assert "is undone: rewards.bonus" in project.train("--set endless=true", 1).output
    job = project.start_endless()
    job.process.send_signal(signal.SIGTERM)
    job.finish()
    assert live_changes(project) == []


OVERFLOWING = """
import os
from runtime.learning import live_settings

live_settings.PROBATION = 10**9  # however many updates pass between the test's commands

def step(self, actions, step=BonusShard.step):
    made = step(self, actions)
    return replace(made, reward=made.reward * (1e35 if self.bonus and os.path.exists("overflow") else 1))

BonusShard.step = step
"""
