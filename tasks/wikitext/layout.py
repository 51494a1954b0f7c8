"""From lines of wikitext to blocks: paragraphs, headings and lists, with a blank line between them."""

import re

from veritok.tasks.wikitext.entities import fold_typography
from veritok.tasks.wikitext.markers import BLANK, BREAK, GAP, ITEM, MISSING, SEAM
from veritok.tasks.wikitext.mending import close_harmless_gaps, mend

_SWITCH = re.compile(
    rb"__(?:(?i:(?:NO|FORCE)?TOC|NO(?:EDITSECTION|GALLERY|TITLECONVERT|CONTENTCONVERT|TC|CC))"
    rb"|(?:NO)?(?:INDEX|NEWSECTIONLINK)|HIDDENCAT|STATICREDIRECT|DISAMBIG|EXPECT[A-Z_]{1,30}?|NOGLOBAL|ARCHIVEDTALK"
    rb"|(?:KEIN_?)?INHALTSVERZEICHNIS(?:_ERZWINGEN)?|(?:AUCUN|FORCER)?SOMMAIRE|(?:NO|SIN_|FORZAR_?)?TDC|%b)__"
    % "БЕЗ_ОГЛАВЛЕНИЯ|ОГЛАВЛЕНИЕ|目次(?:非表示|強制)?|[无無]?目[录錄]|(?:ΧΩΡΙΣ)?ΠΠ".encode()
)
_ITEM_PREFIX = re.compile(rb"\n(?:[*#:;]++|----++|%b++[*#:;]++)" % GAP)
_SPACES = re.compile(rb"  +")
_BREAKS = re.compile(rb"%b[ %b]*+" % (BREAK, BREAK))

_EDGE = BLANK + BREAK + ITEM
_ITEM, _GAP, _MISSING, _EQUALS, _SPACE = ITEM + GAP + MISSING + b"= "
_MAX_LEVEL = 6


def remove_switches(text: bytes) -> bytes:
    """Drop the magic words, such as __NOTOC__. Other words between underscores, such as __FILE__, are text."""
    return _SWITCH.sub(b"", text) if b"_" in text else text


def mark_items(text: bytes) -> bytes:
    """Mark list items while markup still shields the text: the star of ''*word'' is not a bullet."""
    return _ITEM_PREFIX.sub(b"\n" + ITEM, text)


def lay_out(text: bytes) -> bytes:
    text = b"".join(_blocks(close_harmless_gaps(text).split(b"\n")))
    text = _SPACES.sub(b" ", fold_typography(text.replace(SEAM, b"")))
    if BREAK in text:
        text = _BREAKS.sub(BREAK, text).replace(b" " + BREAK, BREAK).replace(BREAK, b"\n")
    return text.lstrip(b"\n")


def _blocks(lines: list[bytes]) -> list[bytes]:
    """The page's blocks, each after the newlines that part it from the one before."""
    shown: list[bytes] = []
    paragraph: list[bytes] = []
    # A heading waits here until its section, or one inside it, proves to have text.
    headings: list[tuple[int, bytes]] = []
    in_list = False

    def add(block: bytes, is_item: bool) -> None:
        nonlocal in_list
        block = _finish(block)
        if block:
            if headings:
                shown.extend(b"\n\n" + heading for _, heading in headings if heading)
                headings.clear()
                in_list = False
            shown.append(b"\n" if is_item and in_list else b"\n\n")
            shown.append(block)
            in_list = is_item

    for line in [*lines, b""]:
        first = line[0] if line else _ITEM
        heading = _heading(line) if first in (_EQUALS, _GAP) else None
        is_prose = first not in (_ITEM, _SPACE) and not heading and (first != _GAP or line.strip(BLANK))
        if is_prose:
            paragraph.append(line)
            continue
        if paragraph:
            add(b" ".join(paragraph), False)
            paragraph.clear()
        if heading:
            while headings and headings[-1][0] >= heading[0]:
                headings.pop()
            headings.append(heading)
        elif line and first != _GAP:
            add(line.removeprefix(ITEM), True)
    return shown


def _heading(line: bytes) -> tuple[int, bytes] | None:
    """The level and the text, if the line is a heading."""
    line = line.strip(b" \t" + GAP)
    title = line.strip(b"=")
    opening = len(line) - len(line.lstrip(b"="))
    level = min(opening, len(line) - opening - len(title), _MAX_LEVEL)
    return (level, _finish(line[level:-level])) if level else None


def _finish(block: bytes) -> bytes:
    if _GAP in block or _MISSING in block:
        block = mend(block)
    return block.strip(_EDGE)
