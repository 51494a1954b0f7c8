"""The arithmetic of `#expr`, less the functions whose last digit depends on the platform's maths library."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction

_MAX_TOKENS = 200
_MAX_EXPONENT = 308
_TOKEN = re.compile(rb"[0-9]+\.?[0-9]*|\.[0-9]+|[a-z]+|[<>!]=|<>|\S")


def _power(base: float, exponent: float) -> float:
    if exponent == 0.5:
        return math.sqrt(base)
    if abs(exponent) > _MAX_EXPONENT or exponent != int(exponent):
        raise ValueError("not exactly computable")
    return float(Fraction(base) ** int(exponent))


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


def evaluate(expression: bytes) -> float | None:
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
