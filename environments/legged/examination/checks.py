"""Holding the figures of some episodes to a task's marks, with how sure each comparison is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from environments.legged.examination.episodes import Episode, Held
from environments.legged.examination.motion import FIGURES, LOWEST, PEAKS
from environments.tasks.marks import HARD_MOTOR_MARKS, MOTOR_MARKS, SETTINGS, Mark, termination_marks
from environments.tasks.task import Task

OPENING = "randomization_open"  # a figure of the training, and so of no episode
# A task need not step, nor train under randomisation; and where limbs collide, none can pass through another.
OPTIONAL = ("foot_clearance", "step_height", "touchdown_speed", "limb_overlap", OPENING)
_RATE_Z = 1.645  # 95% on one side
_MEAN_Z = 3.0  # standard errors. A mean narrows quickly, so it can afford to be surer
_OF_TWO = 6.31  # Student's 95% for two episodes. From three on, the above is more
_DIVERGED = "The simulation became unstable: check the inertias and the gains with `trotline robot check`."


class Estimate(NamedTuple):
    value: float
    low: float  # of its confidence interval
    high: float
    episodes: int
    part: int | None = None  # the joint or the leg that it is of


@dataclass(frozen=True)
class Check:
    mark: Mark
    estimate: Estimate
    where: str  # in words, as in "under hard conditions"
    held: Held | None = None

    @property
    def is_met(self) -> bool:
        return self.mark.excess(self.estimate.value) <= 0

    @property
    def is_sure(self) -> bool:
        """Whether its whole interval lies on one side of each of the mark's bounds."""
        bounds = [each for each in (self.mark.least, self.mark.most) if each is not None]
        return not any(self.estimate.low < bound < self.estimate.high for bound in bounds)

    @property
    def is_spotless(self) -> bool:
        """Whether it is a rate that no episode went against. More could not have done better."""
        return self.is_met and self.estimate.value in (0, 1)


def estimate(episodes: Sequence[Episode], figure: str, task: Task) -> Estimate | None:
    """A task's metric is over the episodes with random commands, as in an evaluation, if there are any."""
    if metric := task.metrics.get(figure):
        episodes = [each for each in episodes if each.held is None] or episodes
    if not len(samples := np.array([each.figures[figure] for each in episodes if figure in each.figures], float)):
        return None
    is_peak, part = metric.reduce == "max" if metric else figure in PEAKS, None
    if samples.ndim > 1:
        by_part = samples.max(axis=0) if is_peak else samples.mean(axis=0)
        samples = samples[:, part := int(by_part.argmin() if figure in LOWEST else by_part.argmax())]
    value, count = float(samples.max() if is_peak else samples.mean()), len(samples)
    if (
        not is_peak
        and (metric.reduce == "last" if metric else figure.endswith("_rate"))
        and np.isin(samples, (0, 1)).all()
    ):
        return Estimate(value, *_wilson(value, count), count, part)
    error = 0.0 if is_peak or count < 2 else float(samples.std(ddof=1)) / math.sqrt(count)
    error *= _OF_TWO if count == 2 else _MEAN_Z
    return Estimate(value, value - error, value + error, count, part)


def _wilson(rate: float, count: int) -> tuple[float, float]:
    pull = _RATE_Z**2 / count
    middle, half = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return round((middle - half) / (1 + pull), 12), round((middle + half) / (1 + pull), 12)


def check(mark: Mark, episodes: Sequence[Episode], task: Task) -> Check | None:
    """The worst of `checks`: a sure miss, a miss, a doubt. None if the episodes do not give the mark's figure."""
    found = checks(mark, episodes, task)
    return max(found, key=lambda x: (not x.is_met, x.is_met != x.is_sure, mark.excess(x.estimate.value)), default=None)


def checks(mark: Mark, episodes: Sequence[Episode], task: Task) -> Iterator[Check]:
    """Of one setting's episodes, or of each of its held commands."""
    where = f"under {mark.setting} conditions"
    if not mark.held and (found := estimate(episodes, mark.figure, task)):
        yield Check(mark, found, where)
    for command in dict.fromkeys(each.held for each in episodes if each.held and mark.held):
        if found := estimate([each for each in episodes if each.held == command], mark.figure, task):
            asked = ", ".join(f"{name} {x:.3g}" for name, x in zip(task.command.ranges, command, strict=True) if x)
            yield Check(mark, found, f"on a held command ({asked or 'standing'}) {where}", command)


def marks_of(task: Task, is_trial: bool = False) -> list[Mark]:
    """The task's marks, and outside a trial the usual ones for any termination or motor figure that has none."""
    usual = [mark for name in task.terminations for mark in termination_marks(name)] + [*MOTOR_MARKS, *HARD_MOTOR_MARKS]
    diverged = Mark("diverged_rate", most=0, about="the share of diverged episodes", unit="%", advice=_DIVERGED)
    settings = {"plain", *(mark.setting for mark in task.marks)} if is_trial else SETTINGS
    usual = ([] if is_trial else usual) + [replace(diverged, setting=each) for each in SETTINGS if each in settings]
    own = {(mark.figure, mark.setting) for mark in task.marks if not mark.held}
    return [*task.marks, *(mark for mark in usual if (mark.figure, mark.setting) not in own)]


def unknown_figures(task: Task) -> list[str]:
    """Those that the task's marks name, and that nothing measures."""
    known = {*task.metrics, *(f"{name}_rate" for name in task.terminations), *FIGURES, OPENING}
    return list(dict.fromkeys(mark.figure for mark in task.marks if mark.figure not in known))


def hidden_figures(task: Task) -> list[str]:
    """Marked ones of the examination's, in whose place the task has a metric. Built-in terms measure two of them."""
    marked = {mark.figure for mark in task.marks} - {"power", "limb_overlap"}
    return [name for name in FIGURES if name in task.metrics and name in marked]


def unknown_figure_reason(figure: str) -> str:
    return f"the task has a mark on {figure}, which it does not measure. Add that metric, or change its `marks`."
