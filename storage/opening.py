"""A fetched folder: which files it holds, reading it as a store, and finding what a REF names in either.

File names are made here, never taken from a manifest, so none can lead outside the folder.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from veritok._util.urls import redact, scheme_of
from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError, NotFoundError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import AbsentError, Backend
from veritok.storage.backends.base import ReadOnlyBackend
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.digests import digest_of, parse_digest
from veritok.storage.manifests import (
    Category,
    CorpusShard,
    TokenShard,
    corpus_shards,
    ledger_shards,
    parse_manifest,
    token_shards,
)
from veritok.storage.pages import PAGE_ITEMS
from veritok.storage.records import MAX_JSON_BYTES
from veritok.storage.store import OBJECTS, Store, StoreLike, object_key

MANIFEST = "manifest.json"
CARD = "README.md"
LEDGER_FOLDER = "ledger"
HIDDEN = ".veritok-objects"
"""The folder of the small objects that checks and look-ups need, each named by its hash."""

SMALL_OBJECTS: frozenset[Category] = frozenset({"manifest", "index", "tokenizer"})
TOKENIZER_FILE = r"(tokenizer\.(json|model)|tokenizer_config\.json|vocab\.json|merges\.txt|LOADING\.txt)"
OWN_NAME = re.compile(
    rf"{re.escape(HIDDEN)}/[0-9a-f]{{64}}|manifest\.json|README\.md"
    rf"|(train|validation|{LEDGER_FOLDER})/part-[0-9]{{5,}}\.parquet|(tokenizer/)?{TOKENIZER_FILE}"
)
"""The files that some fetch could have written."""


def is_fetched(path: str | os.PathLike[str]) -> bool:
    """Whether `fetch` wrote this folder. Nothing in it is checked."""
    return os.path.isdir(Path(path, HIDDEN))


def is_fetched_store(store: Store) -> bool:
    """Whether it is one that `open_folder` gave."""
    return isinstance(store.backend, FetchedBackend)


def lacks_ledger(store: Store) -> bool:
    """Whether it is a folder that was fetched without the ledger. One with any of the ledger must have all of it."""
    return isinstance(store.backend, FetchedBackend) and not store.backend.has_ledger


def held_categories(artifact: Artifact) -> frozenset[Category]:
    """The objects of an artifact that its fetched folder holds. It never holds the raw files."""
    held: frozenset[Category] = SMALL_OBJECTS | {"text" if artifact.kind == "corpus" else "tokens"}
    return held if lacks_ledger(artifact.store) else held | {"ledger"}


def shard_files(artifact: Artifact, with_ledger: bool = False) -> dict[str, str]:
    """The digest of each of its own shards, and if asked of its ledger's, by file name."""
    shards: tuple[CorpusShard | TokenShard, ...] = ()
    if artifact.dataset:
        shards = token_shards(artifact.store, artifact.dataset)
    elif artifact.corpus:
        shards = corpus_shards(artifact.store, artifact.corpus)
    files, numbers = {}, Counter[str]()
    for shard in shards:
        files[f"{shard.split}/part-{numbers[shard.split]:05d}.parquet"] = shard.data
        numbers[shard.split] += 1
    if with_ledger and artifact.corpus:
        for number, part in enumerate(ledger_shards(artifact.store, artifact.corpus)):
            files[f"{LEDGER_FOLDER}/part-{number:05d}.parquet"] = part.data
    return files


def open_folder(path: str | os.PathLike[str]) -> tuple[Store, str]:
    """A read-only store over a fetched folder, and the digest of its `manifest.json`.

    The digest is only the folder's own claim: compare it with one that you trust. The store holds what
    `held_categories` names, and like any store checks each object as it is read.
    """
    folder = Path(path).expanduser().absolute()
    if not folder.exists():
        raise NotFoundError(f"there is no folder {folder}; to name something in a store, give a REF and the store")
    if not is_fetched(folder):
        raise InputError(f"{folder} is not a folder that `veritok fetch` wrote: it has no {HIDDEN} folder")
    try:
        data = FolderBackend(folder).read(MANIFEST, 0, MAX_JSON_BYTES + 1)
    except AbsentError:
        raise MissingObjectError(f"{folder / MANIFEST} is missing: fetch the folder again") from None
    digest = digest_of(data)
    hidden = Store(FetchedBackend(folder))
    if not hidden.has(digest):
        raise IntegrityError(f"{folder / MANIFEST} was changed after it was fetched: fetch the folder again")
    shards = shard_files(Artifact(hidden, digest, parse_manifest(data, digest, hidden)), not lacks_ledger(hidden))
    return Store(FetchedBackend(folder, shards)), digest


def locate(ref: str | os.PathLike[str], store: StoreLike = None, *, may_be_absent: bool = False) -> tuple[Store, str]:
    """The store and digest for a REF, or for the path of a fetched folder.

    A word that is both a ref and a folder means the ref, as the folder may be an old fetch of it. `store` may itself be
    a fetched folder, which must then hold the digest that `ref` gives. A full digest that the store lacks is taken for
    a slip, unless it `may_be_absent`: a check reports that as a finding, and a cache may still hold it.
    """
    text = os.fspath(ref)
    if scheme_of(text):
        raise InputError(f"{redact(text)} is a URL: give it as the store, with a name or digest as the REF")
    if not isinstance(ref, str) or "/" in text or os.sep in text or text in (".", ".."):
        return open_folder(ref)
    if isinstance(store, str | os.PathLike) and is_fetched(store):
        return _expected_in(store, text)
    opened = Store.open(store)
    try:
        return opened, (refs.resolve if may_be_absent else refs.find)(opened, text)
    except NotFoundError as error:
        if is_fetched(text):
            return open_folder(text)
        if os.path.isdir(text):
            raise NotFoundError(f"the folder {text} is not one that `veritok fetch` wrote, and {error}") from None
        raise


def locate_in_store(ref: str, store: StoreLike, needed: str, *, may_be_absent: bool = False) -> tuple[Store, str]:
    """As `locate`, for work that needs what no fetched folder holds."""
    source, digest = locate(ref, store, may_be_absent=may_be_absent)
    if is_fetched_store(source):
        raise InputError(f"{source} is a fetched folder, which has no {needed}: give {digest} and the store it is from")
    return source, digest


def _expected_in(folder: str | os.PathLike[str], ref: str) -> tuple[Store, str]:
    store, digest = open_folder(folder)
    if (expected := parse_digest(ref)) is None:
        raise InputError(f"{folder} is a fetched folder, which has no refs: give its path alone, or a full digest")
    if not store.has(expected):
        raise IntegrityError(f"{folder} holds {digest}, not {expected}")
    return store, expected


def _reopened(folder: str) -> Backend:
    return open_folder(folder)[0].backend


class FetchedBackend(ReadOnlyBackend):
    """Answers for the objects of a fetched folder by their keys, and for nothing else."""

    def __init__(self, folder: Path, shards: Mapping[str, str] = {}) -> None:
        self._folder = FolderBackend(folder)
        self._names = {object_key(digest): name for name, digest in shards.items()}
        self.url = self._folder.url
        self.has_ledger = any((folder / LEDGER_FOLDER).glob("part-*.parquet"))

    def __reduce__(self) -> tuple[Any, ...]:
        """It goes with every job of a check, so a worker makes a long table of names for itself."""
        if len(self._names) > PAGE_ITEMS:
            return _reopened, (self.url,)
        return object.__new__, (FetchedBackend,), vars(self)

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if not self.exists(key):
            raise AbsentError(key)
        yield from self._folder.stream(self._name_of(key), start, stop)

    def read_object(self, key: str, digest: str, limit: int) -> bytes:
        """An error names the file at fault."""
        try:
            return super().read_object(key, digest, limit)
        except (DamagedObjectError, MissingObjectError) as error:
            raise type(error)(f"{self._name_of(key)}: {error}", digest) from None

    def size(self, key: str) -> int | None:
        # Only a regular file: reading a pipe in its place would never end.
        is_file = key.startswith(OBJECTS) and (self._folder.root / self._name_of(key)).is_file()
        return self._folder.size(self._name_of(key)) if is_file else None

    def refusal(self) -> InputError:
        return InputError(f"{self.url} is a fetched folder, which can only be read")

    def _name_of(self, key: str) -> str:
        return self._names.get(key) or f"{HIDDEN}/{key.rpartition('/')[2]}"
