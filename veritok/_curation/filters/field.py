"""Keeping documents by the value of one of their record's fields."""

import datetime
import json
import re
from typing import Annotated, Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictStr, model_validator

from veritok._curation.filters import Drop, Filter, TextDocument
from veritok._util.models import LISTED
from veritok.errors import InputError

_OWN = ("id", "title", "url", "text")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_THOUSANDS_OR_FRACTION = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NO_VALUE = {b"", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none"}


def _date_as_text(value: object) -> object:
    return value.isoformat() if type(value) is datetime.date else value


def _is_date(value: str) -> str:
    if not _DATE.fullmatch(value):
        raise ValueError('expected a number, or a date such as "2024-08-01"')
    return value


def _is_pattern(pattern: str) -> str:
    if re.search(r"\\[pP]", pattern):
        raise ValueError(r"list the characters: what \p stands for changes with the version of Unicode")
    try:
        _search(pattern, "")
    except pa.ArrowInvalid as error:
        raise ValueError(str(error)) from None
    return pattern


Number = Annotated[float, Field(strict=True)]
Bound = Annotated[Annotated[StrictStr, AfterValidator(_is_date)] | Number, BeforeValidator(_date_as_text)]


class FieldFilter(Filter):
    """Keeps records by a field's value, and drops those without one."""

    field: str = Field(min_length=1)
    """Such as `score` or `meta.date`."""
    min: Bound | None = None
    """A number or a date, which is itself allowed. In CSV, text may spell a number."""
    max: Bound | None = None
    """A number or a date, which is itself allowed. In CSV, text may spell a number."""
    one_of: Annotated[tuple[StrictBool | Number | StrictStr, ...], LISTED] | None = None
    """The values to keep. Of a list, one item must be among them."""
    matches: Annotated[str, AfterValidator(_is_pattern)] | None = None
    """A regular expression in RE2's syntax, which may match anywhere in the value."""

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if (self.min, self.max, self.one_of, self.matches) == (None, None, None, None):
            raise ValueError("give min, max, one_of or matches")
        return self

    def fields(self) -> tuple[str, ...]:
        return () if self.field in _OWN else (self.field,)

    def judge(self, document: TextDocument) -> str | Drop:
        value = document[self.field] if self.field in _OWN else document.metadata.get(self.field)
        is_bounded = self.min is not None or self.max is not None
        if value is None or (is_bounded and isinstance(value, str) and _folded(value) in _NO_VALUE):
            return Drop(f"{self.field} is missing")
        if self.min is not None and self._like(self.min, value) < self.min:
            return Drop(f"{self.field} min")
        if self.max is not None and self._like(self.max, value) > self.max:
            return Drop(f"{self.field} max")
        values = value if isinstance(value, list) else [value]
        if self.one_of is not None and not any(_is(item, choice) for item in values for choice in self.one_of):
            return Drop(f"{self.field} one_of")
        if self.matches is not None and not any(_search(self.matches, _spelt(item)) for item in values):
            return Drop(f"{self.field} matches")
        return document.text

    def _like(self, bound: str | float, value: Any) -> Any:
        """The value as a date or as a number, whichever the bound is."""
        if isinstance(bound, str) and isinstance(value, str) and (day := _DATE.match(value)):
            return day[0]
        if not isinstance(bound, str) and (number := number_in(value)) is not None:
            return number
        wanted = "a date that starts as YYYY-MM-DD" if isinstance(bound, str) else "a number, or not clearly one"
        raise InputError(f"its field {self.field!r} is {str(value)[:80]!r}, which is not {wanted}")


def number_in(value: Any) -> float | None:
    """The number that a value clearly is or spells, with a decimal point or a decimal comma."""
    if isinstance(value, str):
        text = value.strip(" ")
        is_clear = _NUMBER.fullmatch(text) and not _THOUSANDS_OR_FRACTION.fullmatch(text)
        return float(text.replace(",", ".")) if is_clear else None
    return value if type(value) in (int, float) else None


def _is(value: Any, choice: bool | float | str) -> bool:
    if isinstance(choice, bool):
        return _folded(_spelt(value)) == json.dumps(choice).encode()
    return _spelt(value) == choice if isinstance(choice, str) else number_in(value) == choice


def _folded(text: str) -> bytes:
    return text.encode().strip().lower()


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _search(pattern: str, text: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([text]), pattern)[0].as_py())
