"""From a page's elements to its paragraphs, and the boxes that hold them.

Whatever is later kept or dropped is a whole paragraph, so no choice about the page can change what a sentence says.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from turbohtml import Document, Element, Text

from veritok._html.formulas import is_drawn_from_a_script, tex_of
from veritok._html.names import DRAWN_FORMULA, FURNITURE, UNSEEN, roles_in
from veritok._wikitext.blocks import HEADINGS
from veritok._wikitext.characters import BREAK, Literals
from veritok._wikitext.extensions import render_literal
from veritok._wikitext.tags import _RAISED as R, _LOWERED as L
ALREADY_RAISED = frozenset("®™©°ºª*†‡′″")
def in_script_forms(text, is_raised):
    forms = R if is_raised else L
    return "".join(forms[c] for c in text) if all(c in forms for c in text) else ""

_WHITESPACE = " \t\n\r\f"
_BLANK = _WHITESPACE + "\xa0\u200b\ufeff"
_BREAK = BREAK.decode(errors="surrogateescape")

_NO_LETTER = re.compile(rb"[^a-z]+")
_NUMERALS = frozenset("0123456789IVX")
_ORDINAL_SUFFIXES = frozenset({"st", "nd", "rd", "th", "er", "re", "ère", "ème", "nde"})

# What shows no text, ruby's readings, and menus, which are a third of a page. A `nav` that was never closed is none.
_UNREAD = """
    audio, canvas, datalist, iframe, input, link, map, meta, meter, noembed, noframes, progress, select, source, style,
    svg, template, textarea, title, video, script:not([type^="math/"]), rp, rt, rtc,
    :is(nav, footer, [role="navigation"], ul[class*="menu"], ul[class*="nav"]):has(a):not(:has(p, h1, article, main, pre, table, br))
"""

# What an element is to the walk.
_INLINE, _BOX, _LINE_BREAK, _RAISED, _LOWERED, _QUOTE, _FORMULA, _IMAGE, _HIDDEN = range(9)
_BOXES = """
    address article aside blockquote body caption center dd details dir div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main marquee menu nav ol p plaintext pre search section
    summary table td th tr ul xmp
"""
_KINDS = {
    **dict.fromkeys(_BOXES.split(), _BOX),
    **dict.fromkeys(("math", "script", "mjx-container"), _FORMULA),
    **dict.fromkeys(("noscript", "dialog"), _HIDDEN),
    "br": _LINE_BREAK,
    "sup": _RAISED,
    "sub": _LOWERED,
    "q": _QUOTE,
    "img": _IMAGE,
}

# What the elements around a text make of it.
_LINKED, _STRUCK, _EMPHASIZED, _PREFORMATTED, _OUT_OF_SIGHT = (1 << bit for bit in range(5))
PREFORMATTED_TAGS = frozenset({"pre", "listing", "plaintext", "xmp"})
_MANNERS = {
    **dict.fromkeys(("a", "button", "label"), _LINKED),
    **dict.fromkeys(("del", "s", "strike"), _STRUCK),
    **dict.fromkeys(("em", "i", "small"), _EMPHASIZED),
    **dict.fromkeys(PREFORMATTED_TAGS, _PREFORMATTED),
}
_STYLES = {
    **dict.fromkeys(("display:none", "visibility:hidden"), _HIDDEN),
    "display:block": _BOX,
    "vertical-align:super": _RAISED,
    "vertical-align:sub": _LOWERED,
}
_STYLE = re.compile(rf"(?<![^;])(?:{'|'.join(_STYLES)})(?![^;!])", re.ASCII | re.IGNORECASE)

_MIN_HIDDEN_CHARS = 200
"""A hidden element with this much text may be one that a script shows. Less is a label or a tooltip."""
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
    roles: int
    """Those of the inline elements that are around all of it."""


@dataclass
class Layout:
    """A page's paragraphs, and the boxes that have any, both in the page's order."""

    paragraphs: list[Paragraph] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    literals: Literals = field(default_factory=Literals)


def lay_out(document: Document) -> Layout:
    """Read all of a page's text. The parser nests 512 levels at most, and each takes one frame here."""
    if not (body := document.select_one("body")):
        return Layout()
    walk = _Walk(body.remove(_UNREAD))
    walk.read(body, 0, 0)
    walk.close()
    return walk.layout


class _Walk:
    def __init__(self, body: Element) -> None:
        self.layout = Layout()
        self._box = Box("body", body, None, "", 0, 0, 0)
        self.layout.boxes.append(self._box)
        self._is_french = bool(body.closest("[lang|=fr i]"))
        self._pieces: list[str] = []
        self._chars = self._linked = self._emphasized = self._roles = 0

    def read(self, parent: Element, manner: int, roles: int) -> None:
        pieces = self._pieces
        for node in parent:
            if type(node) is Text:
                text = node.data
                if not (text.isspace() and text.isascii()) and (chars := len(text.strip(_BLANK))):
                    self._add(text, chars, manner, roles)
                elif pieces or manner & _PREFORMATTED:
                    pieces.append(text)
                continue
            if type(node) is not Element:
                continue
            kind, own = _KINDS.get(tag := node.tag, _INLINE), 0
            if classes := node.attr("class"):
                kind, own = _by_class(kind, classes)
            if style := node.attr("style"):
                kind = _by_style(kind, style)
            if node.attr("hidden") not in (None, "until-found") and kind != _FORMULA:
                kind = _HIDDEN
            inner = manner | _MANNERS.get(tag, 0)
            if kind == _HIDDEN:
                if manner & (_OUT_OF_SIGHT | _PREFORMATTED) or len(node.text.strip(_BLANK)) < _MIN_HIDDEN_CHARS:
                    continue
                kind, own, inner = _BOX, own | FURNITURE, inner | _OUT_OF_SIGHT
            if kind == _INLINE:
                self.read(node, manner if tag == "a" and self._leads_nowhere(node) else inner, roles | own)
            elif kind == _BOX and not manner & _PREFORMATTED:
                self._open(tag, node, classes or "", own)
                self.read(node, inner, 0)
                self.close()
            elif kind == _LINE_BREAK:
                self._break_line(manner)
            elif kind == _IMAGE:
                self._image(node, manner)
            elif not (kind == _FORMULA and self._formula(node, manner)):
                place = len(self.layout.paragraphs), len(pieces), self._chars
                self.read(node, inner, roles | own)
                self._enclose(kind, *place)

    def _leads_nowhere(self, link: Element) -> bool:
        """Whether it is only a place to link to, or a heading's link to itself."""
        target = link.attr("href")
        return target is None or (self._box.tag in HEADINGS and target.startswith("#"))

    def _add(self, text: str, chars: int, manner: int, roles: int) -> None:
        self._roles = self._roles & roles if self._chars else roles
        self._chars += chars
        if manner:
            self._linked += chars if manner & _LINKED else 0
            self._emphasized += chars if manner & _EMPHASIZED else 0
            if manner & _STRUCK:
                text = text.replace(words := text.strip(_BLANK), f"~~{words}~~")
        self._pieces.append(text)

    def _open(self, tag: str, element: Element, classes: str, roles: int) -> None:
        if self._pieces:
            self._end_paragraph()
        layout = self.layout
        self._box = Box(tag, element, self._box, classes, roles | roles_in(tag), len(layout.boxes), len(layout.paragraphs))
        layout.boxes.append(self._box)

    def close(self) -> None:
        if self._pieces:
            self._end_paragraph()
        box, layout = self._box, self.layout
        self._box, box.stop = box.parent or box, len(layout.paragraphs)
        if box.stop == box.start:
            layout.boxes.pop()
            return
        if role := box.element.attr("role") or box.element.attr("itemprop"):
            box.roles |= roles_in(role)
        if (name := box.element.attr("id")) and (roles := roles_in(name)):
            first = layout.paragraphs[box.start]
            if not (layout.boxes[first.box].tag in HEADINGS and _is_made_from(name, first.text)):
                box.roles |= roles

    def _end_paragraph(self) -> None:
        if self._chars:
            text = "".join(self._pieces).encode(errors="surrogateescape")
            paragraph = Paragraph(text, self._box.number, self._chars, self._linked, self._emphasized, self._roles)
            self.layout.paragraphs.append(paragraph)
            self._chars = self._linked = self._emphasized = 0
        self._pieces.clear()

    def _break_line(self, manner: int) -> None:
        """Two breaks in a row end the paragraph."""
        pieces = self._pieces
        if manner & _PREFORMATTED:
            pieces.append("\n")
        elif next((piece for piece in reversed(pieces) if piece.strip(_BLANK)), _BREAK) == _BREAK:
            self._end_paragraph()
        else:
            pieces.append(_BREAK)

    def _image(self, image: Element, manner: int) -> None:
        """Only an image that stands for text has any."""
        if not (alt := image.attr("alt")) or self._formula(image, manner):
            return
        if "emoji" in (classes := image.attr("class") or "") or "smiley" in classes:
            self._add(alt, len(alt), manner, 0)

    def _formula(self, element: Element, manner: int) -> bool:
        """Add the element's formula, and say whether that is all that it has to give."""
        if is_drawn_from_a_script(element):
            return True
        if tex := tex_of(element):
            marker = render_literal(b"math", b"", tex.encode(), self.layout.literals, None)
            self._add(marker.decode(errors="surrogateescape"), len(tex), manner, 0)
        return tex is not None or element.tag == "script"

    def _enclose(self, kind: int, paragraphs: int, start: int, chars_before: int) -> None:
        """Mark the pieces from `start` on as what their element makes of them, unless a paragraph ended in it."""
        pieces, chars = self._pieces, self._chars - chars_before
        if paragraphs != len(self.layout.paragraphs) or not chars:
            return
        if kind == _QUOTE:
            pieces.insert(start, '"')
            pieces.append('"')
        elif kind == _BOX and not pieces[-1].endswith("\n"):
            pieces.append("\n")
        elif kind in (_RAISED, _LOWERED) and chars <= _MAX_SCRIPT_CHARS:
            previous = pieces[start - 1][-1:] if start else ""
            pieces[start:] = [_as_script("".join(pieces[start:]), kind == _RAISED, previous, self._is_french)]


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


@lru_cache(maxsize=2**14)
def _by_class(kind: int, classes: str) -> tuple[int, int]:
    """The kind of an element with these classes, and its roles."""
    names = classes.split(" ")
    if not UNSEEN.isdisjoint(names) and kind != _FORMULA:
        kind = _HIDDEN
    elif not DRAWN_FORMULA.isdisjoint(names):
        kind = _FORMULA
    roles = 0
    for name in names:
        roles |= roles_in(name)
    return kind, roles


@lru_cache(maxsize=2**12)
def _by_style(kind: int, style: str) -> int:
    for declaration in _STYLE.findall("".join(style.split(" "))):
        styled = _STYLES[declaration.lower()]
        if kind == _INLINE or (styled == _HIDDEN and kind != _FORMULA):
            kind = styled
    return kind
