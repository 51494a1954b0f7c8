"""Ways of writing a number or a date. None of them changes its value."""

import re

from veritok.tasks.wikitext.language import Language

MINUS = "−".encode()

_NUMBER = re.compile(rb"(-|\+|%b|)([0-9]{1,40})(?:\.([0-9]+))?" % MINUS)
_DATES = (
    re.compile(rb"(?P<year>[0-9]{3,4})-(?P<month>[0-9]{1,2})-(?P<day>[0-9]{1,2})"),
    re.compile(rb"(?P<day>[0-9]{1,2})\.(?P<month>[0-9]{1,2})\.(?P<year>[0-9]{3,4})"),
)
_ROMAN = (
    *((1000, b"M"), (900, b"CM"), (500, b"D"), (400, b"CD"), (100, b"C"), (90, b"XC"), (50, b"L"), (40, b"XL")),
    *((10, b"X"), (9, b"IX"), (5, b"V"), (4, b"IV"), (1, b"I")),
)


def format_number(text: bytes, language: Language) -> bytes:
    """A bare number with the language's separators; any other text as it is."""
    match = _NUMBER.fullmatch(text)
    if not match:
        return text
    sign, whole, fraction = match.groups()
    if len(whole) >= language.grouped_digits and not whole.startswith(b"0"):
        whole = f"{int(whole):,}".encode().replace(b",", language.group_separator)
    return sign.replace(b"-", MINUS) + whole + (language.decimal_separator + fraction if fraction else b"")


def format_decimal(text: bytes, language: Language) -> bytes:
    """Like `format_number`, but the digits are not grouped."""
    return text.replace(b"-", MINUS).replace(b".", language.decimal_separator) if _NUMBER.fullmatch(text) else text


def format_date(text: bytes, language: Language) -> bytes:
    """`1950-05-03` or `3.5.1950` as the language writes it; any other text as it is."""
    for pattern in _DATES:
        if (date := pattern.fullmatch(text)) and (month := language.look_up("month", date["month"])):
            return language.date_format % {b"day": integer(date["day"]), b"month": month, b"year": date["year"]}
    return text


def integer(text: bytes) -> bytes:
    """A whole number without leading zeros; nothing for any other text."""
    return text.lstrip(b"0") or b"0" if text.isdigit() else b""


def roman(text: bytes) -> bytes:
    if not text.isdigit() or len(text) > 4:
        return text
    rest, numeral = int(text), b""
    for value, letters in _ROMAN:
        count, rest = divmod(rest, value)
        numeral += letters * count
    return numeral


def english_ordinal(text: bytes) -> bytes:
    if not text.isdigit():
        return text
    is_teen = text[-2:-1] == b"1"
    return text + (b"th" if is_teen else {b"1": b"st", b"2": b"nd", b"3": b"rd"}.get(text[-1:], b"th"))
