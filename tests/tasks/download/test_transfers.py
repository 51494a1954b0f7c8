import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.servers import free_port
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage.store import Store
from veritok.tasks.download import Origin, download, locate, open_stream
from veritok.tasks.download.spool import spool_folder
from veritok.tasks.download.storing import stored_digest

DATA = random.Random(0).randbytes(300_000)
ALWAYS = float("inf")

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store")


def offer(mirror, parts, date="20240801"):
    paths = mirror.publish("testwiki", date, parts)
    return paths, locate(SourceSettings(wiki="testwiki", mirror=mirror.url), Path()).origins


@pytest.fixture(params=["20240801", "2024-08-01"])
def origin(mirror, request):
    return offer(mirror, [DATA], request.param)[1][0]


def fetched(store, origin):
    return store.get(download(store, origin, lambda _: None)[0].digest)


def interrupt(store, origin):
    """Stop a download after its first bytes, and say how many it had."""
    amounts = []

    def stop_early(amount):
        amounts.append(amount)
        if amount:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download(store, origin, stop_early)
    return sum(amounts)


def test_what_the_store_has_is_not_fetched_again(mirror, store, origin):
    amounts = []
    assert not stored_digest(store, origin)
    file, new = download(store, origin, amounts.append)
    assert (store.get(file.digest), new, sum(amounts)) == (DATA, True, len(DATA))
    assert stored_digest(store, origin)
    assert download(store, origin, amounts.append) == (file, False)
    with open_stream(store, origin) as blocks:
        assert b"".join(blocks) == DATA
    assert len(mirror.gets(".xml")) == 1
    assert not list(spool_folder(store).iterdir())


def test_a_cut_answer_is_resumed_for_as_long_as_it_gains_bytes(mirror, store, origin):
    mirror.fail(".xml", cut_after=20_000, times=ALWAYS)
    assert fetched(store, origin) == DATA
    assert [request.headers["Range"] for request in mirror.gets(".xml")[1:3]] == ["bytes=20000-", "bytes=40000-"]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_later_run_goes_on_where_one_was_stopped(mirror, store, origin, ranges):
    mirror.ranges = ranges
    held = interrupt(store, origin)
    assert fetched(store, origin) == DATA
    assert mirror.gets(".xml")[-1].headers["Range"] == f"bytes={held}-"


def test_damaged_bytes_from_an_earlier_run_are_fetched_again(store, origin):
    interrupt(store, origin)
    [part] = spool_folder(store).iterdir()
    part.write_bytes(part.read_bytes() + b"garbage")
    assert fetched(store, origin) == DATA


@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 503}, {"reset": True}, {"stall_after": 100}])
def test_a_passing_fault_is_outlasted(mirror, store, origin, fault, monkeypatch):
    monkeypatch.setenv("VERITOK_TIMEOUT", "0.3")
    mirror.fail(".xml", times=2, **fault)
    assert fetched(store, origin) == DATA


@pytest.mark.parametrize(
    ("status", "least", "most"), [(429, 3600, 4000), (503, 3600, 4000), (500, 15, 16), (None, 0.5, 1)]
)
def test_only_a_busy_mirror_is_waited_for_long(mirror, store, origin, status, least, most, monkeypatch):
    pauses = []
    monkeypatch.setattr("veritok._util.retry._FIRST_WAIT_SECONDS", 0.25)
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=pauses.append))
    mirror.fail(".xml", status=status, times=ALWAYS)
    with pytest.raises(UnreachableError):
        fetched(store, origin if status else replace(origin, url=f"http://127.0.0.1:{free_port()}/part.xml"))
    assert least <= sum(pauses) <= most
    assert max(pauses) <= 60


def test_retry_after_is_honoured(mirror, store):
    _, [origin] = offer(mirror, [DATA])
    mirror.fail(".xml", status=429, headers={"Retry-After": "1"})
    assert fetched(store, origin) == DATA
    first, second = mirror.gets(".xml")
    assert second.time - first.time >= 1


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"status": 503}, "503"),
        ({"status": 404}, "lists .* but doesn't have it"),
        ({"stall_after": 0}, "silent"),
        ({"status": 429, "headers": {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}}, "asked for a pause"),
    ],
)
def test_a_lasting_fault_fails_the_download(mirror, store, origin, fault, complaint, monkeypatch):
    monkeypatch.setenv("VERITOK_TIMEOUT", "0.3")
    monkeypatch.setenv("VERITOK_RETRIES", "1")
    mirror.fail(".xml", times=ALWAYS, **fault)
    with pytest.raises(UnreachableError, match=complaint):
        fetched(store, origin)


@pytest.mark.parametrize("served", [DATA[:-1], DATA + b"!", b"!" + DATA[1:]], ids=["short", "long", "changed"])
@pytest.mark.parametrize("date", ["20240801", "2024-08-01"])
def test_a_part_that_is_not_as_listed_is_not_kept(mirror, store, served, date):
    [path], [origin] = offer(mirror, [DATA], date)
    path.write_bytes(served)
    with pytest.raises(IntegrityError, match=path.name):
        fetched(store, origin)
    with pytest.raises(IntegrityError), open_stream(store, origin) as blocks:
        list(blocks)
    assert not [path for path in store.backend.root.rglob("*") if path.is_file()]


def test_at_most_three_parts_are_fetched_at_once(mirror, store):
    parts = [b"%d" % number for number in range(8)]
    _, origins = offer(mirror, parts)
    mirror.delay = 0.1
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda origin: fetched(store, origin), origins)) == parts
    assert 1 < mirror.most_at_once <= 3


def test_racing_builds_fetch_a_part_once(mirror, store, origin):
    mirror.delay = 0.1
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: fetched(store, origin), range(2))) == [DATA, DATA]
    assert len(mirror.gets(".xml")) == 1


def test_an_unpinned_url_is_fetched_each_time_and_never_spliced(static_server, store, tmp_path):
    server = static_server(tmp_path)
    origin = Origin(f"{server.url}/a.txt", "a.txt")
    (tmp_path / "a.txt").write_bytes(DATA)
    held = interrupt(store, origin)
    assert fetched(store, origin) == DATA
    assert server.gets()[-1].headers["Range"] == f"bytes={held}-"
    interrupt(store, origin)
    (tmp_path / "a.txt").write_bytes(DATA[::-1] + b"!")
    assert fetched(store, origin) == DATA[::-1] + b"!"


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("later", [DATA, DATA[::-1], DATA[:10]], ids=["same", "changed", "shorter"])
def test_a_server_that_gives_no_version_cannot_splice_two_files(static_server, store, tmp_path, ranges, later):
    server = static_server(tmp_path)
    server.ranges, server.versions = ranges, False
    (tmp_path / "a.txt").write_bytes(DATA)
    server.fail(cut_after=20_000)

    def change_it(amount):
        if amount and len(server.requests) == 1:
            (tmp_path / "a.txt").write_bytes(later)

    fetch = partial(download, store, Origin(f"{server.url}/a.txt", "a.txt"), change_it)
    if later != DATA:
        with pytest.raises(UnreachableError, match="changed while"):
            fetch()
    assert store.get(fetch()[0].digest) == later


def test_a_pinned_url_is_not_fetched_if_the_store_has_its_bytes(static_server, store, tmp_path):
    server = static_server(tmp_path)
    store.put(DATA)
    assert fetched(store, Origin(f"{server.url}/a.txt", "a.txt", sha256=hashlib.sha256(DATA).hexdigest())) == DATA
    assert not server.requests


def test_a_missing_url_is_named_without_its_secrets(serve_folder, store, tmp_path):
    url = serve_folder(tmp_path)
    with pytest.raises(InputError) as refusal:
        fetched(store, Origin(url.replace("://", "://user:hunter2@") + "/a.txt?token=hunter2", "a.txt"))
    assert str(refusal.value) == f"{url}/a.txt: no such file"
