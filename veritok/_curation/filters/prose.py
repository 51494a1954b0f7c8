"""Text as the quality rules see it: its characters, lines and sentences, without Markdown's marks."""

import re
from collections.abc import Sequence

from veritok._curation.words import separators

SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
SENTENCE_ENDS = ".!?。．！？｡।॥؟۔։።፧။។‼‽⁇⁈⁉"

# Ranges beyond the first plane are searched one at a time, so only the emoji are taken from there.
MARK_RANGES = [
    *((first, last) for first, last in separators() if last <= 0xFFFF),
    *((ord(mark), ord(mark)) for mark in "'‘’`´"),
    (0x1F000, 0x1FAFF),
]
MARKS = "".join(f"{re.escape(chr(first))}-{re.escape(chr(last))}" for first, last in MARK_RANGES)
LETTER, ALNUM = f"[^{MARKS}0-9]", f"[^{MARKS}]"
ABBREVIATIONS = "Mrs?|Ms|Dr|St|Inc|Ltd|Co|Jr|vs"

_HAS_LETTER = re.compile(LETTER)
_STOPS_AND_BREAK = re.compile(rf"[{SENTENCE_ENDS}][{SENTENCE_ENDS}\"'”’)\]]*+([{SPACES}]++(?=[\"'“‘(]*+{ALNUM}))?")
_ABBREVIATION = re.compile(rf"(?<!{ALNUM})(?:[A-Za-z]|{ABBREVIATIONS})\.(?=[{SPACES}])")

_IS_MARKDOWN = re.compile(r"\n(?:#{1,6} [^ \n]|```|\|? ?:?-{3,}:? ?\|)")
_CODE_OR_TABLE = re.compile(r"^(?:(```++|~~~++).*\n(?:(?!\1).*\n)*+.*|\|.*|[-*_=]{3,} *)$\n?", re.MULTILINE)
_LINE_MARKS = re.compile(r"^(?: *+(?:#{1,6} |[-*+] |[0-9]{1,9}[.)] |> ?))++", re.MULTILINE)
_INLINE_MARKS = re.compile(r"!?\[([^\[\]\n]*+)\]\([^()\n]*+\)|\*+|__+|`+|\\(?=[!-/:-@\[-`{-~])")


def has_letter(text: str) -> bool:
    """Whether it is more than digits, marks and spaces."""
    return _HAS_LETTER.search(text) is not None


def lines(text: str) -> list[str]:
    """A text's lines. A last newline starts none, and an empty text is one line."""
    *most, last = (text.removesuffix("\n") + ".").splitlines()  # what ends a line is the same in every Python
    return [*most, last[:-1]]


def count_sentences(line: str) -> int:
    """One more than the line's sentence breaks, less those after an abbreviation."""
    breaks = sum(map(bool, _STOPS_AND_BREAK.findall(line)))
    return 1 + max(breaks - len(_ABBREVIATION.findall(line)), 0)


def repeats(items: Sequence[str]) -> tuple[int, int]:
    """How many items repeat an earlier one, and how many characters they hold."""
    distinct = set(items)
    return len(items) - len(distinct), sum(map(len, items)) - sum(map(len, distinct))


def is_markdown(text: str) -> bool:
    """A heading, a code fence or a table gives it away. Without any of them its marks are few."""
    return _IS_MARKDOWN.search("\n" + text) is not None


def plain(text: str) -> str:
    """What the rules measure. Markdown loses its marks, and its code and tables, which are not prose."""
    return unmarked(without_code_and_tables(text)) if is_markdown(text) else text


def without_code_and_tables(markdown: str) -> str:
    """Markdown without the blocks that are not prose."""
    return _CODE_OR_TABLE.sub("", markdown)


def unmarked(markdown: str) -> str:
    """Markdown without the marks at the start of its lines and around its words."""
    return _INLINE_MARKS.sub(r"\1", _LINE_MARKS.sub("", markdown))
