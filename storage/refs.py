"""Names for artifacts. A ref is an append-only history in which each entry holds the hash of the one before."""

import difflib
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, Protocol, TypeVar, overload, runtime_checkable

from veritok.errors import InputError, IntegrityError, NotFoundError, VeritokError
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.digests import PREFIX, Digest, Hash, parse_digest
from veritok.storage.journal import Journal, now
from veritok.storage.records import Count, Record
from veritok.storage.store import OBJECTS, Store, StoreLike

REFS = "refs"

# Twelve hex digits or more always mean a digest, so that a store can't shadow one with a name.
_NAME = re.compile(r"(?![0-9a-fA-F]{12,}$)[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_ENTRY = re.compile(r"(.+)@([0-9]{1,8})")
_DIGEST_PREFIX = re.compile(r"(?:sha256:)?([0-9a-f]{4,63})")


@runtime_checkable
class Result(Protocol):
    """What a public function returned for an artifact, such as a `BuildResult` or a `Checkpoint`."""

    @property
    def digest(self) -> str: ...


Ref = str | Result
RefOrFolder = Ref | os.PathLike[str]
PathT = TypeVar("PathT", bound=os.PathLike[str])


class RefEntry(Record):
    """One move of a name."""

    kind: Literal["ref"] = "ref"
    format: Literal[1] = 1
    name: str
    number: Count
    previous: Hash | None
    target: Digest | None
    """None says that the name was removed."""
    time: str


def is_name(text: str) -> bool:
    """Whether a ref may have this name."""
    return _NAME.fullmatch(text) is not None


def check_name(name: str) -> str:
    """The name, if a ref may have it."""
    if not is_name(name):
        raise InputError(
            f"{name!r} can't name a ref: use up to 128 ASCII letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit, and not like a digest"
        )
    return name


def head(store: Store, name: str) -> RefEntry | None:
    """A name's last entry, if it has any. The links before it are not checked."""
    journal = journal_of(store, name)
    length = journal.length()
    return _read_entry(journal, name, length) if length else None


def history(store: Store, name: str) -> list[RefEntry]:
    """A name's entries, oldest first, after checking that none before the last was edited or removed."""
    journal = journal_of(store, name)
    entries: list[RefEntry] = []
    for number in range(1, max(journal.length(), journal.last_listed()) + 1):
        entry = _read_entry(journal, name, number)
        if entry.previous != entry_hash(entries[-1] if entries else None):
            raise IntegrityError(f"the history of {name} was edited: entry {number} doesn't follow entry {number - 1}")
        entries.append(entry)
    return entries


def set_ref(
    store: Store, name: str, target: str | None, guard: Callable[[RefEntry | None], None] | None = None
) -> bool:
    """Point a name at `target`, or remove it with None. Returns False if it already was so.

    `guard` sees the entry that is about to be succeeded, again after every lost race, and may raise to stop the move.
    """
    while True:
        last = head(store, name)
        if (last.target if last else None) == target:
            return False
        if guard:
            guard(last)
        number = last.number + 1 if last else 1
        entry = RefEntry(name=name, number=number, previous=entry_hash(last), target=target, time=now())
        if journal_of(store, name).create(number, entry.canonical()):
            return True


def names(store: Store) -> list[str]:
    """Every name that has a history, removed ones included."""
    folders = {listed.key.removeprefix(f"{REFS}/").rpartition("/")[0] for listed in store.backend.list(REFS)}
    return sorted(filter(is_name, folders))


def name_in(ref: str) -> str | None:
    """The name that a REF asks by, if it may be one."""
    name = match[1] if (match := _ENTRY.fullmatch(ref)) else ref
    return name if is_name(name) else None


@overload
def unpack(ref: Ref, store: StoreLike = None) -> tuple[str, StoreLike]: ...
@overload
def unpack(ref: PathT, store: StoreLike = None) -> tuple[PathT, StoreLike]: ...
def unpack(ref: RefOrFolder, store: StoreLike = None) -> tuple[str | os.PathLike[str], StoreLike]:
    """A result stands for its digest, as its name may have moved, and brings its store if none is given."""
    if isinstance(ref, str | os.PathLike):
        return ref, store
    if not isinstance(digest := getattr(ref, "digest", None), str):
        raise InputError(f"an artifact is given by its name, its digest, or a result that has one, not {ref!r:.100}")
    return digest, store or getattr(ref, "store", None)


def name_asked(ref: Ref, digest: str) -> str | None:
    """The name by which a REF led to `digest`, or that a result got. None for that digest itself, or the start of it.

    The store is not asked again: by denying the name now, it could evade the demand for a signature of that name.
    """
    if not isinstance(ref, str):
        return getattr(ref, "name", None)
    is_prefix = _DIGEST_PREFIX.fullmatch(ref) and digest.startswith(PREFIX + ref)
    return None if is_prefix else name_in(ref)


def resolve(store: Store, ref: str) -> str:
    """The digest for a REF: a digest, a name, `name@N` for entry N of its history, or a unique digest prefix."""
    if isinstance(store.backend, FolderBackend) and not store.backend.root.exists():
        raise NotFoundError(f"there is no store at {store} to hold {ref[:200]!r}: give --store, or set VERITOK_STORE")
    if digest := parse_digest(ref):
        return digest
    name = name_in(ref)
    if name and (entry := head(store, name)):
        if name != ref:
            entry = _numbered(store, entry, int(ref.rpartition("@")[2]))
        if entry.target is None:
            raise NotFoundError(f"{ref} was removed from {store}; `veritok log {name}` shows what it named")
        return entry.target
    if match := _DIGEST_PREFIX.fullmatch(ref):
        return _expand(store, match[1])
    raise unknown_name(store, ref)


def find(store: Store, ref: str) -> str:
    """Like `resolve`, but a full digest must be in the store. Its absence is a finding only to a check."""
    digest = resolve(store, ref)
    if parse_digest(ref) and not store.has(digest):
        raise NotFoundError(f"{store} holds nothing with the digest {digest}; `veritok ls` shows what a store holds")
    return digest


def unknown_name(store: Store, name: str) -> NotFoundError:
    """The error to raise, with the nearest name that the store does have."""
    hint = ""
    with suppress(VeritokError):  # not every store can be listed
        nearest = difflib.get_close_matches(name[:200], set(names(store)) - {name}, n=1)
        hint = f"; did you mean {nearest[0]}?" if nearest else "; `veritok ls` shows what a store holds"
    return NotFoundError(f"{store} has no ref named {name!r}{hint}")


def _numbered(store: Store, last: RefEntry, number: int) -> RefEntry:
    if not 1 <= number <= last.number:
        raise NotFoundError(f"{last.name} has entries 1 to {last.number}, and no entry {number}")
    return history(store, last.name)[number - 1]


def _expand(store: Store, prefix: str) -> str:
    found = (listed.key.rpartition("/")[2] for listed in store.backend.list(f"{OBJECTS}/{prefix[:2]}"))
    matches = [name for name in found if name.startswith(prefix) and parse_digest(name)]
    if not matches:
        raise NotFoundError(f"{store} has no ref named {prefix!r} and no digest that starts with it")
    if len(matches) > 1:
        raise InputError(f"{len(matches)} digests start with {prefix}: give more digits")
    return PREFIX + matches[0]


def journal_of(store: Store, name: str) -> Journal:
    """Each entry is one `RefEntry`."""
    return Journal(store.backend, f"{REFS}/{check_name(name)}")


def _read_entry(journal: Journal, name: str, number: int) -> RefEntry:
    data = journal.read(number)
    entry = RefEntry.parse(data, f"entry {journal.key(number)}")
    if (entry.name, entry.number) != (name, number) or entry.canonical() != data:
        raise IntegrityError(f"the history of {name} was edited: {journal.key(number)} is not as it was written")
    return entry


def entry_hash(entry: RefEntry | None) -> str | None:
    """What the next entry holds as `previous`."""
    return hashlib.sha256(entry.canonical()).hexdigest() if entry else None
