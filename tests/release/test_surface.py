"""What users reach keeps its name and its parameters. `surface.py` recorded them from the release."""

import importlib
import json
import runpy
from pathlib import Path

import gymnasium
import pytest

import environments.registration
from environments.robots.load import load_robot
from trotline import pipeline_files

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())
SURFACE = runpy.run_path(str(HERE / "surface.py"))


def breaks(before, now):
    """The parameters for which a call that used to work no longer would."""
    (old_order, _), (new_order, _) = (each.replace("=", "").split("*") for each in (before, now))
    moved = [name for k, name in enumerate(old_order.split()) if new_order.split()[k : k + 1] != [name]]
    gone = [name for name in before.split() if name not in now.split() and f"{name}=" not in now.split()]
    required = [name for name in now.split() if not name.endswith("=") and name not in before.split()]
    return {name.rstrip("=") for name in moved + gone + required}


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("a b= new= * d= newer= c=", set()),
        ("a= b= c= * d=", set()),
        ("a new= b= * c= d=", {"b"}),
        ("a b= * c=", {"d"}),
        ("a b * c= d=", {"b"}),
        ("a b= * c= d= new", {"new"}),
    ],
)
def test_only_a_new_parameter_with_a_default_is_harmless(now, broken):
    assert breaks("a b= * c= d=", now) == broken


def test_public_names_take_what_they_took():
    now = {name: SURFACE["parameters_of"](name) for name in RELEASED}  # raises for a name that is gone
    broken = {name: breaks(before, now[name]) for name, before in RELEASED.items() if before}
    assert {name: parameters for name, parameters in broken.items() if parameters} == {
        f"nodes:train_{name}": {"vtrace"}
        for name in ("ppo", "league", "residual")  # see the changelog
    } | {"environments.tasks:State": {"rows"}}  # which the manual never showed


@pytest.mark.parametrize("module", SURFACE["EXPORTING"])
def test_exported_names_stay_exported(module):
    released = {name.partition(":")[2] for name in RELEASED if name.startswith(f"{module}:")}
    assert released and released <= set(importlib.import_module(module).__all__)


def test_the_pipelines_the_gymnasium_id_and_the_robot_to_copy_are_where_they_were():
    assert set(SURFACE["PIPELINES"]) <= set(pipeline_files.built_in()) and "shared" not in pipeline_files.built_in()
    assert "Trotline/Walk-v0" in gymnasium.registry
    assert len(load_robot(Path(environments.__file__).parent / "robots/servo8/servo8.toml").joints) == 8
