"""A call of a template: where it starts and ends, and what its arguments are.

Braces are paired as MediaWiki's preprocessor pairs them, without recursion.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from veritok._markup.characters import BLANK, Literals
from veritok._wikitext.editions import Language

Span: TypeAlias = tuple[int, int, int, list["Span"]]
"""Start, end, the number of braces on each side (2 for a template, 3 for a parameter), and the spans inside."""

_OPENING = re.compile(rb"\{\{\{*")  # Spelled so, the search is for two braces.


class Call:
    """The arguments of a template, with the templates inside them already expanded."""

    __slots__ = ("arguments", "language", "literals", "parts", "title", "wildcard")

    def __init__(
        self, parts: list[bytes], wildcard: bytes, title: bytes, language: Language, literals: Literals
    ) -> None:
        self.parts = parts
        """The texts between the pipes, as written."""
        self.wildcard = wildcard
        """The part of the template's name that the rule's wildcard stands for."""
        self.title = title
        self.language = language
        self.literals = literals
        self.arguments: dict[bytes, bytes] = {}
        """Values by name or number. As in MediaWiki, only named ones lose the spaces around them."""
        number = 0
        for part in parts:
            name, equals, value = part.partition(b"=")
            if equals and name.find(b"[[") < 0:
                self.arguments[name.strip(BLANK)] = value.strip()
            else:
                number += 1
                self.arguments[b"%d" % number] = part

    def get(self, name: bytes) -> bytes:
        """An argument without the spaces around it; empty if it is absent or shows nothing."""
        value = self.arguments.get(name)
        return value.strip() if value and value.strip(BLANK) else b""

    def numbered(self) -> list[bytes]:
        """Arguments 1, 2, 3… up to the last one given. Empty ones keep their place, as do gaps before a `99=`."""
        last = max((int(name) for name in self.arguments if len(name) <= 2 and name.isdigit()), default=0)
        values = [self.get(b"%d" % number) for number in range(1, max(last, len(self.arguments)) + 1)]
        while values and not values[-1]:
            values.pop()
        return values


Rule: TypeAlias = Callable[[Call], bytes]
"""Gives the wikitext that a template shows; nothing if it has nothing to show."""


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


def split_arguments(body: bytes) -> list[bytes]:
    """Split at each pipe that is not inside a link or variant markup."""
    pieces = body.split(b"|")
    has_variants = ord("{") in body and b"-{" in body
    if ord("[") not in body and not has_variants:
        return pieces
    parts = []
    start = depth = 0
    for end, piece in enumerate(pieces, 1):
        if has_variants:
            depth += piece.count(b"-{") - piece.count(b"}-")
        depth = max(depth + piece.count(b"[[") - piece.count(b"]]"), 0)
        if not depth:
            parts.append(b"|".join(pieces[start:end]))
            start = end
    return parts + pieces[start:]
