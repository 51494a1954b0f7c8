"""The records of a few units, derived again from the raw files, since a store keeps no text that was dropped or cut.

Excluded records are left out here, so that nothing which is built on this can show one.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._audit.derived import DerivedUnits
from veritok._audit.layout import Layout
from veritok._audit.report import MismatchFound
from veritok._audit.scratch import scratch_store
from veritok._audit.subject import Subject
from veritok._audit.tiling import TiledFile, tiled_files
from veritok._audit.units import claimed_newest
from veritok._audit.versions import unknown_steps
from veritok._curation.filters import Filter
from veritok._util import ids
from veritok.configs.editions import HIDDEN_TAKEDOWNS
from veritok.errors import ForbiddenError, InputError, MissingObjectError, UnsupportedError
from veritok.flows.pool import PoolRunner
from veritok.flows.requests import unasked_code
from veritok.flows.sample_build import temporary_scheduler
from veritok.storage.artifacts import Artifact
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.manifests import CorpusManifest
from veritok.storage.opening import is_fetched_store
from veritok.storage.parquet.tables import LEDGER, TableFile, put_table, with_column
from veritok.storage.raw import RawReader
from veritok.tasks.curate.verdicts import EXCLUDED, VERDICTS
from veritok.tasks.extract.settings import read_options, resolve_source
from veritok.tasks.extract.steps import RECORDS, Extracted, ExtractJob, extract
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Scheduler

REACH = 2**27
"""A file that can't seek is decoded from its start, so a unit that lies further into it than this is slow to get."""
SCORE = "~score"


class NotDerivedError(UnsupportedError):
    """Why text can't be derived here. Whoever asked shows what it can without."""


class Judged(NamedTuple):
    """A record after some filters."""

    id: str
    title: str
    url: str
    text: str
    metadata: str | None
    conversation: str | None
    reason: str | None
    """Why it was dropped on the way or by one of them, which leaves no text."""
    verdict: str | None
    """That, or else the reason that the rules of `[corpus]` give it when it is judged alone."""


def are_named(records: pa.Table, names: Sequence[str]) -> npt.NDArray[np.bool_]:
    """Which records may be those that have these ids in the ledger or the corpus."""
    wanted = {*names, *(ids.split(name)[0] for name in names)}
    return np.array([id_ in wanted or ids.hidden(id_) in wanted for id_ in records["id"].to_pylist()], bool)


class Derivation(ExitStack):
    """Works in a temporary store, which goes at the end of its `with` block. Units and sources go by their numbers."""

    def __init__(self, artifact: Artifact, corpus: CorpusManifest, run_code: bool = False) -> None:
        super().__init__()
        self.artifact, self.corpus, self._run_code = artifact, corpus, run_code
        self.layout = Layout(artifact.store, corpus, None)
        self.ledger = lru_cache(4)(self._read_ledger)
        self._file = cache(self._tile)

    @cached_property
    def subject(self) -> Subject:
        store, corpus = self.artifact.store, self.corpus
        if is_fetched_store(store):
            raise NotDerivedError("a fetched folder has no raw files")
        if obstacle := unknown_steps(corpus, None):
            raise NotDerivedError(obstacle)
        if corpus.excluded and corpus.edition < HIDDEN_TAKEDOWNS:
            raise NotDerivedError(f"a ledger of edition {corpus.edition} doesn't mark every record that is excluded")
        try:
            return Subject.of(self.artifact, corpus)
        except (MismatchFound, UnsupportedError) as error:
            raise NotDerivedError(f"its recipe can't be followed: {error}") from None

    def filters(self, source: int) -> tuple[Filter, ...]:
        return self.subject.recipe.source[source].filters

    def units_in_reach(self, source: int) -> list[int]:
        """Those of a source's units that have records, and are quick to get. One large file stands for its others."""
        own = {
            number: entry for number, entry in enumerate(self.layout.units) if entry.source == source and entry.records
        }
        far = next((entry for entry in own.values() if entry.unit.start >= REACH), None)
        with self._raw_errors():
            is_slow = far and self._file(source, far.file).input.is_unpacked
        return [number for number, entry in own.items() if not is_slow or entry.unit.start < REACH] or list(own)[:1]

    def is_out_of_reach(self, source: int) -> bool:
        """Whether some of a source's records are."""
        within = sum(self.layout.units[unit].records for unit in self.units_in_reach(source))
        return within < self.corpus.sources[source].counts.records

    def dropped_in(self, unit: int) -> pa.Table:
        """A unit's rows of the ledger."""
        parts = (self.ledger(part.data)[part.start : part.stop] for part in self.layout.place(unit).ledger)
        return pa.concat_tables([with_column(LEDGER.empty_table(), "url"), *parts])

    def records(self, unit: int) -> pa.Table:
        """A unit's `RECORDS` as they were extracted, without any that has the id of an excluded one."""
        with self._raw_errors():
            output = self._scheduler.run(extract, self._job(unit))
        records = TableFile(self._scheduler.store, output.records, RECORDS).read()
        entry, dropped = self.layout.units[unit], self.dropped_in(unit)
        excluded = dropped["id"].filter(pc.equal(dropped["reason"], EXCLUDED)).to_pylist()
        is_excluded = are_named(records, excluded) if excluded else np.zeros(len(records), bool)
        if len(records) != entry.records or is_excluded.sum() < len(excluded):
            raise NotDerivedError(f"unit {unit} doesn't have the records that are listed; `veritok audit` says more")
        return records.filter(~is_excluded)

    def judge(
        self, units: Sequence[int], records: pa.Table, filters: Sequence[Filter], *, decontaminates: bool = False
    ) -> list[Judged]:
        """Take some records of these units, which are of one source, through these filters in place of its own."""
        store, first = self._scheduler.store, self.layout.units[units[0]]
        subject = self.subject if decontaminates else self._plain
        if (code := [each.code for each in filters if each.code]) and not self._run_code:
            raise NotDerivedError(unasked_code(code, subject.store))
        sources = list(subject.recipe.source)
        sources[first.source] = sources[first.source].model_copy(update={"filters": tuple(filters)})
        subject = replace(subject, recipe=subject.recipe.model_copy(update={"source": tuple(sources)}))
        file, newest = self._file(first.source, first.file), dict[str, int]()
        for unit in units if file.input.file_type.reader.has_revisions else ():
            newest |= claimed_newest(self.dropped_in(unit))
        extracted = Extracted(records=put_table(store, RECORDS, [records]), text_bytes=records["text"].nbytes)
        with self._raw_errors():
            found = DerivedUnits(subject, self._scheduler, self.layout, [file]).judge(units[:1], [extracted], [newest])
        after = TableFile(store, found.records[0], RECORDS).read(Judged._fields[:-1])
        verdicts = TableFile(store, found.judged[0].verdicts, VERDICTS).read(["reason"])["reason"]
        return [Judged(**row) for row in after.append_column("verdict", verdicts).to_pylist()]

    @cached_property
    def _plain(self) -> Subject:
        """Without the evaluation files and the exclusion lists, which are slow to index."""
        recipe = self.subject.recipe
        rules = recipe.corpus.model_copy(update={"decontaminate": (), "exclude": ()})
        corpus = self.corpus.model_copy(update={"evaluation": (), "excluded": None})
        return replace(self.subject, recipe=recipe.model_copy(update={"corpus": rules}), corpus=corpus)

    @cached_property
    def _scheduler(self) -> Scheduler:
        """This is no check, so it may use what a build on this machine has cached, such as a sorted table of scores."""
        if isinstance(self.artifact.store.backend, FolderBackend):
            return self.enter_context(temporary_scheduler(self.artifact.store))
        store = self.enter_context(scratch_store(None, self.artifact.store, self.subject.inputs))
        return Scheduler(store, self.enter_context(PoolRunner(1, Progress())), logs_warnings=False)

    @cached_property
    def _units_by_file(self) -> dict[tuple[int, int], list[Any]]:
        runs = groupby(enumerate(self.layout.units), lambda pair: (pair[1].source, pair[1].file))
        return {file: list(run) for file, run in runs}

    def _tile(self, source: int, file: int) -> TiledFile:
        numbers, entries = zip(*self._units_by_file[source, file], strict=True)
        return replace(tiled_files(self.subject, entries)[0], first=numbers[0])

    def _job(self, unit: int) -> ExtractJob:
        entry, recipe = self.layout.units[unit], self.subject.recipe
        file = self._file(entry.source, entry.file)
        if not file.input.is_unpacked or unit + 1 not in file.numbers:
            return DerivedUnits(self._plain, self._scheduler, self.layout, [file]).jobs([unit])[0]
        # As in a trial, the file is decoded no further than some records need.
        limit = sum(each.records for each in file.entries[: unit - file.first + 1])
        start = file.input.model_copy(update={"stored": file.input.stored.model_copy(update={"limit": limit})})
        unpacked = start.unpack(self._scheduler.store, RawReader(self.artifact.store, start.stored))
        options = read_options(resolve_source(recipe.source[entry.source], start.file_type, ""), recipe.edition)
        return ExtractJob.of([start.job_for(entry.unit, unpacked, file.label)], options)

    def _read_ledger(self, digest: str) -> pa.Table:
        return with_column(TableFile(self.artifact.store, digest, LEDGER).read(), "url")

    @contextmanager
    def _raw_errors(self) -> Iterator[None]:
        try:
            yield
        except (MissingObjectError, ForbiddenError):  # without the right to list, S3 answers 403 for what isn't there
            raise NotDerivedError("this store lacks the raw files") from None
        except (InputError, MismatchFound) as error:
            raise NotDerivedError(f"its steps can't be run again: {error}") from None
