"""Numbers, measurements, formulas and pronunciations: the notations that a rule's text can't spell out."""

import re

from veritok._markup.characters import BLANK, EQUALS, MISSING, PIPE
from veritok._wikitext.calls import Call
from veritok._wikitext.editions import Correction, Language
from veritok._wikitext.extensions import render_literal

# Ways of writing a number. None of them changes its value.

MINUS = "−".encode()

_NUMBER = re.compile(rb"(-|\+|%b|)([0-9]{1,40})(?:\.([0-9]+))?" % MINUS)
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


def integer(text: bytes) -> bytes:
    """A whole number without leading zeros; nothing for any other text."""
    return text.lstrip(b"0") or b"0" if text.isdigit() else b""


def roman(text: bytes) -> bytes:
    """A whole number of up to four digits as a Roman numeral; any other text as it is."""
    if not text.isdigit() or len(text) > 4:
        return text
    rest, numeral = int(text), b""
    for value, letters in _ROMAN:
        count, rest = divmod(rest, value)
        numeral += letters * count
    return numeral


def english_ordinal(text: bytes) -> bytes:
    """`14` as `14th`; any other text as it is."""
    if not text.isdigit():
        return text
    is_teen = text[-2:-1] == b"1"
    return text + (b"th" if is_teen else {b"1": b"st", b"2": b"nd", b"3": b"rd"}.get(text[-1:], b"th"))


# Measurements as the page gives them. Nothing is converted.

_MAX_ARGUMENTS = 24
_STARTS_A_NUMBER = re.compile(rb"(?>(?:[-+.]|%b|&minus;)*)[0-9]" % MINUS)
_MIXED_FRACTION = re.compile(rb"(-?[0-9]+)[-+]([0-9]+)//?([0-9]+)")
_RANGE = re.compile(rb"([0-9.,]++)(?:-|\xe2\x80\x93)([0-9.,]++)")
_SCIENTIFIC = re.compile(rb"(-?[0-9.]++)[eE]\+?(-?[0-9]++)")
_LEADING_NUMBER = re.compile(rb"(-?[0-9]++(?:[.,][0-9]++)?)( [^0-9].*)?", re.DOTALL)
_SPELLED_RANGE = re.compile(rb"(-?[0-9.,]++)( [^0-9 ]{1,4} |-|\xe2\x80\x93)(-?[0-9][0-9.,]*+(?: [^0-9].*)?)", re.DOTALL)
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
    if Correction.SPELLED_RANGES in call.language.corrections and (ends := _SPELLED_RANGE.fullmatch(number)):
        shown = [ends[2].join(_with_leading_number(end, call.language) for end in (ends[1], ends[3]))]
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


# Formulas, pronunciations and names.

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


def tex(call: Call) -> bytes:
    """A formula in TeX, as `<math>` shows it."""
    return render_literal(b"math", b"", call.literals.take_back(call.get(b"1")), call.literals, call.language)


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
