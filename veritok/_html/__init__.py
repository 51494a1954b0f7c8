"""A web page's main text, as plain text or Markdown.

`layout` reads the page into paragraphs, `content` chooses among them by `features`, and `writing` writes those that
are kept. Nothing here depends on floating point or on the interpreter's Unicode tables.
"""

from typing import TYPE_CHECKING, NamedTuple

import lazy_loader  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from veritok._html.page import read_page, read_plain_text

__all__ = ["GarbledError", "TooLargeError", "WebPage", "read_page", "read_plain_text"]

# These load on first use: the old editions read pages without their parser, which some machines lack.
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"page": ["read_page", "read_plain_text"]})[0]


class TooLargeError(Exception):
    """The page has more tags or levels than the limit."""


class GarbledError(Exception):
    """A browser would show little but replacement signs: the bytes are no text, or not in the encoding they claim."""


class WebPage(NamedTuple):
    """What a page holds. The URL and the date are what it says of itself, or empty."""

    text: str
    title: str
    url: str
    date: str
