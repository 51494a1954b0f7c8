"""Chunks of text, with which an audit has `tokenizers` split and encode each distinct one only once.

A build uses none of this, so that a fault on one side makes the two differ. It encodes whole documents, and counts
words with the cuts of `trainers/words.py`.

Text is cut in two kinds of place: where a run of ASCII letters or digits ends before another ASCII character, and
before a space that follows no blank. There, whether a preset's pattern ends a word depends on those two characters
alone. The library is asked about each such pair, and a pair that it keeps together is never cut.
"""

import sys
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, filterfalse, groupby, pairwise, product, repeat, starmap
from operator import itemgetter
from string import ascii_letters, digits
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok._util.batches import batches
from veritok._util.threads import map_ahead

if TYPE_CHECKING:
    from tokenizers.pre_tokenizers import PreTokenizer

_ASCII = [chr(point) for point in range(0x80)]
_CANDIDATES = [
    *((a, b) for run in (ascii_letters, digits) for a, b in product(run, _ASCII) if b not in run),
    *((a, " ") for a in _ASCII if a > " "),
]
_CHAR_BYTES = _ID_BYTES = 4
_SHORT_CHARS = 16
_BATCH_CHARS, _CHARS_A_CALL = 2**21, 2**14
_MAX_TALLIED_BYTES = 2**27
"""Past this, the trainer gets the words so far, and counting starts again."""
_CHARS_A_TEXT = 2**9
"""The trainer takes words in fastest from texts of about this length."""
_MAX_KNOWN_BYTES = 2**27
"""What an encoder remembers from batch to batch: about a million English words."""


class Chunker:
    """Cuts text for a pre-tokenizer that is made of the presets' patterns, and never inside an `unbroken` string."""

    def __init__(self, splitter: "PreTokenizer", unbroken: Iterable[str] = ()) -> None:
        self._splitter, self._alone = splitter, cache(self.words)
        self._ends_before_space = cache(partial(self._are_parted, b=" "))
        inside = {pair for each in unbroken for pair in pairwise(each)}
        self._may_cut = np.zeros((256, 256), bool)
        """By the byte after a place, and then the byte before it."""
        for a, b in _CANDIDATES:
            self._may_cut[ord(b), ord(a)] = (a, b) not in inside and self._are_parted(a, b)
        self._may_cut[ord(" "), 0x80:] = self._are_parted("a", " ") and not any(a != " " == b for a, b in inside)

    def cut(self, texts: Iterable[str]) -> tuple[pa.LargeStringArray, NDArray[np.intp]]:
        """All the chunks, and offsets: text `i` is made of `chunks[offsets[i]:offsets[i + 1]]`."""
        parts = [bytes(_CHAR_BYTES), *map(str.encode, texts)]  # so that every character has a full tail
        data, bounds = b"".join(parts), np.cumsum(list(map(len, parts)))
        starts = np.zeros(len(data) + 1, bool)
        starts[1:-1] = self._may_cut.take(_overlapping(data, "<u2"))
        # Beyond ASCII, it takes a tail of several bytes to tell which character ends at a place.
        wide = np.flatnonzero(starts[1:] & (np.frombuffer(data, np.uint8) >= 0x80)) + 1
        tails, which = np.unique(_overlapping(data, "<u4")[wide - _CHAR_BYTES], return_inverse=True)
        lasts = (tail.to_bytes(_CHAR_BYTES, "little").decode(errors="ignore")[-1] for tail in tails.tolist())
        starts[wide] = np.fromiter(map(self._ends_before_space, lasts), bool)[which]
        starts[bounds] = True
        places = np.flatnonzero(starts)
        buffers = [None, pa.py_buffer(places), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_string(), len(places) - 1, buffers), places.searchsorted(bounds)

    def words(self, text: str) -> list[str]:
        return [word for word, _ in self._splitter.pre_tokenize_str(text)]

    def _are_parted(self, a: str, b: str) -> bool:
        return self.words(a + b) == self._alone(a) + self._alone(b)


def has_short_chunks(texts: Iterable[str]) -> bool:
    """Whether chunks save anything. Text without spaces has long ones, which hardly repeat."""
    return sum(text.count(" ") * _SHORT_CHARS - len(text) for text in texts) >= 0


class ChunkEncoder:
    """Gives what `encode_plainly` gives for whole texts. Threads may share one."""

    def __init__(self, engine: TokenizersEngine, threads: int) -> None:
        self._engine, self._threads = engine, threads
        # Added tokens are matched before words are split. Decomposed, they also cover text that NFC turns into them.
        added = (unicodedata.normalize("NFD", token["content"]) for token in engine.document["added_tokens"])
        self._chunker = Chunker(engine.splitter, added)
        self._known: dict[str, bytes] = {}
        self._known_bytes = 0

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]] | None:
        """The ids and offsets of a batch, or None if it is better encoded whole."""
        if not has_short_chunks(texts):
            return None
        chunks, firsts = self._chunker.cut(texts)
        distinct = chunks.dictionary_encode()
        rows = pa.array(self._ids_of(distinct.dictionary.to_pylist()), pa.large_binary()).take(distinct.indices)
        _, places, ids = rows.buffers()
        offsets = np.frombuffer(places, np.int64)[firsts] // _ID_BYTES
        return np.frombuffer(ids, np.uint32, offsets[-1]), offsets

    def _ids_of(self, chunks: list[str]) -> list[bytes]:
        if self._known_bytes > _MAX_KNOWN_BYTES:
            self._known, self._known_bytes = {}, 0
        known = self._known
        new = list(filterfalse(known.__contains__, chunks))
        encoded = map_ahead(self._engine.encode_plainly, batches(new, _CHARS_A_CALL, len), self._threads)
        rows = [array("I", ids).tobytes() for ids in chain.from_iterable(encoded)]
        known.update(zip(new, rows, strict=True))
        self._known_bytes += sum(map(sys.getsizeof, chain(new, rows)))
        return list(map(known.__getitem__, chunks))


def spelt_out(lines: Iterable[str], splitter: "PreTokenizer", threads: int) -> Iterator[str]:
    """Each word of the lines as often as it occurs, with a space after it: the library's trainer takes no counts.

    Words of one byte are left out. They hold no pair, and every byte is in the alphabet from the start.
    """
    chunker = Chunker(splitter)

    def split(some: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """Short texts, each with how often to repeat it."""
        texts: list[tuple[str, int]] = []
        for count, same in groupby(some, itemgetter(1)):
            words = [f"{word} " for chunk, _ in same for word in chunker.words(chunk) if len(word) > 1]
            for text in map("".join, batches(words, _CHARS_A_TEXT, len)):
                most = min(count, _CHARS_A_TEXT // len(text) + 1)
                texts += (text * most, count // most), (text * (count % most), 1)
        return texts

    tallies = map_ahead(lambda some: _summed(chunker.cut(some)[0], 1), batches(lines, _BATCH_CHARS, len), threads)
    for part in batches(tallies, _MAX_TALLIED_BYTES, lambda tally: tally[0].nbytes):
        chunks, counts = _summed(pa.concat_arrays(own for own, _ in part), np.concatenate([own for _, own in part]))
        order = np.argsort(-counts)
        most_common = zip(chunks.take(order).to_pylist(), counts[order].tolist(), strict=True)
        # The rare chunks are split while the trainer is still taking in the frequent ones.
        with ThreadPoolExecutor(1) as pool:
            for texts in pool.map(split, batches(most_common, 2**10, lambda _: 1)):
                yield from chain.from_iterable(starmap(repeat, texts))


def _summed(chunks: pa.Array, counts: NDArray[np.int64] | int) -> tuple[pa.Array, NDArray[np.int64]]:
    """Equal chunks as one, with the sum of their counts. A build groups with Arrow too, so its grouping is checked."""
    grouped = chunks.dictionary_encode()
    distinct, numbers = grouped.dictionary, grouped.indices.to_numpy()
    if not distinct.take(numbers).equals(chunks):
        distinct, numbers = chunks, np.arange(len(chunks))
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, numbers, counts)
    return distinct, sums


def _overlapping(data: bytes, kind: str) -> NDArray[np.unsignedinteger]:
    """The number that starts at each byte."""
    return np.ndarray(len(data) - np.dtype(kind).itemsize + 1, kind, data, strides=1)
