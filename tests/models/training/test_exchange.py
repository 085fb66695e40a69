"""Sums over shards, whichever process holds which."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from models.normalizer import Moments
from models.training.exchange import Exchange


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.integers(0, 3), min_size=7, max_size=7), st.permutations(range(4)))
def test_a_mean_has_the_same_bits_however_the_shards_are_dealt_and_summed(owners, order):
    rng = np.random.default_rng(0)
    parts = np.float32(rng.standard_normal((7, 500)) * 10 ** rng.uniform(-8, 3, (7, 500)))
    sent = []
    for process in order:
        owns = [shard for shard, owner in enumerate(owners) if owner == process]
        Exchange(7, owns, lambda own: sent.append(own) or own).mean(parts[owns], 500)
    mean = Exchange(7, (), lambda _: sum(sent)).mean([], 500)
    assert mean.tobytes() == Exchange(7, range(7)).mean(parts, 500).tobytes()
    np.testing.assert_allclose(mean, parts.mean(axis=0, dtype=float), rtol=1e-6, atol=1e-9)


def test_a_part_that_is_not_finite_shows_in_the_mean():
    mean = Exchange(2, (0, 1)).mean(np.float32([[1, np.nan, 3], [1, 1, np.inf]]), 3)
    assert np.isfinite(mean).tolist() == [True, False, False]


def test_the_moments_of_equal_shards_pool_to_those_of_the_whole():
    rows = np.random.default_rng(0).normal([[[0, 5]], [[3, -5]], [[9, 0]]], 2, (3, 100, 2))
    pooled = Moments.pooled(rows.mean(axis=1), rows.var(axis=1), 300)
    np.testing.assert_allclose(pooled[:2], Moments.of(rows.reshape(-1, 2))[:2])
