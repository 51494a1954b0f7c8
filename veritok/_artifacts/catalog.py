"""The names in a store: listing them, their histories, and moving them by hand."""

import re
from dataclasses import dataclass

from veritok.errors import InputError, IntegrityError, MissingObjectError, UnsupportedError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.backends import FullError
from veritok.storage.gc import make_room
from veritok.storage.holdings import lacking_parts
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import CorpusManifest, DatasetManifest, read_manifest
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import Store, StoreLike


@dataclass(frozen=True)
class Listing:
    """A name in a store, and what it names now."""

    name: str
    digest: str | None = None
    time: str | None = None
    kind: str | None = None
    documents: int | None = None
    tokens: int | None = None
    partial: bool = False
    problem: str | None = None
    """Why the rest couldn't be read. One bad ref doesn't hide the others."""


@dataclass(frozen=True)
class LogEntry:
    """One move of a name. `target` is None where the name was removed."""

    number: int
    time: str
    target: str | None
    hash: str
    previous: str | None


@dataclass(frozen=True)
class RefMove:
    """What a name points at now, and what it did before."""

    name: str
    target: str | None
    previous: str | None
    moved: bool


def ls(store: StoreLike = None) -> list[Listing]:
    """Each name in a store, with what it names now."""
    opened = Store.open(store)
    return [listing for name in refs.names(opened) if (listing := _listing(opened, name))]


def log(name: str, store: StoreLike = None, *, seen: str | None = None) -> list[LogEntry]:
    """A name's history, oldest first, after checking its links.

    Links can't show that the newest entries were cut off or rewritten. The hash of an entry `seen` earlier can.
    """
    if seen is not None and not re.fullmatch(r"[0-9a-f]{64}", seen):
        raise InputError(f"give an entry's hash in full, as the 64 hex digits that `log` prints, not {seen[:100]!r}")
    opened = Store.open(store)
    entries = [
        LogEntry(entry.number, entry.time, entry.target, str(refs.entry_hash(entry)), entry.previous)
        for entry in refs.history(opened, name)
    ]
    if seen is not None and seen not in (entry.hash for entry in entries):
        raise IntegrityError(
            f"no entry of {name} has the hash {seen}: if one ever had, the history was rolled back or rewritten"
        )
    if not entries:
        raise refs.unknown_name(opened, name)
    return entries


def set_ref(name: str, ref: Ref, store: StoreLike = None) -> RefMove:
    """Point `name` at what `ref` names, such as `simplewiki@3` to roll back. The store must hold all of it."""
    ref, store = unpack(ref, store)
    opened = Store.open(store)
    refs.check_name(name)
    digest = refs.find(opened, ref)
    with shared_lease(opened, f"ref set {name}") as lease:
        if not _is_whole(opened, digest):
            raise MissingObjectError(
                f"{name} was not moved: {opened} doesn't hold all of {ref}. `veritok gc` may have freed it; "
                f"`veritok verify {ref}` names what is missing"
            )
        lease.confirm()
        return _move(opened, name, digest)


def remove_ref(name: str, store: StoreLike = None) -> RefMove:
    """Drop a name. Its history stays, and so does its data until the next `gc`."""
    opened = Store.open(store)
    if refs.head(opened, name) is None:
        raise refs.unknown_name(opened, name)
    try:
        return _move(opened, name, None)
    except FullError:
        make_room(opened, name)
        return _move(opened, name, None)


def _is_whole(store: Store, digest: str) -> bool:
    try:
        for each, objects in Artifact.read(store, digest).contents():
            excused = {"weights", *(lacking_parts(each) if each.kind == "corpus" else ())}
            if not store.has_all(one.digest for one in objects if one.category not in excused):
                return False
    except MissingObjectError:
        return False
    return True


def _move(store: Store, name: str, target: str | None) -> RefMove:
    succeeded: list[refs.RefEntry | None] = []
    if not refs.set_ref(store, name, target, succeeded.append):
        return RefMove(name, target, target, moved=False)
    return RefMove(name, target, succeeded[-1].target if succeeded[-1] else None, moved=True)


def _listing(store: Store, name: str) -> Listing | None:
    try:
        entry = refs.head(store, name)
        if not entry or not entry.target:
            return None
        manifest = read_manifest(store, entry.target)
    except (IntegrityError, InputError, UnsupportedError) as error:
        return Listing(name, problem=str(error))
    if not isinstance(manifest, CorpusManifest | DatasetManifest):
        return Listing(name, entry.target, entry.time, manifest.kind)
    tokens = manifest.token_count if isinstance(manifest, DatasetManifest) else None
    return Listing(name, entry.target, entry.time, manifest.kind, manifest.counts.documents, tokens, manifest.partial)
