"""Writing the shards of the corpus and of the ledger from the batches that they draw on."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._util.batches import batches as grouped
from veritok._util.threads import one_ahead
from veritok.configs.editions import STEADY_SHARDS
from veritok.configs.recipe import Recipe
from veritok.storage import manifests
from veritok.storage.digests import Digest
from veritok.storage.manifests import SPLITS, CorpusShard, Shard, Split, subtree_hashes
from veritok.storage.parquet.tables import (
    INDEX,
    LEDGER,
    LEDGER_WITH_URL,
    TableFile,
    corpus_schema,
    index_of,
    ledger_leaves,
    put_table,
    text_leaves,
)
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.bounds import Place, Totals, document_sizes, is_in, shard_bounds
from veritok.tasks.curate.old_bounds import even_bounds
from veritok.tasks.curate.verdicts import VERDICTS, Judged, corpus_rows, ledger_rows
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

_GROUP_BYTES = 2 * 2**20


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


def pack_jobs(
    scheduler: Scheduler, recipe: Recipe, records: Sequence[str], judged: Sequence[Judged], has_conversations: bool
) -> Iterator[PackJob]:
    """A job for each corpus shard, the train split's first, from each batch's records and final verdicts."""
    first_leaf = 0
    for split in SPLITS:
        totals = Totals.of(split, judged)
        bounds: Iterable[Place]
        if recipe.edition >= STEADY_SHARDS:
            bounds = shard_bounds(scheduler, totals, recipe.shards.size)
        else:
            bounds = even_bounds(totals, recipe.shards.size, partial(document_sizes, scheduler.store, split=split))
        for number, ((start, bytes_before), (stop, bytes_after)) in enumerate(pairwise(bounds)):
            parts = tuple(
                PackPart(records=records[batch], verdicts=totals.verdicts[batch], start=first, stop=end)
                for batch, first, end in totals.runs(start, stop)
            )
            yield PackJob(
                split=split,
                first_leaf=first_leaf + start,
                parts=parts,
                has_metadata=recipe.has_metadata,
                has_conversations=has_conversations,
                label=f"{split} shard {number}",
                weight=bytes_after - bytes_before,
            )
        first_leaf += int(totals.rows[-1])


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
            indexes.append(index_of(group))
            yield group

    data = put_table(store, schema, one_ahead(groups()))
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


def ledger_jobs(batches: Iterable[tuple[str, str, Judged]], has_urls: bool) -> Iterator[LedgerJob]:
    """A job for each shard, from each batch's source, records and verdicts. One ends with the unit that fills it."""
    parts: list[LedgerPart] = []
    first_leaf = rows = 0
    for source, records, judged in batches:
        ends, start = np.cumsum([0, *(dropped for _, _, dropped in judged.units)]), 0
        while start < ends[-1]:
            stop = int(ends[ends.searchsorted(min(start + manifests.MAX_SHARD_ROWS - rows, ends[-1]))])
            parts.append(LedgerPart(source=source, records=records, verdicts=judged.verdicts, start=start, stop=stop))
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
    wanted[np.flatnonzero(is_in(split, verdicts))[part.start : part.stop]] = True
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
