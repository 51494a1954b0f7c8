"""Finding the duplicates across the corpus, in steps whose memory doesn't grow with the corpus.

A *candidate* is a record that passed the screen or was excluded, and they are numbered in source order. If they all
fit one block, one step finds their duplicates. Otherwise they are first sorted into small, independent families:

1. `scatter_keys` sends each block's keys to partitions, and `link_keys` pairs the candidates that share one.
2. A pair goes to the blocks of both its candidates. `join_families` pairs each candidate with the eldest relative that
   a block can see, and sends those pairs on, until no block has anything to change. That takes a few rounds.
3. `scatter_families` sends whole families to partitions, where `judge_families` finds the duplicates.
4. `mark_duplicates` writes them into each block's verdicts.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.duplicates import Fate, Keys, find_duplicates, pairs_sharing_a_key, with_eldest
from veritok._util import ids
from veritok._util.batches import batches as grouped
from veritok._util.compact import CompactList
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

    batches: tuple[tuple[Digest, Count], ...]
    """Each one's verdicts, and how many candidates it has."""
    first: Count
    """The number of its first candidate."""
    dedup: Dedup


class ScatterJob(BlockJob):
    """A block, to be dealt out among partitions."""

    partitions: Count
    pairs: tuple[Digest, ...] = ()
    """Those that tell its candidates' families."""


class MarkJob(BlockJob):
    """A block, and the duplicates that were found in it."""

    duplicates: tuple[Digest, ...] | None = None
    """None if this is the only block, and the step finds them itself."""


class LinkJob(Job):
    """One partition: its piece of every block."""

    pieces: tuple[Digest, ...]
    bounds: tuple[Count, ...]
    """The number of each block's first candidate, and last their total."""


class FamiliesJob(LinkJob):
    """A partition that holds whole families."""

    dedup: Dedup


class Pieces(Record):
    """The objects that one job wrote for the next round of jobs."""

    objects: tuple[Digest, ...]


class Joined(Pieces):
    """A block's pairs, for the blocks that they concern."""

    pairs: Count
    is_settled: bool
    """Whether they are those that it was given."""


class Marked(Record):
    """A block's batches, with reasons for their duplicates. None stands for one that has none."""

    batches: tuple[Judged | None, ...]


def drop_duplicates(scheduler: Scheduler, batches: Sequence[Judged], settings: CorpusSettings) -> Sequence[Judged]:
    """The same batches, with a reason for each record that repeats an earlier one, and no id for two texts."""
    dedup = Dedup(kind=settings.dedup, similarity=settings.similarity)
    listed = [(batch.verdicts, batch.candidates) for batch in batches]
    size = max(BLOCK_CANDIDATES, sum(count for _, count in listed) // _MAX_BLOCKS)
    groups = [tuple(group) for group in grouped(listed, size, lambda batch: batch[1])]
    bounds = (0, *accumulate(sum(count for _, count in group) for group in groups))
    blocks = [
        BlockJob(batches=group, first=first, dedup=dedup, label=f"from candidate {first:,}")
        for group, first in zip(groups, bounds, strict=False)
    ]
    found = _find_among(scheduler, blocks, bounds, size) if len(blocks) > 1 else [None]
    marking = (MarkJob(**dict(block), duplicates=own) for block, own in zip(blocks, found, strict=True))
    marked = chain.from_iterable(output.batches for output in scheduler.stream(mark_duplicates, marking))
    return CompactList(new or old for new, old in zip(marked, batches, strict=True))


def _find_among(
    scheduler: Scheduler, blocks: Sequence[BlockJob], bounds: tuple[int, ...], size: int
) -> list[tuple[str, ...]]:
    """For each of several blocks, the tables of its duplicates."""

    def linking(outputs: Sequence[Pieces]) -> list[LinkJob]:
        return [LinkJob(pieces=pieces, bounds=bounds, label=label) for pieces, label in transposed(outputs)]

    keys = scheduler.map(scatter_keys, (ScatterJob(**dict(block), partitions=len(blocks)) for block in blocks))
    joining = linking(scheduler.map(link_keys, linking(keys)))
    joined = scheduler.map(join_families, joining)
    while not all(output.is_settled for output in joined):
        joined = scheduler.map(join_families, joining := linking(joined))
    # A pair is counted by up to two blocks, and stands for up to two candidates.
    partitions = min(sum(output.pairs for output in joined) // size + 1, len(blocks))
    scattering = (
        ScatterJob(**dict(block), partitions=partitions, pairs=own.pieces)
        for block, own in zip(blocks, joining, strict=True)
    )
    families = linking(scheduler.map(scatter_families, scattering))
    judged = scheduler.map(judge_families, (FamiliesJob(**dict(job), dedup=blocks[0].dedup) for job in families))
    return [pieces for pieces, _ in transposed(judged)]


def transposed(outputs: Sequence[Pieces]) -> Iterator[tuple[tuple[str, ...], str]]:
    """For each partition, its piece of every output, and its label."""
    for number, pieces in enumerate(zip(*(output.objects for output in outputs), strict=True)):
        yield pieces, f"partition {number}"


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
    pairs = with_eldest(pairs_sharing_a_key(*_read_pairs(store, job.pieces).T))
    return Pieces(objects=_send_pairs(store, pairs, job.bounds))


@step("curate")
def join_families(store: Store, job: LinkJob) -> Joined:
    """Pair each candidate that a block knows of with its eldest relative among them."""
    pairs = with_eldest(given := _read_pairs(store, job.pieces))
    is_settled = np.array_equal(pairs[pairs[:, 0].searchsorted(given[:, 0])], given)
    return Joined(objects=_send_pairs(store, pairs, job.bounds), pairs=len(pairs), is_settled=is_settled)


@step("curate")
def scatter_families(store: Store, job: ScatterJob) -> Pieces:
    """Send each candidate of a block that has a relative to its family's partition."""
    candidates, pairs = _candidates(store, job), _read_pairs(store, job.pairs).astype(np.int64)
    homes = np.full(len(candidates), _ALONE, np.uint16)
    for members in (pairs - job.first).T:
        is_own = (members >= 0) & (members < len(candidates))
        homes[members[is_own]] = pairs[is_own, 1] % job.partitions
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
    firsts = list(accumulate((count for _, count in job.batches), initial=job.first))
    cuts = pairwise(found["number"].to_numpy().searchsorted(firsts).tolist())
    batches = zip(job.batches, firsts, cuts, strict=False)
    return Marked(batches=tuple(_marked(store, own, first, found[slice(*cut)]) for (own, _), first, cut in batches))


def _marked(store: Store, batch: str, first: int, duplicates: pa.Table) -> Judged | None:
    if not len(duplicates):
        return None
    verdicts = TableFile(store, batch, VERDICTS).read()
    rows = np.flatnonzero(is_candidate(verdicts))[duplicates["number"].to_numpy() - first]
    verdicts = amend(verdicts, duplicates.set_column(0, "row", pa.array(rows)))
    for name in "id_key", "text_key", "signature":  # most of the file, and of no more use
        field = VERDICTS.field(name)
        verdicts = verdicts.set_column(VERDICTS.names.index(name), field, pa.nulls(len(verdicts), field.type))
    return put_verdicts(store, [verdicts])


def _candidates(store: Store, job: BlockJob) -> pa.Table:
    table = _read_tables(store, [verdicts for verdicts, _ in job.batches], VERDICTS)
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


def _send_pairs(store: Store, pairs: npt.NDArray[Any], bounds: Sequence[int]) -> tuple[str, ...]:
    """For each block, an object with the pairs that have a candidate of its own."""
    homes = (np.array(bounds[1:], np.uint64).searchsorted(pairs, side="right")).astype(np.uint16)
    homes[homes[:, 0] == homes[:, 1], 1] = _ALONE
    by_block = rows_by_partition(homes.ravel(), len(bounds) - 1)
    return tuple(store.put(pairs[ends // 2].astype("<u8").tobytes()) for ends in by_block)


def _read_pairs(store: Store, digests: Sequence[str]) -> npt.NDArray[Any]:
    return np.frombuffer(b"".join(map(store.get, digests)), "<u8").reshape(-1, 2)


def _read_tables(store: Store, digests: Sequence[str], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(TableFile(store, digest, schema).read() for digest in digests)
