"""Constraints: how their multipliers move, and the reward that they give."""

from dataclasses import replace

import numpy as np
import pytest

from environments.constraints import Multipliers, enforced
from environments.curriculum import Feedback
from environments.legged.build import describe
from environments.outcomes import Outcomes
from environments.robots.load import load_robot
from environments.tasks import Command, Constraint, Reward, Task, terms
from models.actor import new_actor
from models.errors import InputError
from models.networks import Mlp
from pipelines.shared import tightened
from runtime.workers.behaviour import Sampling
from runtime.workers.rollouts import BatchShape, Collector

A1 = load_robot("a1")
REWARDS = {"debt": Reward(terms.alive, -5.0), "cost": Constraint(terms.alive, -0.1, most=0.5)}
TASK = Task(Command({"dial": (0, 0)}), REWARDS, {})


def after(costs, earned=1.0, rest=100.0, aim=1.0):
    multipliers = Multipliers({"cost": 0.01}, {"cost": earned})
    multipliers.aims = {"cost": aim}
    for cost in costs:
        multipliers.report(Feedback(Outcomes(), [], 0, {"rest": rest, "cost": -cost}))
    return multipliers.reached()["multipliers"]["cost"]


def test_a_multiplier_rises_above_the_limit_rests_at_it_and_falls_back_to_one():
    assert after([0.1] * 20) == pytest.approx(np.e)
    assert after([0.011], earned=2) == pytest.approx(2 * 1.1**0.1)
    assert after([0.01] * 9, earned=7) == pytest.approx(7)
    assert after([0.0] * 20, earned=7) == pytest.approx(7 / np.e) and after([0.0] * 99, earned=7) == 1


def test_a_miss_tightens_the_aim_at_which_a_multiplier_rests():
    aims = tightened({"cost": 0.5, "met": 0.9}, {"shortfall": 9, "miss/cost": 0.25, "miss/near": 0, "miss/far": 3})
    assert aims == pytest.approx({"cost": 0.256, "met": 0.9, "far": 0.25})
    assert tightened({"own": 0.1}, {"shortfall": 0.02, "miss/own": 0, "miss/near": 0}) == {"own": 0.1, "near": 0.8}
    assert after([0.005] * 9, earned=7, aim=0.5) == pytest.approx(7)
    assert after([0.01] * 20, aim=0.5) == pytest.approx(np.e)


def test_a_limit_that_cannot_be_kept_never_costs_over_a_fifth_of_the_reward():
    assert after([0.1] * 500, rest=3.0) == pytest.approx(6) and after([0.1] * 500) == 100


def test_a_cost_is_paid_under_the_floor_too_and_only_the_learner_sees_its_multiplier():
    env, rng = describe(A1, "compiled", lambda _: TASK), np.random.default_rng(0)
    assert env.constraints() == {"cost": pytest.approx(0.05)} and env.retuned("rewards.cost", 0.0).constraints() == {}
    actor = replace(new_actor(env.spaces, Mlp((4,), "elu"), env.spaces.groups, rng, -1.0), multipliers={"cost": 3.0})
    rollout = Collector(env, BatchShape(1, 2, 3), rng).collect(Sampling(actor, 0.0, 2), 0)
    assert rollout.reward == pytest.approx(np.full((3, 2), -0.3))
    assert rollout.terms == pytest.approx({"debt": -5.0, "cost": -0.1})
    assert enforced(1.0, {}, {"switched_off": 9.0}) == 1


@pytest.mark.parametrize("wrong", [{"weight": 0.1}, {"most": 0.0}, {"most": np.nan}])
def test_a_constraint_that_is_no_cost_is_refused(wrong):
    task = replace(TASK, rewards={"cost": replace(REWARDS["cost"], **wrong)})
    with pytest.raises(InputError, match="the constraint cost is a cost"):
        describe(A1, "compiled", lambda _: task)
