"""Checking the builder's list of excluded texts, by finding the listed documents again."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from veritok._audit.layout import Layout
from veritok._audit.report import Mismatch
from veritok._audit.subject import Subject
from veritok._curation.exclusions import split_rows
from veritok.configs.formats import WIKI_FORMATS
from veritok.storage.manifests import with_starts
from veritok.storage.parquet.tables import LEDGER, TableFile
from veritok.storage.store import Store
from veritok.tasks.curate.exclude import Batch, Lists, find_exclusions
from veritok.tasks.curate.filter import FilterJob, filter_units
from veritok.tasks.curate.screen import EXCLUDED
from veritok.tasks.extract.revisions import keep_newest
from veritok.tasks.extract.steps import ExtractJob, extract
from veritok.tasks.scheduler import Scheduler


def lists_of(subject: Subject) -> Lists:
    """The exclusion lists of a corpus."""
    files, sources = subject.recipe.corpus.exclude, subject.corpus.sources
    return Lists.of([file.path for file in files], [source.name for source in sources], subject.recipe.edition)


def units_with_takedowns(store: Store, layout: Layout) -> list[int]:
    """From edition 3 on, every listed document is in one of these."""
    units = set()
    for start, shard in with_starts(layout.ledger):
        is_excluded = pc.equal(TableFile(store, shard.data, LEDGER).read(["reason"])["reason"], EXCLUDED)
        units |= {layout.unit_of_drop(start + row) for row in np.flatnonzero(is_excluded.fill_null(False)).tolist()}
    return sorted(unit for unit in units if unit < len(layout.units))


def false_texts(subject: Subject, scheduler: Scheduler, jobs: Sequence[ExtractJob], is_all: bool) -> Iterator[Mismatch]:
    """What is wrong with the list, given the units of the listed documents. Only all units show that it lacks none."""
    recipe, batches = subject.recipe, dict[Batch, str]()
    for name, run in groupby(jobs, lambda job: job.options.source):
        own, source = list(run), next(source for source in recipe.source if source.name == name)
        outputs = scheduler.map(extract, own)
        if own[0].view.file_type.reader.has_revisions:
            outputs = keep_newest(scheduler, outputs, name)
        before = after = [output.records for output in outputs]
        if source.filters:
            filtering = (FilterJob(units=(unit,), filters=source.filters, edition=recipe.edition) for unit in before)
            after = [output.units[0] for output in scheduler.map(filter_units, filtering)]
        for job, *unit in zip(own, before, after, strict=True):
            batches[Batch(units=((unit[0], unit[1]),), has_pages=source.format in WIKI_FORMATS)] = job.label
    exclusions, _ = find_exclusions(scheduler, recipe, lists_of(subject), batches)
    published, derived = subject.store.get(str(subject.corpus.excluded)), scheduler.store.get(exclusions.texts)
    if planted := split_rows(published) - split_rows(derived):
        message = f"the list of excluded texts has sha256:{min(planted)[:32].hex()}, which no listed document has"
        yield Mismatch(step="curate", message=message)
    elif is_all and published != derived:
        yield Mismatch(step="curate", message="the list of excluded texts lacks some of the listed documents'")
