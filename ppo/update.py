"""One PPO update, all passes and minibatches, as a single XLA function from arrays to arrays."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.actor import Actor
from models.adam import Adam, Layout, clip_norm
from models.errors import NonFiniteError
from models.ops import Tensor
from models.tf_ops import TENSORFLOW, tf
from ppo import losses
from ppo.batch import Batch

FIGURES = ("policy_loss", "value_loss", "entropy", "kl", "clipped_share")


class Knobs(NamedTuple):
    """Arguments of the compiled function, so that changing one compiles nothing."""

    learning_rate: Tensor
    clip: Tensor
    entropy: Tensor
    max_grad_norm: Tensor


class Update:
    """Holds shapes only. The weights are one vector: the actor's, then the critic's."""

    def __init__(self, actor: Actor) -> None:
        assert actor.critic is not None
        self._actor, self._critic = actor, actor.critic
        self._actor_layout, self._critic_layout = Layout(actor.weights), Layout(actor.critic.weights)
        self._sizes = [self._actor_layout.size, self._critic_layout.size]
        self._compiled = tf.function(self._descend, jit_compile=True, autograph=False)

    def __call__(
        self, actor: Actor, adam: tuple | None, batch: Batch, minibatches: np.ndarray, knobs: Knobs
    ) -> tuple[Actor, tuple, dict[str, float]]:
        """`minibatches` (passes, count, size) holds row numbers. The figures are means over the last pass."""
        assert actor.critic is not None
        weights = np.concatenate(
            [self._actor_layout.flatten(actor.weights), self._critic_layout.flatten(actor.critic.weights)]
        )
        optimiser = Adam(*adam) if adam else Adam.new(len(weights))
        arguments = (weights, optimiser, batch, minibatches.astype(np.int32), Knobs(*map(np.float32, knobs)))
        results = self._compiled(*tf.nest.map_structure(tf.constant, arguments))
        weights, optimiser, figures = tf.nest.map_structure(np.array, results)
        if not np.isfinite(weights).all():
            raise NonFiniteError("an update diverged, and was thrown away. Try a lower learning_rate.")
        actor_part, critic_part = np.split(weights, self._sizes[:1])
        critic = replace(actor.critic, weights=self._critic_layout.arrays(critic_part))
        actor = replace(actor, weights=self._actor_layout.arrays(actor_part), critic=critic)
        return actor, tuple(optimiser), dict(zip(FIGURES, figures.tolist(), strict=True))

    def gradients(self, weights: Tensor, rows: Batch, start_log_prob: Tensor, knobs: Knobs) -> tuple[Tensor, Tensor]:
        """The gradient on one minibatch, and its FIGURES."""
        with tf.GradientTape() as tape:
            tape.watch(weights)
            actor_part, critic_part = tf.split(weights, self._sizes)
            log_prob, entropy = self._policy(actor_part, rows)
            value = self._critic.standard_value(TENSORFLOW, self._critic_layout.tensors(critic_part), rows.critic_input)
            policy_loss = losses.policy_loss(
                log_prob, start_log_prob, rows.behaviour_log_prob, rows.advantage, knobs.clip
            )
            value_loss = losses.value_loss(value, rows.value_target)
            loss = policy_loss + value_loss - knobs.entropy * entropy
        kl, clipped = (
            losses.approximate_kl(log_prob, start_log_prob),
            losses.clipped_share(log_prob, start_log_prob, knobs.clip),
        )
        return tape.gradient(loss, weights), tf.stack([policy_loss, value_loss, entropy, kl, clipped])

    def apply(self, weights: Tensor, adam: Adam, gradient: Tensor, knobs: Knobs) -> tuple[Tensor, Adam]:
        parts = [clip_norm(part, knobs.max_grad_norm) for part in tf.split(gradient, self._sizes)]
        return adam.apply(weights, tf.concat(parts, 0), knobs.learning_rate)

    def _policy(self, flat: Tensor, rows: Batch) -> tuple[Tensor, Tensor]:
        """The samples' log-probabilities, and the mean entropy."""
        weights, actions = self._actor_layout.tensors(flat), self._actor.actions
        head, _ = self._actor.network(TENSORFLOW, weights, rows.actor_input, None)
        return actions.log_prob(TENSORFLOW, weights, head, rows.sample), tf.reduce_mean(
            actions.entropy(TENSORFLOW, weights, head)
        )

    def _descend(self, weights: Tensor, adam: Adam, batch: Batch, minibatches: Tensor, knobs: Knobs) -> tuple:
        passes, count, size = minibatches.shape
        minibatches = tf.reshape(minibatches, (passes * count, size))
        start_log_prob, _ = self._policy(weights[: self._sizes[0]], batch)

        def step(index: Tensor, weights: Tensor, adam: Adam, means: Tensor) -> tuple:
            chosen = minibatches[index]
            rows = Batch(*(tf.gather(column, chosen) for column in batch))
            gradient, figures = self.gradients(weights, rows, tf.gather(start_log_prob, chosen), knobs)
            in_last_pass = tf.cast(index >= (passes - 1) * count, tf.float32)
            return (
                index + 1,
                *self.apply(weights, adam, gradient, knobs),
                means + in_last_pass * figures / count,
            )

        start = (0, weights, adam, tf.zeros(len(FIGURES)))
        return tuple(tf.while_loop(lambda index, *_: index < passes * count, step, start)[1:])
