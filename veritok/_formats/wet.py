"""The WET files in which Common Crawl publishes its text, and the framing that they share with all web archives.

Nobody can mend a crawl, so a page that can't be read goes into the ledger whatever `on_error` says. The framing is read
here because a damaged file must stop the build, where the libraries skip to the next record.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import count

from veritok._formats.base import FileSlice, Format, RawRecord, Row
from veritok._formats.faults import ZEROS, FileFault, RecordFault, zeroed
from veritok._formats.plain_text import decode, trim
from veritok._formats.streams import BLOCK_BYTES, as_stream

MAX_PAGE_BYTES = 16 * 2**20
MAX_HEADER_BYTES = 2**16

_VERSION = re.compile(rb"WARC/[01]\.[0-9]+\r?\n")
_END_OF_HEADER = re.compile(rb"\r?\n\r?\n")
_FIELD = re.compile(r"^([!-9;-~]+):[ \t]*([^\r\n]*)", re.MULTILINE)
_TEXT_TYPE = re.compile(rb"\ncontent-type:[ \t]*(?:text/|application/xhtml)", re.IGNORECASE)
_ABOUT_THE_CRAWL = ("warcinfo", "request", "metadata")


class Wet(Format):
    """A page's text is a record. Its fields are its WARC headers, and `url` and `date`."""

    cut = "sequential"  # only its length tells where a record ends

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        stream, has_pages, has_json = as_stream(part.blocks()), False, False
        for number in count(1):
            if not (header := _read_header(stream, number)):
                break
            fields = header_fields(header)
            if not re.fullmatch(r"[0-9]{1,15}", length := fields.get("content-length", "")):
                raise FileFault(f"is corrupt: record {number} has no Content-Length")
            block = _read_block(stream, int(length), number)
            if self.file_type.is_guarded and _is_zeroed(header, fields, block):
                raise zeroed(f"in record {number}")
            if fields.get("warc-type") not in _ABOUT_THE_CRAWL:
                has_pages = True
                yield RawRecord(f"record {number}", header + block)
            has_json |= fields.get("content-type") == "application/json"
        if has_json and not has_pages:
            raise FileFault("is a WAT file, which holds only what is known about pages: get the WET or the WARC file")

    def row(self, record: RawRecord) -> Row:
        header, block = split_header(record.data)
        fields = header_fields(header)
        url, date = fields.get("warc-target-uri", "").strip("<>"), fields.get("warc-date")
        row = Row(fields.get("warc-record-id", "").strip("<>")[:2048], url=url, timestamp=date)
        try:
            if int(fields["content-length"]) > MAX_PAGE_BYTES:
                raise too_large()
            row = self.with_text(row, fields, block)
        except RecordFault as fault:
            row = row._replace(reason="malformed", detail=str(fault))
        known = {**fields, "url": url, "date": date, "title": row.title or None}
        named = self.options.keep + self.options.fields
        return self.carrying(row, {name: known.get(name.encode().lower().decode()) for name in named})

    def with_text(self, row: Row, fields: dict[str, str], block: bytes) -> Row:
        """The row with the text of a record's content, or with the reason why it has none."""
        if fields.get("warc-type") != "conversion":
            raise FileFault('holds pages as they were served, and not only their text: set format = "warc"')
        return row._replace(text=trim(decode(block)))


def too_large() -> RecordFault:
    """The fault of a page over the limit."""
    return RecordFault(f"over the limit of {MAX_PAGE_BYTES >> 20} MiB")


def split_header(data: bytes) -> tuple[bytes, bytes]:
    """A WARC or HTTP header, and what follows it."""
    end = _END_OF_HEADER.search(data)
    return (data[: end.start()], data[end.end() :]) if end else (data, b"")


def header_fields(header: bytes) -> dict[str, str]:
    """By their names in lower case."""
    return {name.lower(): value.rstrip(" \t") for name, value in _FIELD.findall(header.decode(errors="replace"))}


def _read_header(stream: BufferedReader, number: int) -> bytes:
    """The next record's header with the blank line that ends it, or nothing at the end of the file."""
    while (ahead := stream.peek(1)).startswith((b"\r", b"\n")):
        stream.read(len(ahead) - len(ahead.lstrip(b"\r\n")))
    header = line = stream.readline(16)
    if header and not _VERSION.fullmatch(header):
        raise FileFault(f"is cut short or corrupt: record {number} doesn't start with WARC/1.0 or WARC/1.1")
    while header and line not in (b"\r\n", b"\n"):
        header += (line := stream.readline(MAX_HEADER_BYTES))
        if not line:
            raise _cut_short(number)
        if len(header) > MAX_HEADER_BYTES:
            raise FileFault(f"has a header over the limit of {MAX_HEADER_BYTES >> 10} KiB in record {number}")
    return header


def _read_block(stream: BufferedReader, length: int, number: int) -> bytes:
    """A record's content. One over the limit is passed over."""
    block = stream.read(length) if length <= MAX_PAGE_BYTES else b""
    left = length - len(block)
    while left:
        if not (passed := stream.read(min(left, BLOCK_BYTES))):
            raise _cut_short(number)
        left -= len(passed)
    if stream.peek(1)[:1] not in b"\r\n":
        raise FileFault(f"is corrupt: record {number} is not as long as its Content-Length says")
    return block


def _is_zeroed(header: bytes, fields: dict[str, str], block: bytes) -> bool:
    """An image has null bytes of its own, and so may a page, if the crawler's digest shows that it came with them."""
    if ZEROS in header:
        return True
    if ZEROS not in block:
        return False
    algorithm, _, sniff_options = fields.get("warc-block-digest", "").encode().lower().partition(b":")
    if algorithm in (b"sha1", b"sha256"):
        digest = hashlib.new(algorithm.decode(), block, usedforsecurity=False).digest()
        return sniff_options.rstrip(b"=") not in (base64.b32encode(digest).lower().rstrip(b"="), digest.hex().encode())
    is_http = fields.get("content-type", "").startswith("application/http") or block.startswith(b"HTTP/")
    served = split_header(block)[0] if is_http else b""
    return fields.get("warc-type") == "conversion" or ZEROS in served or bool(_TEXT_TYPE.search(header + served))


def _cut_short(number: int) -> FileFault:
    return FileFault(f"is cut short: it stops in record {number}; download or copy it again")
