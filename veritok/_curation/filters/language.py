"""Filters that mind a text's language, as CLD2 tells it. Its package holds its tables, and it scores in integers."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import pycld2
from pydantic import AfterValidator, Field

from veritok._curation.filters import Drop, Filter, Finding, Tally, TextDocument
from veritok._util.models import LISTED, added

UNKNOWN = "un"

_SAMPLE_CHARS = 2**16
_FIRST_DETECTED, _THEN_EVERY = 64, 13
"""Of the documents that a job gives to rules made for English, those whose language is looked at."""
_NOTABLE_SHARE = 0.2
_CURRENT_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}
_CODES = {
    name.lower(): _CURRENT_CODES.get(code, code) for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES
}
_REFUSED_BY_CLD2 = re.compile(
    "[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
    + "]"
)


def detect(text: str, *, guess: bool = True) -> tuple[str, int]:
    """The code of the main language of a text's start, and the percentage of it that is in that language.

    Without `guess`, a text that is too short to be sure of is `UNKNOWN`.
    """
    sample = text[:_SAMPLE_CHARS]
    try:
        found = pycld2.detect(sample, isPlainText=True, bestEffort=guess)
    except pycld2.error:
        found = pycld2.detect(_REFUSED_BY_CLD2.sub(" ", sample), isPlainText=True, bestEffort=guess)
    _, code, percent, _ = found[2][0]
    return _CURRENT_CODES.get(code, code), percent


def _known(code: str) -> str:
    if code.lower() in (UNKNOWN, *_CODES.values()):
        return code.lower()
    meant = _CODES.get(code.lower(), code.lower().partition("-")[0])
    advice = f"write {meant!r}" if meant in _CODES.values() else f"it knows {', '.join(sorted(set(_CODES.values())))}"
    raise ValueError(f"expected a language code that CLD2 knows ({advice})")


class LanguageFilter(Filter):
    """Keeps documents by their language, as CLD2 tells it from their first 65,536 characters."""

    keep: Annotated[tuple[Annotated[str, AfterValidator(_known)], ...], LISTED] = Field(min_length=1)
    """Codes such as `"en"`. `"un"` keeps texts whose language can't be told."""
    min_share: float = Field(0.5, ge=0, le=1, strict=True)
    """The fraction of the text that must be in its main language."""

    def judge(self, document: TextDocument) -> str | Drop:
        code, percent = detect(document.text)
        if code not in self.keep:
            return Drop(code)
        return document.text if code == UNKNOWN or percent / 100 >= self.min_share else Drop("min_share")


class EnglishRules(Filter):
    """A set of rules that were made for English, and drop most good text in another language."""

    language: Literal["en"] | None = added(None)
    """`"en"` applies the rules even if most of the source is in another language."""

    def observe(self, document: TextDocument, tally: Tally) -> None:
        stands_for = 1 if tally.seen <= _FIRST_DETECTED else _THEN_EVERY
        if not self.language and tally.seen % stands_for == 0:
            tally.notes[detect(document.text[:1000], guess=False)[0]] += stands_for

    def findings(self, tally: Tally) -> Iterator[Finding]:
        others = Counter({code: count for code, count in tally.notes.items() if code not in ("en", UNKNOWN)})
        if (share := others.total() / max(tally.notes.total(), 1)) > _NOTABLE_SHARE:
            yield Finding(
                "error" if share > 0.5 else "warning",
                f"the rules of {self.use} are made for English, but about {share:.0%} of the documents "
                f"are in other languages ({', '.join(code for code, _ in others.most_common(3))}), and would be lost: "
                'take the filter out, put { use = "language", keep = ["en"] } before it, or give it language = "en" '
                "to apply its rules anyway",
                topic="language",
            )
        yield from super().findings(tally)
