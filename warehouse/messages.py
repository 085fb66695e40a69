"""What clients and the broker say to each other, over either transport."""

from typing import Any, NamedTuple

PROC_NUM = "proc_num"
WORK_DONE = "work_done"
WRITES = ("set", "set_max", "update", "add", "drop")
READS = ("get", "get_l", "take")
DEFAULT_LIMIT = 1024


class Client(NamedTuple):
    """A thread of a process. It has at most one request open."""

    rank: int
    thread: int


class Op(NamedTuple):
    """A checked `Entry` with its key, its value packed."""

    key: str
    action: str
    value: Any = None
    version: int = 0
    wait: bool = True
    limit: int = DEFAULT_LIMIT
    displace: bool = False


class Result(NamedTuple):
    value: Any = None
    version: int | None = None
    dumped: int = 0


class Request(NamedTuple):
    client: Client
    serial: int
    node: int
    ops: list[Op]


class Reply(NamedTuple):
    client: Client
    serial: int
    outcome: dict[str, Result] | BaseException


class Confirm(NamedTuple):
    """The caller was still waiting when the last borrowed buffer of its request had been read."""

    client: Client


class Cancel(NamedTuple):
    """The caller has stopped waiting, and will ignore the reply if one is on its way."""

    client: Client
    serial: int


class Goodbye(NamedTuple):
    """The last message from a rank."""

    rank: int


class Farewell(NamedTuple):
    """The last message to a rank: every rank has said goodbye, so MPI can be finalised."""
