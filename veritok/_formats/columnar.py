"""Tables that are stored by column."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import SEEK_END, BufferedReader
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veritok._formats.base import Counted, FileSlice, RawRecord, Row
from veritok._formats.conversations import SIDE_FIELDS, USUAL_FIELDS
from veritok._formats.faults import ZEROS, FileFault, RecordFault
from veritok._formats.fields import FieldFormat, columns_for
from veritok._formats.streams import as_stream, over_limit, unpack_limit
from veritok.configs.editions import GUARDS

_BATCH_ROWS = 256
_DAMAGE = pa.ArrowException, OSError, ValueError, OverflowError


class _Columnar(FieldFormat):
    def row(self, record: RawRecord) -> Row:
        """Few writers add checksums, so damage shows only in the text. The ledger of an old edition must not change."""
        row, options = super().row(record), self.options
        is_checked = self.file_type.is_guarded and (options.on_error == "stop" or options.version >= GUARDS)
        if is_checked and "\0" in row.text and ZEROS.decode() in row.text:
            raise RecordFault("the text holds a run of null bytes", "if the file is damaged, download or copy it again")
        return row

    def _wanted_columns(self, names: list[str]) -> list[str]:
        options, others = self.options, self.conversation_columns(names)
        has_messages = options.text_field == "text" and self.message_fields(dict.fromkeys(set(names) - {"text"}))
        for field in () if has_messages else options.text_fields or options.fields:
            if not columns_for(names, [field]):
                setting = "text_field" if options.text_fields else "fields"
                raise FileFault(f"has no column {field!r}: set {setting} to one of {names}")
        return columns_for(names, options.named_fields) + others

    def _fields_of(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        others = self.conversation_columns(names := batch.schema.names)
        texts = columns_for(names, self.options.text_fields)
        if USUAL_FIELDS.isdisjoint(names) and all(_is_prose(batch[name]) for name in texts):
            yield from _rows_of(batch.drop_columns(others))
            return
        nested = {field.name: field.type for field in batch.schema if field.type.num_fields}
        for fields in _rows_of(batch):
            if lists := self.message_fields(fields):
                own = columns_for(list(nested), [*lists, *SIDE_FIELDS])
                yield fields | {name: _as_json(fields[name], nested[name]) for name in own}
            else:
                yield {name: value for name, value in fields.items() if name not in others}


class Parquet(_Columnar):
    """A row group is taken to start as far into the file as its first row is into the rows.

    Its true offset is in the footer, but asking pyarrow for that aborts the process if the footer is damaged.
    """

    cut = "row_groups"

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        table, names, groups = _open_parquet(part)
        columns = self._wanted_columns(names)
        allowance = _Allowance(part)
        for group, numbers in groups.items():
            rows = self._read_group(table, group, columns, allowance)
            for number in numbers:
                if (fields := next(rows, None)) is None:
                    raise FileFault(f"is corrupt in row group {group}: row {number + 1} is missing")
                yield RawRecord(f"row {number + 1}", fields)

    def columns(self, part: FileSlice, likely: Sequence[str]) -> Sequence[str]:
        return _open_parquet(part)[1]

    def count(self, part: FileSlice) -> Counted:
        return Counted(records=sum(map(len, _open_parquet(part)[2].values())))

    def _read_group(
        self, table: pq.ParquetFile, group: int, columns: list[str], allowance: "_Allowance"
    ) -> Iterator[dict[str, Any]]:
        try:
            for batch in table.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
                allowance.spend(batch.nbytes)
                yield from self._fields_of(batch)
        except _DAMAGE as error:
            raise FileFault(f"is corrupt in row group {group}: {_one_line(error)}") from None


class Arrow(_Columnar):
    """Arrow's stream, which `save_to_disk` writes, and its file form, also known as Feather."""

    cut = "sequential"  # a stream has no index

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        with _arrow_faults():
            for number, fields in enumerate(self._read(part), 1):
                yield RawRecord(f"row {number}", fields)

    def columns(self, part: FileSlice, likely: Sequence[str]) -> Sequence[str]:
        with _arrow_faults():
            return list(self._open(part, as_stream(part.blocks())).schema.names)

    def _open(self, part: FileSlice, stream: BufferedReader) -> Any:
        if stream.peek(1).startswith(b"\xff"):
            return pa.ipc.open_stream(stream)
        if self.file_type.compression != "none":
            raise FileFault(f"is an Arrow file inside {self.file_type.compression}: unpack it first")
        return pa.ipc.open_file(part.file)

    def _read(self, part: FileSlice) -> Iterator[dict[str, Any]]:
        table = self._open(part, stream := as_stream(part.blocks()))
        is_stream = isinstance(table, pa.ipc.RecordBatchStreamReader)
        batches = table if is_stream else map(table.get_batch, range(table.num_record_batches))
        columns = self._wanted_columns(table.schema.names)
        for batch in batches:
            (wanted := batch.select(columns)).validate(full=True)
            for start in range(0, wanted.num_rows, _BATCH_ROWS):
                yield from self._fields_of(wanted.slice(start, _BATCH_ROWS))
        if is_stream and stream.read(1):
            raise FileFault("goes on after the end of its Arrow stream: give each stream as a file of its own")


@contextmanager
def _arrow_faults() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FileFault(f"is a cut or corrupt Arrow file: {_one_line(error)}") from None


class _Allowance:
    """How much more a unit of a Parquet file may unpack to."""

    def __init__(self, part: FileSlice) -> None:
        self._left = unpack_limit(part.file.seek(0, SEEK_END))

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise over_limit()


def _open_parquet(part: FileSlice) -> tuple[pq.ParquetFile, list[str], dict[int, range]]:
    """The file, its columns, and the rows of each group that belongs to the unit, up to a trial's limit."""
    size = part.file.seek(0, SEEK_END)
    try:
        table = pq.ParquetFile(part.file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
        names = table.schema_arrow.names
    except _DAMAGE as error:
        raise FileFault(f"is a cut or corrupt Parquet file: {_one_line(error)}") from None
    footer = table.metadata
    counts = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
    if sum(counts) != footer.num_rows or min(counts, default=0) < 0:
        raise FileFault("is a corrupt Parquet file: its footer doesn't agree with itself")
    groups = {
        number: rows
        for number, (first, stop) in enumerate(pairwise(accumulate(counts, initial=0)))
        if (rows := range(first, min(stop, part.limit or stop)))
        and part.unit.start <= first * size // footer.num_rows < part.unit.stop
    }
    return table, names, groups


def _rows_of(batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
    values = [_as_python(column) for column in batch.columns]
    return (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*values, strict=True))


def _is_prose(column: pa.Array) -> bool:
    """Whether it holds only strings, of which none starts as JSON does. That spares a look at each row."""
    is_text = column.type in (pa.string(), pa.large_string())
    return is_text and not pc.any(pc.match_substring_regex(column.cast(pa.large_binary()), r"^\s*[\[{]")).as_py()


def _as_json(value: Any, type_: pa.DataType) -> Any:
    """A value as it was before it went into a table, which gives every object the keys of all the others."""
    if isinstance(value, dict):
        return {key: _as_json(item, type_.field(key).type) for key, item in value.items() if item is not None}
    if isinstance(value, list) and pa.types.is_map(type_):
        return {str(key): _as_json(item, type_.item_type) for key, item in value}
    if isinstance(value, list) and type_.num_fields:
        return [_as_json(item, type_.value_type) for item in value]
    if isinstance(type_, pa.JsonType):
        with suppress(TypeError, ValueError, RecursionError):
            return json.loads(value)
    return value


def _as_python(column: pa.Array) -> list[Any]:
    if column.type in (pa.string(), pa.large_string()):  # nothing checked them, so they are decoded like any input
        column = column.cast(pa.large_binary())
    # Arrow spells the times. Python's own would depend on whether pandas is there, and on the machine's time zones.
    elif (in_utc := _with_times_as(column.type, None)) != (as_text := _with_times_as(column.type, pa.string())):
        column = column.cast(in_utc).cast(as_text)
    values: list[Any] = column.to_pylist()
    return values


def _with_times_as(type_: pa.DataType, instead: pa.DataType | None) -> pa.DataType:
    """The type with `instead` for each date and time in it; for None, with no time zones."""
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_with_times_as(field.type, instead)) for field in type_])
    if pa.types.is_list(type_) or pa.types.is_large_list(type_):
        return pa.large_list(_with_times_as(type_.value_type, instead))
    if pa.types.is_temporal(type_) and not pa.types.is_interval(type_):
        return instead or (pa.timestamp(type_.unit) if pa.types.is_timestamp(type_) else type_)
    return type_


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
