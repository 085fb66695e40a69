"""Results between frozen models, and what follows from them: ratings, and the Nash mixture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from models.errors import InputError

ELO = 400 / math.log(10)  # points for a factor of e in the odds


class Tally(NamedTuple):
    wins: int = 0
    draws: int = 0
    losses: int = 0
    margin: float = 0.0  # summed over the games: half the difference between the two returns

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        """The win rate, with a draw as half a win."""
        return (self.wins + self.draws / 2) / self.games if self.games else 0.5

    def reversed(self) -> "Tally":
        return Tally(self.losses, self.draws, self.wins, -self.margin)


@dataclass
class Payoffs:
    tallies: dict[tuple[str, str], tuple] = field(default_factory=dict)  # each pair once, in sorted order

    def of(self, one: str, other: str) -> Tally:
        if other < one:
            return self.of(other, one).reversed()
        return Tally(*self.tallies.get((one, other), ()))

    def add(self, one: str, other: str, tally: Tally) -> None:
        if other < one:
            return self.add(other, one, tally.reversed())
        self.tallies[one, other] = tuple(old + new for old, new in zip(self.of(one, other), tally, strict=True))

    def margins(self, keys: Sequence[str]) -> np.ndarray:
        """The payoff matrix: each row's mean margin over each column."""
        return np.array([[(t := self.of(one, other)).margin / max(t.games, 1) for other in keys] for one in keys])

    def ratings(self, keys: Sequence[str]) -> dict[str, float]:
        """Bradley-Terry strengths on Elo's scale, with the first model at 0. The order of the games plays no part.

        Each pair that has met is given one more drawn game, which keeps the rating of an unbeaten model finite.
        """
        index, wins = {key: number for number, key in enumerate(keys)}, np.zeros((len(keys), len(keys)))
        for (one, other), (won, drawn, lost, _) in self.tallies.items():
            wins[index[one], index[other]] = won + (drawn + 1) / 2
            wins[index[other], index[one]] = lost + (drawn + 1) / 2
        met = np.flatnonzero(wins.any(axis=1))
        strengths = np.zeros(len(keys))
        if len(met):
            strengths[met] = rating_library().ilsr_pairwise_dense(wins[np.ix_(met, met)], max_iter=10_000, tol=1e-6)
            strengths[met] -= strengths[met[0]]
        return dict(zip(keys, (ELO * strengths).tolist(), strict=True))


def rating_library() -> Any:
    try:
        import choix
    except ModuleNotFoundError:
        raise InputError("ratings need the extra `games`. Run: pip install pettingzoo pygame-ce choix") from None
    return choix


def nash(margins: np.ndarray) -> np.ndarray:
    """The mixture of rows whose worst payoff against any column is highest."""
    from scipy.optimize import linprog

    size = len(margins)
    solved = linprog(
        c=[*np.zeros(size), -1],
        A_ub=np.column_stack([-margins.T, np.ones(size)]),
        b_ub=np.zeros(size),
        A_eq=[[*np.ones(size), 0]],
        b_eq=[1],
        bounds=[*[(0, 1)] * size, (None, None)],
    )
    weights = np.where(solved.x[:size] > 1e-9, solved.x[:size], 0)
    return weights / weights.sum()
