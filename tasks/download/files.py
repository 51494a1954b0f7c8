"""The files that a recipe lists: paths, globs, URLs, digests, and datasets and models on the Hugging Face hub."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import unquote

from veritok._formats.choosing import is_about_the_rest, is_clutter
from veritok._util import retry
from veritok._util.urls import redact, split_query
from veritok.configs.loading import SHIPPED
from veritok.errors import InputError
from veritok.storage.backends import AbsentError
from veritok.storage.digests import PREFIX, hex_of, parse_digest
from veritok.tasks.download.hub import at_commit
from veritok.tasks.download.origins import Origin
from veritok.tasks.download.transport import as_path, file_system, is_web

BUILTIN = "builtin://"


def list_files(path: str, folder: Path, warn: Callable[[str], None]) -> list[Origin]:
    """The files that an entry stands for, sorted bytewise. A relative path starts at `folder`."""
    pinned, is_public = at_commit(path, warn)
    origins = [replace(origin, is_public=True) if is_public else origin for origin in _expand(pinned, folder)]
    if all(origin.is_named for origin in origins):
        return sorted((origin for origin in origins if not is_clutter(origin.name)), key=lambda origin: origin.name)
    return origins


def list_inputs(path: str, folder: Path, warn: Callable[[str], None]) -> list[Origin]:
    """The same for a filter, whose files need no suffix. Each is named by its entry, as messages call it."""
    origins = list_files(path, folder, warn)
    if len(origins) == 1 and not origins[0].is_named:
        return [replace(origins[0], name=redact(path))]
    if not (origins := [origin for origin in origins if not is_about_the_rest(origin.name, None)]):
        raise InputError(f"{redact(path)} has no file to read")
    return [replace(origin, name=f"{origin.name} in {redact(path)}") for origin in origins]


def _expand(text: str, folder: Path) -> list[Origin]:
    if "\0" in text:
        raise InputError(f"{redact(text)!r} can't name a file: it holds a null character")
    if text.startswith(PREFIX) and (digest := parse_digest(text)):
        return [Origin(digest, digest, sha256=hex_of(digest))]
    if text.startswith(BUILTIN):
        return [_builtin(text.removeprefix(BUILTIN))]
    if re.fullmatch(r"hf:[^/]+/.*", text) and not os.path.lexists(folder / text):
        raise InputError(
            f"{text}: no such file; a dataset on the hub is written hf://datasets/{text[3:]}, "
            f"and a model's file hf://{text[3:]}"
        )
    if path := as_path(text):
        return _expand_path(path, folder)
    if is_web(text):
        return [Origin(text, unquote(redact(text).partition("?")[0].rstrip("/").rpartition("/")[2]))]
    try:
        return retry.retrying(lambda: _expand_url(text))
    except AbsentError:
        raise InputError(f"{redact(text)}: no such file") from None


def _builtin(name: str) -> Origin:
    if name not in os.listdir(SHIPPED):
        raise InputError(f"{BUILTIN}{name}: veritok ships no such file")
    return replace(_local(str(SHIPPED / name)), is_public=True)


def _expand_path(path: Path, folder: Path) -> list[Origin]:
    folder = folder.absolute()
    if (folder / path).is_dir():
        root = _prefix(folder / path)
        return [_local(file, root, is_named=True) for file in _walk(str(folder / path))]
    # A file whose own name has brackets is not a glob.
    if os.path.lexists(folder / path) or not glob.has_magic(str(path)):
        return [_local(str(folder / path))]
    # A shut folder and a broken link are both reported: skipping either would silently drop a part.
    for searched in filter(glob.has_magic, map(str, [path, *path.parents] if path.name == "**" else path.parents)):
        for match in _glob(searched, folder):
            if os.path.isdir(match) and not os.access(match, os.R_OK | os.X_OK):
                raise InputError(f"can't read {match}, where {path} could match: permission denied")
    root = _prefix(folder / _root_of(path))
    found = [_local(match, root) for match in _glob(str(path), folder) if not os.path.isdir(match)]
    if not found:
        raise InputError(f"no file matches {folder / path}")
    return found


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """The files below a folder. Links are followed, unless they lead back up."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"can't read {folder}: {error.strerror}") from None
    for entry in entries:
        if not is_clutter(entry.name + "/" * entry.is_dir()):
            yield from _walk(entry.path, above | {real}) if entry.is_dir() else [entry.path]


def _root_of(pattern: PurePath) -> PurePath:
    """The folder that holds all of a glob's matches."""
    return type(pattern)(*takewhile(lambda part: not glob.has_magic(part), pattern.parts[:-1]))


def _prefix(folder: PurePath) -> str:
    """What the paths of a folder's files start with."""
    return os.path.join(folder, "")


def _glob(pattern: str, folder: Path) -> list[str]:
    root, matches = _prefix(folder), glob.iglob(pattern, root_dir=folder, recursive=True)
    return sorted({os.path.join(root, match).rstrip(os.sep) or os.sep for match in matches}, key=os.fsencode)


def _local(path: str, root: str | None = None, is_named: bool = False) -> Origin:
    """Paths are strings here, as a `Path` takes longer than the system call, and there may be a million."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device, which can't be read twice: save it to a file first")
    name = path.removeprefix(root).replace(os.sep, "/") if root else os.path.basename(path)
    # It is spelt alike in every locale.
    return Origin(path, os.fsencode(name).decode(errors="backslashreplace"), status.st_size, is_named=is_named)


def _expand_url(url: str) -> list[Origin]:
    with file_system(url) as (system, path):
        if not glob.has_magic(path) or ("[" in path and _is_there(system, path)):
            entry = system.info(path)
            if entry["type"] == "directory":
                return [
                    replace(_remote(_with_path(url, path, name), name, entry, PurePosixPath(path)), is_named=True)
                    for name, entry in system.find(path, detail=True).items()
                    if not name.endswith("/")
                ]
            return [_remote(url, path, entry, PurePosixPath(path).parent)]
        matches = system.glob(path, detail=True)
    names = sorted((name for name, entry in matches.items() if entry["type"] != "directory"), key=os.fsencode)
    if not names:
        raise InputError(f"no file matches {redact(url)}")
    return [_remote(_with_path(url, path, name), name, matches[name], _root_of(PurePosixPath(path))) for name in names]


def _is_there(system: Any, path: str) -> bool:
    """fsspec's own `exists` takes any failure for a no."""
    try:
        system.info(path)
    except FileNotFoundError:
        return False
    return True


def _remote(url: str, path: str, entry: dict[str, Any], root: PurePath) -> Origin:
    name = PurePosixPath("/", path).relative_to("/" / root).as_posix()
    # The hub publishes the SHA-256 of its large files, so they are checked, and fetched only once.
    return Origin(url, name, entry.get("size"), sha256=getattr(entry.get("lfs"), "sha256", None))


def _with_path(url: str, pattern: str, match: str) -> str:
    """The URL of one match of a glob, with the host, options and chained file systems of the glob's URL."""
    # A file system may spell the URL's start in another way (abfss://container@account/ is container/), so only the
    # end is replaced.
    root = "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))
    links = url.split("::")
    at = next(number for number, link in enumerate(links) if "://" in link)
    place, query = split_query(links[at])
    folder = place.removesuffix(pattern.removeprefix(root).lstrip("/"))
    links[at] = f"{folder.removesuffix('/')}/{match.removeprefix(root).lstrip('/')}{query}"
    return "::".join(links)
