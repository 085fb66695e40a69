"""Minibatch gradient descent on a batch that lies in shards, perhaps in many processes.

For each minibatch, every shard's gradient is one XLA call. Every process then takes the same step on their mean.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from models.backends.ops import NUMPY, LearningOps, Ops, Tensor
from models.errors import NonFiniteError
from models.networks import Weights
from models.symmetry import Flips, flat_flip
from models.training.adam import BETA_1, Adam, FlatWeights, clip_norm
from models.training.exchange import Exchange
from models.training.muon import Muon

Optimiser = Literal["adam", "muon"]
Tensors = Mapping[str, Tensor]
# From each model's weights, a minibatch and the values that hold for the whole batch, to the loss and the metrics.
Loss = Callable[[LearningOps, Sequence[Tensors], Tensors, Tensors], tuple[Tensor, dict[str, Tensor]]]


@dataclass(frozen=True)
class Trainable:
    """One model's weights, and the limits on how they may move."""

    weights: Weights
    frozen: Collection[str] = ()  # the names of those that may not
    flips: Flips | None = None  # given, they stay symmetric


class Descent:
    """Holds shapes only. Hyperparameters are arguments of the compiled function, so changing one compiles nothing."""

    def __init__(
        self, models: Sequence[Trainable], loss: Loss, metrics: Sequence[str], optimiser: Optimiser = "adam"
    ) -> None:
        self._loss, self.metrics = loss, metrics
        self._layout = FlatWeights(
            {(k, name): w for k, model in enumerate(models) for name, w in model.weights.items()}
        )
        ends = np.cumsum([0, *(FlatWeights(model.weights).size for model in models)]).tolist()
        self._parts = [slice(*each) for each in pairwise(ends)]
        # Within the constraints, a change is `own * change + mirrored * change[twins]`.
        own, mirrored, twins = np.ones(ends[-1]), np.zeros(ends[-1]), np.arange(ends[-1], dtype=np.int32)
        for model, part in zip(models, self._parts, strict=True):
            if model.flips:
                flip = flat_flip(model.weights, model.flips)
                own[part], mirrored[part], twins[part] = 0.5, 0.5 * flip.sign, part.start + flip.order
        is_free = np.repeat([name not in models[k].frozen for k, name in self._layout.shapes], self._layout.sizes)
        self._own, self._mirrored, self._twins = np.float32(own * is_free), np.float32(mirrored * is_free), twins
        self._muons = {
            (k, name): Muon(weight.shape, model.flips[name] if model.flips else None)
            for k, model in enumerate(models)
            for name, weight in model.weights.items()
            if optimiser == "muon" and Muon.suits(weight.shape) and name not in model.frozen
        }

    def __call__(
        self,
        weights: Sequence[Weights],
        adam: tuple | None,
        batches: Sequence[Tensors],
        minibatches: np.ndarray,
        given: Mapping[str, Any],
        exchange: Exchange = Exchange(),  # noqa: B008
    ) -> tuple[list[Weights], tuple, dict[str, float]]:
        """There is a batch for each shard that this process owns. `given` has `learning_rate` and `max_grad_norm`.

        `minibatches` (passes, count, shards, size) indexes each batch's first axis. The metrics are the last pass's.
        """
        flat, given = self.flatten(weights), {name: np.float32(value) for name, value in given.items()}
        steps = np.concatenate(minibatches.astype(np.int32, copy=False))
        before = Adam(*map(np.float32, adam)) if adam else Adam.new(len(flat))  # a stored count is Python's float
        flat, optimiser, reported = self._descend(flat, before, batches, steps, given, exchange)
        metrics = np.mean(reported[-minibatches.shape[1] :], axis=0).tolist()
        return self.unflatten(flat), tuple(optimiser), dict(zip(self.metrics, metrics, strict=True))

    def gradient(self, xp: LearningOps, flat: Tensor, rows: Tensor, batch: Tensors, given: Tensors) -> Tensor:
        """On those rows of one batch, within the constraints, and followed by the metrics."""
        minibatch = {name: xp.take(column, rows) for name, column in batch.items()}
        named = self._layout.tensors(xp, flat)
        gradients, metrics = xp.gradient(lambda each: self._loss(xp, self._by_model(each), minibatch, given), named)
        gradient = xp.joined([gradients[key] for key in self._layout.shapes])
        return xp.joined([self._constrained(xp, gradient), *(metrics[name] for name in self.metrics)])

    def step(self, xp: Ops, flat: Tensor, adam: Adam, gradient: Tensor, given: Tensors) -> tuple[Tensor, Adam]:
        """Each model's gradient is clipped by itself, so that none can drown another."""
        clipped = xp.concat([clip_norm(xp, gradient[part], given["max_grad_norm"])[None] for part in self._parts])
        direction, adam = adam.advanced(xp, clipped[0])
        if self._muons:
            ahead = self._layout.arrays(BETA_1 * adam.mean + (1 - BETA_1) * clipped[0])  # Nesterov's momentum
            parts = self._layout.arrays(direction) | {
                key: each.direction(xp, ahead[key]) for key, each in self._muons.items()
            }
            direction = xp.concat([each.reshape(1, -1) for each in parts.values()])[0]
        return flat - given["learning_rate"] * direction, adam

    def flatten(self, weights: Sequence[Weights]) -> np.ndarray:
        return self._layout.flatten({(k, name): w for k, each in enumerate(weights) for name, w in each.items()})

    def unflatten(self, flat: np.ndarray) -> list[Weights]:
        if not np.isfinite(flat).all():
            raise NonFiniteError("an update diverged, and was thrown away.")
        return self._by_model(self._layout.arrays(flat))

    def _descend(
        self,
        flat: Tensor,
        adam: Adam,
        batches: Sequence[Tensors],
        minibatches: np.ndarray,
        given: Mapping,
        exchange: Exchange,
    ) -> tuple[Tensor, Adam, Tensor]:
        """The new weights and optimiser, and each step's metrics."""
        gradients, size, reported = [self._compiled.given(dict(batch), given) for batch in batches], len(flat), []
        with np.errstate(all="ignore"):
            for minibatch in minibatches:
                parts = (gradient(flat, rows) for gradient, rows in zip(gradients, minibatch, strict=True))
                mean = exchange.mean(parts, size + len(self.metrics))
                flat, adam = self.step(NUMPY, flat, adam, mean[:size], given)
                reported.append(mean[size:])
        return flat, adam, reported

    def _constrained(self, xp: Ops, change: Tensor) -> Tensor:
        return change * self._own + xp.gather(change[None], self._twins)[0] * self._mirrored

    def _by_model(self, named: Mapping[Any, Tensor]) -> list[dict[str, Tensor]]:
        return [{name: w for (owner, name), w in named.items() if owner == k} for k in range(len(self._parts))]

    @cached_property
    def _compiled(self) -> Any:
        from models.backends.tf_ops import TENSORFLOW, Compiled  # late, since a process with no shard needs none

        return Compiled(lambda *arguments: self.gradient(TENSORFLOW, *arguments))
