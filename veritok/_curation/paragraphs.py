"""Which lines of a text are paragraphs, and cutting some of them out.

Only prose may be cut. A heading, a line of code, a row of a table or a short line repeats in many texts that each need
it, and few formats mark them, so a line that may be one of these is no paragraph.
"""

import re
from collections.abc import Collection, Iterator

from veritok._curation.words import count_unspaced

BLANKS = " \t\r"
"""A paragraph is its line without these at the end."""

_MIN_CHARS = 50
_MAX_HEADING_CHARS = 80
_FENCE = re.compile(r"[ \t]*(`{3,}+(?!.*`)|~{3,})")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,})[ \t\r]*")
_OTHER_STARTS = ("#", "=", "--", "___", "***", "|", "+-", "  ", "//", "/*", " *", "<", ">>>", "$ ", "@", "{", "\\")
_OTHER_ENDS = (";", "{", "}", "):", "\\", "|", "(", "[", "),", '",', "',")
_CODE = re.compile(r"(?:from [\w.]+ import|import [\w.]+(?:,| as )|[\w.,\[\] ]{1,80} [-+:]?= |[\w.]+\(.*\)$)", re.ASCII)
_SENTENCE_ENDS = tuple(".!?…。！？।۔؟።។։\"'”’»」)]")


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph, with the number of its line."""
    lines, fence = text.split("\n"), ""
    has_fences, has_underlines = "```" in text or "~~~" in text, "\n===" in text or "\n---" in text
    for number, line in enumerate(lines):
        if has_fences and (mark := _FENCE.match(line)):
            if not fence:
                fence = mark[1]
            elif mark[1].startswith(fence) and not line[mark.end() :].strip(BLANKS):
                fence = ""
        elif 2 * len(line) >= _MIN_CHARS and not fence and _is_prose(line := line.rstrip(BLANKS)):
            is_heading = has_underlines and number + 1 < len(lines) and _UNDERLINE.fullmatch(lines[number + 1])
            if not is_heading:
                yield number, line


def _is_prose(line: str) -> bool:
    size = len(line)
    if size < _MAX_HEADING_CHARS and not line.isascii():
        size += count_unspaced(line)  # such a character says as much as two letters, or more
    if size < _MIN_CHARS or (size < _MAX_HEADING_CHARS and not line.endswith(_SENTENCE_ENDS)):
        return False
    is_row = "\t" in line or " | " in line
    return not (is_row or line.startswith(_OTHER_STARTS) or line.endswith(_OTHER_ENDS) or _CODE.match(line))


def without_lines(text: str, numbers: Collection[int]) -> str:
    """The text without these lines. Of the gaps that meet where one stood the wider stays, and at either end none."""
    kept: list[str] = []
    gaps: list[list[str]] = [[]]
    for number, line in enumerate(text.split("\n")):
        if number in numbers:
            gaps.append([])
        elif not line.strip(BLANKS):
            gaps[-1].append(line)
        else:
            kept += [*(max(gaps, key=len) if kept else gaps[0]), line]
            gaps = [[]]
    return "\n".join(kept + gaps[-1] if kept else kept)
