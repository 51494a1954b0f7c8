"""What a store needs from the place that holds it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from veritok._util.urls import redact
from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError, UnreachableError
from veritok.storage.digests import digest_of

BLOCK_BYTES = 2**20


class AbsentError(Exception):
    """The back end answered, and has nothing under this key. Any other failure is an `UnreachableError`."""


class FullError(UnreachableError):
    """The back end has no room for a write."""


@dataclass(frozen=True)
class Listed:
    """A key in a listing. `modified` is by the store's clock."""

    key: str
    size: int
    modified: float


class Backend(ABC):
    """Bytes under slash-separated keys. A write is atomic: a reader sees all of it or none.

    A back end travels to workers, so it must pickle, and to the same bytes however it has been used.
    """

    url: str

    @abstractmethod
    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Yield a range of a key's bytes in blocks. A range past the end is cut short."""

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        return b"".join(self.stream(key, start, stop))

    def read_object(self, key: str, digest: str, limit: int) -> bytes:
        """All of an object, checked against its digest. An override may only choose where this is done."""
        try:
            data = self.read(key, 0, limit + 1)
        except AbsentError:
            raise MissingObjectError(f"object {digest} is missing from {redact(self.url)}", digest) from None
        if len(data) > limit:
            raise IntegrityError(f"object {digest} is larger than the limit of {limit >> 20} MiB for its kind")
        if digest_of(data) != digest:
            raise DamagedObjectError(f"object {digest} is damaged: its bytes hash to {digest_of(data)}", digest)
        return data

    @abstractmethod
    def size(self, key: str) -> int | None:
        """How many bytes a key holds; None if there is no such key."""

    def path(self, key: str) -> Path | None:
        """The file of this machine that holds a key, if keys are files."""
        return None

    def exists(self, key: str) -> bool:
        return self.size(key) is not None

    @abstractmethod
    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        """Set a key. If `blocks` raises, the key is left as it was."""

    def write_all(self, values: Mapping[str, bytes]) -> None:
        """Set many small keys. A failure may leave some of them set, each of those whole."""
        for key, data in values.items():
            self.write(key, [data])

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Set a key unless it exists. Of several racing callers, exactly one gets True."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a key, if it exists."""

    @abstractmethod
    def list(self, folder: str) -> Iterator[Listed]:
        """Every key below a folder, in no particular order."""

    def sweep(self, before: float) -> None:  # noqa: B027  (where nothing is staged, nothing is left)
        """Remove half-written data that is older than a time, by the store's clock, when nobody was writing objects."""


class ReadOnlyBackend(Backend):
    """Refuses every change, and lists nothing."""

    def write(self, key: str, blocks: Iterable[bytes]) -> NoReturn:
        raise self.refusal()

    def create(self, key: str, data: bytes) -> NoReturn:
        raise self.refusal()

    def delete(self, key: str) -> NoReturn:
        raise self.refusal()

    def list(self, folder: str) -> Iterator[Listed]:
        return iter(())

    def refusal(self) -> InputError:
        return InputError(f"{redact(self.url)} can only be read")


def rechunk(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The same bytes in blocks of exactly `size`, the last one aside."""
    held = bytearray()
    for block in blocks:
        if not held and len(block) == size:
            yield block
            continue
        held += block
        while len(held) >= size:
            yield bytes(held[:size])
            del held[:size]
    if held:
        yield bytes(held)
