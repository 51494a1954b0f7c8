"""Saved web pages."""

import codecs
from collections.abc import Iterator
from typing import ClassVar

from veritok._formats.base import FileSlice, Format, RawRecord, Row
from veritok._formats.faults import RecordFault
from veritok._formats.plain_text import whole_document
from veritok._html import GarbledError, TooLargeError, WebPage, read_page


class Html(Format):
    """A page a file."""

    cut = "whole"
    settings: ClassVar[tuple[str, ...]] = ("markup",)

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        data = whole_document(part)
        if self.file_type.encoding:  # it is in UTF-8 by now, and the mark overrules what the page says
            data = codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8)
        yield RawRecord("line 1", data, part.path)

    def row(self, record: RawRecord) -> Row:
        try:
            page = self.page(record.data)
        except GarbledError as error:  # as in a crawl, nobody can mend it
            return Row(title=record.path, reason="malformed", detail=str(error))
        except TooLargeError as error:
            raise RecordFault(str(error), "split it") from None
        row = Row(title=record.path, url=page.url, text=page.text, timestamp=page.date or None)
        return self.carrying(row, {name: getattr(page, name) or None for name in ("title", "url", "date")})

    def page(self, data: bytes) -> WebPage:
        return read_page(data, is_markdown=self.options.markup == "markdown")
