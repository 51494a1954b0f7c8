"""Where a split's shards end. The driver holds each batch's totals, and reads only those in which a shard ends."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import numpy.typing as npt

from veritok.storage import manifests


class Sizes:
    """The sizes of a split's documents, given each batch's count and bytes, and a way to read one batch's sizes."""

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
