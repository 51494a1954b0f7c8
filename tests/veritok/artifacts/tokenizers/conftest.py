import pytest

from veritok.storage.store import Store


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VERITOK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
