"""The contract that every back end keeps, and how each one meets faults."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from tests.servers import ACCESS_KEY, BUCKET, SECRET_KEY, free_port
from veritok._util.retry import briefly
from veritok._util.urls import redact, split_s3_url
from veritok.errors import ForbiddenError, InputError, UnreachableError
from veritok.storage.backends import AbsentError, Backend, open_backend, s3
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.store import Store, object_key

DATA = bytes(range(256)) * 40
MIB = 2**20

pytestmark = pytest.mark.usefixtures("no_waiting")
needs_minio = pytest.mark.skipif(not shutil.which("minio"), reason="moto doesn't enforce this")


@dataclass
class Place:
    reader: Backend
    writer: Backend


@pytest.fixture(params=["folder", "s3", "web", "web without ranges", "upper layer", "lower layer", "borrowed"])
def place(request, tmp_path):
    upper, lower = open_backend(str(tmp_path / "upper")), open_backend(str(tmp_path / "lower"))
    if request.param == "upper layer":
        return Place(layered := LayeredBackend(upper, lower), layered)
    if request.param in ("lower layer", "borrowed"):
        return Place(LayeredBackend(upper, lower, ["a/key", "a/empty"] if request.param == "borrowed" else None), lower)
    if request.param == "s3":
        backend = open_backend(request.getfixturevalue("s3_store"))
        return Place(backend, backend)
    writer = open_backend(str(tmp_path))
    if request.param == "folder":
        return Place(writer, writer)
    server = request.getfixturevalue("static_server")(tmp_path)
    server.ranges = request.param == "web"
    return Place(open_backend(server.url), writer)


@pytest.fixture(params=["folder", "s3", "layered", "borrowing"])
def writable(request, tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 * MIB)
    if request.param in ("layered", "borrowing"):
        upper, lower = open_backend(str(tmp_path / "upper")), open_backend(str(tmp_path / "lower"))
        return LayeredBackend(upper, lower, ["a/borrowed"] if request.param == "borrowing" else None)
    return open_backend(str(tmp_path) if request.param == "folder" else request.getfixturevalue("s3_store"))


@pytest.fixture(params=["s3", "web"])
def remote(request, tmp_path):
    """A back end that holds `a/key`, and the server that can be made to fail it."""
    if request.param == "s3":
        server = request.getfixturevalue("s3_proxy")
        reader = writer = open_backend(server.store)
    else:
        server = request.getfixturevalue("static_server")(tmp_path)
        reader, writer = open_backend(server.url), open_backend(str(tmp_path))
    writer.write("a/key", [DATA])
    return reader, server


def failing_after(*blocks):
    yield from blocks
    raise RuntimeError("the source broke")


def test_reads_any_range_and_cuts_it_at_the_end(place):
    place.writer.write("a/key", [DATA[:7], DATA[7:]])
    size = len(DATA)
    for start, stop in (
        (0, None),
        (5, None),
        (0, 1),
        (3, 900),
        (9, 9),
        (size - 1, size + 9),
        (size, None),
        (size + 5, None),
    ):
        assert place.reader.read("a/key", start, stop) == DATA[start:stop]


def test_an_empty_value_is_not_a_missing_one(place):
    place.writer.write("a/empty", [])
    assert place.reader.exists("a/empty")
    assert place.reader.read("a/empty") == place.reader.read("a/empty", 0, 10) == b""


def test_a_missing_key_is_absent_until_another_writer_adds_it(place):
    assert not place.reader.exists("a/key")
    with pytest.raises(AbsentError):
        place.reader.read("a/key")
    place.writer.write("a/key", [b"one"])
    assert place.reader.read("a/key") == b"one"
    place.writer.delete("a/key")
    place.writer.delete("a/key")
    assert not place.reader.exists("a/key")


def test_a_large_value_survives_being_written_in_parts(writable):
    data = os.urandom(MIB) * 11
    writable.write("objects/large", [data[:100], data[100:]])
    assert writable.read("objects/large") == data


@pytest.mark.parametrize("size", [10, 11 * MIB])
def test_a_write_that_fails_leaves_the_key_as_it_was(writable, size):
    writable.write("objects/old", [b"old"])
    for key in "objects/old", "objects/new":
        with pytest.raises(RuntimeError):
            writable.write(key, failing_after(bytes(size)))
    assert writable.read("objects/old") == b"old"
    assert [listed.key for listed in writable.list("objects")] == ["objects/old"]
    assert not list(writable.list("tmp"))


def test_exactly_one_racing_create_wins(writable):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: writable.create("a/key", b"%d" % number), range(8)))
    assert won.count(True) == 1
    assert writable.read("a/key") == b"%d" % won.index(True)
    assert not writable.create("a/key", b"")


def test_lists_one_folder_with_sizes(writable):
    for key in "a/one", "a/deep/two", "ab/other":
        writable.write(key, [key.encode()])
    assert {(listed.key, listed.size) for listed in writable.list("a")} == {("a/one", 5), ("a/deep/two", 10)}
    assert not list(writable.list("nothing"))


def test_a_store_reaches_a_worker_as_one_object_however_it_has_been_used(place):
    store = Store(place.reader)
    first = pickle.loads(pickle.dumps(store))
    place.writer.create("a/key", DATA)
    assert store.backend.read("a/key") == first.backend.read("a/key") == DATA
    assert pickle.loads(pickle.dumps(store)) is first


def test_stores_with_one_url_but_other_layers_stay_apart_on_a_worker(tmp_path):
    upper, lower = open_backend(str(tmp_path / "upper")), open_backend(str(tmp_path / "lower"))
    digest = Store(lower).put(DATA)
    stores = [Store(LayeredBackend(upper, lower, borrowed)) for borrowed in ([], [object_key(digest)])]
    assert [pickle.loads(pickle.dumps(store)).has(digest) for store in stores] == [False, True]


def test_the_lower_layer_shows_through_and_is_never_changed(tmp_path):
    lower = open_backend(str(tmp_path / "lower"))
    lower.write_all({"a/kept": b"low", "a/hidden": b"low"})
    layered = LayeredBackend(open_backend(str(tmp_path / "upper")), lower)
    layered.write("a/hidden", [b"upper"])
    layered.delete("a/kept")
    assert not layered.create("a/kept", b"")
    assert sorted((listed.key, listed.size) for listed in layered.list("a")) == [("a/hidden", 5), ("a/kept", 3)]
    assert [layered.read("a/hidden"), layered.read("a/kept")] == [b"upper", b"low"]
    assert {listed.key: lower.read(listed.key) for listed in lower.list("a")} == {"a/kept": b"low", "a/hidden": b"low"}


def test_only_borrowed_keys_show_through_and_nothing_hides_them(tmp_path, serve_folder):
    upper, lower = open_backend(str(tmp_path / "upper")), open_backend(str(tmp_path / "lower"))
    lower.write_all({"a/borrowed": b"low", "a/other": b"low"})
    layered = LayeredBackend(upper, lower, ["a/borrowed"])
    layered.write("a/borrowed", [b"upper"])
    assert (layered.read("a/borrowed"), layered.exists("a/other")) == (b"low", False)
    assert [(listed.key, listed.size) for listed in layered.list("a")] == [("a/borrowed", 3)]
    assert not list(LayeredBackend(upper, open_backend(serve_folder(tmp_path)), ["a/borrowed"]).list("leases"))


def test_the_remote_back_ends_load_on_first_use():
    code = """
import sys
from veritok.storage import backends
assert not {"httpx", "s3fs"} & sys.modules.keys()
print(backends.web.WebBackend.__name__, backends.s3.S3Backend.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["WebBackend", "S3Backend"]


def test_a_web_store_says_that_it_cannot_write_or_list(serve_folder, tmp_path):
    backend = open_backend(serve_folder(tmp_path))
    for attempt in lambda: backend.write("a", []), lambda: backend.create("a", b""), lambda: backend.list("a"):
        with pytest.raises(InputError, match="web server"):
            attempt()


@pytest.mark.parametrize("fault", [{"status": 503}, {"status": 429}, {"reset": True}, {"cut_after": 1000}])
def test_a_passing_fault_is_outlasted(remote, fault):
    backend, server = remote
    server.fail("key", times=3, **fault)
    assert backend.read("a/key") == DATA
    assert server.faults[0].times == 0


@pytest.mark.parametrize(("status", "error"), [(403, ForbiddenError), (503, UnreachableError), (400, UnreachableError)])
def test_a_refusal_is_never_reported_as_missing(remote, status, error):
    backend, server = remote
    server.fail(status=status, times=float("inf"))
    for attempt in backend.read, backend.exists:
        with pytest.raises(error, match=str(status)) as refusal:
            attempt("a/key")
        # That is how it gets from a worker to the driver.
        assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize("url", ["http://127.0.0.1:{}", "s3://bucket/path?endpoint=http://127.0.0.1:{}"])
def test_a_dead_server_is_never_reported_as_missing(url):
    backend = open_backend(url.format(free_port()))
    for attempt in backend.read, backend.exists:
        with pytest.raises(UnreachableError):
            attempt("a/key")


def test_an_unreadable_folder_is_never_reported_as_missing(tmp_path):
    if os.geteuid() == 0:
        pytest.skip("root can read anything")
    backend = open_backend(str(tmp_path))
    backend.write("a/key", [DATA])
    (tmp_path / "a").chmod(0)
    for attempt in backend.read, backend.exists, lambda _: list(backend.list("a")):
        with pytest.raises(ForbiddenError):
            attempt("a/key")
    (tmp_path / "a").chmod(0o700)


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(UnreachableError, match="No space left"):
        open_backend(str(tmp_path)).write("a/key", [DATA])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_missing_bucket_is_not_an_empty_store(s3_endpoint):
    with pytest.raises(UnreachableError, match=r"s3://absent/.* no such bucket"):
        open_backend(f"s3://absent/path?endpoint={s3_endpoint}").read("a/key")


def test_a_store_that_has_answered_is_outwaited_by_its_workers_too(s3_proxy):
    backend = open_backend(s3_proxy.store)
    s3_proxy.fail(status=503, times=7)
    with pytest.raises(UnreachableError, match="attempts: 7"):
        backend.write("a/key", [DATA])
    backend.write("a/key", [DATA])
    for each, failures in (backend, 60), (pickle.loads(pickle.dumps(backend)), 20):
        s3_proxy.fail(status=503, times=failures)
        assert each.read("a/key") == DATA
    s3_proxy.fail(status=503, times=float("inf"))
    with briefly(), pytest.raises(UnreachableError, match="attempts: 7"):
        backend.read("a/key")
    with pytest.raises(UnreachableError, match="attempts: 67"):
        backend.read("a/key")


def test_a_create_whose_answer_was_lost_still_knows_that_it_won(s3_proxy):
    s3_proxy.fail(method="PUT", reset=True)
    assert open_backend(s3_proxy.store).create("a/key", b"mine")


def test_sweeping_drops_the_uploads_of_killed_writers(s3_store):
    backend, (system, path) = open_backend(s3_store), s3.connect(s3_store)
    keys = [f"{path.partition('/')[2]}{other}/objects/cut" for other in ("", "-neighbour")]
    for key in keys:
        upload = system.call_s3("create_multipart_upload", Bucket=BUCKET, Key=key)["UploadId"]
        system.call_s3("upload_part", Bucket=BUCKET, Key=key, UploadId=upload, PartNumber=1, Body=DATA)
    for before, kept in (1e9, keys), (float("inf"), keys[1:]):
        backend.sweep(before)
        left = {upload["Key"] for upload in system.call_s3("list_multipart_uploads", Bucket=BUCKET)["Uploads"]}
        assert left & set(keys) == set(kept)


@needs_minio
def test_each_url_can_name_a_profile_of_its_own(s3_store, tmp_path, monkeypatch):
    profile = "[{}]\naws_access_key_id = " + ACCESS_KEY + "\naws_secret_access_key = {}\n"
    (tmp_path / "keys").write_text(profile.format("right", SECRET_KEY) + profile.format("wrong", "not-the-secret"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    open_backend(f"{s3_store}&profile=right").write("a/key", [DATA])
    with pytest.raises(ForbiddenError) as refusal:
        open_backend(f"{s3_store}&profile=wrong").read("a/key")
    assert ACCESS_KEY not in str(refusal.value)
    with pytest.raises(InputError, match="nobody"):
        open_backend(f"{s3_store}&profile=nobody").read("a/key")


@pytest.mark.parametrize(
    "url",
    [
        "s3://KEY:hunter2@bucket/path",
        "s3://KEY:hun/hunter2@bucket/path",
        "s3://bucket/path?secret=hunter2",
        "s3://bucket/path?endpoint=http://KEY:hunter2@127.0.0.1:1",
        "s3://bucket/path?endpoint=http%3A%2F%2FKEY%3Ahunter2%40127.0.0.1%3A1",
    ],
)
def test_credentials_in_an_s3_url_are_refused_without_being_repeated(url):
    with pytest.raises(InputError) as refusal:
        open_backend(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://user:hunter2@host.test/a.bz2?X-Amz-Signature=a/b", "https://host.test/a.bz2"),
        ("https://host.test:8080/a@b?hunter2", "https://host.test:8080/a@b"),
        ("zip://a.txt::https://user:hunter2@host.test/a.zip", "zip://a.txt::https://host.test/a.zip"),
        ("s3://bucket/part-?.jsonl?profile=mine", "s3://bucket/part-?.jsonl"),
        ("no answer from https://u:hunter2@host.test/a today", "no answer from https://host.test/a today"),
        ("a/path?x=1", "a/path?x=1"),
    ],
)
def test_urls_are_shown_without_secrets(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize("query", ["endpoint=", "region=x&profile=", "region=x&anonymous", "anonymous=ture"])
def test_an_option_without_a_usable_value_is_refused(query):
    """An unset shell variable must not send the requests to the default service, or under the default account."""
    with pytest.raises(InputError, match="option"):
        split_s3_url(f"s3://bucket/path?{query}")


def test_a_profile_can_be_named_like_an_address():
    _, options = split_s3_url("s3://bucket/path?endpoint=http://127.0.0.1:1&profile=me@example.org")
    assert (options["endpoint_url"], options["profile"]) == ("http://127.0.0.1:1", "me@example.org")


def test_many_keys_are_written_at_once(writable):
    writable.write("a/0", [b"old"])
    writable.write_all({"a/0": DATA, "b/c/1": b""})
    assert [writable.read(key) for key in ("a/0", "b/c/1")] == [DATA, b""]
    assert list(writable.list("tmp")) == []


def test_keys_that_cannot_all_be_flushed_leave_nothing_behind(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(UnreachableError, match="No space left"):
        open_backend(str(tmp_path)).write_all({"a/0": DATA, "a/1": DATA})
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
