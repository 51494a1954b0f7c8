"""What every pass knows about the bytes that it works on: the markers among them, and the case of letters.

A marker is what one pass leaves in the text for a later one. None of them can occur in UTF-8.
"""

import re

GAP = b"\xf5"
"""Something was dropped here, so the punctuation around it may need mending."""

HOLE = b"\xff"
"""A gap where a template without a rule was dropped. It may have been a word of its sentence."""

MISSING = b"\xf6"
"""A value that the page does not hold stood here, so an aside about it says nothing."""

SEAM = b"\xf7"
"""Shows nothing, and keeps its neighbours from being read as one piece of markup."""

BREAK = b"\xf8"
"""A line break that the reader sees, unlike a newline in the source."""

ITEM = b"\xf9"
"""Starts a list item."""

ROLE = b"\xc0"
"""Encloses, at the start of a line, what kind of block the line is. Only Markdown needs to know."""

CELL = b"\xc1"
"""Parts the cells of a table, or the label and the value of an infobox's field."""

INDENT = b"\xfe"
"""A space at the start of a preformatted line, which must not fold."""

PIPE = b"\xfa"
EQUALS = b"\xfb"
"""A `|` and a `=` from an inner template, which must not split the arguments of the outer one."""

LITERAL = b"\xfc"
_LITERAL_END = b"\xfd"
"""Enclose the number of a text that `Literals` holds."""

ALL_MARKERS = ROLE + CELL + bytes(range(0xF5, 0x100))

BLANK = b" \t\n" + GAP + HOLE + SEAM
"""The bytes of a text that shows nothing."""

LETTER = re.compile(rb"[A-Za-z]|[\xc3-\xdf][\x80-\xbf]|(?!\xe2|\xe3\x80|\xef\xbc)[\xe0-\xef][\x80-\xbf]{2}")
"""Roughly, a letter of any script: a character outside the blocks that Unicode keeps for punctuation and signs."""

_AS_TYPED = bytes.maketrans(BREAK + PIPE + EQUALS, b"\n|=")
_NUMBERED = re.compile(rb"%b([0-9]+)%b" % (LITERAL, _LITERAL_END))
_NUMBERED_WITH_SPACES = re.compile(rb"(%b |)%b( |)" % (SEAM, _NUMBERED.pattern))


class Literals:
    """Texts that no pass may touch, each replaced by a numbered marker until the end."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._sources: dict[int, bytes] = {}
        self._formulas: set[bytes] = set()
        self.listings: dict[bytes, bytes] = {}
        """The programming language, which may be empty, of each block of code, by its marker."""

    def hide(self, text: bytes) -> bytes:
        """The marker that stands for `text`."""
        if not text:
            return SEAM
        self._texts.append(text)
        return b"%b%d%b" % (LITERAL, len(self._texts) - 1, _LITERAL_END)

    def hide_formula(self, tex: bytes) -> bytes:
        """Like `hide`, for what Markdown must not escape."""
        marker = self.hide(tex)
        self._formulas.add(marker)
        return marker

    def hide_listing(self, code: bytes, language: bytes) -> bytes:
        """Like `hide`, for a block of code, which gets a line of its own."""
        marker = self.hide(code)
        self.listings[marker] = language
        return BREAK + marker + BREAK

    def hide_words(self, text: bytes, source: bytes) -> bytes:
        """Like `hide`, with the spaces folded. Those at the ends of `source` stay outside, to fold with others."""
        words = b" ".join(text.replace(SEAM, b"").split())
        if words:
            self._sources[len(self._texts)] = source
        before = SEAM + b" " if source[:1].isspace() else b""
        after = b" " if source[-1:].isspace() else b""
        return before + self.hide(words) + after

    def take_back(self, text: bytes) -> bytes:
        """The text without markers, and with what was hidden in it as it was typed, so that it can be hidden whole.

        Each hidden text is given up once: a rule that repeats its argument must not double it at each level.
        """
        return _NUMBERED_WITH_SPACES.sub(self._take, text).translate(_AS_TYPED).translate(None, ALL_MARKERS)

    def _take(self, marker: re.Match[bytes]) -> bytes:
        before, number, after = marker[1], int(marker[2]), marker[3]
        text = self._sources.pop(number, self._texts[number])
        self._texts[number] = b""
        return (b"" if text[:1].isspace() else before) + text + (b"" if text[-1:].isspace() else after)

    def restore(self, text: bytes) -> bytes:
        """Put every hidden text back in its marker's place."""
        if not self._texts:
            return text
        return _NUMBERED.sub(lambda marker: self._texts[int(marker[1])], text)

    def restore_prose(self, text: bytes) -> bytes:
        """Like `restore`, but formulas stay hidden, and all else is put on one line."""
        return _NUMBERED.sub(
            lambda marker: marker[0] if marker[0] in self._formulas else b" ".join(self._texts[int(marker[1])].split()),
            text,
        )


def _shifted(first: int, last: int, distance: int, step: int = 1) -> dict[int, int]:
    return {capital: capital + distance for capital in range(first, last + 1, step)}


# The interpreter's own letter case follows its Unicode version. This table holds the Latin, Greek, Cyrillic and
# Armenian letters of everyday spelling; others keep their case.
_LOWER = {
    **_shifted(0x41, 0x5A, 32),
    **_shifted(0xC0, 0xD6, 32),
    **_shifted(0xD8, 0xDE, 32),
    **_shifted(0x100, 0x12E, 1, step=2),
    **_shifted(0x139, 0x147, 1, step=2),
    **_shifted(0x14A, 0x176, 1, step=2),
    **_shifted(0x179, 0x17D, 1, step=2),
    **_shifted(0x391, 0x3A1, 32),
    **_shifted(0x3A3, 0x3AB, 32),
    **str.maketrans("ΆΈΉΊΌΎΏȘȚ", "άέήίόύώșț"),
    **_shifted(0x400, 0x40F, 80),
    **_shifted(0x410, 0x42F, 32),
    **_shifted(0x48A, 0x4BE, 1, step=2),
    **_shifted(0x4D0, 0x4FE, 1, step=2),
    **_shifted(0x531, 0x556, 48),
}
_UPPER = {small: capital for capital, small in _LOWER.items()} | str.maketrans("ς", "Σ")


def lower(text: bytes) -> bytes:
    """The text in lower case."""
    return text.lower() if text.isascii() else _recase(text, _LOWER, len(text))


def upper(text: bytes) -> bytes:
    """The text in capitals."""
    return text.upper() if text.isascii() else _recase(text, _UPPER, len(text))


def lower_first(text: bytes) -> bytes:
    """The text with its first letter in lower case."""
    return text[:1].lower() + text[1:] if text.isascii() else _recase(text, _LOWER, 1)


def upper_first(text: bytes) -> bytes:
    """The text with a capital first letter."""
    return _recase(text, _UPPER, 1)


def _recase(text: bytes, table: dict[int, int], length: int) -> bytes:
    # The error handler carries markers through unchanged.
    letters = text.decode(errors="surrogateescape")
    return (letters[:length].translate(table) + letters[length:]).encode(errors="surrogateescape")
