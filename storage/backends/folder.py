"""A store in a local or mounted folder."""

import errno
import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from veritok._util.files import staged_file
from veritok.errors import ForbiddenError, InputError, UnreachableError
from veritok.storage.backends.base import BLOCK_BYTES, AbsentError, Backend, FullError, Listed

STAGING = "tmp"
"""Files are written here first: it is on the store's own file system, so the rename into place is atomic."""

_STAGING_SECONDS = 60
_ERRORS: dict[int | None, type[UnreachableError]] = {
    **dict.fromkeys((errno.EACCES, errno.EPERM), ForbiddenError),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), FullError),
}


class FolderBackend(Backend):
    """Each key is a file below the root, which is staged and then renamed into place."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self.url = str(self.root)
        if self.root.is_file():
            raise InputError(f"the store {self.root} is a file, not a folder")

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with self._errors("read", key):
            try:
                # A `Path` and a buffer each cost more than a small read.
                file = open(f"{self.url}/{key}", "rb", buffering=0)  # noqa: SIM115
            except FileNotFoundError:
                raise AbsentError(key) from None
            with file:
                left = (sys.maxsize if stop is None else stop) - start
                while left > 0 and (block := os.pread(file.fileno(), min(BLOCK_BYTES, left), start)):
                    start, left = start + len(block), left - len(block)
                    yield block

    def size(self, key: str) -> int | None:
        with self._errors("read", key):
            try:
                return os.stat(f"{self.url}/{key}").st_size
            except FileNotFoundError:
                return None

    def path(self, key: str) -> Path:
        return self.root / key

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        with self._staged(key, blocks) as staged:
            os.replace(staged, f"{self.url}/{key}")

    def write_all(self, values: Mapping[str, bytes]) -> None:
        """All are written before any is flushed, so that they share one commit of the file system's journal."""
        staged = {key: self._staging_path(key) for key in values}
        try:
            with self._errors("write", STAGING):
                os.makedirs(f"{self.url}/{STAGING}", exist_ok=True)
                for key, path in staged.items():
                    with open(path, "xb") as file:
                        file.write(values[key])
                        file.flush()
                        if sys.platform == "linux":  # which then starts to write it, and doesn't wait to be flushed
                            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                for path in staged.values():
                    with open(path, "r+b", buffering=0) as written:
                        os.fsync(written.fileno())
            for key in values:
                with self._errors("write", key):
                    os.replace(staged[key], self._with_folder(key))
                del staged[key]
        finally:
            for path in staged.values():
                with suppress(OSError):
                    os.unlink(path)

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, [data]) as staged:
            try:
                os.link(staged, self.root / key)  # unlike a rename, a link never replaces
            except FileExistsError:
                return False
        return True

    def delete(self, key: str) -> None:
        with self._errors("delete", key):
            (self.root / key).unlink(missing_ok=True)

    def list(self, folder: str) -> Iterator[Listed]:
        with self._errors("list", folder):
            for parent, _, names in os.walk(self.root / folder, onerror=_raise_unless_absent, followlinks=True):
                for path in (Path(parent, name) for name in names):
                    with suppress(FileNotFoundError):  # deleted since it was listed
                        status = path.stat()
                        yield Listed(path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime)

    def sweep(self, before: float) -> None:
        for listed in self.list(STAGING):
            # Leases and signatures are written by those who hold no lease, so they may be on their way right now.
            grace = 0 if listed.key.startswith((f"{STAGING}/objects-", f"{STAGING}/cache-")) else _STAGING_SECONDS
            if listed.key.endswith(".staged") and listed.modified < before - grace:
                self.delete(listed.key)

    @contextmanager
    def _staged(self, key: str, blocks: Iterable[bytes]) -> Iterator[Path]:
        with self._errors("write", key):
            self._with_folder(key)
            with staged_file(Path(self._staging_path(key)), blocks) as staged:
                yield staged

    def _staging_path(self, key: str) -> str:
        return f"{self.url}/{STAGING}/{key.partition('/')[0]}-{secrets.token_hex(16)}.staged"

    def _with_folder(self, key: str) -> str:
        """A key's path, once the folder for it is there."""
        if not os.path.isdir(parent := os.path.dirname(path := f"{self.url}/{key}")):
            os.makedirs(parent, exist_ok=True)
        return path

    @contextmanager
    def _errors(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = _ERRORS.get(error.errno, UnreachableError)
            raise kind(f"can't {action} {self.root / key}: {error.strerror or error}") from error


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
