"""The curate stage: from extracted records to a corpus and its ledger."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from veritok._curation.filters import Filter
from veritok._util.compact import CompactList
from veritok._util.text import plural
from veritok.configs.editions import IDS_BY_TEXT, LEDGER_URLS
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.recipe import EvaluationSettings, SourceSettings
from veritok.errors import InputError
from veritok.storage.manifests import Counts, Cuts
from veritok.tasks.curate.duplicates import drop_duplicates
from veritok.tasks.curate.evaluation import Evaluation, index_evaluations
from veritok.tasks.curate.exclude import Lists, check_lists, check_matches, check_parents
from veritok.tasks.curate.filter import check_filters, edits, filter_units, loading_job
from veritok.tasks.curate.judging import judge
from veritok.tasks.curate.manifest import CorpusJob, CuratedSource, write_corpus
from veritok.tasks.curate.pack import ledger_jobs, pack_corpus, pack_jobs, pack_ledger
from veritok.tasks.curate.paragraphs import drop_paragraphs
from veritok.tasks.download.stage import SideFiles
from veritok.tasks.extract.settings import filters_in
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.guard import Guard
from veritok.tasks.progress import describe_counts

Evaluations = list[tuple[EvaluationSettings, Evaluation]]


def read_side_files(guard: Guard, side: SideFiles) -> Evaluations:
    """This comes before extraction, so that a bad file is refused now, and not after hours."""
    evaluations = index_evaluations(guard, side)
    check_lists(guard, side.exclusions)
    with_files = (tuple(each for each in _filters_of(source, side) if each.files) for source in guard.recipe.source)
    jobs = (loading_job(own, guard.recipe.edition) for own in with_files if own)
    guard.scheduler.map(filter_units, jobs)
    return evaluations


def curate_corpus(guard: Guard, extracted: Sequence[ExtractedSource], side: SideFiles, evaluations: Evaluations) -> str:
    """Write the corpus, and return the digest of its manifest."""
    scheduler, recipe = guard.scheduler, guard.recipe
    sources = [_as_it_runs(source, side, recipe.edition) for source in extracted]
    names = [source.name for source in extracted]
    check_lists(guard, side.exclusions, names)
    lists = Lists.of([each.file.digest for each in side.exclusions], names, recipe) if side.exclusions else None

    found = judge(scheduler, recipe, sources, tuple(index for _, index in evaluations), lists)
    for source, tallies in zip(sources, found.tallies, strict=True):
        check_filters(guard, source.settings, tallies)
    check_matches(guard, side.exclusions, names, found.listed)
    if lists:
        check_parents(scheduler.store, lists, sources, found.judged)
    _check_patterns(guard, found.patterns, found.near_patterns)

    judged = drop_duplicates(scheduler, found.judged, recipe.corpus)

    verdicts = iter(judged)
    curated = [
        CuratedSource(source, CompactList(islice(verdicts, len(source.batches))), edits(source.settings.filters, did))
        for source, did in zip(sources, found.tallies, strict=True)
    ]
    _check_repeated_ids(guard, curated)
    if recipe.corpus.paragraph_copies:
        curated = _without_repeated_paragraphs(guard, curated, found.records, lists)
        judged = CompactList(chain.from_iterable(source.judged for source in curated))
    if not (counts := Counts.total(batch.counts for batch in judged)).documents:
        raise InputError(f"no document was kept: {describe_counts(counts)}")

    has_conversations = any(source.has_conversations for source in sources)
    packing = scheduler.stream(pack_corpus, pack_jobs(scheduler, recipe, found.records, judged, has_conversations))
    owners = (source.name for source in sources for _ in range(len(source.batches)))
    dropped = ledger_jobs(zip(owners, found.records, judged, strict=True), recipe.edition >= LEDGER_URLS)
    ledger = scheduler.map(pack_ledger, dropped)
    job = CorpusJob(
        recipe=recipe,
        sources=tuple(curated),
        side=side,
        decontaminate=tuple(entry for entry, _ in evaluations),
        excluded=found.exclusions.texts if found.exclusions else None,
        shards=tuple(packing),
        ledger=tuple(ledger),
    )
    corpus = scheduler.run(write_corpus, job).manifest
    scheduler.finish("curate", describe_counts(counts))
    return corpus


def _filters_of(source: SourceSettings, side: SideFiles) -> tuple[Filter, ...]:
    found: dict[str, list[tuple[str, str]]] = {}
    for (entry, name), download in side.filters.items():
        found.setdefault(entry, []).append((name, download.file.digest))
    return tuple(each.with_files(found) for each in source.filters)


def _as_it_runs(source: ExtractedSource, side: SideFiles, edition: int) -> ExtractedSource:
    """Cache keys and the manifest must hold what a filter takes from those before it, as well as its files."""
    filters = tuple(filters_in(edition, _filters_of(source.settings, side)))
    return replace(source, settings=source.settings.model_copy(update={"filters": filters}))


def _without_repeated_paragraphs(
    guard: Guard, sources: list[CuratedSource], records: list[str], lists: Lists | None
) -> list[CuratedSource]:
    every = zip(records, ((each.source, batch) for each in sources for batch in each.judged), strict=True)
    prose = [(own, batch) for own, (source, batch) in every if source.has_paragraphs]
    outputs = iter(drop_paragraphs(guard.scheduler, prose, guard.recipe.corpus, lists) if prose else ())

    def shortened(each: CuratedSource) -> CuratedSource:
        own = [next(outputs) for _ in each.judged]
        return each._replace(judged=[batch for batch, _ in own], cuts=sum((cuts for _, cuts in own), Cuts()))

    return [shortened(each) if each.source.has_paragraphs else each for each in sources]


def _check_patterns(guard: Guard, matching: set[int], near: set[int]) -> None:
    settings = guard.recipe.corpus
    for number, pattern in enumerate((*settings.include_titles, *settings.exclude_titles)):
        if number in matching:
            continue
        idle = f"the title pattern {pattern!r} matches no record"
        if number in near:
            guard.stop_for_absence(
                f"{idle}, though it nearly does: case counts, _ is no space, and a bracket is written [[]"
            )
        else:
            guard.scheduler.warn(idle)


def _check_repeated_ids(guard: Guard, sources: Sequence[CuratedSource]) -> None:
    """A user's files often each number their records from 1, and an old edition keeps only the first of each."""
    for source, judged, *_ in sources if guard.recipe.edition < IDS_BY_TEXT else ():
        repeated = sum(batch.counts.dropped.get("repeated_id", 0) for batch in judged)
        if repeated and source.settings.format not in WIKI_FORMATS:
            guard.scheduler.warn(
                f"{source.name}: dropped {plural(repeated, 'record')} whose id an earlier one has; "
                f"edition {IDS_BY_TEXT} keeps those that are different documents"
            )
