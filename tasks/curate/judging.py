"""What is done to a unit's records once they are extracted, and in which order.

A build runs this on all units, and a sampled audit on a few. A step that is added here is thus audited as well.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from veritok._curation.filters import Tally
from veritok._util.batches import batches
from veritok._util.compact import CompactList
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.recipe import Recipe
from veritok.tasks.curate.evaluation import Evaluation
from veritok.tasks.curate.exclude import Exclusions, FoundListed, Lists, Records, find_exclusions
from veritok.tasks.curate.filter import FilterJob, filter_units
from veritok.tasks.curate.revisions import SupersedeJob, find_newest, supersede
from veritok.tasks.curate.screen import Screen, ScreenJob, screen_units
from veritok.tasks.curate.verdicts import Judged
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.scheduler import Scheduler

T = TypeVar("T")

_SCREEN_BYTES = 2**23
_FILTER_BYTES = 2**21
_BATCH_BYTES = 2**17  # what a batch weighs besides its text, so that a job of many small ones stays short too


class Claimed(NamedTuple):
    """What a few units can't tell, and an audit takes on the builder's word until it has checked that elsewhere."""

    newest: Sequence[dict[str, int]]
    """For each batch, the newest revision of each page that it holds an older one of."""
    exclusions: Exclusions | None


@dataclass(frozen=True)
class Judgement:
    """Each batch's records as the filters left them, and the verdict on each record alone."""

    records: list[str]
    judged: Sequence[Judged]
    exclusions: Exclusions | None
    tallies: list[list[Tally]]
    """By source and filter. This and the rest is what the steps noticed, for the builder's guards."""
    listed: Sequence[FoundListed]
    patterns: set[int]
    near_patterns: set[int]
    """Both as in `Screened`."""


def judge(
    scheduler: Scheduler,
    recipe: Recipe,
    sources: Sequence[ExtractedSource],
    evaluations: tuple[Evaluation, ...],
    lists: Lists | None,
    claimed: Claimed | None = None,
) -> Judgement:
    """Supersede, filter, exclude and screen. Only the corpus-wide steps come after this, and they `amend` verdicts."""
    newest = claimed.newest if claimed else [pages for source in sources for pages in _newest(scheduler, source)]
    before = _supersede(scheduler, sources, newest)
    after, tallies = _filter(scheduler, recipe, sources, before)

    def groups() -> Iterator[tuple[ExtractedSource, tuple[tuple[str, str], ...], str, int]]:
        return _groups(sources, zip(before, after, strict=True), _SCREEN_BYTES)

    listed: Sequence[FoundListed] = ()
    exclusions = claimed and claimed.exclusions
    if lists and not claimed:
        searched = {
            Records(batches=own, has_pages=source.settings.format in WIKI_FORMATS): label
            for source, own, label, _ in groups()
        }
        exclusions, listed = find_exclusions(scheduler, recipe, lists, searched)

    screens = {source.name: Screen.of(recipe, source, evaluations, exclusions) for source in sources}
    splits = (source.is_held_out(batch) for source in sources for batch in source.batches)
    jobs = (
        ScreenJob(
            batches=own,
            held_out=tuple(islice(splits, len(own))),
            screen=screens[source.name],
            label=label,
            weight=weight,
        )
        for source, own, label, weight in groups()
    )
    judged, patterns, near_patterns = CompactList[Judged](), set[int](), set[int]()
    for output in scheduler.stream(screen_units, jobs):
        judged.extend(output.batches)
        patterns.update(output.patterns)
        near_patterns.update(output.near_patterns)
    return Judgement(after, judged, exclusions, tallies, listed, patterns, near_patterns)


def _newest(scheduler: Scheduler, source: ExtractedSource) -> list[dict[str, int]]:
    revisions = [batch.extracted.revisions for batch in source.batches if batch.extracted.revisions]
    return find_newest(scheduler.store, revisions) if revisions else [{}] * len(source.batches)


def _supersede(scheduler: Scheduler, sources: Sequence[ExtractedSource], newest: Sequence[dict[str, int]]) -> list[str]:
    records, jobs = list[str](), dict[int, SupersedeJob]()
    for batch, pages in zip((batch for source in sources for batch in source.batches), newest, strict=True):
        if pages:
            jobs[len(records)] = SupersedeJob(records=batch.extracted.records, newest=pages, label=batch.label)
        records.append(batch.extracted.records)
    for number, marked in zip(jobs, scheduler.map(supersede, jobs.values()), strict=True):
        records[number] = marked.records
    return records


def _filter(
    scheduler: Scheduler, recipe: Recipe, sources: Sequence[ExtractedSource], records: list[str]
) -> tuple[list[str], list[list[Tally]]]:
    jobs = (
        FilterJob(batches=own, filters=source.settings.filters, edition=recipe.edition, label=label, weight=weight)
        for source, own, label, weight in _groups(sources, records, _FILTER_BYTES)
        if source.settings.filters
    )
    outputs, after, tallies = scheduler.stream(filter_units, jobs), list[str](), []
    for source in sources:
        stop, own = len(after) + len(source.batches), [Tally() for _ in source.settings.filters]
        while own and len(after) < stop:
            output = next(outputs)
            after += output.batches
            own = [total + more for total, more in zip(own, output.tallies, strict=True)]
        after += records[len(after) : stop]
        tallies.append(own)
    return after, tallies


def _groups(
    sources: Sequence[ExtractedSource], items: Iterable[T], size: int
) -> Iterator[tuple[ExtractedSource, tuple[T, ...], str, int]]:
    """An item for each batch, in groups that are each worth a job: with their source, a label and a weight."""
    remaining = iter(items)
    for source in sources:
        for group in batches(source.batches, size, lambda batch: batch.extracted.text_bytes + _BATCH_BYTES):
            weight = sum(batch.extracted.text_bytes for batch in group)
            yield source, tuple(next(remaining) for _ in group), group[0].label, weight
