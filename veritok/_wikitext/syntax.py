"""The small language that rules are written in. `docs/spec/wikitext.md` is its manual.

rule        = "@" built-in | choice
choice      = sequence { "|" sequence }         the first whose placeholders all have a value
sequence    = { text | placeholder | calculation | "[" choice "]" }
placeholder = "{" key { "|" key } [ ":" filter ] [ "/" separator | "?" | "=" [ value { "|" value } ] ] "}"
calculation = "{@" name { " " option } "}"
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeAlias, TypeVar

from veritok._markup.characters import BLANK, MISSING, lower, upper
from veritok._wikitext import dates, infobox, notation
from veritok._wikitext.calls import Call, Rule
from veritok._wikitext.editions import Language

_MAX_NESTING = 10
_TOKEN = re.compile(rb"\\.|\{[^{}]*\}|[^\\{}\[\]|]+|.", re.DOTALL)
_PLACEHOLDER = re.compile(rb"\{(?P<keys>[^:/=?]+)(?::(?P<filter>\w+))?(?:/(?P<separator>.*)|(?P<test>\?|=.*))?\}", re.S)
_RANGE = re.compile(rb"([1-9][0-9]?)\+")

_Part: TypeAlias = bytes | Callable[[Call], bytes | None]
"""Fixed text, or a function that gives text; None makes the sequence around it fail."""

_ValueFilter: TypeAlias = Callable[[bytes, Language], bytes]
_Named = TypeVar("_Named")

# The code that rules can name, under the edition that brought it. An older edition must not know a newer name: there
# it means a table, an argument or a mistake.
_BUILT_INS: Mapping[int, Mapping[str, Rule]] = {
    1: {
        "missing": lambda call: MISSING,
        "title": lambda call: call.title,
        "convert": partial(notation.convert, abbreviate=False),
        "cvt": partial(notation.convert, abbreviate=True),
        "val": notation.value,
        "quantity": notation.quantity,
        "coord": notation.coordinates,
        "chem": notation.chem,
        "phonemes": notation.phonemes,
        "respell": notation.respelling,
        "authors": notation.authors,
    },
    2: {"infobox": infobox.fields, "math": notation.tex},
}
_FILTERS: Mapping[int, Mapping[str, _ValueFilter]] = {
    1: {
        "number": notation.format_number,
        "decimal": notation.format_decimal,
        "date": dates.format_date,
        "integer": lambda text, _: notation.integer(text),
        "roman": lambda text, _: notation.roman(text),
        "ordinal": lambda text, _: notation.english_ordinal(text),
        "upper": lambda text, _: upper(text),
        "lower": lambda text, _: lower(text),
        "page": lambda text, _: notation.page_name(text),
        "spaced": lambda text, _: notation.spaced(text),
        "formula": lambda text, _: notation.formula(text),
        "operand": lambda text, _: notation.operand(text),
        "code": lambda text, _: notation.as_code(text),
    },
    2: {
        "day_first": dates.format_day_first,
        "shown_year": lambda text, _: b"" if text.endswith(b"-") else text,
    },
}
_CALCULATIONS: Mapping[int, Mapping[str, Callable[[Sequence[bytes]], Rule]]] = {2: {"age": dates.age}}


@lru_cache(maxsize=4096)
def compile_rule(rule: str, edition: int, known_tables: frozenset[str] | None = None) -> Rule:
    """Raises ValueError, saying what is wrong. Filters are checked only if `known_tables` is given."""
    if rule.startswith("@"):
        built_ins = _known_in(edition, _BUILT_INS)
        if rule[1:] not in built_ins:
            raise ValueError(f"there is no such built-in; there are @{', @'.join(sorted(built_ins))}")
        return built_ins[rule[1:]]
    parser = _RuleParser(rule, edition, known_tables)
    choice = parser.choice(depth=0)
    if parser.has_calculation:
        return lambda call: choice(call) or MISSING
    if len(choice.sequences) == 1 and len(choice.sequences[0]) == 1:
        (only,) = choice.sequences[0]
        if isinstance(only, _Value) and only.is_plain():
            return only.as_written
    return choice


def _known_in(edition: int, added: Mapping[int, Mapping[str, _Named]]) -> dict[str, _Named]:
    return {name: code for since, names in added.items() if since <= edition for name, code in names.items()}


@dataclass(frozen=True)
class _Choice:
    sequences: list[list[_Part]]

    def __call__(self, call: Call) -> bytes:
        for sequence in self.sequences:
            texts = []
            for part in sequence:
                text = part if isinstance(part, bytes) else part(call)
                if text is None:
                    break
                texts.append(text)
            else:
                return b"".join(texts)
        return b""


@dataclass(frozen=True)
class _Value:
    keys: list[bytes]
    filter: _ValueFilter | None
    separator: bytes

    def __call__(self, call: Call) -> bytes | None:
        for key in self.keys:
            values = [self._filtered(call, value) for value in _values(call, key) if value]
            if text := self.separator.join(filter(None, values)):
                return text
        return None

    def _filtered(self, call: Call, value: bytes) -> bytes:
        return value if not self.filter or MISSING in value else self.filter(value, call.language)

    def is_plain(self) -> bool:
        return not self.filter and not any(key in (b"*", b"-1") or key.endswith(b"+") for key in self.keys)

    def as_written(self, call: Call) -> bytes:
        """A mere wrapper keeps the spaces around its text: they may be all that parts two words."""
        for key in self.keys:
            value = call.arguments.get(key, b"")
            if value.strip(BLANK):
                return value
        return b""


@dataclass(frozen=True)
class _Test:
    values: list[_Value]
    accepted: list[bytes] | None

    def __call__(self, call: Call) -> bytes | None:
        for value in self.values:
            text = value(call)
            if text and (self.accepted is None or text.lower() in self.accepted):
                return b""
        return None


def _values(call: Call, key: bytes) -> list[bytes]:
    if key == b"*":
        return [call.wildcard]
    if key == b"-1":
        return call.numbered()[-1:]
    if key.endswith(b"+") and (first := _RANGE.fullmatch(key)):
        return call.numbered()[int(first[1]) - 1 :]
    return [call.get(key)]


class _RuleParser:
    def __init__(self, rule: str, edition: int, known_tables: frozenset[str] | None) -> None:
        self._tokens: Iterator[bytes] = iter(_TOKEN.findall(rule.encode()))
        self._edition = edition
        self._filters = _known_in(edition, _FILTERS)
        self._calculations = _known_in(edition, _CALCULATIONS)
        self._known_tables = known_tables
        self.has_calculation = False

    def choice(self, depth: int) -> _Choice:
        if depth > _MAX_NESTING:
            raise ValueError(f"brackets are nested more than {_MAX_NESTING} deep")
        sequences: list[list[_Part]] = [[]]
        for token in self._tokens:
            if token == b"]" and depth:
                return _Choice(sequences)
            if token in (b"]", b"{", b"}", b"\\"):
                raise ValueError(f"a {token.decode()} has no partner; put a backslash before it to show it")
            if token == b"|":
                sequences.append([])
            elif token == b"[":
                sequences[-1].append(self.choice(depth + 1))
            elif token.startswith(b"{@") and self._calculations:
                sequences[-1].append(self._calculation(token))
            elif token.startswith(b"{"):
                sequences[-1].append(self._placeholder(token))
            else:
                sequences[-1].append(token.removeprefix(b"\\"))
        if depth:
            raise ValueError("a [ has no partner; put a backslash before it to show it")
        return _Choice(sequences)

    def _calculation(self, token: bytes) -> _Part:
        name, *options = token[1:-1].split()
        prepare = self._calculations.get(name[1:].decode())
        if not prepare:
            raise ValueError(f"there is no calculation {name.decode()}; use @{', @'.join(sorted(self._calculations))}")
        self.has_calculation = True
        calculate = prepare(options)
        return lambda call: calculate(call) or None

    def _placeholder(self, token: bytes) -> _Part:
        match = _PLACEHOLDER.fullmatch(token)
        if not match:
            raise ValueError(f"{token.decode()} is not a placeholder")
        keys = [key.strip() for key in match["keys"].split(b"|")]
        change = self._filter(match["filter"].decode()) if match["filter"] else None
        if match["test"] == b"=" and self._edition > 1:
            return lambda call: b"" if any(key in call.arguments and not call.get(key) for key in keys) else None
        if test := match["test"]:
            accepted = None if test == b"?" else test[1:].lower().split(b"|")
            return _Test([_Value([key], change, b" ") for key in keys], accepted)
        return _Value(keys, change, b" " if match["separator"] is None else match["separator"])

    def _filter(self, name: str) -> _ValueFilter:
        if self._known_tables is not None and name not in (known := self._known_tables | self._filters.keys()):
            raise ValueError(f"there is no filter {name!r}; there are {', '.join(sorted(known))}")
        return self._filters.get(name) or (lambda value, language: language.look_up(name, value))
