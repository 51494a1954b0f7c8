"""Counting the words of a sample without running a regex over all of it.

Text repeats itself. It is cut into chunks at places where every preset ends a word, the chunks are counted in bulk,
and the real pre-tokenizer sees each distinct chunk once. A user's own patterns could join across any such cut.
"""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._tokenizer.pretokenizers import BYTE_LEVEL_SPACE
from veritok._util.batches import batches

if TYPE_CHECKING:
    from tokenizers.pre_tokenizers import PreTokenizer

_BATCH_CHARS = 2**20  # larger batches fall out of the processor's cache
_ONE_WORD = "^ ?[A-Za-z]+$"  # no preset splits such a chunk, so it need not go to the pre-tokenizer


def count_words(lines: Iterable[str], splitter: "PreTokenizer", threads: int = 1) -> dict[str, int]:
    """How often a byte-level preset gives each word, over lines that each end in their only newline."""
    chunks, counts = _count_chunks(lines, threads)
    pa.default_memory_pool().release_unused()
    whole = pc.match_substring_regex(chunks, _ONE_WORD)
    spelled = pc.replace_substring(chunks.filter(whole), " ", BYTE_LEVEL_SPACE)
    words: dict[str, int] = dict(zip(spelled.to_pylist(), counts.filter(whole).to_pylist(), strict=True))
    others = pc.invert(whole)
    for chunk, count in zip(chunks.filter(others).to_pylist(), counts.filter(others).to_pylist(), strict=True):
        for word, _ in splitter.pre_tokenize_str(chunk):
            words[word] = words.get(word, 0) + count
    return words


def _count_chunks(lines: Iterable[str], threads: int) -> tuple[pa.Array, pa.Array]:
    """The distinct chunks, and how often each occurs. Arrow and NumPy count on several threads at once."""
    tallies: list[Future[pa.StructArray]] = []
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches(lines, _BATCH_CHARS, len):
            tallies.append(pool.submit(_tally, batch))
            if len(tallies) > 2 * threads:  # or all the text would queue up
                tallies[-2 * threads].result()
    chunks, counts = pa.concat_arrays([tally.result() for tally in tallies]).flatten()
    del tallies
    distinct = chunks.dictionary_encode()
    return distinct.dictionary, pa.array(np.bincount(distinct.indices, counts).astype(np.int64))


def _tally(lines: list[str]) -> pa.StructArray:
    text = b"".join(map(str.encode, lines))
    offsets = np.concatenate([[0], np.flatnonzero(_cuts(np.frombuffer(text, np.uint8))) + 1, [len(text)]])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers).value_counts()


def _cuts(text: npt.NDArray[np.uint8]) -> npt.NDArray[np.bool_]:
    """For each byte but the last, whether a word is sure to end after it, whatever the text around."""
    # Bytes wrap around below zero, so one comparison tests both ends of a range.
    letter, digit = (text | 0x20) - ord("a") < 26, text - ord("0") < 10
    maybe_blank = text <= ord(" ")
    # Whitespace beyond ASCII is two bytes that start with C2, or three that start with E1, E2 or E3. Mark the last.
    maybe_blank[1:] |= text[:-1] == 0xC2
    maybe_blank[2:] |= text[:-2] - 0xE1 < 3
    after_line = text[:-1] == ord("\n")
    before_space = ~maybe_blank[:-1] & (text[1:] == ord(" "))
    after_run = (letter[:-1] & ~letter[1:] | digit[:-1] & ~digit[1:]) & (text[1:] < 0x80)
    cuts: npt.NDArray[np.bool_] = after_line | before_space | after_run
    return cuts
