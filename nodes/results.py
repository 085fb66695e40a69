"""Nodes that measure an actor and that export it."""

from pathlib import Path

from environments.base import Env
from environments.quadruped import Quadruped
from models.actor import Actor
from models.errors import InputError
from models.export import TOLERANCE, check_onnx, to_onnx
from runtime import console, evaluation
from runtime.files import write_bytes, write_json
from runtime.node import context, node
from runtime.settings import Count


@node
def evaluate(
    actor: Actor, env: Env, *, episodes: Count = 100, command: tuple[float, ...] | None = None, randomized: bool = True
) -> dict[str, float]:
    """Play fresh episodes with the actor's most likely actions, and return their figures.

    `command` holds a robot to that one command throughout. A randomised environment draws from its whole limits;
    with `randomized=False` it keeps its nominal values.
    """
    if not randomized:
        env = env.nominal()
    if command is not None:
        if not isinstance(env, Quadruped):
            raise InputError(f"{context().name}.command is for robots: this environment takes no commands.")
        env = env.holding(command)
    figures = evaluation.evaluate(context(), actor, env, episodes)
    if env.stand_in:
        console.say(f"{context().name}: these figures are of a simulated stand-in for the real robot")
    context().record.env_steps = int(figures.pop("env_steps"))
    return figures


@node
def export(actor: Actor, env: Env) -> Path:
    """Write `export/policy.onnx` and its manifest, once the file is shown to act as the actor does."""
    here = context()
    actor.columns(env.spaces)
    policy, manifest = env.deployment(actor)
    model = to_onnx(policy)
    difference = check_onnx(policy, model, here.rng())
    if not difference <= TOLERANCE:
        raise RuntimeError(f"the ONNX model differs from the actor by {difference:.3g}, so it was not written")
    manifest = {
        "inputs": list(policy.inputs),
        "state_size": policy.state_size,
        **manifest,
        "weights_sha256": actor.sha256(),
    }
    experiment = here.run.experiment
    for folder in (
        experiment.models(here.name),
        experiment.folder / "export",
    ):  # a later export replaces the second
        write_bytes(folder / "policy.onnx", model)
        write_json(folder / "manifest.json", manifest)
    here.record.outputs = ["export/policy.onnx", "export/manifest.json"]
    here.record.metrics = {"largest_difference": difference}
    console.say(f"{here.name}: {folder / 'policy.onnx'}, within {difference:.0e} of the actor")
    return folder
