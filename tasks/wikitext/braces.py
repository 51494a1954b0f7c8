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
    position = 0
    # The empty run at the end closes what the last one opened.
    for run_start, run_end in [*map(re.Match.span, _OPENING.finditer(text)), (len(text), len(text))]:
        while stack and (closing := text.find(b"}}", position, run_start)) >= 0:
            start, unpaired, before = stack.pop()
            width = 3 if unpaired > 2 and text.startswith(b"}}}", closing) else 2
            unpaired -= width
            position = closing + width
            spans[before:] = [(start + unpaired, position, width, spans[before:])]
            if unpaired > 1:
                stack.append((start, unpaired, before))
        stack.append((run_start, run_end - run_start, len(spans)))
        position = run_end
    return spans
