"""What typesetting shows and characters alone don't: spacing, raised and lowered text, and formulas."""

import re

from veritok._markup.blocks import fold_runs
from veritok._markup.characters import GAP, SEAM, Literals

# The seam keeps a space at the start of a line from indenting it.
SPACE = SEAM + b" "
# Typographic spaces become plain ones. Joiners spell words, and stay.
PLAIN_FORMS = {
    **dict.fromkeys("\t\n\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f", SPACE),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", SEAM),
    "=": SEAM + b"=",
}
# One pattern for each first byte, which it can then search for.
_TYPOGRAPHY = {
    first: re.compile(b"|".join(sign.encode() for sign in PLAIN_FORMS if sign.encode()[0] == first))
    for first in b"\xc2\xe2\xef"
}
_WHITESPACE = bytes.maketrans(b"\t\n\r\f", b"    ")

_RAISED = dict(zip("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
ALREADY_RAISED = frozenset("®™©°ºª*†‡′″")
STYLED_TEX = re.compile(r"\{\\(?:display|text)style (.*)\}", re.DOTALL)
"""A formula in the wrapping that MediaWiki gives it."""
_TEX_COMMENT = re.compile(rb"%(?<!\\%)(?<![0-9]%)(?<![0-9] %)[^\n]*+")


def with_plain_spaces(text: bytes) -> bytes:
    """HTML's text with one space for each run of any kind, and without the characters that only steer typesetting."""
    for first_byte, pattern in _TYPOGRAPHY.items():
        if first_byte in text:
            text = pattern.sub(lambda character: PLAIN_FORMS[character[0].decode()], text)
    return fold_runs(text.translate(_WHITESPACE))


def in_script_forms(text: str, is_raised: bool) -> str | None:
    """The text in Unicode's raised or lowered characters, if it has them all."""
    forms = _RAISED if is_raised else _LOWERED
    return "".join(forms[character] for character in text) if all(character in forms for character in text) else None


def render_formula(tex: bytes, is_chemistry: bool, literals: Literals) -> bytes:
    """The marker for the TeX on one line, between dollar signs."""
    if b"\n" in tex:
        # On one line, a comment would hide the rest of the formula.
        tex = _TEX_COMMENT.sub(b"", tex)
    tex = b" ".join(tex.split())
    if (len(tex) - len(tex.rstrip(b"\\"))) % 2:
        # This was a control space. Without its space it would escape the closing dollar sign.
        tex = tex[:-1].rstrip()
    if not tex:
        return GAP
    return literals.hide_formula(rb"$\ce{%b}$" % tex if is_chemistry else b"$%b$" % tex)
