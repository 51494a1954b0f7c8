"""The quality rules of Gopher's MassiveWeb (Rae et al., 2021, appendix A.1)."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from veritok._curation.filters import Amount, Ratio, prose, thresholds
from veritok._curation.filters.language import LanguageRules
from veritok._curation.filters.splitting import HAS_LETTER, IS_MARK, Split

_PUNCTUATION = tuple(prose.SENTENCE_ENDS + ",;:،؛、，；：()（）\"'“”„‘’«»「」『』《》-–—")
"""The marks of running text. Counted as words, they make FineWeb-2's thresholds drop most of an encyclopedia."""
_LINE_START = "\n[" + prose.SPACES.replace("\n", "") + "]*+"
_BULLET, _ELLIPSIS = re.compile(f"{_LINE_START}[•-]"), re.compile(rf"{_LINE_START}(?:\.\.\.|…)")
"""`re` skips quickly to a line break, so ellipses are looked for from the end of the text."""


class GopherQuality(LanguageRules):
    """Gopher's quality rules. The defaults are those for English."""

    lists: ClassVar[tuple[str, ...]] = ("stop_words",)
    tuned: ClassVar[tuple[str, ...]] = ("min_word_length", "max_word_length", "min_alphabetic_words", "stop_words")

    min_words: Amount = 50
    """The number of words."""
    max_words: Amount = 100_000
    """The number of words."""
    min_word_length: Ratio = 3
    """The mean length of a word."""
    max_word_length: Ratio = 10
    """The mean length of a word."""
    max_symbols: Ratio = 0.1
    """Hash signs, or ellipses, for each word."""
    max_bullet_lines: Ratio = 0.9
    """The fraction of lines that start with a bullet."""
    max_ellipsis_lines: Ratio = 0.3
    """The fraction of lines that end in an ellipsis."""
    min_alphabetic_words: Ratio = 0.8
    """The fraction of words that hold a letter. Punctuation counts as words only in English."""
    min_stop_words: Amount = 2
    """How many of `stop_words` must occur."""
    stop_words: tuple[str, ...] = ("the", "be", "to", "of", "and", "that", "have", "with")
    """The commonest words of the language."""

    def _defaults_in(self, name: str) -> dict[str, Any]:
        # Where there are no spaces, a word is as long as the pieces that `splitting` cuts, whatever the text.
        lengths = {"min_word_length": 0, "max_word_length": 10} if thresholds.is_unspaced(name) else {}
        return super()._defaults_in(name) | lengths

    def word_rules(self, text: str, words: Split) -> Iterator[tuple[str, bool]]:
        numbers, vocabulary = words
        tokens, kinds = max(len(numbers), 1), vocabulary.kinds.take(numbers)
        lengths = vocabulary.lengths.take(numbers)[kinds != IS_MARK]
        yield "min_words", len(lengths) >= self.min_words
        yield "max_words", len(lengths) <= self.max_words
        mean_length = int(lengths.sum()) / max(len(lengths), 1)
        yield "min_word_length", mean_length >= self.min_word_length
        yield "max_word_length", mean_length <= self.max_word_length
        yield "max_symbols", max(text.count("#"), text.count("...") + text.count("…")) / tokens <= self.max_symbols
        lines = prose.lines(text)
        joined = "\n".join(["", *lines, ""])
        yield "max_bullet_lines", len(_BULLET.findall(joined)) / len(lines) <= self.max_bullet_lines
        yield "max_ellipsis_lines", len(_ELLIPSIS.findall(joined[::-1])) / len(lines) <= self.max_ellipsis_lines
        counted = max(tokens - (0 if self.language == thresholds.ENGLISH else len(words.among(_PUNCTUATION))), 1)
        alphabetic = tokens - int(np.count_nonzero(kinds < HAS_LETTER))
        yield "min_alphabetic_words", alphabetic / counted >= self.min_alphabetic_words
        found = filter(text.__contains__, self.stop_words) if self.is_unspaced else words.among(self.stop_words)
        yield "min_stop_words", len(set(found)) >= self.min_stop_words
