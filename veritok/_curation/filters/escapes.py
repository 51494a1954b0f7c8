"""Reading text through the escapes of JSON, source code, Markdown, HTML and URLs, without losing one's place in it."""

import re
from bisect import bisect_right
from collections.abc import Iterator

ESCAPED_QUOTE = "\uff02"
"""What `\\"` reads as, so that it can't end what a bare quote began."""

_HEX = "[0-9A-Fa-f]"
_NAMED = {"commat": "@", "period": ".", "quot": '"', "apos": "'", "lt": "<", "gt": ">", "nbsp": " "}
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", '"': ESCAPED_QUOTE}
_TRAIL = f"%[89ABab]{_HEX}"
# By their first character: three searches for one character each are quicker than one search for any of them.
# Text that was escaped more than once has more backslashes, `&amp;` or `%25`.
_ESCAPES = {
    "\\": re.compile(rf"""\\\\{{0,15}}+(?:u(?P<hex>{_HEX}{{4}})|x(?P<byte>[0-7]{_HEX})|(?P<sign>[nrt"'@._+{{}}-]))"""),
    "&": re.compile(
        rf"&(?:amp;)?(?:#(?P<decimal>[0-9]{{1,5}})|#[xX](?P<hex>{_HEX}{{1,5}})|(?P<name>{'|'.join(_NAMED)}));"
    ),
    "%": re.compile(
        rf"%(?:25)?(?:(?P<byte>[0-7]{_HEX})|(?P<utf8>[CDcd]{_HEX}{_TRAIL}|[Ee]{_HEX}{_TRAIL}{_TRAIL}))",
    ),
}


class Unescaped:
    """A text in which each escape is the one character that it means."""

    def __init__(self, escaped: str) -> None:
        pieces, done = list[str](), 0
        self._ends, self._lost = [0], [0]
        for escape in sorted(_escapes(escaped), key=re.Match.start):
            pieces += escaped[done : escape.start()], _character(escape)
            done = escape.end()
            self._lost.append(self._lost[-1] + len(escape[0]) - 1)
            self._ends.append(done - self._lost[-1])
        self.text = "".join([*pieces, escaped[done:]])

    def place(self, place: int) -> int:
        """Where a place in `text` is in the escaped text."""
        return place + self._lost[bisect_right(self._ends, place) - 1]


def _escapes(text: str) -> Iterator[re.Match[str]]:
    """None holds the first character of another kind, so they never overlap."""
    for first, pattern in _ESCAPES.items():
        if first in text:
            yield from pattern.finditer(text)


def _character(escape: re.Match[str]) -> str:
    value = escape[escape.lastindex or 0]
    match escape.lastgroup:
        case "sign":
            return _LETTERS.get(value, value)
        case "name":
            return _NAMED[value]
        case "utf8":
            return bytes.fromhex(value.replace("%", "")).decode(errors="replace")[0]
        case kind:
            return chr(int(value, 10 if kind == "decimal" else 16))
