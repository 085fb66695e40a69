"""The settings of `train_league`, beyond those of the PPO that each of its agents learns by."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from ppo.settings import PPOSettings
from runtime.settings import Count, Natural, NonNegative, Share

Rule = Literal["self", "recent", "pfsp_hard", "pfsp_even", "rated", "nash"]


@dataclass(frozen=True, kw_only=True)
class LeagueSettings(PPOSettings):
    period: Count = 25  # updates of one agent, after which its model is frozen and the next agent has its turn
    population: Count = 1  # main agents
    main_exploiters: Natural = 0
    league_exploiters: Natural = 0

    matchmaking: dict[Rule, NonNegative] | None = None  # of main agents; unset, USUAL_MATCHMAKING
    restart: bool = False  # each period of a main agent begins with the given actor, as in double-oracle methods
    random_opening: Natural = 0  # a training game begins with up to this many random moves, whoever is to make them
    recent: Count = 10  # models that the rule of that name draws from
    table_size: Annotated[int, Field(ge=2)] = 12  # models that have all played each other, and share the Nash mixture
    match_games: Annotated[int, Field(ge=2, multiple_of=2)] = 40  # between two of them, half in each seat
    exploiter_win_rate: Share = 0.7  # at which an exploiter has done its work
    exploiter_periods: Count = 4  # or after which it gives up

    mutate: dict[str, tuple[float, float]] | None = None  # settings and reward weights, with their first spread
    mutation: Annotated[float, Field(ge=1)] = 1.5  # the factor by which a copy's values rise or fall
    selection: Annotated[float, Field(ge=0, le=0.5)] = 0.25  # the share of main agents that copy a better one, a round
    burn_in: Natural = 2  # rounds after which nobody copies yet: learning often begins by making a policy worse
    rank_by: str = "mean_return"  # with no opponent: a figure of the evaluation, after a minus if less is better


USUAL_MATCHMAKING: dict[Rule, float] = {"self": 0.35, "pfsp_hard": 0.65}
