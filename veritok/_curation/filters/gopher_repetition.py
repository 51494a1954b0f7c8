"""The repetition rules of Gopher's MassiveWeb (Rae et al., 2021, table A1)."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok._curation.filters import Ratio, prose
from veritok._curation.filters.language import LanguageRules

_PARAGRAPH_BREAK, _LINE_BREAKS = re.compile(r"\n\n\n*"), re.compile(r"\n\n*")  # so spelled, `re` skips to them
_LONGEST_TOP, _LONGEST_RUN = 4, 10

Numbers = npt.NDArray[np.intp]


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

    def broken(self, text: str) -> Iterator[str]:
        if not text:
            return iter(["empty"])
        return (rule for rule, share in _shares(text, self.is_unspaced) if share > getattr(self, rule))


def _shares(text: str, is_unspaced: bool) -> Iterator[tuple[str, float]]:
    paragraphs, lines = _PARAGRAPH_BREAK.split(text.strip(prose.SPACES)), _LINE_BREAKS.split(text)
    for name, parts in ("paragraph", paragraphs), ("line", lines):
        count, characters = prose.repeats(parts)
        yield f"max_repeated_{name}s", count / len(parts)
        yield f"max_repeated_{name}_chars", characters / len(text)

    words = prose.words(text, is_unspaced)
    ends = np.fromiter(chain([0], map(len, words)), np.intp, len(words) + 1).cumsum()
    for length, starts, kinds, counts in _repeated_runs(words):
        if length <= _LONGEST_TOP:
            start, count = (int(starts[counts.argmax()]), int(counts.max())) if len(starts) else (0, 1)
            characters = int(ends[start + length] - ends[start]) + length - 1
            yield f"max_top_{length}_gram", count * characters / len(text)
        elif not len(starts):
            return
        else:
            later = _later_copies(starts, kinds, length)
            yield f"max_repeated_{length}_grams", int((ends[later + length] - ends[later]).sum()) / len(text)


def _repeated_runs(words: list[str]) -> Iterator[tuple[int, Numbers, Numbers, Numbers]]:
    """For each length, the runs of words that occur twice or more: where each starts, its kind, and that kind's count.

    A run can repeat only if the shorter one at its start does, so most drop out early.
    """
    firsts: dict[str, int] = {}
    ids = np.fromiter(map(firsts.setdefault, words, range(len(words))), np.intp, len(words))
    starts = np.flatnonzero(np.bincount(ids)[ids] > 1)
    kinds = ids[starts]
    for length in range(2, min(_LONGEST_RUN, len(words)) + 1):
        starts = starts[: starts.searchsorted(len(words) - length, "right")]
        keys = kinds[: len(starts)] * len(words) + ids[starts + (length - 1)]
        kinds = pa.array(keys).dictionary_encode().indices.to_numpy().astype(np.intp)
        totals = np.bincount(kinds)
        repeats = totals[kinds] > 1
        starts, kinds = starts[repeats], kinds[repeats]
        yield length, starts, kinds, totals[kinds]


def _later_copies(starts: Numbers, kinds: Numbers, length: int) -> Numbers:
    """Where the runs start that repeat an earlier one, without overlaps."""
    seen, copies, free = set(), [], 0
    for start, kind in zip(starts.tolist(), kinds.tolist(), strict=True):
        if start >= free and kind in seen:
            copies.append(start)
            free = start + length
        elif start >= free:
            seen.add(kind)
    return np.array(copies, np.intp)
