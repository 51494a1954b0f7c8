"""A full audit: verify, build the recipe again in a scratch store, and compare."""

import logging
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import zip_longest

from veritok._audit.differences import compare_rows, compare_tokens, excerpts
from veritok._audit.layout import Layout, Opener, UnitRows, read_tokens
from veritok._audit.report import Audit, Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._tokenizer import TokenizerBundle
from veritok._util.text import plural
from veritok._verify.verify import VerificationError, verify_complete
from veritok.flows.pipeline import Until, run_pipeline
from veritok.storage.cache import CACHE
from veritok.storage.manifests import CorpusManifest, DatasetManifest, UnitEntry
from veritok.storage.parquet.tables import TableFile
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.scheduler import Healing, Runner

log = logging.getLogger(__name__)

# These name Parquet files, whose bytes change with pyarrow, or say what the audit was given and not what it found.
_NOT_CONTENT = {"shards", "ledger_shards", "corpus", "libraries", "recipe"}


def audit_all(subject: Subject, scratch: Store, report: Audit, runner: Runner) -> None:
    """Fill in the report as far as the checks pass; raise `MismatchFound` at the first that doesn't."""
    try:  # the comparison is of roots, which mean nothing until the rows are known to hash to them
        objects = verify_complete(subject.store, subject.digest, runner).objects
    except VerificationError as error:
        raise MismatchFound(Mismatch(step="verify", message=str(error.report.problems[0]))) from None
    report.checked.append(f"that {plural(objects, 'object')} match their digests, and the rows give the roots")

    if is_resumed := any(scratch.backend.list(CACHE)):
        log.info(f"going on from an interrupted audit in {scratch}")
    healing = Healing(scratch, runner)
    until: Until = None if subject.dataset else "corpus"
    while True:
        with healing as scheduler:
            built = run_pipeline(scheduler, subject.recipe, until, audited=subject.corpus)
            break
    corpus = scratch.get_record(built.corpus, CorpusManifest)
    dataset = scratch.get_record(built.dataset, DatasetManifest) if built.dataset else None
    comparison = _Comparison(subject, scratch, corpus, dataset)
    report.total_units = comparison.units
    for mismatch in comparison.mismatches():
        raise MismatchFound(mismatch)
    same = "the chain root is" if dataset else "the roots are"
    report.checked.append(
        f"every step, run again from the raw bytes of {plural(comparison.units, 'unit')}: {same} the same"
    )
    if is_resumed:
        report.caveats.append(f"some steps were taken from an interrupted audit in {scratch}, which only you may write")


class _Comparison:
    """The published artifact ("theirs") beside the rebuilt one ("ours"). Rows are read only where roots differ."""

    def __init__(
        self, subject: Subject, scratch: Store, corpus: CorpusManifest, dataset: DatasetManifest | None
    ) -> None:
        self._subject, self._scratch, self._corpus, self._dataset = subject, scratch, corpus, dataset
        self._theirs = Layout(subject.store, subject.corpus, subject.dataset)
        self._ours = Layout(scratch, corpus, dataset)
        self._open_theirs, self._open_ours = _opener(subject.store), _opener(scratch)
        self.units = len(self._ours.units)

    def mismatches(self) -> Iterator[Mismatch]:
        """In the order of the steps, so that the first is the cause of the others."""
        theirs, ours = self._subject.corpus, self._corpus
        yield from _fields_differ("download", theirs, ours, {"raw", "evaluation"})
        yield from self._ranges()
        if (theirs.text, theirs.ledger, theirs.units) != (ours.text, ours.ledger, ours.units):
            yield from self._rows()
        yield from _fields_differ("curate", theirs, ours, set(CorpusManifest.model_fields))
        if (published := self._subject.dataset) and (rebuilt := self._dataset):
            if published.tokenizer != rebuilt.tokenizer:
                yield self._tokenizers(published.tokenizer, rebuilt.tokenizer)
            if published.tokens != rebuilt.tokens:
                yield from self._tokens(published, rebuilt)
            yield from _fields_differ("tokenize", published, rebuilt, set(DatasetManifest.model_fields))

    def _ranges(self) -> Iterator[Mismatch]:
        for number, pair in enumerate(zip_longest(self._theirs.units, self._ours.units)):
            theirs, ours = map(_range, pair)
            if theirs != ours:
                message = "the units don't tile the raw bytes as they should"
                yield Mismatch(step="extract", unit=number, message=message, published=theirs, derived=ours)

    def _rows(self) -> Iterator[Mismatch]:
        for unit in range(self.units):
            theirs = UnitRows.read(self._open_theirs, self._theirs.place(unit))
            if mismatch := compare_rows(unit, theirs, UnitRows.read(self._open_ours, self._ours.place(unit))):
                yield mismatch

    def _tokenizers(self, published: str, rebuilt: str) -> Mismatch:
        theirs, ours = (
            TokenizerBundle.load(self._subject.store, published),
            TokenizerBundle.load(self._scratch, rebuilt),
        )
        message = f"training on the corpus gives the tokenizer {rebuilt}, not {published}"
        if theirs.model == ours.model:
            return Mismatch(step="train", message=message, published=str(theirs.manifest), derived=str(ours.manifest))
        _, *shown = excerpts(theirs.model.decode(errors="replace"), ours.model.decode(errors="replace"))
        return Mismatch(step="train", message=message, published=shown[0], derived=shown[1])

    def _tokens(self, published: DatasetManifest, rebuilt: DatasetManifest) -> Iterator[Mismatch]:
        for unit in range(self.units):
            theirs = read_tokens(self._open_theirs, self._theirs.place(unit), published)
            if mismatch := compare_tokens(unit, theirs, read_tokens(self._open_ours, self._ours.place(unit), rebuilt)):
                yield mismatch


def _opener(store: Store) -> Opener:
    """Neighbouring units share their train, validation and ledger shards."""
    return lru_cache(maxsize=4)(partial(TableFile, store))


def _range(entry: UnitEntry | None) -> str:
    if entry is None:
        return "no such unit"
    return f"bytes {entry.unit.start} to {entry.unit.stop} of file {entry.file} of source {entry.source}"


def _fields_differ(step: str, theirs: Record, ours: Record, names: set[str]) -> Iterator[Mismatch]:
    for name in sorted(names - _NOT_CONTENT):
        if getattr(theirs, name) != getattr(ours, name):
            _, *shown = excerpts(str(theirs.model_dump()[name]), str(ours.model_dump()[name]))
            yield Mismatch(step=step, message=f"the manifest's {name!r} differs", published=shown[0], derived=shown[1])
