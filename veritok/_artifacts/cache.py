"""The disk cache of tokenizers and shards, shared by the processes of a machine."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from veritok._util.files import locked
from veritok.errors import VeritokError
from veritok.storage.backends import Backend, open_backend
from veritok.storage.backends.base import ReadOnlyBackend
from veritok.storage.backends.folder import STAGING, FolderBackend
from veritok.storage.digests import hex_of
from veritok.storage.store import OBJECTS, Store, object_key

log = logging.getLogger(__name__)


class DiskCache:
    """A store's objects, from a folder where it has them intact. The store is opened only on a miss.

    The folder is laid out as a store, so a hit is hashed like any other read. Past `limit` bytes, the least recently
    used go.
    """

    def __init__(self, open_store: Callable[[], Store], folder: Path, limit: int | None = None) -> None:
        self._open_store, self._folder, self._limit = open_store, folder, limit
        self._warned = False

    def get(self, digest: str, limit: int) -> bytes:
        if (data := self._hit(digest, limit)) is not None:
            return data
        # Loader workers want the same shard at the same moment: one downloads it, and the others find it here.
        with self._lock(hex_of(digest)[:2]):
            if (data := self._hit(digest, limit)) is None:
                data = self._open_store().get(digest, limit)
                self._keep(digest, data)
        return data

    @cached_property
    def _files(self) -> FolderBackend:
        return FolderBackend(self._folder)

    def _hit(self, digest: str, limit: int) -> bytes | None:
        try:
            data = Store(self._files).get(digest, limit)
        except VeritokError:
            return None
        with suppress(OSError):
            os.utime(self._files.root / object_key(digest))
        return data

    def _keep(self, digest: str, data: bytes) -> None:
        if self._limit and len(data) > self._limit:
            return
        try:
            with self._lock("size"):
                if self._limit:
                    self._shrink_to(self._limit - len(data))
                self._files.write(object_key(digest), [data])
        except VeritokError as error:
            if not self._warned:
                log.warning("what is read is not cached: %s", error)
            self._warned = True

    def _shrink_to(self, size: int) -> None:
        # Writes hold the same lock as this, so a staged file was left by a killed process, and ages out like the rest.
        files = sorted([*self._files.list(OBJECTS), *self._files.list(STAGING)], key=lambda file: -file.modified)
        held = sum(file.size for file in files)
        while held > size:
            oldest = files.pop()
            self._files.delete(oldest.key)
            held -= oldest.size

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        path = self._folder / "locks" / f"{name}.lock"
        with ExitStack() as stack:
            with suppress(OSError):  # a cache that can't be written must not stop the reading
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(path, wait=True))
            yield


class CachedBackend(ReadOnlyBackend):
    """A remote back end for a reader, whose objects come through a `DiskCache` when they are read whole."""

    def __init__(self, remote: Backend, folder: Path, limit: int) -> None:
        self.url, self._remote, self._process = remote.url, remote, os.getpid()
        self._folder, self._limit = folder.absolute(), limit
        self._cache = DiskCache(lambda: Store(self._connected()), self._folder, limit)

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedBackend, (self._remote, self._folder, self._limit)

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return self._connected().stream(key, start, stop)

    def read_object(self, key: str, digest: str, limit: int) -> bytes:
        return self._cache.get(digest, limit) if self._limit else super().read_object(key, digest, limit)

    def size(self, key: str) -> int | None:
        return self._connected().size(key)

    def _connected(self) -> Backend:
        if self._process != os.getpid():  # a forked child must not talk over its parent's connections
            self._remote, self._process = open_backend(self.url), os.getpid()
        return self._remote
