"""Freeing the objects that no ref needs. History, run records and signatures are small, and are never deleted."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from veritok._util.text import format_size
from veritok._util.threads import map_ahead
from veritok.errors import InputError, IntegrityError, NotFoundError, UnsupportedError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import AbsentError, FullError, Listed
from veritok.storage.backends.folder import STAGING, FolderBackend
from veritok.storage.cache import CACHE
from veritok.storage.holdings import marked_checkpoints, marker_key
from veritok.storage.leases import Lease, exclusive_lease
from veritok.storage.manifests import CorpusManifest
from veritok.storage.packs import packed_files
from veritok.storage.runs import read_runs
from veritok.storage.store import MAX_OBJECT_BYTES, OBJECTS, Store, object_key

RELEASED = "released"
"""For each name, how many of its first entries have given up their data. Their manifests may be missing."""

_THREADS = 16
_BATCH = 256
_SPARE_ENTRIES = 4
_HOLDERS_SHOWN = 5
_CONDITIONAL = ("Would release", "Would delete", "Would keep")
_OWN_NAMES = {
    OBJECTS: re.compile(r"/[0-9a-f]{2}/[0-9a-f]{64}"),
    CACHE: re.compile(r"/[0-9a-f]{2}/[0-9a-f]{64}\.json"),
    STAGING: re.compile(r"/[0-9a-f]{64}\.part"),
}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass(frozen=True)
class HeldEntry:
    """An entry that lets go of its data in vain, as others hold it."""

    entry: str
    what: Literal["data", "text"]
    """With "text", its tokens go and its corpus stays."""
    by: tuple[str, ...]

    def __str__(self) -> str:
        more = len(self.by) - _HOLDERS_SHOWN
        holders = ", ".join(self.by[:_HOLDERS_SHOWN]) + f" and {more:,} more" * (more > 0)
        return f"The {self.what} of {self.entry} stays, held by {holders}"


@dataclass(frozen=True)
class Garbage:
    """What `gc` deleted, or would delete. The fields are the keys of `veritok gc --json`."""

    deleted: bool
    released: tuple[str, ...]
    """The entries, as `name@number`, whose data goes."""
    held: tuple[HeldEntry, ...]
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
            *map(str, self.held),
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
    earlier: list[refs.RefEntry]
    """Those that an earlier `gc` released."""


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
        stored = _own_files(store, OBJECTS)
        needed, holders = _needs(store, retentions, {listed.key for listed in stored})
        objects = [listed for listed in stored if listed.key not in needed]
        entries = _stale_cache_entries(store, needed)
        scratch = _own_files(store, STAGING)
        freed = {listed.key for listed in objects}
        released, held = _fates(store, retentions, holders, freed)
        if lease:
            _unmark(store, freed)
            _release(store, lease, retentions, [*entries, *objects, *scratch])
    return Garbage(
        deleted=delete,
        released=tuple(released),
        held=tuple(held),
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
        if any(key in keys for entry in retention.kept for key, _ in _needed_by(store, entry, keys))
    )


def kept_entries(store: Store, name: str) -> list[refs.RefEntry]:
    """The entries of a name that haven't given up their data."""
    return _retention(store, name, None).kept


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
    is_removed = bool(history) and history[-1].target is None
    # Whatever the note says, a name's current target is never let go.
    count = min(_released_count(store, name), len(history) - 1)
    earlier, holding = ([entry for entry in part if entry.target] for part in (history[:count], history[count:]))
    first_kept = len(holding) if is_removed else max(len(holding) - keep, 0) if keep else 0
    return _Retention(name, holding[first_kept:], holding[:first_kept], earlier)


def _released_count(store: Store, name: str) -> int:
    with suppress(AbsentError, ValueError):
        return max(int(store.backend.read(f"{RELEASED}/{name}", 0, 16)), 0)
    return 0


def _needs(store: Store, retentions: list[_Retention], stored: set[str]) -> tuple[set[str], dict[str, list[str]]]:
    """The keys of all that the kept entries need, and by the key of each manifest, which of them need it."""
    needed, holders = set(), defaultdict(list)
    for entry in (entry for retention in retentions for entry in retention.kept):
        for key, is_manifest in dict(_needed_by(store, entry, stored)).items():
            needed.add(key)
            if is_manifest:
                holders[key].append(_label(entry))
    return needed, dict(holders)


def _needed_by(store: Store, entry: refs.RefEntry, stored: set[str]) -> Iterator[tuple[str, bool]]:
    """The key of each object, and whether it is a manifest.

    A packed file that is also `stored` by itself was downloaded. It stays, so that it needn't be downloaded again.
    """
    try:
        artifact = Artifact.read(store, str(entry.target))
        for each, objects in (own for kept in (artifact, *artifact.held_ancestors()) for own in kept.contents()):
            yield from ((object_key(one.digest), one.category == "manifest") for one in objects)
            for packed in packed_files(each.manifest) if isinstance(each.manifest, CorpusManifest) else ():
                if (key := object_key(packed.digest)) in stored:
                    yield from ((key, False), (object_key(packed.chunks), False))
            for run in read_runs(store, each.digest):
                yield from ((object_key(file), False) for file in run.files.values())
    except (InputError, IntegrityError, UnsupportedError) as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else IntegrityError
        raise kind(
            f"nothing was deleted, as what {_label(entry)} needs can't be worked out: {error}. Rebuild it, "
            "or let it go with `veritok ref rm` or --keep"
        ) from error


def _fates(
    store: Store, retentions: list[_Retention], holders: dict[str, list[str]], freed: set[str]
) -> tuple[list[str], list[HeldEntry]]:
    """Whose data goes now, and whose is held. An entry is named as held by every `gc` until its data goes."""
    released, held = [], []
    for retention in retentions:
        for number, entry in enumerate([*retention.earlier, *retention.released]):
            key, is_new = object_key(str(entry.target)), number >= len(retention.earlier)
            corpus, weights = _held_apart(store, str(entry.target)) if key in holders or key in freed else (None, set())
            if not weights.isdisjoint(freed):  # its children hold its manifest, but not its files
                released.append(_label(entry))
            elif key in holders and (is_new or not weights):
                held.append(HeldEntry(_label(entry), "data", tuple(holders[key])))
            elif corpus in holders:
                held.append(HeldEntry(_label(entry), "text", tuple(holders[corpus])))
            elif is_new or key in freed:
                released.append(_label(entry))
    return released, held


def _held_apart(store: Store, digest: str) -> tuple[str | None, set[str]]:
    """The key of an artifact's corpus and those of a checkpoint's files, which can stay or go without the manifest."""
    with suppress(InputError, IntegrityError, UnsupportedError):  # what can't be read must still be let go
        artifact = Artifact.read(store, digest)
        corpus = artifact.digest_of("corpus")
        return corpus and object_key(corpus), set(map(object_key, artifact.weights))
    return None, set()


def _label(entry: refs.RefEntry) -> str:
    return f"{entry.name}@{entry.number}"


def _unmark(store: Store, freed: set[str]) -> None:
    """Markers go before the files, so that weights which were freed never count as lost."""
    for digest in marked_checkpoints(store):
        _, weights = _held_apart(store, digest)
        if not weights or not freed.isdisjoint({object_key(digest), *weights}):
            store.backend.delete(marker_key(digest))


def _stale_cache_entries(store: Store, needed: set[str]) -> list[Listed]:
    entries = _own_files(store, CACHE)
    stale = map_ahead(partial(_is_stale, store, needed), entries, _THREADS)
    return [entry for entry, is_stale in zip(entries, stale, strict=True) if is_stale]


def _is_stale(store: Store, needed: set[str], entry: Listed) -> bool:
    """An entry that names no object, such as a count, can't be tied to anything that is kept."""
    try:
        digests = _DIGEST.findall(store.backend.read(entry.key, 0, MAX_OBJECT_BYTES).decode(errors="replace"))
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
