"""How workers choose actions while they collect, and what they note for the learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from models import inference
from models.actor import Actor
from models.backends.ops import NUMPY, Ops
from models.spaces import Spaces, as_slice

Records = dict[str, np.ndarray]
# From observations and state to actions, records and the next state.
Act = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, Records, np.ndarray]]


@dataclass(frozen=True)
class Behaviour(ABC):
    actor: Actor  # the one being trained. Its memory starts the state, and physics is drawn from its ADR ranges
    test_prob: float = 0.0  # the share of episodes that test a bound of the randomisation
    xp: Ops = field(default=NUMPY, kw_only=True)  # on a GPU, JAX

    def start(self, count: int) -> np.ndarray:
        return self.actor.start(count)

    def for_rows(self, rows: slice) -> "Behaviour":
        """For the shard that holds these of all the environments."""
        return self

    @abstractmethod
    def bind(self, spaces: Spaces, rng: np.random.Generator) -> Act: ...

    def finish(self, records: Records) -> Records:
        """Post-process a complete rollout's records (T, n, size), which is cheaper than doing so at each step."""
        return records


@dataclass(frozen=True)
class Sampling(Behaviour):
    """Draws from the actor's own distribution. Records each `sample`, and its `log_prob` as it was then."""

    shard_size: int = 0  # as `rows` is for `inference.of`

    def bind(self, spaces: Spaces, rng: np.random.Generator) -> Act:
        actor = self.actor
        columns = as_slice(actor.columns(spaces))
        run = inference.of(actor, self.shard_size, self.xp)

        def act(observation: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, Records, np.ndarray]:
            head, state = run(observation[:, columns], state)
            sample = actor.actions.sample(actor.weights, head, rng, self.xp)
            return actor.actions.decode(self.xp, sample), {"head": head, "sample": sample}, state

        return act

    def finish(self, records: Records) -> Records:
        sample = records["sample"]
        head, rows = (records[name].reshape(-1, sample.shape[-1]) for name in ("head", "sample"))
        log_prob = self.actor.actions.log_prob(self.xp, self.actor.weights, head, rows)
        return {"sample": sample, "log_prob": log_prob.reshape(*sample.shape[:2], 1)}
