"""The code that rules can name: built-ins (`@convert`) and filters (`{1:number}`)."""

from collections.abc import Callable, Mapping
from functools import partial

from veritok.tasks.wikitext import letters, measures, notation, numbers
from veritok.tasks.wikitext.calls import Rule
from veritok.tasks.wikitext.language import Language
from veritok.tasks.wikitext.markers import MISSING

BUILT_INS: Mapping[str, Rule] = {
    "missing": lambda call: MISSING,
    "title": lambda call: call.title,
    "convert": partial(measures.convert, abbreviate=False),
    "cvt": partial(measures.convert, abbreviate=True),
    "val": measures.value,
    "quantity": measures.quantity,
    "coord": measures.coordinates,
    "chem": notation.chem,
    "phonemes": notation.phonemes,
    "respell": notation.respelling,
    "authors": notation.authors,
}

FILTERS: Mapping[str, Callable[[bytes, Language], bytes]] = {
    "number": numbers.format_number,
    "decimal": numbers.format_decimal,
    "date": numbers.format_date,
    "integer": lambda text, _: numbers.integer(text),
    "roman": lambda text, _: numbers.roman(text),
    "ordinal": lambda text, _: numbers.english_ordinal(text),
    "upper": lambda text, _: letters.upper(text),
    "lower": lambda text, _: letters.lower(text),
    "page": lambda text, _: notation.page_name(text),
    "spaced": lambda text, _: notation.spaced(text),
    "formula": lambda text, _: notation.formula(text),
    "operand": lambda text, _: notation.operand(text),
    "code": lambda text, _: notation.as_code(text),
}
