"""An infobox's fields, from the arguments of its template. The labels that Wikipedia shows are in the template, which
the page does not hold, so the arguments' names stand in for them."""

import re
from functools import lru_cache
from typing import NamedTuple

from veritok._markup.characters import ALL_MARKERS, BLANK, CELL, GAP, lower, upper_first
from veritok._wikitext.calls import Call
from veritok._wikitext.editions import load_language
from veritok._wikitext.lines import FIELD_LINE
from veritok._wikitext.tables import remove_tables

_MAX_NAME_BYTES = 80
_NOT_A_NAME = re.compile(rb"[\n<>{}\[\]|]|\A[0-9]*\Z")
_DIGITS = b"0123456789"
_NUMBER_AFTER_A_WORD = re.compile(rb"(?<=[a-z\x80-\xbf])(?=[0-9])")
# The name of a file, a size, a colour, a style, or a switch.
_NOT_TEXT = re.compile(
    rb"(?i)(?>(?:[^.\[\]<>]*+\.)+)(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|mp3|wav|flac|midi?|pdf|djvu|stl|map)"
    rb"|[0-9.]*+(?:x[0-9]++)? ?(?:px|em)|#[0-9a-f]{3,8}"
    rb"|(?:background|border|colou?r|font|text|width|padding|margin|line|white)[-a-z]*+ ?:.*"
    rb"|y|n|yes|no|on|off|true|false"
)
_NEW_ITEM = re.compile(rb"\n[ %b]*+[*#:;]++|\n\n|\A[*#]++|</?(?i:[uo]l|li|blockquote|h[1-6])\b[^<>]*+>" % GAP)


class _Name(NamedTuple):
    label: bytes
    stem: bytes
    """The name in lower case, without its digits."""
    digits: bytes
    is_seen: bool


def fields(call: Call) -> bytes:
    """A line for each argument that is text, then those of any infobox inside it."""
    code, edition = call.language.code.decode(), call.language.edition
    given = [
        (_read_name(name[: _MAX_NAME_BYTES + 1], code, edition), value)
        for name, value in call.arguments.items()
        if value.strip(BLANK)
    ]
    # Some boxes take a label and its value as two arguments, such as `leader_title2` and `leader_name2`.
    labelled = call.language.tables["labelled_argument"]
    labels = {(labelled[name.stem], name.digits): value for name, value in given if name.stem in labelled}
    present = {(name.stem, name.digits) for name, _ in given} if labels else set()
    lines = []
    for name, written in given:
        value, starts_inner, inner = written.partition(FIELD_LINE[1:])
        is_label = name.stem in labelled and (labelled[name.stem], name.digits) in present
        if name.is_seen and not is_label and not _NOT_TEXT.fullmatch(value.strip(BLANK)):
            label = labels.get((name.stem, name.digits))
            label = _in_one_line(label).replace(CELL, b" ") if label else name.label
            lines.append(FIELD_LINE + label + CELL + _in_one_line(value))
        if starts_inner:
            lines += (b"\n" + line for line in (starts_inner + inner).split(b"\n") if line.startswith(starts_inner))
    return b"".join(lines) + b"\n" + GAP if lines else GAP


def _in_one_line(value: bytes) -> bytes:
    """The value with `CELL` between its items."""
    if ord("\n") in value or ord("<") in value or value.startswith((b"*", b"#")):
        value = _NEW_ITEM.sub(CELL, remove_tables(value)).replace(b"\n", b" ")
    return value


@lru_cache(maxsize=1 << 14)
def _read_name(name: bytes, code: str, edition: int) -> _Name:
    language = load_language(code, edition)
    words = name.translate(None, ALL_MARKERS).replace(b"_", b" ").replace(b"-", b" ").split()
    stem = b" ".join(lower(b" ".join(words)).translate(None, _DIGITS).split())
    units = language.tables["unit"]
    label = b" ".join(
        units[word] if word[-1:].isdigit() and word in units else _NUMBER_AFTER_A_WORD.sub(b" ", word) for word in words
    )
    is_name = len(name) <= _MAX_NAME_BYTES and not _NOT_A_NAME.search(name)
    is_seen = is_name and not _unseen(language.unseen_fields).fullmatch(stem)
    return _Name(upper_first(label), stem, bytes(byte for byte in name if byte in _DIGITS), is_seen)


@lru_cache(maxsize=16)
def _unseen(patterns: frozenset[bytes]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(re.escape(pattern).replace(rb"\*", b".*") for pattern in sorted(patterns)))
