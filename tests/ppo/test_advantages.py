import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ppo import advantages

REWARD, VALUE = np.array([[1.0], [2.0], [3.0]]), np.array([[10.0], [20.0], [30.0], [40.0]])
NEVER, SECOND = np.zeros((3, 1), bool), np.array([[False], [True], [False]])


def gae(reward, value, terminated, truncated, cut, gamma, lam):
    last_value = np.zeros(reward.shape)
    last_value[truncated] = cut
    return np.stack(advantages.gae(reward, value, terminated | truncated, last_value, gamma, lam))


def test_an_unbroken_rollout():
    # Errors: 1 + 10 - 10 = 1, 2 + 15 - 20 = -3, 3 + 20 - 30 = -7. Each carries back at 0.5 × 0.8.
    np.testing.assert_allclose(gae(REWARD, VALUE, NEVER, NEVER, np.zeros(0), 0.5, 0.8)[:, 0], [-1.32, -5.8, -7])


def test_a_termination_is_worth_nothing_more():
    np.testing.assert_allclose(gae(REWARD, VALUE, SECOND, NEVER, np.zeros(0), 0.5, 0.8)[:, 0], [-6.2, -18, -7])


def test_a_time_limit_is_worth_its_true_last_observation_and_cuts_the_sum():
    # The second error is 2 + 0.5 × 100 - 20: neither the next episode's value of 30 nor its advantage counts.
    np.testing.assert_allclose(gae(REWARD, VALUE, NEVER, SECOND, np.array([100.0]), 0.5, 0.8)[:, 0], [13.8, 32, -7])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 1))
def test_it_equals_the_lambda_weighted_mean_of_n_step_returns(seed, gamma, lam):
    rng = np.random.default_rng(seed)
    reward, value, cut = rng.normal(size=(8, 3)), rng.normal(size=(9, 3)), rng.normal(size=(8, 3))
    ending = rng.choice(3, (8, 3), p=[0.7, 0.15, 0.15])
    advantage = gae(reward, value, ending == 1, ending == 2, cut[ending == 2], gamma, lam)
    for t, row in np.ndindex(8, 3):
        earned, expected = 0.0, 0.0
        for n, at in enumerate(range(t, 8)):
            earned += gamma**n * reward[at, row]
            last = ending[at, row] or at == 7
            after = [value[at + 1, row], 0.0, cut[at, row]][ending[at, row]]
            expected += lam**n * (1 if last else 1 - lam) * (earned + gamma ** (n + 1) * after)
            if last:
                break
        assert abs(advantage[t, row] - (expected - value[t, row])) < 1e-9
