"""Typed records, written as RFC 8785 canonical JSON and read back with suspicion."""

import json
from typing import Annotated, Any, Self

import rfc8785
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from veritok.errors import HOW_TO_UPGRADE, IntegrityError, UnsupportedError

FORMAT = 3
"""The newest version of the store's records. Each is written in the oldest format that can hold it."""

MAX_JSON_BYTES = 64 * 2**20
MAX_DEPTH = 32

Count = Annotated[int, Field(ge=0, lt=2**53)]


class Record(BaseModel):
    """An immutable model that allows no unknown field, and has one spelling as bytes."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def canonical(self) -> bytes:
        return canonical_json(self.model_dump(mode="json"))

    @classmethod
    def parse(cls, data: bytes, what: str, store: object = None) -> Self:
        """Read a record that anyone may have written. `what` names it in errors, and `store` has its pages."""
        check_format(parse_json(data, what), what)
        try:
            return cls.model_validate_json(data, strict=True, context=store)
        except ValidationError as error:
            first = max(error.errors(), key=lambda each: len(each["loc"]))  # of a union, the choice that got furthest
            place = ".".join(str(part) for part in first["loc"])[:200] or "top level"
            raise IntegrityError(f"{what} is malformed at {place}: {first['msg']}") from None


def canonical_json(value: Any) -> bytes:
    """The value in RFC 8785's spelling."""
    try:
        return rfc8785.dumps(value)
    except rfc8785.CanonicalizationError as error:
        raise IntegrityError(f"a record holds a value that canonical JSON can't: {str(error)[:200]}") from None


def check_format(document: dict[str, Any], what: str) -> None:
    """Refuse a record of a later release, before its new fields are taken for damage."""
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise UnsupportedError(f"{what} has format {version}, and this release reads up to {FORMAT}. {HOW_TO_UPGRADE}")


def parse_json(data: bytes, what: str) -> dict[str, Any]:
    """Parse a JSON object, refusing what two parsers could read differently and what would exhaust one."""
    if len(data) > MAX_JSON_BYTES:
        raise IntegrityError(f"{what} is larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
    too_deep = IntegrityError(f"{what} is nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        document = json.loads(data.decode(), object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise IntegrityError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise IntegrityError(f"{what} is not a JSON object")
    if is_deeper(document, MAX_DEPTH):
        raise too_deep
    return document


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"duplicate key {key[:80]!r}")
        document[key] = value
    return document


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def is_deeper(document: dict[str, Any], limit: int) -> bool:
    """Whether it is nested more than `limit` levels deep. This takes no recursion."""
    level: list[Any] = [document]
    for _ in range(limit):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True
