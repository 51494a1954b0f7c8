"""The one layout that a published Parquet file may have: the one that `put_table` gets from pyarrow.

Parquet can say a thing in several places, and libraries differ in which they believe, so one file could show an auditor
other rows than a trainer. Here the pages are walked from the first byte to the footer, which must then say exactly what
was found and nothing more. No page is unpacked: `parquet_pages` checks what is inside them. docs/format.md has the
rules, and the names of structs and fields are those of the format's own `parquet.thrift`.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from veritok.errors import IntegrityError
from veritok.storage.parquet.thrift import BINARY, BOOL, I8, I32, I64, Fields, ListOf, Struct, read_struct

MAX_FOOTER_BYTES = 4 * 2**20
MAX_GROUP_ROWS = 2**20
MAX_GROUP_BYTES = 2 * 2**30
MAX_FILE_BYTES = 8 * 2**30
"""Both sizes are of the unpacked pages. The largest `shards.size` makes 4 GiB of ids if every byte is a token."""

_MAGIC = b"PAR1"
_MAX_ZSTD_RATIO = 2**15  # a block has at least 4 bytes, and gives at most 128 KiB
_WRITER = re.compile(rb"parquet-cpp-arrow version ([1-9][0-9]{1,2})\.[0-9]{1,3}\.[0-9]{1,3}(?:-SNAPSHOT)?")
_OLDEST_WRITER = 21  # readers work around the faults of older and other writers
_MISCOUNTING_WRITERS = range(23, 26)  # their histograms of repetition levels are wrong for long rows (Arrow's GH-50778)

_INT32, _INT64, _BYTE_ARRAY = 1, 2, 6  # Type
_UTF8, _LIST, _UINT_8, _UINT_16, _UINT_32 = 0, 3, 11, 12, 13  # ConvertedType
_REQUIRED, _OPTIONAL, _REPEATED = 0, 1, 2  # FieldRepetitionType
_PLAIN, _RLE = 0, 3  # Encoding
_DATA_PAGE, _DATA_PAGE_V2 = 0, 3  # PageType
_ZSTD = 6  # CompressionCodec

_ANNOTATIONS: dict[pa.DataType, Fields] = {
    pa.string(): {"type": _BYTE_ARRAY, "converted_type": _UTF8, "logicalType": {"STRING": {}}},
    pa.int32(): {"type": _INT32},
    pa.int64(): {"type": _INT64},
    **{
        type_: {"type": _INT32, "converted_type": converted, "logicalType": {"INTEGER": integer}}
        for type_, converted, integer in (
            (pa.uint8(), _UINT_8, {"bitWidth": 8, "isSigned": False}),
            (pa.uint16(), _UINT_16, {"bitWidth": 16, "isSigned": False}),
            (pa.uint32(), _UINT_32, {"bitWidth": 32, "isSigned": False}),
        )
    },
}

_LOGICAL_TYPE = Struct(
    "LogicalType",
    {
        1: ("STRING", Struct("StringType", {})),
        3: ("LIST", Struct("ListType", {})),
        10: ("INTEGER", Struct("IntType", {1: ("bitWidth", I8), 2: ("isSigned", BOOL)})),
    },
    optional=("STRING", "LIST", "INTEGER"),
)
_SCHEMA_ELEMENT = Struct(
    "SchemaElement",
    {
        1: ("type", I32),
        3: ("repetition_type", I32),
        4: ("name", BINARY),
        5: ("num_children", I32),
        6: ("converted_type", I32),
        9: ("field_id", None),
        10: ("logicalType", _LOGICAL_TYPE),
    },
    optional=("type", "num_children", "converted_type", "logicalType"),
)
_ENCODING_STATS = Struct("PageEncodingStats", {1: ("page_type", I32), 2: ("encoding", I32), 3: ("count", I32)})
_SIZE_STATISTICS = Struct(
    "SizeStatistics",
    {
        1: ("unencoded_byte_array_data_bytes", I64),
        2: ("repetition_level_histogram", ListOf(I64)),
        3: ("definition_level_histogram", ListOf(I64)),
    },
    optional=("unencoded_byte_array_data_bytes",),
)
_COLUMN_METADATA = Struct(
    "ColumnMetaData",
    {
        1: ("type", I32),
        2: ("encodings", ListOf(I32)),
        3: ("path_in_schema", ListOf(BINARY)),
        4: ("codec", I32),
        5: ("num_values", I64),
        6: ("total_uncompressed_size", I64),
        7: ("total_compressed_size", I64),
        9: ("data_page_offset", I64),
        11: ("dictionary_page_offset", None),
        12: ("statistics", None),
        13: ("encoding_stats", ListOf(_ENCODING_STATS)),
        14: ("bloom_filter_offset", None),
        16: ("size_statistics", _SIZE_STATISTICS),
    },
)
_COLUMN_CHUNK = Struct(
    "ColumnChunk",
    {
        1: ("file_path", None),
        2: ("file_offset", I64),
        3: ("meta_data", _COLUMN_METADATA),
        4: ("offset_index_offset", None),
        6: ("column_index_offset", None),
    },
)
_ROW_GROUP = Struct(
    "RowGroup",
    {
        1: ("columns", ListOf(_COLUMN_CHUNK)),
        2: ("total_byte_size", I64),
        3: ("num_rows", I64),
        4: ("sorting_columns", None),
        5: ("file_offset", I64),
        6: ("total_compressed_size", I64),
    },
)
FOOTER = Struct(
    "FileMetaData",
    {
        1: ("version", I32),
        2: ("schema", ListOf(_SCHEMA_ELEMENT)),
        3: ("num_rows", I64),
        4: ("row_groups", ListOf(_ROW_GROUP)),
        5: ("key_value_metadata", ListOf(Struct("KeyValue", {1: ("key", BINARY), 2: ("value", BINARY)}))),
        6: ("created_by", BINARY),
        7: ("column_orders", ListOf(Struct("ColumnOrder", {1: ("TYPE_ORDER", Struct("TypeDefinedOrder", {}))}))),
        8: ("encryption_algorithm", None),
    },
)
_NO_STATISTICS = Struct("page's Statistics", {})
_HEADER_V1 = Struct(
    "DataPageHeader",
    {
        1: ("num_values", I32),
        2: ("encoding", I32),
        3: ("definition_level_encoding", I32),
        4: ("repetition_level_encoding", I32),
        5: ("statistics", _NO_STATISTICS),
    },
)
_HEADER_V2 = Struct(
    "DataPageHeaderV2",
    {
        1: ("num_values", I32),
        2: ("num_nulls", I32),
        3: ("num_rows", I32),
        4: ("encoding", I32),
        5: ("definition_levels_byte_length", I32),
        6: ("repetition_levels_byte_length", I32),
        7: ("is_compressed", BOOL),
        8: ("statistics", _NO_STATISTICS),
    },
)
PAGE_HEADER = Struct(
    "PageHeader",
    {
        1: ("type", I32),
        2: ("uncompressed_page_size", I32),
        3: ("compressed_page_size", I32),
        4: ("crc", None),
        5: ("data_page_header", _HEADER_V1),
        7: ("dictionary_page_header", None),
        8: ("data_page_header_v2", _HEADER_V2),
    },
    optional=("data_page_header", "data_page_header_v2"),
)


@dataclass(frozen=True)
class Column:
    """A field of the schema: single values, or lists of them."""

    name: str
    type: pa.DataType
    """For a list, its elements' type."""
    is_list: bool


@dataclass(frozen=True)
class Page:
    """A data page, as its header describes it."""

    body: memoryview
    size: int
    """Of the body once it is unpacked."""
    entries: int
    """One for each value, null and empty list."""
    v2: Fields | None
    """What a header of version 2 says besides. pyarrow writes those from its version 27 on."""


@dataclass(frozen=True)
class Chunk:
    """One column of one row group."""

    column: Column
    rows: int
    pages: Sequence[Page]
    size_statistics: Fields
    has_true_repetitions: bool
    """Whether the file's writer can count repetition levels."""

    @property
    def unpacked_bytes(self) -> int:
        """Nulls take next to no room in a page, but a reader gives each the room of a value."""
        return sum(max(page.size, 4 * page.entries) for page in self.pages)


def read_layout(data: bytes, schema: pa.Schema) -> list[list[Chunk]]:
    """The chunks of each row group. Raises `IntegrityError` at the first thing that `put_table` wouldn't write."""
    body, footer = _split(memoryview(data))
    _check_schema(footer, schema)
    writer = _WRITER.fullmatch(footer["created_by"])
    if not writer or int(writer[1]) < _OLDEST_WRITER:
        raise IntegrityError(f"it was written by {footer['created_by'][:80]!r}, not pyarrow {_OLDEST_WRITER} or later")
    walk = _Walk(body, [_column(field) for field in schema], int(writer[1]) not in _MISCOUNTING_WRITERS)
    groups = [walk.group(number, group) for number, group in enumerate(footer["row_groups"])]
    if walk.position != len(body):
        raise IntegrityError("it has bytes before its footer that belong to no column")
    require_stated("the file", footer, version=2, num_rows=sum(group[0].rows for group in groups))
    for chunk in (chunk for group in groups for chunk in group):
        _check_room(chunk)
    return groups


def require_stated(what: str, stated: Fields, **true: object) -> None:
    """Raise `IntegrityError` unless these fields have these values. None stands for a field that is absent."""
    for name, value in true.items():
        if stated.get(name) != value:
            raise IntegrityError(f"{what} gives its {name} as {str(stated.get(name))[:80]}, not {value}")


def _split(data: memoryview) -> tuple[memoryview, Fields]:
    """All that lies before the footer, and the footer."""
    size = int.from_bytes(data[-8:-4], "little")
    if data[:4] != _MAGIC or data[-4:] != _MAGIC or size > len(data) - 12:
        raise IntegrityError("it doesn't start and end as a Parquet file does")
    if size > MAX_FOOTER_BYTES:
        raise IntegrityError(f"its footer is over the limit of {MAX_FOOTER_BYTES >> 20} MiB")
    footer, stop = read_struct(FOOTER, data[-8 - size : -8], 0)
    if stop != size:
        raise IntegrityError("its footer has bytes after its end")
    return data[: -8 - size], footer


def _check_room(chunk: Chunk) -> None:
    """A reader makes room for all that a header promises, and a few bytes can stand for any number of nulls."""
    if any(page.size > _MAX_ZSTD_RATIO * len(page.body) for page in chunk.pages):
        raise IntegrityError(f"a page of column {chunk.column.name} is too short for the size that its header gives")
    if sum(page.entries - page.size for page in chunk.pages) > chunk.rows:
        raise IntegrityError(f"column {chunk.column.name} has more values than its pages have room for")


def _check_schema(footer: Fields, schema: pa.Schema) -> None:
    root = {"repetition_type": _REQUIRED, "name": b"schema", "num_children": len(schema)}
    if footer["schema"] != [root, *(element for field in schema for element in _elements(field))]:
        raise IntegrityError(f"it doesn't have the columns {', '.join(schema.names)}, with their types")
    # pyarrow and Polars take names and types from this copy of the schema, and DuckDB from the one above. The bytes
    # are compared, as each library has its own parser for them.
    if footer["key_value_metadata"] != [{"key": b"ARROW:schema", "value": base64.b64encode(schema.serialize())}]:
        raise IntegrityError("its key_value_metadata is not the ARROW:schema of its columns alone")
    require_stated("the file", footer, column_orders=[{"TYPE_ORDER": {}}] * len(schema))


def _column(field: pa.Field) -> Column:
    is_list = pa.types.is_list(field.type)
    return Column(field.name, field.type.value_type if is_list else field.type, is_list)


def _elements(field: pa.Field) -> Iterator[Fields]:
    named = {"repetition_type": _OPTIONAL, "name": field.name.encode()}
    if pa.types.is_list(field.type):
        yield named | {"num_children": 1, "converted_type": _LIST, "logicalType": {"LIST": {}}}
        yield {"repetition_type": _REPEATED, "name": b"list", "num_children": 1}
        yield from _elements(field.type.value_field)
    elif field.nullable and field.type in _ANNOTATIONS:
        yield named | _ANNOTATIONS[field.type]
    else:
        raise TypeError(f"the format has no layout for {field}")


class _Walk:
    """Goes through a file's pages in order. An offset in the footer is compared with where it is, never followed."""

    def __init__(self, body: memoryview, columns: Sequence[Column], has_true_repetitions: bool) -> None:
        self._body, self._columns, self._has_true_repetitions = body, columns, has_true_repetitions
        self.position = len(_MAGIC)
        self._page_type: int | None = None
        self._unpacked = 0

    def group(self, number: int, stated: Fields) -> list[Chunk]:
        what, start, rows = f"row group {number}", self.position, stated["num_rows"]
        if not 0 < rows <= MAX_GROUP_ROWS:
            raise IntegrityError(f"{what} has {rows:,} rows, and may have from 1 to {MAX_GROUP_ROWS:,}")
        if len(stated["columns"]) != len(self._columns):
            raise IntegrityError(f"{what} doesn't have one chunk for each column")
        chunks = [
            self._chunk(f"column {column.name} of {what}", column, rows, chunk)
            for column, chunk in zip(self._columns, stated["columns"], strict=True)
        ]
        size = sum(chunk["meta_data"]["total_uncompressed_size"] for chunk in stated["columns"])
        require_stated(what, stated, file_offset=start, total_compressed_size=self.position - start)
        require_stated(what, stated, total_byte_size=size)
        unpacked = sum(chunk.unpacked_bytes for chunk in chunks)
        self._unpacked += unpacked
        if unpacked > MAX_GROUP_BYTES:
            raise IntegrityError(f"{what} unpacks to more than the limit of {MAX_GROUP_BYTES >> 30} GiB")
        if self._unpacked > MAX_FILE_BYTES:
            raise IntegrityError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB")
        return chunks

    def _chunk(self, what: str, column: Column, rows: int, chunk: Fields) -> Chunk:
        stated, start = chunk["meta_data"], self.position
        require_stated(what, chunk, file_offset=0)
        require_stated(what, stated, data_page_offset=start, codec=_ZSTD, encodings=[_RLE, _PLAIN])
        pages = []
        while self.position < start + stated["total_compressed_size"]:
            pages.append(self._page(f"a page of {what}"))
        entries, size = sum(page.entries for page in pages), self.position - start
        require_stated(
            what,
            stated,
            type=_ANNOTATIONS[column.type]["type"],
            path_in_schema=[column.name.encode(), *([b"list", b"element"] if column.is_list else [])],
            num_values=entries,
            total_compressed_size=size,
            total_uncompressed_size=size + sum(page.size - len(page.body) for page in pages),
            encoding_stats=[{"page_type": _DATA_PAGE, "encoding": _PLAIN, "count": len(pages)}],  # also for version 2
        )
        if entries < rows or (entries > rows and not column.is_list):
            raise IntegrityError(f"{what} has {entries:,} values for {rows:,} rows")
        return Chunk(column, rows, pages, stated["size_statistics"], self._has_true_repetitions)

    def _page(self, what: str) -> Page:
        header, start = read_struct(PAGE_HEADER, self._body, self.position)
        v1, v2 = header.get("data_page_header"), header.get("data_page_header_v2")
        if self._page_type is None:
            self._page_type = _DATA_PAGE_V2 if v2 else _DATA_PAGE
        if v1 and not v2 and header["type"] == self._page_type == _DATA_PAGE:
            require_stated(what, v1, encoding=_PLAIN, definition_level_encoding=_RLE, repetition_level_encoding=_RLE)
            entries = v1["num_values"]
        elif v2 and not v1 and header["type"] == self._page_type == _DATA_PAGE_V2:
            require_stated(what, v2, encoding=_PLAIN)
            entries = v2["num_values"]
        else:
            raise IntegrityError(f"{what} is not a data page of the same version as the file's first")
        self.position = start + header["compressed_page_size"]
        if not entries or self.position > len(self._body):
            raise IntegrityError(f"{what} is empty, or reaches into the footer")
        return Page(self._body[start : self.position], header["uncompressed_page_size"], entries, v2)
