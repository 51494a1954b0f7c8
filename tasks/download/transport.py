"""Reading from wherever a URL points: a disk, a web server, S3, or anything else that fsspec knows."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from veritok._util import retry
from veritok._util.hub import as_wait
from veritok._util.urls import redact, scheme_of, split_query
from veritok.configs.recipe import COMMON_CRAWL
from veritok.errors import ForbiddenError, InputError, UnreachableError, VeritokError
from veritok.storage import backends
from veritok.storage.backends import AbsentError, open_backend
from veritok.storage.backends.base import BLOCK_BYTES
from veritok.storage.digests import PREFIX
from veritok.tasks.download import hub
from veritok.tasks.download.origins import Origin

WIKIMEDIA_CONNECTIONS = 3
"""Wikimedia's own limit, which also goes for its mirrors."""
_CRAWL_CONNECTIONS = 128
_HUB_CONNECTIONS = 16
_OTHER_CONNECTIONS = 8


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


def is_local(origin: Origin) -> bool:
    """Whether the file is on this machine's disks."""
    return not origin.url.startswith(PREFIX) and as_path(origin.url) is not None


def host_of(url: str) -> str:
    """The server or the bucket of a URL that is no path."""
    return "the hub" if scheme_of(url) == "hf" else redact(url).rpartition("://")[2].partition("/")[0].lower()


def connections_for(origin: Origin) -> int | None:
    """How many connections one build may have to a file's host. A bucket or a folder has no limit."""
    if scheme_of(origin.url) == "hf":
        return _HUB_CONNECTIONS
    if not is_web(origin.url):
        is_plentiful = scheme_of(origin.url) in ("", "file", "s3", "gs", "gcs", "az", "abfs", "abfss", "hdfs")
        return None if is_plentiful else _OTHER_CONNECTIONS
    if _is_of_a_crawl(origin):
        return _CRAWL_CONNECTIONS
    return WIKIMEDIA_CONNECTIONS if origin.is_listed or "wikimedia" in host_of(origin.url) else _OTHER_CONNECTIONS


def web_file(origin: Origin) -> "backends.web.WebFile | None":
    """The file, if it is on a web server or the hub."""
    if not (is_web(origin.url) or hub.is_at_commit(origin.url)):
        return None
    url, headers = (origin.url, {}) if is_web(origin.url) else hub.request_for(origin.url)
    if connections_for(origin) == WIKIMEDIA_CONNECTIONS:
        headers = {"Connection": "close"}  # or each worker would leave one open
    busy = (*backends.web.BUSY, 403) if _is_of_a_crawl(origin) else backends.web.BUSY
    return backends.web.WebFile(url, origin.size, steady=not origin.has_checksum, busy=busy, headers=headers)


def _is_of_a_crawl(origin: Origin) -> bool:
    return origin.is_crawl or host_of(origin.url) == host_of(COMMON_CRAWL)


def stamp_of(origin: Origin) -> str | None:
    """What its host now says of a file, if that is sure to change with the content: its ETag, or its size and date."""
    if hub.is_at_commit(origin.url):
        return origin.url
    if web := web_file(origin):
        web.look()
        return web.stamp
    # An archive's members can have fixed dates.
    return None if "::" in origin.url else retry.retrying(lambda: _stamp_through_fsspec(origin.url))


def _stamp_through_fsspec(url: str) -> str | None:
    with file_system(url) as (system, path):
        system.invalidate_cache(path)
        entry = system.info(path)
        if tag := entry.get("ETag") or entry.get("etag"):
            return str(tag)
        try:
            date = entry.get("mtime") or system.modified(path)
        except NotImplementedError:
            return None
    seconds = date.timestamp() if isinstance(date, datetime) else date
    # As on the web, a date in whole seconds could hide a change that comes within the same one.
    is_sure = isinstance(seconds, int | float) and (seconds % 1 or 1 < seconds <= time.time() - 2)
    return f"{entry.get('size')} {seconds}" if is_sure else None


def size_at(origin: Origin) -> int:
    """The size that its host gives for a file, or 0 if it gives none. Raises `AbsentError` if there is no such file."""
    if web := web_file(origin):
        if (size := web.measure()) is None:
            raise AbsentError(redact(origin.url))
        return size

    def ask() -> int:
        with file_system(origin.url) as (system, path):
            return int(system.size(path) or 0)

    return retry.retrying(ask)


def read_blocks(origin: Origin, start: int = 0) -> Generator[bytes, None, None]:
    """A file's bytes from `start` on. Raises `AbsentError` if there is no such file."""
    url = origin.url
    if path := as_path(url):
        yield from _read_path(path, start)
    elif web := web_file(origin):
        yield from web.blocks(start)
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


def read_small(url: str, limit: int, *, is_crawl: bool = False) -> bytes:
    """A whole file, which is refused as soon as it passes `limit` bytes."""
    data = bytearray()
    with closing(read_blocks(Origin(url, "", is_crawl=is_crawl))) as blocks:
        for block in blocks:
            data += block
            if len(data) > limit:
                raise InputError(f"{redact(url)} is larger than the limit of {limit >> 20} MiB for its kind")
    return bytes(data)


def _read_path(path: Path, start: int) -> Iterator[bytes]:
    try:
        with open(path, "rb", buffering=0) as file:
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
        if scheme_of(url) == "hf" and (wait := as_wait(error)):
            raise wait from None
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
