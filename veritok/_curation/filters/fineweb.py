"""The rules that FineWeb adds to Gopher's and C4's (Penedo et al., 2024, section 3.6)."""

from collections.abc import Iterator
from typing import ClassVar

from veritok._curation.filters import Amount, Ratio, prose
from veritok._curation.filters.language import LanguageRules
from veritok._curation.filters.splitting import Split


class FineWeb(LanguageRules):
    """The rules that FineWeb adds to Gopher's and C4's. The defaults are those for English."""

    tuned: ClassVar[tuple[str, ...]] = ("min_punctuated_lines", "max_lines_per_word")
    beyond_english: ClassVar[dict[str, float]] = {"max_short_lines": 1, "max_repeated_line_chars": 0.1}

    min_punctuated_lines: Ratio = 0.12
    """The fraction of lines that end as a sentence does."""
    max_short_lines: Ratio = 0.67
    """The fraction of lines that are short."""
    short_line_length: Amount = 30
    """The most characters in a short line."""
    max_repeated_line_chars: Ratio = 0.01
    """The fraction of characters in repeated lines."""
    max_lines_per_word: Ratio = 0.3
    """Line breaks for each word."""

    def line_rules(self, text: str) -> Iterator[tuple[str, bool]]:
        lines = [line for line in text.split("\n") if line.strip(prose.SPACES)]
        yield "empty", bool(lines)
        punctuated = sum(line[-1] in prose.SENTENCE_ENDS for line in lines)
        yield "min_punctuated_lines", punctuated / len(lines) >= self.min_punctuated_lines
        short = sum(len(line) <= self.short_line_length for line in lines)
        yield "max_short_lines", short / len(lines) <= self.max_short_lines
        breaks = text.count("\n")
        yield "max_repeated_line_chars", prose.repeats(lines)[1] / (len(text) - breaks) <= self.max_repeated_line_chars

    def word_rules(self, text: str, words: Split) -> Iterator[tuple[str, bool]]:
        yield "max_lines_per_word", text.count("\n") / max(len(words.numbers), 1) <= self.max_lines_per_word
