"""Chemical formulas, pronunciations and other notations that a rule's text can't spell out."""

import re

from veritok.tasks.wikitext.calls import Call
from veritok.tasks.wikitext.markers import EQUALS, PIPE

_CHARGE = re.compile(rb"[0-9]*+(?:[-+]|\xe2\x88\x92)")
_FORMULA_PART = re.compile(
    rb"(?P<verbatim>\[\[[^\[\]]*+\]\]|<[^<>]*+>|&#?\w++;)"
    rb"|(?<=[A-Za-z)\]])(?P<count>[0-9]++(?:\.[0-9]++)?)"
    rb"|\((?P<charge>[0-9]*+[-+])\)|\^\{(?P<above>[^{}]*+)\}|_\{(?P<below>[^{}]*+)\}"
    rb"|\^?(?P<sign>(?<=\^)[0-9]*+[-+]|(?<=[\w)\]])[-+][0-9]?(?![^ ]))"
)
_FORMULA_SIGNS = {b"<->": "⇌", b"->": "→", b"*": "·", rb"\s": "−", rb"\d": "&#61;", rb"\t": "≡", rb"\q": "≣"}
_OPERATOR = re.compile(rb"[+/]| - |\xe2\x88\x92|&minus;")
_BRACKETED = re.compile(rb"\([^()]*+\)")
_QUALIFIER = re.compile(rb" \([^()]*+\)\Z")
_MARKUP = re.compile(rb"[\[\]'<>|=_%b%b]" % (PIPE, EQUALS))
_PIPES_AND_EQUALS = {PIPE: b"|", EQUALS: b"="}


def chem(call: Call) -> bytes:
    """Symbols that alternate with counts and charges: `SO|4|2-`."""
    shown = []
    for index, part in enumerate(call.numbered()):
        if _CHARGE.fullmatch(part):
            shown.append(b"<sup>%b</sup>" % part)
        elif index and (part.isdigit() or part.strip(b"'") in (b"n", b"x")):
            shown.append(b"<sub>%b</sub>" % part)
        else:
            shown.append(part)
    return b"".join(shown)


def formula(text: bytes) -> bytes:
    """A formula typed on one line, `CuSO4*5H2O` or `SO4(2-)`, with its counts lowered and its charges raised."""
    for typed, sign in _FORMULA_SIGNS.items():
        text = text.replace(typed, sign.encode())
    return _FORMULA_PART.sub(_formula_part, text)


def _formula_part(match: re.Match[bytes]) -> bytes:
    if match.lastgroup == "verbatim":
        return match[0]
    tag = b"sub" if match.lastgroup in ("count", "below") else b"sup"
    return b"<%b>%b</%b>" % (tag, match[match.lastgroup or 0], tag)


def phonemes(call: Call) -> bytes:
    """A pronunciation given a sound an argument, after any labels: `US|ˈ|æ|l`."""
    labels = []
    sounds: list[bytes] = []
    for part in call.numbered():
        if not sounds and part in call.language.tables.get("accent", {}):
            labels.append(call.language.tables["accent"][part])
        else:
            sounds.append(call.language.tables["phoneme"].get(part, part))
    return b"%b/%b/" % (b"".join(labels), b"".join(sounds)) if sounds else b""


def respelling(call: Call) -> bytes:
    """Syllables joined by hyphens; an underscore parts words."""
    return b"-".join(filter(None, call.numbered())).replace(b"-_-", b" ").replace(b"_-", b" ").replace(b"_", b" ")


def authors(call: Call) -> bytes:
    """A work named in a sentence, by up to four authors and a year: `Black (1997, p. 18)`."""
    *names, year = [value for value in call.numbered() if value] or [b""]
    if not names:
        return year
    if len(names) > 3:
        names = [names[0] + b" et al."]
    places = [
        label + call.get(key) for key, label in ((b"p", b"p. "), (b"pp", b"pp. "), (b"loc", b"")) if call.get(key)
    ]
    named = b" & ".join(filter(None, (b", ".join(names[:-1]), names[-1])))
    return b"%b (%b)" % (named, b", ".join([year, *places]))


def operand(text: bytes) -> bytes:
    """One side of a fraction, in brackets if the slash would otherwise bind only part of it."""
    return b"(%b)" % text if _OPERATOR.search(text, 1) and not _BRACKETED.fullmatch(text) else text


def page_name(title: bytes) -> bytes:
    """A title without the bracket that tells it from its namesakes."""
    return _QUALIFIER.sub(b"", title)


def spaced(text: bytes) -> bytes:
    """Text that goes on with a sentence: after a space, unless it starts with punctuation."""
    return text if text.startswith((b",", b";", b":", b".")) else b" " + text


def as_code(text: bytes) -> bytes:
    """Text in which no character can be taken for markup."""
    return _MARKUP.sub(lambda match: b"&#%d;" % ord(_PIPES_AND_EQUALS.get(match[0], match[0])), text)
