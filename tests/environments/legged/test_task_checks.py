from dataclasses import replace

import numpy as np
import pytest

from environments.legged.build import describe
from environments.robots.load import load_robot
from environments.tasks import (
    Clock,
    Command,
    Direct,
    Flip,
    Ground,
    Levels,
    Mark,
    Metric,
    Sensor,
    Trial,
    Trot,
    sensors,
    terms,
    tiles,
    walk,
)
from models.errors import InputError

A1 = load_robot("a1")
TASK, HEIGHT = walk(A1), Sensor(terms.trunk_height)
ONE = {"height": (0.0, 1.0)}


def command(**changes):
    return {"command": replace(TASK.command, **changes)}


def sensor(name="range", **changes):
    return {"sensors": {name: replace(HEIGHT, **changes)}}


def trial(name="mine", marks=(), **changes):
    return {"trials": {name: Trial(marks, **changes)}}


FAULTS = [
    (command(ranges={}), "has no ranges"),
    ({"terrain": {"slop": 0.1}}, "`terrain`.*Did you mean slope"),
    ({"observations": {"gyro": terms.trunk_height}}, "gyro has the name of a built-in group"),
    ({"control_rate": 500}, "500 Hz: it must be from 25 to 200"),
    ({"manifest": {"gain": np.ones(2)}}, "plain JSON values"),
    ({"ground": tiles.flat}, "ground must be a Ground"),
    ({"curriculum": Levels}, "curriculum must be a Levels"),
    ({"curriculum": Levels(lambda metrics: metrics["sped_error"] < 1)}, "Did you mean speed_error"),
    ({"curriculum": Levels(lambda metrics: metrics["speed_error"])}, "`passed` must return one bool"),
    ({"curriculum": Levels(steady=("flat",))}, "in the curriculum's `steady`"),
    (command(moves=("forwards",)), "`moves` or `sideways`.*Did you mean forward"),
    (command(sideways=("right",)), "`moves` or `sideways`"),
    (command(easiest={"up": (0, 1)}), "`easiest`"),
    (command(presets={"trot": {"up": 1}}), "`presets`"),
    (command(rest={"up": 1}), "`rest`"),
    (command(rest={"left": 9}), "left is from .* gives it 9"),
    (command(presets={"fast": {"forward": 5}}), "forward is from .* gives it 5"),
    (command(easiest={"forward": (-7, 0)}), "forward is from .* gives it -7"),
    ({"metrics": {"height": Metric(terms.alive, "final")}}, "reduction.*final"),
    ({"controller": Direct(smoothing=-0.02)}, "smoothing is -0.02"),
    ({"controller": Direct(smoothing=np.nan)}, "smoothing is nan"),
    (trial(metrics={"height": Metric(terms.trunk_height)}), r"height has shape \(2, 1\)"),
    (trial(ground=Ground({"odd": lambda patch: np.nan})), "odd gave a height that is not finite"),
    (command(eased=("up",)), "`eased`"),
    (command(easing_seconds=0), "easing_seconds is 0"),
    (command(ahead=0.9), "add up to 1.15"),
    (command(ahead=-0.1), "none may be negative"),
    ({"command": Command(ONE, ahead=0.1)}, "forward.*`ahead`"),
    ({"command": Command(ONE, holds_heading=True)}, "yaw_rate.*`holds_heading`"),
    ({"controller": Trot}, r"must be a Trot\(\), a Clock\(\), a Direct\(\) or a Follow\(\)"),
    ({"controller": Trot(frequency=0.0)}, "frequency is 0.0"),
    ({"controller": Trot(lift=-0.1)}, "lift is -0.1"),
    ({"controller": Direct(action_scale=np.inf)}, "action_scale is inf"),
    ({"controller": Direct(target_speed=0.0)}, "target_speed is 0.0"),
    ({"controller": Clock(frequency=0.0)}, "frequency is 0.0"),
    ({"controller": Clock(lift_by={"up": 1.0})}, "in the task's Clock"),
    ({"controller": Clock(phases=(0.0, 0.5))}, "must give 4 phases"),
    ({"controller": Clock(phases_by={"left": (1.0,)})}, "must give 4 phases"),
    ({"sensors": {"range": terms.trunk_height}}, "must be a Sensor, not a function"),
    (sensor("clock"), "the name of a built-in group"),
    (sensor("state"), "already in use"),
    (sensor("foot_height"), "already in use"),
    (sensor("Range"), "lower-case letters"),
    (sensor("range finder"), "lower-case letters"),
    (sensor(delay=1.5), "a delay from 0 to 1.0 s"),
    (sensor(noise=-1.0), "a noise and a bias from 0 up"),
    (sensor(bias=np.inf), "a noise and a bias from 0 up"),
    (sensor(term=terms.alive), r"range has shape \(2,\)"),
    (sensor(mirror=Flip.of([1, 0])), "mirror for range has 2 entries, not 1"),
    (sensor(manifest={"at": {1}}), "plain JSON values"),
    (trial("hard"), "needs another name"),
    (trial("up/down"), "needs another name"),
    (trial(""), "needs another name"),
    (trial(command=Command(ONE)), "must have the task's commands: forward, left, yaw_rate"),
    (trial(command=replace(TASK.command, rest={"up": 1})), "`rest`"),
    (trial(ground=tiles.flat), "ground must be a Ground"),
    (trial(seconds=-1.0), "seconds is -1.0"),
    (trial(limp=np.nan), "limp is nan"),
    (trial(marks=(Mark("speed_error", most=1, held=True),)), "holds no commands"),
]


@pytest.mark.parametrize(("changes", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_malformed_task_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        describe(A1, "compiled", lambda _: replace(TASK, **changes))


def test_so_are_a_function_that_returns_no_task_and_a_weight_for_no_term():
    with pytest.raises(InputError, match="must return a Task, not NoneType"):
        describe(A1, "compiled", lambda _: None)
    with pytest.raises(InputError, match="Did you mean energy"):
        describe(A1, "compiled", walk, {"enrgy": 1.0})


@pytest.mark.parametrize(
    ("piece", "arguments", "cause"),
    [
        (tiles.stairs, (0.0,), "rise of tiles.stairs is 0.0"),
        (tiles.stairs, (0.1, 0.3), "the narrowest and the widest"),
        (tiles.stairs, (0.1, (-0.1, 0.3)), "tread of tiles.stairs is -0.1"),
        (tiles.flight, (0.1, 0.0), "tread of tiles.flight"),
        (tiles.blocks, (0.1, -1), "width of tiles.blocks"),
        (tiles.rough, (np.nan,), "height of tiles.rough"),
        (tiles.gaps, (0.1, 0), "depth of tiles.gaps"),
        (sensors.height_scan, ([], [0.0]), "at least one `forward`"),
        (sensors.height_scan, ([np.inf], [0.0]), "finite distances"),
    ],
)
def test_a_piece_of_an_impossible_size_is_refused_as_it_is_made(piece, arguments, cause):
    with pytest.raises(InputError, match=cause):
        piece(*arguments)
