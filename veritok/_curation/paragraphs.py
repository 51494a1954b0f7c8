"""Which lines of a text are paragraphs, and cutting some of them out.

Only prose may be cut. A heading, a line of code, a row of a table or a short line repeats in many texts that each need
it, and few formats mark them, so a line that may be one of these is no paragraph.
"""

import re
from collections.abc import Collection, Iterator

from veritok._curation.words import count_unspaced

BLANKS = " \t\r"
"""These don't count at the end of a line."""

_MIN_CHARS = 50
_WRAP_CHARS = 80
"""A line up to this long is a heading, or is wrapped, unless it ends a sentence."""
_MAX_HEADING_CHARS = 120
_MAX_WORD_CHARS = 15
_FENCE = re.compile(r"[ \t]*(`{3,}+(?!.*`)|~{3,})")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,})[ \t\r]*")
_OTHER_STARTS = ("#", "=", "--", "___", "***", "|", "+-", "  ", "//", "/*", " *", "<", ">>>", "$ ", "@", "{", "\\")
_OTHER_ENDS = (";", "{", "}", "):", "\\", "|", "(", "[", "),", '",', "',")
_CALL_OR_IMPORT = re.compile(r"from [\w.]+ import|import [\w.]+(?:,| as )|[\w.]++\(.*\)$", re.ASCII)
_ASSIGNMENT = re.compile(r"[\w.,\[\] ]{1,80} [-+:]?= ", re.ASCII)
_NOT_IN_PROSE = re.compile(r"\|.*\||   | --?[a-z]| && | (?:FROM|INTO|WHERE) ")
_STOPS = tuple(".!…。！।۔።។։")
"""A question mark is none of them, as many headings are questions."""
_CLOSERS = "\"'”’»」)]"


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph, with the number of its first line. It is one line, unless it was wrapped."""
    lines, fence, wrapped = text.split("\n"), "", list[str]()
    has_fences, has_underlines = "`" in text or "~" in text, "\n===" in text or "\n---" in text
    for number, line in enumerate(lines):
        before, wrapped = wrapped, []
        if has_fences and (mark := _FENCE.match(line)):
            if not fence:
                fence = mark[1]
            elif mark[1].startswith(fence) and not line[mark.end() :].strip(BLANKS):
                fence = ""
        elif fence or (2 * len(line) < _MIN_CHARS and not before):
            continue
        elif _hangs(line := line.rstrip(BLANKS)):
            before.append(line)
            wrapped = before
        elif has_underlines and number + 1 < len(lines) and _UNDERLINE.fullmatch(lines[number + 1]):
            continue
        elif before and _size(line) <= _WRAP_CHARS:
            if _is_wrapped_prose(own := [*before, line]):
                yield number - len(before), "\n".join(own)
        elif _is_prose(line):
            yield number, line


def without(text: str, firsts: Collection[int]) -> str:
    """The text without the paragraphs that start at these lines. Those that stay are still its paragraphs.

    Of the gaps that meet where one stood the wider stays, and at either end none.
    """
    kept: list[str] = []
    gaps: list[list[str]] = [[]]
    goes_on = False
    for number, line in enumerate(text.split("\n")):
        if goes_on or number in firsts:
            goes_on = _hangs(line.rstrip(BLANKS))
            gaps.append([])
            if kept and _hangs(kept[-1].rstrip(BLANKS)):  # or the next line would seem to go on from it
                gaps += [[""], []]
        elif not line.strip(BLANKS):
            gaps[-1].append(line)
        else:
            kept += [*(max(gaps, key=len) if kept else gaps[0]), line]
            gaps = [[]]
    return "\n".join(kept + gaps[-1] if kept else kept)


def _is_prose(line: str) -> bool:
    size = _size(line)
    if size < _MIN_CHARS or _is_marked(line):
        return False
    if _ends_a_sentence(line):
        return True
    has_words = not line.isascii() or line.count(" ") * _MAX_WORD_CHARS > size
    return size > _MAX_HEADING_CHARS and has_words and not _NOT_IN_PROSE.search(line)


def _is_wrapped_prose(lines: list[str]) -> bool:
    """Whole sentences, whose lines may be indented a little."""
    own = [line if line.startswith("    ") else line.lstrip(" ") for line in lines]
    return _ends_a_sentence(own[-1]) and not "a" <= own[0][0] <= "z" and not any(map(_is_marked, own))


def _is_marked(line: str) -> bool:
    is_row = "\t" in line or ("|" in line and " | " in line)  # one character is far quicker to look for
    is_code = _CALL_OR_IMPORT.match(line) or ("=" in line and _ASSIGNMENT.match(line))
    return bool(is_row or is_code or line.startswith(_OTHER_STARTS) or line.endswith(_OTHER_ENDS))


def _ends_a_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(_STOPS)


def _hangs(line: str) -> bool:
    return _MIN_CHARS <= _size(line) <= _WRAP_CHARS and not _ends_a_sentence(line)


def _size(line: str) -> int:
    """A character of a script without spaces says as much as two letters, or more."""
    return len(line) + (count_unspaced(line) if len(line) <= _WRAP_CHARS and not line.isascii() else 0)
