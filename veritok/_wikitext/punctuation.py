"""The brackets and punctuation that something dropped has orphaned. An author's own are left alone."""

import re

from veritok._markup.characters import BREAK, GAP, MISSING, SEAM


def _encoded(characters: str) -> tuple[bytes, ...]:
    return tuple(character.encode() for character in characters)


def _any_of(marks: tuple[bytes, ...]) -> bytes:
    return b"(?:%b)" % b"|".join(map(re.escape, marks))


_OPENERS = _encoded("(（[「『《〈“«„")
_CLOSERS = _encoded(")）]」』》〉”»“")
_PAIRS = tuple(zip(_OPENERS, _CLOSERS, strict=True))
_ROUND_OPENERS, _ROUND_CLOSERS = _OPENERS[:2], _CLOSERS[:2]
_COMMAS = _encoded(",;，；、")
_COLONS = _encoded(":：")
_STOPS = _encoded(".。")
_DASHES = _encoded("–—")
_LINKING = _COMMAS + _COLONS + _DASHES

_LEADING_LINKS = re.compile(rb"(?>(?: ++|%b)*)" % _any_of(_LINKING))
_LEADING_MARK = re.compile(rb"%b|[,;.](?![0-9A-Za-z.])" % _any_of(_encoded("，；、。")))
_ONLY_PUNCTUATION = re.compile(rb"(?>(?:[ /-]++|%b|%b)*)" % (BREAK, _any_of(_LINKING + _STOPS)))
_LABEL_REACH = 60
_LABEL = re.compile(rb"(%b|; )[^(),;:]*?%b\Z" % (_any_of(_ROUND_OPENERS), _any_of(_COLONS)))
# Most gaps orphan nothing: they lie between words in Latin, Greek or Cyrillic letters, or end a line.
# A comma that only parted two references goes with them.
_HARMLESS = re.compile(
    rb"@(?:(?<=[A-Za-z0-9.,)]@)@*+(?= [A-Za-z0-9\xce-\xd1])|(?<=[\n.]@)@*+(?=\n)|(?<=[.@]@),(?=@))".replace(b"@", GAP)
)
_MAX_NESTING = 3
_ASIDES = [
    re.compile(rb"(%b)((?:(?!%b|%b).){0,500})(%b)" % tuple(map(re.escape, (opener, opener, closer, closer))))
    for opener, closer in zip(_ROUND_OPENERS, _ROUND_CLOSERS, strict=True)
]
_CLAUSE_END = re.compile(rb"([,;] |%b)" % _any_of(_COMMAS[2:]))


def close_harmless_gaps(text: bytes) -> bytes:
    """A quick pass over the page, which spares `close_gaps` most of its work."""
    return _HARMLESS.sub(b"", text) if ord(GAP) in text else text


def close_gaps(block: bytes) -> bytes:
    """Close the gaps in one paragraph, heading or list item."""
    if ord(MISSING) in block:
        block = drop_missing_asides(block).replace(MISSING, GAP)
    first, *rest = block.replace(SEAM, b"").split(GAP)
    mended = bytearray(first)
    # A run of gaps is one gap.
    for piece in filter(None, rest):
        _join(mended, piece)
    if rest and not rest[-1].strip() and _trim(mended):
        _drop_last(mended, _COMMAS + _DASHES)
    return b"" if _ONLY_PUNCTUATION.fullmatch(mended) else bytes(mended)


def drop_missing_asides(block: bytes) -> bytes:
    """Drop the clauses in brackets that only frame a missing value, as in "(equivalent to $… in …)"."""
    for aside in _ASIDES:
        block = aside.sub(_without_missing_values, block)
    return block


def _without_missing_values(aside: re.Match[bytes]) -> bytes:
    if MISSING not in aside[2]:
        return aside[0]
    clauses = (GAP if MISSING in clause else clause for clause in _CLAUSE_END.split(aside[2]))
    return aside[1] + b"".join(clauses) + aside[3]


def _join(left: bytearray, right: bytes) -> None:
    """Add to `left` the text that followed a gap. Only the end of `left` is touched, which keeps the time linear."""
    for _ in range(_MAX_NESTING):
        space_before, space_after = _trim(left), right.startswith(b" ")
        right = right.lstrip(b" ")
        if right.startswith(_ROUND_CLOSERS + _COMMAS):
            _drop_label(left)
        if not left or left.endswith((BREAK, *_ROUND_OPENERS)):
            right = _without_leading_links(right, and_stop=not left)
            space_before = space_after = False
        if right.startswith(_ROUND_CLOSERS):
            _drop_last(left, _LINKING)
            space_before = space_after = False
        rest = _close_empty_pair(left, right)
        if rest is None:
            break
        # The emptied pair leaves a gap of its own.
        right = rest
    if mark := _LEADING_MARK.match(right):
        right = _merge_marks(left, right, mark[0], space_before)
        # A space before a semicolon is French spelling, and the author's own.
        space_before, space_after = False, space_after and right.startswith(b";")
    elif right.startswith((b":", b"!", b"?")):
        space_before = False
    if left and (space_before or space_after):
        left += b" "
    left += right


def _trim(left: bytearray) -> bool:
    """Drop the spaces at the end, and tell whether there were any."""
    length = len(left)
    while left.endswith(b" "):
        left.pop()
    return len(left) < length


def _drop_last(left: bytearray, marks: tuple[bytes, ...]) -> None:
    if left.endswith(marks):
        del left[-len(next(mark for mark in marks if left.endswith(mark))) :]
        _trim(left)


def _drop_label(left: bytearray) -> None:
    """Drop the "Greek:" of "(Greek: )"."""
    if left.endswith(_COLONS) and (label := _LABEL.search(left, max(len(left) - _LABEL_REACH, 0))):
        del left[label.end(1) :]
        _trim(left)


def _without_leading_links(right: bytes, and_stop: bool) -> bytes:
    links = _LEADING_LINKS.match(right)
    right = right[links.end() :] if links else right
    if and_stop and (mark := _LEADING_MARK.match(right)):
        return right[mark.end() :].lstrip(b" ")
    return right


def _close_empty_pair(left: bytearray, right: bytes) -> bytes | None:
    """If the gap was all that a pair of brackets or quotes held, drop the opener and give what follows the closer."""
    if right.startswith(_CLOSERS):
        for opener, closer in _PAIRS:
            if left.endswith(opener) and right.startswith(closer):
                del left[-len(opener) :]
                return right[len(closer) :]
    elif right.startswith(b'"') and left.endswith(b' "'):
        left.pop()
        return right[1:]
    return None


def _merge_marks(left: bytearray, right: bytes, mark: bytes, was_spaced: bool) -> bytes:
    """Of two marks that the gap kept apart, keep one."""
    if left.endswith(_COMMAS) or (mark in _STOPS and left.endswith(_COLONS)):
        _drop_last(left, _COMMAS + _COLONS)
    elif left.endswith(_COLONS) or (left.endswith(_STOPS) and (was_spaced or right == mark)):
        return right[len(mark) :]
    return right
