"""The main text of web pages: saved a file each, or in a web archive (ISO 28500) as a crawler recorded them."""

import codecs
import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import ClassVar

import brotli
import zstandard

from veritok import _html
from veritok._formats.base import FileSlice, Format, RawRecord, Row
from veritok._formats.faults import RecordFault
from veritok._formats.plain_text import trim, whole_document
from veritok._formats.wet import MAX_PAGE_BYTES, Wet, header_fields, split_header, too_large
from veritok._html import GarbledError, TooLargeError, WebPage
from veritok._util.release import require

CHARSET = re.compile(r"charset\s*=\s*[\"']?([A-Za-z0-9_.:-]{1,40})", re.ASCII | re.IGNORECASE)

_STATUS = re.compile(rb"HTTP/[0-9.]+ +([0-9]{3})")
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9A-Fa-f]{1,8})(?:[; ][^\n]*|\r)?\n")
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_HALF_A_CHARACTER = re.compile(rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")
_HTML = ("text/html", "application/xhtml+xml")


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
        require("turbohtml")
        return _html.read_page(data, is_markdown=self.options.markup == "markdown")


class Warc(Wet):
    """Whatever was fetched is a record. It is a document if it is HTML or plain text, and the status was 200."""

    settings: ClassVar[tuple[str, ...]] = ("markup",)

    def with_text(self, row: Row, fields: dict[str, str], block: bytes) -> Row:
        kind, served = fields.get("warc-type", ""), fields
        if kind not in ("response", "resource", "conversion"):
            return row._replace(reason="no_text", detail=kind[:80])
        if self.is_about_the_crawl(row.url):
            return row._replace(reason="no_text", detail="about the crawl")
        if kind == "response" and (status := _STATUS.match(block)):
            if status[1] != b"200":
                return row._replace(reason="no_text", detail=f"HTTP {status[1].decode()}")
            header, block = split_header(block)
            served = header_fields(header)
        media = _token(fields.get("warc-identified-payload-type") or served.get("content-type", ""))
        if media not in (*_HTML, "text/plain"):
            return row._replace(reason="content_model", detail=media[:80])
        if _token(served.get("transfer-encoding", "")) == "chunked" and _CHUNK_SIZE.match(block):
            block = b"".join(_chunks(block))
        return self.with_body(row, block, served, is_html=media in _HTML, is_cut="warc-truncated" in fields)

    def is_about_the_crawl(self, url: str) -> bool:
        """Crawlers store their logs under such schemes, and keep each site's rules for robots."""
        return url.startswith(("metadata:", "urn:")) or url.split("/", 3)[3:] == ["robots.txt"]

    def with_body(self, row: Row, body: bytes, served: dict[str, str], *, is_html: bool, is_cut: bool) -> Row:
        """The row with the text of what was served under these headers."""
        # Some crawlers unpack a body and keep the header. What is still packed has control bytes, and text has none.
        if _CONTROL_BYTE.search(body, 0, 256):
            body = decompress(body, served)
        if is_cut:  # half a character at its end would make UTF-8 pass for another encoding
            body = body[:-3] + _HALF_A_CHARACTER.sub(b"", body[-3:])
        label = charset[1] if (charset := CHARSET.search(served.get("content-type", ""))) else None
        require("turbohtml")
        try:
            if not is_html:
                return row._replace(text=trim(_html.read_plain_text(body, label)))
            page = _html.read_page(body, label, is_markdown=self.options.markup == "markdown")
        except (GarbledError, TooLargeError) as error:
            raise RecordFault(str(error)) from None
        return row._replace(title=page.title, text=page.text)


def _token(value: str) -> str:
    return value.partition(";")[0].encode().strip().lower().decode()


def _chunks(body: bytes) -> Iterator[bytes]:
    """As many chunks as there are: crawlers cut long answers short."""
    at = 0
    while (match := _CHUNK_SIZE.match(body, at)) and (size := int(match[1], 16)):
        at = match.end() + size
        yield body[match.end() : at]


def decompress(body: bytes, served: dict[str, str]) -> bytes:
    """Undo the `Content-Encoding`, as far as the body goes."""
    coding, most = _token(served.get("content-encoding", "")), MAX_PAGE_BYTES + 1
    try:
        if coding in ("gzip", "x-gzip", "deflate"):
            body = zlib.decompressobj(wbits=47).decompress(body, most)
        elif coding == "br":
            body = brotli.Decompressor().process(body, output_buffer_limit=most)
        elif coding == "zstd":
            body = zstandard.ZstdDecompressor().stream_reader(BytesIO(body)).read(most)
    except (zlib.error, brotli.error, zstandard.ZstdError):
        raise RecordFault(f"not valid {coding}") from None
    if len(body) > MAX_PAGE_BYTES:
        raise too_large()
    return body
