"""The sums that this process shares with the other ranks of its role. A role with one rank has none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from models.training.exchange import Sum
from runtime.health import liveness
from warehouse.transport.allreduce import Group

_groups: dict[str, Group] = {}


def join(role: str, group: Group) -> None:
    _groups[role] = group


def size(role: str) -> int:
    return _groups[role].size if role in _groups else 1


def total(role: str, on_wait: Callable[[], None] = liveness.waiting) -> Sum | None:
    return partial(_groups[role].sum, on_wait=on_wait) if role in _groups else None


@contextmanager
def together(role: str) -> Iterator[Sum | None]:
    """One round of sums, which no stop leaves half made."""
    with _groups[role].round(liveness.waiting) if role in _groups else nullcontext():
        yield total(role)
