"""`--device`: whether a training runs on GPUs, and which workers have them."""

import importlib.metadata
import socket
from collections import Counter
from functools import cache

import numpy as np

from environments.base import Env
from environments.legged.env import LeggedEnv
from environments.legged.stepping.shard import LeggedShard
from models.errors import InputError
from runtime import console
from runtime.pipeline.context import Context
from runtime.pipeline.run import current_run
from trotline_tracer import cuda_driver
from trotline_tracer.cuda_driver import Card, DriverError

OLDEST_CARD = (7, 0)  # in compute capability
Cards = dict[int, int]  # by worker: the number of its card on its host


@cache
def usable_cards() -> tuple[list[Card], str]:
    """Those of this host, or none and the cause, with what to do."""
    try:
        cards = cuda_driver.cards()
    except (DriverError, MemoryError) as error:
        return [], str(error)
    if not cards:
        return [], "the driver shows no card. Check CUDA_VISIBLE_DEVICES, and that the job was given a GPU"
    builds = [major for major in (12, 13) if any(importlib.metadata.distributions(name=f"jax-cuda{major}-plugin"))]
    card = min(cards, key=lambda each: each.capability)
    if not builds:
        return [], f'the {card.name} needs JAX for CUDA: pip install ".[cuda]"'
    if card.cuda[0] < builds[0]:
        return (
            [],
            f"the driver runs CUDA {card.cuda[0]}.{card.cuda[1]}, and JAX needs {builds[0]}. Install a newer driver",
        )
    if card.capability < OLDEST_CARD:
        return [], f"the {card.name} is too old: its compute capability is below {OLDEST_CARD[0]}.{OLDEST_CARD[1]}"
    return cards, ""


def require_card() -> None:
    if why := usable_cards()[1]:
        raise _refusal(socket.gethostname(), why)


def obstacle(env: Env) -> str:
    """What keeps this environment from a GPU, if anything."""
    if not (isinstance(env, LeggedEnv) and env.engine == "compiled"):
        return "only the compiled engine runs on a GPU"
    if env.corrections:
        return "a learnt correction of the simulator runs in NumPy"
    (shard := LeggedShard(env, 1, np.random.default_rng(0), evaluation=False)).reset(np.arange(1))
    return "".join(f"{name} cannot be traced" for name in list(shard.untraceable())[:1])


def has_gpu(env: Env) -> bool:
    """Whether it would train on a GPU of the trainer's host. A run keeps its first answer, wherever it resumes."""
    if not env.steps_are_cheap:
        return False
    run = current_run()
    if "gpu" not in run.record.remembered:
        run.record.remembered["gpu"] = run.options.device != "cpu" and bool(usable_cards()[0]) and not obstacle(env)
    return bool(run.record.remembered["gpu"])


def cards_for(context: Context, env: Env, other_obstacle: str = "") -> tuple[Cards, str]:
    """The workers that can train on a card each, and its kind. If a card is there and goes unused, it says why."""
    if (device := context.run.options.device) == "cpu" or (device == "auto" and not env.steps_are_cheap):
        return {}, ""
    hosts = context.worker_pool().map(_of_this_host, range(context.workers), {}, lambda _: None)
    taken, cards = Counter[str](), {}
    for worker, (host, found, _) in enumerate(hosts):
        if taken[host] < len(found):
            cards[worker], taken[host] = taken[host], taken[host] + 1
    if not cards and device == "cuda":
        raise _refusal(hosts[0][0], hosts[0][2])
    if not (why := (other_obstacle or obstacle(env)) if cards else hosts[0][2]):
        return cards, hosts[min(cards)][1][0].name
    if why != cuda_driver.NO_DRIVER:
        console.say(f"{context.name}: training on the CPU, since {why}")
    return {}, ""


def _refusal(host: str, why: str) -> InputError:
    return InputError(f"--device cuda needs a GPU, but on {host} {why}.")


def _of_this_host(_: int) -> tuple[str, list[Card], str]:
    return socket.gethostname(), *usable_cards()
