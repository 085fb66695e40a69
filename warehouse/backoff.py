"""How long to sleep between looks at MPI, whose own blocking calls spin a whole core."""

# Hooks are promised a call every 50 ms; the rest is room for the scheduler.
LONGEST = 0.045
_SHORTEST = 50e-6


def client_pause(waited: float) -> float:
    """An eighth of the time already waited, so sleeping never adds much to a wait, short or long."""
    return min(max(waited / 8, _SHORTEST), LONGEST)


def broker_pause(idle: float) -> float:
    """A quarter of the time since the last request, up to 10 ms: each look takes a worker's core and cache."""
    return min(max(idle / 4, _SHORTEST), 0.01 * max(idle, 1.0), LONGEST / 2)
