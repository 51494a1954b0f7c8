"""What is inside a Parquet file's pages: levels and values that fill each exactly, and can be read in one way only.

Readers check little here. They stop when they have enough values, cut a number down to its type, and make what they
can of levels that describe no list, each in its own way.
"""

import struct
import sys

import numpy as np
import pyarrow as pa

from veritok.errors import IntegrityError
from veritok.storage.parquet.layout import Chunk, Column, Page, require_stated
from veritok.storage.parquet.thrift import read_varint

# The builder's `zstandard` is over ten times the size, and the client needs only this check.
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_WINDOW_BYTES = 8 * 2**20
"""What RFC 8878 recommends that every zstd decoder support."""

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_HAS_CHECKSUM, _IS_ONE_SEGMENT = 0x04, 0x20  # bits of the byte after it
_LENGTH = struct.Struct("<I")
_SHORT_STRING_BYTES = 200
_ELEMENT, _LIST_VALUE = 2, 3  # definition levels: the list has an element here; and it isn't null
_UNPACKED = {
    bits: [bytes(byte >> shift & (2**bits - 1) for shift in range(0, 8, bits)) for byte in range(256)]
    for bits in (1, 2)
}
"""By the bits of a level, the levels that each byte holds."""


def check_pages(chunk: Chunk) -> None:
    """Unpack a chunk's pages one at a time, and raise `IntegrityError` at the first fault."""
    column = chunk.column
    definitions = [0] * (_LIST_VALUE + 1 if column.is_list else 2)
    rows = string_bytes = 0
    is_open = False
    for page in chunk.pages:
        repetition, definition, values = _parts(page, column)
        levels = _levels(definition, 2 if column.is_list else 1, page.entries)
        counts = [int(np.count_nonzero(np.frombuffer(levels, np.uint8) == level)) for level in range(len(definitions))]
        definitions = [total + count for total, count in zip(definitions, counts, strict=True)]
        started = page.entries
        if column.is_list:
            started = _count_lists(_levels(repetition, 1, page.entries), levels, is_open and not page.v2)
            is_open = levels[-1] >= _ELEMENT
        if page.v2:
            require_stated("a page", page.v2, num_rows=started, num_nulls=page.entries - counts[-1])
        _check_values(values, column.type, counts[-1])
        rows += started
        string_bytes += len(values) - _LENGTH.size * counts[-1]
    if rows != chunk.rows:
        raise IntegrityError(f"it has {rows:,} rows, and its row group has {chunk.rows:,}")
    require_stated(
        "it",
        chunk.size_statistics,
        unencoded_byte_array_data_bytes=string_bytes if column.type == pa.string() else None,
        definition_level_histogram=definitions,
        repetition_level_histogram=_repetitions(chunk, sum(definitions)),
    )


def _repetitions(chunk: Chunk, entries: int) -> list[int]:
    """The histogram that the footer must have. A writer that miscounts still gets the sum right."""
    if not chunk.column.is_list:
        return []
    stated = chunk.size_statistics["repetition_level_histogram"]
    rows = stated[0] if stated and not chunk.has_true_repetitions else chunk.rows
    return [rows, entries - rows]


def _parts(page: Page, column: Column) -> tuple[memoryview, memoryview, memoryview]:
    """A page's repetition levels, definition levels and values."""
    if not page.v2:
        rest = _unpack(page.body, page.size)
        repetition, rest = _prefixed(rest) if column.is_list else (rest[:0], rest)
        return repetition, *_prefixed(rest)
    middle = page.v2["repetition_levels_byte_length"]
    stop = middle + page.v2["definition_levels_byte_length"]
    if stop > len(page.body) or (middle and not column.is_list):
        raise IntegrityError("a page's levels don't have the lengths that its header gives")
    values = _unpack(page.body[stop:], page.size - stop) if page.v2["is_compressed"] else page.body[stop:]
    if stop + len(values) != page.size:
        raise IntegrityError("a page doesn't have the size that its header gives")
    return page.body[:middle], page.body[middle:stop], values


def _prefixed(data: memoryview) -> tuple[memoryview, memoryview]:
    """The bytes that a length at the start announces, and the rest."""
    stop = _LENGTH.size + int.from_bytes(data[: _LENGTH.size], "little")
    if stop > len(data):
        raise IntegrityError("a page's levels reach past its end")
    return data[_LENGTH.size : stop], data[stop:]


def _unpack(frame: memoryview, size: int) -> memoryview:
    try:
        stated = zstd.get_frame_info(frame)
        if frame[:4] != _ZSTD_MAGIC or not 0 < size == stated.decompressed_size:
            raise IntegrityError("a page is not a zstd frame of the size that its header gives")
        flags, exponent, eighths = frame[4], *divmod(frame[5], 8)
        window = size if flags & _IS_ONE_SEGMENT else (8 + eighths) << (7 + exponent)
        if stated.dictionary_id or flags & _HAS_CHECKSUM or window > MAX_WINDOW_BYTES:
            raise IntegrityError("a page's zstd frame has a dictionary, a checksum or too large a window")
        # A frame can copy from further back than its window. That works in one pass, but not in a streaming reader,
        # which is what the library becomes when it gets the frame in parts.
        decoder = zstd.ZstdDecompressor()
        decoder.decompress(frame[:1])
        data = decoder.decompress(frame[1:], size + 1)
        if len(data) != size or not decoder.eof or decoder.unused_data:
            raise zstd.ZstdError("it ends before or after the page does")
        if size > window and data != pa.decompress(frame, size, "zstd", asbytes=True):
            raise IntegrityError("a page's zstd frame reaches back past its window")
        return memoryview(data)
    except (zstd.ZstdError, OSError) as error:
        raise IntegrityError(f"a page is not exactly one valid zstd frame: {error}") from None


def _levels(data: memoryview, bits: int, count: int) -> bytearray:
    """Exactly `count` levels, a byte each, from runs that are repeated or bit-packed."""
    levels, position, unpacked = bytearray(), 0, _UNPACKED[bits]
    try:
        while (left := count - len(levels)) > 0:
            header, start = read_varint(data, position)
            length, is_packed = header >> 1, header & 1
            if is_packed and 0 < 8 * length < left + 8:  # in groups of eight, the last of which zeros fill up
                position = start + length * bits
                levels += b"".join([unpacked[byte] for byte in data[start:position]])
            elif not is_packed and 0 < length <= left and not data[start] >> bits:
                position = start + 1
                levels += bytes(data[start:position]) * length
            else:
                break
    except IndexError:
        pass
    if len(levels) < count or any(levels[count:]) or position != len(data):
        raise IntegrityError(f"a page's levels are not exactly those of its {count:,} values")
    del levels[count:]
    return levels


def _count_lists(repetition: bytearray, definition: bytearray, is_open: bool) -> int:
    """How many lists start in a page. It may go on with the last page's list if that `is_open`."""
    goes_on, has_element = np.frombuffer(repetition, bool), np.frombuffer(definition, np.uint8) >= _ELEMENT
    follows_element = np.concatenate([[is_open], has_element[:-1]])
    if (goes_on & ~(has_element & follows_element)).any():
        raise IntegrityError("a page's levels go on with a list that has ended, or that never started")
    return len(goes_on) - int(np.count_nonzero(goes_on))


def _check_values(values: memoryview, type_: pa.DataType, count: int) -> None:
    size = _size_of_strings(values, count) if type_ == pa.string() else count * max(type_.byte_width, 4)
    if size != len(values):
        raise IntegrityError(f"a page's {count:,} values don't fill it exactly")
    if type_ == pa.uint16() and np.frombuffer(values, "<u4").max(initial=0) >= 2**16:
        raise IntegrityError("a page holds a number that is too large for uint16")


def _are_plain_strings(values: memoryview, count: int) -> bool:
    """Guess that a length ends wherever two zeros do, and say whether each then leads exactly to the next."""
    data = np.frombuffer(values, np.uint8)
    is_zero = data == 0
    starts = np.flatnonzero(is_zero[2:-2] & is_zero[3:-1] & ~is_zero[4:])
    stops = starts + 4 + data[starts] + 256 * data[starts + 1].astype(np.int64)
    return len(starts) == count and np.array_equal(np.append(starts, len(data)), np.append(0, stops))


def _size_of_strings(values: memoryview, count: int) -> int | None:
    """Where so many strings, each after its length, stop. None if a length lies past the end."""
    if 0 < len(values) < _SHORT_STRING_BYTES * count and _are_plain_strings(values, count):
        return len(values)
    position, length_at = 0, _LENGTH.unpack_from
    try:
        for _ in range(count):
            position += 4 + length_at(values, position)[0]
    except struct.error:
        return None
    return position
