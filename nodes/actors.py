"""Nodes that make, load and save actors."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from environments.base import Env
from models.actor import Actor, new_actor, visible_groups
from models.errors import InputError
from models.networks import Activation, Mlp
from runtime import codec, console
from runtime.node import context, node
from runtime.references import locate, read_actor
from runtime.settings import Count, Positive

LogStd = Annotated[float, Field(ge=-10, le=3)]


@node
def simple_actor(
    env: Env,
    *,
    hidden: tuple[Count, ...] = (128, 64),
    activation: Activation = "tanh",
    blindfold: bool | tuple[str, ...] = False,
    init_log_std: LogStd = -0.9,
    obs_mean: float | tuple[float, ...] | None = None,
    obs_std: Positive | tuple[Positive, ...] | None = None,
) -> Actor:
    """A feed-forward actor. `blindfold` hides what a real robot cannot sense, or the groups that it names.

    Its inputs are normalised by running statistics, or by `obs_mean` and `obs_std` if either is given.
    """
    inputs = visible_groups(env.spaces, blindfold)
    return new_actor(env.spaces, Mlp(hidden, activation), inputs, context().rng(), init_log_std, obs_mean, obs_std)


@node
def load_actor(source: str | Path) -> Actor:
    """A stored actor, with its critic: from a file, or as `EXP[:NODE][:best|:latest|:UPDATE]`."""
    path = locate(str(source), context().run.options.results)
    actor = read_actor(path)
    console.say(f"{context().name}: {path}")
    return actor


@node
def save_actor(actor: Actor, path: str | Path | None = None) -> Path:
    """Write an actor for `load_actor`: to `path`, or to `models/<node>/actor.npz`. Returns where it is."""
    run = context().run
    target = run.experiment.models(context().name) / "actor.npz" if path is None else Path(path)
    if path is not None and target.exists() and codec.digest(read_actor(target)) != codec.digest(actor):
        raise InputError(f"{target} already holds another actor. Move it away, or choose another path.")
    codec.save(target, actor)
    return target
