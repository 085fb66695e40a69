"""A rank that makes no progress is named, and one that is only slow is left alone."""

import os
import re
import signal
import socket
import sys
import time

import pytest

TIMEOUT = "--stall-timeout 6"
HOST = re.escape(socket.gethostname())


@pytest.mark.parametrize(("fault", "told"), [("hang", "in hang_in_the_environment"), ("freeze", "no longer answers")])
def test_a_stalled_worker_is_named_and_a_restart_finishes_the_run(project, fault, told):
    output = (
        project.trotline(f"run -n 3 exp --pipeline toy.py --set fault={fault} --restarts 2 {TIMEOUT}").finish().output
    )
    assert re.search(rf"error: rank 2 \(worker on {HOST}, pid \d+\) made no progress for \d+ s, in node train", output)
    assert told in output and "restart 1 of 2" in output and "resuming at" in output
    assert (project.summary()["state"], project.node()["env_steps"]) == ("finished", 320)


@pytest.mark.parametrize(("rank", "role"), [(0, "trainer"), (1, "warehouse")])
def test_a_frozen_trainer_or_warehouse_is_named(project, rank, role):
    job = project.start_endless(TIMEOUT, n=3)
    os.kill(project.pid(rank), signal.SIGSTOP)
    assert re.search(rf"error: rank {rank} \({role} on {HOST}", job.finish("failure").output)
    assert job.output.count("error:") == 1


def test_a_hung_trainer_is_named_with_its_stack(project):
    output = project.train(f"--set train.hang_at=3 {TIMEOUT}", n=2, status="failure").output
    assert re.search(r'error: rank 0 \(trainer.*toy\.py", line \d+, in updates', output, re.DOTALL)
    assert output.count("error:") == 1 and project.summary()["state"] == "failed"


def test_ranks_that_all_wait_for_each_other_are_a_stall(project):
    output = project.train(f"--set case=deadlock {TIMEOUT}", pipeline="small.py", status="failure").output
    assert re.search(r'nobody sends what they wait for.*small\.py", line \d+, in work', output, re.DOTALL)


def test_a_slow_environment_is_no_stall(project):
    """Eight copies take a second each in one batch."""
    project.train(f"--set fault=slow --set train.shards=4 --set steps=384 {TIMEOUT}")


def test_a_job_that_only_talks_to_the_warehouse_is_no_stall(project):
    project.train(f"--set case=chatter {TIMEOUT}", pipeline="small.py")


def test_a_job_that_is_suspended_as_a_whole_is_no_stall(project):
    job = project.start_endless(TIMEOUT, n=3)
    processes = job.processes()
    for process in processes:
        process.suspend()
    time.sleep(8)
    steps = project.node()["env_steps"]
    for process in processes:
        process.resume()
    job.until(lambda: project.node()["env_steps"] > steps + 16 * 20)
    assert "error" not in job.output


def test_bad_input_is_not_restarted(project):
    output = project.trotline("run -n 1 exp --pipeline wlak --restarts 3").finish(2).output
    assert "restart" not in output


def test_a_restart_does_not_repeat_from(project):
    project.train("--set steps=32")
    output = project.trotline("run -n 1 exp --pipeline toy.py --set fault=crash --from gym_env --restarts 1").finish()
    assert "restart 1 of 1" in output.output and [path.name for path in project.exp.glob("replaced/*")] == ["1"]


@pytest.mark.long
def test_the_fault_script_finds_nothing_lost(project):
    script = project.repository / "benchmarks/faults.py"
    arguments = "--kills 3 -n 3 --interval 0.5 --results results --pipeline toy.py --steps 3200 --set train.pause=0.05"
    assert "3 kills" in project.spawn(sys.executable, script, *arguments.split()).finish().output
