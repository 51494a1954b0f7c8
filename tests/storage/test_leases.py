import os
import subprocess
import sys
import threading
import time

import pytest

from tests.servers import wait_until
from veritok.storage import leases
from veritok.storage.leases import BusyError, exclusive_lease, shared_lease
from veritok.storage.store import Store


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return Store.open(tmp_path if request.param == "folder" else request.getfixturevalue("s3_store"))


@pytest.fixture
def folder(tmp_path):
    return Store.open(tmp_path)


def age(store, folder="leases"):
    for path in (store.backend.root / folder).iterdir():
        os.utime(path, (0, time.time() - leases.EXPIRY_SECONDS - 10))


def test_builds_share_a_store_and_keep_gc_out(store):
    with shared_lease(store, "a build of one") as first, shared_lease(store, "a build of two") as second:
        with pytest.raises(BusyError, match=r"a build of one .* a build of two"), exclusive_lease(store, "gc"):
            pass
        first.confirm()
        second.confirm()
    with exclusive_lease(store, "gc") as lease:
        lease.confirm()
    assert not list(store.backend.list("leases"))


def test_a_build_waits_for_gc(store, monkeypatch):
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.01)
    events = []

    def build():
        with shared_lease(store, "a build"):
            events.append("built")

    with exclusive_lease(store, "gc") as lease:
        (thread := threading.Thread(target=build)).start()
        wait_until(lambda: len(list(store.backend.list("leases"))) == 2, "the build to ask")
        thread.join(0.2)
        lease.confirm()
        events.append("collected")
    thread.join()
    assert events == ["collected", "built"]


@pytest.mark.parametrize(("sleeper", "rival"), [(shared_lease, exclusive_lease), (exclusive_lease, shared_lease)])
def test_a_holder_that_slept_through_a_rival_learns_of_it(folder, sleeper, rival):
    with sleeper(folder, "one") as lease:
        age(folder)
        with rival(folder, "another"):
            pass
        with pytest.raises(BusyError, match="ran out"):
            lease.confirm()


def test_a_holder_that_slept_alone_carries_on(folder):
    with shared_lease(folder, "a build") as lease:
        age(folder)
        lease.confirm()
        with pytest.raises(BusyError), exclusive_lease(folder, "gc"):
            pass


def test_a_lease_renews_itself(folder, monkeypatch):
    monkeypatch.setattr(leases, "BEAT_SECONDS", 0.01)
    with shared_lease(folder, "a build"):
        age(folder)
        wait_until(lambda: any(file.modified > time.time() - 60 for file in folder.backend.list("leases")), "a beat")
        with pytest.raises(BusyError), exclusive_lease(folder, "gc"):
            pass


def test_what_a_killed_process_of_this_machine_left_is_cleared_at_once(folder):
    script = """if True:
        import os, sys
        from veritok.storage.leases import shared_lease
        from veritok.storage.store import Store
        store = Store.open(sys.argv[1])
        with shared_lease(store, "a build"):
            store.backend.write("objects/cut", map(os._exit, [0]))
    """
    subprocess.run([sys.executable, "-c", script, str(folder)], check=True)
    assert list(folder.backend.list("leases"))
    age(folder, "tmp")
    with exclusive_lease(folder, "gc"):
        pass
    assert not [path for path in folder.backend.root.rglob("*") if path.is_file()]


def test_a_twin_that_beats_is_in_the_way_and_a_silent_one_still_keeps_gc_out(folder, monkeypatch):
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(leases, "TWIN_BEAT_SECONDS", 0.01)
    monkeypatch.setattr(leases, "now", iter(f"2030-01-01T00:00:{second:02}Z" for second in range(60)).__next__)
    with shared_lease(folder, "a run", has_twins=True) as elder, shared_lease(folder, "a run") as younger:
        assert (elder.elder_twin(), "a run (process" in younger.elder_twin()) == (None, True)
    monkeypatch.setattr(leases, "TWIN_SILENCE_SECONDS", 0.05)
    with shared_lease(folder, "a run") as silent:
        with shared_lease(folder, "a run") as younger:
            assert younger.elder_twin() is None
        with pytest.raises(BusyError, match="in use by a run"), exclusive_lease(folder, "gc"):
            pass
        silent.confirm()
