"""Where a source file comes from, and what is claimed about it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from veritok._util.urls import redact
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage.backends import AbsentError
from veritok.storage.manifests import SourceFile


@dataclass(frozen=True, slots=True)
class Origin:
    """One file to download."""

    url: str = field(repr=False)
    """An absolute path, a URL or a digest. It may hold a secret: show it only through `redact`."""
    name: str
    """Its path from the folder or the glob's root that it was found in; otherwise its bare name."""
    size: int | None = None
    sha1: str | None = None
    sha256: str | None = None
    """Like `sha1`, bare lower-case hex, published by the mirror or pinned in the recipe."""
    is_named: bool = False
    """Whether it is in a folder or the recipe names it, so that its path is its document's id in every edition."""
    is_listed: bool = False
    """Whether a mirror's listing names it. If it is missing, the mirror is then at fault, and not the recipe."""
    is_public: bool = False
    """Whether anyone can get this file, though perhaps not from this URL."""
    is_crawl: bool = False
    """Whether it is on a crawl's mirror."""
    packed: SourceFile | None = None
    """For a digest, where the store has the file, if that is in a pack."""

    @property
    def has_checksum(self) -> bool:
        return bool(self.sha1 or self.sha256)


@dataclass(frozen=True)
class Located:
    """A source's files in reading order, and the date of its dump if it is one."""

    date: str | None
    origins: tuple[Origin, ...]
    is_code: bool = False
    """Whether they are source files. No file tells that alone, as a README or a JSON file may be one of them."""


def checked(origin: Origin, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass the blocks on, and raise after the last unless they are the file that `origin` describes."""
    claims = {"sha1": origin.sha1, "sha256": origin.sha256}
    hashers = {name: hashlib.new(name, usedforsecurity=False) for name, claim in claims.items() if claim}
    size = 0
    for block in blocks:
        size += len(block)
        if origin.size is not None and size > origin.size:
            raise IntegrityError(f"{redact(origin.url)} is larger than its listed size of {origin.size} bytes")
        for hasher in hashers.values():
            hasher.update(block)
        yield block
    if origin.size is not None and size != origin.size:
        raise IntegrityError(f"{redact(origin.url)} has {size} bytes, but its listed size is {origin.size}")
    for name, hasher in hashers.items():
        if hasher.hexdigest() != claims[name]:
            raise IntegrityError(
                f"{redact(origin.url)} has the wrong checksum: its SHA-{name[3:]} is {hasher.hexdigest()}, "
                f"not {claims[name]}; the file is damaged, or isn't the one that was listed or pinned"
            )


@contextmanager
def reporting_absence(origin: Origin) -> Iterator[None]:
    """Say whose fault a missing file is: the mirror's if it lists the file, and otherwise the recipe's."""
    try:
        yield
    except AbsentError:
        if origin.is_listed:
            raise UnreachableError(f"the mirror lists {redact(origin.url)} but doesn't have it; try later") from None
        raise InputError(f"{redact(origin.url)}: no such file") from None
