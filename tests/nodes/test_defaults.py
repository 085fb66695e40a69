"""What a plain call of a node comes to."""

import json

import pytest

from models.errors import InputError

PIPELINE = """
from dataclasses import replace
import nodes, nodes.training

def pipeline(robot: str = "a1", adr: bool | str = False, trained: bool = False):
    env = nodes.quadruped(robot, engine="mujoco", adr=adr, kp=None)
    return nodes.train_ppo(replace(nodes.simple_actor(env), env_steps=int(trained)), env)
"""


@pytest.fixture
def recorded(project, train_here, monkeypatch):
    """The arguments of `train_ppo`, which does not train."""
    project.write("plain.py", PIPELINE)
    monkeypatch.setattr("nodes.training.PPO", lambda *arguments: None)
    monkeypatch.setattr("nodes.training.drive", lambda context, *rest: setattr(context.record, "used_workers", True))

    def recorded(arguments=""):
        train_here(arguments, "plain.py")
        return json.loads((project.exp / "run.json").read_text())["nodes"][-1]["arguments"]

    return recorded


@pytest.mark.parametrize(
    ("biped", "arguments", "expected"),
    [
        (False, "", (2e-3, 0.95, 0.75, 0, 0)),
        (False, "--set adr=true --set trained=true", (3e-4, 0.97, 0.8, 0.2, 0.2)),
        (False, "--set adr=fixed --set trained=true --set train_ppo.gamma=0.5", (3e-4, 0.5, 0.8, 0.2, 0.3)),
        (True, "", (2e-3, 0.98, 0.9, 0, 0)),
        (True, "--set trained=true", (3e-4, 0.99, 0.9, 0, 0)),
    ],
)
def test_ppo_suits_the_robot_and_the_actor(recorded, example_robot, biped, arguments, expected):
    found = recorded(f"{arguments} --set robot={example_robot('humanoid') if biped else 'a1'}")
    names = ("learning_rate", "gamma", "gae_lambda", "adr_calm_prob", "adr_harsh_prob")
    assert tuple(found[name] for name in names) == expected
    assert found["env.robot.gait.follows_gains"] and found["env.rewards.track_speed"] == 2


def test_an_edit_to_a_built_in_task_is_a_change_of_the_users_code(recorded, monkeypatch):
    recorded()
    monkeypatch.setattr("runtime.pipeline.node.tasks_digest", lambda: "sha256:edited")
    with pytest.raises(InputError, match="environments/tasks has other content"):
        recorded()
    recorded("--from train_ppo")
    recorded()
