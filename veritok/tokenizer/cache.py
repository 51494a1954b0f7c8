"""The disk cache of tokenizers. It is laid out as a store, so every hit is checked against its digest."""

import logging
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from veritok.errors import VeritokError
from veritok.storage.store import Store, StoreLike, object_key

logger = logging.getLogger(__name__)


def default_folder() -> Path:
    if folder := os.environ.get("VERITOK_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "veritok"


class CachedObjects:
    """A store's objects, from the cache where it has them intact. The store is opened only when it is needed."""

    def __init__(self, store: StoreLike, folder: Path) -> None:
        self._location = store
        self._cache = Store.open(folder)

    @cached_property
    def store(self) -> Store:
        return Store.open(self._location)

    def get(self, digest: str, limit: int) -> bytes:
        with suppress(VeritokError):
            return self._cache.get(digest, limit)
        data = self.store.get(digest, limit)
        try:
            # Not `put`, which would leave a damaged copy in place.
            self._cache.backend.write(object_key(digest), [data])
        except VeritokError as error:
            logger.warning("the tokenizer is not cached: %s", error)
        return data
