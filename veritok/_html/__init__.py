"""A web page's main text, as plain text or Markdown.

`layout` reads the page into paragraphs, `content` chooses among them by `features`, and `writing` writes those that
are kept. Nothing here depends on floating point or on the interpreter's Unicode tables.
"""

from veritok._html.page import GarbledError, TooLargeError, WebPage, read_page, read_plain_text

__all__ = ["GarbledError", "TooLargeError", "WebPage", "read_page", "read_plain_text"]
