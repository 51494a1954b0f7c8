"""Writing a tokenizer, corpus or dataset as ordinary named files, and checking a folder of them."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from veritok import storage
from veritok._artifacts.card import dataset_card, is_reworded
from veritok._artifacts.folders import FolderCheck, FolderKind, compare_files, file_digest, staged_folder
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.engines.sentencepiece import LOADING_NOTE
from veritok._util.arguments import output_path
from veritok._util.files import write_file
from veritok.errors import InputError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import digest_of, expected_digest, hex_of
from veritok.storage.holdings import keeps_weights, require_text
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.opening import (
    CARD,
    HIDDEN,
    MANIFEST,
    OWN_NAME,
    SMALL_OBJECTS,
    FetchedBackend,
    is_fetched_store,
    lacks_ledger,
    locate,
    open_folder,
    shard_files,
)
from veritok.storage.records import MAX_JSON_BYTES
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import Store, StoreLike

_FETCHED = FolderKind("fetch", HIDDEN, written_last=MANIFEST, owns=OWN_NAME.fullmatch, is_marker=Path.is_dir)
_DOWNLOADS = 4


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


def fetch(
    ref: Ref, folder: str | os.PathLike[str], store: StoreLike = None, *, corpus: bool = False, ledger: bool = False
) -> Fetched:
    """Write the tokenizer, corpus or dataset that `ref` names into `folder`, or a checkpoint's stored files.

    The folder must be new, empty, or an earlier fetch, which is then replaced; its intact shards aren't downloaded
    again. No file appears until all have passed their checks.

    `corpus` takes a dataset's corpus, which has the text, in its place. `ledger` adds the ledger, in `ledger/`.
    """
    ref, store = unpack(ref, store)
    target = output_path(folder).resolve()
    source, digest = locate(ref, store)
    artifact = _chosen(Artifact.read(source, digest), corpus, ledger)
    if artifact.kind == "corpus":
        require_text(artifact)
    objects, derived, kind = _layout(artifact, ledger)
    with staged_folder(target, kind) as staging, ThreadPoolExecutor(_DOWNLOADS) as pool:
        if kind is _FETCHED:  # first, as it shows whose folder this is if the fetch is killed
            (staging / HIDDEN).mkdir()
        for name, data in derived.items():
            write_file(staging / name, [data])
        list(pool.map(lambda name: _place(source, objects[name], staging / name, target / name), objects))
    names = sorted([*objects, *derived])
    visible = tuple(name for name in names if not name.startswith(HIDDEN))
    size = sum((target / name).stat().st_size for name in names)
    return Fetched(artifact.kind, artifact.digest, target, visible, size)


def _chosen(artifact: Artifact, corpus: bool, ledger: bool) -> Artifact:
    if not (corpus or ledger):
        return artifact
    store = artifact.store
    manifest = artifact.require_corpus(f"{artifact.digest} is a tokenizer, which has no corpus and no ledger")
    lacking = "text" if corpus and artifact.dataset else "ledger" if ledger and lacks_ledger(store) else None
    if lacking and is_fetched_store(store):
        raise InputError(f"{store} is a fetched folder without the {lacking}: give {artifact.digest} and its store")
    return Artifact(store, artifact.dataset.corpus, manifest) if corpus and artifact.dataset else artifact


def _layout(artifact: Artifact, with_ledger: bool) -> tuple[dict[str, str], dict[str, bytes], FolderKind]:
    """The files that are objects, those that are computed, and the kind of folder. A model's holds only its files."""
    if not isinstance(artifact.manifest, CheckpointManifest):
        return _object_files(artifact, with_ledger), _derived_files(artifact), _FETCHED
    if not keeps_weights(artifact):
        raise InputError(
            f"{artifact.store} has only the hashes of this checkpoint's files. Get them from its trainer, and check "
            f"them with `veritok verify {artifact.digest} --files FOLDER`"
        )
    files = {name: file.digest for name, file in artifact.manifest.files.items()}
    kind = FolderKind("fetch", min(files), written_last=min(files), owns=lambda _: False, is_marker=lambda _: False)
    return files, {}, kind


def _place(store: Store, digest: str, path: Path, earlier: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not earlier.is_symlink() and file_digest(earlier) == digest:
        with suppress(OSError):  # not every file system has hard links
            path.hardlink_to(earlier)
            return
    write_file(path, store.stream(digest))


def _object_files(artifact: Artifact, with_ledger: bool) -> dict[str, str]:
    """The files that are objects of the store: the digest of each, by name."""
    small = {f"{HIDDEN}/{hex_of(one.digest)}": one.digest for one in artifact.objects(*SMALL_OBJECTS)}
    return small | shard_files(artifact, with_ledger) | {MANIFEST: artifact.digest}


def _derived_files(artifact: Artifact) -> dict[str, bytes]:
    """The files that are computed from objects. They depend on nothing else, so a check computes them again."""
    return _tokenizer_files_of(artifact) | ({CARD: _card(artifact)} if artifact.corpus else {})


def _tokenizer_files_of(artifact: Artifact) -> dict[str, bytes]:
    if artifact.kind == "corpus":
        return {}
    bundle = TokenizerBundle.load(artifact.store, artifact.digest)
    return tokenizer_files(bundle) if artifact.dataset else bundle.files()


def check_folder(path: str | os.PathLike[str], expect: str | None = None) -> FolderCheck:
    """Hash every file against the digest `expect`, or without one, against the folder's own manifest.

    Raises `IntegrityError` if the folder holds another artifact, or if a hidden object that says which files there
    should be is itself damaged or missing. Roots are not recomputed here.
    """
    folder = Path(path).expanduser().absolute()
    hidden = Store(FetchedBackend(folder))
    artifact = Artifact.read(hidden, _digest_to_check(folder, hidden, expect))
    artifact = replace(artifact, store=Store(FetchedBackend(folder, shard_files(artifact))))
    obstacle, card = None, _read_card(folder / CARD)
    try:
        derived = _derived_files(artifact)
    except IntegrityError:  # a shard that the card's figures come from; any other fault is raised again here
        derived = _tokenizer_files_of(artifact) | {CARD: card}
        obstacle = f"{CARD} couldn't be checked, as its figures come from a shard that can't be read"
    wanted = _object_files(artifact, not lacks_ledger(hidden))
    wanted |= {name: digest_of(data) for name, data in derived.items()}
    if CARD in derived and card != derived[CARD]:
        if card == _card(artifact, first_release=True):
            wanted[CARD] = digest_of(card)
        elif is_reworded(card, derived[CARD]):
            wanted[CARD] = digest_of(card)
            obstacle = f"the prose of {CARD} couldn't be checked, as another release worded it: fetch the folder again"
    for name in derived:
        if name.endswith(LOADING_NOTE) and not os.path.lexists(folder / name):  # 0.1.0 wrote none
            del wanted[name]
    return replace(compare_files(folder, wanted), obstacle=obstacle)


def _read_card(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_JSON_BYTES else b""


def _digest_to_check(folder: Path, hidden: Store, expect: str | None) -> str:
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


def tokenizer_files(bundle: TokenizerBundle) -> dict[str, bytes]:
    """The files of a dataset's `tokenizer/` folder."""
    return {f"tokenizer/{name}": data for name, data in bundle.files().items()}


def _card(artifact: Artifact, *, first_release: bool = False) -> bytes:
    dataset, corpus = artifact.dataset, artifact.corpus
    assert corpus
    tokens = storage.tables.tokens_by_source(artifact.store, dataset, corpus) if dataset and not first_release else None
    return dataset_card(artifact.digest, dataset or corpus, corpus, tokens, first_release=first_release)
