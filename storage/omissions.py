"""# SHIM: the whole module."""

from veritok.storage import holdings
from veritok.storage.artifacts import Artifact
from veritok.storage.store import Store

set_omitted_parts = holdings.set_omitted_parts  # SHIM


def lacking_parts(store: Store, digest: str) -> set[holdings.Bulk]:  # SHIM
    """What it lacks."""
    return holdings.lacking_parts(Artifact.read(store, digest))


def corpus_of(store: Store, digest: str) -> str | None:  # SHIM
    """Its corpus."""
    return Artifact.read(store, digest).digest_of("corpus")
