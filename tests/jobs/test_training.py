"""Jobs that train with the real PPO. Each costs an import of TensorFlow, so each checks several things."""

import json
import re

import pytest

from runtime.storage import codec

SMALL = (
    "--set steps=2048 --set train_ppo.rollout_per_epoch=24 --set train_ppo.rollout_len=16 "
    "--set train_ppo.eval_interval=2 --set train_ppo.eval_episodes=2 --set evaluate.episodes=12"
)


def test_the_weights_do_not_depend_on_the_number_of_ranks(project):
    """Three shards: on one worker as a thread or as a rank, and on four, of which one has none."""
    outcomes = set()
    for n in (None, 2, 3, 6):
        options = {"environment": project.optimised, "cold": n == 3}  # a new interpreter has another hash seed too
        output = project.train(SMALL, pipeline="gym", n=n, name=f"n{n}", **options).output
        said = r"(train_ppo|export|evaluate|time, \w+|bottleneck|result|finished): "
        assert all(re.match(said, line) for line in output.splitlines())
        mean_return = project.summary(f"n{n}")["result"]["mean_return"]
        outcomes.add((project.node("train_ppo", f"n{n}")["weights_sha256"], mean_return))
    assert len(outcomes) == 1


def test_every_way_of_collecting_trains_and_only_the_workers_load_tensorflow(project):
    project.write(
        "ways.py",
        """
import sys
import nodes

def has_tensorflow(_):
    return "tensorflow" in sys.modules

@nodes.node
def ask():
    return {"trainer": has_tensorflow(0), "workers": nodes.context().map(has_tensorflow, range(2))}

def pipeline():
    env = nodes.gym_env("toy_env:Toy-v0")
    actor = nodes.simple_actor(env, hidden=(4,))
    for way in ("sequential", "pipelined"):
        actor = nodes.train_ppo(actor, env, name=way, collection=way, epoch_nb=4, rollout_len=4, critic_hidden=(4,))
    return ask()
""",
    )
    project.train(pipeline="ways.py", n=4, cold=True)
    assert project.summary()["result"] == {"trainer": False, "workers": [True, True]}
    for rank in project.summary()["ranks"]:
        assert (rank["seconds"].get("update", 0) > 0) == (rank["role"] == "worker")
    assert project.node("pipelined")["env_steps"] == 4 * 16 * 4


EXTENDED = """
import nodes

def pipeline(updates: int):
    env = nodes.gym_env("toy_env:Toy-v0")
    sizes = {"rollout_len": 8, "train_step_per_epoch": 3, "minibatch_size": 64, "critic_hidden": (4,)}
    schedule = {"schedule": "linear", "learning_rate": 0.01, "final_rate_share": 0.2}
    nodes.train_ppo(nodes.simple_actor(env, hidden=(4,)), env, epoch_nb=updates, eval_interval=0, **sizes | schedule)
"""


@pytest.mark.usefixtures("without_xla")
def test_an_extended_run_keeps_its_optimiser_and_its_batch_on_other_ranks_and_stretches_its_schedule(project):
    project.write("extended.py", EXTENDED)
    project.train("--set updates=4", pipeline="extended.py")
    output = project.train("--set updates=8", pipeline="extended.py", n=5).output
    assert "resuming at 512 steps" in output and "16 environments x 8 steps, on 3 workers" in output

    saved = codec.load(max((project.exp / "models/train_ppo").glob("checkpoint-*.npz")))["learner"]
    _, _, adam_steps = saved["adam"]
    assert adam_steps == 8 * 3 * 2  # updates, passes, minibatches. A new optimiser would have made half as many
    assert saved["actor"].normalizer.count == 8 * 128
    rates = [rate for _, rate in project.curve("ppo/learning_rate", "train_ppo")]
    assert rates == pytest.approx([0.010, 0.008, 0.006, 0.004, 0.006, 0.005, 0.004, 0.003])


@pytest.mark.usefixtures("without_xla")
def test_the_example_trains_and_exports_its_own_task_and_runs_its_own_node(project):
    example = project.repository / "examples/trunk_height.py"
    settings = "--set steps=1024 --set train_ppo.eval_interval=0 --set evaluate.episodes=2"
    output = project.train(settings, pipeline=example, n=4).output

    assert [line for line in output.splitlines() if not re.match(r"(time, )?\w+: ", line)] == []
    assert "pybullet" not in output.lower()
    assert json.loads((project.exp / "export/manifest.json").read_text())["command_names"] == ["height"]
    assert (project.exp / "export/policy.onnx").exists()
    result = project.summary()["result"]
    assert 0 < result["height_error"] < 0.3 and 0 < result["random_reward"] < result["still_reward"]
    assert len(project.curve("reward", "baselines")) == 8


@pytest.mark.long
def test_the_quick_example_learns_to_walk(project, train_here):
    result = train_here("--set evaluate.episodes=32", pipeline=str(project.repository / "examples/quick_walk.py"))

    assert result["speed_error"] < 0.1 and result["fall_rate"] < 0.1  # standing still would be off by over 0.4 m/s
