"""What a proof is, and when it holds.

- The manifest in it must hash to the digest that the checker trusts. Roots and tree sizes come from there alone.
- Leaves are computed from the values in it, never taken as hashes.
- A document's leaf must be in the text tree, and the leaf of its ids and mask at the same index of the tokens tree.
- A dropped record's leaf must be in the ledger's tree.
"""

import json
import struct
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from veritok._util import ids
from veritok._util.models import added
from veritok._util.text import decode
from veritok.errors import InputError, IntegrityError
from veritok.storage import merkle
from veritok.storage.conversations import Conversation
from veritok.storage.digests import PREFIX, Hash, digest_of, parse_digest
from veritok.storage.leaves import LEDGER_COLUMNS, TEXT_COLUMNS, ledger_leaf, text_leaf, token_leaf
from veritok.storage.manifests import DatasetManifest, Manifest, Split, Tree, chain_root
from veritok.storage.records import MAX_JSON_BYTES, Count, Record, canonical_json, check_format, parse_json
from veritok.storage.refs import Ref, unpack


class ProvenDocument(Record):
    """A row of the corpus, with every value that its leaf covers."""

    id: str
    source: str
    title: str
    url: str
    revision: int | None
    timestamp: str | None
    text: str
    metadata: str | None = added(None)
    conversation: str | None = added(None)


class Dropped(Record):
    """A row of the ledger."""

    id: str
    source: str
    title: str | None
    reason: str
    detail: str | None
    url: str | None = added(None)

    @property
    def what_remains(self) -> str | None:
        """If the reason is that another record has the text or the page, which one."""
        return {
            "duplicate": f"its text is in the dataset as {self.detail}",
            "near_duplicate": f"nearly the same text is in the dataset as {self.detail}",
            "repeated_id": "an earlier record with that id took its place",
            "superseded": "a newer revision of the page took its place",
        }.get(self.reason)


class _Proof(Record):
    def to_json(self) -> str:
        """One line. Any other spelling of the same JSON proves the same."""
        return json.dumps(self.model_dump(mode="json"), separators=(",", ":"))


class DocumentProof(_Proof):
    """That a document, with this text and these ids, is in a dataset."""

    kind: Literal["document-proof"] = "document-proof"
    format: Literal[1, 2, 3] = 1
    index: Count
    split: Split
    document: ProvenDocument
    input_ids: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...]
    assistant_masks: tuple[Annotated[int, Field(ge=0, le=1)], ...] | None = added(None)
    text_path: tuple[Hash, ...]
    tokens_path: tuple[Hash, ...]
    manifest: DatasetManifest


class DropProof(_Proof):
    """That a dataset's ledger lists a record as dropped, for this reason."""

    kind: Literal["drop-proof"] = "drop-proof"
    format: Literal[1, 3] = 1
    index: Count
    dropped: Dropped
    id: str | None = added(None)
    """The record's id, where the ledger has it in its hidden form."""
    ledger_path: tuple[Hash, ...]
    manifest: DatasetManifest

    @property
    def claim(self) -> str:
        """What it proves, in words."""
        row = self.dropped
        title, detail = f" {row.title!r}" if row.title else "", f" ({row.detail})" if row.detail else ""
        return f"{self.id or row.id}{title} was dropped: {row.reason}{detail}"


Proof = DocumentProof | DropProof


def check_proof(proof: Proof | str | bytes, dataset: Ref, *, dropped: bool = False) -> Proof:
    """Check a proof, or its JSON, against a dataset's digest, and return it. This needs no store.

    Raises `IntegrityError` unless it shows that its document is in the dataset. With `dropped`, it must show that the
    document was dropped. A dropped duplicate doesn't pass, as its text is still in the dataset.
    """
    proof = check_paths(proof, unpack(dataset)[0])
    if isinstance(proof, DocumentProof):
        if dropped:
            raise IntegrityError(f"the proof shows that {proof.document.id} is in the dataset, not that it was dropped")
    elif remains := proof.dropped.what_remains:
        raise IntegrityError(f"the proof shows that {proof.claim}, but {remains}")
    elif not dropped:
        raise IntegrityError(f"the proof shows no document, but that {proof.claim}; --dropped checks for that")
    return proof


def check_paths(proof: Proof | str | bytes, dataset: str) -> Proof:
    """The proof, if its rows are in the dataset with this digest, whatever they say."""
    digest = parse_digest(dataset)
    if digest is None:
        raise InputError(f"a proof is checked against a full digest, sha256: and 64 hex digits, not {dataset[:100]!r}")
    proof, own = _parse(_as_utf8(proof.to_json() if isinstance(proof, Proof) else proof))
    refuse_chain_root(proof.manifest, digest)
    if own != digest:
        raise IntegrityError(f"the manifest in the proof is that of {own}, not of {digest}")
    if isinstance(proof, DocumentProof):
        _check_document(proof)
    else:
        _check_drop(proof)
    return proof


def refuse_chain_root(manifest: Manifest, digest: str) -> None:
    """A build prints the two one above the other, and the wrong one would look like a forgery."""
    if not isinstance(manifest, DatasetManifest):
        return
    # Computed, as a forger can write the trusted digest into the manifest's own `chain`.
    chain = chain_root(manifest.raw, manifest.text, manifest.tokenizer, manifest.tokens, manifest.ledger)
    if digest == PREFIX + chain:
        raise InputError(f"{chain} is a chain root: give the dataset's digest, from a source that you trust")


def _as_utf8(proof: object) -> bytes:
    if not isinstance(proof, str | bytes) or (isinstance(proof, str) and proof.endswith(".json")):
        raise InputError("give the proof itself, or the contents of its file, not a path")
    data = proof.encode(errors="surrogatepass") if isinstance(proof, str) else proof
    if not data.strip():
        raise InputError("the proof is empty, as `veritok prove` leaves it when it fails")
    if len(data) > MAX_JSON_BYTES:  # it is refused as it is
        return data
    try:
        return decode(data).encode()  # PowerShell's > saves it as UTF-16
    except UnicodeError:
        raise IntegrityError("the proof is not JSON: it isn't even text") from None


def _parse(data: bytes) -> tuple[Proof, str]:
    """A proof, and the digest of its manifest as that is written there."""
    document = parse_json(data, "the proof")
    check_format(document, "the proof")
    if isinstance(manifest := document.get("manifest"), dict):
        check_format(manifest, "the manifest in the proof")
    proof = (DropProof if document.get("kind") == "drop-proof" else DocumentProof).parse(data, "the proof")
    return proof, digest_of(canonical_json(manifest))


def _check_document(proof: DocumentProof) -> None:
    document, mask = proof.document, None if proof.assistant_masks is None else bytes(proof.assistant_masks)
    metadata, conversation = _values(document, ("metadata", "conversation"))
    if proof.format != (3 if mask is not None else 1 if metadata is None else 2):
        raise IntegrityError(f"the proof says that it has format {proof.format}, which doesn't go with its fields")
    text = text_leaf(proof.split, _values(document, TEXT_COLUMNS), metadata, conversation)
    _check_path(proof.manifest.text, proof.index, text, proof.text_path, "this document is in the dataset")
    tokens = token_leaf(text, struct.pack(f"<{len(proof.input_ids)}I", *proof.input_ids), mask)
    claim = "the document has these token ids" + " and this mask" * proof.manifest.has_masks
    _check_path(proof.manifest.tokens, proof.index, tokens, proof.tokens_path, claim)
    if document.conversation is not None and not is_text_of(document.conversation, document.text):
        raise IntegrityError("the text in the proof is not that of its conversation")


def is_text_of(stored: str, text: str) -> bool:
    """Whether a stranger's `conversation` is one, in its one spelling, and has this text."""
    with suppress(ValueError, TypeError, RecursionError):
        conversation = Conversation.parse(stored)
        is_listed = isinstance(conversation.messages, list) and all(
            type(each) is dict for each in conversation.messages
        )
        return is_listed and conversation.stored == stored and conversation.text == text
    return False


def _check_drop(proof: DropProof) -> None:
    (url,) = _values(proof.dropped, ("url",))
    if proof.format != (1 if url is None and proof.id is None else 3):
        raise IntegrityError(f"the proof says that it has format {proof.format}, which doesn't go with its fields")
    if proof.id is not None and proof.dropped.id not in ids.hidden_forms(proof.id):
        raise IntegrityError(f"the row in the proof is not that of {proof.id}")
    leaf = ledger_leaf(_values(proof.dropped, LEDGER_COLUMNS), url)
    _check_path(proof.manifest.ledger, proof.index, leaf, proof.ledger_path, "this row is in the ledger")


def _values(row: Record, columns: tuple[str, ...]) -> list[bytes | None]:
    return [None if (value := getattr(row, name)) is None else str(value).encode() for name in columns]


def _check_path(tree: Tree, index: int, leaf: bytes, path: tuple[str, ...], claim: str) -> None:
    if not merkle.includes(bytes.fromhex(tree.root), tree.size, index, leaf, map(bytes.fromhex, path)):
        raise IntegrityError(f"the proof doesn't show that {claim}: its path doesn't lead to the root")
