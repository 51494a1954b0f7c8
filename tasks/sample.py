"""The text that a tokenizer is trained on: the train documents with the lowest hash, in source order."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok.storage.manifests import CorpusShard
from veritok.storage.store import Store
from veritok.storage.tables import CORPUS, INDEX, TableFile
from veritok.tasks.choice import rank

Mask = npt.NDArray[np.bool_]

_MAX_READERS = 16  # each holds one shard's file


class Sample:
    """Documents are taken from the lowest hash up, until the next would pass `sample_bytes`; but at least one.

    A sample is spread over every shard, and nothing else can run until the tokenizer is trained. So the shards are
    read side by side, once, and the sample is held in memory. Iterating gives its texts.
    """

    def __init__(self, store: Store, shards: Sequence[CorpusShard], sample_bytes: int, threads: int = 1) -> None:
        train = [shard for shard in shards if shard.split == "train"]
        chosen = np.ones(sum(shard.rows for shard in train), bool)
        with ThreadPoolExecutor(min(threads, _MAX_READERS)) as pool:
            if sum(shard.text_bytes for shard in train) > sample_bytes:
                chosen[_left_out(store, train, sample_bytes, pool)] = False
            masks = np.split(chosen, np.cumsum([shard.rows for shard in train], dtype=np.int64)[:-1])
            self._texts = [group for groups in pool.map(partial(_read, store), train, masks) for group in groups]

    def __iter__(self) -> Iterator[str]:
        for group in self._texts:
            yield from group.to_pylist()


def _left_out(store: Store, shards: list[CorpusShard], sample_bytes: int, pool: Executor) -> npt.NDArray[np.intp]:
    def ranks_and_sizes(shard: CorpusShard) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        index = TableFile(store, shard.index, INDEX).read(["id", "text_bytes"])
        ranks = np.array([rank("sample", id_) for id_ in index["id"].to_pylist()], np.uint64)
        return ranks, index["text_bytes"].to_numpy()

    ranks, sizes = map(np.concatenate, zip(*pool.map(ranks_and_sizes, shards), strict=True))
    order = np.argsort(ranks, kind="stable")
    fitting = int(np.searchsorted(np.cumsum(sizes[order]), sample_bytes, side="right"))
    return order[max(fitting, 1) :]


def _read(store: Store, shard: CorpusShard, chosen: Mask) -> list[pa.ChunkedArray]:
    if not chosen.any():
        return []
    return [group["text"] for group in TableFile(store, shard.data, CORPUS).where(chosen, ["text"])]
