"""Text for people: decoded from their files, made safe to show or to use as a name, and worded for messages."""

import json
import re
from collections.abc import Mapping, Sequence

_BIDI_CONTROLS = (0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
UNPRINTABLE = frozenset({*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *_BIDI_CONTROLS}) - {ord("\t")}
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in UNPRINTABLE}


def encoding_of(data: bytes) -> str:
    """UTF-8, -16 or -32: by a byte-order mark, or else by how text that starts in ASCII looks in each."""
    return json.detect_encoding(data)


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark."""
    return data.decode(encoding_of(data), errors)


def printable(text: str) -> str:
    """Users' text as part of one line: whatever could end the line, reorder it or steer a terminal is spelt out."""
    return text.translate(_ESCAPES)


def slug(text: str, fallback: str = "data", length: int = 100) -> str:
    """The nearest name to a file's stem or the like that a ref can have, which must not look like a digest."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[:length] or fallback
    return f"{fallback}-{name}" if re.fullmatch("[0-9a-fA-F]{12,}", name) else name


def plural(count: int, noun: str) -> str:
    """As in "1 file" and "1,024 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], separator: str, limit: int = 3) -> str:
    """As in "a, b, c, and 4 more"."""
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *more])


def format_size(size: float) -> str:
    """Bytes in decimal units, as in "51.8 kB"."""
    for unit in "B", "kB", "MB", "GB":
        if size < 999.5:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def describe_share(tokens: int, by_source: Mapping[str, int]) -> str:
    """Some tokens, and their percentage of those of all sources."""
    return f"{plural(tokens, 'token')} ({tokens / max(sum(by_source.values()), 1):.1%})"
