"""An append-only list of small files, which a reader can follow without listing a folder."""

from collections.abc import Iterator
from datetime import UTC, datetime

from veritok.errors import ForbiddenError, IntegrityError
from veritok.storage.backends import AbsentError, Backend
from veritok.storage.records import MAX_RECORD_BYTES

MAX_ENTRIES = 100_000


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Journal:
    """Entries `00000001.json`, `00000002.json`… in one folder, each made by a conditional create.

    A file `head` hints at the last number. It may lag, so a reader looks past it.
    """

    def __init__(self, backend: Backend, folder: str) -> None:
        self._backend = backend
        self._folder = folder

    def length(self) -> int:
        hint = length = self._hint()
        try:
            while length <= MAX_ENTRIES and self._backend.exists(self.key(length + 1)):
                length += 1
        except ForbiddenError:
            # Without the right to list, S3 answers 403 for a key that isn't there.
            if not hint:
                raise
        if length > MAX_ENTRIES:
            raise IntegrityError(f"{self._folder} claims more than the limit of {MAX_ENTRIES} entries")
        return length

    def read(self, number: int) -> bytes:
        try:
            return self._backend.read(self.key(number), 0, MAX_RECORD_BYTES + 1)
        except AbsentError:
            raise IntegrityError(f"entry {self.key(number)} is missing") from None

    def __iter__(self) -> Iterator[bytes]:
        return map(self.read, range(1, self.length() + 1))

    def read_all(self) -> list[bytes]:
        return list(self)

    def create(self, number: int, data: bytes) -> bool:
        """Write entry `number`, unless another writer was first."""
        created = self._backend.create(self.key(number), data)
        if created:
            self._backend.write(f"{self._folder}/head", [b"%d\n" % number])
        return created

    def append(self, data: bytes) -> None:
        while not self.create(self.length() + 1, data):
            pass

    def key(self, number: int) -> str:
        return f"{self._folder}/{number:08d}.json"

    def _hint(self) -> int:
        try:
            return max(int(self._backend.read(f"{self._folder}/head", 0, 16)), 0)
        except (AbsentError, ValueError):
            return 0
