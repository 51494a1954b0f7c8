"""From texts to the mean of the rows that their words and n-grams have in a model.

Texts are taken a *round* at a time, which is some short ones or a part of a long one. So NumPy gets long arrays, and
memory is bounded whatever the texts are.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, count, islice, product

import numpy as np
from numpy.typing import NDArray

from veritok._curation.fasttext.reading import BITS, ModelFile
from veritok._curation.fasttext.words import Hashes, Integers, Words
from veritok._util.batches import batches

LABEL_PREFIX = "__label__"

_END = b"</s>"
_END_AS_A_WORD = re.compile(rb"</s>(?<!\S</s>)(?!\S)")
_LABELS = re.compile(LABEL_PREFIX.encode())
_SPACE = re.compile(rb"\s")
_WORD_FACTOR = 116049371
_ROUND_BYTES = 2**18
_CACHED_WORDS, _CACHED_BYTES, _CACHED_WEIGHTS = 2**18, 2**23, 2**24
_WEIGHTS_AT_ONCE = 2**18
_ROWS_IN_32_BITS = 2 ** (31 - BITS)


class _Sums:
    """For each of some *owners*, which are texts or words, the sum of its rows and how many those are."""

    def __init__(self, model: ModelFile, sums: Integers, counts: Integers) -> None:
        self._model, self.sums, self.counts = model, sums, counts

    def add_words(self, numbers: Integers, owners: Integers) -> None:
        is_known = (numbers >= 0) & (numbers < self._model.vocabulary.words)
        self._add_rows(numbers[is_known], owners[is_known])

    def add_ngrams(self, hashes: Hashes | NDArray[np.uint64], owners: Integers) -> None:
        buckets = hashes.dtype.type(self._model.buckets)
        places = (hashes - hashes // buckets * buckets).astype(np.int64)  # NumPy has a quick `//`, but no quick `%`
        if self._model.kept_buckets is not None:
            places = self._model.kept_buckets.take(places)
            kept = np.flatnonzero(places > 0)
            places, owners = places.take(kept).astype(np.int64) - 1, owners.take(kept)
        self._add_rows(places + self._model.vocabulary.words, owners)

    def _add_rows(self, numbers: Integers, owners: Integers) -> None:
        self.counts += np.bincount(owners, minlength=len(self.counts))
        self.add(self._model.input.rows, numbers, owners)

    def add(self, rows: Callable[[Integers], Integers], numbers: Integers, owners: Integers) -> None:
        """The owners are in order. Those with equally many rows go together, as many as the processor's cache holds."""
        starts, dim = np.flatnonzero(np.diff(owners, prepend=-1) != 0), self._model.dim
        lengths, most = np.diff(starts, append=len(owners)), _WEIGHTS_AT_ONCE // dim
        for length in np.unique(lengths).tolist():
            alike, together = starts[lengths == length], max(most // length, 1)
            for first, done in product(range(0, len(alike), together), range(0, length, most)):
                some = alike[first : first + together]
                block = rows(numbers.take(np.arange(done, min(done + most, length))[:, None] + some).ravel())
                self.sums[owners[some]] += _sum(block.reshape(-1, len(some), dim))


def _sum(block: Integers) -> Integers:
    """Along the first axis. Widening to 64 bits costs more than adding, so it waits until 32 could overflow."""
    if block.dtype == np.int64 or len(block) <= _ROWS_IN_32_BITS:
        total: Integers = block.sum(axis=0, dtype=block.dtype)
    else:
        odd = len(block) % _ROWS_IN_32_BITS
        partial = _sum(block[odd:].reshape(_ROWS_IN_32_BITS, -1, *block.shape[1:]))
        total = partial.sum(axis=0, dtype=np.int64) + _sum(block[:odd])
    return total


class _WordCache:
    """With character n-grams a word has dozens of rows. Most words come once, and the others' sums are kept."""

    def __init__(self, model: ModelFile, round_bytes: int) -> None:
        self._model, self._lock = model, threading.Lock()
        slots, places = _CACHED_WORDS + 2 * round_bytes, _CACHED_WEIGHTS // model.dim + 2 * round_bytes
        self._hashes, self._is_label = np.empty(slots, np.uint32), np.empty(slots, np.bool_)
        self._numbers, self._times_met, self._places = np.empty((3, slots), np.int64)
        self._sums, self._counts = np.empty((places, model.dim), np.int64), np.empty(places, np.int64)
        self._is_whole = False

    def add_to(self, totals: _Sums, parts: list[tuple[int, bytes]]) -> tuple[Hashes, Integers]:
        split = [part.split() for _, part in parts]
        owners, words = np.repeat([owner for owner, _ in parts], list(map(len, split))), list(chain(*split))
        with self._lock:
            if not self._is_whole or self._is_full():
                self._slots: dict[bytes, int] = defaultdict(count().__next__)
                self._held_sums = self._held_bytes = 0
            self._is_whole = False  # and so it stays after an interruption
            slots = self._meet(words)
            is_word = ~self._is_label[slots]
            is_repeated = self._times_met[slots] > 1

            once = np.flatnonzero(is_word & ~is_repeated)
            self._add_rows(totals, [words[at] for at in once.tolist()], slots[once], owners[once])
            again = np.flatnonzero(is_word & is_repeated)
            unsummed = again[self._places[slots[again]] < 0]
            due, firsts = np.unique(slots[unsummed], return_index=True)
            self._keep_sums([words[at] for at in unsummed[firsts].tolist()], due)
            places = self._places[slots[again]]
            np.add.at(totals.counts, owners[again], self._counts[places])
            totals.add(lambda some: self._sums.take(some, axis=0), places, owners[again])
            self._is_whole = True
            return self._hashes[slots[is_word]], owners[is_word]

    def _is_full(self) -> bool:
        weights = self._held_sums * self._model.dim
        return len(self._slots) > _CACHED_WORDS or self._held_bytes > _CACHED_BYTES or weights > _CACHED_WEIGHTS

    def _meet(self, words: list[bytes]) -> Integers:
        """Each word's slot. One that is new gets the next."""
        known = len(self._slots)
        slots = np.fromiter(map(self._slots.__getitem__, words), np.int64, len(words))
        new = Words.bracketed(list(islice(reversed(self._slots), len(self._slots) - known))[::-1])
        part = slice(known, len(self._slots))
        self._hashes[part], self._numbers[part], self._is_label[part] = _look_up(self._model, new)
        self._times_met[part], self._places[part] = 0, -1
        self._held_bytes += len(new.data)
        np.add.at(self._times_met, slots, 1)
        return slots

    def _keep_sums(self, words: list[bytes], slots: Integers) -> None:
        part = slice(self._held_sums, self._held_sums + len(slots))
        self._sums[part] = self._counts[part] = 0
        self._add_rows(_Sums(self._model, self._sums[part], self._counts[part]), words, slots, np.arange(len(slots)))
        self._places[slots], self._held_sums = np.arange(part.start, part.stop), part.stop

    def _add_rows(self, sums: _Sums, words: list[bytes], slots: Integers, owners: Integers) -> None:
        sums.add_words(self._numbers[slots], owners)
        has_ngrams = slots != self._slots.get(_END, -1)
        words, owners = list(compress(words, has_ngrams.tolist())), owners[has_ngrams]
        for hashes, numbers in Words.bracketed(words).char_ngrams(self._model.char_ngrams) if words else ():
            sums.add_ngrams(hashes, owners.take(numbers))


class Features:
    """A model's input layer."""

    def __init__(self, model: ModelFile) -> None:
        self._model, self._round_bytes = model, min(_ROUND_BYTES, _CACHED_WEIGHTS // model.dim)
        self._cache = _WordCache(model, self._round_bytes) if model.char_ngrams else None

    def means(self, texts: Sequence[str]) -> tuple[Integers, NDArray[np.bool_]]:
        """Each text's vector at the scale of the input matrix, and whether it has any row."""
        model, before = self._model, np.empty((2, 0), np.int64)
        totals = _Sums(model, np.zeros((len(texts), model.dim), np.int64), np.zeros(len(texts), np.int64))
        parts = ((owner, part) for owner, text in enumerate(texts) for part in _parts(text, self._round_bytes))
        for round_ in batches(parts, self._round_bytes, lambda part: len(part[1])):
            hashes, owners = self._cache.add_to(totals, round_) if self._cache else self._add_words(totals, round_)
            if model.word_ngrams > 1:
                words = np.concatenate([before, [hashes.view(np.int32), owners]], axis=1)
                self._add_word_ngrams(totals, words[0].view(np.uint64), words[1], before.shape[1])
                before = words[:, 1 - model.word_ngrams :]
        return totals.sums // totals.counts.clip(min=1)[:, None], totals.counts > 0

    def _add_words(self, totals: _Sums, parts: list[tuple[int, bytes]]) -> tuple[Hashes, Integers]:
        words = Words.split(b" ".join(part for _, part in parts))
        ends = np.searchsorted(words.starts, np.cumsum([len(part) + 1 for _, part in parts]))
        owners = np.repeat([owner for owner, _ in parts], np.diff(ends, prepend=0))
        hashes, numbers, is_label = _look_up(self._model, words)
        totals.add_words(numbers, owners)
        return hashes[~is_label], owners[~is_label]

    def _add_word_ngrams(self, totals: _Sums, hashes: NDArray[np.uint64], owners: Integers, done: int) -> None:
        """Those that end among the first `done` words were added in the round before."""
        runs = hashes
        for more in range(1, min(self._model.word_ngrams, len(hashes))):
            runs = runs[:-1] * np.uint64(_WORD_FACTOR) + hashes[more:]
            is_due = owners[:-more] == owners[more:]
            is_due[: max(done - more, 0)] = False
            totals.add_ngrams(runs[is_due], owners[more:][is_due])


def _look_up(model: ModelFile, words: Words) -> tuple[Hashes, Integers, NDArray[np.bool_]]:
    """Their hashes, their places in the vocabulary, and which the library passes over as labels, known or not."""
    numbers = model.vocabulary.numbers(words, hashes := words.hashes())
    is_label = numbers >= model.vocabulary.words
    if places := [found.start() for found in _LABELS.finditer(words.data)]:
        is_label |= (numbers < 0) & np.isin(words.starts, places)
    return hashes, numbers, is_label


def _parts(text: str, size: int) -> Iterator[bytes]:
    """The text as one line, cut between words. The library stops at a `</s>`, which is its word for a line's end."""
    data = text.encode(errors="surrogatepass").replace(b"\0", b" ")
    start, stop = 0, end.start() if (end := _END_AS_A_WORD.search(data)) else len(data)
    while space := _SPACE.search(data, start + size, stop):
        yield data[start : space.start()]
        start = space.start()
    yield b"%b %b" % (data[start:stop], _END)
