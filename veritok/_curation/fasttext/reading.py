"""A `.bin` or `.ftz` file, checked and then read where it lies. What is wrong with one is a `ValueError`."""

import re
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veritok._curation.fasttext.words import Bytes, Hashes, Integers, Words

MAX_DIM = 2**12
MAX_WEIGHT = 2**12
MAX_NGRAM = 32
MAX_ENTRIES = 30_000_000
"""Of words and labels. It is the library's own limit."""
MAX_LABELS = 2**20
MAX_OUTPUT_WEIGHTS = 2**26
MAX_PRUNED_BUCKETS = 2**27
BITS = 26
"""A matrix is scaled by the power of two that just keeps its weights below `2**BITS`."""
UNBUILT = 10**15
"""The count of a node that the library's tree of labels doesn't have yet."""


_MAGIC = struct.pack("<i", 793712314)
_LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}
_SUPERVISED = 3
_CENTROIDS = 256
_MAX_WORD_BYTES = 2**24
_MAX_IN_A_SLOT = 64
_STIR = 2654435761
_AT_ONCE = 2**16
_AFTER_A_WORD = 10  # a null, a count and a type


class _Cursor:
    def __init__(self, data: Bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> NDArray[np.uint8]:
        _require(size >= 0, "a size in it is negative")
        _require(self.at + size <= len(self.data), "it ends too soon")
        self.at += size
        return np.frombuffer(self.data, np.uint8, size, self.at - size)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")).tobytes())

    def flag(self) -> bool:
        [value] = self.unpack("B")
        _require(value <= 1, "a flag in it is neither 0 nor 1")
        return bool(value)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(f"the model is cut short or damaged ({complaint}): download it again")


def _limit(value: int, most: int, what: str) -> None:
    _require(value >= 0, f"its {what} is negative")
    if value > most:
        raise ValueError(f"its {what} is {value:,}, which is over the limit of {most:,}")


class Vocabulary:
    """The words and labels. They stay in the file, as a `dict` of millions would cost each worker half a gigabyte.

    A word's hash picks a slot, and `_order` has the words of one slot after another.
    """

    def __init__(self, cursor: _Cursor, words: int, labels: int) -> None:
        self.words, size = words, words + labels
        _require(size * (_AFTER_A_WORD + 1) <= len(cursor.data), "it ends too soon")
        self._entries = Words(cursor.data, np.empty(size, np.int64), np.empty(size, np.int32))
        self._bits, slots = size.bit_length(), np.empty(size, np.int32)
        for first in range(0, size, _AT_ONCE):
            some, part = _entries(cursor, min(_AT_ONCE, size - first)), slice(first, first + _AT_ONCE)
            types = np.frombuffer(cursor.data, np.uint8)[some.starts + some.lengths + _AFTER_A_WORD - 1]
            _require((types == (np.arange(len(types)) + first >= words)).all(), "its words and labels are mixed up")
            self._entries.starts[part], self._entries.lengths[part] = some.starts, some.lengths
            slots[part] = self._slots(some.hashes())
        self._order = np.argsort(slots, kind="stable").astype(np.int32)
        self._firsts = np.zeros(2**self._bits + 1, np.int32)
        np.add.at(self._firsts[1:], slots, np.int32(1))
        _require(self._firsts.max() <= _MAX_IN_A_SLOT, "many of its words are the same, or have the same hash")
        np.cumsum(self._firsts, out=self._firsts)
        self.labels = [self._entries.word(number).decode(errors="backslashreplace") for number in range(words, size)]
        ends = (self._entries.starts[words:] + self._entries.lengths[words:]).tolist()
        self.label_counts = [struct.unpack_from("<xq", cursor.data, end)[0] for end in ends]
        _require(all(0 <= count < UNBUILT for count in self.label_counts), "a label's count is out of range")

    def numbers(self, words: Words, hashes: Hashes) -> Integers:
        """Each word's place in the vocabulary, or -1. Frequent words come first there, and so in their slots."""
        slots, numbers = self._slots(hashes), np.full(len(hashes), -1, np.int64)
        left, places, stops = np.arange(len(hashes)), self._firsts.take(slots), self._firsts.take(slots + 1)
        while len(more := np.flatnonzero(places < stops)):
            left, places, stops = left.take(more), places.take(more), stops.take(more)
            is_found = words.equal(left, self._entries, tried := self._order.take(places))
            numbers[left] = np.where(is_found, tried, -1)
            places = np.where(is_found, stops, places + 1)
        return numbers

    def _slots(self, hashes: Hashes) -> Integers:
        return (hashes * np.uint32(_STIR) >> np.uint32(32 - self._bits)).astype(np.int64)


def _entries(cursor: _Cursor, count: int) -> Words:
    find, at, bounds = cursor.data.find, cursor.at, [cursor.at]
    for _ in range(count):
        if (end := find(b"\0", at, at + _MAX_WORD_BYTES)) <= at:
            _require(False, "a word in it is empty or has no end")
        bounds.append(at := end + _AFTER_A_WORD)
    cursor.take(at - cursor.at)
    return Words(cursor.data, np.array(bounds[:-1]), np.diff(bounds) - _AFTER_A_WORD)


class Dense:
    """A matrix of floats. `rows` gives them times `2**scale`, cut to integers."""

    def __init__(self, cursor: _Cursor, rows: int, dim: int) -> None:
        # They are held as bytes: a file doesn't align its floats, and NumPy would copy all of them to do so.
        flat, largest = cursor.take(rows * dim * 4), 0
        for start in range(0, len(flat), 4 * _AT_ONCE):
            largest = max(largest, int((flat[start : start + 4 * _AT_ONCE].view("<u4") & 0x7FFFFFFF).max()))
        exponent = (largest >> 23) - 126  # of the least power of two above every weight
        _require(exponent <= 128, "a weight in it is infinite or not a number")
        if 2**exponent > MAX_WEIGHT:
            raise ValueError(f"it has a weight of {MAX_WEIGHT:,} or more: it is damaged, or its training diverged")
        self._bytes, self.scale = flat.reshape(rows, 4 * dim), BITS - max(exponent, 0)

    def rows(self, numbers: Integers) -> Integers:
        floats = self._bytes.take(numbers, axis=0).view("<f4")
        floats *= np.float32(2**self.scale)
        (integers := floats.view(np.int32)).ravel()[:] = floats.ravel()  # in place, so they stay in the cache
        return integers


class Quantized:
    """A matrix whose rows are each pieced together from centroids, and may have a norm to be multiplied by."""

    def __init__(self, cursor: _Cursor, rows: int, dim: int) -> None:
        has_norms = cursor.flag()
        _require(cursor.unpack("qq") == (rows, dim), "a matrix doesn't have the size that its header gives")
        codes = cursor.take(*cursor.unpack("i"))
        self._centroids, self.scale = _centroids(cursor, dim)
        pieces = len(self._centroids) // _CENTROIDS
        _require(len(codes) == rows * pieces, "its codes don't fit its matrix")
        self._codes, self._firsts, self._dim = codes.reshape(rows, pieces), np.arange(pieces) * _CENTROIDS, dim
        self._norm_codes = cursor.take(rows) if has_norms else None
        if has_norms:
            self._norms, scale = _centroids(cursor, 1)
            self.scale += scale - BITS
            _limit(2 ** (BITS - self.scale), 2 * MAX_WEIGHT, "largest norm times its largest weight")

    def rows(self, numbers: Integers) -> Integers:
        pieces = self._centroids.take(self._codes.take(numbers, axis=0) + self._firsts, axis=0)
        rows = pieces.reshape(len(numbers), len(self._firsts) * pieces.shape[2])[:, : self._dim]
        if self._norm_codes is not None:
            rows *= self._norms.take(self._norm_codes.take(numbers), axis=0)
            rows >>= BITS
        return rows


def _centroids(cursor: _Cursor, dim: int) -> tuple[Integers, int]:
    """Those of each piece in turn, and their scale. The last piece may be narrower, and is padded."""
    whole, pieces, width, last = cursor.unpack("4i")
    fits = whole == dim == (pieces - 1) * width + last and pieces > 0 and 0 < last <= width
    _require(fits, "its centroids don't fit its matrix")
    floats, width = Dense(cursor, 1, dim * _CENTROIDS), min(width, dim)
    [values], cut = floats.rows(np.zeros(1, np.int64)), (dim - last) * _CENTROIDS
    padded = np.pad(values[cut:].reshape(-1, last), ((0, 0), (0, width - last)))
    return np.concatenate([values[:cut].reshape(-1, width), padded]).astype(np.int64), floats.scale


class ModelFile(NamedTuple):
    """All that a prediction needs."""

    dim: int
    loss: str
    word_ngrams: int
    char_ngrams: range
    """Their lengths."""
    buckets: int
    kept_buckets: Integers | None
    """In a pruned model, one more than each bucket's place among those that are left, or 0."""
    vocabulary: Vocabulary
    input: Dense | Quantized
    output: Dense | Quantized


def read_model(data: Bytes) -> ModelFile:
    """Every size is checked against the file before anything is made of that size."""
    if data[:4] != _MAGIC:
        raise ValueError(f"it is not a fastText model{_what_it_is(data[:200])}")
    cursor = _Cursor(data)
    version, dim, word_ngrams, loss, kind, buckets, shortest, longest = cursor.unpack("4x2i16x6i12x")
    if version not in (11, 12):
        raise ValueError(f"its format has version {version}, and veritok reads versions 11 and 12")
    if kind in (1, 2):
        raise ValueError("it holds word vectors, and has no labels: give a model from `fasttext supervised`")
    entries, words, labels, kept = cursor.unpack("3i8xq")
    longest = longest if version == 12 else 0
    _require(kind == _SUPERVISED and loss in _LOSSES, "its header names no known kind of model")
    _require(min(dim, labels) > 0 and min(words, buckets) >= 0 and entries == words + labels, "its sizes don't add up")
    _require(buckets or (word_ngrams <= 1 and not longest), "it has n-grams, and no bucket for them")
    _limit(dim, MAX_DIM, "dimension")
    _limit(entries, MAX_ENTRIES, "number of words")
    _limit(labels, min(MAX_LABELS, MAX_OUTPUT_WEIGHTS // dim), "number of labels")
    for length in word_ngrams, shortest, longest:
        _limit(length, MAX_NGRAM, "length of an n-gram")

    vocabulary = Vocabulary(cursor, words, labels)
    kept_buckets = _kept_buckets(cursor, kept, buckets) if kept != -1 else None
    is_quantized = cursor.flag()
    _require(is_quantized or kept == -1, "it is pruned, but not quantized")
    input_ = _matrix(cursor, is_quantized, words + (buckets if kept == -1 else kept), dim)
    output = _matrix(cursor, cursor.flag() and is_quantized, labels, dim)
    _require(cursor.at == len(data), "it goes on after its last matrix")
    char_ngrams = range(max(shortest, 1), longest + 1)
    return ModelFile(dim, _LOSSES[loss], word_ngrams, char_ngrams, buckets, kept_buckets, vocabulary, input_, output)


def _kept_buckets(cursor: _Cursor, count: int, buckets: int) -> Integers:
    _limit(buckets, MAX_PRUNED_BUCKETS, "number of buckets")
    pairs = cursor.take(8 * count).view("<i4").reshape(count, 2)
    _require(((pairs >= 0) & (pairs < (buckets, count))).all(), "the index of an n-gram is out of range")
    places = np.zeros(buckets, np.int32)
    places[pairs[:, 0]] = pairs[:, 1] + 1
    _require(np.count_nonzero(places) == count, "it lists an n-gram twice")
    return places


def _matrix(cursor: _Cursor, is_quantized: bool, rows: int, dim: int) -> Dense | Quantized:
    if is_quantized:
        return Quantized(cursor, rows, dim)
    _require(cursor.unpack("qq") == (rows, dim), "a matrix doesn't have the size that its header gives")
    return Dense(cursor, rows, dim)


def _what_it_is(start: bytes) -> str:
    for pattern, what in (
        (rb"\Z", "an empty file"),
        (rb"version https://git-lfs", "a Git LFS pointer: run `git lfs pull`, or download the file itself"),
        (rb"(\xef\xbb\xbf)?\s*<", "a web page: give the address of the file itself, not of a page about it"),
        (rb"\x1f\x8b|PK\x03\x04|BZh|\x28\xb5\x2f\xfd|\xfd7zXZ", "a compressed file: unpack it first"),
        (rb"[0-9]+ [0-9]+\r?\n", "a list of word vectors: give a classifier's .bin or .ftz"),
    ):
        if re.match(pattern, start):
            return f", but {what}"
    return ": give a .bin or .ftz that fastText saved"
