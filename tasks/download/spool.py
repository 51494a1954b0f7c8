"""Unfinished downloads. They wait on this machine's disk, so that the next run can go on where a killed one was."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from platform import node
from typing import BinaryIO

from veritok._util.files import cache_folder, locked
from veritok.errors import UnreachableError
from veritok.storage.backends.base import BLOCK_BYTES
from veritok.storage.backends.folder import STAGING, FolderBackend
from veritok.storage.store import Store
from veritok.tasks.download.origins import Origin

KEEP_SECONDS = 7 * 24 * 3600

_HEADER_BYTES = 256  # holds the server's name for the version of the file, padded with spaces


class Spool:
    """The first bytes of one file, locked against other builds on this machine."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @property
    def size(self) -> int:
        return max(self._file.seek(0, os.SEEK_END) - _HEADER_BYTES, 0)

    @property
    def version(self) -> str | None:
        self._file.seek(0)
        return self._file.read(_HEADER_BYTES).decode(errors="replace").strip() or None

    def append(self, block: bytes, version: str | None) -> None:
        if not self.size:
            self.clear()
            self._file.write((version or "").encode().ljust(_HEADER_BYTES)[:_HEADER_BYTES])
        self._file.write(block)
        self._file.flush()

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()

    def blocks(self) -> Iterator[bytes]:
        self._file.seek(_HEADER_BYTES)
        while block := self._file.read(BLOCK_BYTES):
            yield block


@contextmanager
def spool_for(store: Store, origin: Origin, key: str) -> Iterator[Spool]:
    """Wait for this file's spool. On leaving, it is removed if it is empty and otherwise kept for a later run."""
    folder = spool_folder(store)
    # Machines may share the folder but not its locks, and a worker that was given up on may still be writing.
    name = hashlib.sha256(os.fsencode(f"{node()} {key}")).hexdigest()
    path, lock = folder / f"{name}.part", folder / f"{name}.part.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder, hour=time.time() // 3600)
        with locked(lock, wait=True), path.open("a+b") as file:
            try:
                yield Spool(file)
            finally:
                # A lock file may be removed by its holder: whoever waits for it then makes another.
                for done in [lock] if Spool(file).size else [path, lock]:
                    with suppress(OSError):
                        done.unlink()
    except OSError as error:
        raise UnreachableError(
            f"can't keep the download of {origin.name} in {folder}: {error.strerror or error}; "
            "VERITOK_SCRATCH chooses another folder"
        ) from error


def spool_folder(store: Store) -> Path:
    """Not the system's temporary folder: that is often held in memory, and a part can be 3 GB."""
    if scratch := os.environ.get("VERITOK_SCRATCH"):
        return Path(scratch, "downloads").expanduser()
    if isinstance(store.backend, FolderBackend):
        return store.backend.root / STAGING
    return cache_folder() / "downloads"


@lru_cache(maxsize=1)
def _remove_abandoned(folder: Path, hour: float) -> None:
    """Once an hour is enough, and a shared folder may hold the files of a thousand workers."""
    for path in folder.glob("*.part*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                path.unlink()
