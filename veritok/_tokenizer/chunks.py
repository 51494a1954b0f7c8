"""Chunks of text, with which an audit has `tokenizers` split and encode each distinct one only once.

A build uses none of this, so that a fault on one side makes the two differ. It encodes whole documents, and counts
words with the cuts of `trainers/words.py`.

Text is cut in two kinds of place: where a run of ASCII letters or digits ends before another ASCII character, and
before a space that follows no blank. There, whether a preset's pattern ends a word depends on those two characters
alone. The library is asked about each such pair, and a pair that it keeps together is never cut.
"""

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
_BATCH_CHARS, _CHARS_A_CALL = 2**21, 2**14
_CHARS_A_TEXT = 2**9
"""The trainer takes words in fastest from texts of about this length."""
_MAX_KNOWN, _MAX_KNOWN_CHARS = 2**20, 24
"""What an encoder remembers from batch to batch. So many English words take about 140 MB."""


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


class ChunkEncoder:
    """Gives what `encode_plainly` gives for whole texts. Threads may share one."""

    def __init__(self, engine: TokenizersEngine, threads: int) -> None:
        self._engine, self._threads = engine, threads
        # Added tokens are matched before words are split. Decomposed, they also cover text that NFC turns into them.
        added = (unicodedata.normalize("NFD", token["content"]) for token in engine.document["added_tokens"])
        self._chunker = Chunker(engine.splitter, added)
        self._known: dict[str, bytes] = {}

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """The ids and offsets of a batch."""
        chunks, firsts = self._chunker.cut(texts)
        distinct = chunks.dictionary_encode()
        rows = pa.array(self._ids_of(distinct.dictionary.to_pylist()), pa.large_binary()).take(distinct.indices)
        _, places, ids = rows.buffers()
        offsets = np.frombuffer(places, np.int64)[firsts] // _ID_BYTES
        return np.frombuffer(ids, np.uint32, offsets[-1]), offsets

    def _ids_of(self, chunks: list[str]) -> list[bytes]:
        if len(self._known) > _MAX_KNOWN:
            self._known = {}
        known = self._known
        new = list(filterfalse(known.__contains__, chunks))
        encoded = map_ahead(self._engine.encode_plainly, batches(new, _CHARS_A_CALL, len), self._threads)
        found = {chunk: array("I", ids).tobytes() for chunk, ids in zip(new, chain.from_iterable(encoded), strict=True)}
        known.update({chunk: ids for chunk, ids in found.items() if len(chunk) <= _MAX_KNOWN_CHARS})
        return [found[chunk] if chunk in found else known[chunk] for chunk in chunks]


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

    # The rare chunks are split while the trainer is still taking in the frequent ones.
    with ThreadPoolExecutor(1) as pool:
        for texts in pool.map(split, batches(_most_common(chunker, lines, threads), 2**10, lambda _: 1)):
            yield from chain.from_iterable(starmap(repeat, texts))


def _most_common(chunker: Chunker, lines: Iterable[str], threads: int) -> Iterator[tuple[str, int]]:
    tallies = map_ahead(lambda some: chunker.cut(some)[0].value_counts(), batches(lines, _BATCH_CHARS, len), threads)
    chunks, counts = pa.concat_arrays(list(tallies)).flatten()
    distinct = chunks.dictionary_encode()
    sums = np.bincount(distinct.indices, counts).astype(np.int64)
    order = np.argsort(-sums)
    return zip(distinct.dictionary.take(order).to_pylist(), sums[order].tolist(), strict=True)


def _overlapping(data: bytes, kind: str) -> NDArray[np.unsignedinteger]:
    """The number that starts at each byte."""
    return np.ndarray(len(data) - np.dtype(kind).itemsize + 1, kind, data, strides=1)
