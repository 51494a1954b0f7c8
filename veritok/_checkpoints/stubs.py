"""Folders that say which checkpoint they are, so that a run can resume from one, or name it as its parent.

A folder can't hold its own digest. It holds a *stub* instead: its manifest, less the stub's own line among the files.
"""

import json
from pathlib import Path

from veritok._artifacts.folders import compare_files
from veritok._checkpoints.replay import Checkpoint
from veritok._checkpoints.sealing import checked_manifest, files_to_seal, put_checkpoint
from veritok._checkpoints.weights import hash_files
from veritok._reader.sequences import parse_record
from veritok._util.files import read_file, staged_file, writing
from veritok._util.text import first_few
from veritok.errors import InputError
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CheckpointManifest, SealedFile
from veritok.storage.opening import CARD
from veritok.storage.records import MAX_JSON_BYTES, parse_json
from veritok.storage.store import Store

STUB = "veritok-checkpoint.json"
NO_FILES = {"-": SealedFile(digest=digest_of(b""), size=0)}
"""What stands in for a draft's files, since a manifest must have one."""

_WEIGHTS = (".safetensors", ".bin", ".pt", ".index.json")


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
        paths = files_to_seal(folder, store)
        paths.pop(CARD, None)  # a model card quotes the digest, and may be left from an earlier seal of this folder
        draft = checked_manifest(dict(draft) | {"files": hash_files(paths)})
        data = json.dumps(draft.model_dump(mode="json"), indent=1).encode()
        with staged_file(part, [data]):
            checkpoint = put_checkpoint(store, _with_stub(draft, data), paths | {STUB: part}, name, store_files)
            part.replace(stub)
    return checkpoint


def read_stub(folder: Path) -> CheckpointManifest:
    """The manifest that a folder says it has. Nothing is checked."""
    if not (path := folder / STUB).is_file():
        raise InputError(
            f"{folder} was not sealed by `veritok.Trainer` or `veritok.Loader`, so nothing says what it has read: "
            "go on from a folder that was, or load its weights alone and start a new run"
        )
    data = read_file(path, MAX_JSON_BYTES)
    fields = parse_json(data, str(path))
    return _with_stub(parse_record(CheckpointManifest, fields, str(path), "the file is not as it was sealed"), data)


def find_sealed(folder: Path, store: Store) -> CheckpointManifest:
    """The checkpoint whose weights a folder has. An optimizer's state may be gone, or a card added."""
    manifest = read_stub(folder)
    if not store.has(manifest.digest()):
        raise InputError(f'{folder} was not sealed into {store}: give the store that has it, as seal={{"store": …}}')
    check = compare_files(folder, {name: file.digest for name, file in manifest.files.items()})
    if other := [*check.changed, *(name for name in check.extra if "/" not in name and name.endswith(_WEIGHTS))]:
        raise InputError(
            f"in {folder}, {first_few(other, ', ')} came or changed after it was sealed: go on from a folder that is "
            'as it was. A new run can also name its parent, as seal={"parent": NAME}'
        )
    return manifest


def _with_stub(draft: CheckpointManifest, stub: bytes) -> CheckpointManifest:
    return draft.model_copy(update={"files": draft.files | {STUB: SealedFile(digest=digest_of(stub), size=len(stub))}})
