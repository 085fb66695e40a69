"""Generalised advantage estimation (Schulman et al. 2016), and V-trace (Espeholt et al. 2018) for stale rollouts."""

import numpy as np


def gae(
    reward: np.ndarray,
    value: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    cut_value: np.ndarray,
    gamma: float,
    gae_lambda: float,
    trace: np.ndarray | None = None,
) -> np.ndarray:
    """Advantages (T, n), from `value` (T + 1, n) and the other arrays (T, n).

    After an episode's end, `value` belongs to the next episode. A termination is worth nothing more. A time
    limit is worth the value of the true last observation: `cut_value` has those, in row-major order.

    `trace` is each action's importance ratio, capped at 1. With it, all that follows an action counts only as far as
    today's policy would have taken that action, and `value + trace * advantage` is V-trace's target.
    """
    next_value = np.where(terminated, 0.0, value[1:])
    next_value[truncated] = cut_value
    advantage = reward + gamma * next_value - value[:-1]
    carried = gamma * gae_lambda * ~(terminated | truncated)
    if trace is not None:
        carried[:-1] *= trace[1:]
    for t in reversed(range(len(reward) - 1)):
        advantage[t] += carried[t] * advantage[t + 1]
    return advantage
