"""The quality rules of Gopher's MassiveWeb (Rae et al., 2021, appendix A.1)."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

from veritok._curation.filters import Amount, Ratio, prose, thresholds
from veritok._curation.filters.language import LanguageRules

_PUNCTUATION = frozenset(prose.SENTENCE_ENDS + ",;:،؛、，；：()（）\"'“”„‘’«»「」『』《》-–—")
"""The marks of running text. Counted as words, they make FineWeb-2's thresholds drop most of an encyclopedia."""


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

    def broken(self, text: str) -> Iterator[str]:
        return (rule for rule, holds in self._rules(text) if not holds)

    def _defaults_in(self, name: str) -> dict[str, Any]:
        # Where there are no spaces, a word is as long as the pieces that `prose` cuts, whatever the text.
        lengths = {"min_word_length": 0, "max_word_length": 10} if thresholds.is_unspaced(name) else {}
        return super()._defaults_in(name) | lengths

    def _rules(self, text: str) -> Iterator[tuple[str, bool]]:
        counts = Counter(prose.words(text, self.is_unspaced))
        tokens = max(counts.total(), 1)
        letterless = {word: counts[word] for word in prose.without_letters(counts)}
        marks = {word: count for word, count in letterless.items() if prose.is_mark(word)}
        words = counts.total() - sum(marks.values())
        yield "min_words", words >= self.min_words
        yield "max_words", words <= self.max_words
        mean_length = (_characters(counts) - _characters(marks)) / max(words, 1)
        yield "min_word_length", mean_length >= self.min_word_length
        yield "max_word_length", mean_length <= self.max_word_length
        yield "max_symbols", max(text.count("#"), text.count("...") + text.count("…")) / tokens <= self.max_symbols
        lines = [line.strip(prose.SPACES) for line in prose.lines(text)]
        bullets = sum(line.startswith(("•", "-")) for line in lines)
        yield "max_bullet_lines", bullets / len(lines) <= self.max_bullet_lines
        ellipses = sum(line.endswith(("...", "…")) for line in lines)
        yield "max_ellipsis_lines", ellipses / len(lines) <= self.max_ellipsis_lines
        uncounted = () if self.language == thresholds.ENGLISH else _PUNCTUATION & marks.keys()
        counted = max(tokens - sum(marks[mark] for mark in uncounted), 1)
        yield "min_alphabetic_words", (tokens - sum(letterless.values())) / counted >= self.min_alphabetic_words
        found = {word for word in self.stop_words if word in (text if self.is_unspaced else counts)}
        yield "min_stop_words", len(found) >= self.min_stop_words


def _characters(counts: dict[str, int]) -> int:
    return sum(map(int.__mul__, map(len, counts), counts.values()))
