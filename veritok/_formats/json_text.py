"""JSON objects as records."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from veritok._formats.base import FileSlice, RawRecord
from veritok._formats.faults import MAX_RECORD_BYTES, FileFault, RecordFault
from veritok._formats.fields import FieldFormat
from veritok._formats.plain_text import LineFormat, decode
from veritok.storage.records import is_deeper

MAX_JSON_DEPTH = 200

# How deep Python can parse depends on its version, so a lower limit of our own decides.
_TOO_DEEP = f"nested deeper than the limit of {MAX_JSON_DEPTH} levels"

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b)*+' % _STRING, re.DOTALL)
_SCALAR = re.compile(rb'%b|[^\s,"\[\]{}]++(?=.)' % _STRING, re.DOTALL)
_BETWEEN = re.compile(rb"(?:[\s,]++|%b)*+" % codecs.BOM_UTF8)


class JsonLines(FieldFormat, LineFormat):
    """An object on each line."""

    def parse(self, data: bytes) -> dict[str, Any]:
        return parse_object(data)


class Json(FieldFormat):
    """Objects in an array, or one after another, on any number of lines."""

    cut = "sequential"

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        text, in_array = _Scanner(part.blocks()), False
        while next_ := text.peek():
            if next_ == (b"]" if in_array else b"["):
                in_array = not in_array
                text.take(1)
            else:
                yield RawRecord(f"line {text.line}", text.take_value())
        if in_array:
            raise FileFault("is cut short: its array is never closed; download or copy it again")

    def parse(self, data: bytes) -> dict[str, Any]:
        return parse_object(data, "not valid JSON")


class _Scanner:
    """Finds where each value ends, by its brackets and quotes alone. Workers parse the values later, side by side."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._held = blocks, bytearray()
        self.line = 1

    def peek(self) -> bytes:
        """The next byte that isn't blank or a comma, or none at the end."""
        while True:
            self.take(_end(_BETWEEN, self._held, 0))
            if len(self._held) >= len(codecs.BOM_UTF8) or not self._read_more():
                return bytes(self._held[:1])

    def take(self, size: int) -> bytes:
        data = bytes(self._held[:size])
        del self._held[:size]
        self.line += data.count(b"\n")
        return data

    def take_value(self) -> bytes:
        held, at, depth = self._held, 0, 0
        if held[0] in b"]}":
            raise FileFault(f"is not valid JSON: the {chr(held[0])} on line {self.line} closes nothing")
        while held[0] not in b"[{":
            if scalar := _SCALAR.match(held):
                return self.take(scalar.end())
            self._need_more()
        while True:
            at = _end(_TO_BRACKET, held, at)
            if held[at : at + 1] in b'"':  # the end of what is held, or a string that goes on past it
                self._need_more()
                continue
            depth, at = depth + (1 if held[at] in b"[{" else -1), at + 1
            if not depth:
                return self.take(at)

    def _need_more(self) -> None:
        if len(self._held) > MAX_RECORD_BYTES:
            raise FileFault(
                f"has a value over the limit of {MAX_RECORD_BYTES >> 20} MiB from line {self.line} on: "
                "the records must be the outermost array's items, or follow one another"
            )
        if not self._read_more():
            raise FileFault(f"is cut short, or is not valid JSON: what starts on line {self.line} never ends")

    def _read_more(self) -> bool:
        """At least doubles what is held, so that a long string isn't scanned over and over."""
        before = len(self._held)
        for block in self._blocks:
            self._held += block
            if len(self._held) > min(2 * before, MAX_RECORD_BYTES):
                break
        return len(self._held) > before


def _end(pattern: re.Pattern[bytes], data: bytearray, start: int) -> int:
    return match.end() if (match := pattern.match(data, start)) else start


def parse_object(data: bytes, invalid: str = "not valid JSON (each line must be one whole object)") -> dict[str, Any]:
    """The fields of a record that is one JSON object."""
    text = decode(data)
    try:
        fields = json.loads(text)
    except RecursionError:
        raise RecordFault(_TOO_DEEP) from None
    except ValueError:
        raise RecordFault(invalid) from None
    if not isinstance(fields, dict):
        raise RecordFault("not a JSON object")
    if len(data) > 2 * MAX_JSON_DEPTH and is_deeper(fields, MAX_JSON_DEPTH):  # a level takes two bytes
        raise RecordFault(_TOO_DEEP)
    return fields
