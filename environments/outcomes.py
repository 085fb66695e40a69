"""The figures of finished episodes, as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

Outcome = dict[str, float]  # the figures of one finished episode


@dataclass(frozen=True)
class Outcomes:
    """A column has an entry for each episode. Iterating gives an `Outcome` for each."""

    count: int = 0
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    lacking: dict[str, np.ndarray] = field(default_factory=dict)  # by column, if need be: where it means nothing

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Outcomes":
        if isinstance(outcomes, Outcomes):
            return outcomes
        listed = list(outcomes)
        names = dict.fromkeys(name for outcome in listed for name in outcome)
        columns = {name: np.array([each.get(name, 0.0) for each in listed], float) for name in names}
        return cls(len(listed), columns, {name: np.array([name not in each for each in listed]) for name in names})

    @classmethod
    def joined(cls, parts: Iterable[Iterable[Outcome]]) -> "Outcomes":
        filled = [part for part in map(cls.of, parts) if part.count]
        if len(filled) == 1:
            return filled[0]
        names = dict.fromkeys(name for part in filled for name in part.columns)
        return cls(
            sum(part.count for part in filled),
            {name: np.concatenate([part.columns.get(name, np.zeros(part.count)) for part in filled]) for name in names},
            {name: np.concatenate([part._lacks(name) for part in filled]) for name in names},
        )

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Outcome:
        named = self.columns.items()
        return {name: column[index].item() for name, column in named if not self._lacks(name)[index]}

    def __iter__(self) -> Iterator[Outcome]:
        columns = [(name, column.tolist(), self._lacks(name).tolist()) for name, column in self.columns.items()]
        return ({name: values[k] for name, values, lacks in columns if not lacks[k]} for k in range(self.count))

    def values(self, name: str) -> np.ndarray:
        """Of the episodes that have this figure."""
        return self.columns[name][~self._lacks(name)] if name in self.columns else np.zeros(0)

    def take(self, which: np.ndarray) -> "Outcomes":
        """By a mask, or by positions."""
        columns, lacking = ({name: each[which] for name, each in part.items()} for part in (self.columns, self.lacking))
        return Outcomes(len(np.arange(self.count)[which]), columns, lacking)

    def preceded_by(self, columns: dict[str, np.ndarray]) -> "Outcomes":
        return Outcomes(self.count, columns | self.columns, self.lacking)

    def _lacks(self, name: str) -> np.ndarray:
        return self.lacking[name] if name in self.lacking else np.full(self.count, name not in self.columns)
