"""From a page's elements to its paragraphs, and the boxes that hold them.

Whatever is later kept or dropped is a whole paragraph, so no choice about the page can change what a sentence says.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from turbohtml import Document, Element, Text

from veritok._html import elements
from veritok._html.elements import BOX, FORMULA, HIDDEN, INLINE, LINKED, PREFORMATTED
from veritok._html.formulas import is_drawn_from_a_script, tex_of
from veritok._html.names import BOILERPLATE, FOREIGN, FURNITURE, roles_in
from veritok._markup.blocks import HEADINGS
from veritok._markup.characters import BREAK, Literals
from veritok._markup.typography import ALREADY_RAISED, in_script_forms, render_formula

_BLANK = " \t\n\r\f\xa0\u200b\ufeff"
_BREAK = BREAK.decode(errors="surrogateescape")

_NO_LETTER = re.compile(rb"[^a-z]+")
_NUMERALS = frozenset("0123456789IVX")
_ORDINAL_SUFFIXES = frozenset({"st", "nd", "rd", "th", "er", "re", "ère", "ème", "nde"})

_OPENERS = frozenset("([„“‘$€£")
_MAX_VALUE_CHARS = 3
"""An image in a cell that has so short a name stands for a value, such as Yes."""
_PARAGRAPH_CHARS, _ARTICLE_CHARS = 150, 1500
_MAX_SCRIPT_CHARS = 40
"""Past this, `<sup>` and `<sub>` are small print."""


@dataclass(slots=True, eq=False)
class Box:
    """An element that starts a new line, and the range of the page's paragraphs that is inside it."""

    tag: str
    element: Element
    parent: "Box | None"
    classes: str
    roles: int
    number: int
    """Its place among the page's boxes."""
    start: int
    stop: int = 0


class Paragraph(NamedTuple):
    """The text between two edges of boxes."""

    text: bytes
    """As the page spaces it, with the markers of `characters`."""
    box: int
    """The number of the box that it stands in."""
    chars: int
    linked: int
    emphasized: int
    """How many characters it has, and how many of them are in links and in italics or small print."""


@dataclass
class Layout:
    """A page's paragraphs, and the boxes that have any, both in the page's order."""

    paragraphs: list[Paragraph] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    literals: Literals = field(default_factory=Literals)


def lay_out(document: Document) -> Layout:
    """Read a page's text. The parser nests 512 levels at most, and each takes one frame here."""
    if not (body := document.select_one("body")):
        return Layout()
    walk = _Walk(body.remove(elements.NEVER_READ))
    walk.read(body, 0)
    walk.close()
    return walk.layout


class _Walk:
    """One pass through the elements, which gathers the pieces of one paragraph at a time."""

    def __init__(self, body: Element) -> None:
        self.layout = Layout()
        self._box = Box("body", body, None, "", 0, 0, 0)
        self.layout.boxes.append(self._box)
        self._is_french = bool(body.closest("[lang|=fr i]"))
        self._pieces: list[str] = []
        self._chars = self._linked = self._emphasized = 0
        self._foreign_boxes = self._prose = 0
        """How many open boxes have that role, and how many characters of prose have stood outside such."""

    def read(self, parent: Element, manner: int) -> None:
        """This loop sees every node, so it makes few calls."""
        pieces = self._pieces
        for node in parent:
            if type(node) is Text:
                text = node.data
                if not (text.isspace() and text.isascii()) and (chars := len(text.strip(_BLANK))):
                    self._add(text, chars, manner)
                elif pieces or manner & PREFORMATTED:
                    pieces.append(text)
                continue
            if type(node) is not Element:
                continue
            kind, own, its_manner = elements.describe(tag := node.tag, classes := node.attr("class") or "")
            if kind == INLINE and not len(node):
                continue
            if style := node.attr("style"):
                kind, tag, its_manner = self._with_style(node, style, kind, its_manner)
            if node.attr("hidden") not in (None, "until-found") and kind != FORMULA:
                kind = HIDDEN
            inner = manner | its_manner
            if kind >= HIDDEN and (kind := elements.settle(kind, node, manner)) == HIDDEN:
                kind, own, inner = BOX, own | FURNITURE, inner | elements.OUT_OF_SIGHT
            if kind == INLINE:
                self.read(node, manner if its_manner == LINKED and self._leads_nowhere(node) else inner)
            elif kind == BOX and not manner & PREFORMATTED:
                if pieces:
                    self._end_paragraph()
                name = node.attr("id")
                is_suspect = own & BOILERPLATE or tag == "header" or (name and roles_in(name) & BOILERPLATE)
                if len(node) and not (is_suspect and self._is_passed_over(node, own)):
                    self._open(tag, node, classes, own)
                    self.read(node, inner)
                    self.close(name)
            elif kind == elements.LINE_BREAK:
                self._break_line(manner)
            elif kind == elements.IMAGE:
                self._image(node, manner)
            elif kind != elements.UNREAD and not (kind == FORMULA and self._formula(node, manner)):
                place = len(self.layout.paragraphs), len(pieces), self._chars
                self.read(node, inner)
                self._enclose(kind, *place)

    def _with_style(self, element: Element, style: str, kind: int, manner: int) -> tuple[int, str, int]:
        """The element's kind, the tag that it acts as, and its manner."""
        kind, added = elements.styled(kind, style)
        if added & elements.IN_A_ROW:
            for child in [child for child in element if isinstance(child, Element)][1:]:
                child.insert_before(Text(" "))
        if kind == BOX and added & elements.KEEPS_SPACES:
            return kind, "pre", manner | PREFORMATTED
        if kind == BOX and added & elements.IN_THE_LINE and self._chars:
            kind = elements.SPACED
        return kind, element.tag, manner | added & elements.KEEPS_LINES

    def _is_passed_over(self, box: Element, roles: int) -> bool:
        """Menus, and the comments and footers after an article, are most of a page. The choice would drop them."""
        if roles & FOREIGN and self._prose > _ARTICLE_CHARS:
            return not any(box.iter_elements(("h1", "main")))
        return elements.is_menu(box, least_links=2 if roles & BOILERPLATE else 6)

    def _leads_nowhere(self, link: Element) -> bool:
        """Whether it is only a place to link to, or a heading's link to itself or its button."""
        target = link.attr("href", "#" if link.tag == "button" else None)
        return target is None or (self._box.tag in HEADINGS and target.startswith("#"))

    def _add(self, text: str, chars: int, manner: int) -> None:
        self._chars += chars
        if manner:
            self._linked += chars if manner & LINKED else 0
            self._emphasized += chars if manner & elements.EMPHASIZED else 0
            if manner & elements.STRUCK:
                text = text.replace(words := text.strip(_BLANK), f"~~{words}~~")
            if manner & elements.KEEPS_LINES and not manner & PREFORMATTED:
                text = text.replace("\n", _BREAK)
        self._pieces.append(text)

    def _open(self, tag: str, element: Element, classes: str, roles: int) -> None:
        layout = self.layout
        if tag == "footer" and self._box.tag == "blockquote":  # it says whose words they are
            roles = 0
        self._foreign_boxes += bool(roles & FOREIGN)
        self._box = Box(tag, element, self._box, classes, roles, len(layout.boxes), len(layout.paragraphs))
        layout.boxes.append(self._box)

    def close(self, name: str | None = None) -> None:
        """End the open box, whose id is `name`."""
        if self._pieces:
            self._end_paragraph()
        box, layout = self._box, self.layout
        self._foreign_boxes -= bool(box.roles & FOREIGN)
        self._box, box.stop = box.parent or box, len(layout.paragraphs)
        if box.stop == box.start:
            layout.boxes.pop()
            return
        if role := box.element.attr("role") or box.element.attr("itemprop"):
            box.roles |= roles_in(role)
        if name and (roles := roles_in(name)):
            first = layout.paragraphs[box.start]
            if not (layout.boxes[first.box].tag in HEADINGS and _is_made_from(name, first.text)):
                box.roles |= roles

    def _end_paragraph(self) -> None:
        if self._chars:
            text = "".join(self._pieces).encode(errors="surrogateescape")
            paragraph = Paragraph(text, self._box.number, self._chars, self._linked, self._emphasized)
            self.layout.paragraphs.append(paragraph)
            if self._chars > _PARAGRAPH_CHARS + 2 * self._linked and not self._foreign_boxes:
                self._prose += self._chars
            self._chars = self._linked = self._emphasized = 0
        self._pieces.clear()

    def _break_line(self, manner: int) -> None:
        """Two breaks in a row end the paragraph."""
        pieces = self._pieces
        if manner & PREFORMATTED:
            pieces.append("\n")
        elif next((piece for piece in reversed(pieces) if piece.strip(_BLANK)), _BREAK) == _BREAK:
            self._end_paragraph()
        else:
            pieces.append(_BREAK)

    def _image(self, image: Element, manner: int) -> None:
        """Only an image that stands for text has any."""
        if not (alt := image.attr("alt")) or self._formula(image, manner):
            return
        classes, is_value = image.attr("class") or "", self._box.tag == "td" and len(alt) <= _MAX_VALUE_CHARS
        if "emoji" in classes or "smiley" in classes or "dropcap" in classes or (is_value and not manner & LINKED):
            self._add(alt, len(alt), manner)

    def _formula(self, element: Element, manner: int) -> bool:
        """Add the element's formula, and say whether that is all that it has to give."""
        if is_drawn_from_a_script(element):
            return True
        if tex := tex_of(element):
            marker = render_formula(tex.encode(), False, self.layout.literals)
            self._add(marker.decode(errors="surrogateescape"), len(tex), manner)
        return tex is not None or element.tag == "script"

    def _enclose(self, kind: int, paragraphs: int, start: int, chars_before: int) -> None:
        """Mark the pieces from `start` on as what their element makes of them, unless a paragraph ended in it."""
        pieces, chars = self._pieces, self._chars - chars_before
        if paragraphs != len(self.layout.paragraphs) or not chars:
            return
        if kind == elements.QUOTE:
            pieces.insert(start, '"')
            pieces.append('"')
        elif kind == elements.SPACED and chars > 1:
            if start and pieces[start - 1][-1:] not in _OPENERS:
                pieces.insert(start, " ")
            if pieces[-1][-1:].encode(errors="replace").isalpha():
                pieces.append(" ")
        elif kind == BOX and not pieces[-1].endswith("\n"):
            pieces.append("\n")
        elif kind in (elements.RAISED, elements.LOWERED) and chars <= _MAX_SCRIPT_CHARS:
            previous = pieces[start - 1][-1:] if start else ""
            pieces[start:] = [_as_script("".join(pieces[start:]), kind == elements.RAISED, previous, self._is_french)]


def _as_script(written: str, is_raised: bool, previous: str, is_french: bool) -> str:
    """Raised or lowered text, in a form that can't be read as part of the word or the number before it."""
    text = written.strip(_BLANK)
    is_ordinal = previous in _NUMERALS and (text in _ORDINAL_SUFFIXES or (is_french and text == "e"))
    if is_raised and (is_ordinal or text in ALREADY_RAISED or (text[0], text[-1]) == ("[", "]")):
        return written
    return written.replace(text, in_script_forms(text, is_raised) or f"{'^' if is_raised else '_'}{{{text}}}")


def _is_made_from(name: str, heading: bytes) -> bool:
    """Whether an id only spells a heading, so that `related-work` or `comments` says nothing about its section."""
    return _NO_LETTER.sub(b"", name.encode().lower()) == _NO_LETTER.sub(b"", heading[:500].lower())
