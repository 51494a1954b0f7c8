"""From the paths that a user typed to sources: sets of files that one set of keys can read."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from veritok._formats import archives, choosing
from veritok._formats.base import Archive, Compression, File, FileType, SniffOptions
from veritok._formats.choosing import Splits, split_of
from veritok._formats.faults import inside, naming
from veritok._formats.repositories import Contents
from veritok._formats.sniffing import archive_of, sniff, sniff_member
from veritok._formats.survey import Survey, survey
from veritok._init.fetched import fetched_corpora, refuse_fetched
from veritok._util.urls import redact, scheme_of
from veritok.configs.recipe import FileSettings
from veritok.errors import InputError
from veritok.tasks.download import Origin
from veritok.tasks.download.files import list_files
from veritok.tasks.download.lazy_file import LazyFile
from veritok.tasks.download.selection import names_programs, sizes_of

_WIKI = re.compile(r"[a-z][a-z0-9_]*wik(?:i|tionary|ibooks|inews|iquote|isource|iversity|ivoyage|imedia)")
_EXTENSION = re.compile(r"(?:\.[A-Za-z0-9]+)?(?:\.(?:bz2|gz|xz|zstd?))?\Z")
# Of each suffix, so many files are looked at. If they agree, the others are taken to be like them.
_LOCAL_LOOKS, _REMOTE_LOOKS = 24, 2
_TAR_BYTES = 2**26  # its members can only be listed by reading it
_DUMP_INDEX = "multistream-index"
_EVERY_FILE = ("*",)
_SPARK_MARK = "_SUCCESS"
_CODE = Survey(FileType(format="code", compression="none"))

Kind = tuple[str, str, tuple[str, ...]]
"""A format, a wiki and the fields with the text."""
Entry = tuple[str, Callable[[], Survey]]
"""A file's name, and a way to look at it that lasts until the next entry."""


@dataclass
class FileGroup:
    """The files of one source."""

    paths: list[str]
    """As they would be typed where the command runs."""
    surveys: list[Survey] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Each file's path from its folder or archive."""
    members: tuple[str, ...] = ()
    is_corpus: bool = False
    """Whether its one path is that of a fetched corpus. Such a source has no surveys."""


def is_wiki(word: str) -> bool:
    """Whether a word is a wiki's database name, and no file's."""
    return _WIKI.fullmatch(word) is not None and not os.path.lexists(word)


def find_sources(paths: Sequence[str], options: SniffOptions, warn: Callable[[str], None]) -> list[FileGroup]:
    """Files that are alike share a source, in the order given."""
    sources: dict[object, FileGroup] = {}
    for path in dict.fromkeys(paths):
        for found in _in_path(path, options, warn):
            if found.is_corpus:
                sources.setdefault(Path(found.paths[0]).expanduser().resolve(), found)
            elif (earlier := sources.setdefault((_kind(found.surveys[0]), found.members), found)) is not found:
                earlier.paths += found.paths
                earlier.surveys += found.surveys[: max(_LOCAL_LOOKS - len(earlier.surveys), 0)]
                earlier.names += found.names
    return list(sources.values())


def _in_path(path: str, options: SniffOptions, warn: Callable[[str], None]) -> list[FileGroup]:
    if not os.path.lexists(path) and re.fullmatch(r"\w*", path):
        raise InputError(f"{path}: no such file; a wiki is given by its database name, such as simplewiki or dewiki")
    try:
        origins = list_files(FileSettings(path=path).path, Path.cwd(), warn)
    except ValueError:
        raise InputError(f"no recipe can name {path!r}: rename it") from None
    if not origins:
        raise InputError(f"{redact(path)} {choosing.nothing_to_read(None)}")
    if folders := fetched_corpora(path, origins, warn):
        return [FileGroup([folder], is_corpus=True) for folder in folders]
    code = [FileGroup([path], [_CODE], [origin.name for origin in origins])]
    if options.format == "code" or (not options.format and names_programs(path, origins)):
        return code
    files = _files_in(path, origins, options)
    refuse_fetched(path, [name for name, _ in files])
    contents = Contents(() if options.format else files)
    if contents.is_data:
        try:
            return _data_in(path, origins, options, warn)
        except InputError as error:
            # Only a look inside tells whether JSON files are records or a program's settings.
            is_json = all(choosing.suffix_of(name) == "json" for name in contents.data)
            if not (contents.programs and is_json) or contents.has_much_data:
                raise
            warn(str(error))
    if contents.has_much_data:
        with naming(redact(path)):
            raise contents.doubt()
    if contents.data:  # a build would stop here, but a recipe is there to be read and changed
        warn(f"{redact(path)}: taken for a code repository; if you want its data, give those files alone")
    return code


def _files_in(path: str, origins: list[Origin], options: SniffOptions) -> list[tuple[str, int]]:
    if len(origins) == 1 and not origins[0].is_named:
        with LazyFile(None, origins[0]) as file, naming(redact(path)):
            compression, archive = archive_of(file, options)
            if archive:
                return list(archives.first_files(file, compression, archive))
    return sizes_of(origins)


def _data_in(path: str, origins: list[Origin], options: SniffOptions, warn: Callable[[str], None]) -> list[FileGroup]:
    is_folder = origins[0].is_named
    if len(origins) == 1 and not is_folder:
        with LazyFile(None, origins[0]) as file, naming(redact(path)):
            compression, archive = archive_of(file, options)
            if archive:
                with closing(_members(file, compression, archive)) as members:
                    return _in_container(path, members, options, warn)
    entries = [(origin.name, partial(_look, origin, options)) for origin in origins]
    if is_folder:
        sources = _in_container(path, entries, options, warn)
    else:
        held_out = _held_out(path, [name for name, _ in entries], warn)
        sources = _sort(path, (entry for entry in entries if entry[0] not in held_out))
    for found in sources:
        # A glob can't choose among its matches, and a folder's `members` would also apply inside its archives.
        is_partial_glob = not is_folder and len(found.names) < len(origins)
        if is_partial_glob or (found.members and found.surveys[0].file_type.archive):
            names = set(found.names)
            found.paths, found.members = [_as_typed(each, path) for each in origins if each.name in names], ()
    return sources


def _held_out(path: str, names: Sequence[str], warn: Callable[[str], None]) -> set[str]:
    if held_out := set(filter(Splits(names).is_held_out, names)):
        splits = ", ".join(sorted(set(map(split_of, held_out))))
        warn(f"{redact(path)}: left out the splits that aren't for training ({splits})")
    return held_out


def _look(origin: Origin, options: SniffOptions) -> Survey:
    with LazyFile(None, origin) as file, naming(origin.name):
        file_type = sniff(file, origin.name, options)
        if not file_type.archive:
            return survey(file, file_type)
        with closing(archives.members(file, file_type.compression, file_type.archive)) as members:
            for name, member in members:
                if member and not choosing.is_about_the_rest(name, ()):
                    return replace(_look_inside(member, name, file_type.archive), file_type=file_type)
        return Survey(file_type)


def _members(file: LazyFile, compression: Compression, archive: Archive) -> Generator[Entry, None, None]:
    archive = archive.with_options(members=_EVERY_FILE)
    members = archives.members(file, compression, archive)
    return (
        (name, partial(_look_inside, member, name, archive))
        for name, member in takewhile(lambda _: archive.kind == "zip" or file.taken < _TAR_BYTES, members)
        if member
    )


def _look_inside(member: File, name: str, archive: Archive) -> Survey:
    file_type = sniff_member(member, name, archive)
    with inside(name):
        return survey(member, file_type)


def _in_container(
    path: str, entries: Iterable[Entry], options: SniffOptions, warn: Callable[[str], None]
) -> list[FileGroup]:
    """The sources in a folder or an archive. They get `members` unless they are what a build chooses by itself."""
    names: list[str] = []

    def with_data() -> Iterator[Entry]:
        for name, look in entries:
            names.append(name)
            is_about = choosing.is_about_the_rest(name, None) and choosing.formats_for(name) != ["text"]
            is_about |= name.endswith(_SPARK_MARK)
            if not is_about and _DUMP_INDEX not in name and (options.format or choosing.is_chosen(name, None)):
                yield name, look

    sources = _sort(path, with_data())
    left_out = _held_out(path, names, warn)
    for found in sources:
        found.names = [name for name in found.names if name not in left_out]
        found.surveys = [seen for seen in found.surveys if seen.name not in left_out]
    with_files = [found for found in sources if found.names]
    sources = [
        found for found in with_files if not all(choosing.is_about_the_rest(name, None) for name in found.names)
    ] or with_files
    if not sources:
        raise InputError(f"{redact(path)} has no file with the suffix of a format: set format")
    skipped = Counter(choosing.suffix_of(name) for name in names if not choosing.is_chosen(name, None))
    if skipped and not options.format:
        warn(f"{redact(path)}: {choosing.describe_skipped(skipped)}")
    if len(sources) > 1 or left_out or (skipped and options.format) or any(_DUMP_INDEX in name for name in names):
        for found in sources:
            found.members = _patterns(found.names, names)
    return sources


def _sort(path: str, entries: Iterable[Entry]) -> list[FileGroup]:
    sources: dict[Kind, FileGroup] = {}
    looks: dict[tuple[str, str], Counter[Kind]] = defaultdict(Counter)
    enough = _REMOTE_LOOKS if scheme_of(path) else _LOCAL_LOOKS
    for name, look in entries:
        kinds = looks[choosing.suffix_of(name), split_of(name)]
        if kinds.total() >= enough and len(kinds) == 1:
            sources[next(iter(kinds))].names.append(name)
            continue
        kinds[kind := _kind(seen := replace(look(), name=name))] += 1
        found = sources.setdefault(kind, FileGroup([path]))
        found.names.append(name)
        if kinds[kind] <= enough:
            found.surveys.append(seen)
    return list(sources.values())


def _kind(seen: Survey) -> Kind:
    return seen.file_type.format, seen.file_type.site.database if seen.file_type.site else "", seen.text


def _patterns(wanted: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """Patterns that match just the wanted names: by their suffixes if that will do."""
    extensions = sorted({_EXTENSION.findall(name)[0] for name in wanted})
    for start in "*", "*train*":
        patterns = tuple(start + extension for extension in extensions)
        if {name for name in names if choosing.is_chosen(name, patterns)} == set(wanted):
            return patterns
    return tuple(map(glob.escape, wanted))


def _as_typed(origin: Origin, pattern: str) -> str:
    is_relative = not scheme_of(pattern) and not Path(pattern).expanduser().is_absolute()
    return str(Path(origin.url).relative_to(Path.cwd())) if is_relative else origin.url
