"""Finding the duplicates across the corpus, in steps whose memory doesn't grow with the corpus.

A *candidate* is a record that passed the screen or was excluded, and they are numbered in source order. If they all
fit one block, one step finds their duplicates. Otherwise they are first sorted into small, independent families:

1. `scatter_keys` sends each block's keys to partitions, and `link_keys` pairs the candidates that share one.
2. The driver joins the pairs into families. That takes it five bytes a candidate, and is all that it holds of them.
3. `scatter_families` sends whole families to partitions, where `judge_families` finds the duplicates.
4. `mark_duplicates` writes them into each block's verdicts.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.duplicates import Families, Fate, Keys, find_duplicates, pairs_sharing_a_key
from veritok._util import ids
from veritok._util.batches import batches as grouped
from veritok.configs.recipe import CorpusSettings
from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.verdicts import VERDICTS, Judged, amend, is_candidate, put_verdicts
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

BLOCK_CANDIDATES = 400_000
"""A worker takes about 700 bytes for each."""
_MAX_BLOCKS = 512
"""Each block writes an object for each partition, so beyond this the blocks grow and their number doesn't."""
_PAIRS_A_PIECE = 2**16
_ALONE = 2**16 - 1

_CANDIDATES = VERDICTS.append(pa.field("number", pa.int64()))
_DUPLICATES = pa.schema([("number", pa.int64()), *((name, pa.string()) for name in ("id", "reason", "detail"))])
"""The candidates whose verdicts change."""


class Dedup(Record):
    """Which duplicates are dropped."""

    kind: Literal["none", "exact", "near"]
    similarity: float


class BlockJob(Job):
    """Consecutive batches whose candidates fit in one worker's memory."""

    batches: tuple[Judged, ...]
    first: Count
    """The number of its first candidate."""
    dedup: Dedup


class ScatterJob(BlockJob):
    """A block, to be dealt out among partitions."""

    partitions: Count
    homes: Digest | None = None
    """Each candidate's partition, as a little-endian uint16."""


class MarkJob(BlockJob):
    """A block, and the duplicates that were found in it."""

    duplicates: tuple[Digest, ...] | None = None
    """None if this is the only block, and the step finds them itself."""


class LinkJob(Job):
    """One partition: its piece of every block."""

    pieces: tuple[Digest, ...]


class FamiliesJob(LinkJob):
    """A partition that holds whole families."""

    dedup: Dedup
    bounds: tuple[Count, ...]
    """The number of each block's first candidate, and last their total."""


class Pieces(Record):
    """The objects that one job wrote for the next round of jobs."""

    objects: tuple[Digest, ...]


class Marked(Record):
    """A block's batches, with reasons for their duplicates."""

    batches: tuple[Judged, ...]


def drop_duplicates(scheduler: Scheduler, batches: Sequence[Judged], settings: CorpusSettings) -> list[Judged]:
    """The same batches, with a reason for each record that repeats an earlier one, and no id for two texts."""
    dedup = Dedup(kind=settings.dedup, similarity=settings.similarity)
    total = sum(batch.candidates for batch in batches)
    size = max(BLOCK_CANDIDATES, total // _MAX_BLOCKS)
    groups = [tuple(group) for group in grouped(batches, size, lambda batch: batch.candidates)]
    bounds = (0, *accumulate(sum(batch.candidates for batch in group) for group in groups))
    jobs = [
        BlockJob(batches=group, first=first, dedup=dedup, label=f"from candidate {first:,}")
        for group, first in zip(groups, bounds, strict=False)
    ]
    if len(jobs) == 1:
        return list(scheduler.run(mark_duplicates, MarkJob(**dict(jobs[0]))).batches)

    keys = scheduler.map(scatter_keys, (ScatterJob(**dict(job), partitions=len(jobs)) for job in jobs))
    pairs = scheduler.map(link_keys, (LinkJob(pieces=pieces, label=label) for pieces, label in transposed(keys)))
    families = scheduler.map(scatter_families, _scatter_jobs(scheduler.store, jobs, bounds, pairs, size))
    partitions = (FamiliesJob(pieces=own, dedup=dedup, bounds=bounds, label=name) for own, name in transposed(families))
    found = transposed(scheduler.map(judge_families, partitions))
    marking = (MarkJob(**dict(job), duplicates=pieces) for job, (pieces, _) in zip(jobs, found, strict=True))
    return [batch for marked in scheduler.map(mark_duplicates, marking) for batch in marked.batches]


def transposed(outputs: Sequence[Pieces]) -> Iterator[tuple[tuple[str, ...], str]]:
    """For each partition, its piece of every output, and its label."""
    for number, pieces in enumerate(zip(*(output.objects for output in outputs), strict=True)):
        yield pieces, f"partition {number}"


def _scatter_jobs(
    store: Store, jobs: Sequence[BlockJob], bounds: Sequence[int], pairs: Sequence[Pieces], size: int
) -> Iterator[ScatterJob]:
    families = Families(bounds[-1])
    for piece in (piece for output in pairs for piece in output.objects):
        families.join(_read_pairs(store, piece))
    partitions = int(np.count_nonzero(families.is_related)) // size + 1
    for job, (start, stop) in zip(jobs, pairwise(bounds), strict=True):
        homes = (families.eldest(np.arange(start, stop)) % partitions).astype("<u2")
        homes[~families.is_related[start:stop]] = _ALONE
        yield ScatterJob(**dict(job), partitions=partitions, homes=store.put(homes.tobytes()))


@step("curate")
def scatter_keys(store: Store, job: ScatterJob) -> Pieces:
    """Send each key of a block, with its candidate's number, to the partition that the key picks."""
    pieces: list[list[bytes]] = [[] for _ in range(job.partitions)]
    for keys, rows in _keys(_candidates(store, job), job.dedup).columns():
        homes = (keys % np.uint64(job.partitions)).astype(np.uint16)
        pairs = np.column_stack([keys, (rows + job.first).view(np.uint64)]).astype("<u8")
        for piece, own in zip(pieces, rows_by_partition(homes, job.partitions), strict=True):
            piece.append(pairs[own].tobytes())
    return Pieces(objects=tuple(store.put(b"".join(piece)) for piece in pieces))


@step("curate")
def link_keys(store: Store, job: LinkJob) -> Pieces:
    """Pair the candidates that share a key of one partition."""
    pairs = pairs_sharing_a_key(*np.concatenate([_read_pairs(store, piece) for piece in job.pieces]).T).astype("<u8")
    pieces = (pairs[start : start + _PAIRS_A_PIECE] for start in range(0, len(pairs), _PAIRS_A_PIECE))
    return Pieces(objects=tuple(store.put(piece.tobytes()) for piece in pieces))


@step("curate")
def scatter_families(store: Store, job: ScatterJob) -> Pieces:
    """Send each candidate of a block that has a relative to its family's partition."""
    candidates, homes = _candidates(store, job), np.frombuffer(store.get(str(job.homes)), "<u2")
    parts = (candidates.take(rows) for rows in rows_by_partition(homes, job.partitions))
    return Pieces(objects=tuple(put_table(store, _CANDIDATES, [part]) for part in parts))


@step("curate")
def judge_families(store: Store, job: FamiliesJob) -> Pieces:
    """Find the duplicates among whole families, and send each back to its block."""
    found = _duplicates(_read_tables(store, job.pieces, _CANDIDATES), job.dedup)
    cuts = pairwise(found["number"].to_numpy().searchsorted(job.bounds).tolist())
    return Pieces(objects=tuple(put_table(store, _DUPLICATES, [found[start:stop]]) for start, stop in cuts))


@step("curate")
def mark_duplicates(store: Store, job: MarkJob) -> Marked:
    """Give the duplicates in a block their reasons."""
    if job.duplicates is None:
        found = _duplicates(_candidates(store, job), job.dedup)
    else:
        found = _read_tables(store, job.duplicates, _DUPLICATES).sort_by("number")
    firsts = list(accumulate((batch.candidates for batch in job.batches), initial=job.first))
    cuts = pairwise(found["number"].to_numpy().searchsorted(firsts).tolist())
    batches = zip(job.batches, firsts, cuts, strict=False)
    return Marked(
        batches=tuple(_marked(store, batch, first, found[start:stop]) for batch, first, (start, stop) in batches)
    )


def _marked(store: Store, batch: Judged, first: int, duplicates: pa.Table) -> Judged:
    if not len(duplicates):
        return batch
    verdicts = TableFile(store, batch.verdicts, VERDICTS).read()
    rows = np.flatnonzero(is_candidate(verdicts))[duplicates["number"].to_numpy() - first]
    verdicts = amend(verdicts, duplicates.set_column(0, "row", pa.array(rows)))
    for name in "id_key", "text_key", "signature":  # most of the file, and of no more use
        field = VERDICTS.field(name)
        verdicts = verdicts.set_column(VERDICTS.names.index(name), field, pa.nulls(len(verdicts), field.type))
    return put_verdicts(store, [verdicts])


def _candidates(store: Store, job: BlockJob) -> pa.Table:
    table = _read_tables(store, [batch.verdicts for batch in job.batches], VERDICTS)
    table = table.filter(is_candidate(table))
    return table.append_column("number", pa.array(np.arange(job.first, job.first + len(table))))


def _duplicates(candidates: pa.Table, dedup: Dedup) -> pa.Table:
    keys = _keys(candidates, dedup)
    fates, originals, shares_its_id, earlier_copies = find_duplicates(keys)
    is_renamed = shares_its_id | (earlier_copies > 0)
    endings = [
        (ids.tag(keys.texts[row].tobytes()) if shares_its_id[row] else "")
        + (f"~{earlier_copies[row] + 1}" if earlier_copies[row] else "")
        for row in np.flatnonzero(is_renamed)
    ]
    own = candidates["id"].combine_chunks()
    renamed = pc.binary_join_element_wise(own.filter(is_renamed), pa.array(endings, pa.string()), "")
    names = pc.replace_with_mask(own, is_renamed, renamed)
    rows = np.flatnonzero((fates != Fate.KEPT) | is_renamed)
    reasons = pa.array([None if fate == Fate.KEPT else fate.name.lower() for fate in Fate]).take(fates[rows])
    details = pc.if_else(originals[rows] == rows, candidates["detail"].take(rows), names.take(originals[rows]))
    reasons = pc.coalesce(candidates["reason"].take(rows), reasons)
    return pa.table([candidates["number"].take(rows), names.take(rows), reasons, details], schema=_DUPLICATES)


def _keys(candidates: pa.Table, dedup: Dedup) -> Keys:
    return Keys(
        ids=_as_matrix(candidates["id_key"]),
        texts=_as_matrix(candidates["text_key"]),
        signatures=_as_matrix(candidates["signature"]) if dedup.kind == "near" else None,
        has_signature=candidates["signature"].is_valid().to_numpy(),
        identities=candidates["identity"].to_numpy(),
        is_excluded=candidates["reason"].is_valid().to_numpy(),
        drops_copies=dedup.kind != "none",
        similarity=dedup.similarity,
    )


def _as_matrix(column: pa.ChunkedArray) -> npt.NDArray[np.uint8]:
    values, width = column.combine_chunks(), column.type.byte_width
    data = values.buffers()[1] or b""
    return np.frombuffer(data, np.uint8, len(values) * width, values.offset * width).reshape(-1, width)


def rows_by_partition(homes: npt.NDArray[np.uint16], partitions: int) -> list[npt.NDArray[np.intp]]:
    """For each partition, the rows whose home it is, in order."""
    order = np.argsort(homes, kind="stable")
    return np.split(order, homes[order].searchsorted(np.arange(1, partitions + 1)))[:-1]


def _read_pairs(store: Store, digest: str) -> npt.NDArray[Any]:
    return np.frombuffer(store.get(digest), "<u8").reshape(-1, 2)


def _read_tables(store: Store, digests: Sequence[str], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(TableFile(store, digest, schema).read() for digest in digests)
