"""Refusing a training whose workers would not fit in the memory of the trainer's host."""

import socket
from typing import cast

from models.errors import InputError
from models.spaces import Spaces
from runtime import resources
from runtime.pipeline.context import Context
from runtime.workers.rollouts import BatchShape

WORKER_BYTES = 450e6  # of its own, once it has loaded TensorFlow and compiled its step
_COPIES = 4  # of a rollout's observations, while they are stacked and learnt from


def check_memory(context: Context, shape: BatchShape, spaces: Spaces) -> None:
    """A worker that has not yet said where it is may be here."""
    reported = [rank for rank in context.run.ranks if rank["role"] == "worker" and rank["pid"]]
    pids = [cast(int, rank["pid"]) for rank in reported if rank["host"] == socket.gethostname()]
    here = min(context.workers - len(reported) + len(pids), resources.ranks_here(), shape.shards)
    each = WORKER_BYTES + _COPIES * 4 * spaces.size * shape.steps / min(context.workers, shape.shards)
    free = resources.available_bytes(others=pids) + sum(map(resources.own_bytes, pids[:here]))
    if here * each > free:
        raise InputError(
            f"{context.name} needs about {here * each / 1e9:.1f} GB for {here} worker{'s' * (here > 1)} on this host, "
            f"and {free / 1e9:.1f} GB are free. Each worker takes {each / 1e9:.2f} GB: run at most {int(free / each)} "
            f"here, or lower {context.name}.rollout_per_epoch."
        )
