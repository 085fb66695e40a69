from dataclasses import replace

import numpy as np
import pytest

from environments.physics.rotations import from_angles
from environments.tasks import Command
from environments.tasks.tracking import Commands
from trotline_tracer import noise
from trotline_tracer.record import Record

RANGES = {"forward": (-1.0, 2.0), "left": (-0.5, 0.5), "yaw_rate": (-1.0, 1.0)}
WALKING = Command(RANGES, moves=tuple(RANGES))
COUNT = 4000


class Drawn:
    def __init__(self, count=COUNT, evaluation=False, level=1.0, dt=0.02, yaw=1.0, **changes):
        self.commands, self.record = Commands(replace(WALKING, **changes), evaluation, dt), Record(count)
        noise.seed(self.record, np.random.default_rng(0))
        self.record.update(level=np.full(count, level), rotation=facing(yaw, count))
        self.commands.begin(self.record)

    @property
    def values(self):
        return self.record["command"]

    def step(self, yaw=1.0):
        noise.advance(self.record)
        self.record.update(rotation=facing(yaw, len(self.record)))
        self.commands.advance(self.record)
        return self.values


def facing(yaw, count):
    return from_angles(np.tile([0.0, 0.0, yaw], (count, 1)))


@pytest.mark.parametrize(("evaluation", "still", "single"), [(False, 0.1, 0.15), (True, 0.0, 0.0)])
def test_commands_cover_their_ranges_and_only_training_has_easy_ones(evaluation, still, single):
    commands = Drawn(evaluation=evaluation, still=0.1, single=0.15)
    first = commands.values
    np.testing.assert_allclose([first.min(axis=0), first.max(axis=0)], np.transpose([*RANGES.values()]), atol=0.01)
    assert np.bincount((first != 0).sum(axis=1))[:2] / COUNT == pytest.approx([still, single], abs=0.015)
    changed = [(commands.step() != first).any() for _ in range(250)]
    assert changed.index(True) == 100 and commands.record["command_age"].max() < 250


def test_a_share_of_training_commands_go_straight_ahead_and_only_those_are_steered():
    commands = Drawn(ahead=0.4, still=0.1)
    before = commands.values.copy()
    is_ahead = (before[:, 0] > 0) & (before[:, 1] == 0)
    assert (is_ahead.mean(), (~before.any(axis=1)).mean()) == pytest.approx((0.4, 0.1), abs=0.025)
    assert (before[is_ahead, 0].min(), before[is_ahead, 0].max()) == pytest.approx((1, 2), abs=0.01)
    commands.step(1.1)
    np.testing.assert_allclose(commands.values - before, np.outer(is_ahead, (0, 0, -0.2)), atol=1e-6)
    assert Drawn(evaluation=True, ahead=0.4).values.all()


def test_a_heading_is_held_the_short_way_round_within_the_range_until_the_next_command():
    commands = Drawn(1, evaluation=True, holds_heading=True, yaw=3.0, seconds=(0.1, 0.1))
    rates = [commands.step(yaw)[0, 2] for yaw in (3.0, 2.9, -3.1, 1.0, 1.0, 0.9)]
    assert rates == pytest.approx([0, 0.2, 2 * (6.1 - 2 * np.pi), 1, 0, 0.2])


def test_a_held_command_is_never_steered_or_drawn_again():
    commands = Drawn(1, holds_heading=True, seconds=(0.1, 0.1))
    commands.commands.hold(commands.record, np.array([[1, 0, 0.5]]))
    assert all(commands.step(0.0).tolist() == [[1, 0, 0.5]] for _ in range(9))


@pytest.mark.parametrize(("level", "ends"), [(0.0, (0, 1)), (0.5, (-0.5, 1.5)), (1.0, (-1, 2))])
def test_a_range_grows_with_the_level(level, ends):
    values = Drawn(level=level, easiest={"forward": (0.0, 1.0)}, ahead=0.3).values
    np.testing.assert_allclose(
        [values.min(axis=0), values.max(axis=0)], np.transpose([ends, (-0.5, 0.5), (-1, 1)]), atol=0.01
    )


def test_each_command_takes_one_whole_preset():
    presets = {"one": {"a": 0.0, "b": 1.0}, "other": {"a": 1.0, "b": 0.5}}
    values = Drawn(ranges=RANGES | dict.fromkeys("ab", (0.0, 1.0)), presets=presets, still=0.5).values
    sets, counts = np.unique(values[:, 3:], axis=0, return_counts=True)
    assert sets.tolist() == [[0, 1], [1, 0.5]] and counts / COUNT == pytest.approx(0.5, abs=0.03)


def test_it_rests_at_its_rest_or_its_first_preset_or_zero_or_the_middle():
    ranges = {"go": (1, 2), "lean": (-1, 3), "height": (2, 4), "gait": (0, 1), "rate": (1, 5)}
    presets = {"first": {"gait": 0.5, "rate": 2}, "second": {"gait": 1}}
    assert Command(ranges, moves=("go",), presets=presets, rest={"rate": 4}).resting() == [0, 0, 3, 0.5, 4]


@pytest.mark.parametrize("rate", [25, 100])
def test_a_command_lasts_its_seconds_at_any_rate(rate):
    commands = Drawn(1, dt=1 / rate, seconds=(2.0, 2.0))
    ages = [(commands.step(), commands.record["command_age"][0])[1] for _ in range(3 * rate)]
    assert ages.index(0) + 1 == 2 * rate
