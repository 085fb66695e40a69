"""The actor: a network, its weights, and all that is needed to use them or to train them further."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from models.actions import Actions
from models.backends.ops import Ops, Tensor
from models.critic import Critic
from models.errors import InputError, unknown
from models.networks import Network, Weights
from models.networks.wrappers import Masked
from models.normalizer import Moments, Normalizer
from models.q_functions import ActionCritic
from models.spaces import USUAL_RATE, Spaces
from models.symmetry import Flip, Flips, symmetrized

SDE_LOG_STD = "sde_log_std"  # the weight (features, actions) that state-dependent exploration adds


@dataclass(frozen=True)
class Actor:
    network: Network
    weights: Weights
    inputs: dict[str, int]  # the observation groups that it reads, with their sizes
    actions: Actions
    normalizer: Normalizer
    critic: Critic | ActionCritic | None = None  # left by the node that trained it, for the next to take over
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # that randomisation has reached
    symmetric: bool = False  # whether its weights equal their mirror image
    env_steps: int = 0  # of training behind it
    compensated: bool = False  # as in the spaces that it was trained in
    engines: tuple[str, ...] = ()  # that it has trained in, where that is known
    levels: dict[str, float] = field(default_factory=dict)  # that a curriculum has reached, by terrain type
    control_rate: float = USUAL_RATE  # as in the spaces that it was trained in
    gait: str = ""  # of the controller that it was last trained with, where that is known
    multipliers: dict[str, float] = field(default_factory=dict)  # on the weights of the task's constraints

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
        if self.compensated != spaces.compensated and self.env_steps:
            did, does = ("did", "does not") if self.compensated else ("did not", "does")
            raise InputError(
                f"the actor's controller {did} make up for soft gains, and this environment's {does}, so its actions "
                "would mean something else here. Give the robot the "
                f"gains that it was trained at, and nodes.quadruped follow_gains={self.compensated}."
            )
        if self.control_rate != spaces.control_rate and self.env_steps:
            raise InputError(
                f"the actor was trained at {self.control_rate:g} Hz, and this environment runs at "
                f"{spaces.control_rate:g} Hz. Give the task that `control_rate`, or make a new actor."
            )
        return spaces.columns(self.inputs)

    def observing(self, inputs: np.ndarray | Moments, spaces: Spaces) -> "Actor":
        """With these raw inputs merged into its normaliser."""
        flip = spaces.mirror.of_inputs(self.inputs) if self.symmetric and spaces.mirror else None
        return replace(self, normalizer=self.normalizer.updated(inputs, flip))

    def flips(self, spaces: Spaces) -> Flips | None:
        """How its weights look in the mirror, or None where the environment or the network has no mirror image."""
        if (mirror := spaces.mirror) is None:
            return None
        flips = self.network.flips(mirror.of_inputs(self.inputs), mirror.action)
        spreads = {"log_std": 1, SDE_LOG_STD: len(self.weights.get(SDE_LOG_STD, ()))}
        return flips and flips | {name: (Flip.pairs(n), Flip.of(mirror.action.order)) for name, n in spreads.items()}

    def with_symmetry(self, spaces: Spaces, wanted: bool | None) -> "Actor":
        """Ready to be trained with or without the mirror constraint. None means: with it, where that suits."""
        flips = self.flips(spaces)
        if spaces.mirror is None:
            obstacle = spaces.asymmetry or "this environment has no left-right symmetry"
        elif flips is None:
            obstacle = "this kind of actor cannot be made symmetric"
        elif not self.symmetric and (self.env_steps or self.normalizer.fixed):
            obstacle = "the actor was trained without symmetry, or has obs_mean or obs_std, and would be spoilt"
        elif wanted or (wanted is None and not spaces.asymmetry):
            return replace(self, weights=symmetrized(self.weights, flips), symmetric=True)
        if wanted:
            raise InputError(f"symmetry cannot be on: {obstacle}. Leave it unset.")
        return replace(self, symmetric=False)

    def weights_of(self, parts: Sequence[str]) -> set[str]:
        """The names of the weights in these parts, such as "encoder", "layers/0" or "log_std"."""
        paths = {
            name: ["/".join(name.split("/")[: k + 1]) for k in range(name.count("/") + 1)] for name in self.weights
        }
        for part in parts:
            if not any(part in each for each in paths.values()):
                raise unknown(
                    "part", part, {path for each in paths.values() for path in each[:-1] or each}, "of the actor"
                )
        return {name for name, each in paths.items() if set(each) & set(parts)}

    @cached_property
    def identity(self) -> str:
        """Tells it from every actor that computes another head."""
        return f"{type(self.network).__name__}-{self.sha256()}"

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
    if spaces.mask:
        if list(inputs)[-1] != spaces.mask:
            raise InputError(f"the actor must read {spaces.mask}, to know which actions are legal. Do not hide it.")
        first = size - inputs[spaces.mask]
        normalizer.mean[first:], normalizer.variance[first:] = 0, 1
        network, normalizer = Masked(network, first), replace(normalizer, raw=size - first)
    weights = network.init(rng, size, spaces.actions.head_size, gain=0.01) | spaces.actions.init(log_std)
    return Actor(network, weights, inputs, spaces.actions, normalizer)


def _by_input(name: str, value: float | Sequence[float] | None, default: float, size: int) -> np.ndarray:
    array = np.asarray(default if value is None else value, np.float64)
    if array.shape not in ((), (size,)):
        raise InputError(f"{name} has {array.size} values, but the actor has {size} inputs. Give 1 or {size}.")
    return np.full(size, array)
