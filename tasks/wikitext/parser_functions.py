"""The parser functions whose result follows from the page alone."""

from collections.abc import Callable

from veritok.tasks.wikitext import letters
from veritok.tasks.wikitext.arithmetic import evaluate
from veritok.tasks.wikitext.calls import Call, Rule
from veritok.tasks.wikitext.markers import BLANK, GAP, MISSING, SEAM
from veritok.tasks.wikitext.numbers import format_number


def find_function(name: bytes) -> Rule | None:
    return _FUNCTIONS.get(name)


def _part(call: Call, index: int) -> bytes:
    return call.parts[index].strip() if index < len(call.parts) else b""


def _operand(call: Call, index: int) -> bytes | None:
    """An argument that decides the result; None if it holds a dropped template, whose value we don't know."""
    text = _part(call, index)
    return None if GAP in text or MISSING in text else text.replace(SEAM, b"")


def _if(call: Call) -> bytes:
    test = _part(call, 0)
    if test.strip(BLANK + MISSING):
        return _part(call, 1)
    return b"" if _operand(call, 0) is None else _part(call, 2)


def _if_equal(call: Call) -> bytes:
    left, right = _operand(call, 0), _operand(call, 1)
    if left is None or right is None:
        return b""
    return _part(call, 2 if _comparable(left) == _comparable(right) else 3)


def _switch(call: Call) -> bytes:
    subject = _operand(call, 0)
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
    result = evaluate(_part(call, 0))
    # Adding zero turns a negative zero into zero.
    return MISSING if result is None else b"%.14G" % (result + 0.0)


def _if_expression(call: Call) -> bytes:
    result = evaluate(_part(call, 0))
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
    b"lc": _of_first(letters.lower),
    b"uc": _of_first(letters.upper),
    b"lcfirst": _of_first(letters.lower_first),
    b"ucfirst": _of_first(letters.upper_first),
    b"plural": lambda call: _part(call, 1 if _part(call, 0) == b"1" or len(call.parts) < 3 else 2),
    b"grammar": lambda call: _part(call, 1),
}
