"""What the runtime needs of a learner, and the settings that all learners share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from environments.base import Env
from environments.outcomes import Outcomes
from models.actor import Actor
from runtime.settings import Count, Natural


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    steps: Count = 1_000_000  # the budget of environment steps
    epoch_nb: Count | None = None  # the budget in updates, which takes the place of `steps`
    model_save_interval: Count = 25  # updates between policies offered to the store
    eval_interval: Natural = 100  # updates between evaluations; 0 for none
    eval_episodes: Count = 20
    keep_best: Natural = 3  # policies that the store keeps for their evaluation
    keep_sample: Natural = 5  # and as a uniform sample of the history


@dataclass(frozen=True)
class Progress:
    """What one update has to report."""

    scalars: dict[str, float]
    outcomes: Outcomes  # a fair sample of training episodes, or none


class Learner(Protocol):
    """An algorithm. `driver.drive` does no more with one than this:

    ```
    learner.restore(checkpoint)
    for progress in learner.updates():
        log(progress.scalars)
        save(learner.state())
    return learner.actor
    ```

    Most extend `BatchLearner`, and write only `batches`.
    """

    epochs: int  # updates to do in all

    @property
    def epoch(self) -> int:
        """Updates done."""

    @property
    def actor(self) -> Actor: ...

    @property
    def env_steps(self) -> int: ...

    def updates(self) -> Iterator[Progress]:
        """Train, yielding after each update. `state` must be consistent at each yield and each wait for workers."""

    def state(self) -> dict[str, Any]:
        """All that `restore` needs to go on, in a form that can be stored."""

    def restore(self, state: dict[str, Any]) -> None: ...

    def live_settings(self) -> dict[str, Any]:
        """The annotations of the settings that may change between updates."""

    def retune(self, settings: dict[str, Any], env: Env) -> None:
        """Take new values for some live settings, and the environment as it now is."""

    def adopt(self, actor: Actor) -> None:
        """Continue training from another policy of this node."""
