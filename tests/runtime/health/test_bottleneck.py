import pytest

from runtime.health import bottleneck
from warehouse import stopwatch


def ranks(trainer, *workers):
    roles = [("trainer", trainer), ("warehouse", {"waiting": 9, "serving": 1}), *(("worker", each) for each in workers)]
    return [{"rank": rank, "role": role, "seconds": seconds} for rank, (role, seconds) in enumerate(roles)]


BUSY, IDLE = {"physics": 6, "task": 3, "waiting": 1}, {"physics": 2, "waiting": 8}


@pytest.mark.parametrize(
    ("job", "found"),
    [
        (ranks({"update": 2, "waiting": 8}, BUSY, BUSY), "the workers' physics"),
        (ranks({"update": 2, "waiting": 8}, BUSY, IDLE), "uneven shards"),
        (ranks({"update": 9, "startup": 1}, IDLE, IDLE), "the update"),
        (ranks({"update": 3, "startup": 7}, IDLE), "start-up"),
    ],
)
def test_the_busiest_role_and_its_largest_part_are_named(job, found):
    assert bottleneck.diagnosis(job).startswith(found)


def test_shares_are_of_the_time_since_an_earlier_reading():
    now, before = ranks({"update": 5, "startup": 7, "waiting": 1}, BUSY), ranks({"update": 2, "startup": 7}, {})
    assert bottleneck.shares(bottleneck.since(now, before))["trainer"] == {
        "update": 0.75,
        "waiting": 0.25,
        "startup": 0,
    }


def test_each_moment_counts_for_the_innermost_kind(monkeypatch):
    ticks = iter([0, 1, 3, 7, 15, 31])
    monkeypatch.setattr(stopwatch, "time", type("Clock", (), {"perf_counter": lambda: next(ticks)}))
    monkeypatch.setattr(stopwatch._local, "watch", stopwatch.Stopwatch(), raising=False)
    with stopwatch.spent("task"), stopwatch.spent("physics"):
        pass
    assert stopwatch.current().read() == {"other": 17, "task": 10, "physics": 4}


def test_the_advice_fits_the_engine_that_ran():
    def advice(engine, trainer, worker):
        roles = {"trainer": trainer, "worker": worker}
        ranks = [{"rank": rank, "role": role, "seconds": roles[role]} for rank, role in enumerate(roles)]
        return bottleneck.diagnosis(ranks, engine)

    simulating = {"update": 1, "waiting": 9}, {"physics": 10}
    assert "in mujoco. engine=compiled" in advice("mujoco", *simulating)
    assert "engine" not in advice("compiled", *simulating) + advice(None, *simulating)
    assert "Add workers" in advice("compiled", {"waiting": 10}, {"physics": 3, "update": 7})
