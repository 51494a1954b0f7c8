"""Removal of tables, in wiki markup and in HTML."""

import re
from collections.abc import Iterable

from veritok.tasks.wikitext.markers import GAP

_WIKI_EDGE = re.compile(rb"\n[ \t:%b]*+(?:<(?:center|div)\b[^<>\n]*+>[ \t]*+|)(?:(\{\|)|\|\})" % GAP)
_HTML_EDGE = re.compile(rb"<(?:([tT](?i:able))\b[^<>]*+|/[tT](?i:able)\s*+)>")
_ROW = rb"\n[ \t:%b]*+(?:[|!]|\{\|)[^\n]*+" % GAP
_ROWS = re.compile(rb"%b(?>(?:%b)*)" % (_ROW, _ROW))
# What tells rows from prose that starts with a bar, such as "|x| is never negative".
_ROW_SIGN = re.compile(rb"\n *+\|(?:[-+} ]|[^|\n]*+(?![^\n])|[^\n]*+\n)|\|\||!!|\{\||[a-z]{3} *+=")


def remove_tables(text: bytes) -> bytes:
    """Drop every table that has both its ends."""
    if ord("{") in text:
        text = _remove_paired(text, _WIKI_EDGE.finditer(text))
    return _remove_paired(text, _HTML_EDGE.finditer(text)) if ord("<") in text else text


def remove_stray_rows(text: bytes) -> bytes:
    """Drop the rows of a table that a template opened or closed, or that was never closed. Prose among them stays."""
    if ord("|") not in text:
        return text
    return _ROWS.sub(lambda rows: b"\n" if _ROW_SIGN.search(rows[0]) else rows[0], text)


def _remove_paired(text: bytes, edges: Iterable[re.Match[bytes]]) -> bytes:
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
    pieces = []
    position = 0
    for start, end in tables:
        pieces.append(text[position:start])
        position = end
    return (b"\n\n" + GAP).join([*pieces, text[position:]])
