"""Character references, and the characters that only steer typesetting."""

import re
from functools import lru_cache
from html.entities import html5

from veritok.tasks.wikitext.markers import SEAM

_REFERENCE = re.compile(rb"&(#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});")

# The seam keeps a space at the start of a line from indenting it.
_SPACE = SEAM + b" "
# Typographic spaces become plain ones. Joiners spell words, and stay.
_PLAIN = {
    **dict.fromkeys("\t\n\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f", _SPACE),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", SEAM),
    "=": SEAM + b"=",
}
_NO_BREAK_SPACE = re.compile("\u00a0".encode())


def decode_entities(text: bytes) -> bytes:
    """Replace each valid character reference by its character, once: `&amp;lt;` gives `&lt;`."""
    if ord("&") not in text:
        return text
    pieces = _REFERENCE.split(text)
    pieces[1::2] = map(_character, pieces[1::2])
    return b"".join(pieces)


def fold_spaces(text: bytes) -> bytes:
    """Make tabs and no-break spaces plain ones."""
    text = text.replace(b"\t", b" ")
    return _NO_BREAK_SPACE.sub(_SPACE, text) if 0xC2 in text else text


@lru_cache(maxsize=4096)
def _character(name: bytes) -> bytes:
    character = _numbered(name[1:]) if name.startswith(b"#") else html5.get(name.decode() + ";")
    if character is None:
        return b"&%b;" % name
    return _PLAIN.get(character) or character.encode()


def _numbered(number: bytes) -> str | None:
    code = int(number[1:], 16) if number[0] in b"xX" else int(number)
    if 0x80 <= code <= 0x9F:
        # Old pages number their dashes and quotes as Windows-1252 does, and browsers played along.
        return bytes([code]).decode("cp1252", errors="ignore")
    is_valid = code in (0x09, 0x0A) or 0x20 <= code <= 0xD7FF or 0xE000 <= code <= 0xFFFD or 0x10000 <= code <= 0x10FFFF
    return chr(code) if is_valid else None
