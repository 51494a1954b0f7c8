"""Which of the files that a recipe's entries stand for are read, and what they are called."""

import glob
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from veritok._formats import choosing, repositories
from veritok._formats.choosing import Splits
from veritok._formats.faults import naming
from veritok._util.text import plural
from veritok._util.urls import redact, split_query
from veritok.configs.recipe import FileSettings, SourceSettings
from veritok.errors import InputError
from veritok.storage.digests import PREFIX
from veritok.storage.opening import is_fetched
from veritok.tasks.download.files import list_files
from veritok.tasks.download.ignored import without_ignored
from veritok.tasks.download.origins import Located, Origin

Warn = Callable[[str], None]


def locate_files(files: Sequence[FileSettings], folder: Path, warn: Warn = lambda _: None) -> tuple[Origin, ...]:
    """Files that are no source's, in the order given. Relative paths start at `folder`."""
    found: list[Origin] = []
    for file in files:
        origins = list_files(file.path, folder, warn)
        if _is_folder(origins):
            origins = _data_in(redact(file.path), origins, None, warn)
        found += _named(file, _pinned(file, origins))
    return tuple(found)


def locate_listed(source: SourceSettings, folder: Path, edition: int, warn: Warn) -> Located:
    """The files of a source that lists them."""
    listed = [(file, list_files(file.path, folder, warn)) for file in source.files]
    is_code = source.format == "code" or (source.may_be_code(edition) and _are_code(listed, source.members))
    found: list[Origin] = []
    for file, origins in listed:
        name, members = redact(file.path), source.members if _is_folder(origins) else None
        if is_code and _is_unchosen(file.path, origins):
            origins = _code_in(name, origins, members, warn)
        elif _is_folder(origins):
            origins = _data_in(name, origins, members, warn)
        if not is_code and (splits := Splits((origin.name for origin in origins), members)).mixed:
            remedy = () if _is_folder(origins) else ("choose one, as with a glob that has *train*",)
            if is_fetched(Path(origins[-1].url).parent.parent):
                remedy = ('write corpus = "…" with the fetched folder, so that each document keeps its split',)
            raise InputError(f"{name} {splits.refusal(*remedy)}")
        found += _named(file, _pinned(file, origins))
    return Located(source.date if source.wiki and source.date != "latest" else None, tuple(found), is_code)


def names_programs(path: str, origins: list[Origin]) -> bool:
    """Whether an entry asks for source files by their names, as `src/*.py` does."""
    return not _is_unchosen(path, origins) and any(repositories.is_program(origin.name) for origin in origins)


def sizes_of(origins: list[Origin]) -> list[tuple[str, int]]:
    """Each file's name and size."""
    return [(origin.name, origin.size or 0) for origin in origins]


def _are_code(listed: list[tuple[FileSettings, list[Origin]]], members: tuple[str, ...] | None) -> bool:
    """All entries are read alike, so a repository mustn't turn a dataset that is listed with it into code."""
    code, data = [], []
    for file, origins in listed:
        patterns, files = members if _is_folder(origins) else None, sizes_of(origins)
        with naming(name := redact(file.path)):
            if names_programs(file.path, origins) or repositories.is_repository(files, patterns):
                code.append(name)
            elif not patterns and repositories.Contents(files).data:
                data.append(name)
    if code and data:
        raise InputError(
            f'{code[0]} holds source files and {data[0]} holds data: set format = "code" to read both as source '
            "files, or give each a source of its own"
        )
    return bool(code)


def _is_folder(origins: list[Origin]) -> bool:
    return all(origin.is_named for origin in origins)


def _is_unchosen(path: str, origins: list[Origin]) -> bool:
    """Whether an entry takes files of any kind: it is a folder, or a glob such as `src/**/*`."""
    return _is_folder(origins) or split_query(path)[0].endswith("*")


def _code_in(folder: str, origins: list[Origin], members: tuple[str, ...] | None, warn: Warn) -> list[Origin]:
    found = [origin for origin in origins if not choosing.is_clutter(origin.name)]
    if ignored := len(found) - len(origins := without_ignored(found)):
        warn(f"{folder}: passed over {plural(ignored, 'file')} that .gitignore lists; name one in files to read it")
    if members:
        return _data_in(folder, origins, members, warn)
    # Archives are a repository's data, unless there is no code outside them.
    packed = () if any(repositories.is_program(origin.name) for origin in origins) else choosing.ARCHIVE_SUFFIXES
    chosen = [
        each for each in origins if repositories.is_source_file(each.name) or choosing.suffix_of(each.name) in packed
    ]
    if not chosen:
        raise InputError(f"{folder} {choosing.nothing_to_read(None)}")
    if skipped := _by_suffix(origins, chosen):
        warn(f"{folder}: {choosing.describe_skipped(skipped, is_code=True)}")
    return chosen


def _data_in(folder: str, origins: list[Origin], members: tuple[str, ...] | None, warn: Warn) -> list[Origin]:
    """Those of a folder's files that are read, by the rules for an archive's."""
    about = [origin for origin in origins if choosing.is_about_the_rest(origin.name, members)]
    others = [origin for origin in origins if not choosing.is_about_the_rest(origin.name, members)]
    chosen = [origin for origin in others if choosing.is_chosen(origin.name, members)]
    if not members and (skipped := _by_suffix(others, chosen)):
        if unread := choosing.unread_documents(skipped):
            raise InputError(f"{folder} {unread}")
        warn(f"{folder}: {choosing.describe_skipped(skipped)}")
    if not chosen or choosing.formats_for(chosen[0].name) == ["text"]:
        chosen += [origin for origin in about if choosing.formats_for(origin.name) == ["text"]]
    if not chosen:
        raise InputError(f"{folder} {choosing.nothing_to_read(members)}")
    return sorted(chosen, key=lambda origin: origin.name)


def _by_suffix(origins: list[Origin], chosen: list[Origin]) -> Counter[str]:
    taken = {origin.name for origin in chosen}
    return Counter(choosing.suffix_of(origin.name) for origin in origins if origin.name not in taken)


def _named(file: FileSettings, origins: list[Origin]) -> list[Origin]:
    if file.name is None:
        return origins
    is_one = len(origins) == 1 and not origins[0].is_named and not glob.has_magic(split_query(file.path)[0])
    return [replace(one, name=file.name if is_one else f"{file.name}/{one.name}", is_named=True) for one in origins]


def _pinned(file: FileSettings, origins: list[Origin]) -> list[Origin]:
    if file.sha256 is None:
        return origins
    if len(origins) > 1:
        raise InputError(f"{redact(file.path)} matches {len(origins)} files, and a sha256 can pin only one")
    return [replace(origins[0], sha256=file.sha256.removeprefix(PREFIX).lower())]
