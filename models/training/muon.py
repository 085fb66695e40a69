"""Muon (Jordan et al. 2024): a hidden layer's weights move along their momentum with its singular values evened out.

Adam's steps are dominated by a few directions. These are not, and a robot learns as much from far fewer samples.
"""

from models.backends.ops import Ops, Tensor

SMALLEST_SIDE = 32  # of a matrix that Muon moves. Narrower ones, such as an output layer's, and biases are Adam's
SIZE = 0.2  # the root mean square of a step at a learning rate of 1, which is about that of Adam's
_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # of an odd polynomial that takes small numbers near 1 in a few turns
_TURNS = 5


def suits(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) >= SMALLEST_SIDE


def direction(xp: Ops, momentum: Tensor) -> Tensor:
    """By Newton-Schulz iteration, on the shorter side of the matrix."""
    if momentum.shape[0] > momentum.shape[1]:
        return direction(xp, momentum.T).T
    a, b, c = _COEFFICIENTS
    x = momentum / (xp.sqrt((momentum * momentum).sum()) + 1e-12)
    for _ in range(_TURNS):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return SIZE * x.shape[1] ** 0.5 * x
