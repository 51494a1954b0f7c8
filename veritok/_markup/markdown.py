"""Blocks as CommonMark with pipe tables. Text is escaped only where it would otherwise be read as markup."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, takewhile
from operator import itemgetter
from typing import NamedTuple

from veritok._markup.blocks import FIELD, LIST_ITEM, PARAGRAPH, PREFORMATTED, TABLE, Block, fold_runs
from veritok._markup.characters import (
    ALL_MARKERS,
    BREAK,
    CELL,
    GAP,
    HOLE,
    INDENT,
    ITEM,
    LETTER,
    LITERAL,
    ROLE,
    SEAM,
    Literals,
)

# Some parsers stop at twenty levels, and count a list and its item as two.
_MAX_NESTING = 8
_UNSEEN = GAP + HOLE + ITEM + ROLE + SEAM
_LANGUAGE = re.compile(rb"[A-Za-z0-9+#._-]{1,32}")
_BACKTICKS = re.compile(rb"`+")
_PARAGRAPH_BREAK = re.compile(rb"%b[ %b]*%b" % (BREAK, BREAK, BREAK))
_QUOTE, _NUMBERED = b">#"
_LISTS = b"*#"
_PROSE = frozenset({PARAGRAPH, LIST_ITEM, FIELD})
_INLINE_SIGNS = b"*_`<&\\]"
_NOT_ORDINARY = _INLINE_SIGNS + ALL_MARKERS.replace(SEAM, b"")
# The quickest way to tell that a text has none of several bytes is that translating them changes nothing.
_BLANK_SIGNS, _BLANK_UNUSUAL = (bytes.maketrans(some, b" " * len(some)) for some in (_INLINE_SIGNS, _NOT_ORDINARY))


def write_markdown(blocks: list[Block], title: bytes, literals: Literals) -> bytes:
    """The title, the lead's infobox, then the other blocks; nothing if there are none.

    This loop sees every block of a dump, so ordinary paragraphs and items make no calls of their own. Until the end,
    the spaces that must not fold are `INDENT`.
    """
    if not blocks:
        return b""
    lead = sorted(takewhile(lambda block: block[0] <= 0, blocks), key=lambda block: block[0] != FIELD)
    blocks = [(1, b"", b" ".join(title.split())), *lead, *blocks[len(lead) :]]
    if PREFORMATTED in map(itemgetter(0), blocks):
        blocks = list(_joining_code(blocks, literals))
    pieces: list[bytes] = []
    levels: tuple[_Level, ...] = ()
    last_kind = PARAGRAPH
    for kind, nesting, text in blocks:
        is_ordinary = (
            kind in _PROSE
            and text.translate(_BLANK_UNUSUAL) == text
            and not (text[0] in _BLOCK_STARTS and _MAY_START_A_BLOCK.match(text))
        )
        if not is_ordinary and not (text := _write_block(kind, text, literals)):
            continue
        if is_ordinary and nesting == b"*" and kind == last_kind and levels == _IN_A_BULLET:
            pieces += b"\n- ", text
        elif nesting or levels:
            levels, start = _enter(levels, nesting, kind, last_kind)
            pieces += start, text if is_ordinary else _indented(text, levels)
        else:
            pieces += b"\n\n", text
        last_kind = kind
    return literals.restore(fold_runs(b"".join(pieces))).replace(INDENT, b" ").lstrip(b"\n")


class _Level(NamedTuple):
    """A quotation or a list item that is open."""

    mark: int
    indent: bytes = b""
    """What each further line inside it starts with. A level that wikitext skipped has none."""
    number: int = 0


_IN_A_BULLET = (_Level(ord("*"), 2 * INDENT),)


@lru_cache(maxsize=4096)
def _enter(levels: tuple[_Level, ...], nesting: bytes, kind: int, last_kind: int) -> tuple[tuple[_Level, ...], bytes]:
    """The levels that a block is in, given those of the last one, and what stands between their texts."""
    if len(nesting) > _MAX_NESTING:
        nesting = nesting[: _MAX_NESTING - 1] + nesting[-1:]
    is_item = kind in (LIST_ITEM, FIELD) and nesting[-1] in _LISTS
    outer = nesting[:-1] if is_item else nesting
    shared = 0
    # Authors mix their marks: `:*` and `#*` under a `*` both mean an item inside it.
    for level, mark in zip(levels, outer, strict=False):
        if level.mark != mark and not (level.mark in _LISTS and mark in b"*#:"):
            break
        shared += 1
    kept, closed = levels[:shared], levels[shared:]
    goes_on = is_item and bool(closed) and closed[0].mark == nesting[shared]
    is_tight = is_item and kind == last_kind and (shared > 0 or goes_on)
    start = b"\n" if is_tight else b"\n%b\n" % _indent(kept).rstrip(b" " + INDENT)
    levels = (*kept, *(_Level(mark, b"> " if mark == _QUOTE else b"") for mark in outer[shared:]))
    start += _indent(levels)
    if not is_item:
        return levels, start
    number = 0 if nesting[-1] != _NUMBERED else closed[0].number + 1 if goes_on and shared == len(outer) else 1
    bullet = b"%d. " % number if number else b"- "
    return (*levels, _Level(nesting[-1], INDENT * len(bullet), number)), start + bullet


def _indent(levels: Iterable[_Level]) -> bytes:
    return b"".join(level.indent for level in levels)


def _indented(text: bytes, levels: Iterable[_Level]) -> bytes:
    """The text with each line after its first inside the levels."""
    first, *rest = text.split(b"\n")
    indent = _indent(levels) if rest else b""
    return b"\n".join([first, *(indent + line if line else indent.rstrip(b" " + INDENT) for line in rest)])


def _joining_code(blocks: Iterable[Block], literals: Literals) -> Iterator[Block]:
    """One block for each run of preformatted lines. A line that only sets a formula or a tag apart is prose."""
    for is_code, run in groupby(blocks, lambda block: block[0] == PREFORMATTED):
        if not is_code:
            yield from run
            continue
        lines = [text for _, _, text in run]
        code = b"\n".join(lines)
        if ord(BREAK) in code or ord(LITERAL) in literals.restore_prose(code):
            yield PARAGRAPH, b"", BREAK.join(lines)
        else:
            yield PREFORMATTED, b"", code


def _write_block(kind: int, text: bytes, literals: Literals) -> bytes:
    if kind == PREFORMATTED:
        return _fenced(literals.restore(text).translate(None, _UNSEEN + CELL), b"")
    text = text.translate(None, _UNSEEN + INDENT)
    if kind == TABLE:
        return _table(text, literals)
    if kind > 0:
        words = _inline(text.replace(BREAK, b" ").strip(), literals)
        if words.endswith(b"#"):
            words = _CLOSING_HASHES.sub(rb"\\", words)
        return b"%b %b" % (b"#" * kind, words) if words else b""
    if ord(BREAK) not in text and ord(LITERAL) not in text:
        return _escape_start(_escape(text.strip()))
    pieces = []
    for paragraph in _PARAGRAPH_BREAK.split(text):
        lines = filter(None, [line.strip() for line in paragraph.split(BREAK)])
        for is_code, run in groupby(lines, literals.listings.__contains__):
            if is_code:
                pieces += [_fenced(literals.restore(marker), literals.listings[marker]) for marker in run]
            else:
                # Two spaces before a line break keep it.
                escaped = _inline(b"\n".join(run), literals).split(b"\n")
                pieces.append((2 * INDENT + b"\n").join(map(_escape_start, escaped)))
    return b"\n\n".join(filter(None, pieces))


def _table(text: bytes, literals: Literals) -> bytes:
    if len(text.translate(None, _INLINE_SIGNS + LITERAL)) < len(text):
        rows = (CELL.join([_inline(cell, literals) for cell in row.split(CELL)]) for row in text.split(BREAK))
        text = literals.restore(BREAK.join(rows))
    header, _, body = text.replace(b"|", rb"\|").partition(BREAK)
    text = BREAK.join([header, CELL.join([b"---"] * (header.count(CELL) + 1)), body])
    return b"| %b |" % text.replace(CELL, b" | ").replace(BREAK, b" |\n| ")


def _fenced(code: bytes, language: bytes) -> bytes:
    fence = b"`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(code))])
    name = language.lower() if _LANGUAGE.fullmatch(language) else b""
    return b"%b%b\n%b\n%b" % (fence, name, code.replace(b" ", INDENT), fence)


def _inline(text: bytes, literals: Literals) -> bytes:
    """The text escaped, with its formulas still hidden."""
    return _escape(literals.restore_prose(text).translate(None, _UNSEEN) if ord(LITERAL) in text else text)


# Escaping. Which signs beyond ASCII are punctuation depends on the reader's Unicode version, so they count as
# whichever would make a mark take effect.

_PUNCTUATION = rb"[!-/:-@\[-`{-~]"
_ALWAYS_MARKUP = re.compile(
    rb"\\(?=%b|\n|%b)|&(?=#?[A-Za-z0-9]{1,32};)|<(?=\?|!--|![A-Za-z\[]|/?[A-Za-z][^<>]*+>|[^\s<>@]++@[^\s<>]++>|[A-Za-z][^<>]*?=\s*+[\"'])"
    % (_PUNCTUATION, LITERAL)
)
_LINK_TARGET = re.compile(rb"(?<=\])\(")
_EMPHASIS = re.compile(rb"([*_])\1*")
_ENDS_IN_A_LETTER = re.compile(rb"(?:%b)\Z" % LETTER.pattern)
_IS_PUNCTUATION = re.compile(_PUNCTUATION).fullmatch
_CLOSING_HASHES = re.compile(rb"(?<![^ ])(?=#++\Z)")
_NUMBER_OF_AN_ITEM = re.compile(rb"[0-9]{1,9}(?=[.)](?: |\Z))")
_STARTS_A_BLOCK = re.compile(
    rb"#{1,6}(?: |\Z)|>|[-+*](?: |\Z)|```|~~~|</?[A-Za-z][A-Za-z0-9]*+(?:[ />]|\Z)|\[(?>(?:[^\[\]\\]|\\.)*)\]:"
    rb"|=++\Z|(?=[ :|]*+-)[-:| ]++\Z|(?:\* *+){3}[* ]*+\Z|(?:_ *+){3}[_ ]*+\Z"
)
_BLOCK_STARTS = frozenset(b"#>-+*`~<[=:|_0123456789")
_MAY_START_A_BLOCK = re.compile(rb"[^0-9]|[0-9]++[.)%b]" % SEAM)


def _escape(text: bytes) -> bytes:
    """Escape what would be read as emphasis, code, a link, a tag or a character reference."""
    if text.translate(_BLANK_SIGNS) == text:
        return text
    if ord("\\") in text or ord("&") in text or ord("<") in text:
        text = _ALWAYS_MARKUP.sub(rb"\\\g<0>", text)
    if ord("`") in text and len(runs := _BACKTICKS.findall(text)) > len(set(runs)):
        text = text.replace(b"`", rb"\`")
    if 0 <= text.find(b"[") < text.rfind(b"](") < text.rfind(b")"):
        text = _LINK_TARGET.sub(rb"\\(", text)
    return _escape_emphasis(text) if text.count(b"*") > 1 or text.count(b"_") > 1 else text


def _escape_emphasis(text: bytes) -> bytes:
    """If some stars or underscores would pair up, escape all of that kind that could."""
    marks = [(run, *_sides(run)) for run in _EMPHASIS.finditer(text)]
    last_closer = {run[0][0]: run.start() for run, _, closes in marks if closes}
    paired = {run[0][0] for run, opens, _ in marks if opens and run.start() < last_closer.get(run[0][0], 0)}
    if not paired:
        return text
    active = {run.start() for run, opens, closes in marks if (opens or closes) and run[0][0] in paired}
    return _EMPHASIS.sub(lambda run: (b"\\" + run[0][:1]) * len(run[0]) if run.start() in active else run[0], text)


def _sides(run: re.Match[bytes]) -> tuple[bool, bool]:
    """Whether a run of stars or underscores can open emphasis, and whether it can close it."""
    text, (start, end) = run.string, run.span()
    # A letter of any script counts as an ASCII one.
    before = b"a" if _ENDS_IN_A_LETTER.search(text, max(start - 3, 0), start) else text[start - 1 : start].strip()
    after = b"a" if LETTER.match(text, end) else text[end : end + 1].strip()
    if run[0].startswith(b"_"):
        return bool(after) and not before.isalnum(), bool(before) and not after.isalnum()
    opens = bool(after) and not (before.isalnum() and _IS_PUNCTUATION(after))
    return opens, bool(before) and not (after.isalnum() and _IS_PUNCTUATION(before))


def _escape_start(line: bytes) -> bytes:
    """Escape what would make the line a heading, an item, a quotation, a rule, code or the second line of a table."""
    if line[:1].isdigit():
        number = _NUMBER_OF_AN_ITEM.match(line)
        return number[0] + b"\\" + line[number.end() :] if number else line
    return b"\\" + line if line and line[0] in _BLOCK_STARTS and _STARTS_A_BLOCK.match(line) else line
