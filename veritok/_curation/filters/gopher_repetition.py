"""The repetition rules of Gopher's MassiveWeb (Rae et al., 2021, table A1)."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import numpy.typing as npt

from veritok._curation.filters import Ratio, prose
from veritok._curation.filters.language import LanguageRules
from veritok._curation.filters.splitting import Prose, Split, split_once

_PARAGRAPH_BREAK, _LINE_BREAKS = re.compile(r"\n\n\n*"), re.compile(r"\n\n*")  # so spelled, `re` skips to them
_LONGEST_TOP, _LONGEST_RUN = 4, 10

Numbers = npt.NDArray[np.intp]
Mask = npt.NDArray[np.bool_]


class GopherRepetition(LanguageRules):
    """Gopher's rules against repeated text. The defaults are those for English."""

    tuned: ClassVar[tuple[str, ...]] = (
        "max_repeated_lines",
        *(f"max_top_{length}_gram" for length in range(2, _LONGEST_TOP + 1)),
        *(f"max_repeated_{length}_grams" for length in range(_LONGEST_TOP + 1, _LONGEST_RUN + 1)),
    )
    beyond_english: ClassVar[dict[str, float]] = dict.fromkeys(
        ("max_repeated_paragraphs", "max_repeated_paragraph_chars", "max_repeated_line_chars"), 1
    )

    max_repeated_paragraphs: Ratio = 0.3
    """The fraction of paragraphs that repeat an earlier one."""
    max_repeated_paragraph_chars: Ratio = 0.2
    """The fraction of characters in such paragraphs."""
    max_repeated_lines: Ratio = 0.3
    """The fraction of lines that repeat an earlier one."""
    max_repeated_line_chars: Ratio = 0.2
    """The fraction of characters in such lines."""
    max_top_2_gram: Ratio = 0.2
    """The fraction of characters in the commonest run of so many words."""
    max_top_3_gram: Ratio = 0.18
    """The fraction of characters in the commonest run of so many words."""
    max_top_4_gram: Ratio = 0.16
    """The fraction of characters in the commonest run of so many words."""
    max_repeated_5_grams: Ratio = 0.15
    """The fraction of characters in repeated runs of so many words."""
    max_repeated_6_grams: Ratio = 0.14
    """The fraction of characters in repeated runs of so many words."""
    max_repeated_7_grams: Ratio = 0.13
    """The fraction of characters in repeated runs of so many words."""
    max_repeated_8_grams: Ratio = 0.12
    """The fraction of characters in repeated runs of so many words."""
    max_repeated_9_grams: Ratio = 0.11
    """The fraction of characters in repeated runs of so many words."""
    max_repeated_10_grams: Ratio = 0.1
    """The fraction of characters in repeated runs of so many words."""

    def line_rules(self, text: str) -> Iterator[tuple[str, bool]]:
        yield "empty", bool(text)
        count, characters = prose.repeats(paragraphs := _PARAGRAPH_BREAK.split(text.strip(prose.SPACES)))
        yield "max_repeated_paragraphs", count / len(paragraphs) <= self.max_repeated_paragraphs
        yield "max_repeated_paragraph_chars", characters / len(text) <= self.max_repeated_paragraph_chars
        count, characters = prose.repeats(lines := _LINE_BREAKS.split(text))
        yield "max_repeated_lines", count / len(lines) <= self.max_repeated_lines
        yield "max_repeated_line_chars", characters / len(text) <= self.max_repeated_line_chars

    def broken_by_words(self, texts: Sequence[Prose]) -> list[str | None]:
        runs, sizes = _Runs(split_once(texts, self.is_unspaced)), np.array([len(each.text) for each in texts])
        broken, is_open = np.full(len(texts), None), np.ones(len(texts), bool)
        for length in range(2, _LONGEST_RUN + 1):
            runs.lengthen(is_open)
            if length <= _LONGEST_TOP:
                rule, characters = f"max_top_{length}_gram", runs.in_commonest()
            else:
                rule, characters = f"max_repeated_{length}_grams", runs.in_later_copies()
            is_over = is_open & (characters / sizes > getattr(self, rule))
            broken[is_over], is_open[is_over] = rule, False
        return list(broken)


class _Runs:
    """The runs of words, all of one length, that occur twice or more in one of several texts.

    A run can repeat only if the shorter one at its start does, so most drop out early. Equal runs are of one *kind*.
    """

    def __init__(self, texts: Sequence[Split]) -> None:
        self._counts = np.array([len(words.numbers) for words in texts])
        # A 0 ends each text, and occurs in it only once. So no run that reaches it repeats.
        self._words = np.concatenate([part for words in texts for part in (words.numbers, [-1])]) + 1
        lengths = [part for words in texts for part in (words.vocabulary.lengths.take(words.numbers), [0])]
        self._before = np.concatenate([[0], *lengths]).cumsum()
        """How many characters the words before each have."""
        self._text = np.repeat(np.arange(len(texts)), self._counts + 1)
        self._base, self._length = int(self._words.max()) + 1, 1
        self._starts = np.flatnonzero(self._words)
        self._kinds = (self._text * self._base + self._words)[self._starts]

    def lengthen(self, is_wanted: Mask) -> None:
        """Go on to the runs with one more word, in these texts."""
        own = is_wanted.take(self._text.take(self._starts))
        starts, kinds = self._starts[own], self._kinds[own]
        keys = kinds * self._base + self._words.take(starts + self._length)
        order = keys.argsort()
        is_first = np.diff(keys.take(order), prepend=-1, append=-1) != 0
        repeats = np.flatnonzero(~(is_first[:-1] & is_first[1:]))
        self._starts, self._kinds = starts.take(order.take(repeats)), is_first.take(repeats).cumsum()
        self._length += 1

    def in_commonest(self) -> Numbers:
        """For each text, the characters in all copies of the first of its commonest runs, with spaces."""
        places, firsts = len(self._words), np.cumsum(self._counts + 1) - (self._counts + 1)
        # A rank orders runs by their count, and then by how early they start. A text's first run occurs at least once.
        best = places + (places - 1 - firsts)
        ranks = np.bincount(self._kinds).take(self._kinds) * places + (places - 1 - self._starts)
        np.maximum.at(best, self._text.take(self._starts), ranks)
        starts = places - 1 - best % places
        characters = self._before.take(starts + self._length, mode="clip") - self._before[starts] + self._length - 1
        return np.where(self._counts >= self._length, best // places * characters, 0)

    def in_later_copies(self) -> Numbers:
        """For each text, the characters in runs that repeat an earlier one, without overlaps."""
        order, seen, copies, free = self._starts.argsort(), set(), [], 0
        for start, kind in zip(self._starts[order].tolist(), self._kinds[order].tolist(), strict=True):
            if start < free:
                continue
            if kind in seen:
                copies.append(start)
                free = start + self._length
            else:
                seen.add(kind)
        starts, totals = np.array(copies, np.intp), np.zeros(len(self._counts), np.intp)
        np.add.at(totals, self._text[starts], self._before[starts + self._length] - self._before[starts])
        return totals
