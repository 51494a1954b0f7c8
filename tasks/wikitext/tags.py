"""The HTML that MediaWiki allows in a page. Any other text between angle brackets is text."""

import re
from collections.abc import Set

from veritok.tasks.wikitext.entities import decode_entities
from veritok.tasks.wikitext.markers import BLANK, BREAK, GAP, SEAM

_MAX_NESTING = 3

_INLINE = (
    b"abbr b bdi bdo big cite code data del dfn em font i ins kbd mark rb rp rtc ruby s samp small span strike "
    b"strong time tt u var wbr noinclude onlyinclude section translate tvar nowiki ref references math gallery pre "
    b"includeonly link meta img langconvert phonos"
)
_BLOCK = b"br hr p div center blockquote poem ul ol li dl dt dd h1 h2 h3 h4 h5 h6 table caption tbody thead tr"
_REPLACEMENTS = {
    slash + name: shown
    for names, shown in ((_INLINE, b""), (_BLOCK, BREAK), (b"td th", b" "))
    for name in names.split()
    for slash in (b"", b"/")
} | {b"rt": b"(", b"/rt": b")", b"q": b'"', b"/q": b'"'}
_TAG = re.compile(rb"<(/?[a-zA-Z][a-zA-Z0-9]*+)(?:[\s/\\][^<>]*+)?>")
_POEM = re.compile(rb"<poem\b[^<>]*+>(?>(?:[^<]++|<(?!/?poem))*)</poem>")
_UNSEEN = re.compile(rb"<(rp|(?:span|div)(?=\s[^<>]{0,200}?display: ?none))[^<>]*+>[^<]*+</\1>")
_SCRIPT = re.compile(
    rb"<[sS][uU]([pPbB])(?:\s[^<>]*+)?>((?>(?:[^<\n]++|<(?!/?[sS][uU][pPbB]))*))(?:</[sS][uU][pPbB]\s*+>|(?![^\n]))"
)
_STRAY_SCRIPT = re.compile(rb"<(/?)(?i:su[pb])\b[^<>]*+>")

_RAISED = dict(zip("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
_ALREADY_RAISED = frozenset(sign.encode() for sign in "®™©°ºª*†‡′″")


def resolve_tags(text: bytes, ordinal_suffixes: Set[bytes]) -> bytes:
    """Drop the tags, break lines at blocks, and write raised and lowered text so that it can't be misread."""
    if ord("<") not in text:
        return text
    text = _UNSEEN.sub(SEAM, text)
    if b"</poem>" in text:
        text = _POEM.sub(lambda poem: poem[0].replace(b"\n", BREAK), text)
    text = _TAG.sub(lambda tag: _REPLACEMENTS.get(tag[1].lower(), tag[0]), text)
    for _ in range(_MAX_NESTING):
        if ord("<") not in text:
            return text
        text, count = _SCRIPT.subn(lambda script: _render_script(script, ordinal_suffixes), text)
        if not count:
            break
    return _STRAY_SCRIPT.sub(lambda tag: b"" if tag[1] else b"^", text)


def _render_script(script: re.Match[bytes], ordinal_suffixes: Set[bytes]) -> bytes:
    is_raised = script[1] in b"pP"
    content = script[2].strip(BLANK + BREAK)
    if not content:
        return GAP
    after = b" " if script[2].endswith(b" ") else b""
    if is_raised:
        previous = script.string[script.start() - 1]
        if content in _ALREADY_RAISED or (content in ordinal_suffixes and previous in b"0123456789IVX"):
            return content + after
    forms = _RAISED if is_raised else _LOWERED
    characters = decode_entities(content).replace(SEAM, b"").decode(errors="replace")
    if all(character in forms for character in characters):
        return "".join(forms[character] for character in characters).encode() + after
    return (b"^{%b}" if is_raised else b"_{%b}") % content + after
