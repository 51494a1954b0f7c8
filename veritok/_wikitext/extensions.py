"""Comments, and the tags whose content is not ordinary wikitext. They bind tighter than any other markup."""

import re
from functools import cache

from veritok._markup.characters import GAP, Literals
from veritok._markup.typography import render_formula
from veritok._wikitext.editions import Correction, Language
from veritok._wikitext.tags import decode_entities, parse_attributes, style_display

HIDDEN_TAGS = frozenset(
    b"ref references gallery imagemap timeline graph score hiero mapframe maplink templatestyles templatedata "
    b"includeonly indicator inputbox categorytree charinsert dynamicpagelist quiz rss youtube style script".split()
)
LITERAL_TAGS = frozenset(b"nowiki pre syntaxhighlight source math chem ce".split())
# Each name that is tried costs time, so closing tags and those of one letter try none, and the commonest comes first.
_NAMES = b"|".join(sorted(HIDDEN_TAGS | LITERAL_TAGS, key=lambda name: (name != b"ref", name)))
_OPENING = re.compile(rb"<(?:!--|(?=[a-zA-Z]{2})(?i:(%b))(?=[\s/>])([^<>]*+)>)" % _NAMES)
_REST_OF_LINE = re.compile(rb"[ \t]*+\n")
_NOWIKI_TAG = re.compile(rb"</?nowiki>")
# A note between a word and its comma or stop orphans nothing: a space there is the author's own, and stays.
_WORD_END = rb"[^\s@.,;:(*#|}]"
_MARK = rb"(?:\.|,(?! ?@)|%b)" % "。|、".encode()
_NOTES_BESIDE_A_SPACE = re.compile(
    (rb"@(?:(?<=%b @)@*+(?=%b)|(?<=%b@)@*+(?= %b))" % (_WORD_END, _MARK, _WORD_END, _MARK)).replace(b"@", GAP)
)


def resolve_extensions(text: bytes, literals: Literals, language: Language) -> bytes:
    """Drop comments, references and media, and move code and formulas into `literals`."""
    if ord("<") not in text:
        return text
    pieces = []
    position = 0
    # Remembering what never closes spares a search to the end of the page for each later opening.
    unclosed: set[bytes] = set()
    while opening := _OPENING.search(text, position):
        before = text[position : opening.start()]
        if opening[1] is None:
            before, position = _skip_comment(text, before, opening.end(), unclosed)
            pieces.append(before)
            continue
        name, attributes, position = opening[1].lower(), opening[2], opening.end()
        content = b""
        if not attributes.endswith(b"/") and name not in unclosed:
            if closing := _closing_tag(name).search(text, position):
                content, position = text[position : closing.start()], closing.end()
            else:
                unclosed.add(name)
        pieces += before, GAP if name in HIDDEN_TAGS else render_literal(name, attributes, content, literals, language)
    pieces.append(text[position:])
    text = b"".join(pieces)
    return _NOTES_BESIDE_A_SPACE.sub(b"", text) if ord(GAP) in text else text


@cache
def _closing_tag(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"</(?i:%b)\s*+>" % name)


def _skip_comment(text: bytes, before: bytes, start: int, unclosed: set[bytes]) -> tuple[bytes, int]:
    """What to keep of the text `before` a comment whose content begins at `start`, and where to go on."""
    end = -1 if b"--" in unclosed else text.find(b"-->", start)
    if end < 0:
        # MediaWiki hides the rest of the page; here the slip costs the rest of its paragraph.
        unclosed.add(b"--")
        end = text.find(b"\n\n", start)
        return before, end if end >= 0 else len(text)
    end += len(b"-->")
    # A comment on a line of its own takes the line with it, and so does not split a paragraph.
    unindented = before.rstrip(b" \t")
    if unindented.endswith(b"\n") and (rest := _REST_OF_LINE.match(text, end)):
        return unindented[:-1], rest.end() - 1
    return before, end


def render_literal(name: bytes, attributes: bytes, content: bytes, literals: Literals, language: Language) -> bytes:
    """What one of the `LITERAL_TAGS` shows, with its content moved into `literals`."""
    if name == b"nowiki":
        return literals.hide_words(decode_entities(content, language), source=content)
    if name in (b"math", b"chem", b"ce"):
        return render_formula(content, name != b"math", literals)
    if name == b"pre":
        content = decode_entities(_NOWIKI_TAG.sub(b"", content), language)
    code = content.rstrip().lstrip(b"\n")
    if not code:
        return GAP
    if _is_inline(name, attributes, language):
        return literals.hide(code.strip())
    return literals.hide_listing(code, parse_attributes(attributes).get(b"lang", b""))


def _is_inline(name: bytes, attributes: bytes, language: Language) -> bool:
    if Correction.PARSED_ATTRIBUTES not in language.corrections:
        return b"inline" in attributes or b"none" in attributes.partition(b"enclose")[2]
    values = parse_attributes(attributes)
    if style_display(values) == b"inline":
        return True
    return name != b"pre" and (b"inline" in values or values.get(b"enclose") == b"none")
