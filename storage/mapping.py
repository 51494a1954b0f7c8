"""Objects that are too large for each worker to hold, such as models. A machine's processes share one mapping."""

import hashlib
import os
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from veritok._util.files import cache_folder, locked, staged_file, writing
from veritok.errors import DamagedObjectError
from veritok.storage.digests import hex_of
from veritok.storage.store import Store, object_key


def mapped(store: Store, digest: str) -> bytes | mmap:
    """An object's bytes, checked. Unless the store is a folder, they are those of a copy in this machine's cache."""
    if (path := store.backend.path(object_key(digest))) and (data := _checked(path, digest)) is not None:
        return data
    copy = cache_folder() / "mapped" / hex_of(digest)
    if path or (data := _checked(copy, digest)) is None:
        with writing(copy), locked(copy.with_suffix(".lock"), wait=True):
            if path or (data := _checked(copy, digest)) is None:  # another worker may have fetched it meanwhile
                (partial := copy.with_suffix(".partial")).unlink(missing_ok=True)
                with staged_file(partial, store.stream(digest)):  # which says what is wrong with the object
                    partial.replace(copy)
                data = _checked(copy, digest)
    if data is None:
        raise DamagedObjectError(f"the copy of {digest} in {copy.parent} changed as soon as it was written", digest)
    return data


def _checked(path: Path, digest: str) -> bytes | mmap | None:
    with suppress(OSError), path.open("rb") as file:
        data = mmap(file.fileno(), 0, access=ACCESS_READ) if os.fstat(file.fileno()).st_size else b""
        if hashlib.sha256(data).hexdigest() == hex_of(digest):
            return data
    return None
