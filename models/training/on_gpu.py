"""The descent on a GPU: the same gradients and steps, through JAX."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from models.backends.jax_ops import JAX, Compiled, jax
from models.backends.ops import Tensor
from models.training.adam import Adam
from models.training.descent import Descent, Tensors
from models.training.exchange import Exchange


class GpuDescent(Descent):
    """A batch of one shard never leaves the card. Of several, each gradient comes to the host to be exchanged."""

    def _descend(
        self,
        flat: Tensor,
        adam: Adam,
        batches: Sequence[Tensors],
        minibatches: np.ndarray,
        given: Mapping,
        exchange: Exchange,
    ) -> tuple[Tensor, Adam, Tensor]:
        if exchange.shards > 1:
            return super()._descend(flat, adam, batches, minibatches, given, exchange)
        return jax.device_get(self._all_steps(flat, adam, dict(batches[0]), minibatches[:, 0], given))

    @cached_property
    def _all_steps(self) -> Any:
        def steps(flat: Tensor, adam: Adam, batch: Tensors, minibatches: Tensor, given: Tensors) -> tuple:
            def step(carried: tuple[Tensor, Adam], rows: Tensor) -> tuple:
                both, size = self.gradient(JAX, carried[0], rows, batch, given), len(flat)
                return self.step(JAX, *carried, both[:size], given), both[size:]

            (flat, adam), metrics = jax.lax.scan(step, (flat, adam), minibatches)
            return flat, adam, metrics

        return jax.jit(steps)

    @cached_property
    def _compiled(self) -> Any:
        return Compiled(lambda *arguments: self.gradient(JAX, *arguments))
