import pytest

from trotline_tracer import cache


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_code_comes_back_unless_it_is_damaged_or_another_users(monkeypatch):
    cache.store("a", b"code")
    assert (cache.load("a"), cache.load("b")) == (b"code", None)
    with monkeypatch.context() as patch:
        patch.setattr("os.geteuid", lambda: 12345)
        assert cache.load("a") is None
    (path := cache.folder() / "code/a").write_bytes(path.read_bytes()[:-1])
    assert cache.load("a") is None


def test_it_stays_small(monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 3)
    for name in "abcde":
        cache.store(name, b"code")
    assert len(list((cache.folder() / "code").iterdir())) == 3


def test_a_folder_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "trotline").touch()
    cache.store("a", b"code")
    assert cache.load("a") is None
