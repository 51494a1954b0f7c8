"""A fetched folder: which files it holds, reading it as a store, and finding what a REF names in either.

File names are made here, never taken from a manifest, so none can lead outside the folder.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from veritok._util.urls import redact, scheme_of
from veritok.errors import InputError, IntegrityError, MissingObjectError, NotFoundError
from veritok.storage import refs
from veritok.storage.backends import AbsentError, Backend, Listed
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.digests import digest_of, parse_digest
from veritok.storage.graph import Part
from veritok.storage.manifests import (
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    Manifest,
    TokenShard,
    corpus_shards,
    parse_manifest,
    token_shards,
)
from veritok.storage.records import MAX_JSON_BYTES
from veritok.storage.store import MAX_OBJECT_BYTES, OBJECTS, Store, StoreLike, object_key

MANIFEST = "manifest.json"
CARD = "README.md"
HIDDEN = ".veritok-objects"
"""The folder of the small objects that checks and look-ups need, each named by its hash."""

SMALL_PARTS: frozenset[Part] = frozenset({"manifest", "index", "tokenizer"})
TOKENIZER_FILE = r"(tokenizer\.(json|model)|tokenizer_config\.json|vocab\.json|merges\.txt|LOADING\.txt)"
_OWN_NAME = re.compile(
    rf"{re.escape(HIDDEN)}/[0-9a-f]{{64}}|manifest\.json|README\.md|(train|validation)/part-[0-9]{{5,}}\.parquet"
    rf"|(tokenizer/)?{TOKENIZER_FILE}"
)


def is_fetched(path: str | os.PathLike[str]) -> bool:
    """Whether `fetch` wrote this folder. Nothing in it is checked."""
    return os.path.isdir(Path(path, HIDDEN))


def is_own_name(name: str) -> bool:
    """Whether some fetch could have written a file of this name."""
    return _OWN_NAME.fullmatch(name) is not None


def held_parts(manifest: Manifest) -> frozenset[Part]:
    """The parts of an artifact that its fetched folder holds. It never holds the raw files or the ledger's rows."""
    return SMALL_PARTS | {"text" if isinstance(manifest, CorpusManifest) else "tokens"}


def shard_files(store: Store, manifest: Manifest) -> dict[str, str]:
    """The digest of each shard, by file name."""
    shards: tuple[CorpusShard | TokenShard, ...] = ()
    if isinstance(manifest, DatasetManifest):
        shards = token_shards(store, manifest)
    elif isinstance(manifest, CorpusManifest):
        shards = corpus_shards(store, manifest)
    files, numbers = {}, Counter[str]()
    for shard in shards:
        files[f"{shard.split}/part-{numbers[shard.split]:05d}.parquet"] = shard.data
        numbers[shard.split] += 1
    return files


def open_folder(path: str | os.PathLike[str]) -> tuple[Store, str]:
    """A read-only store over a fetched folder, and the digest of its `manifest.json`.

    The digest is only the folder's own claim: compare it with one that you trust. The store holds the parts that
    `held_parts` names, and like any store checks each object as it is read.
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
    hidden = FetchedStore(folder, {})
    if not hidden.has(digest):
        raise IntegrityError(f"{folder / MANIFEST} was changed after it was fetched: fetch the folder again")
    return FetchedStore(folder, shard_files(hidden, parse_manifest(data, digest))), digest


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
    if isinstance(source, FetchedStore):
        raise InputError(f"{source} is a fetched folder, which has no {needed}: give {digest} and the store it is from")
    return source, digest


def _expected_in(folder: str | os.PathLike[str], ref: str) -> tuple[Store, str]:
    store, digest = open_folder(folder)
    if (expected := parse_digest(ref)) is None:
        raise InputError(f"{folder} is a fetched folder, which has no refs: give its path alone, or a full digest")
    if not store.has(expected):
        raise IntegrityError(f"{folder} holds {digest}, not {expected}")
    return store, expected


class FetchedStore(Store):
    """A fetched folder as a read-only store, whose errors name the file at fault."""

    def __init__(self, folder: Path, shards: dict[str, str]) -> None:
        self._folder, self._shards = folder, shards
        self._files = _FetchedBackend(folder, shards)
        super().__init__(self._files)

    def __reduce__(self) -> tuple[Any, ...]:
        return FetchedStore, (self._folder, self._shards)

    def get(self, digest: str, limit: int = MAX_OBJECT_BYTES) -> bytes:
        try:
            return super().get(digest, limit)
        except IntegrityError as error:
            raise type(error)(f"{self._files.name_of(object_key(digest))}: {error}") from None


class _FetchedBackend(Backend):
    """Answers for objects by their keys, and for nothing else."""

    def __init__(self, folder: Path, shards: dict[str, str]) -> None:
        self._folder = FolderBackend(folder)
        self._names = {object_key(digest): name for name, digest in shards.items()}
        self.url = self._folder.url

    def name_of(self, key: str) -> str:
        return self._names.get(key) or f"{HIDDEN}/{key.rpartition('/')[2]}"

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if not self.exists(key):
            raise AbsentError(key)
        yield from self._folder.stream(self.name_of(key), start, stop)

    def size(self, key: str) -> int | None:
        # Only a regular file: reading a pipe in its place would never end.
        is_file = key.startswith(OBJECTS) and (self._folder.root / self.name_of(key)).is_file()
        return self._folder.size(self.name_of(key)) if is_file else None

    def list(self, folder: str) -> Iterator[Listed]:
        return iter(())

    def write(self, key: str, blocks: Iterable[bytes]) -> NoReturn:
        self._refuse()

    def create(self, key: str, data: bytes) -> NoReturn:
        self._refuse()

    def delete(self, key: str) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise InputError(f"{self.url} is a fetched folder, which can only be read")
