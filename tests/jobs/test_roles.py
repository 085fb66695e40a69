"""Workers that learn together, further learners and inference servers, in real jobs."""

import re

import pytest

from runtime.storage import codec
from runtime.storage.checkpoints import Checkpoints

BOTH = {"n": 6, "pipeline": "roles.py"}
FLAGS = "--learners 2 --inference-servers 1"


def seconds(project, rank, kind):
    """Rounded to a millisecond, and as of the last heartbeat."""
    return sum(each["seconds"].get(kind, 0) for each in project.summary().get("ranks", ()) if each["rank"] == rank)


def test_two_workers_and_a_server_make_the_update_of_one_process_and_resume(project):
    alone = project.start(pipeline="roles.py", name="alone")
    output = project.train(FLAGS, **BOTH).output
    alone.finish()
    one, two = (codec.load(project.exp.with_name(name) / "models/train_ppo/result.npz") for name in ("alone", "exp"))
    start = codec.load(project.exp / "models/lstm_actor/result.npz")
    assert abs(one.weights["log_std"] - start.weights["log_std"]) > 1e-3
    for ours, theirs in ((one, two), (one.critic, two.critic)):
        for name, weight in ours.weights.items():
            assert theirs.weights[name] == pytest.approx(weight, abs=2e-5)
    assert project.summary()["result"] == pytest.approx(project.summary("alone")["result"], abs=1e-4)

    ranks = project.summary()["ranks"]
    assert [rank["role"] for rank in ranks] == ["trainer", "warehouse", "worker", "worker", "server", "learner"]
    assert "--learners are idle" in output and "bottleneck: " in output
    assert all(seconds(project, rank, "update") > 0 for rank in (2, 3)) and not seconds(project, 0, "update")

    job = project.start(f"{FLAGS} --set epochs=100000", **BOTH)
    job.until(lambda: project.node("train_ppo")["env_steps"] > 256)
    job.until(lambda: seconds(project, 4, "inference") > 0 and seconds(project, 2, "physics") > 0)
    (project.folder / "fail").touch()
    output = job.finish("failure").output
    assert "resuming at 256 steps" in output and "a planted fault" in output
    assert project.summary()["state"] == "failed"


@pytest.mark.usefixtures("without_xla")
@pytest.mark.parametrize("mishap", ["die", "hang"])
def test_a_worker_that_is_lost_in_an_exchange_is_named_and_the_run_resumes(project, mishap):
    command, options = (
        "--set epochs=100000 --stall-timeout 6 --checkpoint-interval 0.2",
        {"n": 4, "pipeline": "roles.py"},
    )
    job = project.start(command, cold=mishap == "die", **options)  # where the launcher kills the other ranks
    job.until(lambda: any(node["env_steps"] > 256 for node in project.summary().get("nodes", ())))
    shown = project.node("train_ppo")["env_steps"]
    (project.folder / mishap).touch()
    output = job.finish("failure").output
    assert re.findall(r"rank \d \(\w+", output) == ["rank 3 (worker"], output
    assert ("was killed" if mishap == "die" else "in sum_until_a_mishap") in output
    (project.folder / mishap).unlink()
    saved = Checkpoints(project.exp / "models/train_ppo").load()["env_steps"]
    assert saved >= (shown if mishap == "hang" else 128)  # a death ends the job at once
    job = project.start(command, **options)
    job.until(lambda: f"resuming at {saved:,} steps" in job.output and project.node("train_ppo")["env_steps"] > saved)


def test_each_learner_holds_its_part_of_the_replay_which_a_stop_saves_and_a_fault_spares(project):
    options = {"n": 4, "pipeline": "roles.py"}
    command = f"--learners 2 --set batches=100000 --set train_offpolicy.replay_size={100000 * 48}"  # it never wraps
    job = project.start(command, **options)
    job.until(lambda: any(node["env_steps"] > 400 for node in project.summary().get("nodes", ())))
    project.trotline("stop exp").finish()
    job.finish()
    saved = Checkpoints(project.exp / "models/train_offpolicy").load()
    assert saved["learner"]["replay"]["reward"].shape == (saved["env_steps"] / 3, 3)

    (project.folder / "fail").touch()
    output = project.train(command, "failure", **options).output
    assert f"resuming at {saved['env_steps']:,} steps" in output and "filled anew" not in output
    assert "rank 3 (learner on" in output and "a planted fault" in output
    kept = Checkpoints(project.exp / "models/train_offpolicy").load()
    assert kept["learner"]["actor"].sha256() == saved["learner"]["actor"].sha256()


def test_a_fault_in_a_server_ends_the_job(project):
    (project.folder / "fail").touch()
    output = project.train("--inference-servers 1", "failure", n=4, pipeline="roles.py").output
    assert "rank 3 (server on" in output and "a planted fault" in output


def test_too_few_ranks_are_refused(project):
    assert project.train(FLAGS, 2, n=4, pipeline="roles.py").output.count("need mpiexec -n 5 or more") == 1
