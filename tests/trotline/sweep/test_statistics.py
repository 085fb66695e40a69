"""Intervals, against values worked out by hand and against SciPy's own test."""

import numpy as np
import pytest
from scipy import stats

from trotline.sweep.statistics import Estimate, difference, judgement, mean_of


def test_a_mean_has_students_interval():
    found = mean_of([1, 2, 3])
    assert (found.value, found.margin) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-3)
    assert mean_of([7]) == Estimate(7, None)


@pytest.mark.parametrize(("comparisons", "level"), [(1, 0.95), (5, 0.99)])
def test_a_difference_has_welchs_interval_which_widens_with_the_settings(comparisons, level):
    values, baseline = [3.1, 4.7, 3.9, 6.0], [1.0, 1.2, 1.1]
    theirs = stats.ttest_ind(values, baseline, equal_var=False).confidence_interval(level)
    assert difference(values, baseline, comparisons).interval == pytest.approx(tuple(theirs))


@pytest.mark.parametrize(
    ("values", "baseline", "said"),
    [
        ([2, 3, 4], [1, 2, 3], "within the noise"),
        ([12, 13, 14], [1, 2, 3], "higher"),
        ([0, 0, 0], [1, 1, 1], "too few seeds to tell"),
        ([0] * 4, [1] * 4, "lower"),
        ([0.1] * 3, [0.1] * 7, "within the noise"),
        ([100], [1, 2, 3], "too few seeds to tell"),
    ],
)
def test_what_is_said_of_a_difference(values, baseline, said):
    assert judgement(difference(values, baseline)) == said


def test_like_settings_are_told_apart_at_most_one_time_in_twenty():
    draws = np.random.default_rng(0).normal(size=(600, 2, 3))
    assert 0.01 < np.mean([judgement(difference(*pair)) != "within the noise" for pair in draws]) <= 0.05
