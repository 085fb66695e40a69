"""Many gradient steps of an off-policy algorithm, as one XLA function from arrays to arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from models.actor import Actor
from models.backends.ops import Tensor
from models.backends.tf_ops import TENSORFLOW, Compiled, tf
from models.errors import NonFiniteError
from models.networks import Weights
from models.training.adam import Adam, FlatWeights, clip_norm
from models.training.descent import Tensors
from offpolicy.algorithms import ALGORITHMS, Ddpg, critic_loss
from offpolicy.settings import OffPolicySettings

# For "critic", and for "actor" where there is one: its flat weights, its target's, and Adam's three.
Parts = dict[str, tuple]


class Updates:
    """Holds shapes only. In each step, both gradients are taken at the same weights, and then applied."""

    def __init__(self, actor: Actor, weights: Mapping[str, Weights], settings: OffPolicySettings) -> None:
        self._algorithm = ALGORITHMS[settings.algo](actor)
        self._layouts = {name: FlatWeights(each) for name, each in weights.items()}
        self._periods = {"critic": settings.critic_period, "actor": settings.actor_period}
        self._clips = settings.max_grad_norm is not None
        self._compiled, self._steps = Compiled(self._descend), (Compiled(self.gradients), Compiled(self.apply))

    def __call__(
        self,
        weights: Mapping[str, Weights],
        optimiser: Mapping[str, tuple] | None,
        minibatches: Mapping[str, np.ndarray],
        gradient_steps: range,
        hyperparameters: Mapping[str, float],
        mean: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> tuple[dict[str, Weights], dict[str, tuple], dict[str, float], np.ndarray]:
        """A step for each of `gradient_steps`, on the first so many `minibatches` (steps, rows, size).

        Returns the weights, the optimiser, the metrics' means, and each row's error; -1 where the critic rested.
        `mean` averages over several learners, which all make this call with minibatches of their own.
        """
        parts = {}
        for name, layout in self._layouts.items():
            flat = layout.flatten(weights[name])
            parts[name] = (flat, *(optimiser[name] if optimiser else (flat, *Adam.new(layout.size))))
        numbers = {name: np.float32(value) for name, value in hyperparameters.items()}
        arguments = (parts, dict(minibatches), np.int64(gradient_steps.start), np.int32(len(gradient_steps)), numbers)
        given = tf.nest.map_structure(tf.constant, arguments)
        results = self._compiled(*given) if mean is None else self._descend_together(mean, *given)
        parts, sums, errors = tf.nest.map_structure(np.array, results)
        if not all(np.isfinite(part[0]).all() for part in parts.values()):
            raise NonFiniteError("an update diverged, and was thrown away. layer_norm=true may prevent that.")
        metrics: dict[str, float] = {}
        for name, labels in (("critic", ("critic_loss", "value")), ("actor", self._algorithm.METRICS)):
            if name in sums and sums[name][0]:
                metrics |= dict(zip(labels, (sums[name][1:] / sums[name][0]).tolist(), strict=True))
        updated = {name: self._layouts[name].arrays(part[0]) for name, part in parts.items()}
        return updated, {name: part[1:] for name, part in parts.items()}, metrics, errors[: len(gradient_steps)]

    def gradients(
        self, parts: Parts, rows: Tensors, step_number: Tensor, hyperparameters: Tensors
    ) -> tuple[dict, dict, Tensor]:
        """By part its gradient, and a 1 followed by its metrics; all zeros for a part that rests. And the errors."""

        def gradient_of(name: str, loss_of: Callable[..., tuple]) -> tuple[Tensor, Any]:
            with tf.GradientTape() as tape:
                tape.watch(parts[name][0])
                nets = {each: self._layouts[each].tensors(TENSORFLOW, part[0]) for each, part in parts.items()}
                nets |= {
                    f"{each}_target": self._layouts[each].tensors(TENSORFLOW, part[1]) for each, part in parts.items()
                }
                loss, *rest = loss_of(nets, rows, hyperparameters)
            return tape.gradient(loss, parts[name][0]), (loss, *rest)

        def critic() -> tuple:
            gradient, (loss, value, errors) = gradient_of("critic", lambda *given: critic_loss(algorithm, *given))
            return gradient, tf.stack([1.0, loss, value]), errors

        def actor() -> tuple:
            assert isinstance(algorithm, Ddpg)
            gradient, (_, metrics) = gradient_of("actor", algorithm.actor_loss)
            return gradient, tf.stack([1.0, *metrics])

        algorithm, gradients, metrics = self._algorithm, {}, self._no_metrics()
        resting = (tf.zeros_like(parts["critic"][0]), metrics["critic"], -tf.ones(rows["reward"].shape[0]))
        gradients["critic"], metrics["critic"], errors = self._if_due("critic", step_number, critic, resting)
        if "actor" in parts:
            idle = (tf.zeros_like(parts["actor"][0]), metrics["actor"])
            gradients["actor"], metrics["actor"] = self._if_due("actor", step_number, actor, idle)
        return gradients, metrics, errors

    def apply(self, parts: Parts, gradients: Tensors, step_number: Tensor, hyperparameters: Tensors) -> Parts:
        def moved(name: str) -> tuple:
            def move() -> tuple:
                flat, target, *adam = parts[name]
                gradient = (
                    clip_norm(TENSORFLOW, gradients[name], hyperparameters["max_grad_norm"])
                    if self._clips
                    else gradients[name]
                )
                direction, after = Adam(*adam).advanced(TENSORFLOW, gradient)
                flat -= hyperparameters[f"{name}_rate"] * direction
                return flat, target + hyperparameters["tau"] * (flat - target), *after

            return self._if_due(name, step_number, move, parts[name])

        return {name: moved(name) for name in parts}

    def _if_due(self, name: str, step_number: Tensor, then: Callable[[], tuple], otherwise: tuple) -> tuple:
        period = self._periods[name]
        return then() if period == 1 else tuple(tf.cond(step_number % period == 0, then, lambda: otherwise))

    def _no_metrics(self) -> dict[str, Tensor]:
        sizes = {"critic": 3, "actor": 1 + len(self._algorithm.METRICS)}
        return {name: tf.zeros(sizes[name]) for name in self._layouts}

    def _descend_together(
        self, mean: Callable, parts: Parts, minibatches: Tensors, first: Tensor, count: Tensor, hyperparameters: Tensors
    ) -> tuple:
        """The same steps, from Python, since XLA cannot call MPI between a gradient and its use."""
        (gradients_of, apply), sums, errors = self._steps, self._no_metrics(), []
        columns = {name: np.asarray(column) for name, column in minibatches.items()}
        for index in range(int(count)):
            rows, step_number = {name: tf.constant(column[index]) for name, column in columns.items()}, first + index
            *own, error = gradients_of(parts, rows, step_number, hyperparameters)
            pieces = [np.asarray(each) for each in tf.nest.flatten(own)]
            pooled = np.split(mean(np.concatenate(pieces)), np.cumsum([len(each) for each in pieces])[:-1])
            gradients, metrics = tf.nest.pack_sequence_as(own, [tf.constant(each) for each in pooled])
            parts, sums = (
                apply(parts, gradients, step_number, hyperparameters),
                {name: sums[name] + metrics[name] for name in sums},
            )
            errors.append(error)
        return parts, sums, tf.stack(errors)

    def _descend(
        self, parts: Parts, minibatches: Tensors, first: Tensor, count: Tensor, hyperparameters: Tensors
    ) -> tuple:
        def step(index: Tensor, parts: Parts, sums: Tensors, errors: Tensor) -> tuple:
            rows, step_number = (
                {name: column[index] for name, column in minibatches.items()},
                first + tf.cast(index, tf.int64),
            )
            gradients, metrics, error = self.gradients(parts, rows, step_number, hyperparameters)
            return (
                index + 1,
                self.apply(parts, gradients, step_number, hyperparameters),
                {name: sums[name] + metrics[name] for name in sums},
                tf.tensor_scatter_nd_update(errors, [[index]], [error]),
            )

        start = (0, parts, self._no_metrics(), tf.zeros(minibatches["reward"].shape[:2]))
        return tuple(tf.while_loop(lambda index, *_: index < count, step, start)[1:])
