"""A checkpoint's files on this machine: listing them, hashing them, and holding them to a manifest."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from veritok._artifacts.folders import HUB_FILE, FolderCheck, compare_files, file_digest, file_names, is_litter
from veritok._util.arguments import output_path
from veritok._util.text import plural
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import digest_of_file
from veritok.storage.holdings import keeps_weights
from veritok.storage.manifests import MAX_FILES, CheckpointManifest, SealedFile
from veritok.storage.opening import CARD

_THREADS = 4


def weight_files(path: str | os.PathLike[str]) -> dict[str, Path]:
    """The files to seal, by name: those of a folder, or the one at `path`. A link to a file counts as that file."""
    root = _existing(path)
    if root.is_file():
        return {root.name: root}
    with _reading():
        for _ in os.walk(root, onerror=_raise):  # a folder that can't be listed must not pass for an empty one
            pass
        names = [name for name in file_names(root) if not (HUB_FILE.fullmatch(name) or is_litter(root / name))]
    if not 0 < len(names) <= MAX_FILES:
        raise InputError(f"{root} holds {len(names):,} files, and a checkpoint has from 1 to {MAX_FILES:,}")
    if other := next((name for name in names if not (root / name).is_file()), None):
        raise InputError(f"{root / other} is not a file, or a link to one: move it out of the checkpoint's folder")
    return {name: root / name for name in names}


def hash_files(paths: dict[str, Path]) -> dict[str, SealedFile]:
    """The digest and size of each file. One that changes meanwhile is refused."""
    with _reading(), ThreadPoolExecutor(_THREADS) as pool:
        return dict(zip(paths, pool.map(_hashed, paths.values()), strict=True))


def check_weights(
    artifact: Artifact, path: str | os.PathLike[str] | None, *, complete: bool
) -> tuple[FolderCheck, bool]:
    """Hold the files at `path`, if it is given, to a checkpoint. Also says whether the store must hold its files."""
    if not isinstance(manifest := artifact.manifest, CheckpointManifest):
        if path is not None:
            raise InputError(f"--files takes the weights of a checkpoint, and {artifact.digest} is a {artifact.kind}")
        return FolderCheck(), False
    if path is not None:
        return _compared(path, manifest), keeps_weights(artifact)
    if complete or keeps_weights(artifact):
        return FolderCheck(), True
    count = plural(len(manifest.files), "file")
    obstacle = f"{count} of the model, which the store doesn't hold, couldn't be checked: give --files"
    return FolderCheck(obstacle=obstacle), False


def _compared(path: str | os.PathLike[str], manifest: CheckpointManifest) -> FolderCheck:
    """A model card quotes the checkpoint's digest, so it may be added after the seal."""
    root, wanted = _existing(path), {name: file.digest for name, file in manifest.files.items()}
    with _reading():
        if root.is_file():
            if len(wanted) > 1:
                raise InputError(f"the checkpoint has {len(wanted):,} files: give their folder, not {root}")
            return FolderCheck(changed=() if file_digest(root) in wanted.values() else (root.name,), files=1)
        check = compare_files(root, wanted)
    if CARD not in check.extra:
        return check
    extra = tuple(name for name in check.extra if name != CARD)
    return replace(check, extra=extra, unchecked=(*check.unchecked, f"{CARD}, which was not sealed"))


def _existing(path: str | os.PathLike[str]) -> Path:
    if not os.fspath(path) or not ((root := output_path(path)).is_dir() or root.is_file()):
        raise InputError(f"there is no folder or file {os.fspath(path)!r}")
    return root


def _hashed(path: Path) -> SealedFile:
    with path.open("rb") as file:
        before = os.fstat(file.fileno())
        digest = digest_of_file(file)
        after = os.fstat(file.fileno())
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise InputError(f"{path} changed while it was being hashed: seal it when every rank has finished writing")
    return SealedFile(digest=digest, size=after.st_size)


def _raise(error: OSError) -> None:
    raise error


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from None
