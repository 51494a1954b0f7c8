"""Whether a store keeps a checkpoint's files, or only their hashes.

`weights/<hex>` is an empty file that marks a checkpoint whose files were stored, so that their loss is noticed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from veritok.errors import ForbiddenError, InputError, IntegrityError, UnsupportedError
from veritok.storage import refs
from veritok.storage.checkpoints import CheckpointManifest, read_artifact
from veritok.storage.digests import PREFIX, hex_of
from veritok.storage.graph import reachable
from veritok.storage.store import Store

WEIGHTS = "weights"

_MARKER = re.compile(rf"{WEIGHTS}/([0-9a-f]{{64}})")


def marker_key(checkpoint: str) -> str:
    """Where a store marks the checkpoint with this digest."""
    return f"{WEIGHTS}/{hex_of(checkpoint)}"


def mark_weights(store: Store, checkpoint: str) -> None:
    """Say that the store holds all of a checkpoint's files."""
    store.backend.write(marker_key(checkpoint), [])


def marked_checkpoints(store: Store) -> list[str]:
    """The digest of each checkpoint that has a marker. Others may keep files in a folder of that name too."""
    matches = (_MARKER.fullmatch(listed.key) for listed in store.backend.list(WEIGHTS) if not listed.size)
    return [PREFIX + match[1] for match in matches if match]


def keeps_weights(store: Store, digest: str, manifest: CheckpointManifest) -> bool:
    """Whether the store is meant to hold a checkpoint's files, so that one which it lacks is lost.

    A release before markers left none. Then a file that is there shows it, unless it is there for another artifact.
    """
    with suppress(ForbiddenError):  # without the right to list, S3 answers 403 for a key that isn't there
        if store.backend.exists(marker_key(digest)):
            return True
    with suppress(IntegrityError, InputError, ForbiddenError, UnsupportedError):  # what can't be read shows nothing
        sizes = store.sizes(file.digest for file in manifest.files.values())
        present = {file for file, size in sizes.items() if size is not None}
        if len(present) in (0, len(sizes)):
            return bool(present)
        for other in _objects_of_others(store, digest):
            present.discard(other)
            if not present:
                return False
        return True
    return False


def _objects_of_others(store: Store, digest: str) -> Iterator[str]:
    """Checkpoints often share a `config.json` with each other, and a `tokenizer.json` with their dataset."""
    yield from (link.digest for link in reachable(store, digest) if link.part != "weights")
    waiting = [entry.target for name in refs.names(store) for entry in refs.history(store, name)]
    seen: set[str] = set()
    while waiting:
        if (other := waiting.pop()) and other not in seen:
            seen.add(other)
            if not isinstance(manifest := read_artifact(store, other), CheckpointManifest):
                yield from (link.digest for link in reachable(store, other))
                continue
            waiting.append(manifest.parent)
            yield from (file.digest for file in manifest.files.values() if other != digest)
