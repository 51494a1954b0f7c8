"""Between files and streams of blocks, in both directions."""

import io
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING

from veritok._util.ranged import RangedFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

File = IO[bytes] | io.RawIOBase

BLOCK_BYTES = 2**16
"""Files are read in these steps. A trial's prefix is a multiple of it, however a network cut the file up."""

_MEMORY_BYTES = 2**24


def blocks_of(file: File, start: int = 0) -> Iterator[bytes]:
    """A file's bytes, read as they are consumed. Others may use the file in between."""
    while True:
        file.seek(start)
        if not (block := file.read(BLOCK_BYTES)):
            return
        start += len(block)
        yield block


def as_stream(blocks: Iterable[bytes]) -> io.BufferedReader:
    """Blocks as a file that is read once from its start, for a library that wants one."""
    return io.BufferedReader(_BlockStream(blocks), BLOCK_BYTES)


class _BlockStream(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._held = self._held or memoryview(next(self._blocks, b""))
        view = memoryview(buffer).cast("B")
        size = min(len(view), len(self._held))
        view[:size], self._held = self._held[:size], self._held[size:]
        return size


class SeekableStream(RangedFile):
    """Blocks as a file that can seek. It takes no more of them than it needs, and keeps them in a temporary file."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        super().__init__(BLOCK_BYTES)
        self._blocks = filter(None, blocks)
        self._kept = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (closed with this file)
        self.taken = 0
        """How many bytes it has taken so far."""

    def size(self) -> int:
        self._take(2**63)
        return self.taken

    def known_size(self) -> int:
        return self.taken

    def fetch(self, start: int, stop: int) -> bytes:
        self._take(stop)
        self._kept.seek(start)
        return self._kept.read(stop - start)

    def close(self) -> None:
        self._kept.close()
        super().close()

    def _take(self, size: int) -> None:
        self._kept.seek(self.taken)
        while self.taken < size and (block := next(self._blocks, None)):
            self.taken += self._kept.write(block)
