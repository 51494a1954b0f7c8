"""From a page's bytes to its main text, and what it says of itself."""

import re
from functools import partial
from itertools import islice

import turbohtml
import turbohtml.detect  # it registers the codecs of the Encoding Standard

from veritok._html import GarbledError, TooLargeError, WebPage
from veritok._html.content import choose, shipped_weights
from veritok._html.layout import lay_out
from veritok._html.writing import write

MAX_TAGS = 400_000
"""The parser can make 17 elements of one tag, as it opens unclosed ones such as `<b>` again in each paragraph."""
MAX_DEPTH, MANY_TAGS = 500, 10_000
"""How deep a page may nest if it has more than so many tags."""

_SO_MANY_TAGS = re.compile(rb"(?>(?:[^<]*+<){%d})" % MANY_TAGS)
_TOO_DEEP = ">".join("*" * (MAX_DEPTH + 1))
_URL = ('link[rel="canonical" i]', "href"), ('meta[property="og:url"]', "content")
_DATE = (
    ('meta[property="article:published_time"]', "content"),
    ('meta[itemprop="datePublished"]', "content"),
    ('meta[name="date" i]', "content"),
)
_XML_DECLARATION = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml(?:[^>]{1,40}encoding=["'](?!(?i:utf-16))([\w.:-]{1,40}))?""")
# To an HTML parser, such a tag of an XHTML page stays open, and takes the rest of the page for its content.
_CLOSED_AS_XML = re.compile(rb"<(?:title|script|style|textarea|iframe|video|audio|canvas)(?:\s[^<>]*+)?/?(?<=/)>")
_SPACE = re.compile(r"[ \t\n\r\f]+")
_NO_TEXT = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


def read_page(data: bytes, label: str | None = None, *, is_markdown: bool = False) -> WebPage:
    """`label` is the server's name for the encoding."""
    document = parse(data, label)
    element = document.select_one("title:not(svg *)")
    title = _SPACE.sub(" ", element.text).strip(" ") if element else ""
    url, date = _first(document, _URL), _first(document, _DATE)
    layout = lay_out(document)
    text = write(layout, choose(layout, shipped_weights()), is_markdown)
    return WebPage(_legible(text, document), title, url, date)


def read_plain_text(data: bytes, label: str | None = None) -> str:
    """A text that was served as it is, in the encoding that a page of these bytes would have."""
    document = parse(data.replace(b"<", b" "), label)
    return _legible(data.decode(f"whatwg-{document.encoding}").removeprefix("\ufeff"), document)


def parse(data: bytes, label: str | None = None) -> turbohtml.Document:
    """As a browser does it, which takes no notice of a label that it doesn't know."""
    if declaration := _XML_DECLARATION.match(data):
        data, label = _CLOSED_AS_XML.sub(b"", data), label or (declaration[1] or b"").decode()
    tags = data.count(b"<") if len(data) > MANY_TAGS else 0
    if tags > MAX_TAGS:
        raise TooLargeError(f"over the limit of {MAX_TAGS:,} tags")
    if tags <= MANY_TAGS:
        return _parse(data, label)
    # At its greatest depth the parser takes time by the square of the tags, so a long page is tried a part at a time.
    for end in [*(part.end() for part in islice(_SO_MANY_TAGS.finditer(data), tags // MANY_TAGS)), len(data)]:
        if (document := _parse(data[:end], label)).select_one(_TOO_DEEP):
            raise TooLargeError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    return document


def _parse(data: bytes, label: str | None) -> turbohtml.Document:
    read = partial(turbohtml.parse, data, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False)
    try:
        return read(encoding=label or None)
    except LookupError:
        return read()


def _legible(text: str, document: turbohtml.Document) -> str:
    if len(_NO_TEXT.findall(text)) > 8 + len(text) // 16 or text == "\ufffd":
        raise GarbledError(f"not text in {document.encoding}")
    return text


def _first(document: turbohtml.Document, places: tuple[tuple[str, str], ...]) -> str:
    for selector, attribute in places:
        element = document.select_one(selector)
        if element and (value := (element.attr(attribute) or "").strip(" \t\n")):
            return value
    return ""
