"""One back end over another, which is only read: a place to work in that leaves a store as it is."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from veritok.storage.backends.base import Backend, Listed


class LayeredBackend(Backend):
    """Everything is written to `upper`, and a key that it lacks is read from `lower`.

    With `borrowed`, just those keys are read from `lower`, and always from there. The result is then a store of its
    own, which goes by `upper`'s URL. Otherwise it stands in for `lower`, and goes by that one's.
    """

    def __init__(self, upper: Backend, lower: Backend, borrowed: Collection[str] | None = None) -> None:
        self.upper, self.lower = upper, lower
        self.url = lower.url if borrowed is None else upper.url
        self._borrowed = borrowed

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return self._layer_of(key).stream(key, start, stop)

    def size(self, key: str) -> int | None:
        return self._layer_of(key).size(key)

    def path(self, key: str) -> Path | None:
        return self._layer_of(key).path(key)

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        self.upper.write(key, blocks)

    def write_all(self, values: Mapping[str, bytes]) -> None:
        self.upper.write_all(values)

    def create(self, key: str, data: bytes) -> bool:
        return not self.exists(key) and self.upper.create(key, data)

    def delete(self, key: str) -> None:
        """What `lower` holds under the key stays, and shows again."""
        self.upper.delete(key)

    def list(self, folder: str) -> Iterator[Listed]:
        yield from (listed for listed in self.upper.list(folder) if self._layer_of(listed.key) is self.upper)
        # A web server can't be listed, so `lower` is asked only if it may have something to show.
        if self._borrowed is None or any(key.startswith(f"{folder}/") for key in self._borrowed):
            yield from (listed for listed in self.lower.list(folder) if self._layer_of(listed.key) is self.lower)

    def _layer_of(self, key: str) -> Backend:
        is_lower = not self.upper.exists(key) if self._borrowed is None else key in self._borrowed
        return self.lower if is_lower else self.upper
