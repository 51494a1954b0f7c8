"""Writing a tokenizer, corpus or dataset as ordinary named files, and checking a folder of them."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from veritok import storage
from veritok._artifacts.card import dataset_card, is_reworded
from veritok._artifacts.opening import (
    CARD,
    HIDDEN,
    MANIFEST,
    SMALL_PARTS,
    FetchedStore,
    is_own_name,
    locate,
    open_folder,
    shard_files,
)
from veritok._artifacts.staging import FolderKind, file_names, is_litter, staged_folder
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.engines.sentencepiece import LOADING_NOTE
from veritok._util.arguments import output_path
from veritok._util.files import write_file
from veritok.errors import InputError, IntegrityError
from veritok.storage.checkpoints import CheckpointManifest, read_artifact
from veritok.storage.digests import PREFIX, digest_of, expected_digest, hex_of
from veritok.storage.graph import reachable
from veritok.storage.manifests import CorpusManifest, DatasetManifest, TokenizerManifest, read_manifest
from veritok.storage.records import MAX_JSON_BYTES
from veritok.storage.store import Store, StoreLike
from veritok.storage.weights import keeps_weights

_FETCHED = FolderKind("fetch", HIDDEN, written_last=MANIFEST, owns=is_own_name, is_marker=Path.is_dir)
_DOWNLOADS = 4
# What a clone or a download from the hub adds. A glob such as **/*.parquet would find rows that hid there.
HUB_FILE = re.compile(r"\.gitattributes|(\.git|\.cache/huggingface)/.+(?<!\.parquet)")


@dataclass(frozen=True)
class Fetched:
    """What `fetch` wrote."""

    kind: str
    digest: str
    folder: Path
    files: tuple[str, ...]
    """Relative to the folder, without the hidden ones."""
    size: int
    """Of all files, in bytes."""


def fetch(ref: str, folder: str | os.PathLike[str], store: StoreLike = None) -> Fetched:
    """Write the tokenizer, corpus or dataset that `ref` names into `folder`, or a checkpoint's stored files.

    The folder must be new, empty, or an earlier fetch, which is then replaced; its intact shards aren't downloaded
    again. No file appears until all have passed their checks.
    """
    target = output_path(folder).resolve()
    source, digest = locate(ref, store)
    manifest = read_artifact(source, digest)
    if isinstance(manifest, CheckpointManifest):
        return _fetch_checkpoint(source, digest, manifest, target)
    objects, derived = object_files(source, digest), derived_files(source, digest)
    with staged_folder(target, _FETCHED) as staging, ThreadPoolExecutor(_DOWNLOADS) as pool:
        (staging / HIDDEN).mkdir()
        for name, data in derived.items():
            write_file(staging / name, [data])
        list(pool.map(lambda name: _place(source, objects[name], staging / name, target / name), objects))
    names = sorted([*objects, *derived])
    visible = tuple(name for name in names if not name.startswith(HIDDEN))
    return Fetched(manifest.kind, digest, target, visible, sum((target / name).stat().st_size for name in names))


def _fetch_checkpoint(store: Store, digest: str, manifest: CheckpointManifest, target: Path) -> Fetched:
    files = manifest.files
    if not keeps_weights(store, digest, manifest):
        raise InputError(
            f"{store} has only the hashes of this checkpoint's files. Get them from its trainer, and check them with "
            f"`veritok verify {digest} --files FOLDER`"
        )
    kind = FolderKind("fetch", min(files), written_last=min(files), owns=lambda _: False, is_marker=lambda _: False)
    with staged_folder(target, kind) as staging, ThreadPoolExecutor(_DOWNLOADS) as pool:
        list(pool.map(lambda name: write_file(staging / name, store.stream(files[name].digest)), files))
    return Fetched(manifest.kind, digest, target, tuple(files), manifest.size)


def _place(store: Store, digest: str, path: Path, earlier: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    if not earlier.is_symlink() and file_digest(earlier) == digest:
        with suppress(OSError):  # not every file system has hard links
            path.hardlink_to(earlier)
            return
    write_file(path, store.stream(digest))


def object_files(store: Store, digest: str) -> dict[str, str]:
    """The files that are objects of the store: the digest of each, by name."""
    small = {
        f"{HIDDEN}/{hex_of(link.digest)}": link.digest for link in reachable(store, digest) if link.part in SMALL_PARTS
    }
    return small | shard_files(store, read_manifest(store, digest)) | {MANIFEST: digest}


def derived_files(store: Store, digest: str) -> dict[str, bytes]:
    """The files that are computed from objects. They depend on nothing else, so a check computes them again."""
    match read_manifest(store, digest):
        case TokenizerManifest():
            return TokenizerBundle.load(store, digest).files()
        case CorpusManifest():
            return {CARD: _card(store, digest)}
        case DatasetManifest():
            return tokenizer_files(TokenizerBundle.load(store, digest)) | {CARD: _card(store, digest)}


@dataclass(frozen=True)
class FolderCheck:
    """Files are named relative to the folder."""

    changed: tuple[str, ...]
    missing: tuple[str, ...]
    extra: tuple[str, ...]
    unchecked: tuple[str, ...]
    """Notes on what was passed over."""
    obstacle: str | None = None
    """Why some of the artifact's own files couldn't be checked."""

    @property
    def ok(self) -> bool:
        return not (self.changed or self.missing or self.extra)


def check_folder(path: str | os.PathLike[str], expect: str | None = None) -> FolderCheck:
    """Hash every file against the digest `expect`, or without one, against the folder's own manifest.

    Raises `IntegrityError` if the folder holds another artifact, or if a hidden object that says which files there
    should be is itself damaged or missing. Roots are not recomputed here.
    """
    folder = Path(path).expanduser().absolute()
    hidden = FetchedStore(folder, {})
    digest = _digest_to_check(folder, hidden, expect)
    obstacle, card = None, _read_card(folder / CARD)
    try:
        derived = derived_files(FetchedStore(folder, shard_files(hidden, read_manifest(hidden, digest))), digest)
    except IntegrityError:  # a shard that the card's figures come from; any other fault is raised again here
        derived = tokenizer_files(TokenizerBundle.load(hidden, digest)) | {CARD: card}
        obstacle = f"{CARD} couldn't be checked, as its figures come from a shard that can't be read"
    wanted = object_files(hidden, digest) | {name: digest_of(data) for name, data in derived.items()}
    if CARD in derived and card != derived[CARD]:
        if card == _card(hidden, digest, first_release=True):
            wanted[CARD] = digest_of(card)
        elif is_reworded(card, derived[CARD]):
            wanted[CARD] = digest_of(card)
            obstacle = f"the prose of {CARD} couldn't be checked, as another release worded it: fetch the folder again"
    for name in derived:
        if name.endswith(LOADING_NOTE) and not os.path.lexists(folder / name):  # 0.1.0 wrote none
            del wanted[name]
    return replace(compare_files(folder, wanted), obstacle=obstacle)


def compare_files(folder: Path, wanted: dict[str, str]) -> FolderCheck:
    """Compare all that a folder holds with the digests that its files should have."""
    present = set(file_names(folder))
    extra = present - wanted.keys()
    litter = {name for name in extra if is_litter(folder / name)}
    of_hub = {name for name in extra if HUB_FILE.fullmatch(name)}
    return FolderCheck(
        changed=tuple(sorted(name for name in wanted.keys() & present if file_digest(folder / name) != wanted[name])),
        missing=tuple(sorted(wanted.keys() - present)),
        extra=tuple(sorted(extra - litter - of_hub)),
        unchecked=(
            *(f"{name}, a file manager's own file, which is no part of the artifact" for name in sorted(litter)),
            *(
                f"{name}, which git or the model hub added, and is no part of the artifact"
                for name in sorted({name.partition("/")[0] for name in of_hub})
            ),
        ),
    )


def _read_card(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_JSON_BYTES else b""


def _digest_to_check(folder: Path, hidden: FetchedStore, expect: str | None) -> str:
    expected = None if expect is None else expected_digest(expect)
    try:
        digest = open_folder(folder)[1]
    except IntegrityError:
        if expected and hidden.has(expected):  # so a damaged manifest.json is named like any other file
            return expected
        raise
    if expected and digest != expected:
        raise IntegrityError(f"{folder} holds {digest}, not {expected}")
    return digest


def file_digest(path: Path) -> str | None:
    """None for anything but a regular file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return PREFIX + hashlib.file_digest(file, "sha256").hexdigest()


def tokenizer_files(bundle: TokenizerBundle) -> dict[str, bytes]:
    """The files of a dataset's `tokenizer/` folder."""
    return {f"tokenizer/{name}": data for name, data in bundle.files().items()}


def _card(store: Store, digest: str, *, first_release: bool = False) -> bytes:
    manifest = read_manifest(store, digest)
    assert not isinstance(manifest, TokenizerManifest)
    corpus = manifest if isinstance(manifest, CorpusManifest) else store.get_record(manifest.corpus, CorpusManifest)
    if first_release or isinstance(manifest, CorpusManifest):
        return dataset_card(digest, manifest, corpus, first_release=first_release)
    return dataset_card(digest, manifest, corpus, storage.tables.tokens_by_source(store, manifest, corpus))
