"""What pydantic models share: the sections of a recipe, and fields that can be added without changing a digest."""

import os
import re
from fractions import Fraction
from typing import Annotated, Any, TypeVar, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


def added(default: T, **options: Any) -> T:
    """A recipe key or manifest field that the first release lacked. It is left out of every dump while it is unset."""
    return cast(T, Field(default, exclude_if=lambda value: value == default, **options))


def uses_added(value: object) -> bool:
    """Whether any such field is set in a model, or in the models inside it."""
    if isinstance(value, tuple):
        return any(map(uses_added, value))
    if not isinstance(value, BaseModel):
        return False
    fields = ((field, getattr(value, name)) for name, field in type(value).model_fields.items())
    return any(not field.exclude_if(item) if field.exclude_if else uses_added(item) for field, item in fields)


_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(i?))?b?", re.ASCII | re.IGNORECASE)


class Settings(BaseModel):
    """A section of a recipe: immutable, and intolerant of keys that it doesn't know."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )


def matching(pattern: str, advice: str) -> AfterValidator:
    """Like pydantic's `pattern`, but a mismatch is explained in words."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def path_without_escapes(path: str) -> str:
    """Refuse what TOML makes of a backslash between double quotes."""
    if set(path) & set("\b\t\n\f\r"):
        raise ValueError("write a Windows path in 'single quotes' or with forward slashes")
    return path


def one_or_many(value: Any) -> Any:
    """A lone word, table or path becomes a list of one. Anything else stays as it is."""
    return [value] if isinstance(value, str | dict | os.PathLike) else value


LISTED = BeforeValidator(one_or_many)
"""For a list that may be written as its only item."""


FROM_PATH = BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)
"""For text that may be given as a `Path`."""


def _parse_size(value: object) -> object:
    """pydantic's own `ByteSize` multiplies floats, and reads "8.2MB" as 8,199,999. A size is part of a digest."""
    if isinstance(value, bool):
        raise ValueError('expected a size such as "64MiB"')
    if not isinstance(value, str):
        return value
    match = _SIZE.fullmatch(value.strip())
    if not match:
        raise ValueError('expected a size such as "64MiB", "500kB" or a number of bytes')
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Fraction(number) * (1024 if binary else 1000) ** power)


ByteSize = Annotated[int, BeforeValidator(_parse_size), Field(ge=1, lt=2**53)]
"""A number of bytes, which a recipe may also write as "64MiB" or "500kB"."""
