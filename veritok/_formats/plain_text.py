"""Plain text, with a document a file or a document a line."""

from collections.abc import Iterable, Iterator

from veritok._formats.base import Counted, FileSlice, Format, RawRecord, Row
from veritok._formats.faults import MAX_RECORD_BYTES, FileFault, not_utf8
from veritok._formats.segments import UnitBlock, filled_lines

_BLANK = " \t\n"


class LineFormat(Format):
    """The base of formats with a record on each line that isn't blank. A record's data is the line's bytes."""

    cut = "ranges"

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        for number, line in filled_lines(part.unit_blocks, at_start=part.unit.start == 0):
            if line:
                yield RawRecord(f"line {part.unit.lines_before + number}", line)

    def count(self, part: FileSlice) -> Counted:
        lines = records = 0
        for number, line in filled_lines(part.unit_blocks, at_start=part.unit.start == 0):
            lines, records = number, records + bool(line)
        return Counted(lines=lines, records=records)

    def first(self, blocks: Iterable[UnitBlock], limit: int) -> Iterator[tuple[bytes, bool]]:
        last = 0
        for number, line in filled_lines(blocks, at_start=True):
            yield b"\n" * (number - last - 1) + line + b"\n", bool(line)
            last, limit = number, limit - bool(line)
            if not limit:
                return


class Lines(LineFormat):
    """A document a line."""

    def row(self, record: RawRecord) -> Row:
        return Row(text=decode(record.data))


class PlainText(Format):
    """A document a file."""

    cut = "whole"

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        data = whole_document(part)
        try:
            data.decode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            yield RawRecord(f"line {line}", not_utf8(), part.path)
        else:
            yield RawRecord("line 1", data, part.path)

    def row(self, record: RawRecord) -> Row:
        return Row(title=record.path, text=trim(record.data.decode("utf-8-sig")))


class Code(PlainText):
    """A source file, in which every space and line ending may matter."""

    def row(self, record: RawRecord) -> Row:
        return Row(title=record.path, text=record.data.decode())


def whole_document(part: FileSlice) -> bytes:
    """The bytes of a file that is one record."""
    blocks, size = [], 0
    for block in part.blocks():
        blocks.append(block)
        if (size := size + len(block)) > MAX_RECORD_BYTES:
            raise FileFault(
                f"is over the limit of {MAX_RECORD_BYTES >> 20} MiB for one document; "
                'if it has a document a line, set format = "lines"'
            )
    return b"".join(blocks)


def decode(data: bytes) -> str:
    """A record's text. Its file is in UTF-8 by now, whatever it was saved in."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise not_utf8() from None


def trim(text: str) -> str:
    """With LF ending its lines, and no blank ones at either end. The first line keeps its indent."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    indented = len(text) - len(text.lstrip(_BLANK))
    return text[text.rfind("\n", 0, indented) + 1 :].rstrip(_BLANK)
