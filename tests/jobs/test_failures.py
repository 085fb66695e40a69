"""An exception anywhere ends the whole job, with one account of it and no process left."""

import re

import pytest


@pytest.mark.parametrize(
    ("case", "n", "where"),
    [
        ("trainer_raises", 3, r"rank 0 \(trainer"),
        ("one_worker_raises", 4, r"rank 3 \(worker"),
        ("all_workers_raise", 4, r"rank [23] \(worker"),
        ("all_workers_raise", None, r"rank 0 \(worker"),
    ],
)
def test_one_traceback_names_the_rank_and_the_node(project, case, n, where):
    output = project.train(f"--set case={case}", pipeline="small.py", n=n, status="failure").output
    assert re.search(where + r" on .*\), in node work, failed", output)
    assert output.count("Traceback") == 1 and "small.py" in output and "BAD TERMINATION" not in output
    assert project.summary()["state"] == project.node("work")["state"] == "failed"


@pytest.mark.parametrize(("ranks", "named"), [("012", "rank [02]"), ("2", "rank 2")])
def test_an_exception_at_import_ends_the_job(project, ranks, named):
    project.append("toy.py", f"import os\nassert os.environ['PMI_RANK'] not in '{ranks}', 'broken import'\n")
    output = project.train(n=3, status="failure").output
    assert re.search(named, output) and output.count("Traceback") == 1 and "broken import" in output


def test_an_exception_in_an_environment_keeps_what_was_learnt(project):
    output = project.train("--set fault=raise", n=3, status="failure").output
    assert "in node train" in output and "the toy broke" in output and output.count("Traceback") == 1
    assert list((project.exp / "models/train").glob("checkpoint-*.npz"))


def test_a_failure_ends_the_job_while_the_trainer_is_busy(project):
    """The trainer would sleep for longer than the test waits."""
    project.append(
        "small.py", "@nodes.node\ndef nap():\n    nodes.context().start_job(fail, only=0); time.sleep(600)\n"
    )
    project.append("small.py", "def pipeline():\n    nap()\n")
    assert project.train(pipeline="small.py", n=3, status="failure").output.count("Traceback") == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan_observation", "observation is not finite"), ("infinite_reward", "reward is not finite")],
)
def test_what_is_not_finite_is_named_and_never_reaches_the_weights(project, fault, message):
    output = project.train(f"--set fault={fault}", status="failure").output
    assert message in output and "in node train" in output and "Traceback" not in output
    assert 0 < project.node()["env_steps"] < 160 and project.node()["metrics"]["reward"] is not None


@pytest.mark.parametrize(("case", "message"), [("unstorable", "cannot be stored"), ("lambda", "at the top of a file")])
def test_what_cannot_travel_or_be_stored_is_explained(project, case, message):
    assert message in project.train(f"--set case={case}", pipeline="small.py", status=2).output
