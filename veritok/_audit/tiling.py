"""Whether the list of units is the one that the files and the recipe give, so that no byte lies outside a unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from veritok._audit.report import Mismatch
from veritok._audit.subject import Subject
from veritok._util.threads import map_ahead
from veritok.configs.recipe import SourceSettings
from veritok.storage.manifests import UnitEntry
from veritok.tasks.extract.files import InputFile

_READERS = 4


@dataclass(frozen=True)
class TiledFile:
    """A source file, with the units that are listed for it."""

    source: int
    label: str
    input: InputFile
    first: int
    """The number of its first unit."""
    entries: Sequence[UnitEntry]

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.entries))

    @property
    def claimed_size(self) -> int:
        return self.entries[-1].unit.stop


def tiled_files(subject: Subject, units: Sequence[UnitEntry]) -> list[TiledFile]:
    """Each source file with its units. What kind of file it is comes from its first bytes, never from the builder."""

    def tiled(numbered: list[tuple[int, UnitEntry]]) -> TiledFile:
        first, entry = numbered[0]
        source, file = entry.source, entry.file
        settings, stored = subject.recipe.source[source], subject.corpus.sources[source].files[file]
        path = "" if settings.corpus else settings.files[file].name or ""
        cut = InputFile.of(stored, subject.file_type(source, file), subject.cut_options[source], path)
        return TiledFile(source, subject.label(source, file), cut, first, [entry for _, entry in numbered])

    runs = (list(run) for _, run in groupby(enumerate(units), lambda pair: (pair[1].source, pair[1].file)))
    return list(map_ahead(tiled, runs, _READERS, each=min(len(units) // 64 + 1, 128)))


def flaws(subject: Subject, files: Sequence[TiledFile]) -> Iterator[Mismatch]:
    """A decoded file is taken to have the size that its units claim: only a pass over it can tell."""
    for source, run in groupby(files, lambda file: file.source):
        settings, own, records = subject.recipe.source[source], list(run), 0
        yield from _parts_differ(settings, own)
        for file in own:
            file_type = file.input.file_type
            if file_type.format != settings.format or (file_type.site and settings.language is None):
                yield Mismatch(step="recipe", message=f"it doesn't give the format and language of {file.label}")
            if file_type.archive and settings.members is None:
                yield Mismatch(step="recipe", message=f"it doesn't say that {file.label} is an archive")
            if file.input.stored.limit != (settings.limit and settings.limit - records):
                yield Mismatch(step="extract", message=f"{file.label} is not read up to the recipe's limit")
            yield from ranges_differ(file, file.claimed_size if file.input.is_unpacked else None)
            yield from _positions_differ(file, records)
            records += sum(entry.records for entry in file.entries)


def ranges_differ(file: TiledFile, decoded_size: int | None) -> Iterator[Mismatch]:
    """The mismatch, if a file's listed units are not those that its size gives."""
    size = file.input.stored.size if decoded_size is None else decoded_size
    # The first two tests keep a false size from making this list more units than were published.
    fits = file.claimed_size == size and (decoded_size is None or size <= len(file.entries) * file.input.unit_size)
    claimed = [(entry.unit.start, entry.unit.stop) for entry in file.entries]
    if not fits or claimed != [(unit.start, unit.stop) for unit in file.input.units(decoded_size)]:
        yield Mismatch(
            step="extract",
            unit=file.numbers[-1],
            message=f"the units of {file.label} are not the ranges that tile it",
            published=f"{len(claimed)} units up to byte {file.claimed_size}",
            derived=f"a file of {size} bytes",
        )


def _parts_differ(settings: SourceSettings, files: Sequence[TiledFile]) -> Iterator[Mismatch]:
    """A build takes a source's parts from one wiki, and unless it is a trial, puts them in page order."""
    sites = [file.input.file_type.site for file in files if file.input.file_type.site]
    if len({site.database for site in sites}) > 1:
        yield Mismatch(step="extract", message=f"the files of {settings.name} are exports of different wikis")
    pages = [site.first_page or 0 for site in sites]
    if settings.limit is None and pages != sorted(pages):
        yield Mismatch(step="extract", message=f"the files of {settings.name} are not in page order")


def _positions_differ(file: TiledFile, records: int) -> Iterator[Mismatch]:
    """Positions become ids. A dump's pages have ids of their own, and its units are not numbered."""
    is_dump = not file.input.file_type.reader.is_numbered
    for number, entry in zip(file.numbers, file.entries, strict=True):
        starts_lines = is_dump or number == file.first
        if entry.unit.records_before != (0 if is_dump else records) or (starts_lines and entry.unit.lines_before):
            yield Mismatch(step="extract", unit=number, message="it is listed with the wrong position in its source")
        records += entry.records
