"""Reading from wherever a URL points: a disk, a web server, S3, or anything else that fsspec knows."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from veritok._util.urls import redact, scheme_of, split_query
from veritok.errors import ForbiddenError, InputError, UnreachableError, VeritokError
from veritok.storage import backends
from veritok.storage.backends import AbsentError, open_backend
from veritok.storage.backends.base import BLOCK_BYTES


def is_web(url: str) -> bool:
    """Whether a web server serves it, so that its folders can't be listed."""
    return scheme_of(url) in ("http", "https")


def as_path(url: str) -> Path | None:
    """The path on this machine that `url` spells, if it does."""
    match scheme_of(url):
        case "":
            return Path(url).expanduser()
        case "file":
            return Path(unquote(url.partition("://")[2]))
    return None


def read_blocks(url: str, start: int = 0) -> Generator[bytes, None, None]:
    """A file's bytes from `start` on. Raises `AbsentError` if there is no such file."""
    if path := as_path(url):
        yield from _read_path(path, start)
    elif is_web(url):
        yield from backends.web.WebFile(url, steady=True, is_source=True).blocks(start)
    elif scheme_of(url) == "s3":
        place, query = split_query(url)
        parent, _, name = place.rpartition("/")
        yield from open_backend(parent + query).stream(name, start)
    else:
        with file_system(url) as (system, inner), system.open(inner, "rb") as file:
            if start:
                file.seek(start)
            while block := file.read(BLOCK_BYTES):
                yield block


def read_small(url: str, limit: int) -> bytes:
    """A whole file, which is refused as soon as it passes `limit` bytes."""
    data = bytearray()
    with closing(read_blocks(url)) as blocks:
        for block in blocks:
            data += block
            if len(data) > limit:
                raise InputError(f"{redact(url)} is larger than the limit of {limit >> 20} MiB for its kind")
    return bytes(data)


def _read_path(path: Path, start: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            file.seek(start)
            while block := file.read(BLOCK_BYTES):
                yield block
    except FileNotFoundError:
        raise AbsentError(str(path)) from None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None


@contextmanager
def file_system(url: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system for a URL, and the path within it. Its failures become veritok's, some transient."""
    try:
        yield _open_file_system(url)
    except VeritokError:
        raise
    except FileNotFoundError:
        raise AbsentError(redact(url)) from None
    except Exception as error:  # each fsspec plug-in has exceptions of its own
        if scheme_of(url) == "s3":
            answer = error.__cause__ if isinstance(error, OSError) else None  # s3fs wraps the server's answer
            raise backends.s3.translate(answer or error, f"can't read {redact(url)}") from None
        kind = ForbiddenError if isinstance(error, PermissionError) else UnreachableError
        raise kind(f"can't read {redact(url)}: {redact(str(error)) or type(error).__name__}") from None


def _open_file_system(url: str) -> tuple[Any, str]:
    if scheme_of(url) == "s3":
        return backends.s3.connect(url)
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise InputError(f"can't open {redact(url)}: {redact(str(error))}") from None
    return system, path
