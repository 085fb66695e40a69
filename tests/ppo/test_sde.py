import numpy as np
import pytest
from scipy import stats

from models.actions import Choices, Continuous
from models.actor import SDE_LOG_STD, new_actor
from models.backends.ops import NUMPY
from models.backends.tf_ops import TENSORFLOW, tf
from models.errors import InputError
from models.networks import Mlp
from models.networks.encoders import Encoded, Lstm
from models.spaces import Spaces
from ppo.algorithm import evaluate_actions
from ppo.sde import SdeSampling, with_sde

SPACES = Spaces({"x": 3}, Continuous.within(-np.ones(2), np.ones(2)))


def sampled(network, x, steps):
    rng = np.random.default_rng(0)
    actor = with_sde(new_actor(SPACES, network, SPACES.groups, rng, -1.0), rng)
    behaviour = SdeSampling(actor, interval=3)
    act, state, records = behaviour.bind(SPACES, rng), behaviour.start(len(x)), []
    for _ in range(steps):
        _, record, state = act(x, state)
        records.append(record)
    return actor, behaviour.finish({name: np.stack([each[name] for each in records]) for name in records[0]})


def test_noise_holds_for_its_interval_and_has_the_density_that_is_recorded():
    x = np.float32([[1, -2, 0.5]]).repeat(3000, axis=0)
    actor, records = sampled(Mlp((8,), "tanh"), x, 4)
    sample, w = records["sample"], actor.weights
    assert (sample[0] == sample[2]).all() and (sample[2] != sample[3]).all()
    std = np.sqrt(np.tanh(x[0] @ w["layers/0/w"]) ** 2 @ np.exp(w[SDE_LOG_STD]) ** 2)
    assert sample[0].std(axis=0) == pytest.approx(std, rel=0.04)
    expected = stats.norm.logpdf(sample, actor.head(NUMPY, x, None)[0], std).sum(axis=-1, keepdims=True)
    assert records["log_prob"] == pytest.approx(expected, abs=1e-3)


def test_it_starts_with_the_actors_own_spread_and_the_update_sees_what_workers_saw():
    x = np.random.default_rng(1).standard_normal((500, 3), np.float32)
    actor, records = sampled(Encoded(Lstm(4), 2, 3, (16,), "relu"), x, 2)
    assert records["sample"][0].std() == pytest.approx(np.exp(-1), rel=0.1)
    rows = {"input": np.stack([x, x], 1), "sample": records["sample"].swapaxes(0, 1), "state": actor.start(500)}
    given = tf.nest.map_structure(tf.constant, (actor.weights, rows | {"carry": np.ones((500, 2, 1), np.float32)}))
    assert evaluate_actions(TENSORFLOW, actor, True, *given)[0].numpy().ravel() == pytest.approx(
        records["log_prob"].T.ravel(), abs=1e-3
    )


def test_choices_are_refused():
    spaces, rng = Spaces({"x": 3}, Choices((2,), (0,))), np.random.default_rng(0)
    with pytest.raises(InputError, match="sde_interval is for continuous actions"):
        with_sde(new_actor(spaces, Mlp((4,)), spaces.groups, rng, 0.0), rng)
