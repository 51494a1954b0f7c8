"""Making a checkpoint: binding a model's files to the receipts of what it read."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from veritok._checkpoints.continuity import check_tokenizer, note_sealed, with_rereads
from veritok._checkpoints.receipt import Receipt
from veritok._checkpoints.replay import Checkpoint, Replayer
from veritok._checkpoints.weights import hash_files, weight_files
from veritok._reader.sequences import parse_record
from veritok._util.urls import scheme_of
from veritok.errors import InputError, IntegrityError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.backends.base import BLOCK_BYTES
from veritok.storage.digests import short
from veritok.storage.holdings import mark_weights
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import CheckpointManifest, SealedFile, read_manifest
from veritok.storage.manifests.receipts import ReceiptRecord, checkpoint_format
from veritok.storage.records import canonical_json
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import Store, StoreLike

log = logging.getLogger(__name__)

_GAPS_SHOWN = 3


def seal(
    path: str | os.PathLike[str],
    receipts: Iterable[Any] | Receipt,
    *,
    name: str | None = None,
    parent: Ref | None = None,
    store: StoreLike = None,
    notes: Mapping[str, Any] | None = None,
    store_files: bool = False,
    reread: bool = False,
    new_tokenizer: bool = False,
) -> Checkpoint:
    """Bind a model's files to what it read. Call it on one rank, once all have saved. `audit` checks the receipts.

    Args:
        path: The folder of the weights, or a single file.
        receipts: The `Receipt.record()` of each rank, for each epoch and dataset since the parent, in their order.
        name: The ref to move. By default, one made from the digest.
        parent: The checkpoint that training went on from, or a REF for it.
        store: A folder or an s3:// URL that holds the datasets and the parent.
        notes: Anything that JSON can hold, such as the step and the loss. Nothing checks it.
        store_files: Also put the files into the store, from where `fetch` gets them.
        reread: Sequences were read a second time, as by a loader that started again: count them twice. Without it,
            receipts that overlap each other or an ancestor's are refused.
        new_tokenizer: The change of tokenizer, from the parent or between the receipts, is meant.
    """
    if parent is not None:
        parent, store = unpack(parent, store)
    opened = Store.open(store)
    fields, paths = checked_fields(opened, receipts, name, parent, notes, reread), files_to_seal(path, opened)
    manifest = draft_checkpoint(opened, fields | {"files": hash_files(paths)}, reread, new_tokenizer)
    return put_checkpoint(opened, manifest, paths, name, store_files)


def files_to_seal(path: str | os.PathLike[str], store: Store) -> dict[str, Path]:
    """The files at `path`, by name."""
    paths = weight_files(path)
    if not scheme_of(store.backend.url) and Path(store.backend.url).is_relative_to(os.path.abspath(path)):
        raise InputError(f"{path} holds the store {store}: give a folder that has only the checkpoint's files")
    return paths


def checked_fields(
    store: Store,
    receipts: Any,
    name: str | None,
    parent: Ref | None,
    notes: Mapping[str, Any] | None,
    reread: bool,
) -> dict[str, Any]:
    """All of a manifest but its files, so that a wrong argument is found before those are hashed."""
    if name is not None:
        _keep_other_kinds(store, refs.head(store, name))
    records = tuple(_in_order(_records(receipts), reread))
    fields = {"receipts": records, "notes": plain_notes(notes or {})}
    return fields | {"format": checkpoint_format(records), "parent": _parent(store, parent)}


def draft_checkpoint(store: Store, fields: dict[str, Any], reread: bool, new_tokenizer: bool) -> CheckpointManifest:
    """A manifest that may be sealed. Nothing is written."""
    draft = checked_manifest(fields)
    _check_datasets(store, draft)
    with closing(Replayer(Artifact(store, "the new checkpoint", draft))) as replayer:
        if not new_tokenizer:
            check_tokenizer(replayer.training)
        return with_rereads(replayer, is_meant=reread)


def put_checkpoint(
    store: Store, manifest: CheckpointManifest, paths: dict[str, Path], name: str | None, store_files: bool
) -> Checkpoint:
    """Store a manifest, and move its name."""
    with shared_lease(store, f"seal of {name or 'a checkpoint'}") as lease:
        _check_datasets(store, manifest)  # again, as `gc` could have run since the draft
        if store_files:
            for file, sealed in manifest.files.items():
                _put(store, paths[file], sealed)
        digest = store.put_record(manifest)
        if store_files:
            mark_weights(store, digest)
        name = name or f"checkpoint-{short(digest)}"
        with closing(Replayer(Artifact.read(store, digest))) as replayer:
            gaps = replayer.gaps()
        lease.confirm()
        refs.set_ref(store, name, digest, partial(_keep_other_kinds, store))
    note_sealed(digest, manifest)
    for gap in gaps[:_GAPS_SHOWN]:
        log.warning("%s was sealed, but it won't pass an audit: %s", name, gap)
    return Checkpoint(digest, name, manifest, store)


def _records(given: Any) -> Iterator[ReceiptRecord]:
    """Ranks that each gather a list of records give a list of lists."""
    expected = "seal takes the records that `Receipt.record` gives"
    if isinstance(given, Receipt):
        given = given.record()
    if isinstance(given, Mapping) and given.get("kind") == "reading":
        raise InputError(f"{expected}. This one is from `provenance`, which has no hash of what was read")
    if isinstance(given, Mapping):
        yield parse_record(ReceiptRecord, given, "a receipt", expected)
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
        for item in given:
            yield from _records(item)
    else:
        raise InputError(f"{expected}, not {given!r:.100}")


def _in_order(receipts: Iterable[ReceiptRecord], reread: bool) -> Iterator[ReceiptRecord]:
    """The order in which the ranks of one run reported makes no difference to the digest.

    A share's own receipts follow their positions, unless it went back: then only the caller knows their order.
    """
    for _, run in groupby(receipts, ReceiptRecord.division_key):
        yield from sorted(run, key=lambda receipt: (receipt.share, 0 if reread else receipt.start))


def plain_notes(notes: Mapping[str, Any]) -> dict[str, Any]:
    """Notes as a manifest holds them. Tensors and NumPy's numbers become Python's."""
    try:
        plain: dict[str, Any] = json.loads(json.dumps(dict(notes), default=lambda value: value.tolist()))
        canonical_json(plain)
    except (AttributeError, TypeError, ValueError, RecursionError, IntegrityError) as error:
        raise InputError(
            f"the notes must be a dictionary of what JSON can hold; give the rest as text: {error}"
        ) from None
    return plain


def _parent(store: Store, parent: Ref | None) -> str | None:
    if parent is None:
        return None
    if not isinstance(parent := unpack(parent)[0], str):
        raise InputError(f"the parent is what `seal` returned for it, or its name or digest, not {parent!r:.100}")
    digest = refs.find(store, parent)
    if (kind := read_manifest(store, digest).kind) != "checkpoint":
        raise InputError(f"the parent {parent} is a {kind}: give the checkpoint that training went on from, or none")
    return digest


def checked_manifest(fields: dict[str, Any]) -> CheckpointManifest:
    """It is read back as a stranger would read it, so that nothing is sealed that can't be opened."""
    try:
        return CheckpointManifest.parse(CheckpointManifest(**fields).canonical(), "the checkpoint")
    except ValidationError as error:
        raise InputError(f"can't seal: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    except (IntegrityError, ValueError) as error:
        raise InputError(f"can't seal: {error}") from None


def _check_datasets(store: Store, manifest: CheckpointManifest) -> None:
    for digest in dict.fromkeys(receipt.dataset for receipt in manifest.receipts):
        if not store.has(digest):
            raise InputError(
                f"{store} doesn't hold the dataset that a receipt names, so nobody could check it there. "
                f"Copy it first: veritok copy {digest} {store} --store ITS_STORE"
            )


def _put(store: Store, path: Path, sealed: SealedFile) -> None:
    if store.size(sealed.digest) != sealed.size:
        with path.open("rb") as file:
            store.put_stream(sealed.digest, iter(partial(file.read, BLOCK_BYTES), b""))


def _keep_other_kinds(store: Store, last: refs.RefEntry | None) -> None:
    if not (last and last.target and store.has(last.target)):
        return
    if (kind := read_manifest(store, last.target).kind) != "checkpoint":
        raise InputError(f"{last.name} names a {kind}: give the checkpoint another name")
