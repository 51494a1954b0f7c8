"""A store that can be built in and is never changed."""

# SHIM: the whole module. `LayeredBackend(open_backend(temporary_folder), real.backend)` replaces it.

from collections.abc import Iterable, Iterator

from veritok.storage.backends.base import AbsentError, Backend, Listed


class OverlayBackend(Backend):
    """Reads another back end, if it is given one, and keeps what is written in this process's memory, unlisted."""

    def __init__(self, below: Backend | None = None) -> None:
        self.url = below.url if below else "a store in memory"
        self._below = below
        self._written: dict[str, bytes] = {}

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if key in self._written:
            return iter([self._written[key][start:stop]])
        if self._below is None:
            raise AbsentError(key)
        return self._below.stream(key, start, stop)

    def size(self, key: str) -> int | None:
        if key in self._written:
            return len(self._written[key])
        return self._below.size(key) if self._below else None

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        self._written[key] = b"".join(blocks)

    def create(self, key: str, data: bytes) -> bool:
        return not self.exists(key) and self._written.setdefault(key, data) is data

    def delete(self, key: str) -> None:
        self._written.pop(key, None)

    def list(self, folder: str) -> Iterator[Listed]:
        return self._below.list(folder) if self._below else iter(())
