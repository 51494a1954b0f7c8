"""Measurements as the page gives them. Nothing is converted."""

import re

from veritok.tasks.wikitext.calls import Call
from veritok.tasks.wikitext.language import Language
from veritok.tasks.wikitext.markers import BLANK, MISSING
from veritok.tasks.wikitext.numbers import MINUS, format_number

_MAX_ARGUMENTS = 24
_STARTS_A_NUMBER = re.compile(rb"(?>(?:[-+.]|%b|&minus;)*)[0-9]" % MINUS)
_MIXED_FRACTION = re.compile(rb"(-?[0-9]+)[-+]([0-9]+)//?([0-9]+)")
_RANGE = re.compile(rb"([0-9.,]++)(?:-|\xe2\x80\x93)([0-9.,]++)")
_SCIENTIFIC = re.compile(rb"(-?[0-9.]++)[eE]\+?(-?[0-9]++)")
_LEADING_NUMBER = re.compile(rb"(-?[0-9]++(?:[.,][0-9]++)?)( [^0-9].*)?", re.DOTALL)
_SCALED_UNIT = re.compile(rb"(e(?:3|6|9|12))(.+)")
_UNIT_POWER = re.compile(rb"(?<=[a-zA-Z])(-?[1-4])(?![0-9a-zA-Z<])")
_EXPONENT = re.compile(rb"(?:-|%b)?[0-9]+" % MINUS)
_ONLY_THE_RESULT = frozenset({b"out", b"output only", b"number", b"output number only", b"unit2"})
_SUBDIVISIONS = frozenset(
    tuple(pair.split()) for pair in (b"ft in", b"yd ft", b"mi yd", b"mi ft", b"mi ch", b"st lb", b"lb oz")
)
_TIGHT_UNITS = (b"%", "°".encode(), "′".encode(), "″".encode())
_DEGREE_MARKS = tuple(mark.encode() for mark in "°′″")
_TIMES_TEN = "×10<sup>%b</sup>".encode()


def convert(call: Call, abbreviate: bool) -> bytes:
    """`12|km|mi`, `3|to|5|m|ft` and `6|ft|2|in|m`, without the converted half."""
    values = [value.strip(BLANK) for value in call.numbered()[:_MAX_ARGUMENTS]]
    if not values or not values[0] or MISSING in values[0] or call.get(b"disp") in _ONLY_THE_RESULT:
        return MISSING
    if call.get(b"input"):
        # The number is Wikidata's, and the first argument is a unit.
        return MISSING
    language = call.language
    amount, position = _amount(values[0], language), 1
    while position + 1 < len(values) and (word := language.look_up("range", values[position])):
        amount += word + _amount(values[position + 1], language)
        position += 2
    if position == len(values) or call.get(b"abbr") == b"values":
        return amount
    measures = [(amount, values[position])]
    while position + 2 < len(values) and (values[position], values[position + 2]) in _SUBDIVISIONS:
        if not _STARTS_A_NUMBER.match(values[position + 1]):
            break
        measures.append((_amount(values[position + 1], language), values[position + 2]))
        position += 2
    abbreviate = call.get(b"abbr") in (b"on", b"in", b"yes") or (abbreviate and call.get(b"abbr") != b"off")
    shown = b" ".join(_with_unit(call, amount, unit, abbreviate) for amount, unit in measures)
    if call.get(b"adj") == b"mid" and len(values) > position + 2 and not _STARTS_A_NUMBER.match(values[-1]):
        shown += values[-1] if values[-1].startswith(b"-") else b" " + values[-1]
    return shown


def _amount(text: bytes, language: Language) -> bytes:
    if fraction := _MIXED_FRACTION.fullmatch(text):
        return b"%b %b/%b" % fraction.groups()
    if ends := _RANGE.fullmatch(text):
        return "–".encode().join(format_number(end, language) for end in ends.groups())
    return format_number(text, language)


def _with_unit(call: Call, amount: bytes, code: bytes, abbreviate: bool) -> bytes:
    # Case tells units apart (Mm, mm), so these tables are read directly.
    tables = call.language.tables
    if scaled := _SCALED_UNIT.fullmatch(code):
        amount, code = amount + tables["scale"][scaled[1]], scaled[2]
    names = b"" if abbreviate else tables.get("unit_name", {}).get(code, b"")
    if not names:
        return amount + b" " + tables["unit"].get(code, code)
    if call.get(b"sp") == b"us":
        names = names.replace(b"metre", b"meter").replace(b"litre", b"liter")
    singular, _, plural = names.partition(b"|")
    if call.get(b"adj") in (b"on", b"mid") or call.get(b"sing") == b"on":
        return amount + b"-" + singular.replace(b" ", b"-")
    return amount + b" " + (singular if amount == b"1" else plural or singular + b"s")


def value(call: Call) -> bytes:
    """A number with its uncertainty, power of ten and unit: `1.23|0.04|e=5|u=m|up=s`."""
    number, above, below = (format_number(call.get(key), call.language) for key in (b"1", b"2", b"3"))
    if below and (word := call.language.look_up("range", above)):
        number, above = number + word + below, b""
    elif below:
        number += b"<sup>+%b</sup><sub>%b</sub>" % (above.lstrip(b"+"), MINUS + below.removeprefix(MINUS))
    elif above.startswith(b"("):
        number += above
    elif above:
        number += "±".encode() + above
    exponent = call.get(b"e")
    if scientific := _SCIENTIFIC.fullmatch(number):
        number, exponent = format_number(scientific[1], call.language), scientific[2]
    if exponent:
        if above and not above.startswith(b"("):
            number = b"(%b)" % number
        number = number + _TIMES_TEN % exponent if number else b"10<sup>%b</sup>" % exponent
    unit = _symbol(call.get(b"u") or call.get(b"ul"), call.language)
    if per := call.get(b"up") or call.get(b"upl"):
        unit += b"/" + _symbol(per, call.language)
    is_tight = not unit or unit in _TIGHT_UNITS
    return call.get(b"p") + number + (b"" if is_tight else b" ") + unit + call.get(b"s")


def _symbol(code: bytes, language: Language) -> bytes:
    # Here C and F are the coulomb and the farad, which the table would make degrees.
    if len(code) > 1 and code in language.tables["unit"]:
        return language.tables["unit"][code]
    return code if b"[[" in code else _UNIT_POWER.sub(rb"<sup>\1</sup>", code)


def quantity(call: Call) -> bytes:
    """A number, then units that may each be followed by an exponent: `9.8|m||s|-2`."""
    number, *rest = call.numbered() or [b""]
    shown = [_with_leading_number(number, call.language)]
    if exponent := call.get(b"e"):
        shown.append(_TIMES_TEN % exponent)
    for key, word in ("à".encode(), " à ".encode()), (b"et", b" et "), (b"ou", b" ou "), ("–".encode(), "–".encode()):
        if other := call.get(key):
            shown += word, _with_leading_number(other, call.language)
    for index, part in enumerate(rest):
        if index % 2 and _EXPONENT.fullmatch(part):
            shown.append(b"<sup>%b</sup>" % part)
        elif part:
            shown.append(b" " + _symbol(part, call.language))
    return b"".join(shown).strip()


def _with_leading_number(text: bytes, language: Language) -> bytes:
    """The unit may share the number's argument, and the number may have a decimal comma: `3743,5 km`."""
    match = _LEADING_NUMBER.fullmatch(text)
    if not match:
        return text
    return format_number(match[1].replace(language.decimal_separator, b"."), language) + (match[2] or b"")


def coordinates(call: Call) -> bytes:
    """`10|36|N|172|24|E` or `10.6|-172.4`, unless they are shown only beside the page's title."""
    if call.get(b"display") in (b"title", b"t"):
        return b""
    values = [value for value in call.numbered()[:8] if value and b":" not in value]
    axes = []
    parts: list[bytes] = []
    for part in values:
        if part.upper() in (b"N", b"S", b"E", b"W", b"O"):
            axes.append(b"".join(number + mark for number, mark in zip(parts, _DEGREE_MARKS, strict=False)) + part)
            parts.clear()
        else:
            parts.append(part)
    if not axes and len(parts) == 2:
        axes = [
            part.removeprefix(b"-") + _DEGREE_MARKS[0] + sides[part.startswith(b"-")]
            for part, sides in zip(parts, ((b"N", b"S"), (b"E", b"W")), strict=True)
        ]
    return b" ".join(axes) if len(axes) == 2 else b""
