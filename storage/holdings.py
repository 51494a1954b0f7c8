"""What a store says of the bulky objects that it need not hold: a corpus's raw files and text, and a model's files.

`omissions/<hex>.json` is a note that a copy left some of a corpus out on purpose. It is the store's own word, which
turns "missing" into "not checked", and never into "checked". `weights/<hex>` is an empty file that marks a checkpoint
whose files were stored, so that their loss is noticed.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

from veritok.errors import ForbiddenError, InputError, IntegrityError, UnsupportedError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import AbsentError
from veritok.storage.digests import PREFIX, hex_of
from veritok.storage.manifests import read_manifest
from veritok.storage.records import Record
from veritok.storage.store import Store

OMISSIONS = "omissions"
WEIGHTS = "weights"

Bulk = Literal["raw", "text"]

_MAX_BYTES = 1024
_MARKER = re.compile(rf"{WEIGHTS}/([0-9a-f]{{64}})")


class Omission(Record):
    """The note, which names the parts that were left out."""

    kind: Literal["omission"] = "omission"
    format: Literal[1] = 1
    parts: tuple[Bulk, ...]


def omitted_parts(store: Store, corpus: str) -> frozenset[Bulk]:
    """The parts of the corpus with this digest that the store says it doesn't hold."""
    try:
        data = store.backend.read(omission_key(corpus), 0, _MAX_BYTES)
    except AbsentError:
        return frozenset()
    return frozenset(Omission.parse(data, omission_key(corpus)).parts)


def lacking_parts(artifact: Artifact) -> set[Bulk]:
    """The parts of a corpus, or of a dataset's, that the store says it left out, and really doesn't have in full."""
    store, corpus = artifact.store, artifact.digest_of("corpus")
    return {
        part
        for part in (omitted_parts(store, corpus) if corpus else ())
        if not store.has_all(one.digest for one in artifact.objects(part))
    }


def require_text(artifact: Artifact) -> None:
    """Text that a copy left out on purpose is no damage, and must not be reported as a missing object."""
    if "text" in lacking_parts(artifact):
        raise InputError(f"{artifact.store} is a copy that leaves out the text: give a store that has it")


def set_omitted_parts(store: Store, corpus: str, parts: Iterable[Bulk]) -> None:
    """Write the note, or with no parts, withdraw it."""
    if listed := tuple(sorted(set(parts))):
        store.backend.write(omission_key(corpus), [Omission(parts=listed).canonical()])
    else:
        store.backend.delete(omission_key(corpus))


def omission_key(corpus: str) -> str:
    """Where a store keeps the note about the corpus with this digest."""
    return f"{OMISSIONS}/{hex_of(corpus)}.json"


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


def keeps_weights(checkpoint: Artifact) -> bool:
    """Whether the store is meant to hold a checkpoint's files, so that one which it lacks is lost.

    A release before markers left none. Then a file that is there shows it, unless it is there for another artifact.
    """
    with suppress(ForbiddenError):  # without the right to list, S3 answers 403 for a key that isn't there
        if checkpoint.store.backend.exists(marker_key(checkpoint.digest)):
            return True
    with suppress(IntegrityError, InputError, ForbiddenError, UnsupportedError):  # what can't be read shows nothing
        sizes = checkpoint.store.sizes(checkpoint.weights)
        present = {file for file, size in sizes.items() if size is not None}
        if len(present) in (0, len(sizes)):
            return bool(present)
        for other in _objects_of_others(checkpoint):
            present.discard(other)
            if not present:
                return False
        return True
    return False


def _objects_of_others(checkpoint: Artifact) -> Iterator[str]:
    """Checkpoints often share a `config.json` with each other, and a `tokenizer.json` with their dataset."""
    yield from (one.digest for one in checkpoint.objects() if one.category != "weights")
    store, seen = checkpoint.store, set[str]()
    waiting = [entry.target for name in refs.names(store) for entry in refs.history(store, name)]
    while waiting:
        if (digest := waiting.pop()) and digest not in seen:
            seen.add(digest)
            manifest = read_manifest(store, digest)
            waiting += [link.digest for link in manifest.links()]
            if digest != checkpoint.digest:
                yield from (one.digest for one in manifest.objects(store))
