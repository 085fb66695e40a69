import socket
from types import SimpleNamespace

import numpy as np
import pytest

from models.actions import Continuous
from models.errors import InputError
from models.spaces import Spaces
from runtime import resources
from runtime.learning.memory import check_memory
from runtime.workers.rollouts import BatchShape

SPACES = Spaces({"x": 100}, Continuous.within(-np.ones(1), np.ones(1)))


def check(monkeypatch, here, elsewhere, gigabytes, shards=32):
    hosts = [socket.gethostname()] * here + ["elsewhere"] * elsewhere
    ranks = [{"role": "worker", "host": host, "pid": 1} for host in hosts]
    monkeypatch.setattr(resources, "ranks_here", lambda: here + 2)
    monkeypatch.setattr(resources, "available_bytes", lambda others: gigabytes * 1e9)
    monkeypatch.setattr(resources, "own_bytes", lambda pid: 0)
    context = SimpleNamespace(name="ppo", workers=len(ranks), run=SimpleNamespace(ranks=ranks))
    check_memory(context, BatchShape(shards, 128, 16), SPACES)


def test_workers_that_would_not_fit_are_refused_with_how_many_would(monkeypatch):
    with pytest.raises(InputError, match=r"14.5 GB for 32 workers on this host, and 8.0 GB are free.*at most 17 here"):
        check(monkeypatch, 32, 0, 8)


@pytest.mark.parametrize(("here", "elsewhere", "shards"), [(8, 24, 32), (32, 0, 8)])
def test_only_this_hosts_workers_that_have_a_shard_count(monkeypatch, here, elsewhere, shards):
    check(monkeypatch, here, elsewhere, 4, shards)
    with pytest.raises(InputError, match="for 8 workers"):
        check(monkeypatch, here, elsewhere, 3, shards)
