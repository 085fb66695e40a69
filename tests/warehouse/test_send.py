"""`send` over the in-process transport."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from tests.warehouse.callers import Caller, Callers
from tests.warehouse.reference import FINISH, replay, scenarios
from warehouse import Entry, NodeEnded, Released, WarehouseError, WorkDone, enter, on_wait, send
from warehouse.world import local


@contextmanager
def serving(world):
    thread = threading.Thread(target=world.serve, args=(lambda: None,))
    thread.start()
    try:
        yield world
    finally:
        world.close()
        thread.join()


@pytest.fixture
def world():
    with serving(local()) as world:
        yield world


@settings(max_examples=5, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
@given(scenarios)
def test_send_agrees_with_the_reference(steps):
    with serving(local()):
        replay([*steps, FINISH, *steps[:2]], Callers())


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "array",
    [np.arange(6.0), np.arange(6).reshape(2, 3).T, np.arange(9)[::2], frozen(np.ones(3)), np.zeros((0, 2))],
)
def test_received_arrays_are_writable_and_private(world, array):
    expected = array.copy()
    send({"v": Entry("set", {"array": array})})
    if array.flags.writeable:
        array += 1
    send({"v": Entry("get")})["v"].value["array"] += 1
    np.testing.assert_array_equal(send({"v": Entry("get")})["v"].value["array"], expected, strict=True)


class Unloadable:
    def __reduce__(self):
        return int, ("only a reader may unpack this",)


def test_the_broker_unpacks_nothing(world):
    send({"v": Entry("set", {"x": Unloadable()}), "q": Entry("add", Unloadable())})
    with pytest.raises(ValueError, match="only a reader"):
        send({"v": Entry("update", {"y": 1})})
    assert send({"v": Entry("get", version=2, wait=False)})["v"] == Entry("get", None, version=2)


@pytest.mark.parametrize(
    ("key", "entry", "complaint"),
    [
        ("k", Entry("tkae", 1), "Did you mean 'take'"),
        ("k", Entry("take"), "whole number"),
        ("k", Entry("add", 1, limit=0), "limit must be"),
        ("k", Entry("set", 1, version=1), "version applies"),
        ("k", Entry("set", lambda: 0), "cannot be serialised"),
        ("k", Entry("set_max", float("nan")), "needs a number"),
        ("k", Entry("update", [1]), "needs a dict"),
        ("k", Entry("update", {Unloadable(): 1}), "keys of an 'update'"),
        ("k", 5, "expected an Entry"),
        (5, Entry("get"), "keys are strings"),
        ("proc_num", Entry("set", 1), "set_max"),
        ("work_done", Entry("set", False), "True"),
        ("list", Entry("get"), "holds a list"),
        ("list", Entry("take", 3), "at most 2"),
        ("text", Entry("add", 1), "needs a list"),
        ("text", Entry("set_max", 1), "no plain int"),
        ("text", Entry("update", {}), "no dict"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(world, key, entry, complaint):
    send({"list": Entry("add", 1, limit=2), "text": Entry("set", "a")})
    with pytest.raises(WarehouseError, match=complaint):
        send({"witness": Entry("set", 1), key: entry})
    assert send({"witness": Entry("get", wait=False)})["witness"].version == 0


def test_a_new_node_ends_only_private_requests(world):
    private, shared = Caller({"v": Entry("get")}), Caller({"/v": Entry("get")})
    send({"proc_num": Entry("set_max", 1)})
    assert private.outcome() == "NodeEnded"
    with pytest.raises(NodeEnded):
        send({"v": Entry("set", "late"), "/v": Entry("set", "late")})
    send({"/v": Entry("set", "global")})
    assert shared.outcome() == {"/v": ("global", 1, 0)}
    assert not issubclass(Released, Exception)


def test_a_take_that_times_out_before_the_broker_runs_swallows_nothing():
    world = local()
    adder = Caller({"q": Entry("add", "kept")})
    with pytest.raises(TimeoutError, match="take 'q'"):
        send({"q": Entry("take", 1)}, timeout=0.01)
    with serving(world):
        assert send({"q": Entry("take", 5, wait=False)})["q"].value == ["kept"]
        assert adder.outcome() == {"q": (None, None, 0)}


def test_a_hook_may_not_send(world):
    on_wait(lambda: send({}))
    with pytest.raises(WarehouseError, match="hook"):
        send({"never": Entry("get")})


def test_close_releases_waiting_threads_and_the_next_world_starts_afresh():
    world = local()
    enter(7)
    waiting = Caller({"never": Entry("get")})
    with pytest.raises(WarehouseError, match="already"):
        local()
    world.close()
    world.close()
    assert waiting.outcome() == "WorkDone"
    with pytest.raises(WorkDone):
        send({})
    with serving(local()):
        send({"v": Entry("set", 1)})
        assert Caller({"v": Entry("get", wait=False)}, node=0).outcome() == {"v": (1, 1, 0)}
