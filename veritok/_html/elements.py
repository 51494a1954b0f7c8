"""What an element is to a reader, by its tag, its classes and its style. No style sheet is read."""

from functools import lru_cache, reduce
from itertools import islice
from operator import or_

from turbohtml import Element

from veritok._html.names import CLASSES, roles_in

# An element's *kind*. The walk compares these for every element, and an enum's members take several times as long.
INLINE, BOX, LINE_BREAK, RAISED, LOWERED, QUOTE, FORMULA, IMAGE, SPACED, UNREAD = range(10)
# `settle` turns each of these into one of those.
HIDDEN, SPOKEN, LINE_NUMBER, CUSTOM, RAISED_BY_CLASS, LOWERED_BY_CLASS = range(10, 16)
# A text's *manner*: what the elements around it make of it.
LINKED, STRUCK, EMPHASIZED, PREFORMATTED, OUT_OF_SIGHT, KEEPS_LINES = (1 << bit for bit in range(6))
# These come from an element's style, and count only for that element.
KEEPS_SPACES, IN_A_ROW, IN_THE_LINE = (1 << bit for bit in range(6, 9))

PREFORMATTED_TAGS = frozenset({"pre", "listing", "plaintext", "xmp"})

_DRAWN = 'span[aria-hidden="true"]:not(a *, button *)'
_SPOKEN = f"span:is({', '.join(f'.{name}' for name in CLASSES['spoken'])})"
NEVER_READ = f"""
    audio, canvas, datalist, iframe, input, link, map, meta, meter, noembed, noframes, progress, select, source, style,
    svg, template, textarea, title, video, script:not([type^="math/"]), rp, rt, rtc,
    {_SPOKEN} + {_DRAWN}, {_DRAWN}:has(+ {_SPOKEN})
"""
"""What shows no text, ruby's readings, and the drawing of a text that is spelt out beside it."""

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
    **dict.fromkeys(("a", "button"), LINKED),
    **dict.fromkeys(("del", "s", "strike"), STRUCK),
    **dict.fromkeys(("em", "i", "small"), EMPHASIZED),
    **dict.fromkeys(PREFORMATTED_TAGS, PREFORMATTED),
}
_MANNERS_BY_STYLE = {
    **dict.fromkeys(("white-space:pre-wrap", "white-space:pre-line"), KEEPS_LINES),
    "white-space:pre": KEEPS_LINES | KEEPS_SPACES,
    **dict.fromkeys(("display:flex", "display:inline-flex", "display:grid"), IN_A_ROW),
    **dict.fromkeys(("display:inline", "display:inline-block"), IN_THE_LINE),
}
_KINDS_BY_CLASS = {
    name: kind
    for key, kind in {
        "unseen": HIDDEN,
        "spoken": SPOKEN,
        "line_numbers": LINE_NUMBER,
        "raised": RAISED_BY_CLASS,
        "lowered": LOWERED_BY_CLASS,
        "drawn_formula": FORMULA,
    }.items()
    for name in CLASSES[key]
}
_KINDS_BY_STYLE = {
    **dict.fromkeys(("display:none", "visibility:hidden"), HIDDEN),
    **dict.fromkeys(("display:block", "display:flex", "display:grid"), BOX),
    "vertical-align:super": RAISED,
    "vertical-align:sub": LOWERED,
}
_NO_SPACES = dict.fromkeys(b" \t\n\r\f")
_UNFOLDS = frozenset({"h2", "h3", "h4", "h5", "h6", "button", "dt"})

_NO_MENU_HAS = ("p", "h1", "article", "main", "pre", "table", "br")
_MAX_MENU_LINKS = 2000
_MENU_BYTES_A_LINK = 60
_MIN_HIDDEN_CHARS = 200
"""A hidden element with this much text may be one that a script shows. Less is a label or a tooltip."""


@lru_cache(maxsize=2**14)
def describe(tag: str, classes: str) -> tuple[int, int, int]:
    """The kind, the roles and the manner of an element with these names."""
    kind = _KINDS.get(tag, FORMULA if tag.endswith(":math") else CUSTOM if "-" in tag else INLINE)
    names = classes.split(" ")
    # A table's column may be called `comment`, and its row `footer`.
    roles = reduce(or_, map(roles_in, names), roles_in(tag)) if kind == BOX and tag not in ("tr", "td", "th") else 0
    if kind != FORMULA and (special := _KINDS_BY_CLASS.keys() & names):
        kind = min(_KINDS_BY_CLASS[name] for name in special)
    return kind, roles, _MANNERS.get(tag, 0)


@lru_cache(maxsize=2**12)
def styled(kind: int, style: str) -> tuple[int, int]:
    """The kind of an element that has this `style`, and the manner that it adds."""
    declarations = style.translate(_NO_SPACES).encode().lower().decode().replace("!important", "").split(";")
    for own in filter(None, map(_KINDS_BY_STYLE.get, declarations)):
        if kind in (INLINE, CUSTOM) or (own == HIDDEN and kind != FORMULA):  # a formula's source is often hidden
            kind = own
    manner = reduce(or_, (_MANNERS_BY_STYLE.get(declaration, 0) for declaration in declarations))
    return kind, manner


def settle(kind: int, element: Element, manner: int) -> int:
    """For the kinds from `HIDDEN` on, what the element's content and its neighbours make of it."""
    by_tag = _KINDS.get(element.tag, INLINE)
    if kind == HIDDEN:
        if by_tag == BOX and _is_folded(element):
            return BOX
        is_long = not manner & (OUT_OF_SIGHT | PREFORMATTED) and _text_bytes(element) >= _MIN_HIDDEN_CHARS
        return HIDDEN if is_long else UNREAD
    if kind == SPOKEN:  # in a link or as a line of its own, it only says where the link leads or what part this is
        return UNREAD if manner & LINKED or by_tag == BOX else SPACED
    if kind == LINE_NUMBER:
        return UNREAD if not element.text.strip("0123456789. \t\n\xa0") else by_tag
    before = element.previous_sibling
    if kind == CUSTOM:  # inline to a browser, but two of a sort in a row are laid out apart
        return SPACED if isinstance(before, Element) and before.tag == element.tag else INLINE
    is_attached = before is not None and before.text[-1:].strip(" \t\n\xa0") != ""
    if by_tag != INLINE or not is_attached or any(element.iter_elements(("sup", "sub"))):
        return by_tag
    return RAISED if kind == RAISED_BY_CLASS else LOWERED


def _is_folded(box: Element) -> bool:
    """Whether a click shows it: it is a tab's panel, or the answer below a question."""
    before = next((node for node in islice(box.previous_siblings, 3) if isinstance(node, Element)), None)
    return box.attr("role") == "tabpanel" or (before is not None and before.tag in _UNFOLDS)


def is_menu(box: Element, least_links: int) -> bool:
    """Whether it is links with little else. Half of a page's elements are in such boxes."""
    if any(box.iter_elements(_NO_MENU_HAS)) or (links := len(box.find_all("a", limit=_MAX_MENU_LINKS))) < least_links:
        return False
    return _text_bytes(box) < _MENU_BYTES_A_LINK * links


def _text_bytes(element: Element) -> int:
    return len(element.text.encode().translate(None, b" \t\n\r"))
