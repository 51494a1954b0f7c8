"""Running the builder's steps on some of the published units. Their jobs come from the recipe and the raw bytes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from veritok._audit import tiling
from veritok._audit.layout import Layout, read_ledger
from veritok._audit.report import Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._audit.units import claimed_newest
from veritok.storage.parquet.tables import TableFile
from veritok.tasks.curate.evaluation import evaluation_job, index_evaluation
from veritok.tasks.curate.exclude import Exclusions, Lists
from veritok.tasks.curate.judging import Claimed, Judgement, judge
from veritok.tasks.extract.files import Unpacked
from veritok.tasks.extract.settings import read_options, resolve_source
from veritok.tasks.extract.stage import Batch, ExtractedSource
from veritok.tasks.extract.steps import Extracted, ExtractJob, InspectJob, count, inspect_files
from veritok.tasks.scheduler import Scheduler


class DerivedUnits:
    """Units go by their numbers, which are given in order. The scheduler's store is the auditor's own."""

    def __init__(self, subject: Subject, scheduler: Scheduler, layout: Layout, files: list[tiling.TiledFile]) -> None:
        self.subject, self.scheduler, self.layout = subject, scheduler, layout
        self._file_of = {number: file for file in files for number in file.numbers}
        self._unpacked: dict[int, Unpacked | None] = {}
        recipe, corpus = subject.recipe, subject.corpus
        jobs = [
            evaluation_job(subject.store, file, settings, f"evaluation file {number}", recipe.edition)
            for number, (file, settings) in enumerate(zip(corpus.evaluation, recipe.corpus.decontaminate, strict=True))
        ]
        self._evaluations = tuple(scheduler.map(index_evaluation, jobs))
        self._exclusions = None
        if corpus.excluded:
            paths, names = [file.path for file in recipe.corpus.exclude], [source.name for source in corpus.sources]
            texts = scheduler.store.put(subject.store.get(corpus.excluded))
            self._exclusions = Exclusions(lists=Lists.of(paths, names, recipe), texts=texts)

    def jobs(self, numbers: Sequence[int]) -> list[ExtractJob]:
        """A job for the step `extract` for each unit."""
        self._unpack([self._file_of[number] for number in numbers])
        return list(map(self._job, numbers))

    def judge(
        self, numbers: Sequence[int], outputs: Sequence[Extracted], newest: Sequence[dict[str, int]] | None
    ) -> Judgement:
        """Take extracted units as far as a build does before its corpus-wide steps.

        With `newest`, that and the builder's list of excluded texts are taken on trust. Without, both are worked out
        from these units alone.
        """
        recipe, listed = self.subject.recipe, self.layout.units
        batches = (
            (listed[number].source, Batch(f"unit {number}", output, [(listed[number].file, listed[number].unit)]))
            for number, output in zip(numbers, outputs, strict=True)
        )
        sources = [
            ExtractedSource(recipe.source[source], [batch for _, batch in own], [], self.subject.inherited[source])
            for source, own in groupby(batches, lambda pair: pair[0])
        ]
        claimed = None if newest is None else Claimed(newest, self._exclusions)
        lists = self._exclusions.lists if self._exclusions else None
        return judge(self.scheduler, recipe, sources, self._evaluations, lists, claimed)

    def has_revisions(self, number: int) -> bool:
        return self._file_of[number].input.file_type.reader.has_revisions

    def claimed_newest(self, number: int) -> dict[str, int]:
        """The ledger's word that some of a unit's pages have these revisions elsewhere."""
        if not self.has_revisions(number):
            return {}
        return claimed_newest(read_ledger(partial(TableFile, self.subject.store), self.layout.place(number)))

    def false_line_numbers(self, numbers: Sequence[int]) -> Iterator[Mismatch]:
        """A unit's lines show in the number of the next one's first line."""
        files, listed = self._file_of, self.layout.units
        followed = [n for n in numbers if n + 1 in files[n].numbers and files[n].input.file_type.reader.is_numbered]
        counts = self.scheduler.map(count, (job.units[0] for job in self.jobs(followed)))
        for number, counted in zip(followed, counts, strict=True):
            if counted.lines != max(listed[number + 1].unit.lines_before - listed[number].unit.lines_before, 0):
                yield Mismatch(step="extract", unit=number, message="the next unit's first line has the wrong number")

    def _unpack(self, files: Sequence[tiling.TiledFile]) -> None:
        """Unpack those that can't seek, as a build does, and check that their units tile them."""
        new = {file.first: file for file in files if file.input.is_unpacked and file.first not in self._unpacked}
        jobs = (
            InspectJob(
                files=((file.input.stored, file.label),),
                options=self.subject.cut_options[file.source],
                label=file.label,
            )
            for file in new.values()
        )
        for file, inspected in zip(new.values(), self.scheduler.map(inspect_files, jobs), strict=True):
            self._unpacked[file.first] = unpacked = inspected.files[0].unpacked
            for mismatch in tiling.ranges_differ(file, unpacked.size if unpacked else None):
                raise MismatchFound(mismatch)

    def _job(self, number: int) -> ExtractJob:
        file, recipe = self._file_of[number], self.subject.recipe
        unpacked, label = self._unpacked.get(file.first), f"{file.label}, unit {number}"
        options = read_options(resolve_source(recipe.source[file.source], file.input.file_type, ""), recipe.edition)
        return ExtractJob.of([file.input.job_for(self.layout.units[number].unit, unpacked, label)], options)
