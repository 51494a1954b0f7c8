"""The Parquet files of a store: their columns, writing and reading them, finding an id, and their rows' leaves."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veritok._util.ids import TAG_AT_THE_END, hidden_forms
from veritok._util.memory import is_out_of_memory
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.leaves import COPIES, LEDGER_COLUMNS, LEDGER_TAG, NULL, TEXT_COLUMNS, TEXT_TAG, TOKENS_TAG, frame
from veritok.storage.manifests import SPLITS, CorpusManifest, DatasetManifest, ledger_shards, token_shards, with_starts
from veritok.storage.parquet.layout import Chunk, read_layout
from veritok.storage.parquet.pages import check_pages
from veritok.storage.store import Store

CORPUS = pa.schema(
    [
        ("id", pa.string()),
        ("source", pa.string()),
        ("title", pa.string()),
        ("url", pa.string()),
        ("text", pa.string()),
        ("revision", pa.int64()),
        ("timestamp", pa.string()),
    ]
)
"""A file that is opened as this may have the optional columns of `corpus_schema` too."""
INDEX = pa.schema([("id", pa.string()), ("title", pa.string()), ("text_bytes", pa.int64())])
LEDGER = pa.schema([(name, pa.string()) for name in LEDGER_COLUMNS])
LEDGER_WITH_URL = LEDGER.append(pa.field("url", pa.string()))
"""A ledger from edition 3 on. A file that is opened as `LEDGER` may be one."""

_BYTES = pa.large_binary()
"""The reasons whose detail is the id of the document that was kept."""
_SAME_ID = ("repeated_id", "superseded")
"""The reasons that leave the id to another record. If that was dropped too, its row says what became of the id."""


def corpus_schema(has_metadata: bool, has_conversations: bool) -> pa.Schema:
    """The columns of a corpus shard. A document of plain text has null as its `conversation`."""
    optional = ["metadata"] * has_metadata + ["conversation"] * has_conversations
    return pa.schema([*CORPUS, *((name, pa.string()) for name in optional)])


def token_schema(id_type: str, has_masks: bool = False) -> pa.Schema:
    """The columns of a token shard whose ids have this type."""
    ids, masks = (pa.list_(pa.field("element", pa.type_for_alias(name))) for name in (id_type, "uint8"))
    columns = [("id", pa.string()), ("input_ids", ids), ("n_tokens", pa.int32())]
    return pa.schema(columns + [("assistant_masks", masks)] * has_masks)


def index_of(documents: pa.Table) -> pa.Table:
    """The rows of `INDEX` for some of a corpus's."""
    return pa.table([documents["id"], documents["title"], pc.binary_length(documents["text"])], schema=INDEX)


def put_table(store: Store, schema: pa.Schema, groups: Iterable[pa.Table]) -> str:
    """Store the tables that have rows as the row groups of one Parquet file."""
    sink = pa.BufferOutputStream()
    options = {"use_dictionary": False, "write_statistics": False, "compression": "zstd", "compression_level": 1}
    with pq.ParquetWriter(sink, schema, **options) as writer:
        for group in filter(len, groups):
            # The way that a column is chunked in memory would otherwise show in the file's bytes.
            writer.write_table(group.combine_chunks())
    data = sink.getvalue().to_pybytes()
    try:
        if not _is_intermediate(schema):
            read_layout(data, schema)
    except IntegrityError as error:
        raise UnsupportedError(
            f"pyarrow {pa.__version__} wrote a shard that `verify` would refuse: {error}. "
            "If it is too large, lower shards.size; otherwise install a pyarrow from 21 to 27"
        ) from None
    return store.put(data)


def _is_intermediate(schema: pa.Schema) -> bool:
    """Whether such files only pass between steps. They give reasons for drops, as no artifact's do but the ledger's."""
    return "reason" in schema.names and not schema.equals(LEDGER) and not schema.equals(LEDGER_WITH_URL)


def _likely_schema(data: bytes, schema: pa.Schema) -> pa.Schema:
    """The schema with the optional columns that the footer spells. The file is then held to this guess."""

    def has(name: bytes) -> bool:
        return b"\x18%c%b" % (len(name), name) in data[-8 - int.from_bytes(data[-8:-4], "little") :]

    if schema is CORPUS:
        return corpus_schema(has(b"metadata"), has(b"conversation"))
    return LEDGER_WITH_URL if schema is LEDGER and has(b"url") else schema


class TableFile:
    """A Parquet object that has passed its digest check and has the expected columns.

    An artifact's file must also have the format's layout. Its footer and page headers are checked at once. What is
    inside the pages takes a second unpacking, so only `checked_groups` and `rows` check that.
    """

    def __init__(self, store: Store, digest: str, schema: pa.Schema) -> None:
        self._digest = digest
        self._data = store.get(digest)
        self.schema = schema = _likely_schema(self._data, schema)
        self._layout: list[list[Chunk]] | None = None
        if not _is_intermediate(schema):
            with self._layout_errors():
                self._layout = read_layout(self._data, schema)
        with self._errors():
            file = pq.ParquetFile(pa.BufferReader(self._data))
            if not file.schema_arrow.equals(schema):
                raise IntegrityError(f"object {digest} doesn't have the columns {', '.join(schema.names)}")
            self._footer = file.metadata
            self.group_rows: list[int] = [self._footer.row_group(n).num_rows for n in range(file.num_row_groups)]

    def unpacked_bytes(self, column: str) -> int:
        """About how much memory a column of an artifact's file takes, known before any of it is unpacked."""
        return sum(
            chunk.unpacked_bytes for group in self._layout or () for chunk in group if chunk.column.name == column
        )

    def group(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        """One row group. Threads may call this at the same time."""
        with self._errors():
            return _validated(self._open().read_row_group(number, columns, use_threads=False))

    def groups(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (self.group(number, columns) for number in range(len(self.group_rows)))

    def checked_groups(self) -> Iterator[pa.Table]:
        """Every row group, each with the rows that any other Parquet reader finds in it."""
        return map(self._checked_group, range(len(self.group_rows)))

    def where(self, wanted: npt.NDArray[np.bool_], columns: Sequence[str]) -> Iterator[pa.Table]:
        """The rows that a mask over the whole file picks, group by group. A group without any is not decoded."""
        for number, mask in enumerate(np.split(wanted, np.cumsum(self.group_rows, dtype=np.int64)[:-1])):
            if mask.any():
                group = self.group(number, columns)
                yield group if mask.all() else group.filter(mask)

    def rows(self, start: int, stop: int) -> pa.Table:
        """A run of rows, for which only the row groups that hold it are checked and decoded."""
        tables, first = [], 0
        for number, size in enumerate(self.group_rows):
            if first < stop and start < first + size:
                tables.append(self._checked_group(number).slice(max(start - first, 0), stop - max(start, first)))
            first += size
        if sum(table.num_rows for table in tables) != stop - start:
            raise IntegrityError(f"object {self._digest} has no rows {start} to {stop}")
        return pa.concat_tables(tables) if tables else self._open().schema_arrow.empty_table()

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        with self._errors():
            return _validated(self._open().read(columns, use_threads=False))

    def _checked_group(self, number: int) -> pa.Table:
        for chunk in self._layout[number] if self._layout else ():
            with self._layout_errors(f"in column {chunk.column.name} of row group {number}, "):
                check_pages(chunk)
        return self.group(number)

    def _open(self) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._data), metadata=self._footer)

    @contextmanager
    def _layout_errors(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except IntegrityError as error:
            raise IntegrityError(f"object {self._digest} is not Parquet as veritok writes it: {where}{error}") from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            if is_out_of_memory(error):  # which says nothing about the file
                raise MemoryError(str(error)) from error
            raise IntegrityError(f"object {self._digest} is not a readable Parquet file: {error}") from None


def _validated(table: pa.Table) -> pa.Table:
    table.validate(full=True)  # reading Parquet doesn't check that strings are UTF-8
    return table


def as_bytes(column: pa.ChunkedArray) -> list[Any]:
    """A column's values as UTF-8, numbers in decimal. A null is None."""
    values: list[Any] = column.cast(pa.string()).cast(pa.binary()).to_numpy(zero_copy_only=False).tolist()
    return values


def flat_ids(table: pa.Table, name: str = "input_ids") -> tuple[npt.NDArray[np.unsignedinteger], npt.NDArray[np.int32]]:
    """The ids, or the masks, of all rows as one array, and the offsets at which rows start and end in it."""
    column = table[name].combine_chunks()
    ids = column.flatten()
    if column.null_count or ids.null_count:
        raise IntegrityError("a token shard holds nulls")
    offsets = column.offsets.to_numpy()
    return ids.to_numpy(), offsets - offsets[0]


def tokens_by_source(store: Store, dataset: DatasetManifest, corpus: CorpusManifest) -> dict[str, int]:
    """A source's rows are consecutive in each split, so only the shards in which two sources meet are read."""
    names = [source.name for _ in SPLITS for source in corpus.sources]
    stops = np.cumsum([getattr(source.counts, split) for split in SPLITS for source in corpus.sources])
    tokens = dict.fromkeys(names, 0)
    for start, shard in with_starts(token_shards(store, dataset)):
        if not 0 < shard.rows <= stops[-1] - start:
            raise IntegrityError(f"shard {shard.data} is listed with rows that no source has")
        first, last = stops.searchsorted([start, start + shard.rows - 1], side="right")
        if first == last:
            tokens[names[first]] += shard.tokens
            continue
        schema = token_schema(dataset.id_type, dataset.has_masks)
        lengths = TableFile(store, shard.data, schema).read(["n_tokens"])["n_tokens"]
        for name, own in zip(names[first:], np.split(lengths.to_numpy(), stops[first:last] - start), strict=False):
            tokens[name] += int(own.sum(dtype=np.int64))
    return tokens


class LedgerFate(NamedTuple):
    """Why a record was dropped."""

    reason: str
    kept: str | None
    """For a duplicate, the id of the document that holds its text."""


def fates_of(store: Store, corpus: CorpusManifest, name: str) -> dict[str, LedgerFate]:
    """What the ledger says of each id that this one names. Ask only about an id that no document has."""
    files = (TableFile(store, shard.data, LEDGER) for shard in ledger_shards(store, corpus))
    groups = (group for file in files for group in file.groups(["id", "reason", "detail"]))
    rows = [row for group in groups for row in group.filter(is_named(group["id"], name)).to_pylist()]
    rows.sort(key=lambda row: weight_of(row["reason"]))
    return {row["id"]: LedgerFate(row["reason"], row["detail"] if row["reason"] in COPIES else None) for row in rows}


def weight_of(reason: str) -> int:
    """Of several rows with one id, the weightiest says what became of its text."""
    return (reason in COPIES) - (reason in _SAME_ID)


def is_named(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Which ids are this one: as it is or hidden, and with or without a tag."""
    spellings = pa.array([each.encode(errors="surrogatepass") for each in {name, *hidden_forms(name)}], pa.binary())
    untagged = pc.replace_substring_regex(column, TAG_AT_THE_END, "")
    return pc.or_(*(pc.is_in(each.cast(pa.binary()), spellings) for each in (column, untagged)))


def with_column(rows: pa.Table, name: str) -> pa.Table:
    """Rows with an optional column, which is null if their shard lacks it."""
    return rows if name in rows.column_names else rows.append_column(name, pa.nulls(len(rows), pa.string()))


def text_leaves(table: pa.Table, split: str) -> list[bytes]:
    """What `leaves.text_leaf` gives for each row."""
    framed = [piece for name in TEXT_COLUMNS for piece in _framed(_as_binary(table[name]))]
    if "conversation" in table.column_names:
        metadata, conversations = (_as_binary(with_column(table, name)[name]) for name in ("metadata", "conversation"))
        lengths, _ = _framed(metadata)
        is_left_off = pc.and_(metadata.is_null(), conversations.is_null())
        framed += [pc.if_else(is_left_off, None, lengths), metadata, *_framed(conversations, null=b"")]
    elif "metadata" in table.column_names:
        framed += _framed(_as_binary(table["metadata"]), null=b"")
    return _leaves([TEXT_TAG, split.encode()], framed)


def ledger_leaves(table: pa.Table) -> list[bytes]:
    """What `leaves.ledger_leaf` gives for each row."""
    framed = [piece for name in LEDGER_COLUMNS for piece in _framed(_as_binary(table[name]))]
    if "url" in table.column_names:
        framed += _framed(_as_binary(table["url"]), null=b"")
    return _leaves([LEDGER_TAG], framed)


def token_leaves(table: pa.Table, text_leaf_hashes: Sequence[bytes]) -> list[bytes]:
    """What `leaves.token_leaf` gives for each row, given the leaves of their documents."""
    framed = [*_framed(pa.array(text_leaf_hashes, _BYTES))]
    for name, width in ("input_ids", 4), ("assistant_masks", 1):
        if name in table.column_names:
            values, offsets = flat_ids(table, name)
            buffers = [None, pa.py_buffer(offsets.astype(np.int64) * width), pa.py_buffer(values.astype(f"<u{width}"))]
            framed += _framed(pa.Array.from_buffers(_BYTES, len(table), buffers))
    return _leaves([TOKENS_TAG], framed)


def _as_binary(column: pa.ChunkedArray) -> pa.Array:
    return column.cast(pa.large_string()).cast(_BYTES).combine_chunks()


def _framed(values: pa.Array, null: bytes = NULL) -> tuple[pa.Array, pa.Array]:
    """What `leaves.frame` makes of each value: its length, and itself. `null` stands for both if there is no value."""
    lengths = pa.py_buffer(pc.binary_length(values).fill_null(0).to_numpy().astype("<u8"))
    prefixes = pa.Array.from_buffers(pa.binary(8), len(values), [None, lengths]).cast(_BYTES)
    return pc.if_else(values.is_valid(), prefixes, pa.scalar(null, _BYTES)) if values.null_count else prefixes, values


def _leaves(first: Sequence[bytes], framed: Sequence[pa.Array]) -> list[bytes]:
    """The hashes that `leaves` defines row by row. Arrow joins the bytes, several times faster than Python."""
    start, nothing = (pa.scalar(data, _BYTES) for data in (b"\x00" + frame(first), b""))
    rows = pc.binary_join_element_wise(start, *framed, nothing, null_handling="skip")
    return [sha256(row).digest() for row in rows.to_numpy(zero_copy_only=False)]
