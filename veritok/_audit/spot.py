"""A sampled audit: check all the lists, and derive a few units again."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from veritok._audit import duplicates, paragraphs, sampling, tiling
from veritok._audit.derived import DerivedUnits
from veritok._audit.layout import Layout
from veritok._audit.report import Audit, DrawnUnit, Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._audit.units import (
    Candidate,
    Checked,
    CheckJob,
    Claim,
    FindJob,
    WantedJob,
    check_unit,
    extract_wanted,
    find_candidates,
)
from veritok._curation.exclusions import split_rows
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok._util.text import plural
from veritok._verify import claims
from veritok.configs.editions import HIDDEN_TAKEDOWNS, LEDGER_URLS
from veritok.configs.tokenizer import TrainSettings
from veritok.storage.manifests import with_starts
from veritok.storage.parquet.tables import LEDGER, TableFile
from veritok.storage.raw import raw_tree
from veritok.storage.store import Store
from veritok.tasks.curate.filter import what_shaped
from veritok.tasks.curate.revisions import SUPERSEDED
from veritok.tasks.curate.verdicts import EXCLUDED
from veritok.tasks.extract.steps import REVISIONS, extract
from veritok.tasks.scheduler import Scheduler


def audit_sample(subject: Subject, scheduler: Scheduler, report: Audit, size: int, seed: str, threads: int) -> None:
    """Fill in the report as far as the checks pass; raise `MismatchFound` at the first that doesn't."""
    layout = Layout(subject.store, subject.corpus, subject.dataset)
    _stop_at(Mismatch(step="verify", message=message) for message in _false_claims(subject, layout))
    files = tiling.tiled_files(subject, layout.units)
    _stop_at(tiling.flaws(subject, files))
    report.checked.append(f"that the units, {len(layout.units):,} in all, tile the raw bytes, the rows and the ledger")

    drawn = sampling.draw(sampling.weights(subject.corpus.sources, layout.units), size, seed)
    report.seed, report.total_units = seed, len(layout.units)
    report.units = [_describe(subject, layout, number) for number in drawn]
    report.chances = sampling.chances(len(drawn), len(layout.units))
    decoded = [file for file in files if file.input.is_unpacked]
    measured = [file for file in decoded if any(number in file.numbers for number in drawn)]
    report.unchecked += _unchecked(subject, len(layout.units) - len(drawn), len(decoded) - len(measured))

    units = DerivedUnits(subject, scheduler, layout, files)
    newest = [units.claimed_newest(number) for number in drawn]
    results = _check_units(units, drawn, newest, threads)
    _stop_at(result.mismatch for result in results if result.mismatch)
    _stop_at(units.false_line_numbers(drawn))
    records, end = sum(unit.records for unit in report.units), "token ids" if subject.dataset else "text"
    report.checked.append(f"{plural(len(drawn), 'unit')} with {plural(records, 'record')}, from raw bytes to {end}")

    is_all, has_copies = len(drawn) == len(layout.units), any(result.has_excluded_copies for result in results)
    if subject.corpus.excluded and (is_all or has_copies):
        _stop_at(_false_takedowns(units, is_all))
        report.checked.append("that each text whose copies are excluded is that of a listed document")
    if subject.corpus.excluded and not is_all:
        report.unchecked.append("that the copies of every listed document are excluded, which takes all units")

    if newer := {page for pages in newest for page in pages.items()}:
        _stop_at(_false_revisions(units, newer))
        report.checked.append(f"that the raw bytes hold a newer revision of {plural(len(newer), 'superseded page')}")
    if repeats := [claim for result in results for claim in result.claims]:
        _stop_at(_false_duplicates(units, repeats))
        report.checked.append(f"{plural(len(repeats), 'duplicate')} in them, against the raw bytes of each original")
    if cuts := [cut for result in results for cut in result.cuts]:
        _stop_at(paragraphs.false_cuts(scheduler, subject.store, layout, cuts, subject.uncut_sources))
        report.checked.append(
            f"{plural(len(cuts), 'paragraph')} cut out of them, against the earlier copies in the text"
        )
    scheduler.finish("extract", plural(len(drawn), "unit"))
    scheduler.finish("curate", plural(records, "record"))


def _check_units(
    units: DerivedUnits, drawn: Sequence[int], newest: Sequence[dict[str, int]], threads: int
) -> Sequence[Checked]:
    subject, dataset = units.subject, units.subject.dataset
    found = units.judge(drawn, units.scheduler.map(extract, units.jobs(drawn)), newest)
    jobs = (
        CheckJob(
            number=number,
            records=records,
            verdicts=judged.verdicts,
            published=subject.store,
            place=units.layout.place(number),
            source=subject.corpus.sources[units.layout.units[number].source].name,
            settings=subject.recipe.corpus,
            is_uncut=subject.corpus.sources[units.layout.units[number].source].name in subject.uncut_sources,
            has_conversations=subject.corpus.sources[units.layout.units[number].source].has_conversations,
            may_lose=subject.recipe.shards.lossy_template,
            has_urls=subject.recipe.edition >= LEDGER_URLS,
            tokenizer=dataset.tokenizer if dataset else None,
            framing=Framing(**dataset.model_dump(include=set(Framing.model_fields))) if dataset else None,
            label=f"unit {number}",
            weight=judged.counts.text_bytes,
            threads=threads,
        )
        for number, records, judged in zip(drawn, found.records, found.judged, strict=True)
    )
    return units.scheduler.map(check_unit, jobs)


def _false_duplicates(units: DerivedUnits, repeats: list[Claim]) -> Iterator[Mismatch]:
    subject, newest = units.subject, dict[str, int]()
    by_unit, kept = duplicates.locate_originals(subject.store, units.layout, repeats)
    if any(SUPERSEDED in source.counts.dropped for source in subject.corpus.sources):
        newest = duplicates.newest_revisions(subject.store, units.layout, set(map(duplicates.original_id, repeats)))
    originals = _find_originals(units, by_unit, newest, is_to_end=False)
    # The first record with an id is nearly always the one that passed the screen.
    if left := {unit: ids for unit, ids in by_unit.items() if not originals.keys() >= set(ids)}:
        originals |= _find_originals(units, left, newest, is_to_end=True)
    return duplicates.false_claims(repeats, originals, kept, subject.recipe.corpus.similarity)


def _find_originals(
    units: DerivedUnits, by_unit: dict[int, list[str]], newest: dict[str, int], is_to_end: bool
) -> dict[str, Candidate]:
    """`newest` is the ledger's word on these pages' revisions, so that an older one is not taken for the original."""
    numbers = sorted(by_unit)
    wanted = (
        WantedJob(**dict(job), ids=tuple(by_unit[number]), is_to_end=is_to_end)
        for number, job in zip(numbers, units.jobs(numbers), strict=True)
    )
    pages = [{id_: newest[id_] for id_ in by_unit[n] if id_ in newest and units.has_revisions(n)} for n in numbers]
    found = units.judge(numbers, units.scheduler.map(extract_wanted, wanted), pages)
    jobs = (
        FindJob(number=number, verdicts=judged.verdicts, ids=tuple(by_unit[number]), label=f"unit {number}")
        for number, judged in zip(numbers, found.judged, strict=True)
    )
    return {each.id: each for result in units.scheduler.map(find_candidates, jobs) for each in result.candidates}


def _false_takedowns(units: DerivedUnits, is_all: bool) -> Iterator[Mismatch]:
    """What is wrong with the builder's list of excluded texts. Only all units show that it lacks none.

    From edition 3 on, the ledger gives each listed document as excluded. Before, it may be there for a filter's reason.
    """
    subject, layout = units.subject, units.layout
    is_all = is_all or subject.recipe.edition < HIDDEN_TAKEDOWNS
    numbers = range(len(layout.units)) if is_all else _units_with_takedowns(subject.store, layout)
    found = units.judge(numbers, units.scheduler.map(extract, units.jobs(numbers)), None)
    published = subject.store.get(str(subject.corpus.excluded))
    derived = units.scheduler.store.get(found.exclusions.texts) if found.exclusions else b""
    if planted := split_rows(published) - split_rows(derived):
        message = f"the list of excluded texts has sha256:{min(planted)[:32].hex()}, which no listed document has"
        yield Mismatch(step="curate", message=message)
    elif is_all and published != derived:
        yield Mismatch(step="curate", message="the list of excluded texts lacks some of the listed documents'")


def _units_with_takedowns(store: Store, layout: Layout) -> list[int]:
    units = set()
    for start, shard in with_starts(layout.ledger):
        is_excluded = pc.equal(TableFile(store, shard.data, LEDGER).read(["reason"])["reason"], EXCLUDED)
        units |= {layout.unit_of_drop(start + row) for row in np.flatnonzero(is_excluded.fill_null(False)).tolist()}
    return sorted(unit for unit in units if unit < len(layout.units))


def _false_revisions(units: DerivedUnits, newer: set[tuple[str, int]]) -> Iterator[Mismatch]:
    numbers = sorted(duplicates.locate_newest(units.subject.store, units.layout, {id_ for id_, _ in newer}))
    for output in units.scheduler.map(extract, units.jobs(numbers)):
        if output.revisions:
            pages = TableFile(units.scheduler.store, output.revisions, REVISIONS).read().to_pydict()
            newer = newer - set(zip(pages["id"], pages["revision"], strict=True))
    for id_, revision in sorted(newer):
        message = f"the ledger drops it as superseded by revision {revision}, but no record accounts for that one"
        yield Mismatch(step="extract", document=id_, message=message)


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
        bundle = TokenizerBundle.load(subject.store, dataset.tokenizer)
        yield from claims.of_dataset_and_tokenizer(dataset, bundle.vocabulary)
        yield from claims.of_chat_templates(dataset, bundle.manifest)
        for name, value in Framing.of(bundle.vocabulary, subject.recipe.shards, corpus.has_conversations):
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
    if subject.recipe.corpus.paragraph_copies:
        yield "the counts of cuts, and whether a repeated paragraph was wrongly kept, which take --all"
    yield "whether a duplicate was wrongly kept or an id wrongly tagged, which takes --all"
    yield "the objects that it didn't read, and that the rows hash to the roots, which take `veritok verify`"


def _describe(subject: Subject, layout: Layout, number: int) -> DrawnUnit:
    entry = layout.units[number]
    source = subject.corpus.sources[entry.source].name
    return DrawnUnit(number, source, entry.file, entry.unit.start, entry.unit.stop, entry.records)


def _stop_at(mismatches: Iterable[Mismatch]) -> None:
    for mismatch in mismatches:
        raise MismatchFound(mismatch)
