"""What an exported controller must achieve to be called ready."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, get_args

from models.errors import InputError

Setting = Literal["plain", "hard"]
SETTINGS: tuple[Setting, ...] = get_args(Setting)


@dataclass(frozen=True)
class Mark:
    """A pass threshold on one metric of the examination, as in `Mark("height_error", most=0.01, unit="m")`.

    `figure` names one of the task's metrics, `<termination>_rate`, or a metric that every examination measures.
    """

    figure: str
    _: KW_ONLY
    most: float | None = None
    least: float | None = None
    setting: Setting = "plain"
    held: bool = False  # judge the worst of the held commands, each by itself, in place of the whole setting
    about: str = ""  # the metric in words, for messages; defaults to its name
    unit: str = ""  # "%" shows a share as a percentage
    advice: str = "Train for more steps, or give it more weight in the rewards."

    def __post_init__(self) -> None:
        if self.most is None and self.least is None:
            raise InputError(f"the mark on {self.figure} has no bound: give it `most`, `least` or both.")
        if self.most is not None and self.least is not None and self.least > self.most:
            raise InputError(f"the mark on {self.figure} cannot be met: `least` is above `most`.")
        if self.setting not in SETTINGS:
            raise InputError(f'the mark on {self.figure} has the setting {self.setting!r}: use "plain" or "hard".')

    def excess(self, value: float) -> float:
        """How far `value` lies outside the bounds: at most 0 for a pass. A NaN never passes."""
        if math.isnan(value):
            return math.inf
        above = -math.inf if self.most is None else value - self.most
        below = -math.inf if self.least is None else self.least - value
        return max(above, below)

    def reason(self, value: float, where: str) -> str:
        """Why `value` fails, and what to try."""
        if self.most is not None and (self.least is None or 2 * value > self.least + self.most):
            word, bound = "most", self.most
        else:
            word, bound = "least", self.least or 0.0
        digits = next((n for n in range(3, 17) if self._shown(value, n) != self._shown(bound, n)), 3)
        found = " ".join(filter(None, [self.about or self.figure, "is", self._shown(value, digits), where]))
        return f"{found}, and the mark is at {word} {self._shown(bound, digits)}. {self.advice}".rstrip()

    def _shown(self, value: float, digits: int) -> str:
        return f"{100 * value:.{digits}g}%" if self.unit == "%" else f"{value:.{digits}g} {self.unit}".rstrip()


MORE_STEPS = "Train for more steps, and see how its episodes end with `trotline play`."
# The verdict says `MORE_STEPS` in its place to a run that was randomised.
MORE_ROBUST = "Train under randomisation: give the robot's node `adr=True`, as `--pipeline robust` does for walking."


def termination_marks(name: str) -> tuple[Mark, Mark]:
    """A termination may end 1% of plain episodes, and 5% of hard ones."""
    figure, about = f"{name}_rate", f"the {name} rate"
    return (
        Mark(figure, most=0.01, about=about, unit="%", advice=MORE_STEPS),
        Mark(figure, most=0.05, setting="hard", about=about, unit="%", advice=MORE_ROBUST),
    )


# A single landing may saturate a motor, so these limit the time at saturation, not the peak.
MOTOR_MARKS = (
    Mark(
        "torque_saturation",
        most=0.05,
        about="the busiest motor's time at its torque limit",
        unit="%",
        advice="Check the torque limits and the masses, or penalise `effort` more.",
    ),
    Mark(
        "overspeed",
        most=0.01,
        about="the fastest motor's time above its speed limit",
        unit="%",
        advice="Lower the gait's frequency or the commands' range in the robot file.",
    ),
)
# Weak motors under a load have less to spare.
HARD_MOTOR_MARKS = (replace(MOTOR_MARKS[0], setting="hard", most=0.1), replace(MOTOR_MARKS[1], setting="hard"))
