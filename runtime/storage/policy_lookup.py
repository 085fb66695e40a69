"""Finding a stored actor from a short reference such as `exp:best`."""

from pathlib import Path

from models.actor import Actor
from models.errors import InputError, unknown
from runtime.storage import codec
from runtime.storage.experiment import Experiment
from runtime.storage.policy_store import PolicyStore, ranked


def locate(reference: str, results: Path) -> Path:
    """The file for `FILE.npz`, or for `EXP[:NODE][:best|:latest|:EPOCH|:KEY]`: by default, the last node's latest."""
    if reference.endswith(".npz") or Path(reference).is_file():
        if not Path(reference).is_file():
            raise InputError(f"there is no actor file {reference}.")
        return Path(reference)
    where, *parts = reference.split(":")
    experiment = Experiment.existing(Path(where).parent if "/" in where else results, Path(where).name)
    if pooled := parts and _pooled(experiment, parts[:-1], parts[-1]):
        return pooled
    which = parts.pop() if parts and (parts[-1] in ("best", "latest") or parts[-1].isdigit()) else "latest"
    store = PolicyStore(experiment)
    nodes = list(dict.fromkeys(policy.node for policy in store.policies()))
    if not nodes:
        raise InputError(f"the experiment {experiment.name} has stored no policy yet.")
    scored = [node for node in nodes if ranked(store.policies(node))] if which == "best" else []
    if (node := ":".join(parts) or (scored or nodes)[-1]) not in nodes:
        raise unknown("policy", node, [*nodes, "best", "latest"], f"in the experiment {experiment.name}")
    policies = store.policies(node)
    choices = {str(policy.epoch): policy for policy in policies} | {"latest": max(policies, key=lambda p: p.epoch)}
    if best := ranked(policies):
        choices["best"] = best[0]
    if which not in choices:
        raise InputError(f"{experiment.name}:{node} has no policy {which}. It has: {', '.join(choices)}.")
    return store.file(choices[which])


def _pooled(experiment: Experiment, named: list[str], key: str) -> Path | None:
    """A frozen model of the named league, or else of the last that has one of this key."""
    store = PolicyStore(experiment)
    for node in named or reversed([folder.name for folder in sorted(experiment.folder.glob("models/*"))]):
        if any(model.key == key and model.frozen for model in store.pool(node)):
            return store.pool_file(node, key)
    return None


def read_actor(path: Path) -> Actor:
    actor = codec.load(path)
    if not isinstance(actor, Actor):
        raise InputError(f"{path} holds a {type(actor).__name__}, not an actor.")
    return actor
