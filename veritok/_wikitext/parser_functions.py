"""The parser functions whose result follows from the page alone."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction

from veritok._markup.characters import BLANK, GAP, HOLE, MISSING, SEAM, lower, lower_first, upper, upper_first
from veritok._wikitext.calls import Call, Rule
from veritok._wikitext.editions import Correction
from veritok._wikitext.extensions import HIDDEN_TAGS, LITERAL_TAGS, render_literal
from veritok._wikitext.notation import format_number
from veritok._wikitext.tags import HTML_TAGS


def find_function(name: bytes) -> Rule | None:
    """The function of this name, which is in lower case."""
    return _FUNCTIONS.get(name)


def _part(call: Call, index: int) -> bytes:
    return call.parts[index].strip() if index < len(call.parts) else b""


def _deciding(call: Call, index: int) -> bytes | None:
    """An argument that decides the result; None if it holds a dropped template, whose value we don't know."""
    text = _part(call, index)
    return None if GAP in text or HOLE in text or MISSING in text else text.replace(SEAM, b"")


def _if(call: Call) -> bytes:
    test = _part(call, 0)
    if test.strip(BLANK + MISSING):
        return _part(call, 1)
    return b"" if _deciding(call, 0) is None else _part(call, 2)


def _if_equal(call: Call) -> bytes:
    left, right = _deciding(call, 0), _deciding(call, 1)
    if left is None or right is None:
        return b""
    return _part(call, 2 if _comparable(left) == _comparable(right) else 3)


def _switch(call: Call) -> bytes:
    subject = _deciding(call, 0)
    if subject is None:
        return b""
    wanted, default = _comparable(subject), b""
    is_found = is_default = False  # a label without a result shares the next one's
    for case in call.parts[1:]:
        label, equals, result = (text.strip() for text in case.partition(b"="))
        is_found = is_found or _comparable(label) == wanted
        is_default = is_default or label == b"#default"
        if equals and is_found:
            return result
        if equals and is_default:
            default, is_default = result, False
    # A last case without a label is the default.
    return call.parts[-1].strip() if len(call.parts) > 1 and b"=" not in call.parts[-1] else default


def _comparable(text: bytes) -> bytes | float:
    """MediaWiki compares two numbers by value, so that 01 equals 1."""
    return float(text) if text.removeprefix(b"-").replace(b".", b"", 1).isdigit() else text


def _expression(call: Call) -> bytes:
    result = _evaluate(_part(call, 0))
    # Adding zero turns a negative zero into zero.
    return MISSING if result is None else b"%.14G" % (result + 0.0)


def _if_expression(call: Call) -> bytes:
    result = _evaluate(_part(call, 0))
    return b"" if result is None else _part(call, 1 if result else 2)


def _format_number(call: Call) -> bytes:
    number = _part(call, 0)
    if not number.strip(BLANK):
        return MISSING
    if _part(call, 1) == b"R":
        separator = call.language.group_separator or b","
        return number.replace(separator, b"").replace(call.language.decimal_separator, b".")
    return format_number(number, call.language)


def _tag(call: Call) -> bytes:
    """The tag itself, around content whose templates have been expanded."""
    if Correction.TAG_FUNCTION not in call.language.corrections:
        return _tag_in_edition_1(call)
    name, content = _part(call, 0).lower(), b"".join(call.parts[1:2])
    pairs = (part.partition(b"=") for part in call.parts[2:])
    attributes = b"".join(
        b' %b="%b"' % (key.strip(), value.strip().translate(None, b"\"'<>\n"))
        for key, equals, value in pairs
        if equals and key.strip().isalpha()
    )
    if name in LITERAL_TAGS:
        return render_literal(name, attributes, call.literals.take_back(content), call.literals, call.language)
    if name in HTML_TAGS and name not in HIDDEN_TAGS:
        return b"<%b%b>%b</%b>" % (name, attributes, content.strip(b"\n"), name)
    return b""


def _tag_in_edition_1(call: Call) -> bytes:
    name, content = _part(call, 0).lower(), _part(call, 1)
    if name in (b"sup", b"sub", b"poem", b"blockquote", b"span", b"small", b"code", b"nowiki"):
        return b"<%b>%b</%b>" % (name, content, name)
    if name == b"math" and content:
        return b"$%b$" % b" ".join(content.split()).replace(b"''", b"'%b'%b" % (SEAM, SEAM))  # primes, not italics
    return b""


def _of_first(change: Callable[[bytes], bytes]) -> Rule:
    return lambda call: change(_part(call, 0))


_FUNCTIONS: dict[bytes, Rule] = {
    b"#if": _if,
    b"#ifeq": _if_equal,
    b"#switch": _switch,
    b"#expr": _expression,
    b"#ifexpr": _if_expression,
    b"#tag": _tag,
    b"#language": lambda call: call.language.look_up("language", _part(call, 0)),
    b"#dateformat": _of_first(bytes),
    b"#formatdate": _of_first(bytes),
    b"formatnum": _format_number,
    b"lc": _of_first(lower),
    b"uc": _of_first(upper),
    b"lcfirst": _of_first(lower_first),
    b"ucfirst": _of_first(upper_first),
    b"plural": lambda call: _part(call, 1 if _part(call, 0) == b"1" or len(call.parts) < 3 else 2),
    b"grammar": lambda call: _part(call, 1),
}


# The arithmetic of `#expr`, less the functions whose last digit depends on the platform's maths library.

_MAX_TOKENS = 200
_MAX_EXPONENT = 308
_BEYOND_FLOATS = 1100 + _MAX_EXPONENT  # as a power of two, with room for the bit by which `frexp` rounds up
_TOKEN = re.compile(rb"[0-9]+\.?[0-9]*|\.[0-9]+|[a-z]+|[<>!]=|<>|\S")


def _power(base: float, exponent: float) -> float:
    if exponent == 0.5:
        return math.sqrt(base)
    if abs(exponent) > _MAX_EXPONENT or exponent != int(exponent):
        raise ValueError("not exactly computable")
    # The exact power of a very large or small number takes long to work out, and no float could hold it.
    bits = math.frexp(base)[1] * int(exponent)
    if bits > _BEYOND_FLOATS:
        raise OverflowError
    return 0.0 if bits < -_BEYOND_FLOATS else float(Fraction(base) ** int(exponent))


def _round(number: float, digits: float) -> float:
    # Halves go away from zero, and are judged by the decimal digits that a reader sees.
    scale = Fraction(10) ** max(min(int(digits), _MAX_EXPONENT), -_MAX_EXPONENT)
    return math.copysign(math.floor(Fraction(repr(abs(number))) * scale + Fraction(1, 2)) / scale, number)


_UNARY_PRECEDENCE = 8
_UNARY: dict[bytes, Callable[[float], float]] = {
    b"-": operator.neg,
    b"+": operator.pos,
    b"not": operator.not_,
    b"abs": abs,
    b"floor": math.floor,
    b"ceil": math.ceil,
    b"trunc": math.trunc,
    b"sqrt": math.sqrt,
}
_BINARY: dict[bytes, tuple[int, Callable[[float, float], float]]] = {
    b"e": (9, lambda left, right: left * _power(10, right)),
    b"^": (7, _power),
    b"*": (6, operator.mul),
    b"/": (6, operator.truediv),
    b"div": (6, operator.truediv),
    b"mod": (6, lambda left, right: math.fmod(int(left), int(right))),
    b"+": (5, operator.add),
    b"-": (5, operator.sub),
    b"round": (4, _round),
    b"=": (3, operator.eq),
    b"!=": (3, operator.ne),
    b"<>": (3, operator.ne),
    b"<": (3, operator.lt),
    b">": (3, operator.gt),
    b"<=": (3, operator.le),
    b">=": (3, operator.ge),
    b"and": (2, lambda left, right: bool(left and right)),
    b"or": (1, lambda left, right: bool(left or right)),
}


def _evaluate(expression: bytes) -> float | None:
    """The expression's value; None if it has none, or is too long to be meant."""
    tokens = _TOKEN.findall(expression.lower().replace("−".encode(), b"-"))
    if len(tokens) > _MAX_TOKENS:
        return None
    tokens.reverse()
    try:
        result = _operation(tokens, 0)
    except (ArithmeticError, IndexError, ValueError):
        return None
    return result if not tokens and math.isfinite(result) else None


def _operation(tokens: list[bytes], floor: int) -> float:
    """Consume the operators that bind tighter than `floor`, from the end of the reversed `tokens`."""
    result = _operand(tokens)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] > floor:
        precedence, apply = _BINARY[tokens.pop()]
        result = float(apply(result, _operation(tokens, precedence)))
    return result


def _operand(tokens: list[bytes]) -> float:
    token = tokens.pop()
    if token in _UNARY:
        return float(_UNARY[token](_operation(tokens, _UNARY_PRECEDENCE)))
    if token == b"(":
        result = _operation(tokens, 0)
        if tokens.pop() != b")":
            raise ValueError("unclosed bracket")
        return result
    if token.isalpha() and token != b"pi":
        raise ValueError("unknown word")
    return math.pi if token == b"pi" else float(token)
