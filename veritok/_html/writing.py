"""From the paragraphs that are kept to the page's text, through the writers that wikis have."""

import re
import string
from collections.abc import Iterator, Sequence

from turbohtml import Element

from veritok._html.elements import PREFORMATTED_TAGS
from veritok._html.layout import Box, Layout
from veritok._markup import grid
from veritok._markup.blocks import HEADINGS, PARAGRAPH, TABLE, Block, Outline, write_plain
from veritok._markup.characters import BREAK, CELL
from veritok._markup.markdown import write_markdown
from veritok._markup.typography import with_plain_spaces

_MAX_HEADING_PARAGRAPHS = 2
"""A heading with more was never closed."""
_NESTING_TAGS = frozenset({*HEADINGS, "blockquote", "li", "dt", "dd"})
_MAX_CELL_PARAGRAPHS = 8
_NEVER_IN_A_CELL = PREFORMATTED_TAGS | {"table", "h1", "h2"}
_CODE_LANGUAGE = re.compile(r"(?<![^ ])(?:language-|lang-|highlight-(?:source-)?|brush: ?)([A-Za-z0-9+#._-]+)")
_NUMBER = re.compile(r"[0-9]{1,8}")
_LETTERS = {"a": string.ascii_lowercase, "A": string.ascii_uppercase}
# A formula that the page leaves to a script to draw. Markdown must not escape it.
_TEX = re.compile(
    rb"\$\$[^$%(markers)b]++\$\$|\$(?=[^ ])[^$%(markers)b]++(?<! )\$(?![0-9])"
    rb"|(?<!\\)\\[(\[](?>(?:[^\\%(markers)b]++|\\[^()\[\]%(markers)b])+)\\[)\]]" % {b"markers": rb"\xf5-\xff"}
)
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
        marks = self._marks(box, outline) if self._is_markdown and box.tag == "ol" else {}
        for item in self._contents[box]:
            if isinstance(item, bytes):
                if text := self._listing(item, box) if box.tag in PREFORMATTED_TAGS else self._prose(item):
                    outline.add(text)
            elif item.tag == "table" and self._holds_data(item):
                outline.blocks += self._table(item)
            elif item.tag in HEADINGS and item.stop - item.start > _MAX_HEADING_PARAGRAPHS:
                self._add(item, outline)
            elif item.element in marks:
                self._add(item, own := Outline())
                outline.blocks += self._numbered(own.blocks, marks[item.element])
            elif item.tag in _NESTING_TAGS:
                with outline.inside(item.tag, box.tag):
                    self._add(item, outline)
            else:
                self._add(item, outline)

    def _marks(self, box: Box, outline: Outline) -> dict[Element, bytes]:
        """The number or letter of each item of a list, unless Markdown's writer would count them so itself."""
        element = box.element
        items = [node for node in element if isinstance(node, Element) and node.tag == "li"]
        step = 1 if element.attr("reversed") is None else -1
        number, marks = _number(element, "start", 1 if step > 0 else len(items)), {}
        letters = _LETTERS.get(element.attr("type") or "", "")
        for item in items:
            number = _number(item, "value", number)
            marks[item] = (letters[number - 1] if 0 < number <= len(letters) else str(number)).encode()
            number += step
        follows_another = bool(outline.blocks) and outline.blocks[-1][1].startswith(outline.nesting + b"#")
        is_usual = list(marks.values()) == [b"%d" % number for number in range(1, len(items) + 1)]
        return {} if is_usual and not follows_another else marks

    def _numbered(self, blocks: list[Block], number: bytes) -> list[Block]:
        mark = self._layout.literals.hide_formula(number + b".")
        if blocks and blocks[0][:2] == (PARAGRAPH, b""):
            return [(PARAGRAPH, b"", b"%b %b" % (mark, blocks[0][2])), *blocks[1:]]
        return [(PARAGRAPH, b"", mark), *blocks]

    def _prose(self, text: bytes) -> bytes:
        text = with_plain_spaces(_WRAPPED.sub(b"", text)).strip(b" " + BREAK)
        return _TEX.sub(lambda tex: self._layout.literals.hide_formula(tex[0]), text) if self._is_markdown else text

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
        blocks, lost_rows = grid.arrange(caption, rows)
        if lost_rows or not any(kind == TABLE for kind, _, _ in blocks):
            lines = BREAK.join(CELL.join(cell.text for cell in row.cells) for row in rows)
            blocks = [(PARAGRAPH, b"", caption.text), (PARAGRAPH, b"", lines)]
        if self._is_markdown:
            return [block if block[0] == TABLE else (*block[:2], block[2].replace(CELL, b" ")) for block in blocks]
        return [(PARAGRAPH, b"", _with_tabs(text)) for _, _, text in blocks]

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


def _number(element: Element, attribute: str, otherwise: int) -> int:
    return int(given[0]) if (given := _NUMBER.fullmatch(element.attr(attribute) or "")) else otherwise


def _with_tabs(table: bytes) -> bytes:
    return b"\n".join(filter(None, (row.rstrip(CELL).replace(CELL, b"\t") for row in table.split(BREAK))))
