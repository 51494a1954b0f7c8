"""From lines of wikitext to blocks: paragraphs, headings and lists, with a blank line between them."""

import re
from collections.abc import Iterator

from veritok.tasks.wikitext.entities import fold_spaces
from veritok.tasks.wikitext.markers import BLANK, BREAK, GAP, INDENT, ITEM, MISSING, SEAM
from veritok.tasks.wikitext.mending import close_harmless_gaps, mend

_SWITCH = re.compile(
    rb"__(?:(?i:(?:NO|FORCE)?TOC|NO(?:EDITSECTION|GALLERY|TITLECONVERT|CONTENTCONVERT|TC|CC))"
    rb"|(?:NO)?(?:INDEX|NEWSECTIONLINK)|HIDDENCAT|STATICREDIRECT|DISAMBIG|EXPECT[A-Z_]{1,30}?|NOGLOBAL|ARCHIVEDTALK"
    rb"|(?:KEIN_?)?INHALTSVERZEICHNIS(?:_ERZWINGEN)?|(?:AUCUN|FORCER)?SOMMAIRE|(?:NO|SIN_|FORZAR_?)?TDC"
    rb"|ABSCHNITTE_NICHT_BEARBEITEN|NICHT_INDEXIEREN|SECTIONNONEDITABLE|(?:NO|FORZA)?INDICE|%b)__"
    % "БЕЗ_ОГЛАВЛЕНИЯ|ОГЛАВЛЕНИЕ|目次(?:非表示|強制)?|[无無]?目[录錄]|(?:ΧΩΡΙΣ)?ΠΠ".encode()
)
_ITEM_PREFIX = re.compile(rb"\n(?:[*#:;]++|----++|%b++[*#:;]++)" % GAP)
_SPACES = re.compile(rb"   *")  # Spelled so, the search is for two spaces and does not stop at every one.
_HEADING = re.compile(rb"(={1,6})(.+)\1")

_EDGE = BLANK + BREAK + ITEM
_AROUND_A_HEADING = b" " + GAP
_SPECIAL_STARTS = frozenset(ITEM + GAP + b"= ")
# As numbers, bytes are compared and searched for several times faster.
_GAP, _ITEM, _MISSING, _SPACE = GAP + ITEM + MISSING + b" "
# The kinds of block. A heading's kind is its level, from 1 to 6.
_PARAGRAPH, _LIST_ITEM = 0, -1


def remove_switches(text: bytes) -> bytes:
    """Drop the magic words, such as __NOTOC__. Other words between underscores, such as __FILE__, are text."""
    return _SWITCH.sub(b"", text) if ord("_") in text else text


def mark_items(text: bytes) -> bytes:
    """Mark list items while markup still shields the text: the star of ''*word'' is not a bullet."""
    return _ITEM_PREFIX.sub(b"\n" + ITEM, text)


def lay_out(text: bytes) -> bytes:
    lines = close_harmless_gaps(fold_spaces(text) + b"\n").split(b"\n")
    text = _SPACES.sub(b" ", b"".join(_blocks(lines)).replace(SEAM, b""))
    if ord(BREAK) in text:
        text = b"\n".join(filter(None, [line.strip(b" ") for line in text.split(BREAK)]))
    return text.lstrip(b"\n" + INDENT).replace(INDENT, b" ")


def _blocks(lines: list[bytes]) -> list[bytes]:
    """The page's blocks, each after the newlines that part it from the one before.

    This loop sees every line of a dump, so the common cases make no calls of their own.
    """
    shown: list[bytes] = []
    # A heading waits here until its section, or one inside it, proves to have text.
    headings: list[tuple[int, bytes]] = []
    before_item = b"\n\n"
    for kind, block in _join_paragraphs(lines):
        if _GAP in block or _MISSING in block:
            block = mend(block.lstrip(ITEM))
        block = block.strip(_EDGE)
        if kind > 0:
            while headings and headings[-1][0] >= kind:
                headings.pop()
            headings.append((kind, block))
            before_item = b"\n\n"
        elif block:
            while headings:
                if heading := headings.pop(0)[1]:
                    shown.append(b"\n\n" + heading)
            shown.append(before_item if kind == _LIST_ITEM else b"\n\n")
            shown.append(block)
            before_item = b"\n" if kind == _LIST_ITEM else b"\n\n"
    return shown


def _join_paragraphs(lines: list[bytes]) -> Iterator[tuple[int, bytes]]:
    """The kind and the text of each block. The last of the `lines` must be empty."""
    paragraph: list[bytes] = []
    for line in lines:
        if not line:
            block = None
        elif line[0] not in _SPECIAL_STARTS:
            paragraph.append(line)
            continue
        elif line[0] == _ITEM:
            block = _LIST_ITEM, line
        elif line[0] == _SPACE:
            # Preformatted text keeps its lines, as a list does.
            block = _LIST_ITEM, _keep_indent(line)
        elif heading := _HEADING.fullmatch(line.strip(_AROUND_A_HEADING)):
            block = len(heading[1]), heading[2]
        elif line.strip(BLANK):
            paragraph.append(line)
            continue
        else:
            block = None
        if paragraph:
            yield _PARAGRAPH, b" ".join(paragraph)
            paragraph = []
        if block:
            yield block


def _keep_indent(line: bytes) -> bytes:
    text = line.lstrip(b" ")
    is_plain = text and text[0] not in _EDGE and _GAP not in text and _MISSING not in text
    return INDENT * (len(line) - len(text) - 1) + text if is_plain else text
