"""The actors with memory, against independent implementations."""

from dataclasses import replace

import numpy as np
import pytest

from models.actions import Continuous
from models.actor import new_actor
from models.backends.ops import NUMPY
from models.backends.tf_ops import TENSORFLOW, tf
from models.mixture import mixture_of
from models.networks import Mlp
from models.networks.encoders import CausalConv, Encoded, Lstm
from models.networks.history import History
from models.spaces import Spaces
from models.training.unroll import unroll

X = np.random.default_rng(0).standard_normal((2, 20, 5), np.float32)


def stepped(function, weights, x, state_size, carry=None):
    state, outputs = np.zeros((len(x), state_size), np.float32), []
    for t in range(x.shape[1]):
        output, state = function(NUMPY, weights, x[:, t], state)
        state = state if carry is None else state * carry[:, t]
        outputs.append(output)
    return np.stack(outputs, axis=1)


def test_the_lstm_is_tensorflows():
    lstm = Lstm(6)
    w = lstm.init(np.random.default_rng(1), 5, 3)
    zeros, none = np.zeros((2, 6), np.float32), np.zeros(6, np.float32)
    outputs = tf.raw_ops.BlockLSTMV2(
        seq_len_max=20, x=X.swapaxes(0, 1), cs_prev=zeros, h_prev=zeros, w=w["encoder/gates/0/w"],
        wci=none, wcf=none, wco=none, b=w["encoder/gates/0/b"],
    ).h.numpy()  # fmt: skip
    expected = outputs.swapaxes(0, 1) @ w["encoder/out/0/w"]
    np.testing.assert_allclose(stepped(lstm, w, X, 12), expected, atol=1e-5)


def test_the_streaming_convolution_is_a_dilated_one_over_the_whole_sequence():
    conv = CausalConv(4, 3)
    w = conv.init(np.random.default_rng(1), 5, 3)
    signal = np.tanh(X @ w["encoder/in/0/w"])
    for level in range(3):
        padded, kernel = np.pad(signal, [(0, 0), (2**level, 0), (0, 0)]), w[f"encoder/conv{level}/0/w"].reshape(2, 4, 4)
        signal = signal + np.tanh(tf.nn.convolution(padded, kernel, dilations=2**level))
    np.testing.assert_allclose(stepped(conv, w, X, conv.state_size), signal @ w["encoder/out/0/w"], atol=1e-5)

    nudged = X.copy()
    nudged[:, 5] += 1
    moved = (stepped(conv, w, nudged, conv.state_size) != stepped(conv, w, X, conv.state_size)).any(axis=(0, 2))
    assert np.flatnonzero(moved).tolist() == list(range(5, 13))


@pytest.mark.parametrize("encoder", [Lstm(6), CausalConv(4, 2)], ids=["lstm", "conv"])
def test_unrolling_clears_the_memory_where_an_episode_ends(encoder):
    network = Encoded(encoder, 4, 5, (8,), "tanh")
    weights, carry = network.init(np.random.default_rng(1), 5, 2, gain=1.0), np.ones((2, 20, 1), np.float32)
    carry[0, 7] = 0
    heads, _ = unroll(
        TENSORFLOW, network, weights, tf.constant(X), tf.zeros((2, network.state_size)), tf.constant(carry)
    )
    heads = heads.numpy().reshape(2, 20, 2)
    np.testing.assert_allclose(heads, stepped(network, weights, X, network.state_size, carry), atol=1e-5)
    np.testing.assert_allclose(heads[:1, 8:], stepped(network, weights, X[:1, 8:], network.state_size), atol=1e-5)


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_mixture_whose_gate_picks_one_primitive_acts_as_that_did_alone(chosen):
    spaces, rng = Spaces({"a": 2, "b": 3}, Continuous.within(-9 * np.ones(2), 9 * np.ones(2))), np.random.default_rng(0)
    primitives = []
    for inputs, mean, spread in [({"b": 3}, 5.0, 0.05), ({"b": 3, "a": 2}, -1.0, 0.4)]:
        actor = new_actor(spaces, Mlp((8,)), inputs, rng, 0.0)
        normalizer = actor.normalizer.updated(rng.normal(mean, spread, (50, sum(inputs.values()))))
        primitives.append(replace(actor, normalizer=normalizer, weights={k: 30 * w for k, w in actor.weights.items()}))
    mixture = mixture_of(primitives, spaces, spaces.groups, (), rng, 0.0)
    mixture.weights["gate/0/b"][chosen] = 100
    groups = {name: rng.normal(2, 4, (40, size)).astype(np.float32) for name, size in spaces.groups.items()}
    np.testing.assert_allclose(
        mixture.act(NUMPY, groups, None)[0], primitives[chosen].act(NUMPY, groups, None)[0], atol=2e-3
    )


def test_a_history_is_the_last_input_and_a_running_mean_of_the_earlier_ones():
    network = History(1, (1.0, 0.25), (), "elu")
    weights = {"layers/0/w": np.eye(3, dtype=np.float32), "layers/0/b": np.zeros(3, np.float32)}
    heads = stepped(network, weights, np.float32([[[4], [8], [0]]]), network.state_size)
    assert heads[0].tolist() == [[4, 0, 0], [8, 4, 1], [0, 8, 2.75]]
