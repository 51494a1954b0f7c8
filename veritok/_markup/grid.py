"""From a table's cells, with their spans, to a grid that has one header row. Wikitext and HTML share this."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, repeat
from typing import NamedTuple, TypeAlias

from veritok._markup.blocks import PARAGRAPH, TABLE, Block, on_one_line
from veritok._markup.characters import BREAK, CELL

MAX_DEPTH = 8
"""How deep tables are read inside tables. Each level copies the text inside it."""

# Spans and short rows multiply a table's text. Past this many times its own size it is left out, so time stays linear.
_MAX_GROWTH = 32
_GROWTH_ALLOWANCE = 1024
_MAX_HEADER_ROWS = 3
_SPAN = re.compile(rb"\s*+\+?0*([1-9][0-9]{0,3})")
_DIGIT = re.compile(rb"[0-9]")


@dataclass(slots=True, eq=False)
class Cell:
    """A cell as the page has it."""

    is_header: bool = False
    rows: int = 1
    columns: int = 1
    text: bytes = b""
    blocks: Sequence[Block] = ()
    """What the text was made from, unless it was one bare line."""

    def set_spans(self, rows: bytes, columns: bytes) -> None:
        """As in a browser, the digits at an attribute's start count, and any other value means 1."""
        self.rows, self.columns = (int(span[1]) if (span := _SPAN.match(text)) else 1 for text in (rows, columns))

    def fill(self, blocks: Sequence[Block]) -> None:
        """Give the cell its content."""
        self.blocks, self.text = blocks, on_one_line(blocks)


@dataclass(slots=True)
class TableRow:
    """The cells that start in a row."""

    cells: list[Cell] = field(default_factory=list)
    is_doubtful: bool = False
    """A template was dropped here that may have made cells, or set a span."""


class Arranged(NamedTuple):
    """What a table shows, and how many of its rows had to be left out."""

    blocks: list[Block]
    lost_rows: int = 0


_Line: TypeAlias = list[tuple[int, int, Cell]]
"""The cells that cover a row, in order, each after its first column and its last row."""


def arrange(caption: Cell, rows: Sequence[TableRow]) -> Arranged:
    """The caption and the table, or the cells' own blocks if the table only sets them side by side."""
    filled = list(_with_cells(rows))
    hidden = sum(row.is_doubtful for row in rows if not row.cells)
    if _is_layout(filled):
        cells = [caption, *(cell for row in filled for cell in row.cells)]
        return Arranged([] if hidden else [block for cell in cells for block in _blocks_in(cell)], hidden)
    budget = _MAX_GROWTH * sum([len(cell.text) + 1 for row in filled for cell in row.cells]) + _GROWTH_ALLOWANCE
    lines = _place(filled, budget)
    columns = _columns(lines)
    headers = sum(
        len(cell.text) * min(cell.columns, len(columns)) for row in filled for cell in row.cells if cell.is_header
    )
    if not lines or len(lines) * len(columns) + headers > budget:
        return Arranged([], hidden + len(filled))
    titles = _count_titles(lines, columns)
    blocks = [
        (PARAGRAPH, b"", cell.text) for cell in (caption, *(cell for row in filled[:titles] for cell in row.cells))
    ]
    _extend_header(filled[titles:])
    lost = hidden
    # Empty cells count here: a last column without text still shows that a row is too narrow.
    reach = max(line[-1][0] for line in lines) + 1
    for head, body in _parts(filled, titles):
        trusted = _trusted(head, body, filled, lines, reach)
        lost += len(body) - len(trusted)
        blocks.append(_write([lines[number] for number in head], [lines[number] for number in trusted]))
    return Arranged(blocks if any(kind == TABLE and text for kind, _, text in blocks) else [], lost)


def _blocks_in(cell: Cell) -> Sequence[Block]:
    return cell.blocks or [(PARAGRAPH, b"", cell.text)]


def _is_layout(rows: Sequence[TableRow]) -> bool:
    cells = [cell for row in rows for cell in row.cells if cell.text]
    structured = [block for cell in cells if cell.blocks for block in cell.blocks if block[0] != PARAGRAPH]
    if (len(rows) < 2 and len(cells) < 2) or not cells or any(kind > 0 for kind, _, _ in structured):
        return True
    size = sum(len(cell.text) for cell in cells) if structured else 0
    if 2 * sum(len(text) for kind, _, text in structured if kind == TABLE) > size:
        return True
    is_one_column = all(len(row.cells) == 1 for row in rows)
    if any(cell.is_header for cell in cells):
        return is_one_column and bool(structured)
    return is_one_column or len(cells) < 2 or (len(rows) < 3 and 2 * sum(len(text) for _, _, text in structured) > size)


def _place(rows: Sequence[TableRow], budget: int) -> list[_Line]:
    """Each cell in the first column that is free, as a browser places it; nothing if that costs more than `budget`."""
    lines: list[_Line] = []
    above: _Line = []
    for number, row in enumerate(rows):
        line: _Line = []
        column = 0
        for cell in row.cells:
            while above and above[-1][0] <= column:
                line.append(above.pop())
                column = max(column, line[-1][0] + line[-1][2].columns)
            line.append((column, number + cell.rows - 1, cell))
            column += cell.columns
        line += reversed(above)
        lines.append(line)
        above = [placed for placed in reversed(line) if placed[1] > number]
        if above and (budget := budget - sum(len(cell.text) + 1 for _, _, cell in above)) < 0:
            return []
    return lines


def _columns(lines: Sequence[_Line]) -> list[int]:
    """The columns in which some text starts. Only these are written, so `colspan=999` adds none."""
    return sorted({column for line in lines for column, _, cell in line if cell.text})


def _count_titles(lines: Sequence[_Line], columns: Sequence[int]) -> int:
    """How many rows at the top are one text across the whole table."""
    for number, line in enumerate(lines[:-1]):
        shown = [placed for placed in line if placed[2].text]
        if len(shown) != 1 or len(columns) < 2:
            return number
        column, last_row, cell = shown[0]
        # Authors add a column and forget to widen the title.
        end = columns[-2] if len(line) == 1 and len(columns) > 3 else columns[-1]
        if column > columns[0] or column + cell.columns <= end or last_row > number:
            return number
    return len(lines) - 1


def _extend_header(rows: Sequence[TableRow]) -> None:
    """A header that spans columns is divided in the rows that its neighbours span, whatever kind their cells are."""
    first = rows[0].cells
    height = max(cell.rows for cell in first)
    if (
        height <= _MAX_HEADER_ROWS
        and _is_header(rows[0])
        and any(cell.columns > 1 and cell.rows == 1 for cell in first)
    ):
        for row in rows[1 : min(height, len(rows) - 1)]:
            for cell in row.cells:
                cell.is_header = True


def _is_header(row: TableRow) -> bool:
    """Whether all its text is in header cells. A row's own header beside empty cells does not make it one."""
    if row.cells[-1].text and not row.cells[-1].is_header:
        return False
    headers = sum(cell.is_header for cell in row.cells)
    return 2 * headers > len(row.cells) and all(cell.is_header or not cell.text for cell in row.cells)


def _parts(rows: Sequence[TableRow], start: int) -> Iterator[tuple[list[int], list[int]]]:
    """The numbers of the header rows and of the body's, for each stretch that has headers of its own."""
    runs = [(key, list(run)) for key, run in groupby(range(start, len(rows)), lambda n: _is_header(rows[n]))]
    # A long row of years and values is often wrapped, with the years as headers each time.
    is_wrapped = len(runs) % 2 == 0 and all(len(run) == 1 for _, run in runs) and runs[0][0]
    head: list[int] = []
    body: list[int] = []
    names: list[bytes] = []
    for position, (is_header, run) in enumerate(runs):
        if is_header and position == 0:
            # One cell across the table names the rows below it, and not the columns.
            ends = (
                index for index, (last, number) in enumerate(pairwise(run), 1) if _is_subheading(rows, last, number)
            )
            size = next(ends, len(run)) if len(runs) > 1 else 1
            head, body = run[:size], run[size:]
            names = _texts(rows, head)
        elif is_header and _texts(rows, run) == names:
            continue
        elif is_header and position < len(runs) - 1 and (is_wrapped or _names_columns(rows, run)):
            yield head, body
            head, body, names = run, [], _texts(rows, run)
        else:
            body += run
    yield head, body


def _is_subheading(rows: Sequence[TableRow], last: int, number: int) -> bool:
    return len(rows[number].cells) == 1 and all(cell.rows == 1 for cell in rows[last].cells)


def _texts(rows: Sequence[TableRow], numbers: Sequence[int]) -> list[bytes]:
    return [cell.text.lower() for number in numbers for cell in rows[number].cells]


def _names_columns(rows: Sequence[TableRow], run: Sequence[int]) -> bool:
    """Header cells amid a table also hold subheadings, which stand alone, and totals, which have digits."""
    cells = rows[run[-1]].cells
    return sum(bool(cell.text) for cell in cells) > 1 and not any(_DIGIT.search(cell.text) for cell in cells)


def _with_cells(rows: Sequence[TableRow]) -> Iterator[TableRow]:
    """The rows that have cells. A row that a template made casts doubt on the next one, which it may reach into."""
    is_after_one = False
    for row in rows:
        if row.cells:
            yield TableRow(row.cells, is_doubtful=True) if is_after_one else row
            is_after_one = False
        else:
            is_after_one |= row.is_doubtful


def _trusted(
    head: list[int], body: list[int], rows: Sequence[TableRow], lines: Sequence[_Line], reach: int
) -> list[int]:
    """The rows of the body whose cells are sure to be in their columns.

    A template made as many cells as it seems to if its row is as wide as the header. If it set a span instead, the
    rows below it are too narrow.
    """
    if not any(rows[number].is_doubtful for number in (*head, *body)):
        return body
    width = {
        number: sum(min(cell.columns, reach - column) for column, _, cell in lines[number] if column < reach)
        for number in (*head, *body)
    }
    full = max(width[number] for number in head or body)
    if any(rows[number].is_doubtful for number in head):
        too_wide = sum(width[number] > full for number in body)
        if 2 * too_wide > len(body) or any(rows[number].is_doubtful and width[number] != full for number in head):
            return []
    trusted = []
    is_doubtful = False
    shifted_until = -1
    for number in body:
        is_doubtful = is_doubtful or rows[number].is_doubtful
        if is_doubtful and width[number] != full:
            # Its own cells may be in the wrong columns, and so in each row that they reach down to.
            shifted_until = max(shifted_until, number + max(cell.rows for cell in rows[number].cells) - 1)
        elif number > shifted_until:
            trusted.append(number)
            is_doubtful = rows[number].is_doubtful
    return trusted


def _write(head: Sequence[_Line], body: Sequence[_Line]) -> Block:
    """A header covers each of its columns. Any other cell stands in the first of them."""
    columns = _columns([*head, *body])
    names: list[dict[bytes, None]] = [{} for _ in columns]
    for line in head:
        for column, _, cell in line:
            for index in range(bisect_left(columns, column), bisect_left(columns, column + cell.columns)):
                names[index][cell.text] = None
    rows = []
    for line in body:
        if texts := {column: cell.text for column, _, cell in line if cell.text}:
            rows.append(CELL.join(map(texts.get, columns, repeat(b""))))
    header = CELL.join(b" ".join(filter(None, name)) for name in names)
    return TABLE, b"", BREAK.join([header, *rows]) if rows else b""
