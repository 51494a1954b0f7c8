"""Comparing a fetched folder's files with those that its manifests call for."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from veritok.errors import InputError, IntegrityError
from veritok.folders import layout
from veritok.folders.opening import FetchedStore, open_folder
from veritok.folders.staging import file_names
from veritok.storage.digests import PREFIX, digest_of, parse_digest


@dataclass(frozen=True)
class FolderCheck:
    """Files are named relative to the folder."""

    digest: str
    files: int
    changed: tuple[str, ...]
    missing: tuple[str, ...]
    extra: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not (self.changed or self.missing or self.extra)


def check_folder(path: str | os.PathLike[str], expect: str | None = None) -> FolderCheck:
    """Hash every file against the digest `expect`, or without one, against the folder's own manifest.

    Raises `IntegrityError` if the folder holds another artifact, or if a hidden object that says which files there
    should be is itself damaged or missing. Roots are not recomputed here.
    """
    folder = Path(path).expanduser().absolute()
    hidden = FetchedStore(folder, {})
    digest = _digest_to_check(folder, hidden, expect)
    derived = {name: digest_of(data) for name, data in layout.derived_files(hidden, digest).items()}
    wanted = layout.object_files(hidden, digest) | derived
    present = set(file_names(folder))
    return FolderCheck(
        digest=digest,
        files=len(wanted),
        changed=tuple(name for name in sorted(wanted.keys() & present) if file_digest(folder / name) != wanted[name]),
        missing=tuple(sorted(wanted.keys() - present)),
        extra=tuple(sorted(present - wanted.keys())),
    )


def _digest_to_check(folder: Path, hidden: FetchedStore, expect: str | None) -> str:
    expected = parse_digest(expect) if expect is not None else None
    if expect is not None and expected is None:
        raise InputError(f"{expect!r} is not a full digest: give sha256: and 64 hex digits")
    try:
        digest = open_folder(folder)[1]
    except IntegrityError:
        if expected and hidden.has(expected):  # so a damaged manifest.json is named like any other file
            return expected
        raise
    if expected and digest != expected:
        raise IntegrityError(f"{folder} holds {digest}, not {expected}")
    return digest


def file_digest(path: Path) -> str | None:
    """None for anything but a regular file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return PREFIX + hashlib.file_digest(file, "sha256").hexdigest()
