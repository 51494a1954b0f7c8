"""Writing the shards of the corpus and of the ledger from the batches that they draw on."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._util.batches import batches as grouped
from veritok.storage import manifests
from veritok.storage.digests import Digest
from veritok.storage.manifests import SPLITS, CorpusShard, Shard, Split, subtree_hashes
from veritok.storage.parquet.tables import (
    INDEX,
    LEDGER,
    LEDGER_WITH_URL,
    TableFile,
    corpus_schema,
    ledger_leaves,
    put_table,
    text_leaves,
)
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.verdicts import VERDICTS, Judged, corpus_rows, ledger_rows
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.step import Job, step

_GROUP_BYTES = 2 * 2**20


class CuratedBatch(NamedTuple):
    """A batch's records, with their final verdicts."""

    source: str
    records: str
    judged: Judged


class PackPart(Record):
    """Of the documents that a batch has in the shard's split, those from `start` up to `stop`."""

    records: Digest
    verdicts: Digest
    start: Count
    stop: Count


class PackJob(Job):
    """The documents of one corpus shard."""

    split: Split
    first_leaf: Count
    parts: tuple[PackPart, ...]
    has_metadata: bool = False
    has_conversations: bool = False


class Sizes:
    """The sizes of a split's documents. It holds each batch's totals, and reads only those in which a shard ends."""

    def __init__(self, batches: Sequence[tuple[int, int]], read: Callable[[int], npt.NDArray[np.int64]]) -> None:
        self._rows, self._bytes = np.cumsum([(0, 0), *batches], axis=0).T
        self._ends = lru_cache(maxsize=4)(lambda batch: np.cumsum(np.append(self._bytes[batch], read(batch))))
        self.rows = int(self._rows[-1])

    def before(self, row: int) -> int:
        """The bytes of the documents before this one."""
        batch = int(self._rows.searchsorted(row, side="right")) - 1
        return int(self._ends(batch)[row - self._rows[batch]] if row > self._rows[batch] else self._bytes[batch])

    def search(self, size: int, side: Literal["left", "right"]) -> int:
        """As `numpy.searchsorted` would among the values of `before`."""
        batch = int(self._bytes.searchsorted(size, side)) - 1
        if not 0 <= batch < len(self._bytes) - 1:
            return 0 if batch < 0 else self.rows + 1
        return int(self._rows[batch] + self._ends(batch).searchsorted(size, side))

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """The batches that hold these documents, each with the range of its own."""
        for batch in range(self._rows.searchsorted(start, side="right") - 1, self._rows.searchsorted(stop)):
            first, end = self._rows[batch : batch + 2].tolist()
            if first < end:
                yield batch, max(start - first, 0), min(stop, end) - first


def shard_bounds(sizes: Sizes, shard_bytes: int) -> Iterator[tuple[int, int]]:
    """As few shards as hold the documents, about equally full, so that workers finish together."""
    start, total, most_rows = 0, sizes.before(sizes.rows), manifests.MAX_SHARD_ROWS
    while start < sizes.rows:
        done = sizes.before(start)
        shards_left = max(-(-(total - done) // shard_bytes), -(-(sizes.rows - start) // most_rows))
        is_shared_out = shards_left > 1 and done < total
        even = sizes.search(done + (total - done) // shards_left, "left") if is_shared_out else sizes.rows
        fitting = sizes.search(done + shard_bytes, "right") - 1
        stop = max(min(even, fitting, start + most_rows), start + 1)
        yield start, stop
        start = stop


def pack_jobs(
    store: Store, batches: Sequence[CuratedBatch], shard_bytes: int, has_metadata: bool, has_conversations: bool
) -> Iterator[PackJob]:
    """A job for each corpus shard, the train split's first."""
    first_leaf = 0
    for split in SPLITS:
        sizes = _sizes_in(split, store, [batch.judged for batch in batches])
        for number, (start, stop) in enumerate(shard_bounds(sizes, shard_bytes)):
            parts = tuple(
                PackPart(records=own.records, verdicts=own.judged.verdicts, start=first, stop=end)
                for own, first, end in ((batches[batch], first, end) for batch, first, end in sizes.runs(start, stop))
            )
            yield PackJob(
                split=split,
                first_leaf=first_leaf + start,
                parts=parts,
                has_metadata=has_metadata,
                has_conversations=has_conversations,
                label=f"{split} shard {number}",
                weight=sizes.before(stop) - sizes.before(start),
            )
        first_leaf += sizes.rows


def _sizes_in(split: Split, store: Store, batches: Sequence[Judged]) -> Sizes:
    def read(batch: int) -> npt.NDArray[np.int64]:
        verdicts = TableFile(store, batches[batch].verdicts, VERDICTS).read(["reason", "is_validation", "text_bytes"])
        # `to_numpy` would have the driver import pandas, where that is installed, while all workers wait.
        return np.array(verdicts["text_bytes"].filter(_is_in(split, verdicts)).to_pylist(), np.int64)

    if split == "validation":
        return Sizes([(batch.counts.validation, batch.validation_bytes) for batch in batches], read)
    return Sizes([(batch.counts.train, batch.counts.text_bytes - batch.validation_bytes) for batch in batches], read)


def _is_in(split: Split, verdicts: pa.Table) -> pa.ChunkedArray:
    combine = pc.and_ if split == "validation" else pc.and_not
    return combine(verdicts["reason"].is_null(), verdicts["is_validation"])


@step("curate")
def pack_corpus(store: Store, job: PackJob) -> CorpusShard:
    """Write one shard of the corpus."""
    schema = corpus_schema(job.has_metadata, job.has_conversations)
    leaves: list[bytes] = []
    indexes: list[pa.Table] = []

    def groups() -> Iterator[pa.Table]:
        pieces = (piece for part in job.parts for piece in _documents(store, part, job.split, schema))
        for group_of_pieces in grouped(pieces, _GROUP_BYTES, lambda piece: piece[1]):
            group = pa.concat_tables(table for table, _ in group_of_pieces).combine_chunks()
            leaves.extend(text_leaves(group, job.split))
            indexes.append(pa.table([group["id"], group["title"], pc.binary_length(group["text"])], schema=INDEX))
            yield group

    data = put_table(store, schema, groups())
    index = pa.concat_tables(indexes)
    return CorpusShard(
        split=job.split,
        data=data,
        rows=len(leaves),
        subtrees=subtree_hashes(leaves, job.first_leaf),
        text_bytes=pc.sum(index["text_bytes"]).as_py(),
        index=put_table(store, INDEX, [index]),
        leaves=store.put(b"".join(leaves)),
    )


class LedgerPart(Record):
    """Of the records that a batch has in the ledger, those from `start` up to `stop`."""

    source: str
    records: Digest
    verdicts: Digest
    start: Count
    stop: Count


class LedgerJob(Job):
    """The dropped records of one shard of the ledger."""

    first_leaf: Count
    parts: tuple[LedgerPart, ...]
    has_urls: bool


def ledger_jobs(batches: Sequence[CuratedBatch], has_urls: bool) -> Iterator[LedgerJob]:
    """A job for each shard of the ledger. A shard ends with the unit that fills it."""
    parts: list[LedgerPart] = []
    first_leaf = rows = 0
    for batch in batches:
        ends, start = np.cumsum([0, *(dropped for _, _, dropped in batch.judged.units)]), 0
        while start < ends[-1]:
            stop = int(ends[ends.searchsorted(min(start + manifests.MAX_SHARD_ROWS - rows, ends[-1]))])
            parts.append(
                LedgerPart(
                    source=batch.source, records=batch.records, verdicts=batch.judged.verdicts, start=start, stop=stop
                )
            )
            rows, start = rows + stop - start, stop
            if rows >= manifests.MAX_SHARD_ROWS:
                yield LedgerJob(
                    first_leaf=first_leaf, parts=tuple(parts), has_urls=has_urls, label=f"from row {first_leaf}"
                )
                parts, first_leaf, rows = [], first_leaf + rows, 0
    if parts:
        yield LedgerJob(first_leaf=first_leaf, parts=tuple(parts), has_urls=has_urls, label=f"from row {first_leaf}")


@step("curate")
def pack_ledger(store: Store, job: LedgerJob) -> Shard:
    """Write one shard of the ledger."""
    schema = LEDGER_WITH_URL if job.has_urls else LEDGER
    tables = [_dropped(store, part).select(schema.names) for part in job.parts]
    leaves = [leaf for table in tables for leaf in ledger_leaves(table)]
    data = put_table(store, schema, [pa.concat_tables(tables)])
    return Shard(data=data, rows=len(leaves), subtrees=subtree_hashes(leaves, job.first_leaf))


def _documents(store: Store, part: PackPart, split: Split, schema: pa.Schema) -> Iterator[tuple[pa.Table, int]]:
    """The pieces between which a row group may end, each with the bytes of its strings."""
    verdicts = TableFile(store, part.verdicts, VERDICTS).read(["id", "text", "reason", "is_validation", "unit"])
    wanted = np.zeros(len(verdicts), bool)
    wanted[np.flatnonzero(_is_in(split, verdicts))[part.start : part.stop]] = True
    tables = TableFile(store, part.records, RECORDS).where(wanted, schema.names)
    verdicts = verdicts.filter(wanted)
    if verdicts["unit"].to_numpy().any():  # tiny files, each of which would be one row group
        tables = iter([pa.concat_tables(tables)])
    for records in tables:
        own, verdicts = verdicts[: len(records)], verdicts[len(records) :]
        table, ends = corpus_rows(records, own), np.flatnonzero(np.diff(own["unit"].to_numpy())) + 1
        before = np.concatenate([[0], np.cumsum(_string_bytes(table))]).tolist()
        for start, stop in pairwise([0, *ends.tolist(), len(table)]):
            yield table[start:stop], before[stop] - before[start]


def _string_bytes(table: pa.Table) -> npt.NDArray[np.int64]:
    names = {"id", "title", "url", "text", "conversation"}.intersection(table.column_names)
    lengths = [pc.binary_length(table[name]).fill_null(0).to_numpy() for name in names]
    return np.asarray(np.sum(lengths, axis=0, dtype=np.int64))


def _dropped(store: Store, part: LedgerPart) -> pa.Table:
    verdicts = TableFile(store, part.verdicts, VERDICTS).read(["id", "title", "reason", "detail"])
    urls = TableFile(store, part.records, RECORDS).read(["url"])["url"]
    return ledger_rows(part.source, verdicts, urls)[part.start : part.stop]
