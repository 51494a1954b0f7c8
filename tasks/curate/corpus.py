"""From downloads to a corpus: extract, curate, and write the manifest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from pydantic import JsonValue

from veritok._formats.base import format_named
from veritok._util import ids
from veritok._util.batches import batches
from veritok._util.wording import plural
from veritok.configs.editions import FORMATS_SINCE, HIDDEN_TAKEDOWNS, IDS_BY_TEXT, KEYS_SINCE, LEDGER_URLS, NEWEST
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError
from veritok.storage import manifests as m
from veritok.storage.parquet.tables import TableFile
from veritok.storage.raw import raw_tree
from veritok.storage.store import Store
from veritok.tasks.curate.duplicates import drop_duplicates
from veritok.tasks.curate.evaluation import Evaluation, index_evaluations, recorded_evaluations
from veritok.tasks.curate.exclude import Batch, Exclusions, Lists, check_lists, check_matches, find_exclusions
from veritok.tasks.curate.filter import FilterJob, check_filters, edits, filter_units, what_shaped
from veritok.tasks.curate.pack import CuratedUnit, ledger_jobs, pack_corpus, pack_jobs, pack_ledger
from veritok.tasks.curate.screen import (
    EXCLUDED,
    VERDICTS,
    JudgedUnit,
    Screen,
    ScreenJob,
    counts_by_member,
    screen_units,
)
from veritok.tasks.download.stage import Download, Downloads
from veritok.tasks.extract.settings import recorded
from veritok.tasks.extract.source import ExtractedSource, ExtractedUnit, Extraction
from veritok.tasks.extract.steps import most_common
from veritok.tasks.guard import Guard
from veritok.tasks.progress import describe_counts, describe_downloads
from veritok.tasks.scheduler import Scheduler, driver_step
from veritok.tasks.step import Artifact

T = TypeVar("T")

_SCREEN_BYTES = 2**24
_FILTER_BYTES = 2**21
_WIKI_KEYS = ("language", "templates")
_UNIT_BYTES = 2**17  # what a unit weighs besides its text, so that a job of many small files stays short too


@dataclass(frozen=True)
class FilteredSource(ExtractedSource):
    """A source whose own filters have run."""

    records: list[str]
    """Each unit's records, after the source's filters."""
    edited: dict[str, int]

    @property
    def before_and_after(self) -> list[tuple[str, str]]:
        return [(unit.output.records, after) for unit, after in zip(self.units, self.records, strict=True)]


def extract_sources(scheduler: Scheduler, downloads: Downloads) -> list[ExtractedSource]:
    """Extract each source as its files arrive, and wait for all."""
    guard, lists = Guard(scheduler, downloads.recipe), scheduler.gather(downloads.exclusions)
    index_evaluations(scheduler, downloads)  # a bad file is refused now, and not after hours
    check_lists(guard, lists)
    extractions: list[Extraction] = []
    for number, (source, files) in enumerate(downloads.sources, 1):
        extraction = Extraction(guard, source, "data" if len(downloads.sources) == 1 else f"data{number}")
        extraction.start(files)
        if (name := extraction.settings.name) in [earlier.settings.name for earlier in extractions]:
            raise InputError(f"two sources are called {name}, so their ids would collide: give one a name of its own")
        _check_format(guard.recipe.edition, extraction.settings)
        extractions.append(extraction)
    _check_keys(guard, [each.settings for each in extractions])
    scheduler.finish("download", describe_downloads(download.file for download in downloads.results()))
    sources = [extraction.result() for extraction in extractions]
    scheduler.finish("extract", plural(sum(len(unit.places) for source in sources for unit in source.units), "unit"))
    return sources


def curate_corpus(scheduler: Scheduler, downloads: Downloads, extracted: list[ExtractedSource]) -> str:
    """Write the corpus, and return the digest of its manifest."""
    recipe, guard = downloads.recipe, Guard(scheduler, downloads.recipe)
    code = {file: future.result().file.digest for file, future in downloads.code.items()}
    sources = _filter(guard, [_with_stored_code(source, code) for source in extracted])
    exclusions = _exclusions(guard, scheduler.gather(downloads.exclusions), sources)
    judged = drop_duplicates(scheduler, _screen(guard, downloads, sources, exclusions), recipe.corpus.dedup)
    if recipe.edition < IDS_BY_TEXT:
        _check_repeated_ids(guard, sources, judged)
    if not (counts := m.Counts.total([unit.counts for unit in judged])).documents:
        raise InputError(f"no document was kept: {describe_counts(counts)}")

    verdicts = iter(judged)
    units = [
        CuratedUnit(source.name, records, next(verdicts), unit.members)
        for source in sources
        for unit, records in zip(source.units, source.records, strict=True)
    ]
    jobs = pack_jobs(scheduler.store, units, recipe.shards.size, recipe.has_metadata)
    packing = [scheduler.submit(pack_corpus, job) for job in jobs]
    ledger = tuple(scheduler.map(pack_ledger, ledger_jobs(scheduler.store, units, recipe.edition >= LEDGER_URLS)))
    shards = tuple(scheduler.gather(packing))
    return write_corpus(scheduler, downloads, sources, exclusions, judged, shards, ledger).manifest


@driver_step("curate")
def write_corpus(
    scheduler: Scheduler,
    downloads: Downloads,
    sources: list[FilteredSource],
    exclusions: Exclusions | None,
    judged: list[JudgedUnit],
    shards: tuple[m.CorpusShard, ...],
    ledger: tuple[m.Shard, ...],
) -> Artifact:
    """Write the corpus's manifest."""
    store, recipe, evaluation = scheduler.store, downloads.recipe, scheduler.gather(downloads.evaluation)
    extracted = ((number, unit) for number, source in enumerate(sources) for unit in source.units)
    units = [(number, unit, each) for (number, unit), each in zip(extracted, judged, strict=True)]
    counts = m.Counts.total([each.counts for each in judged])
    code = {download.file.digest: download for download in scheduler.gather(list(downloads.code.values()))}
    lists = scheduler.gather(downloads.exclusions)
    manifest = m.CorpusManifest(
        recipe=_resolved_recipe(scheduler, downloads, sources, judged),
        **what_shaped([source.settings for source in sources], recipe.edition),
        has_metadata=recipe.has_metadata,
        partial=any(source.settings.limit for source in sources),
        sources=tuple(
            m.Source(
                name=source.name,
                files=tuple(file.file for file in source.files),
                counts=m.Counts.total([each.counts for own, _, each in units if own == number]),
                edited=source.edited,
                holes=sum(unit.output.holes for unit in source.units),
                lost_rows=sum(unit.output.lost_rows for unit in source.units),
            )
            for number, source in enumerate(sources)
        ),
        evaluation=_raw_files(evaluation),
        inputs=_raw_files([*code.values(), *lists]),
        excluded=exclusions.texts if exclusions else None,
        counts=counts,
        raw=raw_tree(store, (file.file for source in sources for file in source.files)),
        text=m.tree_of(shards),
        ledger=m.tree_of(ledger),
        units=store.put_record(m.UnitList(units=tuple(entry for unit in units for entry in _entries(store, *unit)))),
        shards=store.put_record(m.ShardList[m.CorpusShard](shards=shards)),
        ledger_shards=store.put_record(m.ShardList[m.Shard](shards=ledger)),
        templates=store.put_record(m.TemplateCounts(sources={source.name: _templates(source) for source in sources})),
    )
    scheduler.finish("curate", describe_counts(counts))
    return Artifact(manifest=store.put_record(manifest.in_oldest_format()))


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


def _with_stored_code(source: ExtractedSource, digests: dict[str, str]) -> ExtractedSource:
    filters = [each.with_files(digests) for each in source.settings.filters]
    return replace(source, settings=source.settings.model_copy(update={"filters": tuple(filters)}))


def _filter(guard: Guard, sources: list[ExtractedSource]) -> list[FilteredSource]:
    scheduler, edition = guard.scheduler, guard.recipe.edition
    started = [
        [
            scheduler.submit(
                filter_units, FilterJob(**work._asdict(), filters=source.settings.filters, edition=edition)
            )
            for work in _batches(source, [unit.output.records for unit in source.units], _FILTER_BYTES)
            if source.settings.filters
        ]
        for source in sources
    ]
    filtered = []
    for source, futures in zip(sources, started, strict=True):
        outputs = scheduler.gather(futures)
        check_filters(guard, source.settings, outputs)
        records = [unit for output in outputs for unit in output.units] or [
            unit.output.records for unit in source.units
        ]
        filtered.append(FilteredSource(**vars(source), records=records, edited=edits(source.settings.filters, outputs)))
    return filtered


def _exclusions(guard: Guard, files: list[Download], sources: list[FilteredSource]) -> Exclusions | None:
    if not files:
        return None
    names = [source.name for source in sources]
    check_lists(guard, files, names)
    batches = {
        Batch(units=work.units, has_pages=source.settings.format in WIKI_FORMATS): work.label
        for source in sources
        for work in _batches(source, source.before_and_after, _SCREEN_BYTES)
    }
    lists = Lists.of([file.file.digest for file in files], names, guard.recipe.edition)
    exclusions, found = find_exclusions(guard.scheduler, guard.recipe, lists, batches)
    check_matches(guard, files, names, found)
    return exclusions


def _screen(
    guard: Guard, downloads: Downloads, sources: list[FilteredSource], exclusions: Exclusions | None
) -> list[JudgedUnit]:
    settings = guard.recipe.corpus
    evaluations = _index_evaluation(guard.scheduler, downloads)
    jobs = (
        ScreenJob(**work._asdict(), screen=Screen.of(guard.recipe, source.settings, evaluations, exclusions))
        for source in sources
        for work in _batches(source, source.before_and_after, _SCREEN_BYTES)
    )
    screened = guard.scheduler.map(screen_units, jobs)
    for number, pattern in enumerate((*settings.include_titles, *settings.exclude_titles)):
        if any(number in output.patterns for output in screened):
            continue
        idle = f"the title pattern {pattern!r} matches no record"
        if any(number in output.near_patterns for output in screened):
            guard.stop_for_absence(
                f"{idle}, though it nearly does: case counts, _ is no space, and a bracket is written [[]"
            )
        else:
            guard.scheduler.warn(idle)
    return [unit for output in screened for unit in output.units]


class _Work(NamedTuple, Generic[T]):
    units: tuple[T, ...]
    label: str
    weight: int


def _batches(source: ExtractedSource, records: list[T], size: int) -> Iterator[_Work[T]]:
    """A source's units, by the digests in `records`, in groups that are each worth a job."""
    pairs = zip(source.units, records, strict=True)
    for batch in batches(pairs, size, lambda pair: pair[0].output.text_bytes + _UNIT_BYTES):
        units, digests = zip(*batch, strict=True)
        yield _Work(digests, f"from {units[0].label}", sum(unit.output.text_bytes for unit in units))


def _raw_files(downloads: list[Download]) -> tuple[m.RawFile, ...]:
    return tuple(m.RawFile(**download.file.model_dump(exclude={"limit"})) for download in downloads)


def _index_evaluation(scheduler: Scheduler, downloads: Downloads) -> tuple[Evaluation, ...]:
    files, evaluations = scheduler.gather(downloads.evaluation), index_evaluations(scheduler, downloads)
    for file, evaluation in zip(files, evaluations, strict=True):
        if evaluation.too_short:
            scheduler.warn(
                f"{file.name}: {evaluation.too_short:,} of {evaluation.passages:,} passages have fewer than "
                f"{evaluation.shortest} words, and keep nothing out"
            )
    return tuple(evaluations)


def _check_repeated_ids(guard: Guard, sources: Sequence[ExtractedSource], judged: Sequence[JudgedUnit]) -> None:
    """A user's files often each number their records from 1, and an old edition keeps only the first of each."""
    units = iter(judged)
    for source in sources:
        repeated = sum(next(units).counts.dropped.get("repeated_id", 0) for _ in source.units)
        if repeated and source.settings.format not in WIKI_FORMATS:
            guard.scheduler.warn(
                f"{source.name}: dropped {plural(repeated, 'record')} whose id an earlier one has; "
                f"edition {IDS_BY_TEXT} keeps those that are different documents"
            )


def _entries(store: Store, source: int, unit: ExtractedUnit, judged: JudgedUnit) -> Iterator[m.UnitEntry]:
    shares = counts_by_member(store, judged, unit.members)
    for (file, own), (train, validation, dropped) in zip(unit.places, shares, strict=True):
        yield m.UnitEntry(source=source, file=file, unit=own, train=train, validation=validation, dropped=dropped)


def _templates(source: ExtractedSource) -> dict[str, int]:
    total: Counter[str] = Counter()
    for unit in source.units:
        total.update(unit.output.unknown_templates)
    return most_common(total)


def _resolved_recipe(
    scheduler: Scheduler, downloads: Downloads, sources: Sequence[ExtractedSource], judged: Sequence[JudgedUnit]
) -> dict[str, JsonValue]:
    """A recipe that makes this corpus again from the store alone, and says nothing of where its files came from."""
    corpus = downloads.recipe.corpus.model_dump(mode="json", exclude_none=True)
    if downloads.exclusions:
        corpus["exclude"] = [download.file.digest for download in scheduler.gather(downloads.exclusions)]
    edition, units = downloads.recipe.edition, iter(judged)
    return {
        "source": [
            _recorded(scheduler.store, source, [next(units) for _ in source.units], edition) for source in sources
        ],
        "corpus": {**corpus, "decontaminate": recorded_evaluations(scheduler, downloads)},
        "shards": {"size": downloads.recipe.shards.size},
    }


def _recorded(store: Store, source: ExtractedSource, judged: Sequence[JudgedUnit], edition: int) -> JsonValue:
    """A source as the manifest holds it. The path of a file that is one document is its title, and its id."""
    paths = [file.path for file in source.files]
    for unit, each in zip(source.units, judged, strict=True):
        if edition >= HIDDEN_TAKEDOWNS and EXCLUDED in each.counts.dropped and paths[unit.places[0][0]]:
            reasons = TableFile(store, each.verdicts, VERDICTS).read(["reason"])["reason"].to_pylist()
            for file in (file for (file, _), reason in zip(unit.places, reasons, strict=True) if reason == EXCLUDED):
                paths[file] = ids.hidden(f"{source.name}:{paths[file]}").partition(":")[2]
    files = [(file.file.digest, path) for file, path in zip(source.files, paths, strict=True)]
    return recorded(source.settings, files, edition)
