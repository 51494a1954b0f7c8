"""The extract stage: each file's units start as soon as it has arrived, so that extraction overlaps the download."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from veritok._formats.base import Counted, Kind, format_named
from veritok._formats.choosing import describe_skipped, unread_documents
from veritok._formats.faults import empty, naming
from veritok._util.compact import CompactList
from veritok._util.text import plural
from veritok.configs.editions import FORMATS_SINCE, KEYS_SINCE, NEWEST
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError
from veritok.storage.manifests import Unit
from veritok.tasks.download.parents import Inheritance
from veritok.tasks.download.stage import Download, Downloaded, LocatedSource
from veritok.tasks.download.transport import is_web
from veritok.tasks.extract.files import InputFile
from veritok.tasks.extract.jobs import CutFile, PlacedJob, SourceJobs
from veritok.tasks.extract.steps import Extracted, Inspections, count, extract, inspect_files
from veritok.tasks.guard import Guard

_WIKI_KEYS = ("language", "templates")


@dataclass(frozen=True)
class Batch:
    """The records of one job of extraction, which go through all later steps together."""

    label: str
    extracted: Extracted
    units: list[tuple[int, Unit]] = field(default_factory=list)
    """Each with the number of its file."""


@dataclass(frozen=True)
class ExtractedSource:
    """A source's records and files, in the order that the corpus has them."""

    settings: SourceSettings
    """Resolved: its name, format, language and licence are filled in."""
    batches: Sequence[Batch]
    files: Sequence[InputFile] = ()
    inherited: Inheritance | None = None

    @property
    def name(self) -> str:
        return str(self.settings.name)

    @property
    def is_code(self) -> bool:
        return (self.inherited.parent.format if self.inherited else self.settings.format) == "code"

    @cached_property
    def has_conversations(self) -> bool:
        return any("conversation" in batch.extracted.firsts for batch in self.batches)

    @property
    def has_paragraphs(self) -> bool:
        """Whether repeated ones may be cut out. A program and a conversation stay whole."""
        return not (self.is_code or self.has_conversations)

    def is_held_out(self, batch: Batch) -> bool | None:
        """Whether a batch is of a parent's validation split. None if its documents have no split yet."""
        train_files = self.inherited.parent.train_files if self.inherited else None
        return None if train_files is None else batch.units[0][0] >= train_files


class Extraction:
    """One source on its way to being extracted."""

    def __init__(self, guard: Guard, source: LocatedSource) -> None:
        self._guard, self._scheduler = guard, guard.scheduler
        self._started = deque[tuple[PlacedJob, Future[Extracted]]]()
        self._batches = CompactList[Batch]()
        """Those that are no longer among the started, with their files numbered as they are listed."""
        self.jobs, self._inherited = SourceJobs(guard.recipe, source), source.inherited

    def start(self, arrivals: Iterable[Future[Downloaded]]) -> None:
        """Each file is downloaded, inspected and counted in turn, and takes its next step when it is first in line."""
        arriving = deque(arrivals)
        inspecting = deque[tuple[Sequence[Download], Future[Inspections]]]()
        counting = deque[tuple[CutFile, list[Future[Counted]]]]()
        while arriving or inspecting or counting:
            uncounted = [future for future in counting[0][1] if not future.done()] if counting else []
            has_room = len(inspecting) + len(counting) < self._scheduler.jobs_ahead // 2
            if counting and not uncounted:
                file, counts = counting.popleft()
                self._submit(self.jobs.add(file, [future.result() for future in counts]))
            elif inspecting and inspecting[0][1].done():
                downloads, inspected = inspecting.popleft()
                counting.extend(map(self._count, map(self.jobs.cut, downloads, inspected.result().files)))
            elif has_room and arriving and arriving[0].done():
                inspecting.append(self._inspect(arriving.popleft().result().files))
            else:
                heads: list[Future[Any]] = [*uncounted[-1:], *islice(arriving, has_room)]
                self._scheduler.wait_for_any(heads + [future for _, future in islice(inspecting, 1)])
        self._submit(self.jobs.flush())

    def start_on(self, files: Iterable[CutFile]) -> None:
        """For files that are cut already, as a plan's sample is."""
        for file in files:
            self._submit(self.jobs.add(file, self._scheduler.map(count, file.to_count)))

    def wait(self, but_for: int = 0) -> None:
        """Take in the results of the jobs that were started, all but the last so many."""
        while len(self._started) > but_for:
            (job, files), future = self._started.popleft()
            units = [(file, own.unit) for file, own in zip(files, job.units, strict=True)]
            self._batches.append(Batch(job.label, self._scheduler.result(future), units))

    def result(self) -> ExtractedSource:
        self.wait()
        settings = self.jobs.settings
        files = CompactList(each.file for each in self.jobs.files)
        self._check_paths(files)
        self._check_kinds()
        self._check_fields({name for batch in self._batches for name in batch.extracted.fields})
        # In a manifest, `members` says that there is an archive. An empty list is the default choice.
        members = (settings.members or ()) if any(file.file_type.archive for file in files) else None
        found = ExtractedSource(settings.model_copy(update={"members": members}), self._batches, files, self._inherited)
        return _in_page_order(found) if settings.limit is None and files[0].file_type.site else found

    def _inspect(self, downloads: Sequence[Download]) -> tuple[Sequence[Download], Future[Inspections]]:
        for download in (unpacked := list(downloads)):  # they are held compressed
            if not download.file.size and is_web(download.url):  # even for one document: it is how a server fails
                with naming(download.name):
                    raise empty()
        return downloads, self._scheduler.submit(inspect_files, self.jobs.inspect_job(unpacked))

    def _count(self, file: CutFile) -> tuple[CutFile, list[Future[Counted]]]:
        unpacked, is_code = file.inspection.unpacked, file.file.file_type.format == "code"
        if unpacked and unpacked.skipped and not self.jobs.settings.members:
            if not is_code and (unread := unread_documents(unpacked.skipped)):
                self._guard.stop(f"{file.name} {unread}")
            self._scheduler.warn(f"{file.name}: {describe_skipped(unpacked.skipped, is_code=is_code)}")
        return file, [self._scheduler.submit(count, job) for job in file.to_count]

    def _submit(self, jobs: Iterable[PlacedJob]) -> None:
        for placed in jobs:
            self._started.append((placed, self._scheduler.submit(extract, placed.job)))
            # A job of tiny files takes as much memory as a job for each would.
            self.wait(but_for=max(self._scheduler.jobs_ahead // len(placed.files), 4 * self._scheduler.runner.workers))

    def _check_paths(self, files: Iterable[InputFile]) -> None:
        paths = Counter(file.path for file in files if file.path)
        for path, times in paths.most_common(1):
            if times > 1:
                raise InputError(
                    f"{times} files of {self.jobs.settings.name} would have the id {path!r}: list the folder above "
                    'them, or set them apart, as with { path = "b/*.md", name = "b" }'
                )

    def _check_kinds(self) -> None:
        firsts, name = dict[Kind, str](), ""
        for batch in self._batches:
            name = name or batch.extracted.beside_text
            for kind in batch.extracted.firsts.keys() - firsts:
                unit, place = batch.extracted.firsts[kind]
                firsts[kind] = f"{self.jobs.files[batch.units[unit][0]].name}, {place}"
        if "both" in firsts and not self.jobs.settings.names_text_field:
            raise InputError(
                f'{firsts["both"]}: the record has both a text and messages; set text_field = "{name}" to read '
                'conversations, or text_field = "text" to read plain documents'
            )
        if "text" in firsts and "conversation" in firsts:
            raise InputError(
                f"{firsts['conversation']} is a conversation, but {firsts['text']} is a plain document: "
                "put each kind into files of its own, and give each a [[source]]"
            )

    def _check_fields(self, seen: set[str]) -> None:
        """A record may lack an id or a title. If all do, though the recipe names the field, it is misspelt."""
        settings, first = self.jobs.settings, self.jobs.files[0].name
        for setting in "id_field", "title_field", "url_field":
            name = getattr(settings, setting)
            if name and name != SourceSettings.model_fields[setting].default and name not in seen:
                raise InputError(f"no record of {first} has the field {name!r} that {setting} names")
        for name in set(() if isinstance(settings.text_field, str) else settings.text_field) - seen:
            raise InputError(f"no record of {first} has the field {name!r} that text_field names")
        if absent := [name for name in settings.keep or () if name not in seen and not settings.corpus]:
            names = " or ".join(map(repr, absent))
            self._guard.stop_for_absence(f"no record of {settings.name} has the field {names} that keep names")


def _in_page_order(source: ExtractedSource) -> ExtractedSource:
    """The parts of a dump go in the order of their pages, whatever they are called."""
    files = list(source.files)
    order = sorted(range(len(files)), key=lambda n: ((site := files[n].file_type.site) and site.first_page) or 0)
    numbers = {listed: number for number, listed in enumerate(order)}
    batches = (replace(each, units=[(numbers[file], unit) for file, unit in each.units]) for each in source.batches)
    return replace(source, batches=sorted(batches, key=lambda each: each.units[0][0]), files=[files[n] for n in order])


def finish_extraction(guard: Guard, extractions: Sequence[Extraction]) -> list[ExtractedSource]:
    """Check what the sources have turned out to be, and wait for their records."""
    resolved = [each.jobs.settings for each in extractions]
    for name, times in Counter(source.name for source in resolved).most_common(1):
        if times > 1:
            raise InputError(f"two sources are called {name}, so their ids would collide: give one a name of its own")
    for source in resolved:
        _check_format(guard.recipe.edition, source)
    _check_keys(guard, resolved)
    sources = [each.result() for each in extractions]
    units = sum(len(batch.units) for source in sources for batch in source.batches)
    guard.scheduler.finish("extract", plural(units, "unit"))
    return sources


def _check_format(edition: int, source: SourceSettings) -> None:
    if (since := FORMATS_SINCE.get(str(source.format), edition)) > edition:
        raise InputError(
            f"{source.name} is in the format {source.format}, which edition {edition} can't read: "
            f"put `edition = {since}` at the top of the recipe"
        )


def _check_keys(guard: Guard, resolved: Sequence[SourceSettings]) -> None:
    """`--set` gives a key to every source, so it is enough that one of them has a use for it."""
    given = [{*source.needs, *(key for key in _WIKI_KEYS if getattr(source, key))} for source in guard.recipe.source]
    for key in *_WIKI_KEYS, *KEYS_SINCE:
        sources = [source for source, keys in zip(resolved, given, strict=True) if key in keys]
        if sources and not any(_takes(source, key, guard.recipe.edition) for source in sources):
            source = sources[0]
            remedy = f"it can from edition {NEWEST} on" if _takes(source, key, NEWEST) else "take it out"
            if key == "language":
                remedy = f'to keep one language, write filters = [{{ use = "language", keep = ["{source.language}"] }}]'
            guard.stop(f"{source.name}: {key} can change nothing in the format {source.format}; {remedy}")


def _takes(source: SourceSettings, key: str, edition: int) -> bool:
    return key in format_named(str(source.format), edition).settings
