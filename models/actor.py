"""The actor: a network, its weights, and all that is needed to use them or to train them further."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from models.actions import Actions
from models.critic import Critic
from models.errors import InputError, unknown
from models.networks import Network, Weights
from models.normalizer import Normalizer
from models.ops import Ops, Tensor
from models.spaces import Spaces


@dataclass(frozen=True)
class Actor:
    network: Network
    weights: Weights
    inputs: dict[str, int]  # the observation groups that it reads, with their sizes
    actions: Actions
    normalizer: Normalizer
    critic: Critic | None = None  # left by the node that trained it, for the next to take over

    def head(self, xp: Ops, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The action distribution's head and the next state, from the actor's raw inputs side by side."""
        return self.network(xp, self.weights, self.normalizer(xp, x), state)

    def act(self, xp: Ops, groups: Mapping[str, Tensor], state: Tensor) -> tuple[Tensor, Tensor]:
        """The most likely action and the next state."""
        head, state = self.head(xp, xp.concat([groups[name] for name in self.inputs]), state)
        return self.actions.decode(xp, head), state

    def start(self, count: int) -> np.ndarray:
        """The state at the start of `count` episodes."""
        return np.zeros((count, self.network.state_size), np.float32)

    def columns(self, spaces: Spaces) -> np.ndarray:
        """Where its inputs are in an environment's observation. Refuses an environment that it does not fit."""
        if self.actions.describe() != spaces.actions.describe():
            raise InputError(
                f"the actor makes {self.actions.describe()}, but this environment takes {spaces.actions.describe()}."
            )
        return spaces.columns(self.inputs)

    def sha256(self) -> str:
        """A digest of all the numbers that decide its actions."""
        digest = hashlib.sha256()
        for array in (*self.weights.values(), self.normalizer.mean, self.normalizer.variance):
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()


def visible_groups(spaces: Spaces, blindfold: bool | Sequence[str]) -> dict[str, int]:
    """The groups left once the privileged ones (for True) or the named ones are hidden."""
    hidden = (spaces.privileged if blindfold else ()) if isinstance(blindfold, bool) else blindfold
    for name in hidden:
        if name not in spaces.groups:
            raise unknown("observation group", name, spaces.groups, "in blindfold")
    visible = {name: size for name, size in spaces.groups.items() if name not in hidden}
    if not visible:
        raise InputError("blindfold hides every observation group: leave the actor at least one.")
    return visible


def new_actor(
    spaces: Spaces,
    network: Network,
    inputs: dict[str, int],
    rng: np.random.Generator,
    log_std: float,
    obs_mean: float | Sequence[float] | None = None,
    obs_std: float | Sequence[float] | None = None,
) -> Actor:
    """An untrained actor, whose first actions are near the middle of their range."""
    size = sum(inputs.values())
    normalizer = Normalizer.new(size, spaces.min_std)
    if obs_mean is not None or obs_std is not None:
        mean, std = _by_input("obs_mean", obs_mean, 0, size), _by_input("obs_std", obs_std, 1, size)
        normalizer = Normalizer(mean, std**2, min_std=0.0, fixed=True)
    weights = network.init(rng, size, spaces.actions.head_size, gain=0.01) | spaces.actions.init(log_std)
    return Actor(network, weights, inputs, spaces.actions, normalizer)


def _by_input(name: str, value: float | Sequence[float] | None, default: float, size: int) -> np.ndarray:
    array = np.asarray(default if value is None else value, np.float64)
    if array.shape not in ((), (size,)):
        raise InputError(f"{name} has {array.size} values, but the actor has {size} inputs. Give 1 or {size}.")
    return np.full(size, array)
