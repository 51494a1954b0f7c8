"""Objects that are too large for each worker to hold, such as models. The processes of a machine share one file."""

import time
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from veritok._util.files import cache_folder, locked, staged_file, writing
from veritok.storage.digests import digest_of_file, hex_of
from veritok.storage.store import Store, object_key

_UNUSED_SECONDS = 7 * 24 * 3600


def local_file(store: Store, digest: str) -> Path:
    """A file that was just found to hold an object: a folder store's own, or else a copy in this machine's cache."""
    if (own := store.backend.path(object_key(digest))) and _holds(own, digest):
        return own
    copy = cache_folder() / "mapped" / hex_of(digest)
    if own or not _holds(copy, digest):
        with writing(copy), locked(copy.with_suffix(".lock"), wait=True):
            if own or not _holds(copy, digest):  # another worker may have fetched it meanwhile
                _remove_unused(copy.parent)
                (partial := copy.with_suffix(".partial")).unlink(missing_ok=True)
                with staged_file(partial, store.stream(digest)):  # this says what is wrong with a store's own file
                    partial.replace(copy)
    with suppress(OSError):
        copy.touch()
    return copy


def mapped(store: Store, digest: str) -> bytes | mmap:
    """An object's bytes, checked, and read from the disk as they are used."""
    with (path := local_file(store, digest)).open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ) if path.stat().st_size else b""


def _holds(path: Path, digest: str) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return digest_of_file(file) == digest
    return False


def _remove_unused(folder: Path) -> None:
    """A process that has one of them open keeps it."""
    for path in folder.iterdir():
        with suppress(OSError):
            if path.suffix != ".lock" and path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                path.unlink()
