"""Results that can be worked out again, kept in the store so that a rerun on any machine finds them.

No check reads the cache, but a build believes it. So an entry is sealed with a hash of its key and its content, and
notes the size of every object that it needs. One that is damaged, misplaced or short of an object is a miss.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from veritok.errors import DamagedObjectError, MissingObjectError
from veritok.storage.backends import AbsentError
from veritok.storage.store import MAX_OBJECT_BYTES, Store

CACHE = "cache"

_MAX_LISTED = 1024
"""Of more objects than this, an entry has only a hash of the sizes, and a look-up finds the objects again."""


def lookup(store: Store, inputs: str, objects_of: Callable[[Any], Iterable[str]]) -> Any:
    """What was remembered for these inputs, if it is intact and the store holds its objects at their sizes."""
    key = _key(inputs)
    try:
        entry = json.loads(store.backend.read(key, 0, MAX_OBJECT_BYTES))
        is_intact = entry == sealed(key, entry["result"], entry["sizes"])
    except (AbsentError, ValueError, LookupError, TypeError, RecursionError):
        return None
    result, noted = entry["result"], entry["sizes"]
    with suppress(DamagedObjectError, MissingObjectError):  # of a list that names the objects
        if is_intact and _noted(store.sizes(objects_of(result) if isinstance(noted, str) else noted)) == noted:
            return result
    return None


def remember(store: Store, inputs: str, result: Any, objects: Iterable[str]) -> None:
    """Keep a result, which is plain JSON data, for as long as the store holds the objects that it needs."""
    key, sizes = _key(inputs), store.sizes(objects)
    if None not in sizes.values():
        store.backend.write(key, [json.dumps(sealed(key, result, _noted(sizes)), separators=(",", ":")).encode()])


def sealed(key: str, result: Any, sizes: object) -> dict[str, Any]:
    """An entry as it is stored."""
    seal = hashlib.sha256(json.dumps([key, result, sizes], sort_keys=True).encode()).hexdigest()
    return {"result": result, "sizes": sizes, "seal": seal}


def _noted(sizes: dict[str, int | None]) -> object:
    return sizes if len(sizes) <= _MAX_LISTED else hashlib.sha256(repr([*sizes.values()]).encode()).hexdigest()


def _key(inputs: str) -> str:
    name = hashlib.sha256(inputs.encode()).hexdigest()
    return f"{CACHE}/{name[:2]}/{name}.json"
