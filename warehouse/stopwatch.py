"""Where each thread's time goes. It is here since waiting is a part of it, and every package may import this."""

import threading
import time
from collections import defaultdict

_local = threading.local()


class Stopwatch:
    """Each moment counts towards one kind of work: the innermost `spent` that is open, or else "other"."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._open = ("other", time.perf_counter())

    def switch(self, kind: str) -> str:
        """Returns the kind that it was counting."""
        (before, since), now = self._open, time.perf_counter()
        self._open = (kind, now)
        self._seconds[before] += now - since
        return before

    def read(self) -> dict[str, float]:
        """Seconds by kind, up to this moment. Any thread may ask."""
        seconds, (kind, since) = dict(self._seconds), self._open
        return seconds | {kind: seconds.get(kind, 0.0) + time.perf_counter() - since}


def current() -> Stopwatch:
    if (watch := getattr(_local, "watch", None)) is None:
        watch = _local.watch = Stopwatch()
    return watch


class spent:
    """`with spent("physics"): ...`"""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __enter__(self) -> None:
        self._before = current().switch(self._kind)

    def __exit__(self, *_: object) -> None:
        current().switch(self._before)
