import numpy as np
import pytest

from models.backends.ops import NUMPY
from models.networks import Mlp
from models.symmetry import Flip, symmetrized
from models.training import muon
from models.training.adam import Adam
from models.training.descent import Descent, Trainable


@pytest.mark.parametrize("shape", [(40, 64), (64, 40)])
def test_it_keeps_the_singular_vectors_and_evens_out_their_values(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal(shape), full_matrices=False)
    direction = muon.Muon(shape, None).direction(NUMPY, left * np.geomspace(1, 0.1, 40) @ right) / 8
    values = left.T @ direction @ right.T
    np.testing.assert_allclose(values, np.diag(values.diagonal()), atol=1e-9)
    assert 0.6 < values.diagonal().min() < values.diagonal().max() < 1.25


def test_the_two_blocks_of_a_symmetric_matrix_give_what_the_whole_does(monkeypatch):
    monkeypatch.setattr(muon, "_COEFFICIENTS", (1.875, -1.25, 0.375))  # with these it converges
    monkeypatch.setattr(muon, "_TURNS", 20)
    flips = Flip.joined([Flip.of([2, 3, 0, 1], [1, -1, 1, -1]), Flip.of(sign=[1, -1, -1])]), Flip.pairs(12)
    momentum = symmetrized({"w": np.random.default_rng(0).standard_normal((7, 12))}, {"w": flips})["w"]
    left, _, right = np.linalg.svd(momentum, full_matrices=False)
    found = muon.Muon((7, 12), flips).direction(NUMPY, momentum)
    np.testing.assert_allclose(found, 12**0.5 * left @ right, atol=1e-5)


def test_narrow_weights_take_adams_step_and_all_stay_symmetric_or_frozen():
    rng, network = np.random.default_rng(0), Mlp((32, 32))
    flips = network.flips(Flip.pairs(32), Flip.of([1, 0], [-1, -1]))
    weights = symmetrized(network.init(rng, 32, 2, 1.0), flips)
    after = {}
    for optimiser in ("adam", "muon"):
        descent = Descent([Trainable(weights, ["layers/0/w"], flips)], None, (), optimiser)
        flat = descent.flatten([weights])
        gradient = descent._constrained(NUMPY, np.random.default_rng(1).standard_normal(len(flat), np.float32))
        flat, _ = descent.step(
            NUMPY, flat, Adam.new(len(flat)), gradient, {"learning_rate": 0.01, "max_grad_norm": 1.0}
        )
        (after[optimiser],) = descent.unflatten(flat)
    assert [name for name in weights if (after["muon"][name] != after["adam"][name]).any()] == ["layers/1/w"]
    assert np.array_equal(after["muon"]["layers/0/w"], weights["layers/0/w"])
    assert all(np.array_equal(each, after["muon"][name]) for name, each in symmetrized(after["muon"], flips).items())
    assert (after["muon"]["layers/1/w"] - weights["layers/1/w"]).std() == pytest.approx(0.01, rel=0.4)
