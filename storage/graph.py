"""# SHIM: the whole module."""

from collections.abc import Iterator

from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CorpusManifest, RawFile, StoredObject
from veritok.storage.store import Store


def reachable(store: Store, digest: str) -> list[StoredObject]:  # SHIM
    """Its objects."""
    return Artifact.read(store, digest).objects()


def raw_files(corpus: CorpusManifest) -> Iterator[tuple[str, RawFile]]:  # SHIM
    """Its raw files."""
    return corpus.raw_files()
