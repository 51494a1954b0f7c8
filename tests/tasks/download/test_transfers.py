import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest

from tests.servers import free_port
from tests.web_servers import FaultyServer
from veritok._util.urls import join
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage.backends import open_backend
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


def test_an_unpinned_url_is_resumed_and_never_spliced(static_server, store, tmp_path):
    server = static_server(tmp_path)
    origin = Origin(f"{server.url}/a.txt", "a.txt")
    (tmp_path / "a.txt").write_bytes(DATA)
    held = interrupt(store, origin)
    assert fetched(store, origin) == DATA
    assert server.gets()[-1].headers["Range"] == f"bytes={held}-"
    (tmp_path / "a.txt").write_bytes(DATA + b"?")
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


MONDAY, TUESDAY = "Mon, 05 Aug 2024 10:00:00 GMT", "Tue, 06 Aug 2024 10:00:00 GMT"


class Site(FaultyServer):
    """Gives one body and one set of headers for any path."""

    def respond(self, request, _):
        return 200, {"Date": TUESDAY, **self.headers}, self.body


@pytest.fixture
def site():
    server = Site()
    server.body, server.headers = b"old", {"ETag": '"1"'}
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("before", "after", "body", "is_kept"),
    [
        ({"ETag": '"1"', "Last-Modified": MONDAY}, {"Last-Modified": TUESDAY}, b"old", True),
        ({"ETag": '"1"', "Last-Modified": MONDAY}, {"ETag": '"2"'}, b"new", False),
        ({"Last-Modified": MONDAY}, {}, b"old", True),
        ({"Last-Modified": MONDAY}, {}, b"longer", False),
        ({"Last-Modified": MONDAY}, {"Last-Modified": MONDAY.replace("10:", "11:")}, b"new", False),
        ({"Last-Modified": MONDAY, "Date": MONDAY}, {"Date": TUESDAY}, b"new", False),  # within the same second
        ({"Last-Modified": "Thu, 01 Jan 1970 00:00:01 GMT"}, {}, b"new", False),
        ({"ETag": 'W/"1"'}, {}, b"new", False),
        ({"ETag": '"1"'}, {}, b"the rest of it", False),
        ({"ETag": '"66b0a2a0-3"', "Last-Modified": MONDAY}, {}, b"old", True),  # nginx's, which is Monday in hex
        ({"ETag": '"66b0a2a0-3"', "Last-Modified": MONDAY, "Date": MONDAY}, {"Date": TUESDAY}, b"new", False),
        ({}, {}, b"new", False),
    ],
)
def test_a_url_is_kept_only_while_its_etag_or_its_size_and_date_stand(site, store, before, after, body, is_kept):
    origin, site.headers = Origin(f"{site.url}/a.txt", "a.txt"), before
    assert fetched(store, origin) == b"old"
    site.headers, site.body = before | after, body
    assert fetched(store, origin) == body
    assert len(site.gets()) == 2 - is_kept


def test_a_stamp_says_nothing_of_another_query_or_of_where_a_redirect_now_leads(site, store):
    for number, body in enumerate([b"one", b"two"]):
        site.body, site.faults = body, []
        site.fail("latest", status=302, headers={"Location": f"/version-{number}"}, times=ALWAYS)
        assert fetched(store, Origin(f"{site.url}/get?id={number}", "a")) == body
        assert fetched(store, Origin(f"{site.url}/latest", "a")) == body


def test_a_date_says_nothing_of_a_file_that_a_redirects_query_chooses(site, store):
    site.headers = {"Last-Modified": MONDAY}
    for number, body in enumerate([b"one", b"two"]):
        site.body, site.faults = body, []
        site.fail("latest", status=302, headers={"Location": f"/get?id={number}"}, times=ALWAYS)
        assert fetched(store, Origin(f"{site.url}/latest", "a")) == body


@pytest.mark.parametrize("status", [403, 404, 405, 500])
def test_a_server_that_refuses_head_is_asked_for_one_byte(site, store, status):
    site.fail(method="HEAD", status=status, times=ALWAYS)
    origin = Origin(f"{site.url}/a.txt", "a.txt", is_crawl=True)
    assert [fetched(store, origin), fetched(store, origin)] == [b"old", b"old"]
    assert [request.headers.get("Range") for request in site.requests] == [None, None, "bytes=0-0"]
    site.body, site.headers = b"new", {"ETag": '"2"'}
    assert fetched(store, origin) == b"new"


def test_no_connection_to_a_wikis_mirror_is_left_open(mirror, store, origin):
    fetched(store, origin)
    assert mirror.gets()[-1].headers["Connection"] == "close"


def test_a_url_with_a_secret_is_kept_and_the_store_learns_nothing_of_it(site, store):
    site.headers = {"ETag": '"hunter2"'}
    origin = Origin(site.url.replace("://", "://user:hunter2@") + "/a.txt?token=hunter2", "a.txt")
    assert [fetched(store, origin), fetched(store, origin), len(site.gets())] == [b"old", b"old", 1]
    assert not [path for path in store.backend.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("scheme", ["s3", "memory"])
def test_a_file_elsewhere_is_kept_until_it_changes_and_is_never_spliced(scheme, s3_store, store, monkeypatch):
    origin = Origin(join(s3_store if scheme == "s3" else "memory://stamped", "a.txt"), "a.txt")

    def write(data):
        if scheme == "s3":
            open_backend(s3_store).write("a.txt", [data])
        else:
            fsspec.filesystem("memory").pipe(origin.url, data)

    write(DATA)
    assert (stored_digest(store, origin), fetched(store, origin)) == (None, DATA)
    with monkeypatch.context() as patch:
        patch.delattr("veritok.tasks.download.storing.read_blocks")
        assert fetched(store, origin) == DATA
    write(DATA[::-1])
    interrupt(store, origin)
    write(b"!" + DATA[1:])
    assert fetched(store, origin) == b"!" + DATA[1:]
    write(DATA)
    with pytest.raises(UnreachableError, match="changed while"):
        download(store, origin, lambda amount: amount and write(DATA[::-1]))
    assert fetched(store, origin) == DATA[::-1]


def test_only_common_crawls_403_means_wait(site, store, monkeypatch):
    origin = Origin(f"{site.url}/a.txt", "a.txt")
    site.fail(status=403, times=10)
    with pytest.raises(UnreachableError, match="403"):
        fetched(store, origin)
    assert len(site.requests) == 1
    monkeypatch.setattr("veritok.tasks.download.transport.COMMON_CRAWL", site.url)
    assert fetched(store, origin) == b"old"


def test_machines_that_share_a_folder_do_not_share_a_spool(mirror, store, origin, monkeypatch):
    interrupt(store, origin)
    monkeypatch.setattr("veritok.tasks.download.spool.node", lambda: "another")
    assert fetched(store, origin) == DATA
    assert "Range" not in mirror.gets(".xml")[-1].headers
