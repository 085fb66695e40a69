"""Means over seeds, and differences between settings, with their intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float | None  # half of the interval. None where the seeds are too few to give one

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return (None, None) if self.margin is None else (self.value - self.margin, self.value + self.margin)


def mean_of(values: Sequence[float]) -> Estimate:
    """With Student's interval."""
    if len(values) < 2:
        return Estimate(float(values[0]), None)
    return Estimate(float(np.mean(values)), _quantile(len(values) - 1, 1) * _variance_of_mean(values) ** 0.5)


def difference(values: Sequence[float], baseline: Sequence[float], comparisons: int = 1) -> Estimate:
    """With Welch's interval, widened by Bonferroni's rule: of many like settings, one would stand out by chance."""
    value = float(np.mean(values) - np.mean(baseline))
    if min(len(values), len(baseline)) < 2:
        return Estimate(value, None)
    variances, counts = np.array([(_variance_of_mean(each), len(each)) for each in (values, baseline)]).T
    if variances.max() < _ROUNDING**2:  # as with a figure that is 0 or 1. Only the odds of so clean a split can tell
        is_sure = 2 / math.comb(len(values) + len(baseline), len(values)) < (1 - CONFIDENCE) / comparisons
        return Estimate(value, 0.0 if is_sure or abs(value) < _ROUNDING else None)
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    return Estimate(value, _quantile(freedom, comparisons) * float(variances.sum()) ** 0.5)


def judgement(change: Estimate) -> str:
    if change.margin is None:
        return "too few seeds to tell"
    if abs(change.value) <= change.margin + _ROUNDING:
        return "within the noise"
    return "higher" if change.value > 0 else "lower"


def _variance_of_mean(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) / len(values)


def _quantile(freedom: float, comparisons: int) -> float:
    return float(stats.t.ppf(1 - (1 - CONFIDENCE) / 2 / comparisons, freedom))
