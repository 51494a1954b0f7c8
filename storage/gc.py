"""Freeing the objects that no ref needs. History, run records and signatures are small, and are never deleted."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from veritok._util.wording import format_size
from veritok.errors import InputError, IntegrityError, NotFoundError, UnsupportedError
from veritok.storage import refs
from veritok.storage.backends import AbsentError, FullError, Listed
from veritok.storage.backends.folder import STAGING, FolderBackend
from veritok.storage.cache import CACHE
from veritok.storage.graph import reachable
from veritok.storage.leases import Lease, exclusive_lease
from veritok.storage.records import MAX_JSON_BYTES
from veritok.storage.runs import read_runs
from veritok.storage.store import OBJECTS, Store, object_key

RELEASED = "released"
"""For each name, how many of its first entries have given up their data. Their manifests may be missing."""

_THREADS = 16
_BATCH = 256
_SPARE_ENTRIES = 4
_CONDITIONAL = ("Would release", "Would delete", "Would keep")
_OWN_NAMES = {
    OBJECTS: re.compile(r"/[0-9a-f]{2}/[0-9a-f]{64}"),
    CACHE: re.compile(r"/[0-9a-f]{2}/[0-9a-f]{64}\.json"),
    STAGING: re.compile(r"/[0-9a-f]{64}\.part"),
}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass(frozen=True)
class Garbage:
    """What `gc` deleted, or would delete. The fields are the keys of `veritok gc --json`."""

    deleted: bool
    released: tuple[str, ...]
    """The entries, as `name@number`, that stop holding on to their data."""
    objects: int
    cache_entries: int
    scratch_files: int
    bytes: int
    kept_objects: int
    kept_bytes: int

    def __str__(self) -> str:
        release, delete, keep = ("Released", "Deleted", "Kept") if self.deleted else _CONDITIONAL
        lines = [
            f"{release} the data of {', '.join(self.released)}" if self.released else "",
            f"{delete} {format_size(self.bytes)}: {self.objects:,} objects, {self.cache_entries:,} cache entries, "
            f"{self.scratch_files:,} unfinished downloads",
            f"{keep} {format_size(self.kept_bytes)}: {self.kept_objects:,} objects",
        ]
        return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class _Retention:
    name: str
    kept: list[refs.RefEntry]
    released: list[refs.RefEntry]


def check_retention(keep: int | None) -> None:
    """Refuse a `keep` that would release a ref's current target."""
    if keep is not None and keep < 1:
        raise InputError(f"keep must be 1 or more, not {keep}; `veritok ref rm` drops a name with all its data")


def collect(store: Store, keep: int | None, names: Sequence[str], *, delete: bool) -> Garbage:
    """Find the garbage, and with `delete` delete it."""
    if isinstance(store.backend, FolderBackend) and not store.backend.root.is_dir():
        raise NotFoundError(f"there is no store at {store}")
    with exclusive_lease(store, "gc") if delete else nullcontext() as lease:
        retentions = _retentions(store, keep, names)
        needed = {key for retention in retentions for entry in retention.kept for key in _needed_by(store, entry)}
        stored = _own_files(store, OBJECTS)
        objects = [listed for listed in stored if listed.key not in needed]
        entries = _stale_cache_entries(store, needed)
        scratch = _own_files(store, STAGING)
        if lease:
            _release(store, lease, retentions, [*entries, *objects, *scratch])
    return Garbage(
        deleted=delete,
        released=tuple(f"{e.name}@{e.number}" for retention in retentions for e in retention.released),
        objects=len(objects),
        cache_entries=len(entries),
        scratch_files=len(scratch),
        bytes=_size([*entries, *objects, *scratch]),
        kept_objects=len(stored) - len(objects),
        kept_bytes=_size(stored) - _size(objects),
    )


def names_holding(store: Store, digests: Collection[str]) -> tuple[str, ...]:
    """The names that keep any of these objects from being freed."""
    keys = set(map(object_key, digests))
    return tuple(
        retention.name
        for retention in (_retentions(store, None, ()) if keys else ())
        if any(not keys.isdisjoint(_needed_by(store, entry)) for entry in retention.kept)
    )


def make_room(store: Store, name: str) -> None:
    """Free enough of a full store for one more entry of a ref, by deleting files that only save time."""
    refs.journal_of(store, name).drop_hint()
    for entry in _own_files(store, CACHE)[:_SPARE_ENTRIES]:
        store.backend.delete(entry.key)


def _own_files(store: Store, folder: str) -> list[Listed]:
    """A store can be the top of a bucket or of a project, where others keep files in a `cache` or `tmp` too."""
    return [listed for listed in store.backend.list(folder) if _OWN_NAMES[folder].fullmatch(listed.key, len(folder))]


def _retentions(store: Store, keep: int | None, chosen: Sequence[str]) -> list[_Retention]:
    names = refs.names(store)
    if unknown := sorted(set(chosen) - set(names)):
        raise refs.unknown_name(store, unknown[0])
    return [_retention(store, name, keep if name in (chosen or names) else None) for name in names]


def _retention(store: Store, name: str, keep: int | None) -> _Retention:
    history = refs.history(store, name)
    if history and history[-1].target is None:
        return _Retention(name, [], [entry for entry in history[_released_count(store, name) :] if entry.target])
    # Whatever the note says, a name's current target is never let go.
    holding = [entry for entry in history[:-1][_released_count(store, name) :] + history[-1:] if entry.target]
    first_kept = max(len(holding) - keep, 0) if keep else 0
    return _Retention(name, holding[first_kept:], holding[:first_kept])


def _released_count(store: Store, name: str) -> int:
    with suppress(AbsentError, ValueError):
        return max(int(store.backend.read(f"{RELEASED}/{name}", 0, 16)), 0)
    return 0


def _needed_by(store: Store, entry: refs.RefEntry) -> Iterator[str]:
    try:
        for link in reachable(store, str(entry.target)):
            yield object_key(link.digest)
            if link.part == "manifest":
                yield from (object_key(file) for run in read_runs(store, link.digest) for file in run.files.values())
    except (InputError, IntegrityError, UnsupportedError) as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else IntegrityError
        raise kind(
            f"nothing was deleted, as what {entry.name}@{entry.number} needs can't be worked out: {error}. Rebuild it, "
            "or let it go with `veritok ref rm` or --keep"
        ) from error


def _stale_cache_entries(store: Store, needed: set[str]) -> list[Listed]:
    entries = _own_files(store, CACHE)
    with ThreadPoolExecutor(_THREADS) as pool:
        stale = list(pool.map(partial(_is_stale, store, needed), entries))
    return [entry for entry, is_stale in zip(entries, stale, strict=True) if is_stale]


def _is_stale(store: Store, needed: set[str], entry: Listed) -> bool:
    """An entry that names no object, such as a count, can't be tied to anything that is kept."""
    try:
        digests = _DIGEST.findall(store.backend.read(entry.key, 0, MAX_JSON_BYTES).decode(errors="replace"))
    except AbsentError:  # a dry run holds no lease
        return False
    return not digests or not needed.issuperset(map(object_key, digests))


def _release(store: Store, lease: Lease, retentions: list[_Retention], garbage: list[Listed]) -> None:
    """The notes come first if they fit, so that the next `gc` after a killed one doesn't miss these manifests."""
    try:
        _record_releases(store, retentions)
    except FullError:
        _delete(store, lease, garbage)
        _record_releases(store, retentions)
    else:
        _delete(store, lease, garbage)


def _record_releases(store: Store, retentions: list[_Retention]) -> None:
    for retention in retentions:
        if retention.released:
            store.backend.write(f"{RELEASED}/{retention.name}", [b"%d\n" % retention.released[-1].number])


def _delete(store: Store, lease: Lease, garbage: list[Listed]) -> None:
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(garbage), _BATCH):
            lease.confirm()
            list(pool.map(store.backend.delete, [listed.key for listed in garbage[start : start + _BATCH]]))


def _size(files: Iterable[Listed]) -> int:
    return sum(listed.size for listed in files)
