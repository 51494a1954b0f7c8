"""The store that an audit works in. It holds only the auditor's own results, and the published store is only read."""

import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from veritok._util.urls import join, scheme_of, split_query
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.backends import Backend, Listed, open_backend
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.digests import hex_of
from veritok.storage.leases import Lease, shared_lease
from veritok.storage.store import Store, object_key


class ScratchStore(Store):
    """A store of the auditor's own, in which the `inputs` of the published one appear too."""

    def __init__(self, url: str, published: Store, inputs: frozenset[str]) -> None:
        super().__init__(_BorrowingBackend(open_backend(url), published.backend, frozenset(map(object_key, inputs))))
        self.published = published
        self._arguments = (url, published, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, self._arguments


@lru_cache(maxsize=1)  # a worker's loaded tokenizer and evaluation runs are kept by store
def _reopen(url: str, published: Store, inputs: frozenset[str]) -> ScratchStore:
    return ScratchStore(url, published, inputs)


@contextmanager
def scratch_store(
    parent: str | None, published: Store, inputs: frozenset[str], resumes: str | None = None
) -> Iterator[ScratchStore]:
    """A store below `parent` (a folder or an S3 URL; by default the temporary folder), deleted afterwards.

    One that `resumes` the audit of a digest stays until there is a verdict, unless the builder could have filled it.
    """
    place = parent or tempfile.gettempdir()
    if not parent or _is_within(place, published):
        resumes = None
    name = f"veritok-audit-{hex_of(resumes) if resumes else secrets.token_hex(8)}"
    if not scheme_of(place):
        Path(place, name).expanduser().mkdir(mode=0o777 if parent else 0o700, parents=True, exist_ok=True)
    own, is_over = ScratchStore(join(place, name), published, inputs), not resumes
    try:
        with shared_lease(own, "an audit") if resumes else nullcontext():
            yield own
        is_over = True
    except (IntegrityError, UnsupportedError):
        is_over = True
        raise
    finally:
        if is_over and not (resumes and Lease(own, "shared").rivals()):  # another audit of it may be under way
            _delete(place, name)


def _is_within(place: str, store: Store) -> bool:
    inner, outer = (
        split_query(url)[0] if scheme_of(url) else Path(url).expanduser().resolve()
        for url in (place, store.backend.url)
    )
    return PurePath(inner).is_relative_to(outer)


def _delete(place: str, name: str) -> None:
    backend = open_backend(place)
    if isinstance(backend, FolderBackend):
        shutil.rmtree(backend.root / name, ignore_errors=True)
    for listed in list(backend.list(name)):
        backend.delete(listed.key)


class _BorrowingBackend(Backend):
    def __init__(self, own: Backend, published: Backend, borrowed: frozenset[str]) -> None:
        self._own, self._published, self._borrowed = own, published, borrowed
        self.url = own.url

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return (self._published if key in self._borrowed else self._own).stream(key, start, stop)

    def size(self, key: str) -> int | None:
        return (self._published if key in self._borrowed else self._own).size(key)

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        if key not in self._borrowed:
            self._own.write(key, blocks)

    def create(self, key: str, data: bytes) -> bool:
        return self._own.create(key, data)

    def delete(self, key: str) -> None:
        self._own.delete(key)

    def list(self, folder: str) -> Iterator[Listed]:
        return self._own.list(folder)
