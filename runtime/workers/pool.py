"""The trainer's side of the standard worker job: giving orders, and gathering their results in a fixed order."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import warehouse
from runtime.workers.orders import Collect, Learn, Map, Order, key
from warehouse import Entry


class WorkerPool:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._given = 0
        self._unanswered: deque[int] = deque()  # orders with no results, which are freed with a later one
        self._writes: dict[str, Entry] = {}  # sent with the next request, which saves a round trip

    def give(self, order: Order) -> int:
        number = self.queue(order)
        self.flush()
        return number

    def flush(self) -> None:
        if self._writes:
            self._send({})

    def queue(self, order: Order) -> int:
        """An order that goes out with the next `give` or `gather`."""
        number = self._given
        self._given = self._given + 1
        self._writes[key(number, "order")] = Entry("set", order)
        if not isinstance(order, Collect | Learn | Map):
            self._unanswered.append(number)
        return number

    def gather(self, number: int, count: int, on_result: Callable[[int], None] | None = None) -> list[Any]:
        """An order's `count` results, by their index. Waits until every worker is past the order."""
        results = key(number, "results")
        done = {key(number, "done"): Entry("take", self._workers)}
        if on_result:
            pairs: list[tuple[int, Any]] = []
            while len(pairs) < count:
                pairs += self._send({results: Entry("take", 1)})[results].value
                on_result(len(pairs))
            self._send(done)
        else:
            pairs = self._send(done | {results: Entry("take", count)})[results].value
        finished = [number]
        while self._unanswered and self._unanswered[0] < number:
            finished.append(self._unanswered.popleft())
        self._writes |= {key(each, ""): Entry("drop") for each in finished}
        return [result for _, result in sorted(pairs, key=lambda pair: pair[0])]

    def map(
        self,
        function: Callable[..., Any],
        items: Sequence[Any],
        shared: dict[str, Any],
        on_result: Callable[[int], None],
    ) -> list[Any]:
        return self.gather(self.give(Map(function, items, shared)), len(items), on_result)

    def _send(self, reads: dict[str, Entry]) -> dict[str, Entry]:
        writes, self._writes = self._writes, {}
        return warehouse.send(writes | reads)


class Stream:
    """A run of like orders, of which the workers are given `lag` more than the trainer has had the results of."""

    def __init__(self, pool: WorkerPool, results: int, lag: int) -> None:
        self._pool, self._results, self._lag = pool, results, lag
        self._ordered: deque[int] = deque()

    def fill(self, order: Collect | Learn, left: int) -> None:
        """`left` is how many more results will be asked for."""
        while len(self._ordered) < min(self._lag + 1, left):
            self._ordered.append(self._pool.queue(order))
        self._pool.flush()

    def next(self) -> list[Any]:
        return self._pool.gather(self._ordered.popleft(), self._results)

    def drain(self) -> None:
        """Wait for the orders that are under way, and throw their results away."""
        while self._ordered:
            self.next()
