"""Stored classes keep their names and their fingerprints as they move, grow and shrink."""

import dataclasses
import inspect
import sys
import typing
from dataclasses import field, make_dataclass, replace

import numpy as np
import pytest

import nodes
from environments.robots import model
from runtime.pipeline.node import NODES
from runtime.resume.fingerprint import Fingerprint
from runtime.resume.user_code import is_ours
from runtime.storage import codec
from runtime.storage.names import STORED, Stored, permanent_name

LEG = "environments.robots.model:Leg"
VALUES = {"joints": (0, 1), "foot": np.zeros(3), "foot_radius": 0.02}
PLACES = {
    "alone": lambda leg: leg,
    "tuple": lambda leg: (leg,),
    "list": lambda leg: [leg],
    "dict": lambda leg: {"left": leg},
    "dict in a tuple": lambda leg: ({"left": [leg]},),
}


def described(**arguments):
    description = Fingerprint()
    for name, value in arguments.items():
        description.add(name, value)
    return description


def redefine_leg(monkeypatch, fields, **entry):
    """As a later release might: under another name, in another module."""
    kind = make_dataclass("Limb", fields, frozen=True)
    kind.__module__ = "models.spaces"
    monkeypatch.setattr(sys.modules["models.spaces"], "Limb", kind, raising=False)
    monkeypatch.setitem(STORED, LEG, replace(STORED[LEG], now="models.spaces:Limb", **entry))
    return kind


def storable_classes():
    """Ours that a node may take or return, with all that they hold and all that extend them."""
    found = set()

    def visit(hint):
        for part in typing.get_args(hint):
            visit(part)
        if inspect.isclass(hint) and is_ours(hint) and hint not in found:
            found.add(hint)
            held = [each.type for each in dataclasses.fields(hint)] if dataclasses.is_dataclass(hint) else []
            for each in (*held, *type.__subclasses__(hint)):
                visit(each)

    for name in set(nodes.__all__) & set(NODES):
        visit(tuple[*typing.get_type_hints(NODES[name][0].function).values()])
    for name in STORED:
        visit(codec.find(name))
    of_commands = {kind for kind in found if kind.__module__.startswith("trotline.")}  # which store nothing
    return [kind for kind in found - of_commands if dataclasses.is_dataclass(kind)]


def test_every_stored_class_of_ours_is_in_the_table():
    kinds = storable_classes()
    assert model.Shape in kinds
    lines = [
        f'"{permanent_name(kind)}": Stored("{" ".join(each.name for each in dataclasses.fields(kind))}"),'
        for kind in kinds
        if permanent_name(kind) not in STORED
    ]
    assert not lines, "add to runtime/storage/names.py:\n" + "\n".join(lines)


def test_each_entry_fits_its_class():
    for name, stored in STORED.items():
        thing = codec.find(name)
        assert codec.name_of(thing) == name, f"{name} has moved: say where with now="
        fields = {each.name: each for each in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else {}
        assert set(stored.fields.split()) - set(fields) <= set(stored.retired), f"{name} lost a field: see retired="
        for key in set(fields) - set(stored.fields.split()):
            assert not fields[key].init or codec.default_of(fields[key]) is not dataclasses.MISSING, (name, key)


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_class_that_moves_and_gains_a_field_is_no_change_until_that_is_set(monkeypatch, place):
    stored = described(legs=place(model.Leg(**VALUES))).values
    limb = redefine_leg(monkeypatch, [*VALUES, ("toes", tuple, field(default_factory=tuple))])
    assert described(legs=place(limb(**VALUES))).differences(stored) == []
    assert described(legs=place(limb(**VALUES, toes=(1,)))).differences(stored)
    assert described(legs=place(limb(**VALUES | {"foot_radius": 0.03}))).differences(stored)


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_retired_field_is_no_change_and_is_not_read(monkeypatch, tmp_path, place):
    stored = described(legs=place(model.Leg(**VALUES))).values
    codec.save(tmp_path / "legs.npz", place(model.Leg(**VALUES)))
    redefine_leg(monkeypatch, ["joints", "foot"], retired={"foot_radius": 0.02, "sole": None, "wheel": False})
    assert described(legs=codec.load(tmp_path / "legs.npz")).differences(stored) == []


def test_files_hold_the_permanent_name_and_every_field(monkeypatch, tmp_path):
    before = codec.digest(redefine_leg(monkeypatch, [*VALUES])(**VALUES))
    limb = redefine_leg(monkeypatch, [*VALUES, ("toes", int, 0)])
    tree = codec.encode(limb(**VALUES), [])
    assert (tree["dataclass"], tree["fields"]["toes"]) == (LEG, 0)
    assert codec.fingerprint(limb(**VALUES)) == before != codec.digest(limb(**VALUES))
    codec.save(tmp_path / "leg.npz", limb(**VALUES))
    assert type(codec.load(tmp_path / "leg.npz")) is limb


def test_a_function_that_moves_keeps_its_name(monkeypatch):
    monkeypatch.setitem(STORED, "gone.tasks:stand", Stored(now="runtime.resume.user_code:is_ours"))
    assert described(task=is_ours).values == {"task": "gone.tasks:stand"} and codec.find("gone.tasks:stand") is is_ours


def test_a_retired_setting_is_ignored_but_a_dropped_item_of_a_dict_is_not():
    stored = described(steps=1, old=2, older={"a": 1}, rewards={"energy": 1.0, "slip": 2.0}).values
    assert described(steps=1, rewards={"energy": 1.0}).differences(stored) == ["rewards.slip"]
    assert described(steps=1, rewards={}).differences(stored) == ["rewards.energy", "rewards.slip"]
