"""Automatic domain randomisation (Akkaya et al. 2019). Workers draw episodes; the trainer alone moves the bounds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from models.errors import InputError, unknown

Mode = bool | Literal["fixed"]  # True for bounds that move, "fixed" for bounds that are at their limits throughout
Values = dict[str, float]
Ranges = dict[str, tuple[float, float]]
Limits = Mapping[str, tuple[float, float]]
SIDES = ("low", "high")


@dataclass(frozen=True)
class Parameter:
    low: float
    nominal: float
    high: float
    adaptive: bool = True  # its bounds start at `nominal` and have to be earned; otherwise they are the limits
    given: bool = False  # the limits are the user's


@dataclass(frozen=True)
class Test:
    """An episode that holds one parameter at one of its bounds."""

    name: str
    side: int  # an index into SIDES
    value: float
    score: float = 0.0


@dataclass(frozen=True)
class Randomization:
    parameters: dict[str, Parameter]
    thresholds: tuple[float, float] = (
        0.5,
        0.8,
    )  # a bound narrows below the first mean score, and widens from the second

    @property
    def limits(self) -> Ranges:
        return {name: (each.low, each.high) for name, each in self.parameters.items()}

    def held(self) -> "Randomization":
        """With no room around the nominal values."""
        narrowed = {name: replace(each, low=each.nominal, high=each.nominal) for name, each in self.parameters.items()}
        return replace(self, parameters=narrowed)

    def movable(self) -> list[tuple[str, int]]:
        """The bounds that tests can move."""
        return [
            (name, side)
            for name, each in self.parameters.items()
            for side, limit in enumerate((each.low, each.high))
            if each.adaptive and limit != each.nominal
        ]

    def start(self, earned: Limits) -> Ranges:
        """The ranges for an actor that has earned these in an earlier node."""
        ranges = self.limits
        for name, each in self.parameters.items():
            if each.adaptive:
                low, high = earned.get(name, (each.nominal, each.nominal))
                ranges[name] = (min(max(low, each.low), each.nominal), max(min(high, each.high), each.nominal))
        return ranges

    def draw(self, ranges: Ranges, test_prob: float, rng: np.random.Generator) -> tuple[Values, Test | None]:
        """One episode's values: uniform within `ranges`, except for the one that a test pins."""
        values = {name: float(rng.uniform(low, high)) for name, (low, high) in ranges.items()}
        if rng.random() >= test_prob or not (movable := self.movable()):
            return values, None
        name, side = movable[rng.integers(len(movable))]
        return values | {name: ranges[name][side]}, Test(name, side, ranges[name][side])

    def scaled(self, values: Values) -> list[float]:
        """For a network to read: 0 at the nominal value, and 1 across the limits."""
        return [(values[name] - p.nominal) / (p.high - p.low or 1) for name, p in self.parameters.items()]


def randomization(
    mode: Mode, declared: Mapping[str, Parameter], limits: Limits | None, thresholds: tuple[float, float] | None = None
) -> Randomization | None:
    """An environment's own parameters, with the user's `limits` in place of its own."""
    if not mode:
        if limits:
            raise InputError('limits have no effect without randomisation: set adr to true or "fixed" too.')
        return None
    parameters = dict(declared)
    for name, (low, high) in (limits or {}).items():
        if name not in parameters:
            raise unknown("parameter", name, parameters, "in limits")
        parameters[name] = replace(parameters[name], low=low, high=high, given=True)
    for name, each in parameters.items():
        if not each.low <= each.nominal <= each.high:
            raise InputError(
                f"the limits of {name}, {each.low} to {each.high}, must hold its nominal value {each.nominal}."
            )
    if mode == "fixed":
        parameters = {name: replace(each, adaptive=False) for name, each in parameters.items()}
    return Randomization(parameters, thresholds) if thresholds else Randomization(parameters)


class Bounds:
    """The trainer's half: a queue of scores for each bound, and the ranges that follow from them."""

    def __init__(self, randomization: Randomization, earned: Limits, queue_len: int, step: float) -> None:
        self._randomization, self._queue_len, self._step = randomization, queue_len, step
        self.ranges = randomization.start(earned)
        self._queues: dict[tuple[str, int], list[float]] = {bound: [] for bound in randomization.movable()}

    def judge(self, tests: Iterable[Test]) -> None:
        narrow_below, widen_from = self._randomization.thresholds
        for test in tests:
            if test.value != self.ranges[test.name][test.side]:
                continue  # it began before the bound last moved, and says nothing of where it is now
            queue = self._queues[test.name, test.side]
            queue.append(test.score)
            if len(queue) == self._queue_len:
                mean = sum(queue) / len(queue)
                queue.clear()
                if not narrow_below <= mean < widen_from:
                    self._move(test.name, test.side, outwards=mean >= widen_from)

    def scalars(self) -> dict[str, float]:
        """Each movable bound, and `width`: the mean share of the way to their limits that they have come."""
        bounds = {f"adr/{name}_{SIDES[side]}": self.ranges[name][side] for name, side in self._queues}
        return bounds | {"adr/width": float(np.mean([self._share(*bound) for bound in self._queues] or [1.0]))}

    def state(self) -> dict[str, Any]:
        return {"ranges": self.ranges, "queues": self._queues}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.ranges, self._queues = state["ranges"], state["queues"]

    def _share(self, name: str, side: int) -> float:
        nominal = self._randomization.parameters[name].nominal
        return (self.ranges[name][side] - nominal) / (self._randomization.limits[name][side] - nominal)

    def _move(self, name: str, side: int, outwards: bool) -> None:
        nominal, limit = self._randomization.parameters[name].nominal, self._randomization.limits[name][side]
        share = round(min(max(self._share(name, side) + (self._step if outwards else -self._step), 0.0), 1.0), 9)
        bound, (low, high) = (1 - share) * nominal + share * limit, self.ranges[name]
        self.ranges = self.ranges | {name: (low, bound) if side else (bound, high)}
