"""Keeping documents by their language, as CLD2 tells it. Its tables are in its package, and its scores are integers."""

import re
from typing import Annotated, ClassVar

import pycld2
from pydantic import AfterValidator, Field

from veritok._curation.filters import Drop, Filter, TextDocument
from veritok._util.models import LISTED

UNKNOWN = "un"

_SAMPLE_CHARS = 2**16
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

    libraries: ClassVar[tuple[str, ...]] = ("pycld2",)

    keep: Annotated[tuple[Annotated[str, AfterValidator(_known)], ...], LISTED] = Field(min_length=1)
    """Codes such as `"en"`. `"un"` keeps texts whose language can't be told."""
    min_share: float = Field(0.5, ge=0, le=1, strict=True)
    """The fraction of the text that must be in its main language."""

    def judge(self, document: TextDocument) -> str | Drop:
        code, percent = detect(document.text)
        if code not in self.keep:
            return Drop(code)
        return document.text if code == UNKNOWN or percent / 100 >= self.min_share else Drop("min_share")
