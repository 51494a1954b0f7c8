"""What one pass leaves in the text for a later one. None of these bytes can occur in UTF-8."""

import re

GAP = b"\xf5"
"""Something was dropped here, so the punctuation around it may need mending."""

MISSING = b"\xf6"
"""A value that the page does not hold stood here, so an aside about it says nothing."""

SEAM = b"\xf7"
"""Shows nothing, and keeps its neighbours from being read as one piece of markup."""

BREAK = b"\xf8"
"""A line break that the reader sees, unlike a newline in the source."""

ITEM = b"\xf9"
"""Starts a list item."""

INDENT = b"\xfe"
"""A space at the start of a preformatted line, which must not fold."""

PIPE = b"\xfa"
EQUALS = b"\xfb"
"""A `|` and a `=` from an inner template, which must not split the arguments of the outer one."""

LITERAL = b"\xfc"
_LITERAL_END = b"\xfd"
"""Enclose the number of a text that `Literals` holds."""

ALL_MARKERS = bytes(range(0xF5, 0x100))

BLANK = b" \t\n" + GAP + SEAM
"""The bytes of a text that shows nothing."""

_NUMBERED = re.compile(rb"%b([0-9]+)%b" % (LITERAL, _LITERAL_END))


class Literals:
    """Texts that no pass may touch, each replaced by a numbered marker until the end."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def hide(self, text: bytes) -> bytes:
        if not text:
            return SEAM
        self._texts.append(text)
        return b"%b%d%b" % (LITERAL, len(self._texts) - 1, _LITERAL_END)

    def restore(self, text: bytes) -> bytes:
        if not self._texts:
            return text
        return _NUMBERED.sub(lambda marker: self._texts[int(marker[1])], text)
