"""Keyword arguments as a recipe's settings."""

from typing import Any, TypeVar

from pydantic import ValidationError

from veritok.configs.schema import Settings
from veritok.errors import InputError

S = TypeVar("S", bound=Settings)


def settings_from(kind: type[S], options: dict[str, Any]) -> S:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0] if first['loc'] else 'tokenizer'}: {first['msg']}") from None
