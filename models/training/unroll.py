"""Running a network over sequences, with its memory cleared where an episode begins."""

from collections.abc import Mapping

from models.backends.ops import Ops, Tensor
from models.networks import Network


def unroll(
    xp: Ops, network: Network, weights: Mapping[str, Tensor], x: Tensor, state: Tensor, carry: Tensor
) -> tuple[Tensor, Tensor]:
    """The heads and latents (sequences × steps, size); the latents are None for a network with none.

    `x` is (sequences, steps, inputs), and `state` (sequences, size) is the memory before the first step.
    `carry` (sequences, steps, 1) is 0 after a step that ended an episode, and 1 elsewhere.
    """
    rows = xp.reshape(x, x.shape[2])
    if network.state_size:
        latents = []
        for step in range(x.shape[1]):
            latent, state = network.encode(xp, weights, x[:, step], state)
            latents.append(latent)
            state = state * carry[:, step]
        latent = xp.reshape(xp.concat(latents), latent.shape[1])
    else:
        latent, _ = network.encode(xp, weights, rows, None)
    return network.decide(xp, weights, rows, latent), latent
