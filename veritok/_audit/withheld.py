"""Raw files that a copy leaves out, taken from elsewhere. Only its size and its hash say which file is which."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from veritok._util.text import plural
from veritok.errors import ForbiddenError, InputError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import AbsentError, Backend
from veritok.storage.backends.base import BLOCK_BYTES, ReadOnlyBackend
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.digests import PREFIX
from veritok.storage.holdings import lacking_parts
from veritok.storage.manifests import CorpusManifest, RawFile, SourceFile
from veritok.storage.store import Store, object_key

_SHOWN = 5


class _Loan(NamedTuple):
    """An object that is the first `size` bytes under the lender's `key`."""

    key: str
    size: int


class _LentBackend(ReadOnlyBackend):
    """Holds some of a lender's files, each as the object with a digest."""

    def __init__(self, lender: Backend, loans: Mapping[str, _Loan]) -> None:
        self.url = lender.url
        self._lender, self._loans = lender, {object_key(digest): loan for digest, loan in loans.items()}

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if not (loan := self._loans.get(key)):
            raise AbsentError(key)
        return self._lender.stream(loan.key, start, loan.size if stop is None else min(stop, loan.size))

    def size(self, key: str) -> int | None:
        return self._loans[key].size if key in self._loans else None


def with_raw_files(published: Store, corpus: CorpusManifest, place: str | os.PathLike[str]) -> Store:
    """The published store, in which those raw files appear that it lacks and that a store or a folder has.

    Each is hashed whole now, so that a bad file of the auditor's is never held against the builder.
    """
    if os.path.isfile(os.path.expanduser(place)):
        raise InputError(f"--raw takes a store or a folder, and {os.fspath(place)} is a file: give its folder")
    lender = Store.open(place)
    folder = lender.backend.root if isinstance(lender.backend, FolderBackend) else None
    if folder and not folder.is_dir():
        raise InputError(f"--raw takes a store or a folder, and there is none at {folder}")
    wanted = [file for _, file in corpus.raw_files() if not _has(published, file)]
    loans = {file.digest: _Loan(object_key(file.digest), file.size) for file in _intact(lender, wanted)}
    if folder:
        loans |= _search(folder, [file for file in wanted if file.digest not in loans])
    return Store(LayeredBackend(_LentBackend(lender.backend, loans), published.backend))


def left_out(artifact: Artifact, was_searched: bool) -> str | None:
    """Why a copy can't be audited, if it says that it left out something that it still lacks."""
    with suppress(ForbiddenError):  # without the right to list, S3 answers 403 for a key that isn't there
        parts = lacking_parts(artifact)
        if "text" in parts:
            return f"this copy leaves out the {' and the '.join(sorted(parts))} objects. Audit one that has the text"
        if parts:
            labels = {one.digest: one.label for one in artifact.objects("raw")}
            absent = [f"{file} ({labels[file]})" for file, size in artifact.store.sizes(labels).items() if size is None]
            named = f"{plural(len(absent), 'file')}: {', '.join(absent[:_SHOWN])}{', …' * (len(absent) > _SHOWN)}"
            if was_searched:
                return f"this copy leaves out the raw files, and what --raw names lacks {named}"
            return f"this copy leaves out the raw files. Give --raw with a store or a folder that has its {named}"
    return None


def _has(store: Store, file: RawFile) -> bool:
    with suppress(ForbiddenError):
        return store.has(file.digest)
    return False


def _intact(store: Store, files: list[RawFile]) -> Iterator[RawFile]:
    for file in files:
        with suppress(IntegrityError):
            if sum(map(len, store.stream(file.digest))) == file.size:
                yield file


def _search(folder: Path, files: list[RawFile]) -> dict[str, _Loan]:
    """A trial stored only the start of a file, so any longer one may be the original."""
    wanted, sizes = {file.digest for file in files}, {file.size for file in files}
    prefixes = {file.size for file in files if isinstance(file, SourceFile) and file.limit is not None}
    found: dict[str, _Loan] = {}
    for path in _files_below(folder):
        if len(found) == len(wanted):
            break
        with suppress(OSError):  # a file that is needed and can't be read is named later, as one that is lacking
            whole = path.stat().st_size
            for size, digest in _digests(path, {size for size in prefixes if size < whole} | ({whole} & sizes)):
                if digest in wanted:
                    found[digest] = _Loan(path.relative_to(folder).as_posix(), size)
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
