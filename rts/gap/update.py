"""Training a discriminator, in TensorFlow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.backends.ops import LearningOps, Tensor
from models.backends.tf_ops import tf
from models.training.descent import Descent, Tensors, Trainable
from rts.gap.discriminator import Discriminator

ROWS, MINIBATCH = 4096, 128  # of each class, in a call and in a step. Fixed, so that the update compiles once
_DECAY = 1e-4


class DiscriminatorUpdate:
    def __init__(self, disc: Discriminator, learning_rate: float) -> None:
        def loss(
            xp: LearningOps, weights: Sequence[Tensors], rows: Tensors, given: Tensors
        ) -> tuple[Tensor, dict[str, Tensor]]:
            both = tf.concat([rows["real"], rows["simulated"]], 0)
            real, simulated = tf.split(disc.network(xp, weights[0], both, None)[0], 2)
            entropy = tf.reduce_mean(tf.nn.softplus(-real) + tf.nn.softplus(simulated)) / 2
            size = tf.add_n([tf.reduce_sum(tf.square(each)) for each in weights[0].values()])
            return entropy + _DECAY * size, {"loss": entropy}

        self._descent = Descent([Trainable(disc.weights)], loss, ["loss"])
        self._hyperparameters = {"learning_rate": learning_rate, "max_grad_norm": 1.0}
        self.adam: tuple | None = None

    def __call__(
        self, disc: Discriminator, real: np.ndarray, simulated: np.ndarray, passes: float, rng: np.random.Generator
    ) -> tuple[Discriminator, float]:
        """About `passes` over the larger set of inputs. Every step has as many rows of one class as of the other."""
        for _ in range(max(round(passes * max(len(real), len(simulated)) / ROWS), 1)):
            batch = {}
            for name, inputs in (("real", real), ("simulated", simulated)):
                noise = rng.standard_normal((ROWS, inputs.shape[1]), np.float32)
                batch[name] = inputs[rng.integers(len(inputs), size=ROWS)] + disc.input_noise * noise
            order = np.arange(ROWS).reshape(1, -1, 1, MINIBATCH)
            (weights,), self.adam, metrics = self._descent(
                [disc.weights], self.adam, [batch], order, self._hyperparameters
            )
            disc = replace(disc, weights=weights)
        return disc, metrics["loss"]
