"""Counting the words of a sample without running a regex over all of it.

Text repeats itself. It is cut into chunks at places where every preset ends a word, the chunks are counted in bulk,
and the real pre-tokenizer sees each distinct chunk once. A user's own patterns could join across any such cut.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok.storage import without_pandas
from veritok.tasks.tokenizer.pretokenizers import BYTE_LEVEL_SPACE
from veritok.tasks.tokenizer.trainers.base import batches

if TYPE_CHECKING:
    from tokenizers.pre_tokenizers import PreTokenizer

_BATCH_CHARS = 2**20  # larger batches fall out of the processor's cache
_SLICE = 2**14  # how many chunks are Python objects at a time
_ONE_WORD = re.compile(" ?[A-Za-z]+")  # in every preset


def count_words(lines: Iterable[str], splitter: "PreTokenizer") -> dict[str, int]:
    """How often a byte-level preset gives each word, over lines that each end in their only newline."""
    words: dict[str, int] = {}
    for chunk, count in _distinct_chunks(lines):
        if _ONE_WORD.fullmatch(chunk):
            pieces = [chunk.replace(" ", BYTE_LEVEL_SPACE)]
        else:
            pieces = [word for word, _ in splitter.pre_tokenize_str(chunk)]
        for word in pieces:
            words[word] = words.get(word, 0) + count
    return words


def _distinct_chunks(lines: Iterable[str]) -> Iterator[tuple[str, int]]:
    without_pandas.apply()
    chunks, counts = pa.concat_arrays([_tally(batch) for batch in batches(lines, _BATCH_CHARS)]).flatten()
    chunks = chunks.dictionary_encode()
    totals = np.bincount(chunks.indices.to_numpy(), counts.to_numpy()).astype(np.int64)
    for at in range(0, len(totals), _SLICE):
        yield from zip(chunks.dictionary[at : at + _SLICE].to_pylist(), totals[at : at + _SLICE].tolist(), strict=True)


def _tally(lines: list[str]) -> pa.StructArray:
    text = b"".join(map(str.encode, lines))
    offsets = np.concatenate([[0], np.flatnonzero(_cuts(np.frombuffer(text, np.uint8))) + 1, [len(text)]])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers).value_counts()


def _cuts(text: npt.NDArray[np.uint8]) -> npt.NDArray[np.bool_]:
    """For each byte but the last, whether a word is sure to end after it, whatever the text around."""
    letter, digit = (text | 0x20) - ord("a") < 26, text - ord("0") < 10
    maybe_blank = text <= ord(" ")
    # Whitespace beyond ASCII starts with C2, E1, E2 or E3.
    maybe_blank[1:] |= text[:-1] == 0xC2
    maybe_blank[2:] |= text[:-2] - 0xE1 < 3
    after_line = text[:-1] == ord("\n")
    before_space = ~maybe_blank[:-1] & (text[1:] == ord(" "))
    after_run = (letter[:-1] & ~letter[1:] | digit[:-1] & ~digit[1:]) & (text[1:] < 0x80)
    cuts: npt.NDArray[np.bool_] = after_line | before_space | after_run
    return cuts
