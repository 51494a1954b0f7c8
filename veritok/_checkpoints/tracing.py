"""From a place in a run to its documents, and from a document to its places. Both go by the documents' lengths."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, overload

import numpy as np

from veritok._checkpoints.history import Segment
from veritok._checkpoints.replay import Replayer
from veritok._reader.dataset import Dataset
from veritok._reader.epoch import Epoch
from veritok._reader.shards import open_table
from veritok._reader.stream import Layout, TokenStream, Window
from veritok._util.arguments import whole_number
from veritok._util.ids import hidden_forms
from veritok._util.text import first_few
from veritok.errors import InputError, IntegrityError, MissingObjectError, NotFoundError, UnsupportedError
from veritok.storage.manifests import corpus_shards
from veritok.storage.parquet.tables import INDEX, fates_of, is_named
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import StoreLike

_IDS_SHOWN = 20


@dataclass(frozen=True)
class Place:
    """One sequence of a run, and the checkpoint that first has it."""

    checkpoint: str
    dataset: str
    epoch: int
    rank: int
    worker: int
    position: int

    @classmethod
    def of(cls, segment: Segment, position: int) -> "Place":
        receipt = segment.receipt
        return cls(segment.checkpoint, receipt.dataset, receipt.epoch, receipt.rank, receipt.worker, position)


@dataclass(frozen=True)
class Excerpt:
    """The ids from `start` up to `stop` of a sequence are those of a document, from its token `offset` on."""

    id: str
    start: int
    stop: int
    offset: int


@dataclass(frozen=True)
class SequenceTrace:
    """The documents that one sequence of a run held."""

    digest: str
    place: Place
    documents: list[Excerpt]
    others: list[Place]
    """The earlier sequences that fit the question too, as in other epochs."""


@dataclass(frozen=True)
class TracedDrop:
    """A dataset's ledger lists the record as dropped."""

    dataset: str
    reason: str
    kept: str | None
    """For a duplicate, the document that holds its text, and that is traced in its place."""


@dataclass(frozen=True)
class DocumentTrace:
    """Whether a model read a document, and in which sequences."""

    digest: str
    id: str
    seen: bool
    times: int
    """How often any part of it was read. A document that spans several sequences counts once."""
    places: list[Place]
    datasets: list[str]
    """Those that hold the document, or the one that it is a duplicate of, whether or not it was read."""
    gaps: list[str]
    """What isn't known. The document may have been read there too."""
    dropped: list[TracedDrop]


@overload
def trace(checkpoint: Ref, store: StoreLike = None, *, id: str) -> DocumentTrace: ...


@overload
def trace(
    checkpoint: Ref,
    store: StoreLike = None,
    *,
    position: int,
    rank: int | None = None,
    worker: int | None = None,
    epoch: int | None = None,
    dataset: Ref | None = None,
) -> SequenceTrace: ...


def trace(
    checkpoint: Ref,
    store: StoreLike = None,
    *,
    id: str | None = None,
    position: int | None = None,
    rank: int | None = None,
    worker: int | None = None,
    epoch: int | None = None,
    dataset: Ref | None = None,
) -> DocumentTrace | SequenceTrace:
    """Where a document was read, or which documents a sequence held, by the receipts of a checkpoint and its parents.

    A `position` counts a rank's sequences in an epoch from 0. Of several that fit, the latest is traced; `epoch` and
    `dataset`, a digest, choose another. This takes the receipts at their word, and `audit` checks them.

    An `id` that was dropped as a duplicate is followed to the document that was kept. `UnsupportedError` is raised if
    the document wasn't seen, but may have been read where a receipt or the ledger is missing.
    """
    numbers = {"rank": rank, "worker": worker, "epoch": epoch}
    wanted: dict[str, Any] = {key: whole_number(key, value, 0) for key, value in numbers.items() if value is not None}
    wanted |= {} if dataset is None else {"dataset": unpack(dataset)[0]}
    if not isinstance(id, str | None):
        raise InputError(f'an id is text, with its source before it, as in "wiki:12", not {id!r:.100}')
    if id is not None and position is None and not wanted:
        return _trace_document(Replayer.open(checkpoint, store), id)
    if id is None and position is not None:
        return _trace_sequence(Replayer.open(checkpoint, store), whole_number("position", position, 0), wanted)
    raise InputError("say what to trace: either a document, by --id alone, or a sequence, by --rank and --position")


def _trace_sequence(replayer: Replayer, position: int, wanted: dict[str, Any]) -> SequenceTrace:
    training = replayer.training
    fitting = [one for one in training.segments if all(getattr(one.receipt, key) == wanted[key] for key in wanted)]
    asked = "".join(f" of {key} {value}" for key, value in wanted.items())
    if not (found := [one for one in fitting if one.start <= position < one.receipt.position]):
        last = max((one.receipt.position - 1 for one in fitting), default=-1)
        hint = f"; the last that one holds is {last:,}" if 0 <= last < position else ""
        raise NotFoundError(f"no receipt of {training.digest} or its parents holds position {position:,}{asked}{hint}")
    *others, segment = found
    receipt = segment.receipt
    for key, many in ("rank", receipt.world_size), ("worker", receipt.num_workers):
        if many > 1 and key not in wanted:
            raise InputError(f"the run has {many} {key}s: say which with --{key}")
    number = next(run[position - first] for first, run in _runs(replayer, segment) if position - first < len(run))
    source, piece = (epoch := replayer.epoch(receipt)).locate(number)
    start = piece * receipt.length
    excerpts = _excerpts(replayer.dataset(receipt.dataset), epoch.streams[source], start, start + receipt.length)
    places = [Place.of(other, position) for other in others]
    return SequenceTrace(training.digest, Place.of(segment, position), list(excerpts), places)


def _runs(replayer: Replayer, segment: Segment) -> Iterator[tuple[int, range]]:
    """Each run of sequence numbers, with the position of its first."""
    numbers = replayer.numbers(segment)
    return zip(accumulate(map(len, numbers), initial=segment.start), numbers, strict=False)


def _excerpts(dataset: Dataset, stream: TokenStream, start: int, stop: int) -> Iterator[Excerpt]:
    position = start
    while position < stop:
        window = stream.window_at(position)
        _, places, sizes = _layout(dataset, stream, window)
        firsts = [dataset._starts[dataset._shards.index(one.shard)] + one.first for one in window.ranges]
        rows = np.concatenate([np.arange(n, n + one.rows) for n, one in zip(firsts, window.ranges, strict=True)])
        places = places + (window.start - start)
        starts, stops = np.maximum(places, 0), np.minimum(places + sizes, stop - start)
        for n in sorted(np.flatnonzero(starts < stops), key=starts.__getitem__):
            yield Excerpt(dataset[rows[n]].id, int(starts[n]), int(stops[n]), int(starts[n] - places[n]))
        position = window.stop


def _layout(dataset: Dataset, stream: TokenStream, window: Window) -> Layout:
    return stream.arrange(window, (dataset._planner.lengths(one.shard) for one in window.ranges))


def _trace_document(replayer: Replayer, name: str) -> DocumentTrace:
    rows, dropped, unknown = _locate(replayer, name)
    places, times = _readings(replayer, rows)
    gaps = unknown + replayer.gaps()
    if gaps and not places:
        raise UnsupportedError(f"{name} may have been read, though no receipt shows it: {first_few(gaps, '; ')}")
    return DocumentTrace(replayer.training.digest, name, bool(places), times, places, list(rows), gaps, dropped)


def _locate(replayer: Replayer, name: str) -> tuple[dict[str, int], list[TracedDrop], list[str]]:
    """The row that holds a record's text in each dataset, where it was dropped, and where neither can be told."""
    rows, dropped, unknown, ambiguous = {}, [], [], []
    for digest in replayer.training.datasets:
        dataset = replayer.dataset(digest)
        if (row := dataset._row_of(name)) is not None:
            rows[digest] = row
            continue
        kept, fates = _documents_named(dataset, name), {}
        try:
            fates = fates_of(dataset._store, dataset._planner.corpus, name)
        except MissingObjectError:
            unknown.append(f"the store lacks the ledger of {digest}, which says whether it was dropped as a duplicate")
        if tagged := sorted({*kept, *fates} - {name, *hidden_forms(name)}):
            ambiguous.append(f"in {digest}, several records had the id {name}: {first_few(tagged, ', ', _IDS_SHOWN)}")
        elif kept:
            rows[digest] = _row_of_kept(dataset, kept[0])
        elif fate := next(iter(fates.values()), None):
            dropped.append(TracedDrop(digest, fate.reason, fate.kept))
            if fate.kept is not None:
                rows[digest] = _row_of_kept(dataset, fate.kept)
    if ambiguous and not rows:
        raise InputError(f"{ambiguous[0]}. Give one of these ids")
    return rows, dropped, ambiguous + unknown


def _documents_named(dataset: Dataset, name: str) -> list[str]:
    shards = corpus_shards(dataset._store, dataset._planner.corpus)
    groups = (group for shard in shards for group in open_table(dataset._store, shard.index, INDEX).groups(["id"]))
    return [id_ for group in groups for id_ in group["id"].filter(is_named(group["id"], name)).to_pylist()]


def _row_of_kept(dataset: Dataset, name: str) -> int:
    if (row := dataset._row_of(name)) is None:
        raise IntegrityError(f"the ledger of {dataset.digest} says that {name!r} was kept, and no document has that id")
    return row


def _readings(replayer: Replayer, rows: dict[str, int]) -> tuple[list[Place], int]:
    """The sequences that held any of these documents, and how often one of them was read."""
    epochs: dict[tuple[Any, ...], list[Segment]] = defaultdict(list)
    for segment in replayer.training.segments:
        if segment.receipt.dataset in rows:
            epochs[segment.receipt.epoch_key()].append(segment)
    places, times = [], 0
    for segments in epochs.values():
        receipt = segments[0].receipt
        runs = [(segment, first, run) for segment in segments for first, run in _runs(replayer, segment)]
        horizon = max((run.stop for _, _, run in runs), default=0)
        dataset = replayer.dataset(receipt.dataset)
        passes = list(_passes(dataset, replayer.epoch(receipt), rows[receipt.dataset], horizon))
        numbers, reads = sorted({number for one in passes for number in one}), Counter[int]()
        for segment, first, run in runs:
            found = numbers[bisect_left(numbers, run.start) : bisect_left(numbers, run.stop)]
            places += [Place.of(segment, first + number - run.start) for number in found]
            reads.update(found)
        times += sum(max((reads[number] for number in one), default=0) for one in passes)
    return places, times


def _passes(dataset: Dataset, epoch: Epoch, row: int, horizon: int) -> Iterator[list[int]]:
    """For each time that a document comes in an epoch before `horizon`, the numbers of the sequences that hold it."""
    index = bisect_right(dataset._starts, row) - 1
    shard, row = dataset._shards[index], row - dataset._starts[index]
    for source, (stream, taken) in enumerate(zip(epoch.streams, epoch.taken(horizon, at_least=True), strict=True)):
        own = next((one for one in stream.ranges if one.shard == shard and 0 <= row - one.first < one.rows), None)
        if own is None:
            continue
        for repeat in range(-(-taken * epoch.length // len(stream))):
            window = next(window for window in stream.windows_of(repeat) if own in window.ranges)
            _, places, sizes = _layout(dataset, stream, window)
            number = sum(one.rows for one in window.ranges[: window.ranges.index(own)]) + row - own.first
            start, size = window.start + int(places[number]), int(sizes[number])
            if not size:  # it is empty, or was too long to be packed
                break
            pieces = range(start // epoch.length, min((start + size - 1) // epoch.length + 1, taken))
            yield [epoch.number_of(source, piece) for piece in pieces]
