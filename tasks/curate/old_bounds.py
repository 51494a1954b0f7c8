"""The bounds of shards in editions 1 and 2: as few shards as hold the documents, all about equally full."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal

import numpy as np

from veritok.storage import manifests
from veritok.tasks.curate.bounds import Numbers, Place, Totals


def even_bounds(totals: Totals, shard_bytes: int, read: Callable[[str], Numbers]) -> Iterator[Place]:
    """From the start of a split to its end. `read` gives the sizes in a batch, and is asked only where a shard ends."""
    sizes, start, (rows, total) = _Sizes(totals, read), 0, totals.before(-1)
    while start < rows:
        done = sizes.before(start)
        yield start, done
        shards_left = max(-(-(total - done) // shard_bytes), -(-(rows - start) // manifests.MAX_SHARD_ROWS))
        is_shared_out = shards_left > 1 and done < total
        even = sizes.search(done + (total - done) // shards_left, "left") if is_shared_out else rows
        fitting = sizes.search(done + shard_bytes, "right") - 1
        start = max(min(even, fitting, start + manifests.MAX_SHARD_ROWS), start + 1)
    yield rows, total


class _Sizes:
    def __init__(self, totals: Totals, read: Callable[[str], Numbers]) -> None:
        self._rows, self._bytes = totals.rows, totals.text_bytes
        self._ends = lru_cache(maxsize=4)(lambda n: np.cumsum(np.append(self._bytes[n], read(totals.verdicts[n]))))

    def before(self, row: int) -> int:
        """The bytes of the documents before this one."""
        batch = int(self._rows.searchsorted(row, side="right")) - 1
        return int(self._ends(batch)[row - self._rows[batch]] if row > self._rows[batch] else self._bytes[batch])

    def search(self, size: int, side: Literal["left", "right"]) -> int:
        """As `numpy.searchsorted` would among the values of `before`."""
        batch = int(self._bytes.searchsorted(size, side)) - 1
        if not 0 <= batch < len(self._bytes) - 1:
            return 0 if batch < 0 else int(self._rows[-1]) + 1
        return int(self._rows[batch] + self._ends(batch).searchsorted(size, side))
