"""An append-only list of small files, which a reader can follow without listing a folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from veritok._util.urls import redact
from veritok.errors import ForbiddenError, InputError, IntegrityError
from veritok.storage.backends import AbsentError, Backend, FullError
from veritok.storage.records import MAX_JSON_BYTES

MAX_ENTRIES = 100_000

_SUSPICIOUS_LAG = 32
_ENTRY = re.compile(r"/([0-9]{8})\.json\Z")


def now() -> str:
    """The time in UTC, to the second, as records give it."""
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
                if length == hint + _SUSPICIOUS_LAG and self._backend.exists(self.key(0)):
                    raise InputError(f"{redact(self._backend.url)} answers for every path, so it is not a store")
        except ForbiddenError:
            # Without the right to list, S3 answers 403 for a key that isn't there.
            if not hint:
                raise
        if length > MAX_ENTRIES:
            raise IntegrityError(f"{self._folder} claims more than the limit of {MAX_ENTRIES} entries")
        return length

    def last_listed(self) -> int:
        """The highest entry in a listing, which sees past a gap where `length` can't; 0 if the store won't list."""
        try:
            matches = [_ENTRY.search(listed.key) for listed in self._backend.list(self._folder)]
        except (InputError, ForbiddenError):
            return 0
        return max((int(match[1]) for match in matches if match), default=0)

    def read(self, number: int) -> bytes:
        try:
            return self._backend.read(self.key(number), 0, MAX_JSON_BYTES + 1)
        except AbsentError:
            raise IntegrityError(f"entry {self.key(number)} is missing") from None

    def __iter__(self) -> Iterator[bytes]:
        return map(self.read, range(1, self.length() + 1))

    def read_all(self) -> list[bytes]:
        return list(self)

    def create(self, number: int, data: bytes) -> bool:
        """Write entry `number`, unless another writer was first."""
        if len(data) > MAX_JSON_BYTES:
            raise InputError(
                f"an entry of {self._folder} would be larger than the limit of {MAX_JSON_BYTES >> 20} MiB, so no "
                "reader would take it: build with edition 3, which stores long lists in pages"
            )
        created = self._backend.create(self.key(number), data)
        if created:
            with suppress(FullError):
                self._backend.write(f"{self._folder}/head", [b"%d\n" % number])
        return created

    def drop_hint(self) -> None:
        self._backend.delete(f"{self._folder}/head")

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
