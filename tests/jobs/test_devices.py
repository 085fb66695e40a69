"""`--device`. A stand-in for the card sends the GPU's whole path through JAX on the CPU."""

import numpy as np
import pytest

from runtime.learning import devices
from runtime.storage import codec
from trotline_tracer.cuda_driver import Card

PIPELINE = """
import nodes

def pipeline(engine: str = "compiled"):
    env = nodes.quadruped(engine=engine, adr=True)
    sizes = {"rollout_per_epoch": 64, "rollout_len": 8, "minibatch_size": 256, "eval_interval": 0}
    teacher = nodes.train_ppo(nodes.simple_actor(env, latent=4, hidden=(16,)), env, epoch_nb=2, **sizes)
    student = nodes.lstm_actor(env, blindfold=True, latent=4, hidden=(16,))
    nodes.distill(student, teacher, env, epoch_nb=2, **sizes)
    return nodes.has_gpu(env)
"""


@pytest.fixture
def with_card(project, monkeypatch):
    project.write("small.py", PIPELINE)
    monkeypatch.setattr("runtime.workers.on_gpu.PLATFORM", "cpu")
    monkeypatch.setattr(devices, "usable_cards", lambda: ([Card("stand-in", 16, (8, 0), (12, 4))], ""))


def test_cuda_with_no_card_is_refused_with_the_cause(project):
    output = project.train("--device cuda", status=2).output
    assert "--device cuda needs a GPU, but on" in output and "Traceback" not in output


def test_a_run_moves_from_the_gpu_to_the_cpu_and_back(project, with_card, train_here, without_xla, capsys):
    students = []
    for updates, device in ((2, "auto"), (3, "cpu"), (4, "cuda")):
        assert train_here(f"--device {device} --set distill.epoch_nb={updates}", "small.py") is True
        output = capsys.readouterr().out
        assert ("distill: training on 1 × stand-in" in output) == (device != "cpu")
        assert (f"resuming at {512 * (updates - 1):,} steps" in output) == (updates > 2)
        students.append(codec.load(project.exp / "models/distill/result.npz"))
    assert [each.env_steps for each in students] == [1024, 1536, 2048] and len(
        {each.sha256() for each in students}
    ) == 3
    assert all(np.isfinite(each).all() for each in students[-1].weights.values())


def test_what_cannot_run_on_the_card_is_named_and_runs_on_the_cpu(with_card, train_here, without_xla, capsys):
    assert train_here("--device cuda --set engine=mujoco", "small.py") is False
    assert "training on the CPU, since only the compiled engine runs on a GPU" in capsys.readouterr().out
