"""Tables as wikitext writes them, in its own markup or in HTML: finding them, and parting their rows and cells."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from veritok._markup.characters import BLANK, CELL, GAP, HOLE
from veritok._markup.grid import Cell, TableRow
from veritok._wikitext.lines import start_line
from veritok._wikitext.tags import parse_attributes, style_display

_DROPPED = GAP + HOLE
# As numbers, bytes are searched for several times faster.
_GAP, _HOLE, _NEWLINE, _EQUALS, _BRACKET = _DROPPED + b"\n=["
_WIKI_EDGE = re.compile(rb"\n[ \t:%b]*+(?:<(?:center|div)\b[^<>\n]*+>[ \t]*+|)(?:(\{\|)|\|\})" % _DROPPED)
_HTML_EDGE = re.compile(rb"<(?:([tT](?i:able))\b[^<>]*+|/[tT](?i:able)\s*+)>")
_ROW = rb"\n[ \t:%b]*+(?:[|!]|\{\|)[^\n]*+" % _DROPPED
_ROWS = re.compile(rb"%b(?>(?:%b)*)" % (_ROW, _ROW))
# What tells rows from prose that starts with a bar, such as "|x| is never negative".
_ROW_SIGN = re.compile(rb"\n *+\|(?:[-+} ]|[^|\n]*+(?![^\n])|[^\n]*+\n)|\|\||!!|\{\||[a-z]{3} *+=")


def remove_tables(text: bytes) -> bytes:
    """Drop every table that has both its ends."""
    for first_byte, edge in (ord("{"), _WIKI_EDGE), (ord("<"), _HTML_EDGE):
        if first_byte in text:
            text = (b"\n\n" + GAP).join(_split_at_tables(text, edge.finditer(text))[::2])
    return text


def remove_stray_rows(text: bytes) -> bytes:
    """Drop the rows of a table that a template opened or closed, or that was never closed. Prose among them stays."""
    if ord("|") not in text:
        return text
    return _ROWS.sub(lambda rows: b"\n" if _ROW_SIGN.search(rows[0]) else rows[0], text)


def _split_at_tables(text: bytes, edges: Iterable[re.Match[bytes]]) -> list[bytes]:
    """The text outside tables and the outermost tables, by turns."""
    open_starts: list[int] = []
    tables: list[tuple[int, int]] = []
    for edge in edges:
        if edge[1]:
            open_starts.append(edge.start())
        elif open_starts:
            start = open_starts.pop()
            while tables and tables[-1][0] > start:
                tables.pop()
            tables.append((start, edge.end()))
    pieces: list[bytes] = []
    position = 0
    for start, end in tables:
        pieces += text[position:start], text[start:end]
        position = end
    return [*pieces, text[position:]]


_HTML_PART = re.compile(rb"<(/?(?i:table|tr|td|th|caption|tbody|thead|tfoot))(\s[^<>]*+|)/?>")
_AS_WIKITEXT = {
    b"table": b"\n{|%b\n",
    b"/table": b"\n|}%b\n",
    b"tr": b"\n|-%b\n",
    b"td": b"\n| %b |",
    b"th": b"\n! %b |",
    b"caption": b"\n|+ %b |",
}


def cut_tables(text: bytes) -> tuple[bytes, list[bytes]]:
    """The text with a numbered line for each table, and the tables' own texts, which have the same for inner ones."""
    if ord("<") in text:
        pieces = _split_at_tables(text, _HTML_EDGE.finditer(text))
        pieces[1::2] = [_HTML_PART.sub(_as_wikitext, table) for table in pieces[1::2]]
        text = b"".join(pieces)
    tables: list[bytes] = []
    # The pieces so far of the page, and of each table that is open.
    levels: list[list[bytes]] = [[]]
    position = 0
    for edge in _WIKI_EDGE.finditer(text) if ord("{") in text else ():
        if edge[1]:
            levels[-1].append(text[position : edge.start()])
            levels.append([b"\n{|"])
            position = edge.end()
        elif len(levels) > 1:
            table = b"".join([*levels.pop(), text[position : edge.start()]])
            levels[-1].append(start_line(b"%d" % len(tables)) + b"\n" + GAP)
            tables.append(table)
            position = edge.end()
    return b"".join([*(piece for level in levels for piece in level), text[position:]]), tables


def _as_wikitext(tag: re.Match[bytes]) -> bytes:
    markup = _AS_WIKITEXT.get(tag[1].lower())
    return markup % b" ".join(tag[2].replace(b"|", b" ").split()) if markup else b""


_LINE_START = re.compile(rb"\n([ \t%b]*+[|!])" % _DROPPED)
_HEADER_SEPARATOR = re.compile(rb"\|\||!!")
# A template that styles its cell brings the bar along, so attributes may stand before it without one.
_BARE_ATTRIBUTES = re.compile(
    rb"""(?>(?:\s*+(?i:(?:row|col)span|style|class|v?align|bgcolor|width|scope|data-sort-value)"""
    rb"""\s*+=\s*+(?:"[^"\n]*+"|'[^'\n]*+'|[\w#%]++))+)"""
)
_DROPPED_LINE = re.compile(rb"\n[ \t]*+[%b][^\S\n]*+[^\0-\x7f\xc2-\xf4]*+(?![^\n])" % _DROPPED)
_BOLD = re.compile(rb"\s*+(?:'''.*'''|<b>.*</b>|)[%b]*+" % BLANK, re.DOTALL)


@dataclass
class WrittenTable:
    """A table whose cells have no blocks yet."""

    rows: list[TableRow] = field(default_factory=list)
    caption: Cell = field(default_factory=Cell)
    cells: list[Cell] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    """The wikitext of each of the `cells`, which include the caption."""


def read_table(text: bytes, unseen_classes: Set[bytes]) -> WrittenTable:
    """Part a text from `cut_tables`. A navigation box, or a table that is hidden, has no rows."""
    table = WrittenTable()
    opening, *lines = _LINE_START.split(text.replace(CELL, b" "))
    attributes = parse_attributes(opening[3:].partition(b"\n")[0])
    if style_display(attributes) == b"none" or not unseen_classes.isdisjoint(attributes.get(b"class", b"").split()):
        return table
    row = _start_row(table, opening[1:])
    for start, line in zip(lines[::2], lines[1::2], strict=True):
        is_header, first = start[-1:] == b"!", line[:1]
        if first == b"-" and not is_header:
            row = _start_row(table, line)
        elif first == b"+" and not is_header:
            table.caption = _add_cell(table, line[1:], is_header=False)
        else:
            # A template's list brings line breaks into its cell, so the separators count on the lines after the first.
            for written in _HEADER_SEPARATOR.split(line) if is_header else line.split(b"||"):
                row.cells.append(_add_cell(table, written, is_header))
                if _GAP in written and (not written.strip(BLANK) or _DROPPED_LINE.search(written)):
                    row.is_doubtful = True
            if _HOLE in line or (len(start) > 1 and start.strip(b" \t|!")):
                row.is_doubtful = True
    _promote_bold_row(table)
    return table


def _start_row(table: WrittenTable, line: bytes) -> TableRow:
    """A template between a row's start and its first cell makes cells or whole rows."""
    table.rows.append(TableRow([], is_doubtful=_NEWLINE in line and bool(_DROPPED_LINE.search(line))))
    return table.rows[-1]


def _add_cell(table: WrittenTable, written: bytes, is_header: bool) -> Cell:
    attributes, bar, text = written.partition(b"|")
    if not bar or _NEWLINE in attributes or (_BRACKET in attributes and b"[[" in attributes):
        bare = _BARE_ATTRIBUTES.match(written) if _EQUALS in written else None
        attributes, text = (bare[0], written[bare.end() :]) if bare else (b"", written)
    cell = Cell(is_header)
    if attributes and attributes.lower().find(b"span") >= 0:
        values = parse_attributes(attributes)
        cell.set_spans(values.get(b"rowspan", b""), values.get(b"colspan", b""))
    table.cells.append(cell)
    table.texts.append(text)
    return cell


def _promote_bold_row(table: WrittenTable) -> None:
    """Many tables have no header cells, and set their first row in bold."""
    first = next((row.cells for row in table.rows if row.cells), [])
    if first:
        start = table.cells.index(first[0])
        if all(cell.is_header or _BOLD.fullmatch(table.texts[n]) for n, cell in enumerate(first, start)):
            for cell in first:
                cell.is_header = True
