import hashlib
import os
import zipfile

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from tests import support
from veritok._util.urls import join
from veritok.configs.recipe import FileSettings
from veritok.errors import InputError, IntegrityError
from veritok.storage.backends import open_backend
from veritok.storage.store import Store
from veritok.tasks.download import download, locate_files, open_stream
from veritok.tasks.download.storing import stored_digest


@pytest.fixture
def store(tmp_path_factory):
    return Store.open(tmp_path_factory.mktemp("store"))


def find(folder, path, sha256=None):
    return locate_files([FileSettings(path=path, sha256=sha256)], folder)


def contents(store, origins):
    return [store.get(download(store, origin, lambda _: None)[0].digest) for origin in origins]


def test_a_glob_is_sorted_bytewise_and_starts_at_the_folder(tmp_path):
    folder = tmp_path / "odd [1]"
    (folder / "inner.txt").mkdir(parents=True)
    for name in "b.txt", "B.txt", "é.txt", "a10.txt", "a2.txt":
        (folder / name).write_text(name)
    assert [origin.name for origin in find(folder, "*.txt")] == ["B.txt", "a10.txt", "a2.txt", "b.txt", "é.txt"]


def test_a_file_with_brackets_in_its_name_is_not_a_glob(tmp_path):
    (tmp_path / "a[1].txt").write_text("meant")
    (tmp_path / "a1.txt").write_text("matched")
    assert [origin.name for origin in find(tmp_path, "a[1].txt")] == ["a[1].txt"]


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("absent.xml", "no such file"),
        ("folder", "has no file"),
        ("*.jsonl", "no file matches"),
        ("*.link", "no such file"),
        ("pipe", "can't be read twice"),
        ("builtin://../pyproject.toml", "ships no such file"),
        ("nonsense://host/file", "can't open"),
    ],
)
def test_what_is_not_a_file_is_refused(tmp_path, path, complaint):
    (tmp_path / "folder").mkdir()
    (tmp_path / "broken.link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=complaint):
        find(tmp_path, path)


def test_a_file_that_breaks_its_pin_is_not_stored(tmp_path, store):
    (tmp_path / "a.txt").write_bytes(b"text")
    with pytest.raises(IntegrityError, match="wrong checksum"):
        contents(store, find(tmp_path, "a.txt", "0" * 64))
    assert not list(store.backend.list("objects"))
    assert contents(store, find(tmp_path, "a.txt", hashlib.sha256(b"text").hexdigest().upper())) == [b"text"]


def test_a_digest_names_a_file_that_the_store_holds(tmp_path, store):
    [origin] = find(tmp_path, "sha256:" + hashlib.sha256(b"text").hexdigest())
    assert not stored_digest(store, origin)
    with pytest.raises(InputError, match="doesn't hold"):
        contents(store, [origin])
    store.put(b"text")
    assert stored_digest(store, origin)
    with open_stream(store, origin) as blocks:
        assert b"".join(blocks) == b"text"


def test_files_come_from_s3_by_glob(tmp_path, store, s3_store):
    for name in "b.txt", "a.txt", "c.bin":
        open_backend(s3_store).write(f"in/{name}", [name.encode()])
    assert contents(store, find(tmp_path, join(s3_store, "in/?.txt"))) == [b"a.txt", b"b.txt"]
    assert contents(store, find(tmp_path, join(s3_store, "in/c.bin"))) == [b"c.bin"]
    assert contents(store, find(tmp_path, join(s3_store, "in"))) == [b"a.txt", b"b.txt"]
    for path, complaint in ("in/absent", "no such file"), ("in/*.xml", "no file matches"):
        with pytest.raises(InputError, match=complaint):
            find(tmp_path, join(s3_store, path))


@pytest.mark.usefixtures("no_waiting")
@pytest.mark.parametrize(
    ("path", "names"), [("*", ["a1.txt", "a[1].txt"]), ("a[1].txt", ["a[1].txt"]), ("a[0-9].txt", ["a1.txt"])]
)
def test_files_are_found_on_a_busy_s3_as_on_a_disk(tmp_path, s3_proxy, path, names):
    for name in "a1.txt", "a[1].txt":
        open_backend(s3_proxy.store).write(name, [b""])
    s3_proxy.fail(status=503, times=2)
    assert [origin.name for origin in find(tmp_path, join(s3_proxy.store, path))] == names


def test_files_come_from_any_file_system_of_fsspec(tmp_path, store):
    with zipfile.ZipFile(tmp_path / "texts.zip", "w") as archive:
        archive.writestr("b.txt", "second")
        archive.writestr("a.txt", "first")
    assert contents(store, find(tmp_path, f"zip://*.txt::{tmp_path}/texts.zip")) == [b"first", b"second"]


@pytest.mark.parametrize("pattern", ["*/*.txt", "**/*.txt", "**", "*/a.txt"])
def test_a_folder_that_cannot_be_read_is_not_passed_over(tmp_path, pattern):
    if os.geteuid() == 0:
        pytest.skip("root can read anything")
    for name in "open", "shut":
        support.write(tmp_path / name / "a.txt", name)
    (tmp_path / "shut").chmod(0)
    try:
        with pytest.raises(InputError, match=r"can't read .*shut"):
            find(tmp_path, pattern)
    finally:
        (tmp_path / "shut").chmod(0o700)


class Containers(MemoryFileSystem):
    """Like Azure's, its paths don't start as its URLs do: `boxes://container@account/a` is `container/a`."""

    protocol = "boxes"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("boxes://").replace("@account", ""))


@pytest.mark.parametrize("pattern", ["texts/*.txt", "*/?.txt", "texts", "texts/", ""])
def test_a_glob_is_expanded_where_a_url_spells_its_container_in_another_way(pattern, tmp_path):
    fsspec.register_implementation("boxes", Containers, clobber=True)
    Containers().pipe({"/container/texts/a.txt": b"a", "/container/texts/b.txt": b"b"})
    found = locate_files([FileSettings(path=f"boxes://container@account/{pattern}")], tmp_path)
    assert [origin.url for origin in found] == [f"boxes://container@account/texts/{name}.txt" for name in "ab"]
