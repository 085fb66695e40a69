"""`--learners`, for off-policy training: an object on each learner's rank, and calls to all of them at once.

The trainer is the first learner. With no others, nothing is sent and `sum` is None.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import warehouse
from models.errors import NonFiniteError
from runtime.workers import groups
from runtime.workers.jobs import Worker
from warehouse import Entry
from warehouse.stopwatch import spent


class LearnerGroup:
    """Each member is `make(index, count, sum, **shared)`, where `make` can be imported by name."""

    def __init__(
        self,
        name: str,
        make: Callable[..., Any],
        shared: dict[str, Any],
        together: Callable[[], AbstractContextManager],
        on_wait: Callable[[], None],
    ) -> None:
        """Inside `together`, only a failure may interrupt: a stop would leave the others in the middle of a sum."""
        self.size, self._name, self._together = groups.size("learner"), name, together
        if self.size > 1:
            self._post([("make", (make, shared))] * (self.size - 1))
        self.own = make(0, self.size, groups.total("learner", on_wait), **shared)

    def call(self, method: str, arguments: Sequence[tuple], gather: bool = False) -> list[Any]:
        """With a tuple of arguments for each member. Returns the trainer's result, and with `gather` the others'."""
        if self.size == 1:
            return [getattr(self.own, method)(*arguments[0])]
        with self._together():
            self._post([(method, each) for each in arguments[1:]], gather)
            results = [getattr(self.own, method)(*arguments[0])]
            if gather:
                reply = warehouse.send({_key(index, "results"): Entry("take", 1) for index in range(1, self.size)})
                results += [entry.value[0] for entry in reply.values()]
        return results

    def _post(self, calls: Sequence[tuple[str, tuple]], answer: bool = False) -> None:
        with self._together():
            warehouse.send(
                {_key(index, "calls"): Entry("add", (self._name, *call, answer)) for index, call in enumerate(calls, 1)}
            )


def assist(learner: Worker) -> None:
    """The job of a further learner, in every node."""
    calls = _key(learner.index, "calls")
    members = {}
    while True:
        ((name, method, arguments, answer),) = warehouse.send({calls: Entry("take", 1)})[calls].value
        result = None
        with spent("update"), suppress(NonFiniteError):  # the trainer has the same weights, and decides what follows
            if method == "make":
                members[name] = arguments[0](learner.index, learner.count, groups.total("learner"), **arguments[1])
                continue
            result = getattr(members[name], method)(*arguments)
        if answer:
            warehouse.send({_key(learner.index, "results"): Entry("add", result)})


def _key(index: int, part: str) -> str:
    return f"learners/{index}/{part}"
