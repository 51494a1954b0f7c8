"""Formulas as TeX, in whichever of the usual ways a page holds them."""

import re
from collections.abc import Iterator
from itertools import islice

from turbohtml import Element, Text, parse

from veritok._markup.typography import STYLED_TEX

# Real formulas stay under 30 levels. Deeper ones give their bare characters.
_MAX_DEPTH = 50
_WHITESPACE = " \t\n\r\f"
_TEX_ANNOTATION = '[encoding*="tex" i]:not([encoding^="text/" i])'
_TEX_IMAGE = re.compile(r"(?<![a-z])(?:latex|tex|math|equation|formula)(?![a-z])", re.ASCII | re.IGNORECASE)
_TEX_SERVICE = re.compile(r"latex\.php|\.latex\?|/(?:mime|math)tex\b", re.ASCII)
_SPELT_AS_TEX = re.compile(r"[A-Za-z0-9)]\^[-A-Za-z0-9{(]|_\{|\\(?:frac|sqrt|sum|int|alpha|beta|pi|cdot|times|math)")
_DELIMITED = re.compile(r"\$+(.*[^$])\$+|\\[(\[](.*)\\[)\]]", re.DOTALL)
_NAME = re.compile(r"[A-Za-z]{2,}")
_ENDS_IN_A_COMMAND = re.compile(r"\\[A-Za-z]+\Z")

# The invisible signs for "applied to", "times", "comma" and "plus" say nothing that TeX needs.
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "{}#$%&_"} | {"\\": r"\backslash "} | dict.fromkeys("\u2061\u2062\u2063\u2064", "")
)
_LAYOUTS = {
    "mfrac": r"\frac{%s}{%s}",
    "mroot": r"\sqrt[%s]{%s}",
    "msub": "%s_{%s}",
    "msup": "%s^{%s}",
    "msubsup": "%s_{%s}^{%s}",
    "munder": "%s_{%s}",
    "mover": "%s^{%s}",
    "munderover": "%s_{%s}^{%s}",
}
_ACCENTS = {
    **dict.fromkeys("^ˆ\u0302", r"\hat"),
    **dict.fromkeys("¯‾―\u0304\u0305", r"\overline"),
    **dict.fromkeys("~˜\u0303", r"\tilde"),
    **dict.fromkeys("→\u20d7", r"\vec"),
    **dict.fromkeys("˙\u0307", r"\dot"),
    **dict.fromkeys("¨\u0308", r"\ddot"),
}
_VARIANTS = {"double-struck": r"\mathbb", "bold": r"\mathbf", "script": r"\mathcal", "fraktur": r"\mathfrak"}


def tex_of(element: Element) -> str | None:
    """The formula of a `math`, a script, an image, or what a script drew. None if the element is no formula."""
    if element.tag == "img":
        return _of_image(element)
    if element.tag == "script":
        kind, source = element.attr("type") or "", element.text.strip(_WHITESPACE)
        if not kind.startswith("math/mml"):
            return source.removeprefix("% <![CDATA[").removesuffix("%]]>") if kind.startswith("math/") else None
        math = parse(source, positions=False).select_one("math")
    else:
        math = element if _name_of(element) == "math" else element.select_one("math")
    if math is None:
        return None
    annotation = math.select_one(_TEX_ANNOTATION)
    tex = (annotation.text if annotation else math.attr("alttext") or "").strip(_WHITESPACE)
    return styled[1] if (styled := STYLED_TEX.fullmatch(tex)) else tex or _row(math, 0)


def is_drawn_from_a_script(element: Element) -> bool:
    """Whether the element is MathJax's preview or drawing of a formula whose script follows it."""
    if "MathJax" not in (classes := element.attr("class") or "") and "MJX" not in classes:
        return False
    following = (node for node in islice(element.next_siblings, 6) if isinstance(node, Element))
    return any(node.tag == "script" and (node.attr("type") or "").startswith("math/") for node in islice(following, 2))


def _of_image(image: Element) -> str | None:
    alt = (image.attr("alt") or "").strip(_WHITESPACE)
    is_named = _TEX_IMAGE.search(image.attr("class") or "") or _TEX_SERVICE.search(image.attr("src") or "")
    if not alt or not (is_named or _SPELT_AS_TEX.search(alt)):
        return None
    return delimited[1] or delimited[2] if (delimited := _DELIMITED.fullmatch(alt)) else alt


def _name_of(element: Element) -> str:
    """Its tag without a prefix such as `mml:`."""
    return element.tag.rpartition(":")[2]


def _row(parent: Element, depth: int) -> str:
    pieces: list[str] = []
    for piece in _parts(parent, depth):
        if pieces and _runs_into(pieces[-1], piece):
            pieces.append(" ")
        if piece:
            pieces.append(piece)
    return "".join(pieces)


def _runs_into(last: str, piece: str) -> bool:
    """Two numbers must not read as one, nor a command and a letter."""
    first = piece[:1].encode()
    return (first.isdigit() and last[-1] in "0123456789") or (
        first.isalpha() and bool(_ENDS_IN_A_COMMAND.search(last[-20:]))
    )


def _parts(parent: Element, depth: int) -> Iterator[str]:
    for node in parent:
        if isinstance(node, Element):
            yield _convert(node, depth + 1)
        elif isinstance(node, Text) and (text := node.data.strip(_WHITESPACE)):
            yield text.translate(_ESCAPES)


def _convert(element: Element, depth: int) -> str:
    """Presentation MathML as TeX. Signs stay the characters that they are."""
    tag = _name_of(element)
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if tag in ("mi", "mn", "mo", "mtext", "ms") or depth > _MAX_DEPTH:
        return _token(element)
    if tag == "mspace":
        return r"\," + _row(element, depth)  # with a prefix, the parser doesn't know that the tag closed itself
    notation = element.attr("notation") or "" if tag == "menclose" else ""
    if "strike" in notation:
        return rf"\cancel{{{_row(element, depth)}}}"
    if tag == "msqrt" or notation == "radical":
        return rf"\sqrt{{{_row(element, depth)}}}"
    if tag in ("semantics", "maction"):
        return next(_parts(element, depth), "")
    if tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(_parts(element, depth)) + r"\end{matrix}"
    if tag in ("mtr", "mlabeledtr"):
        return " & ".join(_parts(element, depth))
    if tag == "mfenced":
        signs = (
            element.attr(name, usual) or "" for name, usual in (("open", "("), ("separators", ","), ("close", ")"))
        )
        start, separator, end = (sign[:1].translate(_ESCAPES) for sign in signs)
        return start + separator.join(_parts(element, depth)) + end
    if tag == "mmultiscripts":
        return _multiscripts(element, depth)
    return _laid_out(element, list(_parts(element, depth))) if tag in _LAYOUTS else _row(element, depth)


def _token(element: Element) -> str:
    text = element.text.translate(_ESCAPES)
    if _name_of(element) in ("mtext", "ms"):
        return rf"\text{{{text}}}" if text else ""
    text = text.strip(_WHITESPACE)
    font = _VARIANTS.get(element.attr("mathvariant") or "") or (r"\mathrm" if _NAME.fullmatch(text) else "")
    return f"{font}{{{text}}}" if font else text


def _laid_out(element: Element, parts: list[str]) -> str:
    layout = _LAYOUTS[tag := _name_of(element)]
    if len(parts) != layout.count("%s"):
        return " ".join(parts)
    if tag == "mroot":
        parts.reverse()
    elif tag == "mfrac":
        if element.attr("linethickness") in ("0", "0pt", "0px", "0em"):
            layout = r"{%s \atop %s}"
    elif tag == "mover" and parts[1] in _ACCENTS:
        return f"{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    elif len(parts[0]) != 1:
        parts[0] = f"{{{parts[0]}}}"
    return layout % tuple(parts)


def _multiscripts(element: Element, depth: int) -> str:
    """A base, its pairs of a subscript and a superscript, and after `mprescripts` those that stand before it."""
    children = [node for node in element if isinstance(node, Element)]
    parts = [_convert(child, depth + 1) for child in children]
    split = next((number for number, child in enumerate(children) if _name_of(child) == "mprescripts"), len(children))
    after, before = (
        "".join(f"{'_^'[number % 2]}{{{script}}}" for number, script in enumerate(scripts) if script)
        for scripts in (parts[1:split], parts[split + 1 :])
    )
    return f"{'{}' * bool(before)}{before}{{{''.join(parts[:1])}}}{after}"
