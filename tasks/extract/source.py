"""From a recipe's source to its extracted units: download, then extract, the one overlapping the other."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from veritok._formats.base import Counted
from veritok._formats.choosing import describe_skipped, reader_of_both, unread_documents
from veritok._formats.faults import empty, naming
from veritok._formats.plain_text import LineFormat
from veritok._util import ids
from veritok._util.batches import batches
from veritok.configs.editions import IDS_BY_PATH
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError
from veritok.storage.manifests import Unit
from veritok.storage.raw import RawReader
from veritok.tasks.download.stage import Download
from veritok.tasks.download.transport import is_web
from veritok.tasks.extract.revisions import keep_newest
from veritok.tasks.extract.settings import filters_in, read_options, resolve_source
from veritok.tasks.extract.steps import Extracted, ExtractJob, UnitJob, count, extract
from veritok.tasks.extract.views import UnpackJob, View, file_type_of, unpack, view_of
from veritok.tasks.guard import Guard

_GROUP_BYTES = 2**22
_GROUP_FILES = 512
_SMALL_BYTES, _SMALL_RECORDS = 2**16, 1000
"""Within these, a file's records are one row group, so its shard is the same whether or not it shares a job."""


@dataclass(frozen=True)
class ExtractedUnit:
    """A unit; or several that go through the steps as one, since each is a whole file that is small or one record."""

    places: list[tuple[int, Unit]]
    """Each with the number of its file."""
    label: str
    output: Extracted
    members: tuple[int, ...]
    """If there are several, how many records each has."""


@dataclass(frozen=True)
class ExtractedSource:
    """A source's files and units, in the order that the corpus has them."""

    name: str
    settings: SourceSettings
    """Resolved: its name, format, language and licence are filled in."""
    files: list[View]
    units: list[ExtractedUnit]


@dataclass(frozen=True)
class _Planned:
    """A file whose units are known."""

    name: str
    view: View
    jobs: list[UnitJob]
    counts: list[Counted]
    shares_a_job: bool = False


class _FileUnit(NamedTuple):
    number: int
    file: _Planned
    job: UnitJob


@dataclass(frozen=True)
class _Started:
    places: list[tuple[int, Unit]]
    """The files are numbered as they were listed."""
    label: str
    future: Future[Extracted]
    members: tuple[int, ...]


class Extraction:
    """Starts the units of each of a source's files as soon as the file has arrived."""

    def __init__(self, guard: Guard, source: SourceSettings, fallback_name: str) -> None:
        self._guard, self._scheduler, self._edition = guard, guard.scheduler, guard.recipe.edition
        self._masks = [mask for each in filters_in(self._edition, source.filters) if (mask := each.label_mask)]
        self._given = self.settings = source
        self._fallback_name = fallback_name
        self._files: list[_Planned] = []
        self._started: list[_Started] = []
        self._records = 0

    def start(self, downloads: list[Future[Download]]) -> None:
        # Planning a gzip file means decoding it, so files are planned side by side.
        planners = ThreadPoolExecutor(self._scheduler.runner.workers, thread_name_prefix="veritok-plan")
        try:
            plans = [planners.submit(copy_context().run, self._plan, download) for download in downloads]
            if self._scheduler.runner.workers == 1 and all(download.done() for download in downloads):
                wait(plans, return_when=FIRST_EXCEPTION)  # the jobs run in this process, and taking turns costs a tenth
            units = (unit for plan in plans for unit in self._units_of(plan.result()))
            for shares_a_job, run in groupby(units, lambda unit: unit.file.shares_a_job):
                for group in batches(run, _GROUP_BYTES if shares_a_job else 0, _share_of_a_job):
                    self._start_job(group)
        finally:
            planners.shutdown(wait=False, cancel_futures=True)

    def result(self) -> ExtractedSource:
        views = [file.view for file in self._files]
        order = list(range(len(views)))
        if self.settings.limit is None:  # the parts of a dump go in page order, whatever they are called
            order.sort(key=lambda listed: ((site := views[listed].file_type.site) and site.first_page) or 0)
        numbers = {listed: number for number, listed in enumerate(order)}
        started = sorted(self._started, key=lambda job: numbers[job.places[0][0]])
        outputs = self._scheduler.gather([job.future for job in started])
        if views[0].file_type.reader.has_revisions:
            outputs = keep_newest(self._scheduler, outputs, str(self.settings.name))
        units = [
            ExtractedUnit([(numbers[listed], unit) for listed, unit in job.places], job.label, output, job.members)
            for job, output in zip(started, outputs, strict=True)
        ]
        self._check_paths()
        # In a manifest, `members` says that there is an archive. An empty list is the default choice.
        has_archive = any(view.file_type.archive for view in views)
        self.settings = self.settings.model_copy(
            update={"members": (self.settings.members or ()) if has_archive else None}
        )
        self._check_fields({name for output in outputs for name in output.fields})
        files = [views[listed] for listed in order]
        return ExtractedSource(self.settings.name or self._fallback_name, self.settings, files, units)

    def _plan(self, download: Future[Download]) -> _Planned:
        scheduler, source = self._scheduler, self._given
        got = download.result()
        name = got.name
        with naming(name):
            file_type = got.file_type or file_type_of(
                RawReader(scheduler.store, got.file), name, source, self._guard.recipe
            )
            if not got.file.size and is_web(got.url):  # even for one document: it is how a server fails
                raise empty()
        # Edition 1 numbers the text files that a recipe lists.
        is_by_path = got.is_named or self._edition >= IDS_BY_PATH or file_type.format != "text"
        view = view_of(got.file, file_type, source, self._without_address(got.path) if is_by_path else "")
        unpacked = scheduler.run(unpack, UnpackJob(view=view, label=name)) if view.is_unpacked else None
        if unpacked and unpacked.skipped and not source.members:
            is_code = file_type.format == "code"
            if not is_code and (unread := unread_documents(unpacked.skipped)):
                self._guard.stop(f"{name} {unread}")
            scheduler.warn(f"{name}: {describe_skipped(unpacked.skipped, is_code=is_code)}")
        jobs = [
            UnitJob(view=view, unit=unit, label=name, pieces=unpacked.pieces_for(unit, view) if unpacked else ())
            for unit in view.units(unpacked.size if unpacked else None)
        ]
        if file_type.is_one_record:
            return _Planned(name, view, jobs, [Counted(records=1)], shares_a_job=True)
        if len(jobs) == 1 and _is_small(view):
            counted = count(scheduler.store, jobs[0])
            return _Planned(name, view, jobs, [counted], shares_a_job=counted.records <= _SMALL_RECORDS)
        return _Planned(name, view, jobs, scheduler.map(count, jobs) if file_type.reader.is_numbered else [])

    def _without_address(self, path: str) -> str:
        """A manifest lists the path, so no filter could mask it later."""
        if all(mask(path) == path for mask in self._masks):
            return path
        return ids.hidden(f"{self._given.name or self._given.wiki or self._fallback_name}:{path}").partition(":")[2]

    def _units_of(self, file: _Planned) -> Iterator[_FileUnit]:
        """Take the next file in, and give each of its units with the file's number."""
        if self._files:
            _check_alike(self._files[0], file)
        else:
            self.settings = resolve_source(self._given, file.view.file_type, self._fallback_name)
        self._files.append(file)
        for job in self._numbered(file) if file.counts else file.jobs:
            yield _FileUnit(len(self._files) - 1, file, job)

    def _start_job(self, group: list[_FileUnit]) -> None:
        first, *more = jobs = [each.job for each in group]
        weight, options = (
            sum(job.unit.stop - job.unit.start for job in jobs),
            read_options(self.settings, self._edition),
        )
        future = self._scheduler.submit(
            extract, ExtractJob(**dict(first, weight=weight), options=options, more=tuple(more))
        )
        label = f"{first.label} at byte {first.unit.start:,}" if first.unit.start else first.label
        members = tuple(each.file.counts[0].records for each in group) if more else ()
        self._started.append(_Started([(each.number, each.job.unit) for each in group], label, future, members))

    def _numbered(self, file: _Planned) -> Iterator[UnitJob]:
        lines = 0
        for job, counted in zip(file.jobs, file.counts, strict=True):
            unit = job.unit.model_copy(update={"lines_before": lines, "records_before": self._records})
            yield job.model_copy(update={"unit": unit})
            lines += counted.lines
            self._records += counted.records

    def _check_paths(self) -> None:
        paths = Counter(file.view.path for file in self._files if file.view.path)
        for path, times in paths.most_common(1):
            if times > 1:
                raise InputError(
                    f"{times} files of {self.settings.name} would have the id {path!r}: list the folder above them, "
                    'or set them apart, as with { path = "b/*.md", name = "b" }'
                )

    def _check_fields(self, seen: set[str]) -> None:
        """A record may lack an id or a title. If all do, though the recipe names the field, it is misspelt."""
        settings, first = self.settings, self._files[0].name
        for setting in "id_field", "title_field", "url_field":
            name = getattr(settings, setting)
            if name and name != SourceSettings.model_fields[setting].default and name not in seen:
                raise InputError(f"no record of {first} has the field {name!r} that {setting} names")
        for name in set(() if isinstance(settings.text_field, str) else settings.text_field) - seen:
            raise InputError(f"no record of {first} has the field {name!r} that text_field names")
        if absent := [name for name in settings.keep or () if name not in seen]:
            names = " or ".join(map(repr, absent))
            self._guard.stop_for_absence(f"no record of {settings.name} has the field {names} that keep names")


def _is_small(view: View) -> bool:
    """Whether it is a few lines, which the driver counts in less time than a job takes to start."""
    file_type = view.file_type
    is_lines = issubclass(file_type.reader, LineFormat) and not file_type.reader.has_revisions
    return is_lines and file_type.compression == "none" and not view.is_unpacked and view.file.size < _SMALL_BYTES


def _share_of_a_job(unit: _FileUnit) -> int:
    return max(unit.file.view.file.size, _GROUP_BYTES // _GROUP_FILES)


def _check_alike(first: _Planned, other: _Planned) -> None:
    def kind(file: _Planned) -> str:
        site = file.view.file_type.site
        what = "an HTML dump" if file.view.file_type.format == "enterprise" else "an export"
        return f"{what} of {site.database or 'an unnamed wiki'}" if site else file.view.file_type.format

    if kind(first) != kind(other):
        remedy = 'give each a [[source]] of its own, or choose among the files of a folder, as with members = ["*.md"]'
        both = reader_of_both(kind(first), kind(other))
        raise InputError(f"{first.name} is {kind(first)} but {other.name} is {kind(other)}: {both or remedy}")
