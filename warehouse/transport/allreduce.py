"""Summing arrays over some ranks with MPI's all-reduce, which goes between them and not through the broker."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from warehouse.errors import WorkDone
from warehouse.stopwatch import spent
from warehouse.transport import backoff
from warehouse.transport.wire import Wire

_EAGER_SECONDS = 0.005  # of a wait in which it only yields the core: the others are doing the same work, and are near
_LOOKS = 16  # at a time, since each moves a sum on by one message at most


class Group:
    """MPI cannot withdraw from a sum. So sums come in rounds, which all members begin together, or none does."""

    def __init__(self, wire: Wire, ranks: Sequence[int], is_crowded: bool = False) -> None:
        """Every one of `ranks` must make it, before anything else that could wait.

        Where ranks outnumber cores, `is_crowded` has a waiting one sleep at once, and so leave its core to the others.
        """
        self._wire, self.size, self.index = wire, len(ranks), list(ranks).index(wire.rank)
        self._eager_seconds = 0.0 if is_crowded else _EAGER_SECONDS
        self._in_round, self._has_ended = threading.Lock(), False
        with wire.lock:
            world = wire.mpi.COMM_WORLD
            self._comm = world.Create_group(world.Get_group().Incl(list(ranks)))

    @contextmanager
    def round(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Raises WorkDone in place of beginning, if any member has come to `close` instead."""
        with self._in_round:
            self._has_ended = self._has_ended or bool(self.sum(np.zeros(1), on_wait)[0])
            if self._has_ended:
                raise WorkDone("The run is over.")
            yield

    def close(self) -> None:
        """Every member must call it, from any thread. No sum is then left half made."""
        with self._in_round:
            if not self._has_ended:
                self._has_ended = True
                self.sum(np.ones(1), lambda: None)

    def sum(self, array: np.ndarray, on_wait: Callable[[], None]) -> np.ndarray:
        """Every member gets the same bits. It polls, so that the process's other threads can use MPI meanwhile.

        If `on_wait` raises, the job has to be aborted.
        """
        total, wire, began = np.empty(array.shape, array.dtype), self._wire, time.monotonic()
        with spent("waiting"):
            request = None
            while True:
                with wire.lock:
                    if wire.finalised:
                        raise WorkDone("The run is over.")
                    request = request or self._comm.Iallreduce(
                        array := np.ascontiguousarray(array), total, wire.mpi.SUM
                    )
                    if any(request.Test() for _ in range(_LOOKS)):
                        return total
                if (waited := time.monotonic() - began) < self._eager_seconds:
                    os.sched_yield()
                else:
                    on_wait()
                    time.sleep(backoff.broker_pause(waited / 4))
