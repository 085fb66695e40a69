"""Joining a run and leaving it: the part of the warehouse that the runtime uses."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from warehouse import client
from warehouse.broker.loop import Broker
from warehouse.errors import LauncherError, WarehouseError
from warehouse.transport import mpi_library
from warehouse.transport.launcher import detect, launcher_rank
from warehouse.transport.link import LocalLink
from warehouse.transport.mpi_library import describe
from warehouse.transport.mpi_link import MpiLink
from warehouse.transport.wire import Wire

if TYPE_CHECKING:
    from warehouse.transport.allreduce import Group

__all__ = ["LauncherError", "World", "describe", "join", "launcher_rank", "local"]


class World:
    """This process's place in a run. From its creation `warehouse.send` works, in any thread."""

    def __init__(self, wire: Wire | None) -> None:
        self.rank = wire.rank if wire else 0
        self.size = wire.size if wire else 1
        broker_rank = min(1, self.size - 1)
        self.hosts_broker = self.rank == broker_rank
        self._wire = wire
        self._closing = threading.RLock()
        self._closed = False
        self._groups: list[Group] = []
        self._end: Broker | MpiLink
        if wire and not self.hosts_broker:
            self._end = MpiLink(wire, broker_rank)
            client.attach(self._end)
        else:
            link = LocalLink(self.rank)
            self._end = Broker(link, wire)
            client.attach(link)

    def serve(self, on_turn: Callable[[], None]) -> None:
        """Run the broker in this thread until `work_done` is set and every other rank has called `close`.

        `on_turn` is called at least every 50 ms. If it raises, so does `serve`, which may be called again.
        """
        if not isinstance(self._end, Broker):
            raise WarehouseError(f"Rank {self.rank} does not host the broker: check hosts_broker first.")
        self._end.serve(on_turn)

    def group(self, ranks: Sequence[int], is_crowded: bool = False) -> "Group":
        """For sums over these ranks, each of which must call this. `is_crowded` is as for `Group`."""
        from warehouse.transport.allreduce import (
            Group,  # late, so that the program can cap the BLAS threads before NumPy loads
        )

        assert self._wire is not None
        self._groups.append(Group(self._wire, ranks, is_crowded))
        return self._groups[-1]

    def close(self) -> None:
        """Leave the run, and sleep until every rank has. Threads waiting in `send` raise `WorkDone`.

        Any thread may call it, any number of times. On the broker's rank it also ends the run for all.
        """
        with self._closing:
            if self._closed:
                return
            self._closed = True
            for group in self._groups:
                group.close()
            if isinstance(self._end, Broker):
                self._end.close()
            else:
                self._end.leave()
            if self._wire:
                self._wire.finalise()

    def abort(self, status: int) -> NoReturn:
        """End every process of the run at once with this exit status, whatever state they are in."""
        try:
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            if self._wire:
                mpi_library.abort(self._wire, status)
        finally:
            os._exit(status)


def join() -> World:
    """Join the job that a launcher started. A lone process needs no MPI, and loads none.

    Raises:
        LauncherError: There is no MPI library, or it does not belong with the launcher.
    """
    client.ensure_detached()
    launch = detect()
    return World(None if launch is None or launch.size == 1 else mpi_library.start(launch))


def local() -> World:
    """A world of this process alone, whatever launched it."""
    client.ensure_detached()
    return World(None)
