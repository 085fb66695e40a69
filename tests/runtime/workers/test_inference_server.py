import numpy as np
import pytest

from distillation.behaviour import Guided
from models import inference
from models.actions import Choices
from models.actor import new_actor
from models.networks import Mlp
from models.networks.encoders import Encoded, Lstm
from models.spaces import Spaces
from offpolicy.exploration import Exploring
from runtime.workers import inference_server
from runtime.workers.behaviour import Sampling
from runtime.workers.inference_server import Models, Question

SPACES, RNG = Spaces({"x": 3}, Choices((2,), (0,))), np.random.default_rng(0)
PLAIN, RECURRENT = (
    new_actor(SPACES, network, SPACES.groups, RNG, 0.0) for network in (Mlp((4,)), Encoded(Lstm(2), 2, 3, (4,), "elu"))
)


def question(actor, rows, attached=False):
    x, state = (RNG.standard_normal((rows, size), np.float32) for size in (3, actor.network.state_size))
    return Question(0, actor.identity, x, state, actor if attached else None)


@pytest.mark.parametrize("back_end", [inference.local, inference.in_tensorflow])
def test_a_mixed_batch_is_answered_as_each_would_answer_itself(back_end, monkeypatch):
    monkeypatch.setattr(inference, "fastest", back_end)
    actors = (PLAIN, RECURRENT, PLAIN, RECURRENT)
    asked = [question(actor, 1 + index, attached=index > 1) for index, actor in enumerate(actors)]
    for actor, each, answer in zip(actors, asked, Models().answer(asked), strict=True):
        for got, expected in zip(answer, inference.local(actor)(each.x, each.state), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-6)


def test_a_server_asks_for_a_model_that_it_lacks_or_has_forgotten(monkeypatch):
    monkeypatch.setattr(inference_server, "CACHE_SIZE", 1)
    models, steps = Models(), [(PLAIN, False), (PLAIN, True), (PLAIN, False), (RECURRENT, True), (PLAIN, False)]
    assert [models.answer([question(actor, 1, sent)])[0] is not None for actor, sent in steps] == [0, 1, 1, 1, 0]


@pytest.mark.parametrize("kind", ["sampling", "guided", "exploring"])
def test_each_way_of_acting_asks_the_server_for_all_its_actors_and_acts_as_it_would_alone(kind, monkeypatch):
    behaviour = {
        "sampling": Sampling(RECURRENT),
        "guided": Guided(PLAIN, teacher=RECURRENT, teacher_share=0.5),
        "exploring": Exploring(PLAIN, explorers={"boltzmann": 1}, temperature=0.1, grades=(1,) * 5),
    }[kind]
    models, asked, x = Models(), [], RNG.standard_normal((5, 3), np.float32)

    def served(actor):
        asked.append(actor.sha256())
        return lambda *given: models.answer([Question(0, actor.identity, *given, actor)])[0]

    def acted():
        return behaviour.bind(SPACES, np.random.default_rng(0))(x, behaviour.start(5))

    alone = acted()
    monkeypatch.setattr(inference._thread, "maker", served, raising=False)
    np.testing.assert_equal(acted(), alone)
    assert len(set(asked)) == 1 + (kind == "guided")
