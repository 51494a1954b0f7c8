"""What a worker does for a sampled audit. It derives rows with the very functions that a build calls."""

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import cast

import numpy as np
import pyarrow as pa

from veritok._audit.differences import compare_rows, compare_tokens
from veritok._audit.layout import UnitRows, UnitSlices, read_tokens
from veritok._audit.report import Mismatch
from veritok._audit.scratch import ScratchStore
from veritok._curation.duplicates import Identity
from veritok._curation.filters import AnyFilter
from veritok._tokenizer import DocumentEncoder, TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok._util import ids
from veritok.configs.editions import LEDGER_URLS
from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import CORPUS_WITH_METADATA, TableFile
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.filter import FilterChain
from veritok.tasks.curate.pack import ledger_rows
from veritok.tasks.curate.screen import EXCLUDED, Screen, is_candidate
from veritok.tasks.extract.revisions import SUPERSEDED, mark_superseded
from veritok.tasks.extract.steps import RECORDS, ExtractJob, UnitReader, count
from veritok.tasks.step import Job, step
from veritok.tasks.tokenize import tokenize_table

_REVISION = re.compile("[0-9]{1,15}")
_DUPLICATE_REASONS = {
    "none": {"repeated_id"},
    "exact": {"repeated_id", "duplicate"},
    "near": {"repeated_id", "duplicate", "near_duplicate"},
}


class Candidate(Record):
    """A record that passed the screen, with the keys by which duplicates are found, in hex."""

    id: str
    unit: Count
    row: Count
    identity: Identity
    text_key: str
    signature: str | None


class Claim(Record):
    """The ledger's word that a candidate repeats an earlier one. One unit alone can't tell."""

    candidate: Candidate
    reason: str
    detail: str


class DeriveJob(Job):
    """All that it takes to derive a unit's rows as the build did."""

    number: Count
    extract: ExtractJob
    filters: tuple[AnyFilter, ...]
    screen: Screen


class CheckJob(DeriveJob):
    """A unit, and where its published rows are."""

    place: UnitSlices
    lines: Count | None
    """How many lines the list of units implies that it has, where it does."""
    tokenizer: Digest | None
    framing: Framing | None


class Checked(Record):
    """A unit's first mismatch, and the claims that only other units can settle."""

    mismatch: Mismatch | None
    claims: tuple[Claim, ...]
    newest: dict[str, Count]
    """The ledger's word that some of its pages have these revisions elsewhere."""
    has_excluded_copies: bool
    """Whether it loses a record on the builder's word that a listed document has that text."""


@step("extract")
def check_unit(store: Store, job: CheckJob) -> Checked:
    """Derive a unit's rows from the raw bytes and compare them with the published ones, taking duplicates on trust."""
    published_store = cast(ScratchStore, store).published
    published = UnitRows.read(partial(TableFile, published_store), job.place)
    with ThreadPoolExecutor(1) as pool:
        # Encoding the published text needn't wait for extraction. It counts only if the two texts prove equal.
        tokens = pool.submit(_check_tokens, published_store, job, published)
        records = pa.concat_tables([RECORDS.empty_table(), *UnitReader(store, job.extract).tables()])
        newest = claimed_newest(published.ledger) if job.extract.view.file_type.reader.has_revisions else {}
        extracted = mark_superseded(records, newest)
        records = FilterChain(store, job.filters, job.screen.edition).apply(extracted)
        verdicts = _with_published_ids(job.screen.judge(store, extracted, records), published)
        claims = tuple(_claims(job, verdicts, published.ledger))
        mismatch = compare_rows(job.number, published, _sorted_out(job, records, verdicts, claims))
        mismatch = mismatch or _check_lines(store, job) or tokens.result()
    has_copies = any(
        row["reason"] == EXCLUDED and "copy" in row["detail"]
        for row in verdicts.select(["reason", "detail"]).to_pylist()
    )
    return Checked(mismatch=mismatch, claims=claims, newest=newest, has_excluded_copies=has_copies)


class FindJob(DeriveJob):
    """A unit, and the ids to look for in it."""

    ids: tuple[str, ...]
    newest: dict[str, Count]
    """The ledger's word on the revisions of these pages, so that an older one is not taken for the original."""


class Candidates(Record):
    """The originals that a unit was found to hold."""

    candidates: tuple[Candidate, ...]


@step("curate")
def find_candidates(store: Store, job: FindJob) -> Candidates:
    """The unit's first candidate with each of these ids. Reading stops once all are found."""
    found: dict[str, Candidate] = {}
    wanted, first, chain = set(job.ids), 0, FilterChain(store, job.filters, job.screen.edition)
    untagged = wanted | {ids.split(id_)[0] for id_ in wanted}
    for records in UnitReader(store, job.extract).tables():
        names = enumerate(records["id"].to_pylist())
        if rows := [row for row, id_ in names if id_ in untagged or (job.filters and ids.hidden(id_) in untagged)]:
            extracted = mark_superseded(records, job.newest).take(rows)
            verdicts = _with_tags(job.screen.judge(store, extracted, chain.apply(extracted)), wanted)
            for position, row in enumerate(rows):
                candidate = _candidate(verdicts, position, job.number, first + row)
                if candidate.id in wanted and not verdicts["reason"][position].is_valid:
                    found.setdefault(candidate.id, candidate)
        first += records.num_rows
        if found.keys() == wanted:
            break
    return Candidates(candidates=tuple(found.values()))


class Revisions(Record):
    """Pairs of a page's id and one of its revisions."""

    pages: tuple[tuple[str, Count], ...]


@step("curate")
def find_revisions(store: Store, job: FindJob) -> Revisions:
    """The revisions at which the unit holds each of these pages."""
    rows, wanted = UnitReader(store, job.extract).rows(), set(job.ids)
    return Revisions(pages=tuple((row.id, row.revision or 0) for row in rows if row.id in wanted))


def claimed_newest(ledger: pa.Table) -> dict[str, int]:
    """By page, the revision that these rows of the ledger say superseded it."""
    entries = (entry for entry in ledger.to_pylist() if entry["reason"] == SUPERSEDED and entry["id"])
    return {entry["id"]: int(entry["detail"]) for entry in entries if _REVISION.fullmatch(entry["detail"] or "")}


def _check_lines(store: Store, job: CheckJob) -> Mismatch | None:
    if job.lines is None or count(store, job.extract).lines == job.lines:
        return None
    return Mismatch(step="extract", unit=job.number, message="the next unit's first line has the wrong number")


def _check_tokens(store: Store, job: CheckJob, rows: UnitRows) -> Mismatch | None:
    if not (job.tokenizer and job.framing):
        return None
    published = read_tokens(partial(TableFile, store), job.place, job.framing.id_type)
    encoder = _encoder(store, job.tokenizer, job.threads)
    derived = tokenize_table(pa.concat_tables([rows.train, rows.validation]), encoder, job.framing)
    return compare_tokens(job.number, published, derived)


def _claims(job: CheckJob, verdicts: pa.Table, ledger: pa.Table) -> Iterator[Claim]:
    """Match the ledger's duplicates to candidates. Of several with one id, only the first can have been kept."""
    reasons = _DUPLICATE_REASONS[job.screen.settings.dedup]
    listed = defaultdict(list)
    for entry in ledger.to_pylist():
        if entry["reason"] in reasons:
            listed[entry["id"]].append(entry)
    names, screened_out = verdicts["id"].to_pylist(), verdicts["reason"].to_pylist()
    for row in reversed(range(len(names))):
        if not screened_out[row] and listed.get(names[row]):
            entry = listed[names[row]].pop()
            detail = "" if entry["reason"] == "repeated_id" else entry["detail"] or ""
            yield Claim(candidate=_candidate(verdicts, row, job.number, row), reason=entry["reason"], detail=detail)


def _with_published_ids(verdicts: pa.Table, published: UnitRows) -> pa.Table:
    """Whether an id needs a tag or a number depends on other units, so that is taken on trust."""
    kept = [
        id_ for rows in (published.train, published.validation) for id_ in rows["id"].to_pylist() if id_ and "~" in id_
    ]
    numbered = defaultdict(list)
    for own, tag, number in map(ids.split, kept):
        if number:
            numbered[own + tag].append(own + tag + number)
    verdicts = _with_tags(verdicts, {*kept, *numbered, *published.ledger["id"].to_pylist()})
    names, reasons = verdicts["id"].to_pylist(), verdicts["reason"].to_pylist()
    for row in reversed(np.flatnonzero(verdicts["identity"].to_numpy() == Identity.NONE)):
        if not reasons[row] and numbered.get(names[row]):
            names[row] = numbered[names[row]].pop()
    return _with(verdicts, id=names)


def _with_tags(verdicts: pa.Table, known: set[str]) -> pa.Table:
    """Each candidate has its tag, if its id is known with it."""
    names, keys = verdicts["id"].to_pylist(), verdicts["text_key"].to_pylist()
    for row in np.flatnonzero(is_candidate(verdicts).to_numpy() & (verdicts["identity"].to_numpy() != Identity.ID)):
        if (tagged := names[row] + ids.tag(keys[row])) in known:
            names[row] = tagged
    return _with(verdicts, id=names)


def _with(table: pa.Table, **columns: list[str | None]) -> pa.Table:
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values, pa.string()))
    return table


def _sorted_out(job: CheckJob, records: pa.Table, verdicts: pa.Table, claims: tuple[Claim, ...]) -> UnitRows:
    reasons, details = verdicts["reason"].to_pylist(), verdicts["detail"].to_pylist()
    for claim in claims:
        reasons[claim.candidate.row], details[claim.candidate.row] = claim.reason, claim.detail
    verdicts = _with(verdicts, reason=reasons, detail=details)
    kept, held_out = verdicts["reason"].is_null().to_numpy(), verdicts["is_validation"].to_numpy()
    documents = records.select(CORPUS_WITH_METADATA.names).set_column(0, "id", verdicts["id"])
    urls = records["url"] if job.screen.edition >= LEDGER_URLS else pa.nulls(len(records), pa.string())
    ledger = ledger_rows(job.extract.options.source, verdicts, urls)
    return UnitRows(documents.filter(kept & ~held_out), documents.filter(kept & held_out), ledger)


def _candidate(verdicts: pa.Table, position: int, unit: int, row: int) -> Candidate:
    own = verdicts.slice(position, 1).to_pylist()[0]
    keys = {name: own[name] and own[name].hex() for name in ("text_key", "signature")}
    return Candidate(id=own["id"], unit=unit, row=row, identity=own["identity"], **keys)


@lru_cache(maxsize=1)
def _encoder(store: Store, digest: str, threads: int) -> DocumentEncoder:
    return DocumentEncoder(TokenizerBundle.load(store, digest), reference=True, threads=threads)
