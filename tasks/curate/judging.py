"""What is done to a unit's records once they are extracted, and in which order.

A build runs this on all units, and a sampled audit on a few. A step that is added here is thus audited as well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from veritok._util.batches import batches
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.recipe import Recipe
from veritok.tasks.curate.evaluation import Evaluation
from veritok.tasks.curate.exclude import Exclusions, FoundListed, Lists, Records, find_exclusions
from veritok.tasks.curate.filter import Filtered, FilterJob, filter_units
from veritok.tasks.curate.revisions import SupersedeJob, find_newest, supersede
from veritok.tasks.curate.screen import Screen, Screened, ScreenJob, screen_units
from veritok.tasks.curate.verdicts import Judged
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.scheduler import Scheduler

T = TypeVar("T")

_SCREEN_BYTES = 2**24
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
    judged: list[Judged]
    exclusions: Exclusions | None
    filtered: list[list[Filtered]]
    """By source. This and the rest is what the steps noticed, for the builder's guards."""
    listed: list[FoundListed]
    screened: list[Screened]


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
    after, filtered = _filter(scheduler, recipe, sources, before)
    groups = list(_groups(sources, list(zip(before, after, strict=True)), _SCREEN_BYTES))

    exclusions, listed = claimed and claimed.exclusions, list[FoundListed]()
    if lists and not claimed:
        searched = {
            Records(batches=own, has_pages=source.settings.format in WIKI_FORMATS): label
            for source, own, label, _ in groups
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
        for source, own, label, weight in groups
    )
    screened = scheduler.map(screen_units, jobs)
    judged = [batch for output in screened for batch in output.batches]
    return Judgement(after, judged, exclusions, filtered, listed, screened)


def _newest(scheduler: Scheduler, source: ExtractedSource) -> list[dict[str, int]]:
    revisions = [batch.extracted.revisions for batch in source.batches if batch.extracted.revisions]
    return find_newest(scheduler.store, revisions) if revisions else [{} for _ in source.batches]


def _supersede(scheduler: Scheduler, sources: Sequence[ExtractedSource], newest: Sequence[dict[str, int]]) -> list[str]:
    every = [batch for source in sources for batch in source.batches]
    jobs = {
        number: SupersedeJob(records=batch.extracted.records, newest=pages, label=batch.label)
        for number, (batch, pages) in enumerate(zip(every, newest, strict=True))
        if pages
    }
    marked = dict(zip(jobs, scheduler.map(supersede, jobs.values()), strict=True))
    return [marked.get(number, batch.extracted).records for number, batch in enumerate(every)]


def _filter(
    scheduler: Scheduler, recipe: Recipe, sources: Sequence[ExtractedSource], records: list[str]
) -> tuple[list[str], list[list[Filtered]]]:
    groups = list(_groups(sources, records, _FILTER_BYTES))
    jobs = (
        FilterJob(batches=own, filters=source.settings.filters, edition=recipe.edition, label=label, weight=weight)
        for source, own, label, weight in groups
        if source.settings.filters
    )
    outputs = iter(scheduler.map(filter_units, jobs))
    after, filtered = list[str](), {source.name: list[Filtered]() for source in sources}
    for source, own, _, _ in groups:
        if source.settings.filters:
            filtered[source.name].append(output := next(outputs))
        after += output.batches if source.settings.filters else own
    return after, list(filtered.values())


def _groups(
    sources: Sequence[ExtractedSource], items: Sequence[T], size: int
) -> Iterator[tuple[ExtractedSource, tuple[T, ...], str, int]]:
    """An item for each batch, in groups that are each worth a job: with their source, a label and a weight."""
    remaining = iter(items)
    for source in sources:
        for group in batches(source.batches, size, lambda batch: batch.extracted.text_bytes + _BATCH_BYTES):
            weight = sum(batch.extracted.text_bytes for batch in group)
            yield source, tuple(next(remaining) for _ in group), group[0].label, weight
