"""A split, or one source in it, as one long stream of tokens, of which one window is in memory at a time."""

import logging
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from veritok._reader.order import ReadingOrder
from veritok._reader.shards import Ids, Prefetcher, Rows, ShardFile, ShardRange
from veritok.storage.manifests import DatasetManifest, TokenShard
from veritok.storage.store import Store

log = logging.getLogger(__name__)

_JUMPS_BEFORE_WARNING = 8
_SHORT_DOCUMENT = 200
"""The mean length, in tokens, at which the two ways of copying documents cost about the same."""
_SMALL_SOURCE = 4_000_000
"""Up to so many tokens, a source that repeats stays decoded. Its shards may hold far more of other sources."""


class Window(NamedTuple):
    """Shards whose documents are shuffled together, and their place in the stream."""

    order: ReadingOrder
    number: int
    ranges: tuple[ShardRange, ...]
    start: int
    stop: int


class Layout(NamedTuple):
    """Where a window's documents lie in it."""

    offsets: npt.NDArray[np.int64]
    """Where the documents start, as they are read, and last where the window ends."""
    places: npt.NDArray[np.int64]
    """Where each row of its shards starts."""
    sizes: npt.NDArray[Any]
    """How many tokens of each row are read."""


@dataclass
class _Held:
    """What one process has loaded."""

    prefetcher: Prefetcher
    process: int = field(default_factory=os.getpid)
    start: int = 0
    stop: int = 0
    rows: Rows | None = None
    jumps: int = 0
    lengths: dict[TokenShard, npt.NDArray[Any]] = field(default_factory=dict)
    decoded: dict[TokenShard, list[Rows]] = field(default_factory=dict)
    """With `lengths`, all of a small source that repeats."""


class TokenStream:
    """Any position can be found from the shard list alone, which is why a resumed run reads nothing before it.

    Past its length it starts again, in the order of the next repeat.
    """

    omission: str | None = None
    """Says which of its shards' documents it leaves out, if any."""

    def __init__(
        self, store: Store, manifest: DatasetManifest, ranges: tuple[ShardRange, ...], order: ReadingOrder
    ) -> None:
        self._store, self._manifest, self.order = store, manifest, order
        self.ranges = ranges
        self._length = sum(one.tokens for one in ranges)
        self.windows_of = lru_cache(2)(self._windows_of)
        self._held: _Held | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenStream, (self._store, self._manifest, self.ranges, self.order)

    def __len__(self) -> int:
        return self._length

    def window_at(self, position: int) -> Window:
        windows = self.windows_of(position // self._length)
        return windows[bisect_right(windows, position, key=lambda window: window.start) - 1]

    def arrange(self, window: Window, lengths: Iterable[npt.NDArray[Any]]) -> Layout:
        """`lengths` are those of all the rows of each of the window's shards."""
        own = np.concatenate([all_[r.first : r.first + r.rows] for r, all_ in zip(window.ranges, lengths, strict=True)])
        order = window.order.documents(window.number, len(own))
        offsets = np.zeros(len(own) + 1, np.int64)
        np.cumsum(own[order], dtype=np.int64, out=offsets[1:])
        places = np.empty(len(own), np.int64)
        places[order] = offsets[:-1]
        return Layout(offsets, places, own)

    def windows(self) -> Iterator[Rows]:
        """All of the stream, once. Drop each window before asking for the next, or two are in memory."""
        try:
            for window in self.windows_of(0):
                yield self._load(window, len(self))
        finally:
            self.close()

    def read(self, start: int, stop: int, horizon: int, firsts: list[int] | None = None) -> npt.NDArray[np.int64]:
        """A copy of a range. The offsets in it at which documents start are added to `firsts`, if that is given.

        Nothing at or past `horizon` is fetched ahead.
        """
        ids, position = np.empty(stop - start, np.int64), start
        while position < stop:
            base, rows = self._rows_at(position, horizon)
            end = min(base + len(rows.ids), stop)
            ids[position - start : end - start] = rows.ids[position - base : end - base]
            if firsts is not None:
                first, last = rows.offsets.searchsorted([position - base, end - base])
                firsts += (rows.offsets[first:last] + (base - start)).tolist()
            position = end
            del rows  # before the next is decoded
        return ids

    def documents(self, start: int, stop: int, horizon: int) -> Iterator[Rows]:
        """The whole documents that start in a range, as copies."""
        while start < stop:
            base, rows = self._rows_at(start, horizon)
            first, last = rows.offsets[:-1].searchsorted([start - base, stop - base]).tolist()
            found, start = rows.cut(first, last), base + len(rows.ids)
            found = Rows(found.ids.copy(), found.offsets)
            del rows
            yield found

    def close(self) -> None:
        """Free the memory and the threads. Reading again starts them anew."""
        held, self._held = self._held, None
        if held and held.process == os.getpid():
            held.prefetcher.close()

    def _deal(self, order: ReadingOrder) -> tuple[list[tuple[ShardRange, ...]], list[int]]:
        """The shards of each window, and its length."""
        dealt = order.windows(self.ranges)
        return dealt, [sum(one.tokens for one in ranges) for ranges in dealt]

    def _blank(self, size: int) -> Ids:
        return np.empty(size, self._manifest.id_type)

    def _rows(self, file: ShardFile, one: ShardRange) -> Iterator[Rows]:
        return file.rows(one.first, one.first + one.rows)

    def _windows_of(self, repeat: int) -> list[Window]:
        order = replace(self.order, repeat=repeat)
        dealt, spans = self._deal(order)
        starts = accumulate(spans, initial=repeat * self._length)
        return [Window(order, n, dealt[n], start, stop) for n, (start, stop) in enumerate(pairwise(starts))]

    def _rows_at(self, position: int, horizon: int) -> tuple[int, Rows]:
        """The window that holds a position, with its start."""
        held = self._held
        if held and held.rows and held.start <= position < held.stop:
            return held.start, held.rows
        window = self.window_at(position)
        return window.start, self._load(window, horizon)

    def _load(self, window: Window, horizon: int) -> Rows:
        held = self._held
        if not held or held.process != os.getpid():  # threads don't survive a fork
            held = self._held = _Held(Prefetcher(self._store, self._manifest))
        _note_jump(held, window)
        held.rows = None
        keep = self._length < horizon and self._length <= _SMALL_SOURCE
        held.rows, held.start, held.stop = self._decode(held, window, keep), window.start, window.stop
        if window.stop < horizon:
            coming = self.window_at(window.stop).ranges
            held.prefetcher.expect([one.shard for one in coming if one.shard not in held.decoded])
        return held.rows

    def _decode(self, held: _Held, window: Window, keep: bool) -> Rows:
        """Decode each document straight to its place, so that a window is never in memory twice."""
        shards = [one.shard for one in window.ranges]
        new = [shard for shard in shards if shard not in held.decoded]
        files: dict[TokenShard, ShardFile] = dict(zip(new, held.prefetcher.take(new), strict=True))
        offsets, places, _ = self.arrange(window, (files[s].lengths if s in files else held.lengths[s] for s in shards))
        ids = self._blank(offsets[-1])
        last_use = {shard: number for number, shard in enumerate(shards)}
        for number, (shard, one) in enumerate(zip(shards, window.ranges, strict=True)):
            if keep and shard not in held.decoded:
                held.lengths[shard] = files[shard].lengths
                held.decoded[shard] = [Rows(r.ids.copy(), r.offsets) for r in self._rows(files[shard], one)]
            for rows in held.decoded[shard] if shard in held.decoded else self._rows(files[shard], one):
                size = len(rows.offsets) - 1
                _scatter(rows, ids, places[:size])
                places = places[size:]
            if last_use[shard] == number:
                files.pop(shard, None)
        return Rows(ids, offsets)


def _scatter(rows: Rows, target: Ids, places: npt.NDArray[np.int64]) -> None:
    """Copy each document to its place: long ones as slices, short ones by an index for each token."""
    if len(rows.ids) < _SHORT_DOCUMENT * len(places):
        target[np.repeat(places - rows.offsets[:-1], np.diff(rows.offsets)) + np.arange(len(rows.ids))] = rows.ids
        return
    for place, (start, stop) in zip(places.tolist(), pairwise(rows.offsets.tolist()), strict=True):
        target[place : place + stop - start] = rows.ids[start:stop]


def _note_jump(held: _Held, window: Window) -> None:
    if window.start < held.start:
        held.jumps += 1
        if held.jumps == _JUMPS_BEFORE_WARNING:
            log.warning(
                "Sequences are being read out of order, which decodes the same shards again and again. "
                "To shuffle, give `sequences` a seed, and give the DataLoader neither shuffle=True nor a sampler."
            )
