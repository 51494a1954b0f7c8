"""Holes: the places where a dropped template stood as a word, so that its sentence is broken without it.

Nothing says what a template without a rule would show, so its place has to tell. A note clings to the word or the stop
before it, and a box has a line of its own. A word has a space before it, or letters on both sides.
"""

import re
from collections.abc import Iterator

from veritok._markup.characters import BLANK, BREAK, CELL, GAP, HOLE, ITEM, LETTER, MISSING, ROLE, SEAM, lower, upper
from veritok._wikitext.editions import Language
from veritok._wikitext.punctuation import drop_missing_asides

HOLE_WITH_TEXT = HOLE + SEAM
"""The template had an unnamed argument, as those that show a word mostly do, and maintenance tags mostly don't."""


def _any_of(characters: str) -> bytes:
    return b"(?:%b)" % b"|".join(re.escape(character.encode()) for character in characters)


_UNSEEN = GAP + HOLE + SEAM
_RUN = re.compile(rb"%b[ %b]*+" % (HOLE, _UNSEEN))
# How many bytes on each side of a hole are looked at.
_REACH = 120
_LINE_EDGES = (b"\n", b"=", BREAK)
_ITEM_EDGES = (ITEM, ROLE, CELL)

_CLOSERS = _any_of("\"')]”’»“」』）")
_STOP = re.compile(
    rb"(?P<dot>\.)(?>(?:%(closers)b|[%(unseen)b])*) ++|%(spaced)b(?>(?:%(closers)b|[%(unseen)b])*) ++"
    rb"|%(tight)b(?>(?:%(closers)b)*)|%(break)b"
    % {
        b"closers": _CLOSERS + b"| " + "»".encode(),
        b"unseen": GAP + SEAM,
        b"spaced": _any_of("!?؟۔।։።။"),
        b"tight": _any_of("。！？"),
        b"break": BREAK,
    }
)
_ENDS_IN_A_STOP = re.compile(rb"(?:(\.)|%b)%b{0,3}\Z" % (_any_of("!?؟۔।։።။。！？"), _CLOSERS))
_WORD_EDGES = bytes.maketrans(b"(\n" + BREAK + ITEM + ROLE + CELL, b" " * 6)
# An initial, an ordinal as German writes it, letters with dots among them, or letters without a vowel.
_ABBREVIATED = re.compile(
    rb"[0-9]{1,2}|[A-Za-z]|[\xc2-\xdf].|(?:[^.0-9]{1,4}\.)+[^.]{1,4}|[B-DF-HJ-NP-TV-Zb-df-hj-np-tv-z][b-df-hj-np-tv-xz]{1,3}"
)
_LEADS_IN = re.compile(
    rb"(?:%b|[ (][\"']|(?<![A-Za-z])[A-Za-z]{1,2}%b)\Z" % (_any_of(" ([$€£/–-«„「『（、，"), _any_of("'’"))
)
_NEEDS_A_SUBJECT = re.compile(_any_of(",;:%–、，"))
_CLAUSE_STARTS = tuple(mark.encode() for mark in "(,;:（，；：、")
_CLAUSE_ENDS = tuple(mark.encode() for mark in "),;），；、")


class Holes:
    """Counts the sentences that have a hole, and drops them if asked to."""

    def __init__(self, language: Language, drops: bool) -> None:
        self._abbreviations = language.abbreviations
        self._drops = drops
        self.count = 0

    def find(self, text: bytes) -> bytes:
        """The page with a plain gap for each `HOLE` that was no word."""
        if ord(HOLE) not in text:
            return text
        return _RUN.sub(
            lambda run: run[0] if self._is_word(run) else run[0].replace(SEAM, b"").replace(HOLE, GAP), text
        )

    def settle(self, block: bytes) -> bytes:
        """The block with plain gaps for its holes and missing values, or without their sentences."""
        if ord(MISSING) in block:
            block = drop_missing_asides(block).replace(MISSING, HOLE)
        kept = []
        for sentence in self._sentences(block):
            is_broken = ord(HOLE) in sentence and bool(sentence.strip(BLANK + BREAK + ITEM + b"."))
            self.count += is_broken
            if not (is_broken and self._drops):
                kept.append(sentence)
            elif sentence.endswith(BREAK):
                kept.append(BREAK)
        return b"".join(kept).replace(HOLE, GAP)

    def _is_word(self, run: re.Match[bytes]) -> bool:
        text, (start, end) = run.string, run.span()
        before = text[max(start - _REACH, 0) : start].translate(None, _UNSEEN)
        left, right = before.rstrip(b" "), text[end : end + _REACH]
        is_spaced, has_text = b" " in run[0], HOLE_WITH_TEXT in run[0]
        letter = LETTER.match(right)
        goes_on = letter is not None and lower(letter[0]) == letter[0]
        if left.endswith(_ITEM_EDGES):
            # Flags and icons stand before the name in an item.
            return goes_on or bool(_NEEDS_A_SUBJECT.match(right))
        is_first = not left or left.endswith(_LINE_EDGES)
        if is_first or self._ends_sentence(left):
            if before == left and not is_first:
                return goes_on and not is_spaced and not left[-1:].isascii()
            return goes_on or bool(_NEEDS_A_SUBJECT.match(right)) or (has_text and is_spaced and letter is not None)
        if left.endswith(_CLAUSE_STARTS) and right.startswith(_CLAUSE_ENDS) and _is_in_brackets(left):
            # A whole clause of an aside goes without a trace.
            return False
        return bool(_LEADS_IN.search(before, max(len(before) - 6, 0))) or (letter is not None and not is_spaced)

    def _ends_sentence(self, text: bytes) -> bool:
        stop = _ENDS_IN_A_STOP.search(text, max(len(text) - 12, 0))
        return stop is not None and not (stop[1] and self._is_abbreviation(text, stop.start()))

    def _is_abbreviation(self, text: bytes, dot: int) -> bool:
        word = text[max(dot - 24, 0) : dot].translate(_WORD_EDGES).rpartition(b" ")[2]
        return bool(_ABBREVIATED.fullmatch(word)) or word in self._abbreviations

    def _sentences(self, block: bytes) -> Iterator[bytes]:
        """In doubt two sentences count as one: a wrong cut would leave half of one behind."""
        start = 0
        for stop in _STOP.finditer(block):
            letter = LETTER.match(block, stop.end()) if stop[0].endswith(b" ") else None
            is_lower_case = letter is not None and upper(letter[0]) != letter[0]
            if not is_lower_case and not (stop["dot"] and self._is_abbreviation(block, stop.start())):
                yield block[start : stop.end()]
                start = stop.end()
        yield block[start:]


def _is_in_brackets(left: bytes) -> bool:
    return any(left.rfind(opener.encode()) > left.rfind(closer.encode()) for opener, closer in ("()", "（）"))
