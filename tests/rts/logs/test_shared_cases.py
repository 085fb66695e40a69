"""Small logs, each made after a fault that a public file showed. They lie beside the checkout, or are skipped."""

import re

import pytest

from environments.robots.load import load_robot
from models.errors import InputError
from rts.logs import read_log
from tests.paths import DATA

CASES = DATA.parent / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason=f"the cases are not in {CASES}")


@pytest.mark.parametrize(
    ("name", "robot", "joints", "note"),
    [
        ("two_publishers", "dog", 12, "warning: left out 20 readings of one fixed pose"),
        ("x_stance.csv", "wide_limits", 12, "readings"),
        ("clock_twice_too_slow.csv", "dog", 12, "warning: the speeds are 1.99 times"),
        ("zeros_at_start.csv", "dog", 12, "left out 4 rows"),
        ("more_zeros_at_start.csv", "dog", 12, "left out 14 rows"),
        ("one_joint.csv", "dog", 1, "the log has 1 of"),
        ("one_leg.csv", "dog", 3, "the log has 3 of"),
        ("step_response.csv", "dog", 12, "readings"),
        ("run_0.mcap.zstd", "dog", 12, "times are the messages' header stamps"),
        ("frozen.csv", "dog", 12, "warning: the readings freeze.* 0.98 s from 1.40 s on"),
        ("swapped.csv", "dog", 12, "warning: the readings lead the commands"),
    ],
)
def test_what_is_read(name, robot, joints, note):
    log, _ = read_log(CASES / name, load_robot(str(CASES / f"{robot}.urdf")))
    assert len(log.joint_names) == joints and any(re.match(note, each) for each in log.notes)
    assert sum(each.startswith("warning") for each in log.notes) == note.startswith("warning")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_time.csv", r"rate = 200 under \[time\]"),
        ("no_header.txt", "has no header.*by number"),
        ("by_motor.json", "is JSON"),
        ("lfs_pointer.mcap", "git lfs pull"),
    ],
)
def test_what_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_log(CASES / name, load_robot(str(CASES / "dog.urdf")))
