"""Looking into a source file where it is, without storing it. Its checksums are not checked."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from veritok._util.ranged import RangedFile
from veritok._util.urls import redact
from veritok.errors import InputError
from veritok.storage.backends.base import rechunk
from veritok.storage.digests import PREFIX
from veritok.storage.raw import RawReader
from veritok.storage.store import Store, object_key
from veritok.tasks.download.origins import Origin, reporting_absence
from veritok.tasks.download.storing import stored_digest
from veritok.tasks.download.transport import is_local, read_blocks, size_at

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK_BYTES = 2**16


def size_of(store: Store | None, origin: Origin) -> int:
    """A file's size, for which a web server may have to be asked."""
    if origin.size is not None:
        return origin.size
    with reporting_absence(origin):
        if store and not is_local(origin) and (digest := stored_digest(store, origin)):
            size = store.size(digest)
        else:
            size = None if origin.url.startswith(PREFIX) else size_at(origin)
    if size is None:
        raise InputError(f"{redact(origin.url)}: no such file")
    if not size:
        raise InputError(f"{redact(origin.url)} is empty, or its server doesn't say how large it is")
    return size


class LazyFile(RangedFile):
    """Fetches only what is read, from the store if one is given and holds the file. Reading on keeps the connection."""

    def __init__(self, store: Store | None, origin: Origin) -> None:
        super().__init__(_CHUNK_BYTES)
        self._store, self._origin = store, origin
        self._chunks, self._next = self._chunks_from(0), 0
        self._digest = stored_digest(store, origin) if store and not is_local(origin) else None
        self.taken = 0
        """How many bytes `read` has given, counting again those that were read again."""

    def size(self) -> int:
        return size_of(self._store, self._origin)

    def known_size(self) -> int:
        return self._origin.size or self.tell()

    def fetch(self, start: int, stop: int) -> bytes:
        if start != self._next:
            self._chunks.close()
            self._chunks = self._chunks_from(start)
        chunk, self._next = next(self._chunks, b""), stop
        return chunk

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self.taken += (size := super().readinto(buffer))
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()

    def _chunks_from(self, start: int) -> Generator[bytes, None, None]:
        store, url = self._store, self._origin.url
        with reporting_absence(self._origin):
            if store and self._origin.packed:
                blocks = RawReader(store, self._origin.packed).blocks(start)
            elif store and self._digest:
                blocks = store.backend.stream(object_key(self._digest), start)
            elif url.startswith(PREFIX):
                raise InputError(f"{store} doesn't hold the file {url}" if store else f"{url}: no such file")
            else:
                blocks = read_blocks(self._origin, start)
            yield from rechunk(blocks, _CHUNK_BYTES)
