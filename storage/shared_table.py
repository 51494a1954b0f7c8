"""A table that a back end needs, and that is too large to go to the workers with every job."""

import json
from typing import Any

from veritok.storage.store import Store


class SharedTable(dict[str, Any]):
    """Once it is in a store that the workers can read, it pickles as its digest. It must not change after that."""

    _place: tuple[Store, str] | None = None

    def share(self, store: Store) -> None:
        self._place = store, store.put(json.dumps(self).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return (_load, self._place) if self._place else (SharedTable, (dict(self),))


def _load(store: Store, digest: str) -> SharedTable:
    table = SharedTable(json.loads(store.get(digest)))
    table._place = store, digest
    return table
