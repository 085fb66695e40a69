"""How long to sleep between looks at MPI, whose own blocking calls spin a whole core."""

# Hooks are promised a call every 50 ms for a wait's first 2 s; the rest is room for the scheduler.
LONGEST = 0.045
_LONGEST_IDLE = 0.24
_SHORTEST = 50e-6


def client_pause(waited: float) -> float:
    """An eighth of the time already waited, so sleeping never adds much to a wait, short or long.

    Beyond a few seconds it is a fiftieth: a rank with nothing to do then costs next to nothing.
    """
    return min(max(waited / 8, _SHORTEST), max(LONGEST, min(waited / 50, _LONGEST_IDLE)))


def broker_pause(idle: float) -> float:
    """A quarter of the time since the last request, up to 2 ms at first, since workers wait for their next order.

    Each look takes a worker's core and cache, so after a fifth of a second the looks thin out.
    """
    return min(max(idle / 4, _SHORTEST), 0.01 * max(idle, 0.2), LONGEST / 2)
