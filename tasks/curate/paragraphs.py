"""Keeping the first few copies of each paragraph in the corpus, in steps whose memory doesn't grow with it.

1. `scatter_paragraphs` sends the hash and the place of each paragraph of a block to the partition that the hash picks.
2. `rank_paragraphs` finds the places of a partition that have enough copies before them, and sends each to its block.
3. `cut_paragraphs` writes the shortened texts into each block's verdicts.

A document that keeps a paragraph always stays, so the corpus itself bears out each cut to an audit.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok._curation.duplicates import earlier_alike
from veritok._curation.paragraphs import BLANKS, paragraphs, without
from veritok._util.batches import batches as grouped
from veritok.configs.recipe import CorpusSettings
from veritok.storage.digests import Digest
from veritok.storage.leaves import REPEATED_PARAGRAPHS
from veritok.storage.manifests import Cuts
from veritok.storage.parquet.tables import TableFile
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.duplicates import Pieces, rows_by_partition, transposed
from veritok.tasks.curate.exclude import Lists, refuse_listed_cuts
from veritok.tasks.curate.verdicts import KEY_BYTES, VERDICTS, Judged, amend, put_verdicts
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

BLOCK_BYTES = 2**23
PARTITION_BYTES = 2**27
"""Both are of text, which has a paragraph in every 50 bytes at most. A worker takes about 100 bytes for each."""
_MAX_PARTS = 512
"""Each block writes an object for each partition, so beyond this they grow and their numbers don't."""

_PLACE = np.dtype([("record", "<u8"), ("line", "<u4")])
_PARAGRAPH = np.dtype([("key", np.uint8, KEY_BYTES), ("place", _PLACE)])
_CHANGES = pa.schema([("row", pa.int64()), ("text", pa.string()), ("reason", pa.string())])


class Documents(Record):
    """A batch's records, and the verdicts that say which of them are kept."""

    records: Digest
    judged: Judged
    first: Count
    """The number of its first record, among those of all batches."""


class ScatterJob(Job):
    """A block, to be dealt out among partitions."""

    batches: tuple[Documents, ...]
    partitions: Count


class RankJob(Job):
    """One partition: its piece of every block."""

    pieces: tuple[Digest, ...]
    copies: Count
    bounds: tuple[Count, ...]
    """The number of each block's first record, and last their total."""


class CutJob(Job):
    """A block, and the places of its paragraphs that go."""

    batches: tuple[Documents, ...]
    pieces: tuple[Digest, ...]
    min_chars: Count
    lists: Lists | None


class Shortened(Record):
    """For each batch of a block, its new verdicts and what was cut."""

    batches: tuple[tuple[Judged, Cuts], ...]


def drop_paragraphs(
    scheduler: Scheduler, batches: Sequence[tuple[str, Judged]], settings: CorpusSettings, lists: Lists | None
) -> list[tuple[Judged, Cuts]]:
    """For each batch's records and verdicts, the verdicts once the repeated paragraphs are cut."""
    firsts = list(accumulate((judged.counts.records for _, judged in batches), initial=0))
    every = [Documents(records=own, judged=judged, first=firsts[n]) for n, (own, judged) in enumerate(batches)]
    total = sum(map(_size, every))
    blocks = [tuple(group) for group in grouped(every, max(BLOCK_BYTES, total // _MAX_PARTS), _size)]
    bounds = (*(block[0].first for block in blocks), firsts[-1])
    partitions = min(total // PARTITION_BYTES + 1, _MAX_PARTS)

    scattering = (ScatterJob(batches=block, partitions=partitions, label=_label(block)) for block in blocks)
    ranking = (
        RankJob(pieces=pieces, copies=settings.paragraph_copies or 0, bounds=bounds, label=label)
        for pieces, label in transposed(scheduler.map(scatter_paragraphs, scattering))
    )
    cutting = (
        CutJob(batches=block, pieces=pieces, min_chars=settings.min_chars, lists=lists, label=_label(block))
        for block, (pieces, _) in zip(blocks, transposed(scheduler.map(rank_paragraphs, ranking)), strict=True)
    )
    return [batch for output in scheduler.map(cut_paragraphs, cutting) for batch in output.batches]


@step("curate")
def scatter_paragraphs(store: Store, job: ScatterJob) -> Pieces:
    """Send the hash of each paragraph of a block, with its place, to the partition that the hash picks."""
    pieces = [bytearray() for _ in range(job.partitions)]
    for batch in job.batches:
        keys, places = bytearray(), []
        is_kept = TableFile(store, batch.judged.verdicts, VERDICTS).read(["reason"])["reason"].is_null().to_numpy()
        for row, text in _texts(store, batch, is_kept):
            for line, paragraph in paragraphs(text):
                keys += sha256(paragraph.encode()).digest()[:KEY_BYTES]
                places.append((batch.first + row, line))
        found = np.empty(len(places), _PARAGRAPH)
        found["key"], found["place"] = np.frombuffer(keys, np.uint8).reshape(-1, KEY_BYTES), places
        homes = (np.frombuffer(keys, "<u4")[:: KEY_BYTES // 4] % job.partitions).astype(np.uint16)
        for piece, own in zip(pieces, rows_by_partition(homes, job.partitions), strict=True):
            piece += found[own].tobytes()
    return Pieces(objects=tuple(store.put(bytes(piece)) for piece in pieces))


@step("curate")
def rank_paragraphs(store: Store, job: RankJob) -> Pieces:
    """Find the paragraphs of a partition that come after enough copies, and send each one's place back to its block."""
    found = _read(store, job.pieces, _PARAGRAPH)
    late = found["place"][earlier_alike(np.ascontiguousarray(found["key"])) >= job.copies]
    spans = pairwise(late["record"].searchsorted(np.array(job.bounds, np.uint64)).tolist())
    return Pieces(objects=tuple(store.put(late[start:stop].tobytes()) for start, stop in spans))


@step("curate")
def cut_paragraphs(store: Store, job: CutJob) -> Shortened:
    """Cut the repeated paragraphs out of a block's documents."""
    places, batches = _read(store, job.pieces, _PLACE), []
    for batch in job.batches:
        lines, stop = defaultdict[int, set[int]](set), batch.first + batch.judged.counts.records
        for record, line in places[(places["record"] >= batch.first) & (places["record"] < stop)].tolist():
            lines[record - batch.first].add(line)
        batches.append(_shortened(store, job, batch, lines) if lines else (batch.judged, Cuts()))
    return Shortened(batches=tuple(batches))


def changes(texts: Mapping[int, str], lines: Mapping[int, Collection[int]], min_chars: int) -> pa.Table:
    """What `amend` takes, to cut the paragraphs that start at these lines out of the texts in these rows."""
    rows: list[dict[str, object]] = []
    for row, own in lines.items():
        left = without(texts[row], own)
        is_short = len(left.strip(BLANKS + "\n")) < max(min_chars, 1)
        is_spent = is_short and all(line in own for line, _ in paragraphs(texts[row]))
        rows.append({"row": row, "reason": REPEATED_PARAGRAPHS} if is_spent else {"row": row, "text": left})
    return pa.Table.from_pylist(rows, _CHANGES)


def _shortened(store: Store, job: CutJob, batch: Documents, lines: Mapping[int, set[int]]) -> tuple[Judged, Cuts]:
    verdicts = TableFile(store, batch.judged.verdicts, VERDICTS).read()
    texts = dict(_texts(store, batch, np.isin(np.arange(len(verdicts)), list(lines))))
    changed = changes(texts, lines, job.min_chars)
    left = {row: text for row, text, _ in zip(*changed.to_pydict().values(), strict=True) if text is not None}
    if job.lists:
        refuse_listed_cuts(store, job.lists, {verdicts["id"][row].as_py(): text for row, text in left.items()})
    cuts = Cuts(
        documents=len(left),
        paragraphs=sum(len(lines[row]) for row in left),
        text_bytes=sum(len(texts[row].encode()) - len(text.encode()) for row, text in left.items()),
    )
    return put_verdicts(store, [amend(verdicts, changed)]), cuts


def _texts(store: Store, batch: Documents, wanted: npt.NDArray[np.bool_]) -> Iterator[tuple[int, str]]:
    groups = TableFile(store, batch.records, RECORDS).where(wanted, ["text"])
    texts = (text for group in groups for text in group["text"].to_pylist())
    return zip(np.flatnonzero(wanted).tolist(), texts, strict=True)


def _read(store: Store, pieces: Sequence[str], dtype: np.dtype[Any]) -> npt.NDArray[Any]:
    return np.frombuffer(b"".join(map(store.get, pieces)), dtype)


def _size(batch: Documents) -> int:
    return batch.judged.counts.text_bytes


def _label(block: Sequence[Documents]) -> str:
    return f"from record {block[0].first:,}"
