"""Folders of ordinary files: holding one to a list of digests, and writing one whole or not at all."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from veritok._util.files import locked, writing
from veritok.errors import InputError
from veritok.storage.digests import digest_of_file

_STAGING = ".veritok-partial"
_LOCK, _FILES = "lock", "files"
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})
# What a clone or a download from the hub adds. A glob such as **/*.parquet would find rows that hid there.
HUB_FILE = re.compile(r"\.gitattributes|(\.git|\.cache/huggingface)/.+(?<!\.parquet)")


@dataclass(frozen=True)
class FolderCheck:
    """Files are named relative to the folder."""

    changed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Notes on what was passed over."""
    obstacle: str | None = None
    """Why some of the artifact's own files couldn't be checked."""
    files: int = 0
    """How many were looked for."""

    @property
    def ok(self) -> bool:
        return not (self.changed or self.missing or self.extra)


@dataclass(frozen=True)
class FolderKind:
    """How to tell a folder that a command wrote before, which it may replace."""

    command: str
    marker: str
    """The entry by which the folder is known."""
    written_last: str
    """The file that says that the folder is whole: the first to go and the last to come."""
    owns: Callable[[str], object]
    is_marker: Callable[[Path], bool]
    """Whether the command made the entry at this path, and not a user who chose the same name."""


def file_names(folder: Path) -> list[str]:
    """Every file and link below a folder, as sorted relative paths. Links are not followed."""
    names = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in (*files, *links)]
    return sorted(names)


def is_litter(path: Path) -> bool:
    """Whether this is what a file manager leaves in a folder that it has shown.

    The name alone won't do: pointed at a folder, pyarrow and Spark read a Parquet file called `Thumbs.db` as rows.
    """
    if path.name not in _LITTER or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read() != b"PAR1"


def file_digest(path: Path) -> str | None:
    """None for anything but a regular file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return digest_of_file(file)


def compare_files(folder: Path, wanted: dict[str, str]) -> FolderCheck:
    """Compare all that a folder holds with the digests that its files should have."""
    present = set(file_names(folder))
    extra = present - wanted.keys()
    litter = {name for name in extra if is_litter(folder / name)}
    of_hub = {name for name in extra if HUB_FILE.fullmatch(name)}
    return FolderCheck(
        files=len(wanted),
        changed=tuple(sorted(name for name in wanted.keys() & present if file_digest(folder / name) != wanted[name])),
        missing=tuple(sorted(wanted.keys() - present)),
        extra=tuple(sorted(extra - litter - of_hub)),
        unchecked=(
            *(f"{name}, a file manager's own file, which is no part of the artifact" for name in sorted(litter)),
            *(
                f"{name}, which git or the model hub added, and is no part of the artifact"
                for name in sorted({name.partition("/")[0] for name in of_hub})
            ),
        ),
    )


@contextmanager
def staged_folder(target: Path, kind: FolderKind) -> Iterator[Path]:
    """Yield an empty folder, whose contents become `target`'s if the block succeeds. No user's file is harmed."""
    with writing(target):
        _check_replaceable(target, kind)
        # A folder that exists may be a mount point or a shell's working directory, so it is filled, not renamed over.
        in_place = target.exists()
        staging = target / _STAGING if in_place else target.with_name(f".{target.name}{_STAGING}")
        with _claimed(staging, target) as files:
            yield files
            if in_place:
                _check_replaceable(target, kind)
                _swap(files, target, kind)
            else:
                files.rename(target)


@contextmanager
def _claimed(staging: Path, target: Path) -> Iterator[Path]:
    staging.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(staging / _LOCK, wait=False))
        except TimeoutError:
            raise InputError(f"another process is writing {target}: wait for it, or choose another folder") from None
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        for leftover in set(staging.iterdir()) - {staging / _LOCK}:  # of a run that was killed
            _remove(leftover)
        (staging / _FILES).mkdir()
        yield staging / _FILES


def _check_replaceable(target: Path, kind: FolderKind) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file: give a new or empty folder")
    was_ours = kind.is_marker(target / kind.marker) or kind.is_marker(target / _STAGING / _FILES / kind.marker)
    names = (name for name in file_names(target) if not (name.startswith(f"{_STAGING}/") or is_litter(target / name)))
    if foreign := [name for name in names if not (was_ours and kind.owns(name))]:
        shown = min(foreign, key=lambda name: name.startswith("."))  # one that `ls` shows, if there is any
        raise InputError(f"{target} holds {shown}, which `{kind.command}` didn't write: give a new or empty folder")


def _swap(files: Path, target: Path, kind: FolderKind) -> None:
    """Every old file goes before any new one comes, so the two never mix."""
    (target / kind.written_last).unlink(missing_ok=True)
    for old in list(target.iterdir()):
        if old.name != _STAGING and (
            old.is_symlink() or old.is_file() or file_names(old)
        ):  # not, say, an empty lost+found
            _remove(old)
    for new in sorted(files.iterdir(), key=lambda path: (path.name == kind.written_last, path.name != kind.marker)):
        new.replace(target / new.name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
