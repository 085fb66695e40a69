"""Population-based training (Jaderberg et al. 2017): the first spread of values, who copies whom, and mutation."""

from collections.abc import Callable, Mapping

import numpy as np

Values = dict[str, float]
_NEAR_ONE = ("gamma", "gae_lambda")  # what matters in these is their distance from 1


def spread(ranges: Mapping[str, tuple[float, float]], size: int, rng: np.random.Generator) -> list[Values]:
    """Each range in even steps, by ratio unless it touches zero. All but the first are dealt in a random order."""
    members: list[Values] = [{} for _ in range(size)]
    for index, (name, (low, high)) in enumerate(ranges.items()):
        low, high = _scale(name, low), _scale(name, high)
        steps = (np.geomspace if low * high > 0 else np.linspace)(low, high, size)
        for member, value in zip(members, rng.permutation(steps) if index else steps, strict=True):
            member[name] = _scale(name, float(value))
    return members


def copies(scores: Mapping[str, float], share: float, rng: np.random.Generator) -> dict[str, str]:
    """For each of the weakest, one of the strongest that is better than it."""
    count = min(max(round(share * len(scores)), share > 0), len(scores) // 2)
    order = sorted(scores, key=scores.__getitem__)
    chosen = {weak: order[-1 - int(rng.integers(count))] for weak in order[:count]}
    return {weak: strong for weak, strong in chosen.items() if scores[strong] > scores[weak]}


def mutated(values: Values, factor: float, allowed: Callable[[str, float], bool], rng: np.random.Generator) -> Values:
    """Each value rises or falls by `factor`. It may leave its first spread, but not what the setting allows."""
    moved = {
        name: _scale(name, _scale(name, value) * factor ** int(rng.choice([-1, 1]))) for name, value in values.items()
    }
    return {name: value if allowed(name, value) else values[name] for name, value in moved.items()}


def _scale(name: str, value: float) -> float:
    """To the scale on which it is spread and mutated, and back."""
    return 1 - value if name in _NEAR_ONE else value
