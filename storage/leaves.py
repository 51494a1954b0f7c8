"""The leaves of the four trees. They cover values, never Parquet bytes, and each kind starts with a tag of its own."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

from veritok.storage import merkle

TEXT_COLUMNS = ("id", "source", "title", "url", "revision", "timestamp", "text")
LEDGER_COLUMNS = ("id", "source", "title", "reason", "detail")

COPIES = ("duplicate", "near_duplicate")
"""The ledger's reasons whose detail is the id of the document that holds the text."""
REPEATS = ("repeated_id", *COPIES)
"""The ledger's reasons for a record that repeats an earlier one."""
REPEATED_PARAGRAPHS = "repeated_paragraphs"
"""Its reason for a document of which too little was left once they were cut."""

TEXT_TAG, LEDGER_TAG, TOKENS_TAG = b"veritok.text.v1", b"veritok.ledger.v1", b"veritok.tokens.v1"
NULL = b"\xff" * 8


def frame(values: Iterable[bytes | None]) -> bytes:
    """Each value after its length as a little-endian uint64, so that no two lists of values give the same bytes."""
    return b"".join([NULL if value is None else len(value).to_bytes(8, "little") + value for value in values])


def raw_leaves(file: int, chunk_hashes: Iterable[bytes]) -> list[bytes]:
    """The hash of each chunk of a file, bound to the numbers of the file and of the chunk."""
    head = frame([b"veritok.raw.v1", b"%d" % file])
    return [merkle.hash_leaf(head + _before_hash(chunk) + value) for chunk, value in enumerate(chunk_hashes)]


@lru_cache(maxsize=2**12)
def _before_hash(chunk: int) -> bytes:
    """A crawl has millions of chunks, and few numbers for them."""
    return frame([b"%d" % chunk, bytes(32)])[:-32]


def text_leaf(
    split: str, values: Iterable[bytes | None], metadata: bytes | None = None, conversation: bytes | None = None
) -> bytes:
    """`values` are the `TEXT_COLUMNS` as UTF-8, with the revision in decimal. The rest is left off while it is null."""
    rest = [metadata, conversation] if conversation is not None else [] if metadata is None else [metadata]
    return merkle.hash_leaf(frame([TEXT_TAG, split.encode(), *values, *rest]))


def ledger_leaf(values: Iterable[bytes | None], url: bytes | None = None) -> bytes:
    """`values` are the `LEDGER_COLUMNS` as UTF-8. A URL follows only if there is one."""
    return merkle.hash_leaf(frame([LEDGER_TAG, *values, *([] if url is None else [url])]))


def token_leaf(text_leaf_hash: bytes, ids: bytes, mask: bytes | None = None) -> bytes:
    """`ids` are little-endian uint32, whichever type the shard stores. If it has masks, a byte for each id follows."""
    return merkle.hash_leaf(frame([TOKENS_TAG, text_leaf_hash, ids, *([] if mask is None else [mask])]))


def split_hashes(data: bytes) -> list[bytes]:
    """The hashes in an object that is nothing but hashes."""
    size = hashlib.sha256().digest_size
    return [data[start : start + size] for start in range(0, len(data), size)]
