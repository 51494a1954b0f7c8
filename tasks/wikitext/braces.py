"""Pairing of `{{` with `}}`, as MediaWiki's preprocessor does it, without recursion."""

import re
from typing import TypeAlias

Span: TypeAlias = tuple[int, int, int, list["Span"]]
"""Start, end, the number of braces on each side (2 for a template, 3 for a parameter), and the spans inside."""

_OPENING = re.compile(rb"\{\{\{*")  # Spelled so, the search is for two braces.


def find_spans(text: bytes) -> list[Span]:
    """The outermost spans, in order. Braces without a partner are plain text, and hide nothing."""
    spans: list[Span] = []
    # For each run of opening braces: where it starts, how many are unpaired, and how many spans came before it.
    stack: list[tuple[int, int, int]] = []
    closing = 0
    opening = _OPENING.search(text)
    while opening or stack:
        if not stack and opening:
            closing = opening.start()
        closing = text.find(b"}}", closing)
        if closing < 0:
            break
        while opening and (start := opening.start()) < closing:
            end = opening.end()
            stack.append((start, end - start, len(spans)))
            opening = _OPENING.search(text, end)
        start, unpaired, before = stack.pop()
        width = 3 if unpaired > 2 and text.startswith(b"}}}", closing) else 2
        unpaired -= width
        closing += width
        spans[before:] = [(start + unpaired, closing, width, spans[before:])]
        if unpaired > 1:
            stack.append((start, unpaired, before))
    return spans
