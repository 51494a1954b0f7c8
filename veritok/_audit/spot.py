"""A sampled audit: check all the lists, and derive a few units again."""

from collections.abc import Iterable, Iterator

from veritok._audit import duplicates, sampling, takedowns, tiling
from veritok._audit.layout import Layout
from veritok._audit.report import Audit, DrawnUnit, Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._audit.units import CheckJob, Claim, FindJob, check_unit, find_candidates, find_revisions
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok._util.wording import plural
from veritok._verify import claims
from veritok.configs.editions import HIDDEN_TAKEDOWNS
from veritok.configs.recipe import SourceSettings
from veritok.configs.tokenizer import TrainSettings
from veritok.storage.raw import raw_tree
from veritok.tasks.curate.evaluation import evaluation_job, index_evaluation
from veritok.tasks.curate.exclude import Exclusions
from veritok.tasks.curate.filter import what_shaped
from veritok.tasks.curate.screen import Screen
from veritok.tasks.extract.revisions import SUPERSEDED
from veritok.tasks.extract.settings import read_options, resolve_source
from veritok.tasks.extract.steps import ExtractJob
from veritok.tasks.extract.views import Unpacked, UnpackJob, unpack
from veritok.tasks.scheduler import Scheduler


def audit_sample(subject: Subject, scheduler: Scheduler, report: Audit, count: int, seed: str, threads: int) -> None:
    """Fill in the report as far as the checks pass; raise `MismatchFound` at the first that doesn't."""
    layout = Layout(subject.store, subject.corpus, subject.dataset)
    _stop_at(Mismatch(step="verify", message=message) for message in _false_claims(subject, layout))
    files = tiling.tiled_files(subject, layout.units)
    _stop_at(tiling.flaws(subject, files))
    report.checked.append(f"that the units, {len(layout.units):,} in all, tile the raw bytes, the rows and the ledger")

    drawn = sampling.draw(sampling.weights(subject.corpus.sources, layout.units), count, seed)
    report.seed, report.total_units = seed, len(layout.units)
    report.units = [_describe(subject, layout, number) for number in drawn]
    report.chances = sampling.chances(len(drawn), len(layout.units))
    decoded = [file for file in files if file.view.is_unpacked]
    measured = [file for file in decoded if any(number in file.numbers for number in drawn)]
    report.unchecked += _unchecked(subject, len(layout.units) - len(drawn), len(decoded) - len(measured))

    jobs = _Jobs(subject, scheduler, layout, files)
    jobs.unpack(drawn)
    results = scheduler.map(check_unit, (jobs.check(number, threads) for number in drawn))
    _stop_at(result.mismatch for result in results if result.mismatch)
    records, end = sum(unit.records for unit in report.units), "token ids" if subject.dataset else "text"
    report.checked.append(f"{plural(len(drawn), 'unit')} with {plural(records, 'record')}, from raw bytes to {end}")
    scheduler.finish("extract", plural(len(drawn), "unit"))

    is_all, has_copies = len(drawn) == len(layout.units), any(result.has_excluded_copies for result in results)
    if subject.corpus.excluded and (is_all or has_copies):
        _check_takedowns(subject, scheduler, layout, jobs, is_all)
        report.checked.append("that each text whose copies are excluded is that of a listed document")
    if subject.corpus.excluded and not is_all:
        report.unchecked.append("that the copies of every listed document are excluded, which takes all units")

    if newer := {page for result in results for page in result.newest.items()}:
        _check_revisions(subject, scheduler, layout, jobs, newer)
        report.checked.append(f"that the raw bytes hold a newer revision of {plural(len(newer), 'superseded page')}")
    if repeats := [claim for result in results for claim in result.claims]:
        _check_duplicates(subject, scheduler, layout, jobs, repeats)
        report.checked.append(f"{plural(len(repeats), 'duplicate')} in them, against the raw bytes of each original")
    if repeats or subject.corpus.evaluation:
        scheduler.finish("curate", plural(len(repeats), "duplicate"))


class _Jobs:
    """Jobs for workers, from the recipe and the files' own first bytes."""

    def __init__(self, subject: Subject, scheduler: Scheduler, layout: Layout, files: list[tiling.TiledFile]) -> None:
        self._subject, self._layout = subject, layout
        self._file_of = {number: file for file in files for number in file.numbers}
        self._excluded = subject.corpus.excluded and scheduler.store.put(subject.store.get(subject.corpus.excluded))
        self._scheduler, self._unpacked = scheduler, dict[int, Unpacked]()
        listed = zip(subject.corpus.evaluation, subject.recipe.corpus.decontaminate, strict=True)
        jobs = [
            evaluation_job(subject.store, file, settings, f"evaluation file {number}", subject.recipe.edition)
            for number, (file, settings) in enumerate(listed)
        ]
        self._evaluations = tuple(scheduler.map(index_evaluation, jobs))

    def unpack(self, units: Iterable[int]) -> None:
        """Unpack the files of these units that can't seek, as a build does, and check that their units tile them."""
        files = {file.first: file for number in units if (file := self._file_of[number]).view.is_unpacked}
        new = [file for first, file in files.items() if first not in self._unpacked]
        jobs = [UnpackJob(view=file.view, label=file.label) for file in new]
        for file, unpacked in zip(new, self._scheduler.map(unpack, jobs), strict=True):
            _stop_at(tiling.ranges_differ(file, unpacked.size))
            self._unpacked[file.first] = unpacked

    def check(self, number: int, threads: int) -> CheckJob:
        file, dataset, extract = self._file_of[number], self._subject.dataset, self.extract(number)
        lines = None
        if number + 1 in file.numbers and file.view.file_type.reader.is_numbered:
            lines = max(self._layout.units[number + 1].unit.lines_before - extract.unit.lines_before, 0)
        return CheckJob(
            number=number,
            extract=extract,
            filters=self._source(number).filters,
            screen=self._screen(number),
            place=self._layout.place(number),
            lines=lines,
            tokenizer=dataset.tokenizer if dataset else None,
            framing=Framing(**dataset.model_dump(include=set(Framing.model_fields))) if dataset else None,
            label=extract.label,
            weight=extract.weight,
            threads=threads,
        )

    def find(self, number: int, ids: list[str], newest: dict[str, int]) -> FindJob:
        extract, screen = self.extract(number), self._screen(number)
        return FindJob(
            number=number,
            extract=extract,
            filters=self._source(number).filters,
            screen=screen,
            ids=tuple(ids),
            newest={id_: newest[id_] for id_ in ids if id_ in newest and extract.view.file_type.reader.has_revisions},
            label=extract.label,
            weight=extract.weight,
        )

    def extract(self, number: int) -> ExtractJob:
        file, unit = self._file_of[number], self._layout.units[number].unit
        options = read_options(
            resolve_source(self._subject.recipe.source[file.source], file.view.file_type, ""),
            self._subject.recipe.edition,
        )
        label = f"{file.label}, unit {number}"
        pieces = self._unpacked[file.first].pieces_for(unit, file.view) if file.view.is_unpacked else ()
        return ExtractJob(
            view=file.view, unit=unit, pieces=pieces, options=options, label=label, weight=unit.stop - unit.start
        )

    def _screen(self, number: int) -> Screen:
        lists = takedowns.lists_of(self._subject)
        exclusions = Exclusions(lists=lists, texts=self._excluded) if self._excluded else None
        return Screen.of(self._subject.recipe, self._source(number), self._evaluations, exclusions)

    def _source(self, number: int) -> SourceSettings:
        return self._subject.recipe.source[self._file_of[number].source]


def _check_duplicates(
    subject: Subject, scheduler: Scheduler, layout: Layout, jobs: _Jobs, repeats: list[Claim]
) -> None:
    by_unit, kept = duplicates.locate_originals(subject.store, layout, repeats)
    jobs.unpack(by_unit)
    newest = {}
    if any(SUPERSEDED in source.counts.dropped for source in subject.corpus.sources):
        newest = duplicates.newest_revisions(subject.store, layout, set(map(duplicates.original_id, repeats)))
    results = scheduler.map(find_candidates, (jobs.find(*unit, newest) for unit in sorted(by_unit.items())))
    originals = {candidate.id: candidate for result in results for candidate in result.candidates}
    _stop_at(duplicates.false_claims(repeats, originals, kept))


def _check_takedowns(subject: Subject, scheduler: Scheduler, layout: Layout, jobs: _Jobs, is_all: bool) -> None:
    """Before edition 3 a listed document may be in the ledger for a filter's reason, in any unit."""
    is_all = is_all or subject.recipe.edition < HIDDEN_TAKEDOWNS
    units = range(len(layout.units)) if is_all else takedowns.units_with_takedowns(subject.store, layout)
    jobs.unpack(units)
    _stop_at(takedowns.false_texts(subject, scheduler, list(map(jobs.extract, units)), is_all))


def _check_revisions(
    subject: Subject, scheduler: Scheduler, layout: Layout, jobs: _Jobs, newer: set[tuple[str, int]]
) -> None:
    by_unit = duplicates.locate_newest(subject.store, layout, {id_ for id_, _ in newer})
    jobs.unpack(by_unit)
    results = scheduler.map(find_revisions, (jobs.find(*unit, {}) for unit in sorted(by_unit.items())))
    for id_, revision in sorted(newer - {page for result in results for page in result.pages}):
        message = f"the ledger drops it as superseded by revision {revision}, but no record accounts for that one"
        raise MismatchFound(Mismatch(step="extract", document=id_, message=message))


def _false_claims(subject: Subject, layout: Layout) -> Iterator[str]:
    corpus, dataset = subject.corpus, subject.dataset
    yield from claims.of_corpus(corpus)
    yield from claims.of_corpus_shards(corpus, layout.text)
    yield from claims.of_ledger_shards(corpus, layout.ledger)
    yield from claims.of_units(corpus, layout.units)
    files = (file for source in corpus.sources for file in source.files)
    yield from claims.agree("the raw root", corpus.raw, raw_tree(subject.store, files))
    shaped = what_shaped(subject.recipe.source, subject.recipe.edition)
    for name in "steps", "rules":
        yield from claims.agree(f"the corpus's {name!r}", getattr(corpus, name), shaped[name])
    yield from claims.agree("the corpus's list of libraries", sorted(corpus.libraries), sorted(shaped["libraries"]))
    if dataset:
        yield from claims.of_dataset(dataset)
        yield from claims.of_dataset_and_corpus(dataset, corpus)
        yield from claims.of_token_shards(dataset, layout.tokens)
        yield from claims.of_both_shard_lists(layout.tokens, layout.text)
        vocabulary = TokenizerBundle.load(subject.store, dataset.tokenizer).vocabulary
        yield from claims.of_dataset_and_tokenizer(dataset, vocabulary)
        for name, value in Framing.of(vocabulary, subject.recipe.shards):
            yield from claims.agree(f"the recipe's {name}", getattr(dataset, name), value)


def _unchecked(subject: Subject, units: int, decoded_files: int) -> Iterator[str]:
    if units:
        yield f"the {plural(units, 'unit')} that it didn't draw"
    if decoded_files:
        yield f"that units reach the end of {plural(decoded_files, 'file')} that can't seek, from which none was drawn"
    if subject.dataset and isinstance(subject.recipe.tokenizer, TrainSettings):
        yield "that the tokenizer was trained on this corpus, which takes --all"
    if subject.corpus.rules:
        yield "the counts of dropped templates, which take --all"
    if any(source.holes or source.lost_rows for source in subject.corpus.sources):
        yield "the counts of holes and of lost rows, which take --all"
    if any(source.filters for source in subject.recipe.source):
        yield "the counts of edited documents, which take --all"
    yield "whether a duplicate was wrongly kept or an id wrongly tagged, which takes --all"
    yield "the objects that it didn't read, and that the rows hash to the roots, which take `veritok verify`"


def _describe(subject: Subject, layout: Layout, number: int) -> DrawnUnit:
    entry = layout.units[number]
    source = subject.corpus.sources[entry.source].name
    return DrawnUnit(number, source, entry.file, entry.unit.start, entry.unit.stop, entry.records)


def _stop_at(mismatches: Iterable[Mismatch]) -> None:
    for mismatch in mismatches:
        raise MismatchFound(mismatch)
