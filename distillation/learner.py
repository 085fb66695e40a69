"""The distillation learner: what the student takes over from its teacher. The algorithm is in `update.py`."""

from dataclasses import replace

import numpy as np

from distillation.settings import DistillSettings
from distillation.update import DistillUpdate
from environments.base import Env
from models.actor import Actor
from models.errors import InputError
from models.networks.encoders import Encoded
from models.spaces import Spaces
from runtime.learning.on_policy import OnPolicyLearner
from runtime.pipeline.context import Context


class Distillation(OnPolicyLearner[DistillSettings]):
    """The student takes over the teacher's critic, ranges and exploration noise, for PPO to go on with."""

    SEEKS_REWARD = False
    LIVE = ("learning_rate", "final_rate_share", "latent_weight", "max_grad_norm", "adr_test_prob")

    def __init__(self, context: Context, student: Actor, teacher: Actor, env: Env, settings: DistillSettings) -> None:
        teacher.columns(env.spaces)
        inherited = {name: value for name, value in teacher.weights.items() if name == "log_std"}
        student = replace(
            student,
            weights=student.weights | inherited,
            critic=teacher.critic,
            ranges=teacher.ranges,
            levels=teacher.levels,
            multipliers=teacher.multipliers,
        )
        if settings.copy_layers:
            student = with_action_layers(student, teacher, env.spaces)
            settings = replace(settings, freeze=(*settings.freeze, "layers"))
        if settings.symmetry is None and not teacher.symmetric:  # a symmetric student could not follow it
            settings = replace(settings, symmetry=False)
        super().__init__(context, student, env, settings)
        self._teacher = replace(teacher, critic=None)

    def update(self) -> DistillUpdate:
        return DistillUpdate(self.plan(), self.settings, self._teacher)


def with_action_layers(student: Actor, teacher: Actor, spaces: Spaces) -> Actor:
    """The student with the teacher's action layers, and with the normalisation that they were trained under."""
    ours, theirs, columns = student.network, teacher.network, student.columns(spaces)
    if not (isinstance(ours, Encoded) and isinstance(theirs, Encoded)):
        raise InputError("copy_layers needs a teacher made with latent=, and an lstm_actor or a conv_actor as student.")
    for name in ("latent", "hidden", "activation"):
        if getattr(ours, name) != getattr(theirs, name):
            raise InputError(
                f"copy_layers needs equal action layers, but {name} is {getattr(ours, name)} in the student and "
                f"{getattr(theirs, name)} in the teacher."
            )
    if not np.array_equal(columns, teacher.columns(spaces)[: theirs.sensed]):
        raise InputError(
            "copy_layers needs a student that sees just what is not privileged: make it with blindfold=True."
        )
    source = teacher.normalizer
    return replace(
        student,
        weights=student.weights | {name: teacher.weights[name] for name in teacher.weights_of(["layers"])},
        normalizer=replace(source, mean=source.mean[: theirs.sensed], variance=source.variance[: theirs.sensed]),
    )
