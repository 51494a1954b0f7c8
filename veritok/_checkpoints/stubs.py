"""Folders that say which checkpoint they are, so that a run can resume from one, or name it as its parent.

A folder can't hold its own digest. It holds a *stub* instead: its manifest without the list of files. Hashing the
files completes that, and the store has the result only if they are the very files that were sealed.
"""

import json
from pathlib import Path

from veritok._checkpoints.replay import Checkpoint
from veritok._checkpoints.sealing import checked_manifest, files_to_seal, put_checkpoint
from veritok._checkpoints.weights import hash_files, weight_files
from veritok._reader.sequences import parse_record
from veritok._util.files import read_file, staged_file, writing
from veritok.errors import InputError
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CheckpointManifest, SealedFile
from veritok.storage.opening import CARD
from veritok.storage.records import MAX_JSON_BYTES, parse_json
from veritok.storage.store import Store

STUB = "veritok-receipts.json"
NO_FILES = {"-": SealedFile(digest=digest_of(b""), size=0)}
"""What stands in for the files, since a manifest must have one."""


def seal_with_stub(
    folder: Path, draft: CheckpointManifest, store: Store, name: str | None, store_files: bool
) -> Checkpoint:
    """The stub gets its name last, so a folder that has one was sealed, whenever the process was killed."""
    stub, part = folder / STUB, folder / f"{STUB}.part"
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}: save the model there before you seal it")
    with writing(stub):
        for stale in stub, part:
            stale.unlink(missing_ok=True)
        paths = files_to_seal(folder, store) | {STUB: part}
        with staged_file(part, [json.dumps(draft.model_dump(mode="json", exclude={"files"}), indent=1).encode()]):
            manifest = checked_manifest(dict(draft) | {"files": hash_files(paths)})
            checkpoint = put_checkpoint(store, manifest, paths, name, store_files)
            part.replace(stub)
    return checkpoint


def read_stub(folder: Path) -> CheckpointManifest:
    """A sealed folder's manifest, but for its files. Nothing is checked."""
    if not (path := folder / STUB).is_file():
        raise InputError(
            f"{folder} was not sealed by `veritok.Trainer` or `veritok.Loader`, so nothing says what it has read: "
            "go on from a folder that was, or load its weights alone and start a new run"
        )
    fields = parse_json(read_file(path, MAX_JSON_BYTES), str(path))
    files = {name: file.model_dump() for name, file in NO_FILES.items()}
    return parse_record(CheckpointManifest, fields | {"files": files}, str(path), "the file is not as it was sealed")


def find_sealed(folder: Path, store: Store) -> str:
    """The digest of the checkpoint that a folder is. A model card may have been added since."""
    stub, files = read_stub(folder), hash_files(weight_files(folder))
    for sealed in files, {name: file for name, file in files.items() if name != CARD}:
        if store.has(digest := stub.model_copy(update={"files": sealed}).digest()):
            return digest
    raise InputError(
        f"{folder} is no checkpoint in {store}: it was sealed into another store, or a file in it has changed, come or "
        'gone since. Give seal={"store": …}, or see which file with `veritok verify NAME --files FOLDER`. '
        'A new run can also name its parent, as seal={"parent": NAME}'
    )
