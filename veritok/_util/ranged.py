"""One seekable file for every source that gives its bytes a range at a time: a store, a server, or a stream."""

import io
from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_RECENT_BYTES = 2**22  # a reader of bz2 or Parquet looks ahead and comes back


class RangedFile(io.RawIOBase):
    """Fetches only the chunks that are read, and keeps the last few. A subclass says where they come from."""

    def __init__(self, chunk_bytes: int) -> None:
        self._chunk_bytes = chunk_bytes
        self._position = 0
        self._recent: dict[int, bytes] = {}

    @abstractmethod
    def fetch(self, start: int, stop: int) -> bytes:
        """One chunk, cut short at the end of the file."""

    @abstractmethod
    def size(self) -> int:
        """The size of the whole file, whatever it takes to learn it."""

    def known_size(self) -> int:
        """How large the file is at least, by what is known without fetching anything."""
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (self.size() if whence == io.SEEK_END else self._position if whence == io.SEEK_CUR else 0)
        if position < 0:  # `zipfile` tries this on a short file, and expects an `OSError`
            raise io.UnsupportedOperation("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view) and (block := self._rest_of_chunk(self._position)[: len(view) - filled]):
            view[filled : filled + len(block)] = block
            filled += len(block)
            self._position += len(block)
        return filled

    def read_at(self, start: int, size: int) -> bytes:
        self.seek(start)
        return self.read(size) or b""

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """The bytes from `start` to the end, fetched as they are consumed."""
        while block := self._rest_of_chunk(start):
            yield bytes(block)
            start += len(block)

    def _rest_of_chunk(self, position: int) -> memoryview:
        offset = position % self._chunk_bytes
        if (start := position - offset) not in self._recent:
            self._recent[start] = self.fetch(start, start + self._chunk_bytes)
            if len(self._recent) * self._chunk_bytes > _RECENT_BYTES:
                del self._recent[next(iter(self._recent))]
        return memoryview(self._recent[start])[offset:]
