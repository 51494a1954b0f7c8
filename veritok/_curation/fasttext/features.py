"""From texts to the mean of the rows that their words and n-grams have in a model.

Texts are taken a *round* at a time, which is some short ones or a part of a long one. So NumPy gets long arrays, and
memory is bounded whatever the texts are.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from veritok._curation.fasttext.reading import Integers, ModelFile
from veritok._util.batches import batches

LABEL_PREFIX = "__label__"

_END = b"</s>"
_END_AS_A_WORD = re.compile(rb"</s>(?<!\S</s>)(?!\S)")
_SPACE = re.compile(rb"\s")
_FNV_START, _FNV_PRIME, _WORD_FACTOR = 2166136261, 16777619, 116049371
_ROUND_BYTES = 2**17
_WINDOW_BYTES = 2**15
_CACHED_WORDS, _CACHED_BYTES, _CACHED_WEIGHTS = 2**18, 2**23, 2**23
_WEIGHTS_AT_ONCE = 2**16
_FEW_WORDS = 16


class Features:
    """A model's input layer. It remembers what it has worked out for each word, until there are too many."""

    def __init__(self, model: ModelFile) -> None:
        self._model, self._lock = model, threading.Lock()
        width = model.dim if model.char_ngrams else 0  # without them, a word has one row and needs no sum
        self._round_bytes = min(_ROUND_BYTES, _CACHED_WEIGHTS // max(width, 1))
        self._capacity = min(_CACHED_WORDS, _CACHED_WEIGHTS // max(width, 1))
        slots = self._capacity + 2 * self._round_bytes
        self._numbers, self._hashes = np.empty(slots, np.int64), np.empty(slots, np.int32)
        self._sums, self._counts = np.empty((slots, width), np.int64), np.empty(slots, np.int64)
        self._forget()

    def means(self, texts: Sequence[str]) -> tuple[Integers, NDArray[np.bool_]]:
        """Each text's vector at the scale of the input matrix, and whether it has any row."""
        sums, counts = np.zeros((len(texts), self._model.dim), np.int64), np.zeros(len(texts), np.int64)
        parts = ((owner, part) for owner, text in enumerate(texts) for part in _parts(text, self._round_bytes))
        before = np.empty((2, 0), np.int64)
        for round_ in batches(parts, self._round_bytes, lambda part: len(part[1])):
            words = [part.split() for _, part in round_]
            owners = np.repeat([owner for owner, _ in round_], list(map(len, words)))
            with self._lock:
                slots = self._slots_of(words, len(owners))
                is_word = self._numbers[slots] < self._model.vocabulary.words
                slots, owners = slots[is_word], owners[is_word]
                self._add_words(slots, owners, sums, counts)
                hashed = np.stack([self._hashes[slots], owners])
            if (longest := self._model.word_ngrams) > 1:
                hashed = np.concatenate([before, hashed], axis=1)
                self._add_word_ngrams(hashed[0], hashed[1], before.shape[1], sums, counts)
                before = hashed[:, 1 - longest :]
        return sums // counts.clip(min=1)[:, None], counts > 0

    def _forget(self) -> None:
        self._slots: dict[bytes, int] = defaultdict(count().__next__)
        self._learnt = self._held_bytes = 0

    def _slots_of(self, words: list[list[bytes]], total: int) -> Integers:
        is_full = len(self._slots) > self._capacity or self._held_bytes > _CACHED_BYTES
        if is_full or self._learnt != len(self._slots):  # they differ after an interruption
            self._forget()
        slots = np.fromiter(map(self._slots.__getitem__, chain.from_iterable(words)), np.int64, total)
        if new := list(islice(reversed(self._slots), len(self._slots) - self._learnt))[::-1]:
            self._learn(new, slice(self._learnt, len(self._slots)))
            self._learnt = len(self._slots)
        return slots

    def _learn(self, words: list[bytes], slots: slice) -> None:
        model = self._model
        joined = b"<%b>" % b"><".join(words)
        bounds = np.append(0, np.cumsum(np.fromiter(map(len, words), np.int64, len(words)) + 2))
        self._held_bytes += len(joined)
        numbers = model.vocabulary.numbers(words)
        if (prefix := LABEL_PREFIX.encode()) in joined:  # the library takes such a word for a label, known or not
            numbers[(numbers < 0) & [word.startswith(prefix) for word in words]] = model.vocabulary.words
        self._numbers[slots] = numbers
        if model.word_ngrams > 1:
            self._hashes[slots] = _word_hashes(joined, bounds[:-1] + 1, np.diff(bounds) - 2)
        if model.char_ngrams:
            sums, counts = self._sums[slots], self._counts[slots]
            is_known = (numbers >= 0) & (numbers < model.vocabulary.words)
            sums[:], counts[:] = 0, is_known
            sums[is_known] = model.input.rows(numbers[is_known])
            end = self._slots.get(_END, -1) - slots.start
            for hashes, owners in _char_ngrams(joined, bounds, model.char_ngrams):
                if end >= 0:
                    hashes, owners = hashes[owners != end], owners[owners != end]
                self._add_buckets(hashes % np.uint32(model.buckets), owners, sums, counts)

    def _add_words(self, slots: Integers, owners: Integers, sums: Integers, counts: Integers) -> None:
        if not self._model.char_ngrams:
            numbers = self._numbers[slots]
            self._add_rows(numbers[numbers >= 0], owners[numbers >= 0], sums, counts)
            return
        np.add.at(counts, owners, self._counts[slots])
        for part in self._slices(len(slots)):
            _add(self._sums.take(slots[part], axis=0), owners[part], sums)

    def _add_word_ngrams(self, hashes: Integers, owners: Integers, done: int, sums: Integers, counts: Integers) -> None:
        """Those that end among the first `done` words were added in the round before."""
        run = words = hashes.view(np.uint64)
        for more in range(1, min(self._model.word_ngrams, len(words))):
            run = run[:-1] * np.uint64(_WORD_FACTOR) + words[more:]
            counts_now = owners[:-more] == owners[more:]
            counts_now[: max(done - more, 0)] = False
            self._add_buckets(run[counts_now] % np.uint64(self._model.buckets), owners[more:][counts_now], sums, counts)

    def _add_buckets(self, buckets: NDArray[np.generic], owners: Integers, sums: Integers, counts: Integers) -> None:
        places = buckets.astype(np.int64)
        if self._model.kept_buckets is not None:
            places = self._model.kept_buckets.take(places)
            kept = np.flatnonzero(places)
            places, owners = places[kept].astype(np.int64) - 1, owners[kept]
        self._add_rows(places + self._model.vocabulary.words, owners, sums, counts)

    def _add_rows(self, rows: Integers, owners: Integers, sums: Integers, counts: Integers) -> None:
        counts += np.bincount(owners, minlength=len(counts))
        for part in self._slices(len(rows)):
            _add(self._model.input.rows(rows[part]), owners[part], sums)

    def _slices(self, rows: int) -> Iterator[slice]:
        step = _WEIGHTS_AT_ONCE // self._model.dim
        return (slice(start, start + step) for start in range(0, rows, step))


def _add(rows: Integers, owners: Integers, sums: Integers) -> None:
    """Add each row to its owner's sum. The owners are in order."""
    starts = np.append(0, np.flatnonzero(owners[1:] != owners[:-1]) + 1)
    if rows.size < 2**11 * len(starts):
        sums[owners[starts]] += np.add.reduceat(rows, starts, dtype=np.int64)
        return
    for start, stop in pairwise([*starts.tolist(), len(rows)]):  # quicker where each owner has many
        sums[owners[start]] += rows[start:stop].sum(axis=0, dtype=np.int64)


def _parts(text: str, size: int) -> Iterator[bytes]:
    """The text as one line, cut between words. The library stops at a `</s>`, which is its word for a line's end."""
    data = text.encode(errors="surrogatepass").replace(b"\0", b" ")
    start, stop = 0, end.start() if (end := _END_AS_A_WORD.search(data)) else len(data)
    while space := _SPACE.search(data, start + size, stop):
        yield data[start : space.start()]
        start = space.start()
    yield b"%b %b" % (data[start:stop], _END)


def _word_hashes(joined: bytes, starts: Integers, lengths: Integers) -> Integers:
    """FNV-1a over signed bytes, as the library has it. All words take a step at a time, until few are left."""
    data, order = np.frombuffer(joined, np.int8), np.argsort(-lengths)
    starts, lengths = starts[order], lengths[order]
    hashes = np.full(len(order), _FNV_START, np.uint32)
    steps = int(lengths[_FEW_WORDS]) if len(order) > _FEW_WORDS else 0
    for step, left in enumerate(np.searchsorted(-lengths, -np.arange(steps)).tolist()):
        hashes[:left] ^= data.take(starts[:left] + step).astype(np.uint32)
        hashes[:left] *= np.uint32(_FNV_PRIME)
    for word in range(min(len(order), _FEW_WORDS)):
        value = int(hashes[word])
        for byte in data[starts[word] + steps : starts[word] + lengths[word]].data:
            value = (value ^ byte) * _FNV_PRIME & 0xFFFFFFFF
        hashes[word] = value
    hashes[order] = hashes.copy()
    return hashes.view(np.int32)


def _char_ngrams(joined: bytes, bounds: Integers, sizes: range) -> Iterator[tuple[NDArray[np.uint32], Integers]]:
    """The hash of each n-gram of some words, each between `<` and `>`, and which word it is of."""
    for first in range(0, len(joined), _WINDOW_BYTES):
        window = joined[first : first + _WINDOW_BYTES + 4 * sizes.stop]
        data = np.frombuffer(window + bytes(4), np.int8)
        starts = np.flatnonzero(data[: len(window)] >= -64)  # of the characters
        widths, own = np.diff(starts, append=len(window)), int(np.searchsorted(starts, _WINDOW_BYTES))
        owners = np.repeat(np.arange(len(bounds) - 1), np.diff(np.searchsorted(starts + first, bounds)))
        steps = [(data[starts + at].astype(np.uint32), widths > at) for at in range(widths.max(initial=0))]
        hashes, is_whole = np.zeros((own, len(sizes)), np.uint32), np.zeros((own, len(sizes)), np.bool_)
        run = np.full(own, _FNV_START, np.uint32)
        for size in range(1, min(sizes.stop, len(starts) + 1)):
            run = run[: len(starts) - size + 1]
            last = slice(size - 1, size - 1 + len(run))
            for byte, is_there in steps:
                run = np.where(is_there[last], (run ^ byte[last]) * np.uint32(_FNV_PRIME), run)
            if size in sizes:
                hashes[: len(run), size - sizes.start] = run
                is_whole[: len(run), size - sizes.start] = owners[: len(run)] == owners[last]
        if 1 in sizes:  # the brackets alone don't count
            at = starts[:own] + first
            is_whole[:, 0] &= (at != bounds[owners[:own]]) & (at != bounds[owners[:own] + 1] - 1)
        chosen = np.flatnonzero(is_whole)
        yield hashes.ravel()[chosen], owners[chosen // len(sizes)]
