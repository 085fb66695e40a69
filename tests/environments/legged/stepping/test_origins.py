"""Which tile and level an episode gets, and what the curriculum hears of it."""

from dataclasses import replace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.legged.stepping.origins import TerrainOrigins, field_of, ground_digest
from environments.robots.load import load_robot
from environments.tasks import Ground, Levels, standing_start, tiles, walk
from models.errors import InputError
from trotline_tracer.record import Record

A1 = load_robot("a1")
GROUND = Ground({"up": tiles.stairs(), "flat": tiles.flat}, {"up": 3}, levels=5, size=3.0)
TASK = replace(walk(A1), ground=GROUND, curriculum=Levels())
ROWS = np.arange(4000)


def begun(level=None, reach=(), task=TASK):
    """The origins, a record of their draws, and the kind and the column of each robot's tile."""
    origins = TerrainOrigins(task, field_of(task, A1), np.random.default_rng(0), level)
    origins.max_levels = dict(reach)
    start, fields = origins.draw(len(ROWS), A1)
    (record := Record(len(ROWS))).update(**fields, position=start.position)
    return origins, record, *np.round(start.position / 3).T


def shard_of(count, adr=False, level=None, **changes):
    env = replace(describe(A1, "compiled", lambda _: replace(TASK, **changes), adr=adr), level=level)
    return env.build(count, np.random.default_rng(0), False, lambda: None)


def test_kinds_come_in_their_shares_and_a_level_lies_between_two_tiles():
    _, record, kind, column = begun(level=0.3)
    assert ((kind == 0).mean(), column.mean()) == pytest.approx((0.75, 1.2), abs=0.02) and set(column) == {1, 2}
    assert set(record["level"]) == {0.3} and set(begun(level=1.0)[3]) == {4} and set(begun(level=0.0)[3]) == {0}


def test_no_episode_is_beyond_the_reach_of_its_track():
    origins, record, kind, _ = begun(reach={"up": 0.5, "flat": 0.0})
    assert record["level"][kind == 0].max() == 0.5 and not record["level"][kind == 1].any()
    at = origins.at_frontier(record)
    assert np.array_equal(at["up"], record["level"] == 0.5) and np.array_equal(at["flat"], kind == 1)
    assert begun()[1]["level"].mean() == pytest.approx(0.5, abs=0.02)  # as in an evaluation


def test_a_start_counts_from_the_middle_of_the_tile_and_the_rim_ends_it():
    def aside(robot, count, rng):
        return replace(standing_start(robot, count, rng), position=np.tile([1.0, 0.0], (count, 1)))

    origins, record, *_ = begun(task=replace(TASK, reset=aside))
    position = record["position"]
    record.update(position=position + np.array([0.49, -1.49]))
    assert not origins.has_left(record).any()
    record.update(position=position + 0.51)
    assert origins.has_left(record).all()


def test_a_ground_that_changes_is_noticed():
    digest, other = ground_digest(TASK, A1), replace(TASK, ground=replace(GROUND, seed=1))
    assert ground_digest(other, A1) != digest and field_of(TASK, A1, digest).size == pytest.approx(3)
    with pytest.raises(InputError, match="not the one that this environment was made with"):
        field_of(TASK, A1, ground_digest(other, A1)[::-1])


def test_only_frontier_episodes_are_reported_and_one_that_was_ended_never_passes():
    def is_odd(s):
        return np.arange(len(s.command)) % 2 > 0

    rows, curriculum = np.arange(64), Levels(lambda metrics: np.arange(len(metrics["power"])) % 3 > 0)
    shard = shard_of(64, ground=None, curriculum=curriculum, terminations={"odd": is_odd})
    shard.set_max_levels({"all": 0.5})
    shard.reset(rows)
    shard.step(np.zeros((64, 12), np.float32))
    expected = ((rows % 3 > 0) & (rows % 2 == 0))[shard.resting_state().level == 0.5]
    assert 20 < len(expected) < 44 and shard.outcomes(rows).values("passed/all").tolist() == expected.tolist()


def test_calming_narrows_only_the_harsh_parameters_by_the_level():
    shard = shard_of(1, "fixed", 0.5, ground=None, curriculum=Levels(calming=0.6), disturbances={})
    varied = shard._env.randomization
    values = varied.draw(varied.limits, 1, np.random.default_rng(0))[0]
    shard.reset(
        np.arange(1), values | {"payload": np.array([2.0]), "friction": np.array([0.5]), "link_mass": np.array([1.1])}
    )
    physics = shard.simulator.physics.one(0)
    assert (physics.payload, physics.friction, physics.link_mass) == pytest.approx((1.4, 0.65, 1.1))
