"""Raw files that a copy leaves out, taken from elsewhere. Only its size and its hash say which file is which."""

import hashlib
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from veritok._util.text import plural
from veritok.errors import ForbiddenError, InputError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import AbsentError, Backend, Listed
from veritok.storage.backends.base import BLOCK_BYTES, ReadOnlyBackend
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.digests import PREFIX
from veritok.storage.holdings import lacking_parts
from veritok.storage.manifests import CorpusManifest, RawFile, SourceFile
from veritok.storage.packs import find_packed, object_of
from veritok.storage.raw import RawReader
from veritok.storage.shared_table import SharedTable
from veritok.storage.store import Store, object_key

_SHOWN = 5


class _Piece(NamedTuple):
    """Some bytes under one of the lender's keys."""

    key: str
    start: int
    size: int


class _LentBackend(ReadOnlyBackend):
    """Holds objects that are made of a lender's files: of one, or for a pack, of several."""

    def __init__(self, lender: Backend, loans: Mapping[str, list[_Piece]]) -> None:
        self.url, self._lender, self._loans = lender.url, lender, loans

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if key not in self._loans:
            raise AbsentError(key)
        stop = sys.maxsize if stop is None else stop
        for name, first, size in self._loans[key]:
            if max(start, 0) < min(stop, size):
                yield from self._lender.stream(name, first + max(start, 0), first + min(stop, size))
            start, stop = start - size, stop - size

    def size(self, key: str) -> int | None:
        return sum(size for _, _, size in self._loans[key]) if key in self._loans else None

    def list(self, folder: str) -> Iterator[Listed]:
        return (Listed(key, self.size(key) or 0, 0) for key in self._loans if key.startswith(f"{folder}/"))


def with_raw_files(
    published: Store, corpus: CorpusManifest, place: str | os.PathLike[str], loans: SharedTable
) -> tuple[Store, dict[str, str]]:
    """The published store, in which those raw files appear that it lacks and that a store or a folder has.

    Each is hashed whole now, so that a bad file of the auditor's is never held against the builder. Where they are is
    put into `loans`. The files that are in neither come second, each with what messages call it.
    """
    if os.path.isfile(os.path.expanduser(place)):
        raise InputError(f"--raw takes a store or a folder, and {os.fspath(place)} is a file: give its folder")
    lender = Store.open(place)
    folder = lender.backend.root if isinstance(lender.backend, FolderBackend) else None
    if folder and not folder.is_dir():
        raise InputError(f"--raw takes a store or a folder, and there is none at {folder}")
    lacking = {digest: files for digest, files in _contents(corpus).items() if not _has(published, digest)}
    found = _whole_objects(lender, lacking)
    wanted = {file.digest: file for digest in lacking.keys() - found for file in lacking[digest]}
    found |= _in_other_packs(lender, wanted)
    found |= _whole_objects(lender, wanted.keys() - found - lacking.keys())
    if folder:
        found |= _search(folder, [file for file in wanted.values() if file.digest not in found])
    for digest, files in lacking.items():
        parts = [digest] if digest in found else [file.digest for file in files]
        if all(part in found for part in parts):
            loans[object_key(digest)] = [found[part] for part in parts]
    unfound = wanted.keys() - found
    labels = {file.digest: label for label, file in corpus.raw_files() if file.digest in unfound}
    return Store(LayeredBackend(_LentBackend(lender.backend, loans), published.backend)), labels


def left_out(artifact: Artifact, unfound: Mapping[str, str] | None) -> str | None:
    """Why a copy can't be audited, if it says that it left out something that it still lacks.

    `unfound` is what `with_raw_files` gave, if that was called.
    """
    with suppress(ForbiddenError):  # without the right to list, S3 answers 403 for a key that isn't there
        parts = lacking_parts(artifact)
        if "text" in parts:
            return f"this copy leaves out the {' and the '.join(sorted(parts))} objects. Audit one that has the text"
        if parts:
            labels = {one.digest: one.label for one in artifact.objects("raw")}
            sizes = artifact.store.sizes(labels)
            lacking = unfound or {file: label for file, label in labels.items() if sizes[file] is None}
            absent = [f"{file} ({label})" for file, label in lacking.items()]
            named = f"{plural(len(absent), 'file')}: {', '.join(absent[:_SHOWN])}{', …' * (len(absent) > _SHOWN)}"
            if unfound is not None:
                return f"this copy leaves out the raw files, and what --raw names lacks {named}"
            return f"this copy leaves out the raw files. Give --raw with a store or a folder that has its {named}"
    return None


def _contents(corpus: CorpusManifest) -> dict[str, list[RawFile]]:
    """The files that each raw object is made of, in order. A corpus may name an object more than once."""
    contents, filled = defaultdict[str, list[RawFile]](list), Counter[str]()
    for _, file in corpus.raw_files():
        if filled[digest := object_of(file)] == (file.offset if isinstance(file, SourceFile) else 0):
            contents[digest].append(file)
            filled[digest] += file.size
    return contents


def _has(store: Store, digest: str) -> bool:
    with suppress(ForbiddenError):
        return store.has(digest)
    return False


def _whole_objects(store: Store, digests: Iterable[str]) -> dict[str, _Piece]:
    found = {}
    for digest in digests:
        with suppress(IntegrityError):
            found[digest] = _Piece(object_key(digest), 0, sum(map(len, store.stream(digest))))
    return found


def _in_other_packs(store: Store, digests: Collection[str]) -> dict[str, _Piece]:
    found = {}
    for file in find_packed(store, digests):
        with suppress(IntegrityError):
            found[file.digest] = _Piece(object_key(object_of(file)), file.offset, len(RawReader(store, file).read()))
    return found


def _search(folder: Path, files: list[RawFile]) -> dict[str, _Piece]:
    """A trial stored only the start of a file, so any longer one may be the original."""
    wanted, sizes = {file.digest for file in files}, {file.size for file in files}
    prefixes = {file.size for file in files if isinstance(file, SourceFile) and file.limit is not None}
    found: dict[str, _Piece] = {}
    for path in _files_below(folder):
        if len(found) == len(wanted):
            break
        with suppress(OSError):  # a file that is needed and can't be read is named later, as one that is lacking
            whole = path.stat().st_size
            for size, digest in _digests(path, {size for size in prefixes if size < whole} | ({whole} & sizes)):
                if digest in wanted:
                    found[digest] = _Piece(path.relative_to(folder).as_posix(), 0, size)
    return found


def _files_below(folder: Path) -> Iterator[Path]:
    """Links are followed, as they are in a source's folder, but each folder is entered once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(parent, name) for name in names if os.path.isfile(Path(parent, name)))


def _digests(path: Path, sizes: Collection[int]) -> Iterator[tuple[int, str]]:
    """The digest of a file's first bytes for each of these sizes, in one pass."""
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        for size in sorted(sizes):
            while block := file.read(min(BLOCK_BYTES, size - file.tell())):
                hasher.update(block)
            yield size, PREFIX + hasher.hexdigest()
