"""A sampled audit's own steps, which compare what the builder's steps make of a unit with what is published."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, InstanceOf

from veritok._audit.differences import compare_rows, compare_tokens
from veritok._audit.layout import COLUMNS, UnitRows, UnitSlices, read_tokens
from veritok._audit.paragraphs import Cut, with_cuts
from veritok._audit.report import Mismatch
from veritok._curation.duplicates import Identity
from veritok._tokenizer import DocumentEncoder, TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok._util import ids
from veritok.configs.recipe import CorpusSettings
from veritok.storage.digests import Digest
from veritok.storage.leaves import REPEATED_PARAGRAPHS
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.revisions import SUPERSEDED
from veritok.tasks.curate.verdicts import EXCLUDED, VERDICTS, amend, corpus_rows, is_candidate, ledger_rows
from veritok.tasks.extract.steps import RECORDS, Extracted, ExtractJob, RecordReader
from veritok.tasks.step import Job, step
from veritok.tasks.tokenize import tokenize_table

_ROWS_AT_ONCE = 1000
"""So that a template which swells its conversations is found out before it has filled the memory."""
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


class CheckJob(Job):
    """The tables that the builder's steps made of a unit, and where its published rows are."""

    number: Count
    records: Digest
    verdicts: Digest
    published: InstanceOf[Store] = Field(exclude=True)
    place: UnitSlices
    source: str
    settings: CorpusSettings
    is_uncut: bool
    has_conversations: bool
    has_urls: bool
    tokenizer: Digest | None
    framing: Framing | None
    may_lose: bool


class Checked(Record):
    """A unit's first mismatch, and the claims that only other units can settle."""

    mismatch: Mismatch | None
    claims: tuple[Claim, ...]
    cuts: tuple[Cut, ...]
    has_excluded_copies: bool
    """Whether it loses a record on the builder's word that a listed document has that text."""


@step("curate")
def check_unit(store: Store, job: CheckJob) -> Checked:
    """Compare a unit's derived rows with the published ones, taking what corpus-wide steps did on trust."""
    published = UnitRows.read(partial(TableFile, job.published), job.place)
    verdicts = _with_published_ids(TableFile(store, job.verdicts, VERDICTS).read(), published)
    claims = tuple(_claims(job, verdicts, published.ledger))
    drops = [{"row": claim.candidate.row, "reason": claim.reason, "detail": claim.detail} for claim in claims]
    verdicts = amend(verdicts, pa.Table.from_pylist(drops)) if drops else verdicts
    records, cuts = TableFile(store, job.records, RECORDS).read(), list[Cut]()
    if (copies := job.settings.paragraph_copies) and not job.is_uncut:
        verdicts, cuts = with_cuts(job.number, records, verdicts, published, copies, job.settings.min_chars)
    derived = _sorted_out(job, records, verdicts)
    mismatch = (
        compare_rows(job.number, published, derived) or _check_kind(job, derived) or _check_tokens(job, published)
    )
    has_copies = any(
        row["reason"] == EXCLUDED and "copy" in row["detail"]
        for row in verdicts.select(["reason", "detail"]).to_pylist()
    )
    return Checked(mismatch=mismatch, claims=claims, cuts=tuple(cuts), has_excluded_copies=has_copies)


class WantedJob(ExtractJob):
    """A unit, and the ids to look for in it."""

    ids: tuple[str, ...]
    is_to_end: bool
    """Whether to read on once each has been seen."""


@step("extract")
def extract_wanted(store: Store, job: WantedJob) -> Extracted:
    """Read a unit's records, and leave the others out of the later steps by giving them a reason and no text."""
    reader, unseen = RecordReader(store, job), {ids.split(id_)[0] for id_ in job.ids}
    wanted = {*job.ids, *unseen}

    def tables() -> Iterator[pa.Table]:
        for table in reader.tables():
            spellings = [{id_, ids.hidden(id_)} & wanted for id_ in table["id"].to_pylist()]
            is_other = pa.array([not own for own in spellings])
            for name, value in ("reason", "unwanted"), ("text", ""):
                table = table.set_column(
                    RECORDS.names.index(name), RECORDS.field(name), pc.if_else(is_other, value, table[name])
                )
            yield table
            unseen.difference_update(*spellings)
            if not (unseen or job.is_to_end):
                return

    return Extracted(records=put_table(store, RECORDS, tables()), text_bytes=reader.text_bytes)


class FindJob(Job):
    """The verdicts on a unit, and the ids to look for in them."""

    number: Count
    verdicts: Digest
    ids: tuple[str, ...]


class Candidates(Record):
    """The originals that a unit was found to hold."""

    candidates: tuple[Candidate, ...]


@step("curate")
def find_candidates(store: Store, job: FindJob) -> Candidates:
    """The unit's first candidate with each of these ids."""
    wanted, found = set(job.ids), dict[str, Candidate]()
    verdicts = _with_tags(TableFile(store, job.verdicts, VERDICTS).read(), wanted)
    for row in np.flatnonzero(verdicts["reason"].is_null().to_numpy()).tolist():
        if (candidate := _candidate(verdicts, job.number, row)).id in wanted:
            found.setdefault(candidate.id, candidate)
    return Candidates(candidates=tuple(found.values()))


def claimed_newest(ledger: pa.Table) -> dict[str, int]:
    """By page, the revision that these rows of the ledger say superseded it."""
    entries = (entry for entry in ledger.to_pylist() if entry["reason"] == SUPERSEDED and entry["id"])
    return {entry["id"]: int(entry["detail"]) for entry in entries if _REVISION.fullmatch(entry["detail"] or "")}


def _check_kind(job: CheckJob, rows: UnitRows) -> Mismatch | None:
    if all(
        own["conversation"].null_count == len(own) * (not job.has_conversations)
        for own in (rows.train, rows.validation)
    ):
        return None
    return Mismatch(
        step="extract", unit=job.number, message=f"the manifest is wrong on whether {job.source} has conversations"
    )


def _check_tokens(job: CheckJob, rows: UnitRows) -> Mismatch | None:
    if not (job.tokenizer and job.framing):
        return None
    published = read_tokens(partial(TableFile, job.published), job.place, job.framing)
    encoder = _encoder(job.published, job.tokenizer, job.threads)
    documents = pa.concat_tables([rows.train, rows.validation])
    for start in range(0, max(len(documents), len(published)), _ROWS_AT_ONCE):
        derived = tokenize_table(documents.slice(start, _ROWS_AT_ONCE), encoder, job.framing, job.may_lose)
        if mismatch := compare_tokens(job.number, published.slice(start, _ROWS_AT_ONCE), derived):
            return mismatch
    return None


def _claims(job: CheckJob, verdicts: pa.Table, ledger: pa.Table) -> Iterator[Claim]:
    """Match the ledger's duplicates to candidates. Of several with one id, only the first can have been kept."""
    reasons = _DUPLICATE_REASONS[job.settings.dedup]
    listed = defaultdict(list)
    for entry in ledger.to_pylist():
        if entry["reason"] in reasons:
            listed[entry["id"]].append(entry)
    names, screened_out = verdicts["id"].to_pylist(), verdicts["reason"].to_pylist()
    for row in reversed(range(len(names))):
        if not screened_out[row] and listed.get(names[row]):
            entry = listed[names[row]].pop()
            detail = "" if entry["reason"] == "repeated_id" else entry["detail"] or ""
            yield Claim(candidate=_candidate(verdicts, job.number, row), reason=entry["reason"], detail=detail)


def _with_published_ids(verdicts: pa.Table, published: UnitRows) -> pa.Table:
    """Whether an id needs a tag or a number depends on other units, so that is taken on trust."""
    spent = published.ledger.filter(pc.equal(published.ledger["reason"], REPEATED_PARAGRAPHS))
    listed = (id_ for rows in (published.train, published.validation, spent) for id_ in rows["id"].to_pylist())
    kept = [id_ for id_ in listed if id_ and "~" in id_]
    numbered = defaultdict(list)
    for own, tag, number in map(ids.split, kept):
        if number:
            numbered[own + tag].append(own + tag + number)
    verdicts = _with_tags(verdicts, {*kept, *numbered, *published.ledger["id"].to_pylist()})
    names, reasons = verdicts["id"].to_pylist(), verdicts["reason"].to_pylist()
    for row in reversed(np.flatnonzero(verdicts["identity"].to_numpy() == Identity.NONE)):
        if not reasons[row] and numbered.get(names[row]):
            names[row] = numbered[names[row]].pop()
    return _with_ids(verdicts, names)


def _with_tags(verdicts: pa.Table, known: set[str]) -> pa.Table:
    """Each candidate has its tag, if its id is known with it."""
    names, keys = verdicts["id"].to_pylist(), verdicts["text_key"].to_pylist()
    for row in np.flatnonzero(is_candidate(verdicts).to_numpy() & (verdicts["identity"].to_numpy() != Identity.ID)):
        if (tagged := names[row] + ids.tag(keys[row])) in known:
            names[row] = tagged
    return _with_ids(verdicts, names)


def _with_ids(verdicts: pa.Table, names: list[str]) -> pa.Table:
    return amend(verdicts, pa.table({"row": np.arange(len(names)), "id": pa.array(names, pa.string())}))


def _sorted_out(job: CheckJob, records: pa.Table, verdicts: pa.Table) -> UnitRows:
    kept, held_out = verdicts["reason"].is_null().to_numpy(), verdicts["is_validation"].to_numpy()
    documents = corpus_rows(records.select(COLUMNS), verdicts)
    ledger = ledger_rows(job.source, verdicts, records["url"] if job.has_urls else pa.nulls(len(records), pa.string()))
    return UnitRows(documents.filter(kept & ~held_out), documents.filter(kept & held_out), ledger)


def _candidate(verdicts: pa.Table, unit: int, row: int) -> Candidate:
    own = verdicts.slice(row, 1).to_pylist()[0]
    keys = {name: own[name] and own[name].hex() for name in ("text_key", "signature")}
    return Candidate(id=own["id"], unit=unit, row=row, identity=own["identity"], **keys)


@lru_cache(maxsize=1)
def _encoder(store: Store, digest: str, threads: int) -> DocumentEncoder:
    return DocumentEncoder(TokenizerBundle.load(store, digest), reference=True, threads=threads)
