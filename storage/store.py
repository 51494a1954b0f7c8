"""Immutable objects, addressed by their SHA-256 and checked whenever they are read."""

import hashlib
import os
import pickle
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

from veritok._util.threads import map_ahead
from veritok._util.urls import redact
from veritok.errors import DamagedObjectError, ForbiddenError, InputError, MissingObjectError
from veritok.storage.backends import AbsentError, Backend, open_backend
from veritok.storage.digests import PREFIX, digest_of, hex_of
from veritok.storage.records import MAX_JSON_BYTES, Record

DEFAULT_STORE = "veritok-store"
OBJECTS = "objects/sha256"
DAMAGED = "damaged"
MAX_OBJECT_BYTES = 4 * 2**30
"""The most that is read into memory at once. Only raw files are larger, and they are streamed."""

_FEW = 16
_MANY = 2**15
"""From so many objects on, listing a bucket takes fewer round trips than asking for each."""

R = TypeVar("R", bound=Record)


def object_key(digest: str) -> str:
    """Where a back end keeps the object with this digest."""
    name = hex_of(digest)
    return f"{OBJECTS}/{name[:2]}/{name}"


class Store:
    """The objects in a back end. Refs, leases and the cache use its `backend` directly."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @staticmethod
    def open(url: "StoreLike" = None) -> "Store":
        """Open the store at `url`; by default the one in `VERITOK_STORE`, or else `./veritok-store`."""
        if isinstance(url, Store):
            return url
        return Store(open_backend(os.fspath(url or os.environ.get("VERITOK_STORE") or DEFAULT_STORE)))

    def __str__(self) -> str:
        return redact(self.backend.url)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (pickle.dumps(self.backend),)

    def has(self, digest: str) -> bool:
        return self.backend.exists(object_key(digest))

    def has_all(self, digests: Iterable[str]) -> bool:
        return None not in self.sizes(digests).values()

    def size(self, digest: str) -> int | None:
        """How many bytes are stored under a digest; None if there is no such object."""
        return self.backend.size(object_key(digest))

    def sizes(self, digests: Iterable[str]) -> dict[str, int | None]:
        sizes = dict[str, int | None].fromkeys(digests)
        if len(sizes) <= _FEW:
            return {digest: self.size(digest) for digest in sizes}
        if len(sizes) >= _MANY and not self.backend.path(OBJECTS):
            folders = [f"{OBJECTS}/{number:02x}" for number in range(256)]
            with suppress(InputError, ForbiddenError):  # not every store can be listed
                for found in map_ahead(partial(self._listed, sizes), folders, _FEW):
                    sizes.update(found)
                if any(self.backend.list(OBJECTS)):
                    return sizes
        rest = [digest for digest, size in sizes.items() if size is None]
        sizes.update(zip(rest, map_ahead(self.size, rest, _FEW, each=len(rest) // 1024 + 1), strict=True))
        return sizes

    def put(self, data: bytes) -> str:
        """Store an object, which also mends a damaged copy of it."""
        digest = digest_of(data)
        if not self._holds(digest, data):
            self.backend.write(object_key(digest), [data])
        return digest

    def put_all(self, objects: Iterable[bytes]) -> set[str]:
        """Store many small objects at once, and return the digests of those that the store lacked."""
        lacking = {digest: data for data in objects if not self._holds(digest := digest_of(data), data)}
        if lacking:
            self.backend.write_all({object_key(digest): data for digest, data in lacking.items()})
        return set(lacking)

    def put_stream(self, digest: str, blocks: Iterable[bytes]) -> None:
        """Store an object of any size. Unless the blocks hash to `digest`, nothing is stored."""
        self.backend.write(object_key(digest), _checked(blocks, digest, "changed while it was being stored"))

    def put_record(self, record: Record) -> str:
        if len(data := record.canonical()) > MAX_JSON_BYTES:
            raise InputError(
                f"a list of this build is larger than the limit of {MAX_JSON_BYTES >> 20} MiB, so no reader would take "
                "it: build with edition 3, which stores long lists in pages"
            )
        return self.put(data)

    def get(self, digest: str, limit: int = MAX_OBJECT_BYTES) -> bytes:
        return self.backend.read_object(object_key(digest), digest, limit)

    def get_record(self, digest: str, kind: type[R]) -> R:
        return kind.parse(self.get(digest, MAX_JSON_BYTES), f"object {digest}", self)

    def stream(self, digest: str) -> Iterator[bytes]:
        """Yield an object of any size. The check comes after the last block: use none of them before that."""
        try:
            yield from _checked(self.backend.stream(object_key(digest)), digest, "is damaged")
        except AbsentError:
            raise self._missing(digest) from None

    def read_unchecked(self, digest: str, start: int, stop: int) -> bytes:
        """A range of an object, which the caller must check in some other way."""
        try:
            return self.backend.read(object_key(digest), start, stop)
        except AbsentError:
            raise self._missing(digest) from None

    def set_aside_if_damaged(self, digest: str) -> bool:
        """Move an object that fails its hash to `damaged/`, so that the step which made it runs again."""
        try:
            deque(self.stream(digest), maxlen=0)
        except MissingObjectError:
            return False
        except DamagedObjectError:
            # The bytes are kept: a damaged dump may be the only copy left, and mostly sound.
            with suppress(AbsentError):
                self.backend.write(f"{DAMAGED}/{hex_of(digest)}", self.backend.stream(object_key(digest)))
            self.backend.delete(object_key(digest))
            return True
        return False

    def _listed(self, wanted: Container[str], folder: str) -> dict[str, int]:
        sizes = {PREFIX + listed.key.removeprefix(f"{folder}/"): listed.size for listed in self.backend.list(folder)}
        return {digest: size for digest, size in sizes.items() if digest in wanted}

    def _holds(self, digest: str, data: bytes) -> bool:
        try:
            return self.backend.read(object_key(digest), 0, len(data) + 1) == data
        except AbsentError:
            return False

    def _missing(self, digest: str) -> MissingObjectError:
        return MissingObjectError(f"object {digest} is missing from {self}", digest)


StoreLike = Store | str | os.PathLike[str] | None


@lru_cache(maxsize=8)
def _shared(pickled_backend: bytes) -> Store:
    """All of a worker's jobs get the same object, as it keeps its connections and its loaded tokenizers by store."""
    return Store(pickle.loads(pickled_backend))


def _checked(blocks: Iterable[bytes], digest: str, complaint: str) -> Iterator[bytes]:
    hasher = hashlib.sha256()
    for block in blocks:
        hasher.update(block)
        yield block
    if (actual := PREFIX + hasher.hexdigest()) != digest:
        raise DamagedObjectError(f"object {digest} {complaint}: its bytes hash to {actual}", digest)
