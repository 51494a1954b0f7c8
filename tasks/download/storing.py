"""Getting a source file into the store, without fetching what the store already holds."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from veritok._util.urls import redact
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage import backends
from veritok.storage.backends import AbsentError
from veritok.storage.digests import PREFIX
from veritok.storage.manifests import RawFile
from veritok.storage.raw import RawReader, describe_raw, put_raw
from veritok.storage.store import Store
from veritok.tasks.download.origins import Origin, checked
from veritok.tasks.download.spool import Spool, spool_for
from veritok.tasks.download.transport import as_path, is_web, read_blocks
from veritok.tasks.step import Job, Memo

MAX_CONNECTIONS = 3
"""Wikimedia's limit for one address."""

_connections = threading.BoundedSemaphore(MAX_CONNECTIONS)

OnBytes = Callable[[int], None]


class Checksums(Job):
    """What is claimed about a file before it is fetched."""

    size: int | None
    sha1: str | None
    sha256: str | None


DOWNLOADED: Memo[Checksums, RawFile] = Memo("download", RawFile, outlives_upgrades=True)
"""The stored file that was found to have these checksums. Classic dumps publish no SHA-256 to look one up by."""


def is_at_hand(store: Store, origin: Origin) -> bool:
    """Whether `download` would need no transfer from the network."""
    return is_local(origin) or _remembered(store, origin) is not None or _is_stored(store, origin)


def stored_digest(store: Store, origin: Origin) -> str | None:
    """The digest under which the store holds a file, if the file's checksums tell."""
    if file := _remembered(store, origin):
        return file.digest
    return f"{PREFIX}{origin.sha256}" if _is_stored(store, origin) else None


def download(store: Store, origin: Origin, on_bytes: OnBytes) -> tuple[RawFile, bool]:
    """Check and store a file, and say whether it was new to the store. Any number of threads may call this.

    `on_bytes` hears of each further amount that is at hand, and may raise to stop the transfer.
    """
    with reporting_absence(origin):
        if is_local(origin):
            return _put(store, origin, lambda: read_blocks(origin.url), on_bytes)
        if file := _held(store, origin):
            on_bytes(file.size)
            return file, False
        with _connections, spool_for(store, origin) as spool:
            if file := _held(store, origin):  # another build fetched it while this one waited
                on_bytes(file.size)
                return file, False
            return _fetch(store, origin, spool, on_bytes)


def store_small(store: Store, origins: Sequence[Origin], on_bytes: OnBytes) -> list[tuple[RawFile, bool]]:
    """What `download` gives for each of some small files of this machine, which are held in memory together."""
    files, objects = list[RawFile](), list[bytes]()
    for origin in origins:
        with reporting_absence(origin):
            data = b"".join(checked(origin, read_blocks(origin.url)))
        on_bytes(len(data))
        file, hashes = describe_raw([data])
        files.append(file)
        objects += data, hashes
    new = store.put_all(objects)
    return [(file, file.digest in new) for file in files]


@contextmanager
def open_stream(store: Store, origin: Origin) -> Iterator[Iterator[bytes]]:
    """A file's bytes, fetched only as they are consumed. Its checksums are checked if it is read to the end."""
    with closing(_stream(store, origin)) as blocks:
        yield blocks


def _stream(store: Store, origin: Origin) -> Generator[bytes, None, None]:
    with reporting_absence(origin):
        if is_local(origin):
            yield from checked(origin, read_blocks(origin.url))
        elif file := _held(store, origin):
            yield from RawReader(store, file).blocks()
        else:
            with _connections, closing(read_blocks(origin.url)) as blocks:
                yield from checked(origin, blocks)


def _fetch(store: Store, origin: Origin, spool: Spool, on_bytes: OnBytes) -> tuple[RawFile, bool]:
    # Bytes from an earlier run are used only if something will show whether they still belong to this file.
    if not (origin.has_checksum or spool.version):
        spool.clear()
    resumed = spool.size
    on_bytes(resumed)
    try:
        _fill(spool, origin, on_bytes)
        file, new = _put(store, origin, spool.blocks, lambda _: None)
    except (IntegrityError, backends.web.ChangedError):
        spool.clear()
        if resumed:
            return _fetch(store, origin, spool, on_bytes)
        raise
    if origin.has_checksum:
        DOWNLOADED.remember(store, _checksums(origin), file)
    spool.clear()
    return file, new


def _fill(spool: Spool, origin: Origin, on_bytes: OnBytes) -> None:
    if spool.size and spool.size == origin.size and origin.has_checksum:
        return
    web = backends.web.WebFile(origin.url, origin.size, steady=not origin.has_checksum, is_source=True)
    web.version = spool.version
    with closing(web.blocks(spool.size) if is_web(origin.url) else read_blocks(origin.url, spool.size)) as blocks:
        for block in blocks:
            spool.append(block, web.version)
            on_bytes(len(block))
            if origin.size is not None and spool.size > origin.size:
                return  # it will fail its check, so an endless answer needn't fill the disk first


def _put(store: Store, origin: Origin, read: Callable[[], Iterable[bytes]], on_bytes: OnBytes) -> tuple[RawFile, bool]:
    def first_pass() -> Iterator[bytes]:
        for block in checked(origin, read()):
            on_bytes(len(block))
            yield block

    # The first pass ends before anything is stored. The store holds the second to the digest that the first gave.
    passes = iter((first_pass, read))
    return put_raw(store, lambda: next(passes)())


def _held(store: Store, origin: Origin) -> RawFile | None:
    file = _remembered(store, origin)
    if file is None and _is_stored(store, origin):
        file, _ = put_raw(store, lambda: store.stream(f"{PREFIX}{origin.sha256}"))
        DOWNLOADED.remember(store, _checksums(origin), file)
    if file is None and origin.url.startswith(PREFIX):
        raise InputError(f"{store} doesn't hold the file {origin.url}: give its path or URL in the recipe instead")
    return file


def _remembered(store: Store, origin: Origin) -> RawFile | None:
    return DOWNLOADED.lookup(store, _checksums(origin)) if origin.has_checksum else None


def _is_stored(store: Store, origin: Origin) -> bool:
    return origin.sha256 is not None and store.has(PREFIX + origin.sha256)


def is_local(origin: Origin) -> bool:
    """Whether the file is on this machine's disks."""
    return not origin.url.startswith(PREFIX) and as_path(origin.url) is not None


def _checksums(origin: Origin) -> Checksums:
    return Checksums(size=origin.size, sha1=origin.sha1, sha256=origin.sha256)


@contextmanager
def reporting_absence(origin: Origin) -> Iterator[None]:
    """Say whose fault a missing file is: the mirror's if it lists the file, and otherwise the recipe's."""
    try:
        yield
    except AbsentError:
        if origin.is_listed:
            raise UnreachableError(f"the mirror lists {redact(origin.url)} but doesn't have it; try later") from None
        raise InputError(f"{redact(origin.url)}: no such file") from None
