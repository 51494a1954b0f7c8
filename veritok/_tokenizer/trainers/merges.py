"""BPE's merges from word counts, which `tokenizers`' trainer doesn't take. The result is exactly that trainer's.

The rule: merge the most frequent pair of neighbours, overlaps counted; of equals, the one with the lower ids; in each
word, from the left.

A *place* is a position in the text of the distinct words. No two merges make the same token: text that ends up as one
token was merged just as it would have been alone. So all the places of a pair come to be at once, when the younger of
its tokens is made, and from then on its count can only fall. Its places are listed once, and the count with which it
was queued is an upper bound.
"""

import heapq
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok._tokenizer.pretokenizers import byte_level_alphabet
from veritok._tokenizer.trainers.words import Counted

Array = npt.NDArray[np.uint32]
_Waiting = Iterator[tuple[int, int, int, int, Array]]
"""Pairs that are not queued yet, best first, each as the fields of a `_Pair` without `rest`."""

_GROUPS = 64
"""Sorting takes 40 bytes a place, so the pairs of many places are made in so many parts."""
_MANY_PLACES = 2**18
_NO_PAIR = 0
"""The pair at a place where none starts. Its count is written like any other, and never read."""


class _Pair(NamedTuple):
    """The best sorts first."""

    minus_count: int
    left: int
    right: int
    number: int
    """Its index among all pairs, by which its present count is found."""
    places: Array
    """Where its left token stood when the pair came to be."""
    rest: _Waiting
    """The lesser pairs that came to be with it. Most are never needed, so each is queued by the one before."""


def learn_merges(words: Counted, vocab: dict[str, int], size: int, min_frequency: int) -> list[list[str]]:
    """Grow `vocab` to at most `size` tokens, and return the merges.

    `vocab` holds the byte-level alphabet and the reserved tokens, in order of id.
    """
    pa.default_memory_pool().release_unused()  # what counting has freed, as the most memory is needed next
    text = _Text(words, vocab, size, min_frequency)
    tokens = list(vocab)
    merges = []
    while True:
        batch: list[tuple[_Pair, int]] = []
        for pair in text.next_pairs():
            if len(vocab) >= size:
                break
            left, right = tokens[pair.left], tokens[pair.right]
            merges.append([left, right])
            is_reserved = left + right in vocab
            batch.append((pair, vocab.setdefault(left + right, len(vocab))))
            if is_reserved:  # its id is low, so a pair that it makes may win the next tie
                break
            tokens.append(left + right)
        if not batch:
            return merges
        text.merge(batch)


class _Text:
    """The distinct words as one linked list of tokens, with a gap around each word.

    A token's id is at its first and its last place in `_token`, so its neighbours are found from the tokens' lengths.
    `_pair` is the number of the pair that starts at a place, and `_count` goes by that number. `_weight` says which of
    the `_weights` is the count of a place's word. Text without spaces has few words that repeat, and nearly a place for
    each of its bytes, so each array has the smallest type that fits.

    The limit on `sample_bytes` keeps counts within 32 bits. With 32-bit places, `take` and `put` beat indexing.
    """

    def __init__(self, words: Counted, vocab: Mapping[str, int], most_ids: int, min_frequency: int) -> None:
        self._min_frequency = min_frequency
        self._gap = max(most_ids, len(vocab))
        self._length = np.ones(self._gap + 1, np.uint32)
        ids = np.array([vocab[letter] for letter in byte_level_alphabet()], np.min_scalar_type(self._gap))
        self._token = np.insert(ids[words.text], words.offsets, self._gap)
        self._weights, kinds = np.unique(np.append(0, words.counts).astype(np.uint32), return_inverse=True)
        kinds = kinds.astype(np.min_scalar_type(len(self._weights)))
        self._weight = np.repeat(kinds, np.append(1, np.diff(words.offsets) + 1))
        self._pair = np.full(len(self._token), _NO_PAIR, np.uint32)
        # A place starts with one pair, and makes at most two when it is merged away.
        self._count = np.zeros(3 * len(self._token), np.uint32)
        self._pairs_made = 1
        self._queue: list[_Pair] = []
        for places in _groups(self._token[:-1], self._token[1:]):
            self._add_pairs(places.astype(np.uint32))

    def next_pairs(self) -> Iterator[_Pair]:
        """The next pairs to merge, in order, for as long as merging those before can't change the choice.

        Merging `a b` takes only from pairs `x a` and `b y`, and each pair that it makes ranks below the one that it
        took from. So the order holds until such a pair comes up. `a a` is one itself.
        """
        lefts, rights, room = set(), set(), max(len(self._token) // _GROUPS, _MANY_PLACES)
        while room > 0 and self._queue and -self._queue[0].minus_count >= self._min_frequency:
            pair = self._queue[0]
            count = int(self._count[pair.number])
            is_current = count == -pair.minus_count
            if is_current and (pair.left in rights or pair.right in lefts):
                return
            heapq.heappop(self._queue)
            self._enqueue(pair.rest)
            if not is_current:
                heapq.heappush(self._queue, _Pair(-count, pair.left, pair.right, pair.number, pair.places, iter(())))
                continue
            yield pair
            if pair.left == pair.right:
                return
            room -= len(pair.places)
            lefts.add(pair.left)
            rights.add(pair.right)

    def merge(self, batch: list[tuple[_Pair, int]]) -> None:
        """Turn each pair into the token with the id beside it."""
        found = [self._places_of(pair) for pair, _ in batch]
        made = [id_ for _, id_ in batch]
        first = np.concatenate(found)
        second, weight = self._after(first), self._weights.take(self._weight.take(first))
        for places in (self._before(first), first, second):
            np.subtract.at(self._count, self._pair.take(places), weight)
            self._pair.put(places, _NO_PAIR)
        for pair, id_ in batch:
            self._length[id_] = self._length[pair.left] + self._length[pair.right]
        ids, last = (
            np.repeat(np.array(made, self._token.dtype), [len(places) for places in found]),
            self._after(second) - 1,
        )
        self._token.put(first, ids)
        self._token.put(last, ids)
        before = self._before(first)
        is_in_first = np.isin(self._token.take(before), made)  # two new tokens side by side are one pair, not two
        places = np.concatenate([first, before[~is_in_first]])
        if len(places) < _MANY_PLACES:
            self._add_pairs(places)
            return
        del found, first, second, weight, ids, last, before
        for some in _groups(self._token.take(places), self._token.take(self._after(places))):
            self._add_pairs(places[some])

    def _after(self, places: Array) -> Array:
        return places + self._length.take(self._token.take(places))

    def _before(self, places: Array) -> Array:
        return places - self._length.take(self._token.take(places - 1))

    def _places_of(self, pair: _Pair) -> Array:
        places: Array = pair.places[self._pair.take(pair.places) == pair.number]
        if pair.left != pair.right:
            return places
        # In a run such as `a a a a a`, every other place is merged.
        places.sort()
        index = np.arange(len(places))
        run_start = np.maximum.accumulate(np.where(self._before(places) == np.roll(places, 1), 0, index))
        return places.compress((index - run_start) % 2 == 0)

    def _add_pairs(self, places: Array) -> None:
        """Number, count and queue the pairs that start at these places. None of them has been seen before."""
        left, right = self._token.take(places), self._token.take(self._after(places))
        inside = (left != self._gap) & (right != self._gap)
        if not inside.any():
            return
        places, keys = places[inside], left[inside].astype(np.uint64) << 32 | right[inside]
        order = np.argsort(keys)
        places, keys = places[order], keys[order]
        bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        weights = self._weights.take(self._weight.take(places))
        keys, counts = keys[bounds[:-1]], np.add.reduceat(weights, bounds[:-1], dtype=np.uint32)
        # A count can only fall, so a pair that is too rare now is never merged. Without spaces, that is most of them.
        sizes, frequent = np.diff(bounds), counts >= self._min_frequency
        places, keys, counts = places[np.repeat(frequent, sizes)], keys[frequent], counts[frequent]
        starts = np.concatenate([[0], np.cumsum(sizes[frequent])]).astype(np.uint32)
        base = self._pairs_made
        self._pairs_made += len(keys)
        self._count[base : self._pairs_made] = counts
        self._pair[places] = np.repeat(np.arange(base, self._pairs_made, dtype=np.uint32), np.diff(starts))
        self._enqueue(_best_first(keys, counts, base, places, starts))

    def _enqueue(self, pairs: _Waiting) -> None:
        if fields := next(pairs, None):
            heapq.heappush(self._queue, _Pair(*fields, pairs))


def _groups(left: Array, right: Array) -> Iterator[npt.NDArray[np.intp]]:
    """The indexes of these pairs, in parts that have no pair in common."""
    group = (left.astype(np.uint8) * 31 + right.astype(np.uint8)) % _GROUPS
    return (np.flatnonzero(group == number) for number in range(_GROUPS))


def _best_first(keys: npt.NDArray[np.uint64], counts: Array, base: int, places: Array, bounds: Array) -> _Waiting:
    """Pair `base + n` has the ids in `keys[n]`, and the nth run of `places`. The keys are sorted, which breaks ties."""
    for index in map(int, np.argsort(~counts, kind="stable").astype(np.uint32)):
        left, right = divmod(keys.item(index), 2**32)
        yield -counts.item(index), left, right, base + index, places[bounds.item(index) : bounds.item(index + 1)]
