"""Whole runs on tiny tasks, each of which only a correct learner can solve."""

import numpy as np
import onnxruntime
import pytest


def test_actors_with_memory_solve_what_a_plain_one_cannot(project, train_here):
    result = train_here("--set which=memory", "puzzles.py")
    assert result["plain"] < 0.7
    assert result["lstm"] == result["conv"] == 1

    session = onnxruntime.InferenceSession(project.exp / "export/policy.onnx")
    state = np.zeros((2, 16), np.float32)
    for cue in ([[-1], [1]], [[0], [0]], [[0], [0]]):
        action, state = session.run(["action", "next_state"], {"cue": np.float32(cue), "state": state})
    assert action.tolist() == [[0], [1]]


def test_a_blind_student_learns_from_a_teacher_whose_layers_it_keeps_for_that_node(project, train_here):
    result = train_here("--set which=teaching", "puzzles.py")
    assert result == {"teacher": 1, "student": 1, "layers_kept": [True, False], "critic_samples": 21 * 256}
    latent_loss = [value for _, value in project.curve("distill/latent_loss", "distill")]
    assert latent_loss[-1] < latent_loss[0] / 5
    shares = [value for _, value in project.curve("distill/teacher_share", "distill")]
    assert shares[:8] == pytest.approx([1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6, 0, 0], abs=1e-6)


def test_a_gate_learns_to_use_the_frozen_primitive_that_knows_the_answer(project, train_here):
    assert train_here("--set which=mixing", "puzzles.py") == {"first": 1, "mixture": 1, "moved": ["gate"]}
    returns = [value for _, value in project.curve("episode/return", "train_ppo_2")]
    assert returns[-1] > returns[0]


def test_the_curve_of_returns_does_not_begin_with_the_short_episodes(project, train_here):
    train_here("--set which=stumbling", "puzzles.py")
    assert project.curve("episode/return", "train_ppo")[0][1] == pytest.approx(0.25 * 4 + 0.75 * 40, abs=4)


def test_adr_settles_at_the_known_boundary_whatever_the_ranks_and_across_a_resume(project, train_here):
    first = train_here("--set which=wind --set steps=15360", "puzzles.py")
    project.train("--set which=wind --set steps=15360", pipeline="puzzles.py", name="spread", n=4)
    assert project.summary("spread")["result"] == first
    assert project.node("train_ppo")["weights_sha256"] == project.node("train_ppo", "spread")["weights_sha256"]

    low, high = train_here("--set which=wind --set steps=38400", "puzzles.py")["ranges"]
    bound = np.array([value for _, value in project.curve("adr/wind_high", "train_ppo")])
    assert (len(bound), low) == (150, -1)
    assert bound[59] == pytest.approx(first["ranges"][1]) and np.abs(np.diff(bound)).max() < 0.11
    assert 1.35 < high < 1.65 and bound[-40:].min() > 1.25 and bound.max() < 1.65


def test_a_robot_learns_to_walk_in_the_compiled_engine_and_its_export_walks_in_mujoco(project):
    """Standing still would leave a speed error of 0.47 m/s."""
    arguments = "--set steps=400000 --set export.episodes=10 --set evaluate_standing.episodes=1"
    project.train(arguments, pipeline="walk", n=3, environment=project.optimised)
    result, verdict = project.summary()["result"], project.summary()["verdict"]
    assert result["speed_error"] < 0.1 and result["fall_rate"] <= 0.02
    assert verdict["examined_in"] == "mujoco" and verdict["figures"]["plain/speed_error"] < 0.1


@pytest.mark.usefixtures("without_xla")
def test_in_the_compiled_engine_one_seed_gives_the_same_weights_on_any_ranks_for_a_given_batch(project):
    project.write(
        "varied.py",
        """
import nodes

def pipeline():
    env = nodes.quadruped(engine="compiled", adr=True)
    settings = {"adr_queue_len": 3, "adr_calm_prob": 0.25, "critic_hidden": (8,), "eval_interval": 0}
    nodes.train_ppo(nodes.simple_actor(env, hidden=(8,)), env, steps=80_000, rollout_per_epoch=256, **settings)
""",
    )
    for n in (None, 3, 6):
        project.train(pipeline="varied.py", n=n, name=f"n{n}")
    assert len({project.node("train_ppo", f"n{n}")["weights_sha256"] for n in (None, 3, 6)}) == 1
