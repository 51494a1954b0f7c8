"""From a source's files to the jobs that extract them. No step runs here, so a plan can ask for the same jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from veritok._formats.base import Counted
from veritok._formats.choosing import reader_of_both
from veritok._util import ids
from veritok._util.compact import CompactList
from veritok.configs.editions import IDS_BY_PATH
from veritok.configs.recipe import Recipe
from veritok.errors import InputError
from veritok.tasks.download.stage import Download, LocatedSource
from veritok.tasks.extract.files import CutOptions, InputFile, UnitJob
from veritok.tasks.extract.settings import filters_in, read_options, resolve_source
from veritok.tasks.extract.steps import ExtractJob, Inspection, InspectJob

_GROUP_BYTES = 2**22
_GROUP_FILES = 512
_TINY_RECORDS = 1000
"""Within this, a small file's records are one row group, so its shard is the same whether or not it shares a job."""


@dataclass(frozen=True)
class CutFile:
    """A file whose units are known."""

    name: str
    file: InputFile
    inspection: Inspection

    @property
    def units(self) -> list[UnitJob]:
        unpacked = self.inspection.unpacked
        ranges = self.file.units(unpacked.size if unpacked else None)
        return [self.file.job_for(unit, unpacked, self.name) for unit in ranges]

    @property
    def counts(self) -> list[Counted]:
        """Those of its units, if inspecting it has shown them."""
        if (unpacked := self.inspection.unpacked) and self.file.file_type.reader.is_numbered:
            return [Counted(records=records) for records in unpacked.counts]
        return [self.inspection.counted] if self.inspection.counted else []

    @property
    def to_count(self) -> list[UnitJob]:
        """The jobs for the step `count`, whose results number the units."""
        return self.units if self.file.file_type.reader.is_numbered and not self.counts else []


class PlacedJob(NamedTuple):
    """A job, and the number of the file of each of its units."""

    job: ExtractJob
    files: list[int]


class SourceJobs:
    """Takes a source's files in order, and makes their jobs. Tiny files share one, as each is too little work."""

    def __init__(self, recipe: Recipe, source: LocatedSource) -> None:
        self._edition, self._source = recipe.edition, source
        self._masks = [
            mask for each in filters_in(recipe.edition, source.settings.filters) if (mask := each.label_mask)
        ]
        self._held: list[tuple[int, UnitJob]] = []
        self._held_bytes = self._records = 0
        self.cut_options = CutOptions.of(source.settings, recipe)
        self.settings = source.settings
        """From the first file on, with its name, format, language and licence filled in."""
        self.files = CompactList[CutFile]()

    def inspect_job(self, downloads: Sequence[Download]) -> InspectJob:
        files = tuple((each.file, each.name) for each in downloads)
        return InspectJob(files=files, options=self.cut_options, label=downloads[0].name)

    def cut(self, download: Download, inspection: Inspection) -> CutFile:
        file_type = inspection.file_type
        # Edition 1 numbers the text files that a recipe lists.
        is_by_path = download.is_named or self._edition >= IDS_BY_PATH or file_type.format != "text"
        path = self._without_address(download.path) if is_by_path else ""
        return CutFile(download.name, InputFile.of(download.file, file_type, self.cut_options, path), inspection)

    def add(self, file: CutFile, counts: Sequence[Counted]) -> Iterator[PlacedJob]:
        """Take the next file, with the results for its `to_count`, and give the jobs that are complete with it."""
        if self.files:
            _check_alike(self.files[0], file)
        else:
            self.settings = resolve_source(self.settings, file.file.file_type, self._source.default_name)
        self.files.append(file)
        counted = file.inspection.counted
        is_tiny = counted is not None and counted.records <= _TINY_RECORDS
        if not is_tiny:
            yield from self.flush()
        for job in self._numbered(file.units, file.counts or counts):
            self._held.append((len(self.files) - 1, job))
            self._held_bytes += max(file.file.stored.size, _GROUP_BYTES // _GROUP_FILES)
            if not is_tiny or self._held_bytes >= _GROUP_BYTES:
                yield from self.flush()

    def flush(self) -> Iterator[PlacedJob]:
        """The job of the tiny files that came last, if there is one."""
        held, self._held, self._held_bytes = self._held, [], 0
        if held:
            job = ExtractJob.of([unit for _, unit in held], read_options(self.settings, self._edition))
            yield PlacedJob(job, [number for number, _ in held])

    def _numbered(self, units: list[UnitJob], counts: Sequence[Counted]) -> Iterator[UnitJob]:
        if not counts:
            yield from units
        lines = 0
        for job, counted in zip(units, counts, strict=False):
            unit = job.unit.model_copy(update={"lines_before": lines, "records_before": self._records})
            lines += counted.lines
            self._records += counted.records
            yield job.model_copy(update={"unit": unit})

    def _without_address(self, path: str) -> str:
        """A manifest lists the path, so no filter could mask it later."""
        if all(mask(path) == path for mask in self._masks):
            return path
        given = self._source.settings
        return ids.hidden(f"{given.name or given.wiki or self._source.default_name}:{path}").partition(":")[2]


def _check_alike(first: CutFile, other: CutFile) -> None:
    def kind(each: CutFile) -> str:
        site, format_ = each.file.file_type.site, each.file.file_type.format
        what = "an HTML dump" if format_ == "enterprise" else "an export"
        return f"{what} of {site.database or 'an unnamed wiki'}" if site else format_

    if kind(first) != kind(other):
        remedy = 'give each a [[source]] of its own, or choose among the files of a folder, as with members = ["*.md"]'
        both = reader_of_both(kind(first), kind(other))
        raise InputError(f"{first.name} is {kind(first)} but {other.name} is {kind(other)}: {both or remedy}")
