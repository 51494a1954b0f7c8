"""The text that a tokenizer is trained on: the train documents with the lowest hash, in source order."""

from collections.abc import Iterator, Sequence

import numpy as np

from veritok.storage.manifests import CorpusShard
from veritok.storage.store import Store
from veritok.storage.tables import CORPUS, INDEX, TableFile
from veritok.tasks.choice import rank


class Sample:
    """Documents are taken from the lowest hash up, until the next would pass `sample_bytes`; but at least one.

    Iterating gives their texts, and may be repeated.
    """

    def __init__(self, store: Store, shards: Sequence[CorpusShard], sample_bytes: int) -> None:
        self._store = store
        self._shards = [shard for shard in shards if shard.split == "train"]
        self._chosen = np.ones(sum(shard.rows for shard in self._shards), bool)
        if sum(shard.text_bytes for shard in self._shards) > sample_bytes:
            self._choose(sample_bytes)

    def __iter__(self) -> Iterator[str]:
        start = 0
        for shard in self._shards:
            chosen = self._chosen[start : start + shard.rows]
            start += shard.rows
            if chosen.any():
                file = TableFile(self._store, shard.data, CORPUS)
                for number, mask in enumerate(np.split(chosen, np.cumsum(file.group_rows)[:-1])):
                    if mask.any():
                        yield from file.group(number, ["text"])["text"].filter(mask).to_pylist()

    def _choose(self, sample_bytes: int) -> None:
        ranks, sizes = [], []
        for shard in self._shards:
            index = TableFile(self._store, shard.index, INDEX).read(["id", "text_bytes"])
            ranks.append(np.array([rank("sample", id_) for id_ in index["id"].to_pylist()], np.uint64))
            sizes.append(index["text_bytes"].to_numpy())
        order = np.argsort(np.concatenate(ranks), kind="stable")
        fitting = int(np.searchsorted(np.cumsum(np.concatenate(sizes)[order]), sample_bytes, side="right"))
        self._chosen[order[max(fitting, 1) :]] = False
