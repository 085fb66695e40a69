"""What a request, or joining a run, can raise."""


class Released(BaseException):
    """The request will never be answered, because what it belonged to is over.

    Like `KeyboardInterrupt` it is no `Exception`, so that a job's `except Exception` lets it through.
    """


class NodeEnded(Released):
    """A newer node has started, and the request touched a key of an older one."""


class WorkDone(Released):
    """The run is over."""


class WarehouseError(Exception):
    """The request is wrong. The broker carries on."""


class LauncherError(Exception):
    """MPI cannot be started. Every process raises this; `rank` lets just one of them report it."""

    def __init__(self, message: str, rank: int = 0) -> None:
        super().__init__(message)
        self.rank = rank
