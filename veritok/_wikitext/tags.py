"""The HTML that MediaWiki allows in a page: tags and character references. Other text in angle brackets is text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from html.entities import html5
from itertools import repeat

from veritok._markup.characters import BLANK, BREAK, GAP, SEAM
from veritok._markup.typography import ALREADY_RAISED, PLAIN_FORMS, SPACE, in_script_forms
from veritok._wikitext.editions import Correction, Language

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
HTML_TAGS = frozenset(name for name in (*_REPLACEMENTS, b"sub", b"sup") if not name.startswith(b"/"))

_TAG = re.compile(rb"<(/?[a-zA-Z][a-zA-Z0-9]*+)(?:[\s/\\][^<>]*+)?>")
_POEM = re.compile(rb"<poem\b[^<>]*+>(?>(?:[^<]++|<(?!/?poem))*)</poem>")
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_MAYBE_UNSEEN = re.compile(rb"(?i)<(rp|(?:span|div)(?=\s[^<>]*?none))(\s[^<>]*+|)>[^<]*+</\1\s*+>")
_UNSEEN_IN_EDITION_1 = re.compile(rb"<(rp|(?:span|div)(?=\s[^<>]{0,200}?display: ?none))[^<>]*+>[^<]*+</\1>")


def resolve_tags(text: bytes, language: Language) -> bytes:
    """Drop the tags, break lines at blocks, and write raised and lowered text so that it can't be misread."""
    if ord("<") not in text:
        return text
    if Correction.PARSED_ATTRIBUTES in language.corrections:
        text = _MAYBE_UNSEEN.sub(_unless_unseen, text)
    else:
        text = _UNSEEN_IN_EDITION_1.sub(SEAM, text)
    if b"</poem>" in text:
        text = _POEM.sub(lambda poem: poem[0].replace(b"\n", BREAK), text)
    text = _TAG.sub(lambda tag: _REPLACEMENTS.get(tag[1].lower(), tag[0]), text)
    if Correction.NESTED_SCRIPTS in language.corrections:
        return _resolve_scripts(text, language)
    return _resolve_scripts_in_edition_1(text, language)


def parse_attributes(attributes: bytes) -> dict[bytes, bytes]:
    """A tag's attributes by their names in lower case. One without a value has an empty one."""
    return {name.lower(): b"".join(value).strip() for name, *value in _ATTRIBUTE.findall(attributes)}


def style_display(attributes: Mapping[bytes, bytes]) -> bytes:
    """The `display` that a tag's style sets, in lower case; empty if it sets none."""
    declarations = (text.partition(b":") for text in attributes.get(b"style", b"").lower().split(b";"))
    style = {name.strip(): value for name, _, value in declarations}
    return style.get(b"display", b"").partition(b"!")[0].strip()


def _unless_unseen(element: re.Match[bytes]) -> bytes:
    is_unseen = element[1].lower() == b"rp" or style_display(parse_attributes(element[2])) == b"none"
    return SEAM if is_unseen else element[0]


# Raised and lowered text.

# Each level copies the text inside it. Deeper ones are put in braces as they come, which keeps the time linear.
_MAX_COPIED_DEPTH = 10
_SCRIPT_TAG = re.compile(rb"<(/?)[sS][uU]([pPbB])(?:\s*+(/)|\s[^<>]*+|)>")
_INNERMOST_SCRIPT = re.compile(
    rb"<[sS][uU]([pPbB])(?:\s[^<>]*+)?>((?>(?:[^<\n]++|<(?!/?[sS][uU][pPbB]))*))(?:</[sS][uU][pPbB]\s*+>|(?![^\n]))"
)
_STRAY_SCRIPT = re.compile(rb"<(/?)(?i:su[pb])\b[^<>]*+>")


def _resolve_scripts(text: bytes, language: Language) -> bytes:
    """A script that is not closed ends with its line."""
    first, *rest = _SCRIPT_TAG.split(text)
    if not rest:
        return text
    shown = bytearray(first)
    opened: list[tuple[int, bool]] = []  # where each script starts in `shown`, and whether it is raised

    def close() -> None:
        start, is_raised = opened.pop()
        if len(opened) < _MAX_COPIED_DEPTH:
            shown[start:] = render_script(bytes(shown[start:]), is_raised, shown[start - 1] if start else 0, language)
        else:
            shown.extend(b"}")

    for slash, letter, late_slash, after in zip(rest[::4], rest[1::4], rest[2::4], rest[3::4], strict=True):
        if not slash and not late_slash:
            if len(opened) >= _MAX_COPIED_DEPTH:
                shown += b"^{" if letter in b"pP" else b"_{"
            opened.append((len(shown), letter in b"pP"))
        elif opened:
            # Inside a script, <sup/> is a slip for </sup>.
            close()
        line, newline, other_lines = after.partition(b"\n")
        shown += line
        while newline and opened:
            close()
        shown += newline + other_lines
    while opened:
        close()
    return bytes(shown)


def _resolve_scripts_in_edition_1(text: bytes, language: Language) -> bytes:
    def render(script: re.Match[bytes]) -> bytes:
        return render_script(script[2], script[1] in b"pP", script.string[script.start() - 1], language)

    for _ in range(3):
        if ord("<") not in text:
            return text
        text, count = _INNERMOST_SCRIPT.subn(render, text)
        if not count:
            break
    return _STRAY_SCRIPT.sub(lambda tag: b"" if tag[1] else b"^", text)


def render_script(written: bytes, is_raised: bool, previous: int, language: Language) -> bytes:
    """Raised or lowered text that follows the byte `previous`."""
    content = written.strip(BLANK + BREAK)
    if not content:
        return GAP
    after = b" " if written.endswith(b" ") else b""
    is_suffix = content in language.ordinal_suffixes and previous in b"0123456789IVX"
    if is_raised and (is_suffix or content.decode(errors="replace") in ALREADY_RAISED):
        return content + after
    characters = decode_entities(content, language).replace(SEAM, b"").decode(errors="replace")
    if (forms := in_script_forms(characters, is_raised)) is not None:
        return forms.encode() + after
    return (b"^{%b}" if is_raised else b"_{%b}") % content + after


# Character references, and the characters that only steer typesetting.

_REFERENCE = re.compile(rb"&(#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});")

# What `_numbered` gives for delete, and for the five control characters that Windows-1252 has no sign for.
_CONTROLS = ("\x7f", "")
_NO_BREAK_SPACE = re.compile("\u00a0".encode())


def decode_entities(text: bytes, language: Language) -> bytes:
    """Replace each valid character reference by its character, once: `&amp;lt;` gives `&lt;`."""
    if ord("&") not in text:
        return text
    pieces = _REFERENCE.split(text)
    pieces[1::2] = map(_character, pieces[1::2], repeat(Correction.CONTROL_REFERENCES in language.corrections))
    return b"".join(pieces)


def fold_spaces(text: bytes) -> bytes:
    """Make tabs and no-break spaces plain ones."""
    text = text.replace(b"\t", b" ")
    return _NO_BREAK_SPACE.sub(SPACE, text) if 0xC2 in text else text


@lru_cache(maxsize=4096)
def _character(name: bytes, refuses_controls: bool) -> bytes:
    character = _numbered(name[1:]) if name.startswith(b"#") else html5.get(name.decode() + ";")
    if character is None or (refuses_controls and character in _CONTROLS):
        return b"&%b;" % name
    return PLAIN_FORMS.get(character) or character.encode()


def _numbered(number: bytes) -> str | None:
    code = int(number[1:], 16) if number[0] in b"xX" else int(number)
    if 0x80 <= code <= 0x9F:
        # Old pages number their dashes and quotes as Windows-1252 does, and browsers played along.
        return bytes([code]).decode("cp1252", errors="ignore")
    is_valid = code in (0x09, 0x0A) or 0x20 <= code <= 0xD7FF or 0xE000 <= code <= 0xFFFD or 0x10000 <= code <= 0x10FFFF
    return chr(code) if is_valid else None
