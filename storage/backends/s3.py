"""A store in an S3 bucket, or in a service that speaks S3."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import s3fs
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from veritok.errors import ForbiddenError, UnreachableError
from veritok.storage.backends.base import AbsentError, Backend, Listed
from veritok.storage.urls import redact, split_s3_url

_REQUEST_BYTES = 32 * 2**20


def connect(url: str) -> tuple[s3fs.S3FileSystem, str]:
    path, options = split_s3_url(url)
    return s3fs.S3FileSystem(**options), path


class S3Backend(Backend):
    def __init__(self, url: str) -> None:
        self.url = url
        self._fs, self._root = connect(url)

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        while stop is None or start < stop:
            end = start + _REQUEST_BYTES if stop is None else min(stop, start + _REQUEST_BYTES)
            block = self._read_range(key, start, end)
            yield block
            if len(block) < end - start:
                return
            start = end

    def _read_range(self, key: str, start: int, end: int) -> bytes:
        with self._errors("read", key):
            try:
                return bytes(self._fs.cat_file(self._path(key), start=start, end=end))
            except OSError as error:
                if _code(error) == "InvalidRange":
                    return b""
                if _code(error) == "NoSuchKey":
                    raise AbsentError(key) from None
                raise

    def exists(self, key: str) -> bool:
        bucket, path, _ = self._fs.split_path(self._path(key))
        with self._errors("read", key):
            try:
                self._fs.call_s3("head_object", Bucket=bucket, Key=path)
            except FileNotFoundError:
                return False
        return True

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        with self._errors("write", key):
            # With autocommit, an exception from `blocks` would publish the part written so far.
            file = self._fs.open(self._path(key), "wb", block_size=_REQUEST_BYTES, autocommit=False)
            try:
                with file:
                    for block in blocks:
                        file.write(block)
                file.commit()
            except BaseException:
                with suppress(Exception):
                    file.discard()
                raise

    def create(self, key: str, data: bytes) -> bool:
        with self._errors("write", key):
            try:
                self._fs.pipe_file(self._path(key), data, mode="create")
            except OSError as error:
                if isinstance(error, FileExistsError) or _code(error) == "PreconditionFailed":
                    return False
                raise
        return True

    def delete(self, key: str) -> None:
        with self._errors("delete", key):
            self._fs.rm_file(self._path(key))

    def list(self, folder: str) -> Iterator[Listed]:
        with self._errors("list", folder):
            found = self._fs.find(self._path(folder), detail=True)
        for path, entry in found.items():
            yield Listed(path.removeprefix(self._root + "/"), entry["size"], entry["LastModified"].timestamp())

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"

    @contextmanager
    def _errors(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (OSError, BotoCoreError, ClientError) as error:
            kind = ForbiddenError if isinstance(error, PermissionError | NoCredentialsError) else UnreachableError
            raise kind(f"can't {action} {redact(self.url)}/{key}: {error}") from error


def _code(error: OSError) -> str | None:
    """The S3 error code, which s3fs keeps on the cause of the `OSError` that it raises."""
    cause = error.__cause__
    return cause.response.get("Error", {}).get("Code") if isinstance(cause, ClientError) else None
