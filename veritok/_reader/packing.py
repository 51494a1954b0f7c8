"""Whole conversations, packed into sequences of one length. Their lengths decide where each goes."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from veritok._reader.order import ReadingOrder
from veritok._reader.shards import DOWNLOADS, MASKS, Rows, ShardFile, ShardRange
from veritok._reader.stream import Layout, TokenStream, Window
from veritok._util.text import plural
from veritok.errors import InputError
from veritok.storage.manifests import DatasetManifest
from veritok.storage.manifests.receipts import TooLong
from veritok.storage.store import Store


def pack(sizes: npt.NDArray[Any], length: int) -> npt.NDArray[np.int64]:
    """Where each conversation starts, in sequences that lie end to end. Every size is from 1 to `length`.

    They are taken as they come, and only the end of a sequence is filled by size. Sorting them all by size would put
    the same ones together in every epoch.
    """
    if not len(sizes):
        return np.zeros(0, np.int64)
    by_size = np.argsort(sizes, kind="stable")
    spare = int(sizes[by_size[len(sizes) // 10]])  # few conversations could fill less room than this
    left, firsts, counts = (part.tolist() for part in np.unique(sizes[by_size], return_index=True, return_counts=True))
    queues = {
        size: by_size[first : first + n][::-1].tolist() for size, first, n in zip(left, firsts, counts, strict=True)
    }
    listed, places = sizes.tolist(), [-1] * len(sizes)
    head = end = room = 0
    while left:
        while places[head] >= 0:
            head += 1
        size = listed[head]
        if room < left[0]:
            end, room = end + length, length
        elif size + spare > room:
            size = left[bisect_right(left, room) - 1]
        queue = queues[size]
        places[queue.pop()] = end - room
        room -= size
        if not queue:
            del left[bisect_right(left, size) - 1]
    return np.array(places, np.int64)


class Packer:
    """How many tokens each of some conversations takes up in a sequence, and their places in any epoch.

    Making one reads all their shards. It then holds only the sizes, in which 0 stands for one that is left out.
    """

    def __init__(
        self, store: Store, manifest: DatasetManifest, ranges: tuple[ShardRange, ...], length: int, too_long: TooLong
    ) -> None:
        self.ranges, self.length = ranges, length
        self._counts: dict[tuple[ReadingOrder, int], int] = {}
        self._last: tuple[tuple[ReadingOrder, int], npt.NDArray[np.int64]] | None = None

        def measure(one: ShardRange) -> tuple[npt.NDArray[Any], int, tuple[int, str]]:
            """The sizes, how many are too long, and the greatest length, with an id if an error will need one."""
            file = ShardFile(store, one.shard, manifest)
            lengths = file.lengths[one.first : one.first + one.rows]
            sizes = np.minimum(lengths, length, dtype=np.int64).astype(np.min_scalar_type(length))
            long = np.flatnonzero(lengths > length).tolist()
            for row in long:
                # A batch without a label has a loss of NaN, and a conversation's first token never is one.
                if too_long != "truncate" or not file.document(one.first + row, MASKS)[1][1:length].any():
                    sizes[row] = 0
            name = file.document(one.first + int(lengths.argmax()))[0] if long and not too_long else ""
            return sizes, len(long), (int(lengths.max(initial=0)), name)

        with ThreadPoolExecutor(DOWNLOADS) as pool:
            sizes, long, longest = zip(*pool.map(measure, ranges), strict=True)
        self.sizes = dict(zip(ranges, sizes, strict=True))
        total, kept = sum(map(len, sizes)), sum(map(np.count_nonzero, sizes))
        found = f"{sum(long):,} of {plural(total, 'conversation')} can't fit into a sequence of {length:,} tokens"
        if sum(long) and not too_long:
            most, name = max(longest)
            raise InputError(
                f'{found}. The longest, {name}, has {most:,}. Ask for longer sequences, or say too_long="skip" to '
                'leave them out, or too_long="truncate" to cut off their ends'
            )
        why = ", as truncating leaves nothing that the assistant says" * (too_long == "truncate")
        if not kept:
            raise InputError(f"{found}. All would be left out{why}: ask for longer sequences")
        self.omission = f"{found}. Leaving out {total - kept:,}{why}" if kept < total else None

    def sizes_of(self, ranges: Iterable[ShardRange]) -> npt.NDArray[Any]:
        return np.concatenate([self.sizes[one] for one in ranges])

    def places(self, order: ReadingOrder, window: int, ranges: tuple[ShardRange, ...]) -> npt.NDArray[np.int64]:
        """Of a window's rows, before its sequences are shuffled. The repeats of a source share them."""
        key = replace(order, repeat=0), window
        if not self._last or self._last[0] != key:
            sizes = self.sizes_of(ranges)
            rows = key[0].documents(window, len(sizes))
            rows, places = rows[sizes[rows] > 0], np.zeros(len(sizes), np.int64)
            places[rows] = pack(sizes[rows], self.length)
            self._last, self._counts[key] = (key, places), -(-int((places + sizes).max()) // self.length)
        return self._last[1]

    def count(self, order: ReadingOrder, window: int, ranges: tuple[ShardRange, ...]) -> int:
        """How many sequences a window makes."""
        if (key := (replace(order, repeat=0), window)) not in self._counts:
            self.places(order, window, ranges)
        return self._counts[key]


class PackedStream(TokenStream):
    """Packed sequences end to end, padding included.

    A token outside the mask is held as `~id`, which is negative, so that ids and masks move as one array.
    """

    def __init__(self, store: Store, manifest: DatasetManifest, packer: Packer, order: ReadingOrder) -> None:
        super().__init__(store, manifest, packer.ranges, order)
        self._packer, self._dealt = packer, order.windows(packer.ranges, is_packed=True)
        self._spans = [packer.count(order, *window) * packer.length for window in enumerate(self._dealt)]
        self._length, self.omission = sum(self._spans), packer.omission

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedStream, (self._store, self._manifest, self._packer, self.order)

    def arrange(self, window: Window, lengths: Iterable[npt.NDArray[Any]]) -> Layout:
        """The padding of a sequence has an offset too, as one more document."""
        length, sizes = self._packer.length, self._packer.sizes_of(window.ranges)
        if not (span := window.stop - window.start):
            return Layout(np.zeros(1, np.int64), sizes.astype(np.int64), sizes)
        sequence, offset = np.divmod(self._packer.places(window.order, window.number, window.ranges), length)
        places = np.argsort(window.order.sequences(window.number, span // length))[sequence] * length + offset
        return Layout(np.sort(np.concatenate([places, places + sizes, [span]])), places, sizes)

    def _deal(self, order: ReadingOrder) -> tuple[list[tuple[ShardRange, ...]], list[int]]:
        return self._dealt, self._spans

    def _blank(self, size: int) -> npt.NDArray[Any]:
        return np.full(size, ~(self._manifest.eos_id or 0), np.int32)

    def _rows(self, file: ShardFile, one: ShardRange) -> Iterator[Rows]:
        rest, stop = self._packer.sizes[one], one.first + one.rows
        for rows, masks in zip(file.rows(one.first, stop), file.rows(one.first, stop, MASKS), strict=True):
            if rows.ids.max(initial=0) >= 2**31:
                raise InputError("conversations can't be packed with ids of 2**31 or more")
            ids = rows.ids.astype(np.int32)
            ids ^= -(masks.ids == 0).view(np.int8)
            lengths = np.diff(rows.offsets)
            sizes, rest = rest[: len(lengths)], rest[len(lengths) :]
            if (sizes != lengths).any():
                kept_and_cut = np.column_stack([sizes, lengths - sizes]).ravel()
                ids = ids[np.repeat(np.tile([True, False], len(sizes)), kept_and_cut)]
            yield Rows(ids, np.append(0, np.cumsum(sizes, dtype=np.int64)))
