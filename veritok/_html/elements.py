"""What an element is to a reader, by its tag, its classes and its style. No style sheet is read."""

import re
from functools import lru_cache

from turbohtml import Element

from veritok._html.names import DRAWN_FORMULA, UNSEEN, roles_in

# An element's *kind*. The walk compares these for every element, and an enum's members take several times as long.
INLINE, BOX, LINE_BREAK, RAISED, LOWERED, QUOTE, FORMULA, IMAGE, HIDDEN = range(9)
# A text's *manner*: what the elements around it make of it.
LINKED, STRUCK, EMPHASIZED, PREFORMATTED, OUT_OF_SIGHT = (1 << bit for bit in range(5))

PREFORMATTED_TAGS = frozenset({"pre", "listing", "plaintext", "xmp"})

# What shows no text, and ruby's readings.
_UNREAD = """
    audio, canvas, datalist, iframe, input, link, map, meta, meter, noembed, noframes, progress, select, source, style,
    svg, template, textarea, title, video, script:not([type^="math/"]), rp, rt, rtc
"""
_BOXES = """
    address article aside blockquote body caption center dd details dir div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main marquee menu nav ol p plaintext pre search section
    summary table td th tr ul xmp
"""
_KINDS = {
    **dict.fromkeys(_BOXES.split(), BOX),
    **dict.fromkeys(("math", "script", "mjx-container"), FORMULA),
    **dict.fromkeys(("noscript", "dialog"), HIDDEN),
    "br": LINE_BREAK,
    "sup": RAISED,
    "sub": LOWERED,
    "q": QUOTE,
    "img": IMAGE,
}
_MANNERS = {
    **dict.fromkeys(("a", "button", "label"), LINKED),
    **dict.fromkeys(("del", "s", "strike"), STRUCK),
    **dict.fromkeys(("em", "i", "small"), EMPHASIZED),
    **dict.fromkeys(PREFORMATTED_TAGS, PREFORMATTED),
}
_STYLES = {
    **dict.fromkeys(("display:none", "visibility:hidden"), HIDDEN),
    "display:block": BOX,
    "vertical-align:super": RAISED,
    "vertical-align:sub": LOWERED,
}
_STYLE = re.compile(rf"(?<![^;])(?:{'|'.join(_STYLES)})(?![^;!])", re.ASCII | re.IGNORECASE)

_MIN_MAIN_CHARS = 600
_NO_MENU_HAS = ("p", "h1", "article", "main", "pre", "table", "br")
_MAX_MENU_LINKS = 2000
_MENU_BYTES_A_LINK = 60


def readable_part(body: Element) -> Element:
    """The element that a page marks as its main part, if the title and most of the prose are there; or else the body.

    What has no text for a reader is taken out of it.
    """
    marked = body.select(':is(main, [role="main"]):has(h1)')[:1] or body.select("article:has(h1)")
    is_believed = len(marked) == 1 and _prose_chars(marked[0]) > max(_prose_chars(body) // 2, _MIN_MAIN_CHARS)
    return (marked[0] if is_believed else body).remove(_UNREAD)


def _prose_chars(element: Element) -> int:
    return sum(len(paragraph.text) for paragraph in element.iter_elements("p"))


@lru_cache(maxsize=2**14)
def describe(tag: str, classes: str) -> tuple[int, int, int]:
    """The kind, the roles and the manner of an element with these names."""
    kind, names = _KINDS.get(tag, INLINE), classes.split(" ")
    if not UNSEEN.isdisjoint(names) and kind != FORMULA:
        kind = HIDDEN
    elif not DRAWN_FORMULA.isdisjoint(names):
        kind = FORMULA
    roles = roles_in(tag) if kind == BOX else 0
    if tag not in ("tr", "td", "th"):  # a column may be called `comment`, and a row `footer`
        for name in names:
            roles |= roles_in(name)
    return kind, roles, _MANNERS.get(tag, 0)


@lru_cache(maxsize=2**12)
def styled(kind: int, style: str) -> int:
    """The kind of an element that has this `style`. A formula's source counts though it is hidden."""
    for declaration in _STYLE.findall(style.replace(" ", "")):
        own = _STYLES[declaration.lower()]
        if kind == INLINE or (own == HIDDEN and kind != FORMULA):
            kind = own
    return kind


def is_menu(box: Element) -> bool:
    """Whether it is links with little else. Half of a page's elements are in such boxes."""
    if any(box.iter_elements(_NO_MENU_HAS)) or (links := len(box.find_all("a", limit=_MAX_MENU_LINKS))) < 2:
        return False
    return len(box.text.encode().translate(None, b" \t\n\r")) < _MENU_BYTES_A_LINK * links
