"""Large objects as files that a machine's workers share."""

import os

import pytest

from tests import support
from veritok.errors import DamagedObjectError, MissingObjectError
from veritok.storage.backends import open_backend
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.mapping import local_file, mapped
from veritok.storage.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("VERITOK_CACHE", str(tmp_path / "cache"))
    return Store.open(tmp_path / "store")


def test_a_folder_s_own_file_is_mapped_once_it_is_checked(store, tmp_path):
    digest, layered = store.put(b"weights"), Store(LayeredBackend(open_backend(str(tmp_path / "top")), store.backend))
    path = support.object_path(tmp_path / "store", digest)
    assert local_file(store, digest) == local_file(layered, digest) == path
    assert (mapped(store, digest)[:], mapped(store, store.put(b""))) == (b"weights", b"")
    support.flip_a_bit(path)
    with pytest.raises(DamagedObjectError):
        mapped(store, digest)
    path.unlink()
    with pytest.raises(MissingObjectError):
        mapped(store, digest)


def test_a_remote_object_is_copied_once_mended_and_in_time_removed(store, static_server, tmp_path):
    digest, other, server = store.put(b"weights"), store.put(b"other"), static_server(tmp_path / "store")
    remote = Store.open(server.url)
    copy = local_file(remote, digest)
    assert (mapped(remote, digest)[:], len(server.gets("objects"))) == (b"weights", 1)
    support.flip_a_bit(copy)
    assert (mapped(remote, digest)[:], len(server.gets("objects"))) == (b"weights", 2)
    os.utime(copy, (0, 0))
    assert local_file(remote, other).exists()
    assert not copy.exists()
