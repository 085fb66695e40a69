import numpy as np
import pytest

from models import forward
from models.actions import Choices
from models.actor import new_actor
from models.encoders import Encoded, Lstm
from models.networks import Mlp
from models.spaces import Spaces
from runtime import inference
from runtime.inference import Models, Question

SPACES, RNG = Spaces({"x": 3}, Choices((2,), (0,))), np.random.default_rng(0)
PLAIN, RECURRENT = (
    new_actor(SPACES, network, SPACES.groups, RNG, 0.0) for network in (Mlp((4,)), Encoded(Lstm(2), 2, 3, (4,), "elu"))
)


def question(actor, rows, attached=False):
    x, state = (RNG.standard_normal((rows, size), np.float32) for size in (3, actor.network.state_size))
    return Question(0, actor.identity, x, state, actor if attached else None)


@pytest.mark.parametrize("back_end", [forward.local, forward.in_tensorflow])
def test_a_mixed_batch_is_answered_as_each_would_answer_itself(back_end, monkeypatch):
    monkeypatch.setattr(forward, "fastest", back_end)
    actors = (PLAIN, RECURRENT, PLAIN, RECURRENT)
    asked = [question(actor, 1 + index, attached=index > 1) for index, actor in enumerate(actors)]
    for actor, each, answer in zip(actors, asked, Models().answer(asked), strict=True):
        for got, expected in zip(answer, forward.local(actor)(each.x, each.state), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-6)


def test_a_server_asks_for_a_model_that_it_lacks_or_has_forgotten(monkeypatch):
    monkeypatch.setattr(inference, "CACHE_SIZE", 1)
    models, steps = Models(), [(PLAIN, False), (PLAIN, True), (PLAIN, False), (RECURRENT, True), (PLAIN, False)]
    assert [models.answer([question(actor, 1, sent)])[0] is not None for actor, sent in steps] == [0, 1, 1, 1, 0]
