"""Counting the words of a sample without running a regex over all of it.

Text repeats itself. It is cut into chunks at places where every preset ends a word, and the chunks are counted in bulk.
The real pre-tokenizer then sees each distinct shape of chunk once. A user's own patterns could join across any such
cut, or tell apart two chunks of one shape.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._util.batches import batches
from veritok._util.threads import map_ahead

if TYPE_CHECKING:
    from tokenizers.pre_tokenizers import PreTokenizer

Bytes = npt.NDArray[np.uint8]
Numbers = npt.NDArray[np.int64]

_BATCH_CHARS = 2**20  # larger batches fall out of the processor's cache


class Counted(NamedTuple):
    """Distinct strings in UTF-8: the nth is `text[offsets[n]:offsets[n + 1]]`, and occurs `counts[n]` times."""

    text: Bytes
    offsets: Numbers
    counts: Numbers


def count_words(texts: Iterable[str], splitter: "PreTokenizer", threads: int = 1) -> Counted:
    """How often a byte-level preset gives each word, over the lines of the texts, each with a newline."""
    chunks = _summed(*pa.concat_arrays(list(map_ahead(_tally, batches(texts, _BATCH_CHARS, len), threads))).flatten())
    shapes = _strings(_shapes(chunks.text), chunks.offsets).dictionary_encode()
    # A byte-level word has a character for each byte.
    split = ([len(word) for word, _ in splitter.pre_tokenize_str(shape)] for shape in shapes.dictionary.to_pylist())
    lengths = pa.array(split, pa.large_list(pa.int64())).take(shapes.indices)
    words = _strings(chunks.text, np.concatenate([[0], np.cumsum(lengths.flatten())]))
    return _summed(words, np.repeat(chunks.counts, pc.list_value_length(lengths)))


def _tally(texts: list[str]) -> pa.StructArray:
    """Arrow and NumPy count on several threads at once."""
    text = np.frombuffer(b"\n".join([*map(str.encode, texts), b""]), np.uint8)
    return _strings(text, np.concatenate([[0], np.flatnonzero(_cuts(text)) + 1, [len(text)]])).value_counts()


def _summed(strings: pa.Array, counts: npt.ArrayLike) -> Counted:
    distinct = strings.dictionary_encode()
    _, offsets, text = distinct.dictionary.buffers()
    sums = np.bincount(distinct.indices, counts).astype(np.int64)
    offsets = np.frombuffer(offsets, np.int64, len(sums) + 1)
    return Counted(np.frombuffer(text, np.uint8, offsets[-1]), offsets, sums)


def _strings(text: Bytes, offsets: Numbers) -> pa.Array:
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])


def _shapes(text: Bytes) -> Bytes:
    """No preset tells two ASCII digits apart, or two ASCII letters outside a contraction such as `'ll`."""
    letter, digit = _letters_and_digits(text)
    for distance in 1, 2:
        letter[distance:] &= text[:-distance] != ord("'")
    return np.where(letter, ord("a"), np.where(digit, ord("0"), text))


def _letters_and_digits(text: Bytes) -> tuple[npt.NDArray[np.bool_], npt.NDArray[np.bool_]]:
    """Bytes wrap around below zero, so one comparison tests both ends of a range."""
    return (text | 0x20) - ord("a") < 26, text - ord("0") < 10


def _cuts(text: Bytes) -> npt.NDArray[np.bool_]:
    """For each byte but the last, whether a word is sure to end after it, whatever the text around."""
    letter, digit = _letters_and_digits(text)
    maybe_blank = text <= ord(" ")
    # Whitespace beyond ASCII is two bytes that start with C2, or three that start with E1, E2 or E3. Mark the last.
    maybe_blank[1:] |= text[:-1] == 0xC2
    maybe_blank[2:] |= text[:-2] - 0xE1 < 3
    after_line = text[:-1] == ord("\n")
    before_space = ~maybe_blank[:-1] & (text[1:] == ord(" "))
    after_run = (letter[:-1] & ~letter[1:] | digit[:-1] & ~digit[1:]) & (text[1:] < 0x80)
    cuts: npt.NDArray[np.bool_] = after_line | before_space | after_run
    return cuts
