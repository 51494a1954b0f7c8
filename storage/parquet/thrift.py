"""Thrift's compact protocol, read against a list of the fields that are allowed.

Thrift's own libraries skip a field that they don't know or that has the wrong type, and let a repeated one overwrite
the first. Here a value has one spelling: fields ascend, and every number, field header and list header is in its
shortest form. No number is negative. Types can't refer to themselves, which bounds the nesting.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from veritok.errors import IntegrityError

Fields = dict[str, Any]
"""A struct's values by their names."""

_TRUE, _FALSE = 1, 2  # a field's header holds a truth value in place of a type
_LONG_LIST = 15


@dataclass(frozen=True)
class Scalar:
    """A type without parts, by its code in the protocol."""

    code: int


BOOL, I8, I32, I64, BINARY = map(Scalar, (_TRUE, 3, 5, 6, 8))


@dataclass(frozen=True)
class ListOf:
    """A list of anything but truth values."""

    element: "Type"
    code: ClassVar[int] = 9


@dataclass(frozen=True)
class Struct:
    """Each field's name and type, by its id. One without a type is refused like an unlisted one, but by its name."""

    name: str
    fields: Mapping[int, tuple[str, "Type | None"]]
    optional: Collection[str] = ()
    code: ClassVar[int] = 12


Type = Scalar | ListOf | Struct


def read_struct(struct: Struct, data: memoryview, start: int) -> tuple[Fields, int]:
    """The struct at `start`, and where it stops."""
    try:
        return _struct(struct, data, start)
    except IndexError:
        raise IntegrityError(f"a {struct.name} is cut short") from None


def read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """A number of up to 64 bits in LEB128, and where it stops. Raises `IndexError` at the end of the data."""
    byte = data[position]
    if byte < 0x80:
        return byte, position + 1
    number, shift = byte & 0x7F, 0
    while byte >= 0x80 and shift < 63:
        position, shift = position + 1, shift + 7
        byte = data[position]
        number |= (byte & 0x7F) << shift
    if not 0 < byte < 0x80 or number >> 64:
        raise IntegrityError("a number is too long, or not in its shortest form")
    return number, position + 1


def _struct(struct: Struct, data: memoryview, position: int) -> tuple[Fields, int]:
    values: Fields = {}
    number = 0
    while header := data[position]:
        step, code = header >> 4, header & 0xF
        if not step:
            raise IntegrityError(f"a {struct.name} has a field that is repeated, out of order or unknown")
        number += step
        name, type_ = struct.fields.get(number) or (str(number), None)
        if type_ is None:
            raise IntegrityError(f"a {struct.name} has the field {name}")
        if type_ is BOOL and code in (_TRUE, _FALSE):
            values[name], position = code == _TRUE, position + 1
        elif code == type_.code:
            values[name], position = _value(type_, data, position + 1)
        else:
            raise IntegrityError(f"the {name} of a {struct.name} has the wrong type")
    for name, type_ in struct.fields.values():
        if type_ and name not in values and name not in struct.optional:
            raise IntegrityError(f"a {struct.name} lacks the field {name}")
    return values, position + 1


def _value(type_: Type, data: memoryview, position: int) -> tuple[Any, int]:
    if type_ is I32 or type_ is I64:
        zigzag, position = read_varint(data, position)
        if zigzag & 1 or (type_ is I32 and zigzag >> 32):
            raise IntegrityError("a number is negative, or too large for its type")
        return zigzag >> 1, position
    if isinstance(type_, Struct):
        return _struct(type_, data, position)
    if isinstance(type_, ListOf):
        return _list(type_.element, data, position)
    if type_ is I8:
        return data[position], position + 1
    size, position = read_varint(data, position)
    return bytes(data[position : position + size]), position + size  # if cut short, the struct's next byte is too


def _list(element: Type, data: memoryview, position: int) -> tuple[list[Any], int]:
    size, code = data[position] >> 4, data[position] & 0xF
    position += 1
    if size == _LONG_LIST:
        size, position = read_varint(data, position)
        if size < _LONG_LIST:
            raise IntegrityError("a list's length is not in its shortest form")
    if code != element.code:
        raise IntegrityError("a list's elements have the wrong type")
    values = []
    for _ in range(size):  # each takes a byte at least, so a false size ends with the data
        value, position = _value(element, data, position)
        values.append(value)
    return values, position
