"""From the paragraphs that are kept to the page's text, through the writers that wikis have."""

import re
from collections.abc import Iterator, Sequence

from turbohtml import Element

from veritok._html.elements import PREFORMATTED_TAGS
from veritok._html.layout import Box, Layout
from veritok._markup import grid
from veritok._markup.blocks import HEADINGS, PARAGRAPH, TABLE, Block, Outline, write_plain
from veritok._markup.characters import BREAK
from veritok._markup.markdown import write_markdown
from veritok._markup.typography import with_plain_spaces

_MAX_HEADING_PARAGRAPHS = 2
"""A heading with more was never closed."""
_NESTING_TAGS = frozenset({*HEADINGS, "blockquote", "li", "dt", "dd"})
_MAX_CELL_PARAGRAPHS = 8
_NEVER_IN_A_CELL = PREFORMATTED_TAGS | {"table", "h1", "h2"}
_CODE_LANGUAGE = re.compile(r"(?<![^ ])(?:language-|lang-|highlight-(?:source-)?|brush: ?)([A-Za-z0-9+#._-]+)")
_NUMBER = re.compile(r"[0-9]{1,8}")
# Chinese and Japanese have no spaces, so a browser shows none where the source goes on in a new line.
_UNSPACED = rb"(?:[\xe3-\xe9][\x80-\xbf]|\xef\xbc)[\x80-\xbf]"
_WRAPPED = re.compile(rb"\n(?<=%b\n)[ \t]*+(?=%b)" % (_UNSPACED, _UNSPACED))


def write(layout: Layout, kept: Sequence[bool], is_markdown: bool) -> str:
    """The text of these paragraphs."""
    if not any(kept):
        return ""
    blocks = [block for block in _Writer(layout, kept, is_markdown).blocks_of(layout.boxes[0]) if block[2]]
    literals = layout.literals
    text = write_markdown(blocks, b"", literals) if is_markdown else literals.restore(write_plain(blocks))
    return text.decode(errors="ignore")  # markers are not UTF-8


class _Writer:
    def __init__(self, layout: Layout, kept: Sequence[bool], is_markdown: bool) -> None:
        self._layout, self._is_markdown = layout, is_markdown
        self._contents: dict[Box, list[Box | bytes]] = {}
        """The boxes that hold something kept, each with the boxes and the paragraphs that stand directly in it."""
        for paragraph in (paragraph for paragraph, is_kept in zip(layout.paragraphs, kept, strict=True) if is_kept):
            item: Box | bytes = paragraph.text
            box: Box | None = layout.boxes[paragraph.box]
            while box and box not in self._contents:
                self._contents[box] = [item]
                item, box = box, box.parent
            if box:
                self._contents[box].append(item)

    def blocks_of(self, box: Box) -> list[Block]:
        outline = Outline()
        self._add(box, outline)
        return outline.blocks

    def _add(self, box: Box, outline: Outline) -> None:
        number = self._first_number(box)
        for item in self._contents[box]:
            if isinstance(item, bytes):
                if text := self._listing(item, box) if box.tag in PREFORMATTED_TAGS else _as_shown(item):
                    outline.add(text)
            elif item.tag == "table" and self._holds_data(item):
                outline.blocks += self._table(item)
            elif item.tag in HEADINGS and item.stop - item.start > _MAX_HEADING_PARAGRAPHS:
                self._add(item, outline)
            elif number is not None and item.tag == "li":
                self._add(item, own := Outline())
                outline.blocks += self._numbered(own.blocks, number)
                number += 1
            elif item.tag in _NESTING_TAGS:
                with outline.inside(item.tag, box.tag):
                    self._add(item, outline)
            else:
                self._add(item, outline)

    def _first_number(self, box: Box) -> int | None:
        """That of a list that goes on from an earlier one. Markdown's writer would count it from 1."""
        start = box.element.attr("start") if self._is_markdown and box.tag == "ol" else None
        return int(start) if start and start != "1" and _NUMBER.fullmatch(start) else None

    def _numbered(self, blocks: list[Block], number: int) -> list[Block]:
        mark = self._layout.literals.hide_formula(b"%d." % number)
        if blocks and blocks[0][:2] == (PARAGRAPH, b""):
            return [(PARAGRAPH, b"", b"%b %b" % (mark, blocks[0][2])), *blocks[1:]]
        return [(PARAGRAPH, b"", mark), *blocks]

    def _listing(self, code: bytes, box: Box) -> bytes:
        literals, inner = self._layout.literals, box.element.select_one("code")
        outer = box.parent or box
        classes = [inner.attr("class") if inner else "", box.classes, outer.classes, (outer.parent or outer).classes]
        language = _CODE_LANGUAGE.search(" ".join(filter(None, classes)))
        code = literals.restore(code).replace("\xa0".encode(), b" ").rstrip().lstrip(b"\n")
        return literals.hide_listing(code, language[1].encode() if language else b"").strip(BREAK) if code else b""

    def _holds_data(self, table: Box) -> bool:
        """Whether its cells are values, and not parts of the page that are set side by side."""
        boxes = list(self._inside(table))
        cells = [box for box in boxes if box.tag in ("td", "th")]
        most = _MAX_CELL_PARAGRAPHS if any(cell.tag == "th" for cell in cells) else _MAX_CELL_PARAGRAPHS // 2
        return (
            len(cells) > sum(box.tag == "tr" for box in boxes)
            and all(cell.stop - cell.start <= most for cell in cells)
            and not any(box.tag in _NEVER_IN_A_CELL for box in boxes)
            and all(isinstance(row, Box) and row.tag in ("tr", "caption") for row in self._contents[table])
        )

    def _inside(self, table: Box) -> Iterator[Box]:
        """The kept boxes in a table, up to the first table among them."""
        boxes = self._layout.boxes
        for number in range(table.number + 1, len(boxes)):
            if (box := boxes[number]).start >= table.stop:
                return
            if box in self._contents:
                yield box
                if box.tag == "table":
                    return

    def _table(self, table: Box) -> list[Block]:
        caption, rows = grid.Cell(), []
        for box in self._contents[table]:
            assert isinstance(box, Box)
            if box.tag == "tr":
                rows.append(self._row(box))
            else:
                caption.fill([*caption.blocks, *self.blocks_of(box)])
        if self._is_markdown:
            arranged = grid.arrange(caption, rows)
            if any(kind == TABLE for kind, _, _ in arranged.blocks) and not arranged.lost_rows:
                return arranged.blocks
        between, end = (b" ", BREAK) if self._is_markdown else (b"\t", b"\n")
        lines = [between.join(cell.text for cell in row.cells).rstrip(between) for row in rows]
        return [(PARAGRAPH, b"", text) for text in (caption.text, end.join(lines)) if text]

    def _row(self, row: Box) -> grid.TableRow:
        """With its empty cells, which have no boxes."""
        filled = {box.element: box for box in self._contents[row] if isinstance(box, Box)}
        cells = []
        for element in row.element:
            if isinstance(element, Element) and element.tag in ("td", "th"):
                cells.append(cell := grid.Cell(is_header=element.tag == "th"))
                cell.set_spans(*((element.attr(name) or "").encode() for name in ("rowspan", "colspan")))
                if element in filled:
                    cell.fill(self.blocks_of(filled[element]))
        return grid.TableRow(cells)


def _as_shown(text: bytes) -> bytes:
    return with_plain_spaces(_WRAPPED.sub(b"", text)).strip(b" " + BREAK)
