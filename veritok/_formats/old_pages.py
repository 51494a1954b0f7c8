"""Web pages as editions 1 and 2 read them, with Resiliparse. This is here for the corpora that were stored so."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import map_encoding_to_html5
from resiliparse.parse.html import HTMLTree

from veritok._formats.base import FileSlice, RawRecord, Row
from veritok._formats.faults import RecordFault
from veritok._formats.plain_text import PlainText, trim
from veritok._formats.web_pages import CHARSET, Html, Warc, decompress
from veritok._html import WebPage
from veritok._util.text import encoding_of

MAX_DEPTH = 1000
"""Parsing takes time by the square of the depth. Browsers stop nesting at 512."""

# Elements that have no end, or that the next of their kind ends, don't nest.
_TAG = re.compile(
    r"<(/?)(?!(?:area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr|a|d[dt]|li|option|p|t[dhr]"
    r"|circle|ellipse|line|path|polygon|polyline|rect|stop|use)\b)([a-z][a-z0-9-]*+)",
    re.ASCII | re.IGNORECASE,
)
_URL = ('link[rel="canonical" i]', "href"), ('meta[property="og:url"]', "content")
_DATE = (
    ('meta[property="article:published_time"]', "content"),
    ('meta[itemprop="datePublished"]', "content"),
    ('meta[name="date" i]', "content"),
)
_SPACE = re.compile(r"[ \t\n\r\f]+")
_META = re.compile(r"<meta\s[^<>]*?" + CHARSET.pattern, re.ASCII | re.IGNORECASE)


class OldHtml(Html):
    """The file is decoded as any text is."""

    settings = ()

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        return PlainText(self.options, self.file_type).records(part)

    def page(self, data: bytes) -> WebPage:
        return _read_page(data.decode("utf-8-sig"))


class OldWarc(Warc):
    """A crawler's own files are documents too."""

    settings = ()

    def is_about_the_crawl(self, url: str) -> bool:
        return False

    def with_body(self, row: Row, body: bytes, served: dict[str, str], *, is_html: bool, is_cut: bool) -> Row:
        text = _decode(decompress(body, served), served.get("content-type", ""))
        if not is_html:
            return row._replace(text=trim(text))
        page = _read_page(text)
        return row._replace(title=page.title, text=page.text)


def _read_page(html: str) -> WebPage:
    """Raises `RecordFault` if the page is nested too deeply."""
    if _is_too_deep(html):
        raise RecordFault(f"nested deeper than the limit of {MAX_DEPTH} levels")
    tree = HTMLTree.parse(html)
    text = extract_plain_text(tree, main_content=True, list_bullets=False, alt_texts=False)
    return WebPage(text, _SPACE.sub(" ", tree.title or "").strip(" "), _first(tree, _URL), _first(tree, _DATE))


def _first(tree: HTMLTree, places: tuple[tuple[str, str], ...]) -> str:
    for selector, attribute in places:
        element = None if tree.document is None else tree.document.query_selector(selector)
        if element is not None and (value := (element.getattr(attribute) or "").strip(" \t\n")):
            return value
    return ""


def _is_too_deep(html: str) -> bool:
    if html.count("<") <= MAX_DEPTH:
        return False
    opened, counts = list[str](), Counter[str]()
    for is_end, spelt in _TAG.findall(html):
        name = spelt.lower()
        if not is_end:
            opened.append(name)
            counts[name] += 1
            if len(opened) > MAX_DEPTH:
                return True
        elif counts[name]:
            while (closed := opened.pop()) != name:
                counts[closed] -= 1
            counts[name] -= 1
    return False


def _decode(body: bytes, content_type: str) -> str:
    """A byte-order mark decides, or else the server, or else the page. A last character may have been cut in two."""
    encoding = encoding_of(body)
    declared = CHARSET.search(content_type) or _META.search(body[:4096].decode("latin-1"))
    if declared and encoding == "utf-8" and "16" not in declared[1]:
        encoding = map_encoding_to_html5(declared[1]) or encoding
    try:
        return codecs.getincrementaldecoder(encoding)().decode(body)
    except (UnicodeError, LookupError):
        raise RecordFault(f"not valid {encoding}") from None
