"""Source files in the store. Each has a list of chunk hashes, so that a range can be checked without the rest."""

import hashlib
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import chain, starmap

from veritok._util.batches import batches
from veritok._util.ranged import RangedFile
from veritok._util.threads import map_ahead
from veritok.errors import DamagedObjectError, IntegrityError
from veritok.storage import merkle
from veritok.storage.backends.base import rechunk as rechunk
from veritok.storage.digests import PREFIX, digest_of
from veritok.storage.leaves import raw_leaves, split_hashes
from veritok.storage.manifests import RawFile, SourceFile, Tree
from veritok.storage.store import Store

CHUNK_BYTES = 2**20
MAX_PACK_BYTES = 2**23

_THREADS = 32
_LEAVES_AT_ONCE = 2**14


def hash_raw(blocks: Iterable[bytes]) -> tuple[str, int, bytes]:
    """A file's digest, size and chunk hashes, in one pass."""
    whole, size, hashes = hashlib.sha256(), 0, list[bytes]()
    for chunk in rechunk(blocks, CHUNK_BYTES):
        whole.update(chunk)
        size += len(chunk)
        hashes.append((hashlib.sha256(chunk) if hashes else whole).digest())
    return PREFIX + whole.hexdigest(), size, b"".join(hashes)


def describe_raw(blocks: Iterable[bytes]) -> tuple[RawFile, bytes]:
    """What `put_raw` would give for a file, and its chunk list. Nothing is stored."""
    digest, size, hashes = hash_raw(blocks)
    return RawFile(digest=digest, size=size, chunks=digest_of(hashes)), hashes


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
    own = implied_hashes(file)
    return chunk_hashes(store, file) if own is None else own


def implied_hashes(file: RawFile) -> list[bytes] | None:
    """The chunk list of a file of at most one chunk, if that is the list which it names."""
    own = [bytes.fromhex(file.digest.removeprefix(PREFIX))] if file.size else []
    return own if file.size <= CHUNK_BYTES and digest_of(b"".join(own)) == file.chunks else None


def unpack(pack: bytes, file: SourceFile) -> bytes:
    """A file's bytes, out of its pack's."""
    data = pack[file.offset : file.offset + file.size]
    if len(data) != file.size or digest_of(data) != file.digest:
        raise IntegrityError(f"the pack {file.pack} doesn't have the file {file.digest} at byte {file.offset}")
    return data


@lru_cache(maxsize=8)
def _read_pack(store: Store, digest: str) -> bytes:
    """Its files are read one after another, and each would be a round trip."""
    return store.get(digest, MAX_PACK_BYTES)


def raw_tree(store: Store, files: Iterable[RawFile]) -> Tree:
    """The tree over all the chunks of these files. Only their chunk lists are read."""
    lists = map_ahead(partial(_known_hashes, store), files, _THREADS, each=16)
    nodes, size = dict[merkle.Span, bytes](), 0
    for group in batches(starmap(raw_leaves, enumerate(lists)), _LEAVES_AT_ONCE, len):
        leaves = [*chain(*group)]
        nodes = merkle.joined([*nodes.items(), *merkle.subtrees(leaves, size).items()])
        size += len(leaves)
    return Tree(root=merkle.root(nodes, size).hex(), size=size)


class RawReader(RangedFile):
    """A stored source file, opened for reading. It fetches only the chunks that are asked for, and checks each."""

    def __init__(self, store: Store, file: RawFile) -> None:
        super().__init__(CHUNK_BYTES)
        self._store, self._file = store, file
        self._hashes = _known_hashes(store, file)

    def size(self) -> int:
        return self._file.size

    known_size = size

    def read(self, size: int = -1) -> bytes:
        """The base class clears a buffer of the size that is asked for, which takes longer than a tiny file does."""
        rest = max(self._file.size - self.tell(), 0)
        return super().read(rest if size < 0 else min(size, rest)) or b""

    def fetch(self, start: int, stop: int) -> bytes:
        digest, stop = self._file.digest, min(stop, self._file.size)
        if stop <= start:
            return b""
        if isinstance(self._file, SourceFile) and self._file.pack:
            return unpack(_read_pack(self._store, self._file.pack), self._file)[start:stop]
        chunk = self._store.read_unchecked(digest, start, stop)
        if len(chunk) != stop - start or hashlib.sha256(chunk).digest() != self._hashes[start // CHUNK_BYTES]:
            raise DamagedObjectError(f"object {digest} is damaged between bytes {start} and {stop}", digest)
        return chunk
