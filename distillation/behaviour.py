"""The workers' half of distillation: the student acts, or the teacher does, and the teacher labels every step."""

from dataclasses import dataclass, replace

import numpy as np

from models import inference
from models.actor import Actor
from models.backends.ops import NUMPY
from models.networks.wrappers import WithLatent
from models.spaces import Spaces
from runtime.workers.behaviour import Act, Behaviour, Records


@dataclass(frozen=True, kw_only=True)
class Guided(Behaviour):
    """Actions are sampled, so that the labels also cover how to recover. The state is both actors' memories."""

    teacher: Actor
    teacher_share: float  # of the steps

    def start(self, count: int) -> np.ndarray:
        return NUMPY.concat([self.actor.start(count), self.teacher.start(count)])

    def bind(self, spaces: Spaces, rng: np.random.Generator) -> Act:
        student, teacher, xp, split = self.actor, self.teacher, self.xp, self.actor.network.state_size
        sensed, known, run = student.columns(spaces), teacher.columns(spaces), inference.of(student, xp=xp)
        ask, size = (
            inference.of(replace(teacher, network=WithLatent(teacher.network)), xp=xp),
            teacher.actions.head_size,
        )

        def act(observation: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, Records, np.ndarray]:
            own_head, own_state = run(observation[:, sensed], state[:, :split])
            answer, teacher_state = ask(observation[:, known], state[:, split:])
            label, latent = answer[:, :size], answer[:, size:]
            guided = rng.random((len(label), 1)) < self.teacher_share
            head = guided * label + ~guided * own_head
            action = student.actions.decode(xp, student.actions.sample(student.weights, head, rng, xp))
            records = {"label": label} | ({"latent": latent} if latent.size else {})
            return action, records, xp.concat([own_state, teacher_state])

        return act
