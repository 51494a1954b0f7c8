"""The text that a tokenizer is trained on: the train documents with the lowest hash, in source order."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import accumulate

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._util.batches import batches
from veritok.storage.manifests import CorpusShard
from veritok.storage.parquet.tables import CORPUS, INDEX, TableFile, as_bytes, index_of, put_table
from veritok.storage.store import Store
from veritok.tasks.choice import are_chosen, rank
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

Rows = npt.NDArray[np.int64]

_MAX_READERS = 16  # each holds one shard's file
_WORTH_SIFTING = 1 / 4
_MAX_SIFTED = 2048


class Sample:
    """Documents are taken from the lowest hash up, until the next would pass `sample_bytes`; but at least one.

    A sample is spread over every shard, and nothing else can run until the tokenizer is trained. So the shards are
    read side by side, once, and the sample is held in memory. Iterating gives its texts.
    """

    def __init__(self, store: Store, shards: Sequence[CorpusShard], sample_bytes: int, threads: int = 1) -> None:
        train = [shard for shard in shards if shard.split == "train"]
        starts = np.cumsum([0, *(shard.rows for shard in train)])
        with ThreadPoolExecutor(min(threads, _MAX_READERS)) as pool:
            is_whole = sum(shard.text_bytes for shard in train) <= sample_bytes
            chosen = np.arange(starts[-1]) if is_whole else _lowest(store, train, sample_bytes, pool)
            parts = np.split(chosen, chosen.searchsorted(starts[1:-1]))
            rows = (part - start for part, start in zip(parts, starts, strict=False))
            self._texts = [group for groups in pool.map(partial(_read, store), train, rows) for group in groups]

    def __iter__(self) -> Iterator[str]:
        for group in self._texts:
            yield from group.to_pylist()


class SiftJob(Job):
    """Some train shards, and the share of their documents that may be in the sample."""

    shards: tuple[CorpusShard, ...]
    share: float


def sifted(scheduler: Scheduler, shards: Sequence[CorpusShard], sample_bytes: int) -> tuple[CorpusShard, ...]:
    """Far smaller shards that give the same `Sample`, so that one worker needn't read a crawl; or none at all."""
    train = [shard for shard in shards if shard.split == "train"]
    share = 1.25 * sample_bytes / max(sum(shard.text_bytes for shard in train), 1)
    groups = [tuple(group) for group in batches(train, -(-len(train) // _MAX_SIFTED), lambda _: 1)]
    while share < _WORTH_SIFTING and len(groups) > 1:
        jobs = (SiftJob(shards=group, share=share, label=f"part {n}") for n, group in enumerate(groups))
        found = tuple(scheduler.map(sift_shards, jobs))
        if sum(shard.text_bytes for shard in found) > sample_bytes:  # so they hold the first that doesn't fit
            return tuple(shard for shard in found if shard.rows)
        share *= 4
    return ()


@step("train")
def sift_shards(store: Store, job: SiftJob) -> CorpusShard:
    """Gather the documents with the lowest hashes into a shard of no corpus."""
    kept = [CORPUS.empty_table()]
    for shard in job.shards:
        names = as_bytes(TableFile(store, shard.index, INDEX).read(["id"])["id"])
        if (wanted := are_chosen("sample", names, job.share)).any():
            kept += TableFile(store, shard.data, CORPUS).where(wanted, CORPUS.names)
    table = pa.concat_tables(kept)
    index = index_of(table)
    return CorpusShard(
        split="train",
        data=put_table(store, CORPUS, [table]),
        rows=len(table),
        subtrees=(),
        text_bytes=pc.sum(index["text_bytes"]).as_py() or 0,
        index=put_table(store, INDEX, [index]),
        leaves=store.put(b""),
    )


def _lowest(store: Store, shards: list[CorpusShard], sample_bytes: int, pool: Executor) -> Rows:
    """Only the documents that are still in the running are held, so memory doesn't grow with the corpus."""

    def ranked(shard: CorpusShard, start: int) -> npt.NDArray[np.uint64]:
        index = TableFile(store, shard.index, INDEX).read(["id", "text_bytes"])
        ranks = [rank("sample", id_) for id_ in index["id"].to_pylist()]
        return np.array([ranks, index["text_bytes"].to_pylist(), range(start, start + len(ranks))], np.uint64)

    best, fitting = np.empty((3, 0), np.uint64), 0
    for more in pool.map(ranked, shards, accumulate((shard.rows for shard in shards), initial=0)):
        best = np.concatenate([best, more], axis=1)
        best = best[:, np.argsort(best[0], kind="stable")]
        fitting = int(np.cumsum(best[1]).searchsorted(sample_bytes, side="right"))
        best = best[:, : fitting + 1]  # the first that doesn't fit keeps out all with a higher rank
    return np.sort(best[2, : max(fitting, 1)]).astype(np.int64)


def _read(store: Store, shard: CorpusShard, rows: Rows) -> list[pa.ChunkedArray]:
    if not len(rows):
        return []
    wanted = np.zeros(shard.rows, bool)
    wanted[rows] = True
    return [group["text"] for group in TableFile(store, shard.data, CORPUS).where(wanted, ["text"])]
