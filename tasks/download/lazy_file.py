"""Looking into a source file where it is, without storing it. Its checksums are not checked."""

import io
from collections.abc import Generator
from typing import TYPE_CHECKING

from veritok._util.urls import redact
from veritok.errors import InputError
from veritok.storage.backends.base import rechunk
from veritok.storage.backends.web_file import WebFile
from veritok.storage.digests import PREFIX
from veritok.storage.store import Store, object_key
from veritok.tasks.download.origins import Origin
from veritok.tasks.download.storing import is_local, reporting_absence, stored_digest
from veritok.tasks.download.transport import is_web, read_blocks

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK_BYTES = 2**16
_RECENT_CHUNKS = 64  # a reader of bz2 looks ahead and comes back


def size_of(store: Store, origin: Origin) -> int:
    """A file's size, for which a web server may have to be asked."""
    if origin.size is not None:
        return origin.size
    digest = stored_digest(store, origin)
    size = store.size(digest) if digest else WebFile(origin.url).measure() if is_web(origin.url) else 0
    if size is None or (origin.url.startswith(PREFIX) and not digest):
        raise InputError(f"{redact(origin.url)}: no such file")
    if not size:
        raise InputError(f"{redact(origin.url)} is empty, or its server doesn't say how large it is")
    return size


class LazyFile(io.RawIOBase):
    """Fetches only what is read, from the store if that holds the file. Reading on uses the same connection."""

    def __init__(self, store: Store, origin: Origin) -> None:
        self._store, self._origin = store, origin
        self._digest = None if is_local(origin) else stored_digest(store, origin)
        self._chunks: Generator[bytes, None, None] | None = None
        self._next = self._position = 0
        self._recent: dict[int, bytes] = {}
        self.taken = 0
        """How many bytes have been read, counting again those that were read again."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        size = size_of(self._store, self._origin) if whence == io.SEEK_END else 0
        self._position = offset + (0, self._position, size)[whence]
        return self._position

    def read_at(self, start: int, size: int) -> bytes:
        self.seek(start)
        return self.read(size) or b""

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view):
            number, offset = divmod(self._position, _CHUNK_BYTES)
            if not (block := self._chunk(number)[offset : offset + len(view) - filled]):
                break
            view[filled : filled + len(block)] = block
            filled += len(block)
            self._position += len(block)
        self.taken += filled
        return filled

    def close(self) -> None:
        if self._chunks:
            self._chunks.close()
        super().close()

    def _chunk(self, number: int) -> bytes:
        if number not in self._recent:
            if self._chunks is None or number != self._next:
                if self._chunks:
                    self._chunks.close()
                self._chunks = self._fetch(number * _CHUNK_BYTES)
            self._recent[number], self._next = next(self._chunks, b""), number + 1
            if len(self._recent) > _RECENT_CHUNKS:
                del self._recent[next(iter(self._recent))]
        return self._recent[number]

    def _fetch(self, start: int) -> Generator[bytes, None, None]:
        origin, digest = self._origin, self._digest
        with reporting_absence(origin):
            if origin.url.startswith(PREFIX) and not digest:
                raise InputError(f"{self._store} doesn't hold the file {origin.url}")
            blocks = self._store.backend.stream(object_key(digest), start) if digest else read_blocks(origin.url, start)
            yield from rechunk(blocks, _CHUNK_BYTES)
