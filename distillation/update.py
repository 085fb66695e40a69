"""One update of distillation: the losses on a minibatch of sequences, and the descent on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from distillation.behaviour import Guided
from distillation.settings import DistillSettings
from models.actor import Actor
from models.backends.ops import LearningOps, Tensor
from models.networks.encoders import Encoded
from models.normalizer import normalized
from models.training.descent import Descent, Tensors, Trainable
from models.training.exchange import Exchange
from models.training.unroll import unroll
from runtime.learning.batch_learner import linear_schedule
from runtime.workers.behaviour import Behaviour
from runtime.workers.rollouts import Rollout, as_sequences
from runtime.workers.update import Plan, Trained, Update, descent_kind


@dataclass(frozen=True)
class DistillUpdate(Update):
    plan: Plan
    settings: DistillSettings
    teacher: Actor

    def behaviour(self, actor: Actor, epoch: int) -> Behaviour:
        share = self.settings.share_at(epoch / self.plan.epochs)
        # While the teacher helps, an episode says nothing about what the student can cope with.
        return Guided(actor, 0.0 if share else self.settings.adr_test_prob, teacher=self.teacher, teacher_share=share)

    def compile(self, actor: Actor, on_gpu: bool = False) -> Descent:
        spaces, ours, theirs = self.plan.spaces, actor.network, self.teacher.network
        with_latent = isinstance(ours, Encoded) and isinstance(theirs, Encoded) and ours.latent == theirs.latent

        def loss(xp: LearningOps, weights: Sequence[Tensors], rows: Tensors, given: Tensors) -> tuple[Tensor, dict]:
            x = normalized(
                xp, spaces.select(xp, rows["observation"], actor.inputs), given["actor_mean"], given["actor_gain"]
            )
            head, latent = unroll(xp, ours, weights[0], x, rows["state"], rows["carry"])
            action_loss = xp.mean(actor.actions.mismatch(xp, head, xp.reshape(rows["label"], head.shape[1])))
            if not with_latent:
                return action_loss, {"action_loss": action_loss}
            error = latent - xp.reshape(rows["latent"], latent.shape[1])
            latent_loss = xp.mean(error * error)
            total = action_loss + given["latent_weight"] * latent_loss
            return total, {"action_loss": action_loss, "latent_loss": latent_loss}

        model = Trainable(actor.weights, self.plan.frozen, actor.flips(spaces) if actor.symmetric else None)
        metrics = ("action_loss", "latent_loss") if with_latent else ("action_loss",)
        return descent_kind(on_gpu)([model], loss, metrics, self.settings.optimiser)

    def learn(
        self, compiled: Descent, trained: Trained, rollouts: Sequence[Rollout], exchange: Exchange
    ) -> tuple[Trained, dict[str, float]]:
        s, plan, progress = self.settings, self.plan, trained.epoch / self.plan.epochs
        seen = plan.moments([each.observation[:-1] for each in rollouts], plan.spaces.size, exchange)
        actor = plan.observing(trained.actor, seen)
        rate = linear_schedule(s.learning_rate, s.learning_rate * s.final_rate_share, progress)
        given = {"learning_rate": rate, "latent_weight": s.latent_weight, "max_grad_norm": s.max_grad_norm}
        scaling = dict(zip(("actor_mean", "actor_gain"), actor.normalizer.mean_and_gain, strict=True))
        batches = [as_sequences(each, {"observation": each.observation[:-1], **each.records}) for each in rollouts]
        minibatches = plan.minibatches(trained.epoch, exchange.owns)
        (weights,), optimiser, metrics = compiled(
            [actor.weights], trained.optimiser, batches, minibatches, given | scaling, exchange
        )
        metrics |= {"learning_rate": rate, "teacher_share": s.share_at(progress)}
        trained = replace(trained, actor=replace(actor, weights=weights), optimiser=optimiser)
        return trained, {f"distill/{name}": value for name, value in metrics.items()}
