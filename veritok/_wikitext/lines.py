"""From the lines of wikitext to blocks: paragraphs, headings, list items and quotations."""

import re
from collections.abc import Iterator, Set
from functools import lru_cache

from veritok._markup.blocks import FIELD, LIST_ITEM, PARAGRAPH, PREFORMATTED, TABLE, Block, section_name
from veritok._markup.characters import BLANK, BREAK, GAP, HOLE, INDENT, ITEM, MISSING, ROLE, SEAM

EDGE = BLANK + BREAK + ITEM
"""What a block's text neither starts nor ends with."""

FIELD_LINE = b"\n%bfield%b" % (ROLE, ROLE)
"""Starts a line that holds a label, `CELL` and a value."""

_SWITCH = re.compile(
    rb"__(?:(?i:(?:NO|FORCE)?TOC|NO(?:EDITSECTION|GALLERY|TITLECONVERT|CONTENTCONVERT|TC|CC))"
    rb"|(?:NO)?(?:INDEX|NEWSECTIONLINK)|HIDDENCAT|STATICREDIRECT|DISAMBIG|EXPECT[A-Z_]{1,30}?|NOGLOBAL|ARCHIVEDTALK"
    rb"|(?:KEIN_?)?INHALTSVERZEICHNIS(?:_ERZWINGEN)?|(?:AUCUN|FORCER)?SOMMAIRE|(?:NO|SIN_|FORZAR_?)?TDC"
    rb"|ABSCHNITTE_NICHT_BEARBEITEN|NICHT_INDEXIEREN|SECTIONNONEDITABLE|(?:NO|FORZA)?INDICE|%b)__"
    % "БЕЗ_ОГЛАВЛЕНИЯ|ОГЛАВЛЕНИЕ|目次(?:非表示|強制)?|[无無]?目[录錄]|(?:ΧΩΡΙΣ)?ΠΠ".encode()
)
_ITEM_PREFIX = re.compile(rb"\n(?:[*#:;]++|----++|[%b]++[*#:;]++)" % (GAP + HOLE))
_NESTING = re.compile(rb"\n(?:[%b]*+([*#:;]++)|----++)" % (GAP + HOLE))
_BLOCK_TAG = re.compile(rb"<(/?)((?i:[uo]l|li|blockquote|h[1-6]))(?:\s[^<>]*+)?>")
_ANY_ROLE = re.compile(rb"%b[^%b\n]*+%b" % (ROLE, ROLE, ROLE))
_BEFORE_AN_ITEMS_TEXT = re.compile(rb"\A\s++(?![=%b]|\Z)" % ROLE)
_HEADING = re.compile(rb"(={1,6})(.+)\1")
_TOP_HEADING = re.compile(rb"\n(==?+)(?!=)([^\n]*+)")
_ENCLOSURES = (b"{{", b"}}"), (b"\n{|", b"\n|}"), (b"<table", b"</table")
_MAX_NESTING = 20

_AROUND_A_HEADING = b" " + GAP
_SPECIAL_STARTS = frozenset(ITEM + GAP + ROLE + b"= ")
# As numbers, bytes are compared and searched for several times faster.
_GAP, _HOLE, _ITEM, _MISSING, _ROLE, _SPACE = GAP + HOLE + ITEM + MISSING + ROLE + b" "


def remove_switches(text: bytes) -> bytes:
    """Drop the magic words, such as __NOTOC__. Other words between underscores, such as __FILE__, are text."""
    return _SWITCH.sub(b"", text) if ord("_") in text else text


def cut_last_sections(text: bytes, names: Set[bytes]) -> bytes:
    """Cut off the page's last sections if they have these names, which spares the later passes a tenth of it."""
    end = start = len(text)
    while (start := text.rfind(b"\n=", 0, start)) >= 0:
        if not (heading := _TOP_HEADING.match(text, start)):
            continue
        name, closes, rest = heading[2].partition(b"==")
        if heading[1] != closes or rest.strip() or section_name(name) not in names:
            break
        end = start
    # A heading inside a template or a table is left for `blocks.without_sections`.
    is_whole = all(text.count(opener, end) >= text.count(closer, end) for opener, closer in _ENCLOSURES)
    return text[:end] if is_whole else text


def mark_items(text: bytes) -> bytes:
    """Mark list items while markup still shields the text: the star of ''*word'' is not a bullet."""
    return _ITEM_PREFIX.sub(b"\n" + ITEM, text)


def mark_roles(text: bytes) -> bytes:
    """Like `mark_items`, but each item keeps its nesting, and HTML's lists, quotations and headings count too."""
    pieces = _NESTING.split(text)
    pieces[1::2] = map(start_line, pieces[1::2])
    pieces = _BLOCK_TAG.split(b"".join(pieces))
    marked = pieces[:1]
    lists = bytearray()
    for slash, tag, after in zip(pieces[1::3], map(bytes.lower, pieces[2::3]), pieces[3::3], strict=True):
        if tag == b"blockquote":
            marked += start_line(b"unquote" if slash else b"quote"), b"\n" + SEAM
        elif tag == b"li":
            marked.append(b"" if slash else start_line(bytes(lists[-_MAX_NESTING:]) or b"*"))
        elif tag.startswith(b"h"):
            marks = b"=" * int(tag[1:])
            marked.append(marks + b"\n" + SEAM if slash else b"\n" + marks)
        elif slash:
            del lists[-1:]
            marked.append(b"\n" + GAP)
        else:
            lists += b"#" if tag == b"ol" else b"*"
        marked.append(_BEFORE_AN_ITEMS_TEXT.sub(b"", after) if tag == b"li" and not slash else after)
    return b"".join(marked)


@lru_cache(maxsize=256)
def start_line(role: bytes | None) -> bytes:
    """A new line with this role: an item's nesting, a table's number, `quote` or `unquote`. None only sets it apart."""
    return b"\n%b%b%b" % (ROLE, (role or b":")[-_MAX_NESTING:], ROLE)


def remove_roles(text: bytes) -> bytes:
    """Drop the roles inside a block. A poem's lines have been joined, roles and all."""
    return _ANY_ROLE.sub(b"", text)


def split_blocks(text: bytes) -> Iterator[Block]:
    """Every block, as written. A table's text is still its number, and a field's has `CELL` after its label.

    This loop sees every line of a dump, so the common cases make no calls of their own.
    """
    paragraph: list[bytes] = []
    quotes = b""
    block: Block | None
    for line in (text + b"\n").split(b"\n"):
        if not line:
            block = None
        elif line[0] not in _SPECIAL_STARTS:
            paragraph.append(line)
            continue
        elif line[0] == _ITEM:
            block = LIST_ITEM, b"", line
        elif line[0] == _ROLE:
            role, _, line = line[1:].partition(ROLE)
            block = (LIST_ITEM, quotes + role, line) if role[0] in b"*#:;" else _by_role(role, line, quotes)
        elif line[0] == _SPACE and not quotes:
            block = PREFORMATTED, b"", _keep_indent(line)
        elif heading := _HEADING.fullmatch(line.strip(_AROUND_A_HEADING)):
            block = len(heading[1]), b"", heading[2]
        elif line.strip(BLANK):
            paragraph.append(line)
            continue
        else:
            block = None
        if paragraph:
            yield PARAGRAPH, quotes, b" ".join(paragraph)
            paragraph = []
        if block:
            yield block
            # An empty paragraph starts or ends a quotation, and a heading ends one that was never closed.
            if block[0] >= 0:
                quotes = block[1]


def _by_role(role: bytes, text: bytes, quotes: bytes) -> Block:
    if role == b"field":
        return FIELD, b"", text
    if role == b"quote":
        return PARAGRAPH, quotes[:_MAX_NESTING] + b">", b""
    if role == b"unquote":
        return PARAGRAPH, quotes[:-1], b""
    return (TABLE, b"", role) if role.isdigit() else (PARAGRAPH, quotes, text)


def _keep_indent(line: bytes) -> bytes:
    text = line.lstrip(b" ")
    is_plain = text and text[0] not in EDGE and _GAP not in text and _MISSING not in text and _HOLE not in text
    return INDENT * (len(line) - len(text) - 1) + text if is_plain else text
