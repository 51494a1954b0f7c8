"""Blocks from the HTML that Wikipedia rendered, as Parsoid writes it. There every template has already been run."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from veritok._markup import grid
from veritok._markup.blocks import HEADINGS, Block, Outline, field, on_one_line
from veritok._markup.characters import BREAK, GAP, Literals
from veritok._markup.typography import STYLED_TEX, with_plain_spaces
from veritok._wikitext.editions import Language, load_language
from veritok._wikitext.extensions import render_literal
from veritok._wikitext.lines import EDGE
from veritok._wikitext.punctuation import close_gaps, close_harmless_gaps
from veritok._wikitext.tags import render_script, style_display
from veritok._wikitext.writer import Markup, PageWriter

# Browsers stop nesting at 512, and real pages stay under 50. Deeper elements give their bare text.
_MAX_DEPTH = 120
# A picture this wide has its cell or box to itself, and the text beside it is its caption. Flags and icons are smaller.
_PICTURE_WIDTH = 60

_MEDIA = ("figure", "figure-inline", "figcaption", "audio", "video", "map")
_UNSEEN_TAGS = frozenset({"-comment", "style", "script", "noscript", "template", "link", "meta", "rp", *_MEDIA})
_UNSEEN_ROLES = frozenset({"navigation", "note"})
_PLAIN_TAGS = frozenset({"a", "b", "i"})
_CONTAINERS = frozenset({*HEADINGS, "ul", "ol", "dl", "li", "dt", "dd", "blockquote"})
_BOXES = frozenset({"p", "div", "section", "center", "hr", "tr", "td", "th", "caption", "details", "summary"})
_FORMULAS = ("math", "chem", "ce")

_DIGIT = re.compile("[0-9]")
_CODE_LANGUAGE = re.compile(rb"mw-highlight-lang-([A-Za-z0-9+#._-]+)")


class HtmlCleaner:
    """Turns the rendered pages of one wiki into plain text or Markdown. The arguments are those of `Cleaner`."""

    def __init__(
        self, language: str, edition: int, *, markup: Markup = "plain", drop_sections: Sequence[str] | None = None
    ) -> None:
        self._language = load_language(language, edition)
        self._writer = PageWriter(self._language, markup, drop_sections)
        self.lost_rows = 0
        """How many rows of tables Markdown lacks because their spans would multiply their text."""

    def clean(self, html: str, title: str) -> str:
        """The page's text."""
        page = _PageWalk(self._language, self._writer.keeps_structure, title)
        body = LexborHTMLParser(html).body
        blocks = page.blocks_of(body, depth=0) if body else []
        self.lost_rows += page.lost_rows
        return self._writer.write(self._writer.select(blocks), title, page.literals)


class _Flow(Outline):
    """An outline, and the pieces of its next block."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[bytes] = []

    def end_block(self) -> None:
        text = b"".join(self.pieces)
        self.pieces.clear()
        if self.kind <= 0 and not text.strip():
            return
        text = with_plain_spaces(text).strip(b" " + BREAK)
        if ord(GAP) in text:
            text = close_gaps(close_harmless_gaps(text))
        if (text := text.strip(EDGE)) or self.kind > 0:
            self.add(text)


class _InfoboxRow(NamedTuple):
    line: Block
    is_heading: bool = False


class _PageWalk:
    """One walk through a page's elements, which never enters those that a reader of the text doesn't want."""

    def __init__(self, language: Language, keeps_structure: bool, title: str) -> None:
        self._language = language
        self._unseen_classes = language.unseen_classes
        self._infobox_classes = language.infobox_classes
        self._keeps_structure = keeps_structure
        self._title = title.encode(errors="ignore")
        self._tables_open = 0
        self.literals = Literals()
        self.lost_rows = 0

    def blocks_of(self, node: LexborNode, depth: int) -> list[Block]:
        flow = _Flow()
        self._read_children(node, flow, depth)
        flow.end_block()
        return flow.blocks

    def _read_children(self, parent: LexborNode, flow: _Flow, depth: int) -> None:
        if depth > _MAX_DEPTH:
            flow.pieces.append(parent.text().encode())
            return
        for node in parent.iter(include_text=True):
            if (text := node.text_content) is not None:
                flow.pieces.append(text.encode())
            elif (tag := node.tag or "") in _UNSEEN_TAGS or b"mw-ref" in (classes := _classes(node)):
                continue
            elif tag == "img":
                flow.pieces.append(GAP)
            elif tag in _PLAIN_TAGS and not classes:
                self._read_children(node, flow, depth + 1)
            elif self._is_unseen(node, classes):
                flow.pieces.append(GAP)
            else:
                self._read_element(node, tag, classes, flow, depth + 1)

    def _is_unseen(self, node: LexborNode, classes: Sequence[bytes]) -> bool:
        if not self._unseen_classes.isdisjoint(classes):
            return True
        attributes = node.attrs
        style = attributes.get("style")
        if style and "none" in style and style_display({b"style": style.encode()}) == b"none":
            # A reader can unfold this.
            return b"mw-collapsible-content" not in classes and b"NavContent" not in classes
        return attributes.get("role") in _UNSEEN_ROLES

    def _read_element(self, node: LexborNode, tag: str, classes: Sequence[bytes], flow: _Flow, depth: int) -> None:
        if b"mwe-math-element" in classes:
            flow.pieces.append(self._formula(node))
        elif tag == "table" or not self._infobox_classes.isdisjoint(classes):
            flow.end_block()
            flow.blocks += self._box(node, classes, depth)
        elif tag in _BOXES:
            flow.end_block()
            self._read_children(node, flow, depth)
            flow.end_block()
        elif tag == "span" and (variant := node.attrs.get("data-mw-variant")):
            if body := LexborHTMLParser(_chosen_variant(variant, self._language)).body:
                self._read_children(body, flow, depth + _MAX_DEPTH // 4)
        elif tag == "br":
            flow.pieces.append(BREAK)
        elif tag in ("sup", "sub"):
            previous = flow.pieces[-1][-1:] if flow.pieces else b""
            text = on_one_line(self.blocks_of(node, depth)).replace(b"&", b"&amp;")
            script = render_script(text, tag == "sup", ord(previous or b" "), self._language)
            flow.pieces.append(script.replace(b"&amp;", b"&"))
        elif tag == "rt":
            flow.pieces.append(b"(%b)" % on_one_line(self.blocks_of(node, depth)))
        elif tag == "pre":
            flow.pieces.append(self._listing(node))
        elif tag in _CONTAINERS:
            self._read_container(node, tag, flow, depth)
        else:
            self._read_children(node, flow, depth)

    def _read_container(self, node: LexborNode, tag: str, flow: _Flow, depth: int) -> None:
        flow.end_block()
        with flow.inside(tag, node.parent.tag or "" if node.parent else ""):
            if tag in HEADINGS:
                flow.pieces.append(on_one_line(self.blocks_of(node, depth)))
            else:
                self._read_children(node, flow, depth)
            flow.end_block()

    def _formula(self, node: LexborNode) -> bytes:
        """The TeX as its author typed it, or else as the page's MathML quotes it."""
        extension = _json_object(node.attrs.get("data-mw"))
        name, body = extension.get("name"), extension.get("body")
        if name in _FORMULAS and isinstance(body, dict) and isinstance(body.get("extsrc"), str):
            tex = body["extsrc"]
        else:
            math = node.css_first("math")
            name, tex = "math", (math.attrs.get("alttext") if math else None) or ""
            tex = styled[1] if (styled := STYLED_TEX.fullmatch(tex)) else tex
        return render_literal(name.encode(), b"", tex.encode(errors="ignore"), self.literals, self._language)

    def _listing(self, node: LexborNode) -> bytes:
        code = node.text().encode().rstrip().lstrip(b"\n")
        language = _CODE_LANGUAGE.search(b" ".join(_classes(node.parent)) if node.parent else b"")
        return self.literals.hide_listing(code, language[1] if language else b"") if code else b""

    def _box(self, node: LexborNode, classes: Sequence[bytes], depth: int) -> list[Block]:
        """What a table or an infobox shows."""
        if not self._keeps_structure:
            return []
        if self._tables_open >= grid.MAX_DEPTH:
            self.lost_rows += sum(1 for _ in self._rows(node))
            return []
        self._tables_open += 1
        is_table = self._infobox_classes.isdisjoint(classes)
        blocks = self._table(node, depth) if is_table else _without_idle_headings(self._fields(node, depth))
        self._tables_open -= 1
        return blocks

    def _table(self, node: LexborNode, depth: int) -> list[Block]:
        caption = grid.Cell()
        for child in self._children(node, "caption"):
            caption.fill(self.blocks_of(child, depth))
        nodes = [cells for row in self._rows(node) if (cells := self._children(row, "th", "td"))]
        rows = [grid.TableRow([self._cell(cell, depth) for cell in cells]) for cells in nodes]
        # Many tables have no header cells, and set their first row in bold.
        if nodes and all(map(_is_bold, nodes[0])):
            for cell in rows[0].cells:
                cell.is_header = True
        arranged = grid.arrange(caption, rows)
        self.lost_rows += arranged.lost_rows
        return arranged.blocks

    def _cell(self, node: LexborNode, depth: int) -> grid.Cell:
        cell = grid.Cell(is_header=node.tag == "th")
        cell.set_spans(*((node.attrs.get(name) or "").encode() for name in ("rowspan", "colspan")))
        cell.fill(self.blocks_of(node, depth + 1))
        return cell

    def _fields(self, box: LexborNode, depth: int) -> Iterator[_InfoboxRow]:
        """A row of two cells is a label and a value. A cell alone goes if it has a picture."""
        if depth > _MAX_DEPTH:
            return
        for node in self._children(box):
            if node.tag == "tr" and len(cells := self._children(node, "th", "td")) > 1:
                if cells[0].tag == "th" or not _has_picture(node):
                    yield _InfoboxRow(self._labelled(cells, depth + 1))
            elif node.tag in ("table", "tbody", "thead", "tfoot", "tr") or node.css_first("table"):
                inner = list(self._fields(node, depth + 1))
                yield from inner if inner or node.tag != "td" else [_InfoboxRow(field(b"", []))]
            elif node.tag not in _UNSEEN_TAGS:
                line = self._alone(node, depth + 1)
                if line[2] != self._title:
                    yield _InfoboxRow(line, is_heading=node.tag in ("th", "caption"))

    def _labelled(self, cells: Sequence[LexborNode], depth: int) -> Block:
        for cell in cells[1:]:
            _remove_buttons(cell)
        label, *values = (self.blocks_of(cell, depth) for cell in cells)
        return field(on_one_line(label), [block for value in values for block in value])

    def _alone(self, cell: LexborNode, depth: int) -> Block:
        """A first line in bold is the label of the lines below it."""
        blocks = [] if _has_picture(cell) else self.blocks_of(cell, depth)
        if blocks and cell.tag != "th" and (bold := cell.css_first("b")):
            kind, nesting, text = blocks[0]
            label, _, value = text.partition(BREAK)
            if value and label.strip() == with_plain_spaces(bold.text().encode()).strip():
                return field(label, [(kind, nesting, value), *blocks[1:]])
        return field(b"", blocks)

    def _rows(self, table: LexborNode) -> Iterator[LexborNode]:
        for group in self._children(table, "thead", "tbody", "tfoot"):
            yield from self._children(group, "tr")

    def _children(self, parent: LexborNode, *tags: str) -> list[LexborNode]:
        """The elements in `parent` that a reader sees: those of these tags, or all."""
        nodes = (node for node in parent.iter() if node.is_element_node and (not tags or node.tag in tags))
        return [node for node in nodes if not self._is_unseen(node, _classes(node))]


def _without_idle_headings(rows: Iterable[_InfoboxRow]) -> list[Block]:
    """An infobox's lines, without the headings that stand only over a map, a signature or the like."""
    groups: list[list[_InfoboxRow]] = []
    for row in rows:
        if row.is_heading or not groups:
            groups.append([])
        groups[-1].append(row)
    # The first heading names the box.
    kept = groups[:1] + [group for group in groups[1:] if len(group) == 1 or any(row.line[2] for row in group[1:])]
    return [row.line for group in kept for row in group]


def _remove_buttons(cell: LexborNode) -> None:
    """Remove what a reader presses to unfold a list, such as "See list". With a link or a digit, it is a value too."""
    for content in cell.css(".mw-collapsible > * + .mw-collapsible-content"):
        button = content.prev
        while button and not button.is_element_node:
            button = button.prev
        if button and not button.css_first("a, .mw-collapsible-content") and not _DIGIT.search(button.text()):
            button.decompose()


def _classes(node: LexborNode) -> Sequence[bytes]:
    names = node.attrs.get("class")
    return names.encode().split() if names else ()


def _is_bold(cell: LexborNode) -> bool:
    bold = "".join(node.text() for node in cell.iter() if node.tag == "b")
    return cell.tag == "th" or bold.encode().split() == cell.text().encode().split()


def _has_picture(node: LexborNode) -> bool:
    widths = (image.attrs.get("width") or "" for image in node.css("img, audio, video"))
    return any(width.isascii() and width.isdigit() and int(width[:6]) >= _PICTURE_WIDTH for width in widths)


def _json_object(text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _chosen_variant(attribute: str, language: Language) -> str:
    """The HTML of `-{…}-`, which Parsoid leaves to the reader's choice of script in an element without text."""
    variant = _json_object(attribute)
    offers = (
        variant.get("twoway") or variant.get("oneway") or [variant.get(key) for key in ("disabled", "filter", "name")]
    )
    texts = {
        str(offer.get("l")).encode(errors="ignore").lower(): str(offer.get("t", ""))
        for offer in (offers if isinstance(offers, list) else ())
        if isinstance(offer, dict)
    }
    return next((texts[name] for name in (*language.variants, *texts) if name in texts), "")
