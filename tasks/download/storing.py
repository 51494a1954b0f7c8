"""Getting a source file into the store, without fetching what the store already holds."""

import hashlib
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import lru_cache

from veritok._util.urls import redact, scheme_of, split_query
from veritok.errors import InputError, IntegrityError
from veritok.storage import backends
from veritok.storage.digests import PREFIX
from veritok.storage.manifests import RawFile, SourceFile
from veritok.storage.packs import describe_group
from veritok.storage.raw import RawReader, put_raw
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.download.origins import Origin, checked, reporting_absence
from veritok.tasks.download.spool import Spool, spool_for
from veritok.tasks.download.transport import (
    WIKIMEDIA_CONNECTIONS,
    connections_for,
    host_of,
    is_local,
    is_web,
    read_blocks,
    stamp_of,
    web_file,
)
from veritok.tasks.step import Job, Memo

_wikimedia = threading.BoundedSemaphore(WIKIMEDIA_CONNECTIONS)
"""A lane holds for one build, and a process may run several."""

OnBytes = Callable[[int], None]


class Checksums(Job):
    """What is claimed about a file before it is fetched."""

    size: int | None
    sha1: str | None
    sha256: str | None


DOWNLOADED: Memo[Checksums, RawFile] = Memo("download", RawFile, outlives_upgrades=True)
"""The stored file that was found to have these checksums. Classic dumps publish no SHA-256 to look one up by."""


class Place(Job):
    """Where a file without a checksum is."""

    name: str


class Seen(Record):
    """What was fetched from a place."""

    file: RawFile
    stamp: str
    """A hash of what the host said of it then, which may quote a secret."""


SEEN: Memo[Place, Seen] = Memo("seen", Seen, outlives_upgrades=True)


def stored_digest(store: Store, origin: Origin) -> str | None:
    """The digest under which the store holds a file, if its checksums or its host's stamp tell."""
    if file := origin.packed or remembered(store, origin):
        return file.digest
    return f"{PREFIX}{origin.sha256}" if _is_stored(store, origin) else None


def download(store: Store, origin: Origin, on_bytes: OnBytes) -> tuple[RawFile, bool]:
    """Check and store a file, and say whether it was new to the store. Any number of threads may call this.

    `on_bytes` hears of each further amount that is at hand, and may raise to stop the transfer.
    """
    with reporting_absence(origin):
        if is_local(origin):
            return _put(store, origin, lambda: read_blocks(origin), on_bytes)
        if origin.packed:  # a file that is no source's must be an object of its own
            return put_raw(store, RawReader(store, origin.packed).blocks)
        if file := find_stored(store, origin):
            on_bytes(file.size)
            return file, False
        key = origin.sha256 or origin.sha1 or _place(origin.url).name
        with _connection(origin), spool_for(store, origin, key) as spool:
            if file := find_stored(store, origin):  # another build fetched it while this one waited
                on_bytes(file.size)
                return file, False
            return _fetch(store, origin, spool, on_bytes)


def read_group(origins: Sequence[Origin], may_pack: bool) -> tuple[list[SourceFile], list[bytes]]:
    """Check some small local files, which are held in memory together, and give them with the objects to store."""
    contents = []
    for origin in origins:
        with reporting_absence(origin):
            contents.append(b"".join(checked(origin, read_blocks(origin))))
    return describe_group(contents, may_pack)


@contextmanager
def open_stream(store: Store, origin: Origin) -> Iterator[Iterator[bytes]]:
    """A file's bytes, fetched only as they are consumed. Its checksums are checked if it is read to the end."""
    with closing(_stream(store, origin)) as blocks:
        yield blocks


def _stream(store: Store, origin: Origin) -> Generator[bytes, None, None]:
    with reporting_absence(origin):
        if is_local(origin):
            yield from checked(origin, read_blocks(origin))
        elif file := find_stored(store, origin):
            yield from RawReader(store, file).blocks()
        else:
            with _connection(origin), closing(read_blocks(origin)) as blocks:
                yield from checked(origin, blocks)


def _fetch(store: Store, origin: Origin, spool: Spool, on_bytes: OnBytes) -> tuple[RawFile, bool]:
    # A web server stamps the answer that holds the bytes. Any other host has to be asked, before and after.
    is_asked = not (origin.has_checksum or is_web(origin.url))
    stamp = stamp_of(origin) if is_asked else None
    # Bytes from an earlier run are used only if something will show whether they still belong to this file.
    if not origin.has_checksum and (not spool.version or (is_asked and spool.version != _hashed(stamp))):
        spool.clear()
    resumed = spool.size
    on_bytes(resumed)
    try:
        answered = _fill(spool, origin, _hashed(stamp), on_bytes)
        if stamp and stamp != stamp_of(origin):
            raise backends.web.ChangedError(f"{redact(origin.url)} changed while it was being read; run it again")
        file, new = _put(store, origin, spool.blocks, lambda _: None)
    except (IntegrityError, backends.web.ChangedError):
        spool.clear()
        if resumed:
            return _fetch(store, origin, spool, on_bytes)
        raise
    if origin.has_checksum:
        DOWNLOADED.remember(store, _checksums(origin), file)
    elif hashed := _hashed(stamp or answered):
        SEEN.remember(store, _place(origin.url), Seen(file=file, stamp=hashed))
    spool.clear()
    return file, new


def _fill(spool: Spool, origin: Origin, version: str | None, on_bytes: OnBytes) -> str | None:
    """Returns the stamp of a web server's answer."""
    if spool.size and spool.size == origin.size and origin.has_checksum:
        return None
    if web := web_file(origin) if is_web(origin.url) else None:
        web.version = spool.version
    with closing(web.blocks(spool.size) if web else read_blocks(origin, spool.size)) as blocks:
        for block in blocks:
            spool.append(block, web.version if web else version)
            on_bytes(len(block))
            if origin.size is not None and spool.size > origin.size:
                break  # it will fail its check, so an endless answer needn't fill the disk first
    return web.stamp if web else None


def _put(store: Store, origin: Origin, read: Callable[[], Iterable[bytes]], on_bytes: OnBytes) -> tuple[RawFile, bool]:
    def first_pass() -> Iterator[bytes]:
        for block in checked(origin, read()):
            on_bytes(len(block))
            yield block

    # The first pass ends before anything is stored. The store holds the second to the digest that the first gave.
    passes = iter((first_pass, read))
    return put_raw(store, lambda: next(passes)())


def find_stored(store: Store, origin: Origin) -> RawFile | None:
    """The store's copy of a file that is not local, if it is known to have one."""
    file = origin.packed or remembered(store, origin)
    if file is None and _is_stored(store, origin):
        file, _ = put_raw(store, lambda: store.stream(f"{PREFIX}{origin.sha256}"))
        DOWNLOADED.remember(store, _checksums(origin), file)
    if file is None and origin.url.startswith(PREFIX):
        raise InputError(f"{store} doesn't hold the file {origin.url}: give its path or URL in the recipe instead")
    return file


def remembered(store: Store, origin: Origin) -> RawFile | None:
    """What an earlier download of this very file stored."""
    if origin.has_checksum:
        return DOWNLOADED.lookup(store, _checksums(origin))
    seen = SEEN.lookup(store, _place(origin.url))
    is_same = seen and origin.size in (None, seen.file.size) and seen.stamp == _hashed(stamp_of(origin))
    return seen.file if seen and is_same else None


def _place(url: str) -> Place:
    """A query can choose the file, so it counts. It can also be a password, which a quick hash would give away."""
    if (shown := redact(url)) == url or scheme_of(url) == "s3":  # whose options are never secret
        return Place(name=url)
    rest, query = split_query(url)
    return Place(name=f"{shown} {_slow_hash(rest.rpartition('@')[0] + query, host_of(url))}")


@lru_cache(maxsize=64)
def _slow_hash(secret: str, salt: str) -> str:
    return hashlib.scrypt(os.fsencode(secret), salt=os.fsencode(salt), n=2**14, r=8, p=1).hex()


def _hashed(stamp: str | None) -> str | None:
    return stamp and hashlib.sha256(os.fsencode(stamp)).hexdigest()


def _connection(origin: Origin) -> AbstractContextManager[object]:
    return _wikimedia if connections_for(origin) == WIKIMEDIA_CONNECTIONS else nullcontext()


def _is_stored(store: Store, origin: Origin) -> bool:
    return origin.sha256 is not None and store.has(PREFIX + origin.sha256)


def _checksums(origin: Origin) -> Checksums:
    return Checksums(size=origin.size, sha1=origin.sha1, sha256=origin.sha256)
