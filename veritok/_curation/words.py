"""Runs of words as 64-bit hashes, whatever their case and punctuation.

What a word is comes from the shipped `words.json`, never from the interpreter. In scripts without spaces each
character is a word. All arithmetic is on integers, so every machine gets the same result.

Where signs count, each is the start of the word after it, or else a word alone. A run then spans as many words as it
would without them, and two tables or two pages of sums are not alike for their bars and plus signs.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from veritok._curation import signs

Hashes = npt.NDArray[np.uint64]
Indices = npt.NDArray[np.int64]

RUN_WORDS = 13
"""So many words in a row show that two texts share a passage."""

_LETTER, _SEPARATOR, _IGNORED, _UNSPACED, _EXPANDS = range(5)
_CODE_POINTS = 0x110000
_RUN_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_SLICE_CHARS = 2**20
_BATCH_CHARS = 2**16  # small enough for the processor's cache


class _Table(NamedTuple):
    kinds: npt.NDArray[np.uint8]
    folded: npt.NDArray[np.uint32]
    expansions: dict[int, str]
    """Characters that fold to several, such as ß."""


def separators() -> list[list[int]]:
    """The first and last code point of each range of punctuation, symbols, spaces and controls."""
    return list(_data()["separator"])


def unspaced() -> list[list[int]]:
    """The same for the scripts without spaces, in which each character is a word."""
    return list(_data()["unspaced"])


def count_unspaced(text: str) -> int:
    """How many of a text's words are single characters of such a script."""
    return sum(map(len, _unspaced_runs().findall(text)))


def lower(text: str) -> str:
    """The text without capitals, as far as that keeps its length."""
    return _table().folded.take(np.frombuffer(text.encode("utf-32-le"), "<u4")).tobytes().decode("utf-32-le")


@cache
def _data() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("words.json").read_bytes()))


@cache
def _table() -> _Table:
    data = _data()
    table = _Table(np.zeros(_CODE_POINTS, np.uint8), np.arange(_CODE_POINTS, dtype=np.uint32), {})
    for name, kind in ("separator", _SEPARATOR), ("ignored", _IGNORED), ("unspaced", _UNSPACED):
        for first, last in data[name]:
            table.kinds[first : last + 1] = kind
    for char, folded in data["fold"].items():
        if len(folded) == 1:
            table.folded[ord(char)] = ord(folded)
        else:
            table.kinds[ord(char)] = _EXPANDS
            table.expansions[ord(char)] = folded
    return table


@cache
def _unspaced_runs() -> re.Pattern[str]:
    return re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in unspaced()) + "]+")


@cache
def _roles() -> signs.Roles:
    kinds = _table().kinds
    return signs.roles_by_code(kinds == _UNSPACED, (kinds == _LETTER) | (kinds == _EXPANDS), _data()["symbol"])


def mix(values: Hashes) -> Hashes:
    """Scramble each value, as the last step of SplitMix64 does."""
    values = values ^ values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


class Words(NamedTuple):
    """The words of several texts in a row. Those of text n are `hashes[offsets[n] : offsets[n + 1]]`."""

    hashes: Hashes
    offsets: Indices
    places: Indices
    """Where each word starts in its text."""

    def runs(self, length: int) -> tuple[Hashes, Indices]:
        """A hash for each run of `length` words within one text, and the number of each run's first word."""
        runs = run_hashes(self.hashes, length)
        ends = np.repeat(self.offsets[1:], np.diff(self.offsets))[: len(runs)]
        firsts = np.flatnonzero(np.arange(length, len(runs) + length) <= ends)
        return runs[firsts], firsts

    def text_of(self, words: Indices) -> Indices:
        return self.offsets.searchsorted(words, side="right") - 1


def words_of(texts: Sequence[str], *, with_signs: bool = False) -> Words:
    """Short texts are read together, as each pass over an array has a fixed cost."""
    hashes, places, start = [np.empty(0, np.uint64)], [np.empty(0, np.int64)], 0
    for piece in _pieces(texts):
        own_hashes, own_places = _words(piece, with_signs)
        hashes.append(own_hashes)
        places.append(own_places + start)
        start += len(piece)
    starts, joined = np.cumsum([0, *(len(text) + 1 for text in texts)]), np.concatenate(places)
    offsets = joined.searchsorted(starts)
    return Words(np.concatenate(hashes), offsets, joined - np.repeat(starts[:-1], np.diff(offsets)))


def word_hashes(text: str) -> Hashes:
    """The hash of each word of one text, in order."""
    return words_of([text]).hashes


def run_hashes(words: Hashes, length: int) -> Hashes:
    """A hash for each run of `length` consecutive words."""
    runs = np.zeros(max(len(words) - length + 1, 0), np.uint64)
    for offset in range(length):
        runs = lengthened(runs, words[offset : offset + len(runs)])
    return runs


def lengthened(runs: Hashes, words: Hashes) -> Hashes:
    """The hash of each run with one more word at its end."""
    return runs * _RUN_FACTOR + words


def _pieces(texts: Sequence[str]) -> Iterator[str]:
    """The texts, each with a NUL after it. The arrays take 50 bytes a character, so a long one is cut, at a space."""
    pending: list[str] = []
    size = 0
    for text in texts:
        start = 0
        while len(text) - start > _SLICE_CHARS:
            stop = text.find(" ", start + _SLICE_CHARS, start + 2 * _SLICE_CHARS)
            stop = stop if stop > 0 else start + 2 * _SLICE_CHARS
            yield "".join([*pending, text[start:stop]])
            pending, size, start = [], 0, stop
        pending += text[start:], "\0"
        if (size := size + max(len(text) - start, 0) + 1) >= _BATCH_CHARS:
            yield "".join(pending)
            pending, size = [], 0
    yield "".join(pending)


def _words(text: str, with_signs: bool) -> tuple[Hashes, Indices]:
    table = _table()
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.intp)
    kinds = table.kinds.take(codes)
    if len(expanding := np.flatnonzero(kinds == _EXPANDS)):
        own = codes[expanding].tolist()
        for code in set(own):
            text = text.replace(chr(code), table.expansions[code])
        hashes, places = _words(text, with_signs)
        repeated = np.repeat(expanding, [len(table.expansions[code]) - 1 for code in own])
        added = repeated + np.arange(1, len(repeated) + 1)  # where the longer text has characters that this one lacks
        return hashes, places - added.searchsorted(places, side="right")
    if with_signs:
        kinds[codes == ord(signs.AS_EMOJI)] = _IGNORED
    chars = np.flatnonzero((kinds != _SEPARATOR) & (kinds != _IGNORED))
    starts = np.flatnonzero(_start_words(kinds).take(chars))
    letters, places = table.folded.take(codes.take(chars)), chars.take(starts)
    if not with_signs:
        return mix(_sums(letters, starts, 0)), places

    found, spelt, has_word = signs.find(codes, _roles().take(codes))
    after, own = places.searchsorted(found), mix(spelt.astype(np.uint64))
    is_signed = np.zeros(len(starts), bool)
    is_signed[after[has_word]] = True
    sums = _sums(letters, starts, is_signed)
    sums[is_signed] += own[has_word]
    places[is_signed] = found[has_word]
    alone = ~has_word
    return mix(np.insert(sums, after[alone], own[alone])), np.insert(places, after[alone], found[alone])


def _start_words(kinds: npt.NDArray[np.uint8]) -> npt.NDArray[np.bool_]:
    """Whether each character would start a word. All do but a letter after a letter."""
    is_letter, ignored = kinds == _LETTER, np.flatnonzero(kinds == _IGNORED)
    follows_letter = np.concatenate([[False], is_letter])
    first_ignored = np.maximum.accumulate(ignored * (np.diff(ignored, prepend=-1) > 1))
    follows_letter[ignored + 1] = follows_letter[first_ignored]
    return np.asarray(~(is_letter & follows_letter[:-1]))


def _sums(letters: npt.NDArray[np.uint32], starts: Indices, skipped: int | npt.NDArray[np.bool_]) -> Hashes:
    """For each word, the sum of a hash of each letter and its place. So many places are `skipped` at its start."""
    steps = np.ones(len(letters), np.int64)
    steps[starts] -= np.diff(starts - skipped, prepend=-1)
    return np.add.reduceat(mix((steps.cumsum(out=steps) << 32 | letters).view(np.uint64)), starts)
