"""Where an artifact's signatures are kept. They name its digest, and are no part of it."""

from veritok.storage.digests import hex_of
from veritok.storage.journal import Journal
from veritok.storage.store import Store

SIGNATURES = "signatures"


def signature_journal(store: Store, digest: str) -> Journal:
    """Each entry is one DSSE envelope."""
    return Journal(store.backend, f"{SIGNATURES}/{hex_of(digest)}")
