"""Token shards, checked against what their list claims, and fetched ahead of their use."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok.errors import DamagedObjectError, IntegrityError
from veritok.storage.manifests import DatasetManifest, TokenShard
from veritok.storage.parquet.tables import TableFile, flat_ids, token_schema
from veritok.storage.store import Store

log = logging.getLogger(__name__)

Ids = npt.NDArray[np.integer[Any]]

DOWNLOADS = 4
IDS, MASKS = "input_ids", "assistant_masks"


class Rows(NamedTuple):
    """Consecutive documents: number n is `ids[offsets[n] : offsets[n + 1]]`."""

    ids: Ids
    offsets: npt.NDArray[np.signedinteger[Any]]

    def cut(self, first: int, stop: int) -> "Rows":
        offsets = self.offsets[first : stop + 1]
        return Rows(self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])


class ShardRange(NamedTuple):
    """Consecutive rows of a shard: all of them, unless a source starts or ends in it."""

    shard: TokenShard
    first: int
    rows: int
    tokens: int

    @classmethod
    def whole(cls, shard: TokenShard) -> Self:
        return cls(shard, 0, shard.rows, shard.tokens)


def open_table(store: Store, digest: str, schema: pa.Schema) -> TableFile:
    """Bytes can be spoilt on their way, so a file that fails its hash is fetched a second time."""
    try:
        return TableFile(store, digest, schema)
    except DamagedObjectError:
        file = TableFile(store, digest, schema)
        log.warning("shard %s arrived damaged, and was sound when it was fetched again", digest)
        return file


class ShardFile:
    """Holds the compressed bytes, and decodes a row group at a time."""

    def __init__(self, store: Store, shard: TokenShard, manifest: DatasetManifest) -> None:
        self._digest = shard.data
        self._file = open_table(store, shard.data, token_schema(manifest.id_type, manifest.has_masks))
        self._starts = np.cumsum([0, *self._file.group_rows])
        self._last: tuple[int, list[str], dict[str, Rows]] | None = None
        self.lengths = self._file.read(["n_tokens"])["n_tokens"].fill_null(-1).to_numpy()
        claimed = (shard.rows, shard.tokens)
        if (len(self.lengths), self.lengths.sum(dtype=np.int64)) != claimed or (self.lengths < 0).any():
            raise IntegrityError(f"shard {shard.data} doesn't hold the rows and tokens that its list claims")

    def decode(self, group: int, column: str = IDS) -> Rows:
        rows = Rows(*flat_ids(self._file.group(group, [column]), column))
        start, stop = self._starts[group : group + 2]
        if not np.array_equal(np.diff(rows.offsets), self.lengths[start:stop]):
            raise IntegrityError(f"shard {self._digest} has a row whose n_tokens is not the length of its {column}")
        return rows

    def names(self, group: int) -> list[str]:
        """The document ids of a row group."""
        names: list[str] = self._file.group(group, ["id"])["id"].to_pylist()
        return names

    def document(self, row: int, column: str = IDS) -> tuple[str, Ids]:
        """One row's id, and its ids or mask. Its row group stays decoded, as its neighbours tend to come next."""
        group = int(self._starts.searchsorted(row, side="right")) - 1
        last = self._last
        if last is None or last[0] != group:
            last = self._last = group, self.names(group), {}
        _, names, decoded = last
        if column not in decoded:
            decoded[column] = self.decode(group, column)
        rows, row = decoded[column], row - int(self._starts[group])
        return names[row], rows.ids[rows.offsets[row] : rows.offsets[row + 1]]

    def groups(self) -> Iterator[int]:
        return (group for group, rows in enumerate(self._file.group_rows) if rows)

    def rows(self, first: int, stop: int, column: str = IDS) -> Iterator[Rows]:
        """A range of rows, for which only the row groups that hold it are decoded."""
        for group in self.groups():
            start, end = self._starts[group : group + 2].tolist()
            if first < end and start < stop:
                yield self.decode(group, column).cut(max(first - start, 0), min(stop, end) - start)


class Prefetcher:
    """Opens shards on background threads. It belongs to the process that made it."""

    def __init__(self, store: Store, manifest: DatasetManifest) -> None:
        self._store, self._manifest = store, manifest
        self._pool = ThreadPoolExecutor(DOWNLOADS, thread_name_prefix="veritok-prefetch")
        self._coming: dict[TokenShard, Future[ShardFile]] = {}

    def expect(self, shards: Sequence[TokenShard]) -> None:
        """Start on these shards, and forget any others."""
        for shard in self._coming.keys() - set(shards):
            self._coming.pop(shard).cancel()
        for shard in shards:
            if shard not in self._coming:
                self._coming[shard] = self._pool.submit(ShardFile, self._store, shard, self._manifest)

    def take(self, shards: Sequence[TokenShard]) -> list[ShardFile]:
        self.expect(shards)
        coming, self._coming = self._coming, {}
        return [coming[shard].result() for shard in shards]

    def close(self) -> None:
        self._coming = {}
        self._pool.shutdown(wait=False, cancel_futures=True)
