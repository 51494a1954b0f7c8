"""Setting damaged objects aside. A step whose output has gone is run again, so the next build heals the store."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from veritok.errors import DamagedObjectError, MissingObjectError
from veritok.storage.backends import AbsentError
from veritok.storage.digests import hex_of, parse_digest
from veritok.storage.store import OBJECTS, Store, object_key

DAMAGED = "damaged"


def set_damaged_aside(store: Store, threads: int) -> tuple[str, ...]:
    """Rehash every object in the store, move those that fail to `damaged/`, and return their digests.

    One artifact's objects would not do: a damaged manifest hides what it names, and a build also reuses the outputs
    of earlier steps, which no manifest names.
    """
    keys = {listed.key: parse_digest(listed.key.rpartition("/")[2]) for listed in store.backend.list(OBJECTS)}
    digests = sorted(digest for key, digest in keys.items() if digest and key == object_key(digest))
    with ThreadPoolExecutor(threads) as pool:
        return tuple(filter(None, pool.map(partial(_set_aside_if_damaged, store), digests)))


def _set_aside_if_damaged(store: Store, digest: str) -> str | None:
    try:
        deque(store.stream(digest), maxlen=0)
    except MissingObjectError:  # pruned since it was listed
        return None
    except DamagedObjectError:
        # The bytes are kept: a damaged dump may be the only copy left, and mostly sound.
        with suppress(AbsentError):
            store.backend.write(f"{DAMAGED}/{hex_of(digest)}", store.backend.stream(object_key(digest)))
        store.backend.delete(object_key(digest))
        return digest
    return None
