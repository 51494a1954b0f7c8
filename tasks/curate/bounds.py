"""Where one shard of the corpus ends and the next begins.

A split's documents are laid end to end, and a shard ends with each one that reaches the next of some evenly spaced
marks. So a bound depends on nothing after it, which lets a corpus grow without a change to its full shards. It also
depends on nothing before its batch but two totals, so workers find all the bounds at once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok.storage import manifests
from veritok.storage.digests import Digest
from veritok.storage.manifests import Split
from veritok.storage.parquet.tables import TableFile
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.verdicts import VERDICTS, Judged
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

Numbers = npt.NDArray[np.int64]

Place = tuple[Count, Count]
"""So many documents into a split, and the bytes of their text."""


class Totals(NamedTuple):
    """Of one split: each batch's verdicts, and the rows and bytes before each batch and last after all."""

    split: Split
    verdicts: list[str]
    rows: Numbers
    text_bytes: Numbers

    @classmethod
    def of(cls, split: Split, batches: Sequence[Judged]) -> "Totals":
        verdicts, own = [], [(0, 0)]
        for batch in batches:
            held_out = batch.validation_bytes
            size = held_out if split == "validation" else batch.counts.text_bytes - held_out
            verdicts.append(batch.verdicts)
            own.append((getattr(batch.counts, split), size))
        return cls(split, verdicts, *np.cumsum(own, axis=0).T)

    def before(self, batch: int) -> Place:
        return int(self.rows[batch]), int(self.text_bytes[batch])

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """The batches that hold these documents, each with the range of its own."""
        for batch in range(self.rows.searchsorted(start, side="right") - 1, self.rows.searchsorted(stop)):
            first, end = self.rows[batch : batch + 2].tolist()
            if first < end:
                yield batch, max(start - first, 0), min(stop, end) - first


class Marks(Record):
    """They are a little closer than a shard is long, which leaves room for the document that reaches one."""

    shard_bytes: Count
    shard_rows: Count

    @property
    def spacing(self) -> int:
        return self.shard_bytes - self.shard_bytes // 16

    def position(self, rows: Numbers, text_bytes: Numbers) -> Numbers:
        """Each document takes some room besides its text, so that no shard gets too many."""
        return text_bytes + rows * -(-self.spacing // self.shard_rows)

    def bounds(self, start: Place, sizes: Numbers) -> list[Place]:
        """Those around some consecutive documents. One that is too long for the room left is a shard of its own."""
        rows, text_bytes = start[0] + np.arange(len(sizes) + 1), np.cumsum(np.append(start[1], sizes))
        positions = self.position(rows, text_bytes)
        last_marks = positions // self.spacing * self.spacing
        reaching = np.flatnonzero(np.diff(last_marks))
        too_long = reaching[positions[reaching + 1] - last_marks[reaching] > self.shard_bytes]
        return [(int(rows[at]), int(text_bytes[at])) for at in np.union1d(too_long, reaching + 1)]


class BoundsJob(Job):
    """A batch that reaches a mark."""

    split: Split
    verdicts: Digest
    start: Place
    marks: Marks


class Bounds(Record):
    """The places in a batch, or at its ends, at which a shard begins."""

    places: tuple[Place, ...]


def shard_bounds(scheduler: Scheduler, totals: Totals, shard_bytes: int) -> list[Place]:
    """From the start of a split to its end."""
    marks, split = Marks(shard_bytes=shard_bytes, shard_rows=manifests.MAX_SHARD_ROWS), totals.split
    reaching = np.flatnonzero(np.diff(marks.position(totals.rows, totals.text_bytes) // marks.spacing)).tolist()
    jobs = (
        BoundsJob(split=split, verdicts=totals.verdicts[n], start=totals.before(n), marks=marks, label=f"batch {n}")
        for n in reaching
    )
    found = (place for output in scheduler.map(find_bounds, jobs) for place in output.places)
    return sorted({totals.before(0), *found, totals.before(-1)})


@step("curate")
def find_bounds(store: Store, job: BoundsJob) -> Bounds:
    """Find the documents of a batch at which a shard begins."""
    return Bounds(places=tuple(job.marks.bounds(job.start, document_sizes(store, job.verdicts, job.split))))


def document_sizes(store: Store, verdicts: str, split: Split) -> Numbers:
    """The bytes of each document that a batch has in a split."""
    table = TableFile(store, verdicts, VERDICTS).read(["reason", "is_validation", "text_bytes"])
    # `to_numpy` would import pandas, where that is installed, while all workers wait.
    return np.array(table["text_bytes"].filter(is_in(split, table)).to_pylist(), np.int64)


def is_in(split: Split, verdicts: pa.Table) -> pa.ChunkedArray:
    """Which of these records are documents of the split."""
    combine = pc.and_ if split == "validation" else pc.and_not
    return combine(verdicts["reason"].is_null(), verdicts["is_validation"])
