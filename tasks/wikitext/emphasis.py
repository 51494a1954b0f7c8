"""Bold and italics, which are told from apostrophes a line at a time."""

import re

from veritok.tasks.wikitext.markers import SEAM

_RUN = re.compile(rb"(''+)")
_ITALICS = re.compile(rb"''")
_BOLD = re.compile(rb"'''")


def remove_emphasis(text: bytes) -> bytes:
    pieces: list[bytes] = []
    position = 0
    # Two apostrophes are always italics; only a line with a longer run needs thought.
    while bold := _BOLD.search(text, position):
        start = text.rfind(b"\n", 0, bold.start()) + 1
        end = text.find(b"\n", bold.end())
        if end < 0:
            end = len(text)
        pieces += text[position:start], _resolve_line(text[start:end])
        position = end
    pieces.append(text[position:])
    return b"".join(_ITALICS.split(b"".join(pieces)))


def _resolve_line(line: bytes) -> bytes:
    """The line without its emphasis. Seams keep the apostrophes that stay from forming new runs."""
    if line.find(b"''''") < 0 and line.count(b"'''") % 2 == 0:
        return line.replace(b"'''", b"")
    pieces = _RUN.split(line)
    lengths = [len(run) for run in pieces[1::2]]
    # Of four apostrophes the first is text, and so are all before the last five.
    kept = [1 if length == 4 else max(length - 5, 0) for length in lengths]
    marks = [length - spare for length, spare in zip(lengths, kept, strict=True)]
    italics, bolds = len(marks) - marks.count(3), len(marks) - marks.count(2)
    if italics % 2 and bolds % 2 and 3 in marks:
        candidates = [index for index, mark in enumerate(marks) if mark == 3]
        kept[min(candidates, key=lambda index: _unlikeliness(pieces[2 * index]))] += 1
    pieces[1::2] = [(SEAM + b"'" + SEAM) * count for count in kept]
    return b"".join(pieces)


def _unlikeliness(before: bytes) -> int:
    """MediaWiki's guess at which bold mark is an apostrophe and italics: best after one letter, as in l'''amour''."""
    if before.endswith(b" "):
        return 2
    return 0 if before[-2:-1] == b" " else 1
