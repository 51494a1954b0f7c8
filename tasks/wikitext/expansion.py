"""Replacing each template by what its rule shows."""

import re
from collections import Counter
from typing import Final

from veritok.tasks.wikitext.braces import Span, find_spans
from veritok.tasks.wikitext.calls import Call, split_arguments
from veritok.tasks.wikitext.markers import EQUALS, GAP, MISSING, PIPE, SEAM
from veritok.tasks.wikitext.rulebook import Rulebook, Verdict

# Each level copies the text inside it, so this bounds the time as well as the stack.
_MAX_DEPTH = 40
# A rule may repeat an argument, and nesting it would then double the text at each level.
_MAX_GROWTH = 8
_GROWTH_ALLOWANCE = 1024

# Reading a member from its enum is slow, and would be done for every template.
_SILENT: Final = Verdict.SILENT
_UNKNOWN: Final = Verdict.UNKNOWN
_NOT_A_NAME: Final = Verdict.NOT_A_NAME

_FRACTION = re.compile(rb"[0-9]++/")
_PROTECT = bytes.maketrans(b"|=", PIPE + EQUALS)
_RELEASE = bytes.maketrans(PIPE + EQUALS, b"|=")


class Expander:
    """Expands the templates of one page. It never looks inside a template that is dropped."""

    def __init__(self, text: bytes, title: bytes, rulebook: Rulebook, unknown: Counter[str]) -> None:
        self._text = text
        self._title = title
        self._rulebook = rulebook
        self._unknown = unknown

    def expand(self) -> bytes:
        if ord("{") not in self._text:
            return self._text
        return self._expand_range(0, len(self._text), find_spans(self._text), depth=0)

    def _expand_range(self, start: int, end: int, spans: list[Span], depth: int) -> bytes:
        pieces: list[bytes] = []
        shown = b""
        for span in spans:
            before = self._text[start : span[0]]
            previous = (before or shown)[-1:]
            shown = self._expand_span(span, depth) if depth < _MAX_DEPTH else GAP
            if shown is not GAP:
                shown = shown.translate(_PROTECT if depth else _RELEASE)
                if _FRACTION.match(shown) and previous.isdigit():
                    # Two and a half must not become 21/2.
                    shown = b" " + shown
            pieces += before, shown
            start = span[1]
        pieces.append(self._text[start:end])
        return b"".join(pieces)

    def _expand_span(self, span: Span, depth: int) -> bytes:
        start, end, width, inner = span
        start, end = start + width, end - width
        if width == 3:
            # A page has no arguments, so a parameter shows its default.
            parts = split_arguments(self._expand_range(start, end, inner, depth + 1))
            return parts[1] if len(parts) > 1 else GAP

        body = None
        pipe = self._text.find(b"|", start, inner[0][0] if inner else end)
        if pipe < 0 and inner:
            body = self._expand_range(start, end, inner, depth + 1)
            head = body.partition(b"|")[0]
        else:
            head = self._text[start : end if pipe < 0 else pipe]
        entry = self._rulebook.find(head)
        if entry.rule is _SILENT:
            return GAP
        if entry.rule is _UNKNOWN:
            self._unknown[entry.name] += 1
            return GAP
        if body is None:
            body = self._expand_range(start, end, inner, depth + 1)
        if entry.rule is _NOT_A_NAME:
            return b"{{%b}}" % body

        parts = split_arguments(body.partition(b":")[2]) if entry.is_function else split_arguments(body)[1:]
        if parts and parts[0] == MISSING and not entry.is_function:
            return MISSING
        shown = entry.rule(Call(parts, entry.wildcard, self._title, self._rulebook.language))
        return _seal(shown) if 0 < len(shown) <= _MAX_GROWTH * (end - start) + _GROWTH_ALLOWANCE else GAP


def _seal(shown: bytes) -> bytes:
    """Keep the ends of a template's text from joining the markup around it, as its HTML wrapper would."""
    if shown[0] in b"'*#:;=":
        shown = SEAM + shown
    return shown + SEAM if shown.endswith(b"'") else shown
