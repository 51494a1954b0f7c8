"""What a page is once it has been read, from wikitext or from HTML: a list of blocks. The writers see nothing else."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeAlias

from veritok._markup.characters import ALL_MARKERS, BREAK, CELL, INDENT, SEAM, lower

Block: TypeAlias = tuple[int, bytes, bytes]
"""A kind, a nesting and a text.

A heading's kind is its level, from 1 to 6. The nesting has a mark for each thing that the block is inside, the
outermost first: `>` for a quotation, and wikitext's `*`, `#`, `;` and `:` for lists. A dump has millions of blocks, so
they are bare tuples.
"""

PARAGRAPH = 0
LIST_ITEM = -1
PREFORMATTED = -2
"""One line whose spaces count."""
FIELD = -3
"""One line of an infobox."""
TABLE = -4
"""Rows parted by `BREAK`, the header first, each with the same number of cells parted by `CELL`."""

HEADINGS = {f"h{level}": level for level in range(1, 7)}
"""HTML's tags for headings, each with its kind."""

_LIST_MARKS = {"ul": b"*", "ol": b"#", "dl": b":"}
_SPACES = re.compile(rb"   *")  # Spelled so, the search is for two spaces and does not stop at every one.
_RUNS_ON = re.compile(rb"[(\[]|%b" % "（".encode())


class Outline:
    """The blocks of an HTML page or of a cell, as they are being gathered."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.kind = PARAGRAPH
        self.nesting = b""

    def add(self, text: bytes) -> None:
        """What follows in the same list item goes on inside it."""
        self.blocks.append((self.kind, self.nesting, text))
        if self.kind == LIST_ITEM:
            self.nesting = self.nesting[:-1] + b":"

    @contextmanager
    def inside(self, tag: str, parent_tag: str) -> Iterator[None]:
        """Make what is added meanwhile a heading, a quotation or an item, if the element is one."""
        outer = self.kind, self.nesting
        if tag in HEADINGS:
            self.kind, self.nesting = HEADINGS[tag], b""
        elif tag == "blockquote":
            self.kind, self.nesting = PARAGRAPH, self.nesting + b">"
        elif tag in ("li", "dt", "dd"):
            mark = b";" if tag == "dt" else _LIST_MARKS.get(parent_tag, b"*")
            self.kind, self.nesting = LIST_ITEM, self.nesting + mark
        yield
        self.kind, self.nesting = outer


@lru_cache(maxsize=4096)
def section_name(heading: bytes) -> bytes:
    """A heading without the differences of case and spacing that don't make it another section."""
    return b" ".join(lower(heading.translate(None, ALL_MARKERS)).split()).rstrip(b" :")


def without_sections(blocks: Iterable[Block], names: Set[bytes]) -> Iterator[Block]:
    """The blocks outside the sections of these names, and outside their subsections."""
    dropped_level = 0
    for block in blocks:
        if block[0] > 0 and not 0 < dropped_level < block[0]:
            dropped_level = block[0] if section_name(block[2]) in names else 0
        if not dropped_level:
            yield block


def without_empty_sections(blocks: Iterable[Block]) -> list[Block]:
    """The blocks that have text, under their headings. Only a heading's text may still be empty."""
    kept: list[Block] = []
    # A heading waits here until its section, or one inside it, proves to have text.
    headings: list[Block] = []
    for block in blocks:
        if block[0] > 0:
            while headings and headings[-1][0] >= block[0]:
                headings.pop()
            headings.append(block)
        elif block[2]:
            if headings:
                kept += headings
                headings.clear()
            kept.append(block)
    return kept


def on_one_line(blocks: Sequence[Block]) -> bytes:
    """The text of a table's cell. A line break becomes a space, and semicolons part the items of a list."""
    if len(blocks) == 1 and blocks[0][0] != TABLE:
        return blocks[0][2].replace(BREAK, b" ")
    pieces: list[bytes] = []
    previous = PARAGRAPH
    for kind, _, text in blocks:
        if kind == TABLE:
            text = listed(b", ".join(filter(None, row.split(CELL))) for row in text.split(BREAK))
        if text:
            is_listed = kind < 0 and previous < 0 and not pieces[-1].endswith((b",", b";", b":", b"."))
            pieces += b"; " if is_listed else b" ", text.replace(BREAK, b" ")
            previous = kind
    return b"".join(pieces[1:])


def field(label: bytes, value: Iterable[Block]) -> Block:
    """A line of an infobox, in which a line break mostly parts two values. It has no text unless it has a value."""
    items = [
        listed(block[2].split(BREAK), wraps=True)
        if block[0] != TABLE and ord(BREAK) in block[2]
        else on_one_line([block])
        for block in value
    ]
    label, text = label.replace(BREAK, b" ").removeprefix("•".encode()).strip(b" :" + SEAM), listed(items, wraps=True)
    return FIELD, b"*", b"%b: %b" % (label, text) if label and text else text


def listed(items: Iterable[bytes], wraps: bool = False) -> bytes:
    """The items with semicolons between them. With `wraps`, one in brackets belongs to the last."""
    pieces: list[bytes] = []
    for item in items:
        if item := item.strip(b" " + SEAM):
            runs_on = pieces and (pieces[-1].endswith((b",", b";", b":")) or (wraps and _RUNS_ON.match(item)))
            pieces += b" " if runs_on else b"; ", item
    return b"".join(pieces[1:])


def fold_runs(text: bytes) -> bytes:
    """The text without seams, and with one space for each run of them."""
    return _SPACES.sub(b" ", text.replace(SEAM, b""))


def write_plain(blocks: Iterable[Block]) -> bytes:
    """The blocks without any marks, and with a blank line between them, except within a list."""
    pieces: list[bytes] = []
    previous = PARAGRAPH
    for kind, _, text in blocks:
        if text:
            pieces += b"\n" if kind < 0 and previous < 0 else b"\n\n", text
        previous = kind
    page = fold_runs(b"".join(pieces))
    if ord(BREAK) in page:
        page = b"\n".join(filter(None, [line.strip(b" ") for line in page.split(BREAK)]))
    return page.lstrip(b"\n" + INDENT).replace(INDENT, b" ")
