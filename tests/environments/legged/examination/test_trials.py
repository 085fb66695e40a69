"""The further parts of an examination."""

from dataclasses import replace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.legged.examination.episodes import Candidate
from environments.legged.examination.verdict import examine
from environments.robots.load import load_robot
from environments.tasks import Command, Ground, Mark, Metric, Reward, Sensor, Task, Trial, standing_start, terms
from models.actor import new_actor, visible_groups
from models.errors import InputError
from models.export.policy import to_onnx
from models.networks import Mlp
from nodes.checks import warn_of_unknown_marks

A1 = load_robot("a1")
PLINTH = Ground({"plinth": lambda patch: 0.5 * (np.hypot(patch.x, patch.y) < 1)}, levels=1, size=3.0)
TASK = Task(
    Command({"dial": (0.0, 4.0)}, easiest={"dial": (1.0, 1.0)}),
    {"alive": Reward(terms.alive, 1.0)},
    {"fall": terms.fall},
    metrics={
        "floor": Metric(lambda s: s.motion.position[:, 2] - s.motion.height),
        "dial": Metric(lambda s: s.command[:, 0]),
        "steps": Metric(terms.alive, "sum"),
    },
    sensors={"range": Sensor(terms.trunk_height, delay=0.02)},
    seconds=0.2,
    control_rate=100,
)


def verdict_on(**changes):
    def spread(function, items, **shared):
        return [function(item, **shared) for item in items]

    env, rng = describe(A1, "compiled", lambda _: replace(TASK, **changes)), np.random.default_rng(0)
    policy, _ = env.deployment(new_actor(env.spaces, Mlp((4,), "elu"), visible_groups(env.spaces, True), rng, -1.0))
    return examine(Candidate(to_onnx(policy), policy.inputs), env, {}, 2, rng, spread)


def test_the_task_is_judged_at_its_easiest_and_each_trial_as_it_says():
    marks = (Mark("floor", most=0.4, unit="m", advice="Come down."), Mark("one", least=1, setting="hard"))
    high = Trial(marks, Command({"dial": (3.0, 3.0)}), PLINTH, {"one": Metric(terms.alive)}, seconds=0.1)
    verdict = verdict_on(ground=PLINTH, trials={"high": high, "low": Trial(marks[:1])})
    expected = {"plain/floor": 0, "plain/dial": 1, "plain/steps": 20, "low/floor": 0, "low/steps": 20}
    expected |= {"high/floor": 0.5, "high/dial": 3, "high/steps": 10, "high/episodes": 2, "high/hard/one": 1}
    assert {name: verdict.figures[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert not {"low/hard/floor", "plain/one", "high/randomization_open"} & set(verdict.figures)
    assert verdict.reasons == [
        "in the trial high, floor is 0.5 m under plain conditions, and the mark is at most 0.4 m. Come down."
    ]
    assert not verdict.ready and ", 6 trial episodes in mujoco" in verdict.statement


def test_a_task_with_a_ground_and_no_trial_is_tried_on_that_ground():
    verdict = verdict_on(ground=PLINTH, marks=(Mark("floor", most=0.1),))
    assert verdict.ready and (verdict.figures["ground/floor"], verdict.figures["ground/fall_rate"]) == pytest.approx(
        (0.5, 0)
    )


def test_a_limp_robot_falls_and_settles_before_anything_counts():
    def dropped(robot, count, rng):
        return replace(standing_start(robot, count, rng), drop=np.ones(count))

    at_once = Trial((), metrics={"top": Metric(lambda s: s.motion.height, "max")}, reset=dropped, seconds=0.05)
    figures = verdict_on(terminations={}, trials={"at_once": at_once, "limp": replace(at_once, limp=1.5)}).figures
    assert figures["at_once/top"] > 1.2 and figures["limp/top"] < 0.7 * A1.height and figures["limp/steps"] == 5


def test_a_trials_mark_on_nothing_is_warned_of_and_an_unknown_trial_refused(capsys):
    task = replace(TASK, trials={"high": Trial((Mark("flor", most=1),))})
    warn_of_unknown_marks(describe(A1, "compiled", lambda _: task))
    assert "a mark on flor" in "".join(capsys.readouterr())
    with pytest.raises(InputError, match="Did you mean high"):
        task.in_trial("hihg")
