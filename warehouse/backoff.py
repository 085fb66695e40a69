"""How long to sleep between looks at MPI, whose own blocking calls spin a whole core."""

# Hooks are promised a call every 50 ms; the rest is room for the scheduler.
LONGEST = 0.045
_SHORTEST = 20e-6


def client_pause(waited: float) -> float:
    """A twentieth of the time already waited, so sleeping never adds much to a wait, short or long."""
    return min(max(waited / 20, _SHORTEST), LONGEST)


def broker_pause(idle: float) -> float:
    """Under 2 ms on average while requests keep coming, as every rank pays it; more after a quiet second."""
    return min(max(idle / 2, _SHORTEST), 0.0036 * max(idle, 1.0), LONGEST / 2)
