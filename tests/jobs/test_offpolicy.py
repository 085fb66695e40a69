"""Whole runs of the off-policy learners."""

import signal

import pytest

ALGOS = ("sac", "td3", "ddpg", "dqn")


def test_each_learner_resumes_after_a_kill_and_solves_a_tiny_task(project):
    command = "--set killed=true --checkpoint-interval 1e-9"
    outputs = [project.train(command, -signal.SIGKILL, pipeline="replayed.py").output for _ in ALGOS]
    outputs.append(project.train(command, pipeline="replayed.py").output)
    for algo, output in zip(ALGOS, outputs[1:], strict=True):
        assert f"{algo}: resuming at" in output
        assert ("filled anew" in output) == (algo in ("td3", "ddpg"))
    assert min(project.summary()["result"].values()) > 0.9, project.summary()["result"]

    # With its replay saved, no step is lost, and each batch from the warm-up on earns its 64 gradient steps.
    assert project.curve("sac/replay_steps", "sac") == [(64 * k, 64 * k) for k in range(1, 31)]
    assert project.curve("sac/gradient_steps", "sac") == [(64 * k, 64 * (k - 1)) for k in range(1, 31)]
    assert project.node("td3")["metrics"]["td3/gradient_steps"] == int(1.3 * 64 * 28)
    assert max(lag for _, lag in project.curve("collection/policy_lag", "td3")) == 1


def test_ppo_learns_with_state_dependent_noise(train_here):
    assert train_here("--set algos=ppo", "replayed.py")["ppo"] > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("algo=sac", "sac does not fit this environment, which takes a choice among 2 actions. Use ppo or dqn."),
        ("algo=dqn --set steps=1e13 --set train_offpolicy.replay_size=1e13", "GB are free. Set train_offpolicy.replay"),
        ("algo=dqn --set steps=500", "less than its warmup of 1,000 steps"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(project, arguments, message):
    assert message in project.train(f"--set {arguments}", status=2, pipeline="gym").output
