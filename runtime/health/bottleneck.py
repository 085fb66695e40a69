"""Finding a run's bottleneck from the ranks' timings, and advising what to change."""

from collections.abc import Mapping, Sequence
from typing import Any

Ranks = Sequence[Mapping[str, Any]]  # as in summary.json
Shares = dict[str, dict[str, float]]  # by role, and by kind of work

_WORKERS = {
    "physics": "Add workers (-n) on more cores.",
    "task": "Add workers (-n) on more cores, or make the task's terms and the resets cheaper.",
    "update": "Add workers (-n) on more cores, or use smaller networks or fewer passes.",
    "startup": "That is loading TensorFlow and compiling, which takes no longer in a longer run.",
    "inference": "Add workers (-n) on more cores, or try a smaller actor.",
    "other": "That is building worlds and a node's own job: add workers (-n), or evaluate less often.",
}


def since(now: Ranks, before: Ranks) -> list[dict[str, Any]]:
    """The ranks' timings, less those in `before`."""
    earlier = {(rank["rank"], rank["role"]): rank.get("seconds", {}) for rank in before}
    return [
        {
            **rank,
            "seconds": {k: v - earlier.get((rank["rank"], rank["role"]), {}).get(k, 0) for k, v in seconds.items()},
        }
        for rank in now
        if (seconds := rank.get("seconds"))
    ]


def shares(ranks: Ranks) -> Shares:
    totals: Shares = {}
    for rank in ranks:
        for kind, seconds in rank.get("seconds", {}).items():
            role = totals.setdefault(rank["role"], {})
            role[kind] = role.get(kind, 0.0) + seconds
    return {
        role: {kind: seconds[kind] / sum(seconds.values()) for kind in sorted(seconds, key=lambda k: -seconds[k])}
        for role, seconds in totals.items()
        if sum(seconds.values()) > 0
    }


def diagnosis(ranks: Ranks, engine: str | None = None) -> str | None:
    """`engine` is the one that a robot trained in."""
    by_role = shares(ranks)
    if engine == "gpu" or not {"trainer", "worker"} <= set(by_role):  # on a card, the host's times say little
        return None
    busy = {role: 1 - kinds.get("waiting", 0.0) for role, kinds in by_role.items()}
    each = [1 - shares([rank]).get("worker", {}).get("waiting", 0.0) for rank in ranks if rank["role"] == "worker"]
    busy["worker"] = max(each)
    role = max(busy, key=busy.__getitem__)
    kind = next((kind for kind in by_role[role] if kind != "waiting"), "other")
    if role == "worker" and engine not in (None, "compiled") and kind == "physics":
        return f"the workers' physics, in {engine}. engine=compiled is many times as fast. Or add workers (-n)."
    if role == "worker" and min(each) < 0.6 * max(each):
        return "uneven shards: some workers mostly wait. Make rollout_per_epoch a whole number of shards for each."
    if role == "worker":
        return f"the workers' {kind}. {_WORKERS.get(kind, _WORKERS['other'])}"
    if role == "warehouse":
        return "the warehouse. Send it fewer messages: a longer rollout_len, and no inference servers."
    if role == "server":
        return "the inference servers. Add more, or leave them out where workers can run the actor."
    return {
        "startup": "start-up: loading TensorFlow and compiling. It takes no longer in a longer run.",
        "update": "the update. Lower updates_per_step, or add --threads or --learners. More workers will not help.",
    }.get(kind, "the trainer's own work outside updates, such as a node's computations, storing and exporting.")


def describe(ranks: Ranks, engine: str | None = None) -> list[str]:
    """The closing lines of a run."""
    lines = [
        f"time, {role}: " + "  ".join(f"{kind} {share:.0%}" for kind, share in kinds.items() if share >= 0.005)
        for role, kinds in shares(ranks).items()
    ]
    return [*lines, f"bottleneck: {found}"] if (found := diagnosis(ranks, engine)) else []
