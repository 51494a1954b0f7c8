"""How a copy says that it left out a corpus's bulky parts on purpose.

The note is the store's own word. It turns "missing" into "not checked" for those parts, and never into "checked".
"""

from collections.abc import Iterable
from typing import Literal

from veritok.storage.backends import AbsentError
from veritok.storage.digests import hex_of
from veritok.storage.graph import reachable
from veritok.storage.manifests import CorpusManifest, DatasetManifest, read_manifest
from veritok.storage.records import Record
from veritok.storage.store import Store

OMISSIONS = "omissions"

Bulk = Literal["raw", "text"]

_MAX_BYTES = 1024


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


def lacking_parts(store: Store, digest: str) -> set[Bulk]:
    """The parts of an artifact that the store says it left out, and really doesn't have in full."""
    corpus = corpus_of(store, digest)
    return {
        part
        for part in (omitted_parts(store, corpus) if corpus else ())
        if not store.has_all(link.digest for link in reachable(store, digest) if link.part == part)
    }


def corpus_of(store: Store, digest: str) -> str | None:
    """The corpus whose note holds for an artifact. A tokenizer has none."""
    match read_manifest(store, digest):
        case DatasetManifest() as dataset:
            return dataset.corpus
        case CorpusManifest():
            return digest
    return None


def set_omitted_parts(store: Store, corpus: str, parts: Iterable[Bulk]) -> None:
    """Write the note, or with no parts, withdraw it."""
    if listed := tuple(sorted(set(parts))):
        store.backend.write(omission_key(corpus), [Omission(parts=listed).canonical()])
    else:
        store.backend.delete(omission_key(corpus))


def omission_key(corpus: str) -> str:
    """Where a store keeps the note about the corpus with this digest."""
    return f"{OMISSIONS}/{hex_of(corpus)}.json"
