"""CSV and TSV as spreadsheets save them. Every value is text, so `007` and `NA` stay as they are."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, islice
from typing import Any, ClassVar, Literal, NamedTuple

from veritok._formats.base import FileSlice, RawRecord
from veritok._formats.faults import MAX_RECORD_BYTES, FileFault, OverLimit, RecordFault, not_utf8
from veritok._formats.fields import FieldFormat
from veritok._formats.segments import runs_of_lines
from veritok._formats.streams import unpack_limit

MAX_TITLE_LINES = 50

_NO_SEPARATOR = "\ud800"  # for a single column: decoding never gives this character
_UNDECODED = re.compile("[\udc80-\udcff]")
_SEPARATOR_HINT = re.compile(r'"?sep=.')  # Excel's
_BLANK = " \t\n\xa0\ufeff"
_ESCAPED_VALUE = re.compile(r'(?<![^,;\t|\r\n]) ?"(?:[^"\\]++|\\.|"")*+("?)', re.DOTALL)
_ESCAPE = re.compile(r'\\["\\]')


class _Header(NamedTuple):
    names: list[str]
    """Up to the last column that has one."""
    lines: int
    """How many lines it and the title above it take."""
    dialect: dict[str, Any]


class Csv(FieldFormat):
    """The header is the first row that names the text's column, and the separator is the one that makes it do so."""

    cut = "sequential"  # a line may start inside a quoted value
    _separators: ClassVar[str] = ",;\t|"
    _quoting: ClassVar[Literal[0, 3]] = csv.QUOTE_MINIMAL

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        lines = self._all_lines(part)
        head = list(islice(lines, MAX_TITLE_LINES))
        if len(head) < MAX_TITLE_LINES and not "".join(head).strip(_BLANK):
            return
        header = self._header(head)
        columns = _columns(header.names, self.options.named_fields)
        others = {name: header.names.index(name) for name in self.conversation_columns(header.names)}
        check = _RowCheck(header, minds_escapes=self.file_type.is_guarded and type(self) is Csv)
        rows = csv.reader(check.watch(chain(head[header.lines :], lines)), strict=True, **header.dialect)
        last = header.lines
        try:
            for cells in rows:
                check.passed(last, cells)
                last = header.lines + rows.line_num
                if (whole := "".join(cells)).strip(_BLANK) and not _repeats(cells, header.names):
                    first = last - whole.count("\n")
                    is_bad = self._has_bad_bytes and _UNDECODED.search(whole)
                    fields = not_utf8() if is_bad else self._fields(cells, header, columns, others)
                    yield RawRecord(f"line {first}", fields)
        except csv.Error as error:
            check.failed(last)
            if "field limit" in str(error):
                raise FileFault(
                    f"has a value over the limit of {MAX_RECORD_BYTES >> 20} MiB in the row after line {last}, "
                    "or a quote there that is never closed"
                ) from None
            raise FileFault(
                f"has a quote that isn't closed where its value ends, in the row after line {last}: the file is cut "
                'short or needs mending; if it has tabs and its quotes are plain text, set format = "unquoted_tsv"'
            ) from None

    def columns(self, part: FileSlice, likely: Sequence[str]) -> Sequence[str]:
        """The header that has a likely name; or else the widest that the rows below it fit, or else the first line."""
        head = list(islice(self._all_lines(part), MAX_TITLE_LINES))
        headers = [header for separator in self._separators for header in self._possible_headers(head, separator)]
        folded = set(map(_folded, likely))

        def rank(header: _Header) -> tuple[bool, int, int]:
            rows = filter(any, csv.reader(head[header.lines :], **header.dialect))
            fits = [len(cells) >= len(header.names) for cells in rows]
            width = len(header.names) if 2 * sum(fits) > len(fits) else 0
            return not folded.isdisjoint(map(_folded, header.names)), width, -header.lines

        names = max(headers, key=rank).names if headers else []
        if _UNDECODED.search("".join(names)):
            raise FileFault("has a header that is not valid UTF-8: set encoding")
        return names

    def _all_lines(self, part: FileSlice) -> Iterator[str]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        self._has_bad_bytes = False
        texts = self._texts(runs_of_lines(part.unit_blocks, is_open=True))
        return chain.from_iterable(StringIO(text, newline=None) for text in texts)

    def _texts(self, runs: Iterable[bytes]) -> Iterator[str]:
        for run in runs:
            try:
                text = run.decode("utf-8-sig")
            except UnicodeDecodeError:
                text, self._has_bad_bytes = run.decode("utf-8-sig", "surrogateescape"), True
            yield text

    def _header(self, head: list[str]) -> _Header:
        wanted = self.options.text_fields or self.options.fields
        tables = [list(self._possible_headers(head, separator)) for separator in self._separators]
        found = [header for table in tables for header in table if _has_any(header.names, wanted)]
        if not found and self.options.text_field == "text":
            found = [header for table in tables for header in table if self.message_fields(dict.fromkeys(header.names))]
        if found:
            return min(found, key=lambda header: (header.lines, -len(header.names)))
        names = max((header.names for table in tables for header in table[:3]), key=len, default=[])
        if _UNDECODED.search("".join(names)):
            raise FileFault("has a header that is not valid UTF-8: set encoding")
        raise FileFault(
            f"has no column {wanted[0]!r}: set {'text_field' if self.options.text_fields else 'fields'} to one of "
            f"{[name[:40] for name in names[:20]]}, or if those aren't its columns, put their names on its first line"
        )

    def _possible_headers(self, head: list[str], separator: str) -> Iterator[_Header]:
        """The rows that have only a title above them: rows that start in the first column, and are far less full."""
        rows, fullest = csv.reader(head, delimiter=separator, quoting=self._quoting, skipinitialspace=True), 0
        for cells in rows:
            names = [cell.strip(_BLANK) for cell in cells]
            while names and not names[-1]:
                names.pop()
            if not names or _SEPARATOR_HINT.match(head[rows.line_num - 1]):
                continue
            filled = sum(map(bool, names))
            if 2 * fullest <= filled:
                dialect = {
                    "delimiter": separator if len(cells) > 1 else _NO_SEPARATOR,
                    "quoting": self._quoting,
                    "skipinitialspace": head[rows.line_num - 1].count(f"{separator} ") >= len(names) - 1 > 0,
                }
                yield _Header(names, rows.line_num, dialect)
            if not names[0]:
                return
            fullest = max(fullest, filled)

    def _fields(
        self, cells: list[str], header: _Header, columns: dict[str, int], others: dict[str, int]
    ) -> dict[str, str] | RecordFault:
        width = len(header.names)
        if not _fits(cells, width):
            return RecordFault(
                f"the row has {len(cells)} of the header's {width} columns"
                if len(cells) < width
                else f"the row has more than the header's {width} columns",
                "put a value that holds a separator or a line break in double quotes",
            )
        fields = {name: cells[at] for name, at in columns.items() if cells[at] or name in self.options.text_fields}
        if others and self.message_fields(wider := fields | {name: cells[at] for name, at in others.items()}):
            return wider
        return fields


class UnquotedTsv(Csv):
    """Tabs separate the values, and a quote is text like any other, as in many benchmarks."""

    _separators = "\t"
    _quoting = csv.QUOTE_NONE


class EscapedCsv(Csv):
    """As Spark writes it: inside quotes, a backslash goes before each quote and backslash.

    The `escapechar` of `csv` won't do, as it also eats the backslashes of values without quotes.
    """

    def _texts(self, runs: Iterable[bytes]) -> Iterator[str]:
        opened = ""

        def as_usual(value: re.Match[str]) -> str:
            nonlocal opened
            opened = "" if value[1] else '"'
            return _ESCAPE.sub(lambda escape: '""' if escape[0] == '\\"' else "\\", value[0])

        for text in super()._texts(runs):
            carried = opened  # a value goes on from the last run
            yield _ESCAPED_VALUE.sub(as_usual, carried + text)[len(carried) :]


class _RowCheck:
    """Looks at each row as the file spells it, for its size and for quotes that a backslash escapes.

    `\\"` may also close a value such as `C:\\`. If it didn't, the reader is out of step, and meets a quote that has no
    place in CSV, or a row of the wrong width.
    """

    def __init__(self, header: _Header, *, minds_escapes: bool) -> None:
        separator, spaces = re.escape(header.dialect["delimiter"]), " *" * header.dialect["skipinitialspace"]
        self._quoted = re.compile(f'(?<![^{separator}]){spaces}"(?:[^"]++|"")*+"')
        self._closing = re.compile(f'"[{separator}\n]')
        self._width, self._minds_escapes = len(header.names), minds_escapes
        self._row = bytearray()
        self._escape_after = 0
        """The line before the last row that had `\\"` in a quoted value."""
        self._is_recent = False
        """Whether no quote has come since that row."""

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        """Pass on the lines."""
        row, limit = self._row, unpack_limit(0) >> 3
        for line in lines:
            row += line.encode(errors="surrogateescape")
            if len(row) > limit:
                start = " ".join(row[:120].decode(errors="replace").split())
                raise OverLimit(f"has a row over the limit of {limit >> 20} MiB, which starts {start!r}")
            yield line

    def passed(self, after: int, cells: list[str]) -> None:
        """Check the row that was just read, which starts after this line."""
        data = self._row
        if self._minds_escapes and b'"' in data and (self._escape_after or b'\\"' in data):
            row = data.decode(errors="replace")
            unquoted = self._quoted.sub("", row)
            has_escape = row.count('\\"') > unquoted.count('\\"')
            if has_escape and not self._is_recent:
                self._escape_after = after
            is_odd = self._closing.search(unquoted) or not _fits(cells, self._width)
            if self._escape_after and ('\\"' in unquoted or ((has_escape or self._is_recent) and is_odd)):
                raise self._fault(self._escape_after)
            self._is_recent = has_escape
        data.clear()

    def failed(self, after: int) -> None:
        """Check the row that couldn't be read."""
        first = after if b'\\"' in self._row and not self._is_recent else self._escape_after
        if self._minds_escapes and first:
            raise self._fault(first)

    def _fault(self, after: int) -> FileFault:
        return FileFault(
            f'seems to escape a quote with a backslash (\\") in the row after line {after}, as Spark does: '
            'set format = "escaped_csv"; if it has no such escapes, it is cut short or needs mending there'
        )


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip(_BLANK))


def _columns(names: Sequence[str], fields: Sequence[str]) -> dict[str, int]:
    """Each field's column: the one of that name, or else one that differs only in the case of ASCII letters."""
    alike: dict[bytes, list[int]] = {_folded(field): [] for field in fields}
    for at, name in enumerate(names):
        if (own := alike.get(_folded(name))) is not None:
            own.append(at)
    columns = {}
    for field in fields:
        found = [at for at in alike[_folded(field)] if names[at] == field] or alike[_folded(field)]
        if len(found) > 1:
            raise FileFault(f"has {len(found)} columns called {field!r}: rename all but one")
        if found:
            columns[field] = found[0]
    return columns


def _has_any(names: Sequence[str], fields: Sequence[str]) -> bool:
    folded = set(map(_folded, names))
    return bool(_columns(names, [field for field in fields if _folded(field) in folded][:1]))


def _folded(name: str) -> bytes:
    return name.encode(errors="replace").lower()


def _repeats(cells: list[str], names: list[str]) -> bool:
    """Whether a row is the header again, as where files were joined."""
    return len(names) > 1 and names[-1] in "".join(cells) and [c.strip(_BLANK) for c in cells[: len(names)]] == names
