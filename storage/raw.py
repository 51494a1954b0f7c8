"""Source files in the store. Each has a list of chunk hashes, so that a range can be checked without the rest."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from veritok.errors import DamagedObjectError, IntegrityError
from veritok.storage import merkle
from veritok.storage.backends.base import rechunk as rechunk
from veritok.storage.digests import PREFIX, digest_of
from veritok.storage.leaves import raw_leaf, split_hashes
from veritok.storage.manifests import RawFile, Tree
from veritok.storage.store import Store

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK_BYTES = 2**20

_RECENT_CHUNKS = 4  # a reader of bz2 or Parquet looks ahead and comes back


def hash_raw(blocks: Iterable[bytes]) -> tuple[str, int, bytes]:
    """A file's digest, size and chunk hashes, in one pass."""
    whole, size, hashes = hashlib.sha256(), 0, list[bytes]()
    for chunk in rechunk(blocks, CHUNK_BYTES):
        whole.update(chunk)
        size += len(chunk)
        hashes.append((hashlib.sha256(chunk) if hashes else whole).digest())
    return PREFIX + whole.hexdigest(), size, b"".join(hashes)


def put_raw(store: Store, read: Callable[[], Iterable[bytes]]) -> tuple[RawFile, bool]:
    """Store a file, and say whether it was new. It is read once to learn its name, and again if the store lacks it."""
    digest, size, hashes = hash_raw(read())
    new = store.size(digest) != size
    if new:
        store.put_stream(digest, read())
    return RawFile(digest=digest, size=size, chunks=store.put(hashes)), new


def chunk_hashes(store: Store, file: RawFile) -> list[bytes]:
    """The SHA-256 of each chunk of a file, from its stored list."""
    data = store.get(file.chunks)
    if len(data) != 32 * -(-file.size // CHUNK_BYTES):
        raise IntegrityError(f"the chunk list {file.chunks} doesn't fit a file of {file.size} bytes")
    return split_hashes(data)


def _known_hashes(store: Store, file: RawFile) -> list[bytes]:
    """The list of a file of one chunk holds the file's own hash, so there is no need to fetch it."""
    own = bytes.fromhex(file.digest.removeprefix(PREFIX))
    return [own] if 0 < file.size <= CHUNK_BYTES and digest_of(own) == file.chunks else chunk_hashes(store, file)


def raw_tree(store: Store, files: Iterable[RawFile]) -> Tree:
    """The tree over all the chunks of these files. Only their chunk lists are read."""
    leaves = [
        raw_leaf(file_number, chunk_number, chunk_hash)
        for file_number, file in enumerate(files)
        for chunk_number, chunk_hash in enumerate(_known_hashes(store, file))
    ]
    return Tree(root=merkle.root_of(leaves).hex(), size=len(leaves))


class RawReader(io.RawIOBase):
    """A stored source file, opened for reading. It fetches only the chunks that are asked for, and checks each."""

    def __init__(self, store: Store, file: RawFile) -> None:
        self._store = store
        self._file = file
        self._hashes = _known_hashes(store, file)
        self._position = 0
        self._recent: dict[int, bytes] = {}

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """The bytes from `start` to the end, fetched as they are consumed."""
        while start < self._file.size:
            block = bytes(self._rest_of_chunk(start))
            yield block
            start += len(block)

    def read_at(self, start: int, size: int) -> bytes:
        self.seek(start)
        return self.read(size) or b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view) and self._position < self._file.size:
            block = self._rest_of_chunk(self._position)[: len(view) - filled]
            view[filled : filled + len(block)] = block
            filled += len(block)
            self._position += len(block)
        return filled

    def _rest_of_chunk(self, position: int) -> memoryview:
        number, offset = divmod(position, CHUNK_BYTES)
        if number not in self._recent:
            self._recent[number] = self._fetch(number)
            if len(self._recent) > _RECENT_CHUNKS:
                del self._recent[next(iter(self._recent))]
        return memoryview(self._recent[number])[offset:]

    def _fetch(self, number: int) -> bytes:
        start = number * CHUNK_BYTES
        stop = min(start + CHUNK_BYTES, self._file.size)
        chunk = self._store.read_unchecked(self._file.digest, start, stop)
        if len(chunk) != stop - start or hashlib.sha256(chunk).digest() != self._hashes[number]:
            digest = self._file.digest
            raise DamagedObjectError(f"object {digest} is damaged between bytes {start} and {stop}", digest)
        return chunk
