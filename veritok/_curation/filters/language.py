"""Filters that mind a text's language, as CLD2 tells it. Its package holds its tables, and it scores in integers."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from veritok._curation.filters import Drop, Filter, Finding, Judge, Load, Tally, TextDocument, thresholds
from veritok._curation.filters.splitting import Prose, Split, split_once
from veritok._curation.filters.thresholds import ENGLISH
from veritok._util.models import LISTED, added
from veritok._util.release import is_installed, require

CAN_DETECT = is_installed("pycld2")
if CAN_DETECT:
    import pycld2

UNKNOWN = "un"
KEPT_LANGUAGES_SINCE = 3
"""The version from which rules take their language from a filter before them."""

_SAMPLE_CHARS = 2**16
_FIRST_DETECTED, _THEN_EVERY = 64, 13
"""Of the documents that a job gives to rules made for English, those whose language is looked at."""
_NOTABLE_SHARE, _ADVISED_SHARE = 0.2, 0.02
_MAX_LANGUAGES = 256
_MISTAKEN_CODES = {"cn": "zh", "cz": "cs", "dk": "da", "gr": "el", "iw": "he", "jp": "ja", "ua": "uk", "vn": "vi"}
_CURRENT_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}
_CODES = {
    name.lower(): _CURRENT_CODES.get(code, code)
    for name, code in (pycld2.LANGUAGES if CAN_DETECT else ())
    if name in pycld2.DETECTED_LANGUAGES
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
    require("pycld2")
    sample = text[:_SAMPLE_CHARS]
    try:
        found = pycld2.detect(sample, isPlainText=True, bestEffort=guess)
    except pycld2.error:
        found = pycld2.detect(_REFUSED_BY_CLD2.sub(" ", sample), isPlainText=True, bestEffort=guess)
    _, code, percent, _ = found[2][0]
    return _CURRENT_CODES.get(code, code), percent


def _sure_language(text: str) -> str:
    return detect(text[:1000], guess=False)[0]


def _known(code: str) -> str:
    if not CAN_DETECT or code.lower() in (UNKNOWN, *_CODES.values()):  # a stored recipe can be read anywhere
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

    @property
    def kept_languages(self) -> tuple[str, ...]:
        return self.keep

    def judge(self, document: TextDocument) -> str | Drop:
        code, percent = document.derived(detect)
        if code not in self.keep:
            return Drop(code)
        return document.text if code == UNKNOWN or percent / 100 >= self.min_share else Drop("min_share")


class EnglishRules(Filter):
    """A set of rules that were made for English, and drop most good text in another language."""

    language: str | tuple[str, ...] | None = added(None)
    """The language to take the text for. With it, the rules apply whatever the source seems to be in."""

    def observe(self, document: TextDocument, tally: Tally) -> None:
        stands_for = 1 if tally.seen <= _FIRST_DETECTED else _THEN_EVERY
        if CAN_DETECT and not self.language and tally.seen % stands_for == 0:
            tally.notes[document.derived(_sure_language)] += stands_for

    def findings(self, tally: Tally) -> Iterator[Finding]:
        others = Counter({code: count for code, count in tally.notes.items() if code not in (ENGLISH, UNKNOWN)})
        if (share := others.total() / max(tally.notes.total(), 1)) > _NOTABLE_SHARE:
            yield Finding(
                "error" if share > 0.5 else "warning",
                f"the rules of {self.use} are made for English, but about {share:.0%} of the documents "
                f"are in other languages ({', '.join(code for code, _ in others.most_common(3))}), and would be lost: "
                f'{self._remedy(tally.notes)}, put {{ use = "language", keep = ["en"] }} before it, '
                'or give it language = "en" to apply its rules anyway',
                topic="language",
            )
        yield from super().findings(tally)

    def mistakes(self, folder: str, earlier: Sequence[Filter]) -> Iterator[str]:
        yield from super().mistakes(folder, earlier)
        if not (CAN_DETECT or self.language or any(each.kept_languages for each in earlier)):
            yield (
                f"the rules of {self.use} would drop most text that is not English, and without pycld2 veritok can't "
                'tell: give the filter a language, as with language = "en"'
            )

    def _remedy(self, found: Counter[str]) -> str:
        return "take the filter out"


def code_with_rules(spelling: str) -> str:
    """A language's code in its usual letter case. Raises `ValueError`, with a suggestion, if it has no thresholds."""
    if code := thresholds.known_code(spelling):
        return code
    start = spelling[:40].lower().strip()
    guesses = start.replace("-", "_"), _CODES.get(start), _MISTAKEN_CODES.get(start), re.split("[-_, ]", start)[0]
    meant = [code for guess in guesses if guess and (code := thresholds.known_code(guess))]
    by_spelling = {code.lower(): code for code in thresholds.codes() if "_" in code} | _CODES
    meant += filter(thresholds.known_code, map(by_spelling.__getitem__, difflib.get_close_matches(start, by_spelling)))
    advice = f" (did you mean {meant[0]!r}?)" if meant else ""
    raise ValueError(f'expected the code of a language that FineWeb-2 has, such as "el" or "ell_Grek"{advice}')


class LanguageRules(EnglishRules):
    """Rules that FineWeb-2 has tuned to other languages. The defaults of their keys are those for English."""

    batch_size: ClassVar[int] = 256
    tuned: ClassVar[tuple[str, ...]] = ()
    """The keys that have a value for each language."""
    beyond_english: ClassVar[dict[str, float]] = {}
    """Those that have one value for all other languages."""

    language: str | tuple[str, ...] | None = added(None)
    """Whose thresholds the keys that you leave unset get, such as `"el"` or `"ell_Grek"`. With a list, each document
    gets those of its own language. By default, what a filter before it keeps, or else English."""
    _takes_language: bool = True

    @field_validator("language")
    @classmethod
    def _spell_language(cls, given: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if given is None or isinstance(given, str):
            return given if given is None else code_with_rules(given)
        if not 0 < len(given) <= _MAX_LANGUAGES:
            raise ValueError(f"expected 1 to {_MAX_LANGUAGES} languages")
        return _one_or_all(map(code_with_rules, given))

    @model_serializer(mode="wrap")
    def _without_english(self, dump: SerializerFunctionWrapHandler) -> Any:
        """Read back, a default for English would be a key that the recipe sets, and win over the language's."""
        unset = (
            set() if self.language in (None, ENGLISH) else {*self.tuned, *self.beyond_english} - self.model_fields_set
        )
        return {key: value for key, value in dump(self).items() if key not in unset}

    def in_version(self, version: int) -> Filter:
        own = self.model_copy()
        own._takes_language = version >= KEPT_LANGUAGES_SINCE
        return own

    def after(self, earlier: Sequence[Filter]) -> Filter:
        if self._takes_language and not self.language:
            for each in reversed(earlier):
                if kept := _one_or_all(filter(None, map(thresholds.known_code, each.kept_languages))):
                    return self if kept == ENGLISH else self.model_copy(update={"language": kept})
        return self

    def judge(self, document: TextDocument) -> str | Drop:
        return self._verdicts([document])[0]

    def start(self, load: Load) -> Judge:
        return self._verdicts

    def line_rules(self, text: str) -> Iterable[tuple[str, bool]]:
        """The rules that need no words, in order, and whether each holds. It is called on what `in_language` gives."""
        return ()

    def word_rules(self, text: str, words: Split) -> Iterable[tuple[str, bool]]:
        """The same for the rules that come after those."""
        raise NotImplementedError

    def broken_by_words(self, texts: Sequence[Prose]) -> list[str | None]:
        """The first of those that each text breaks, if any."""
        found = zip(texts, split_once(texts, self.is_unspaced), strict=True)
        return [_first_broken(self.word_rules(each.text, words)) for each, words in found]

    def _broken(self, texts: Sequence[Prose]) -> list[str | None]:
        by_lines = [_first_broken(self.line_rules(each.text)) for each in texts]
        left = [each for each, rule in zip(texts, by_lines, strict=True) if not rule]
        by_words = iter(self.broken_by_words(left) if left else ())
        return [rule or next(by_words) for rule in by_lines]

    def _verdicts(self, documents: Sequence[TextDocument]) -> list[str | Drop]:
        verdicts, by_language = list[str | Drop](), defaultdict[str, list[int]](list)
        for number, document in enumerate(documents):
            verdicts.append(document.text)
            by_language[self._name_for(document)].append(number)
        for name, numbers in by_language.items():
            broken = self.in_language(name)._broken([documents[number].derived(Prose) for number in numbers])
            for number, rule in zip(numbers, broken, strict=True):
                if rule:
                    verdicts[number] = Drop(rule)
        return verdicts

    def in_language(self, name: str) -> Self:
        """The rules for one language in one script, with every threshold filled in."""
        own = {} if name == ENGLISH else self._defaults_in(name)
        unset = {key: value for key, value in own.items() if key not in self.model_fields_set}
        return self.model_copy(update={**unset, "language": name})

    @property
    def is_unspaced(self) -> bool:
        return thresholds.is_unspaced(str(self.language))

    def _defaults_in(self, name: str) -> dict[str, Any]:
        return {key: thresholds.figures(name)[key] for key in self.tuned} | self.beyond_english

    def _name_for(self, document: TextDocument) -> str:
        """A text in none of several languages is judged as the first."""
        code = self.language or ENGLISH
        if not isinstance(code, str):
            found = document.derived(detect)[0]
            code = next((each for each in code if thresholds.are_alike(each, found)), code[0])
        return thresholds.name_for(code, document.text)

    def _remedy(self, found: Counter[str]) -> str:
        common = [code for code, count in found.most_common() if count >= found.total() * _ADVISED_SHARE]
        if (codes := _one_or_all(filter(thresholds.known_code, common))) in ((), ENGLISH):
            return "give it the language of your text"
        return f"give it language = {json.dumps(codes)}"


def _one_or_all(codes: Iterable[str]) -> str | tuple[str, ...]:
    distinct = tuple(dict.fromkeys(codes))
    return distinct[0] if len(distinct) == 1 else distinct


def _first_broken(rules: Iterable[tuple[str, bool]]) -> str | None:
    """The first of these rules that doesn't hold. Those after it are never worked out."""
    return next((rule for rule, holds in rules if not holds), None)
