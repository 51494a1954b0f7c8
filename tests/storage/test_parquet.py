"""The layout of a published Parquet file: what pyarrow writes passes, and what passes reads alike in every library."""

import base64
import os
import shlex
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import parquet_forgery as f
from tests.parquet_forgery import I64, Parts, read_by_each, written
from tests.storage.parquet_kit import ID, INPUT_IDS, N_TOKENS, TOKENS, check, edited, footer, sizes
from veritok.errors import IntegrityError
from veritok.storage.parquet import layout as parquet
from veritok.storage.parquet.tables import CORPUS, TableFile, put_table, token_schema
from veritok.storage.store import Store


def hard_tables():
    """Row groups, by what makes them hard."""
    chance = np.random.default_rng(0)

    def tokens(lengths, id_type):
        schema, offsets = token_schema(id_type), np.cumsum([0, *lengths])
        ids = pa.array(chance.integers(0, np.iinfo(id_type).max, offsets[-1], id_type, endpoint=True))
        rows = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), ids, schema.field("input_ids").type)
        return pa.table([[f"n:{n}" for n in range(len(lengths))], rows, lengths], schema=schema)

    def corpus(texts, **columns):
        rows = [{"id": f"n:{n}", "source": "n", "title": "", "url": "", "text": text} for n, text in enumerate(texts)]
        table = pa.Table.from_pylist(rows, CORPUS)
        for name, values in columns.items():
            table = table.append_column(name, pa.array(values, pa.string()))
        return table

    sparse = [None if draw < 0.5 else "{}" for draw in chance.random(25_000) ** 3]
    return {
        "large values": [corpus(["河" * 2**20, "", chance.bytes(2**20).hex()])],
        "empty strings and all-null columns": [corpus([""] * 9)],
        "several pages, and another column with some nulls": [corpus(["x" * 100] * len(sparse), metadata=sparse)],
        "many row groups": [corpus([str(n)]) for n in range(300)],
        "rows longer than a page": [tokens([300_000, 5, 0, 280_000], "uint32")],
        "many short and empty rows": [tokens(chance.integers(0, 24, 30_000), "uint16"), tokens([0], "uint16")],
    }


def write_hard_tables(folder):
    for groups in hard_tables().values():
        print(put_table(Store.open(folder), groups[0].schema, groups))


HARD = hard_tables()


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("name", HARD)
def test_what_pyarrow_writes_passes_with_either_version_of_page(name, version):
    table = pa.concat_tables(HARD[name])
    data = written(table, data_page_version=version, row_group_size=len(HARD[name][0]))
    assert len(parquet.read_layout(data, table.schema)) == len(HARD[name])
    check(data, table.schema)


@pytest.mark.slow
def test_what_another_pyarrow_writes_passes_and_reads_alike(tmp_path):
    python = os.environ.get("VERITOK_TEST_OTHER_PYTHON")
    if not python:
        pytest.skip("VERITOK_TEST_OTHER_PYTHON is not a command that runs a Python with veritok and another pyarrow")
    program = f"import runpy; runpy.run_path({__file__!r})['write_hard_tables']({str(tmp_path)!r})"
    digests = subprocess.run([*shlex.split(python), "-c", program], stdout=subprocess.PIPE, text=True, check=True)
    store, path = Store.open(tmp_path), tmp_path / "shard.parquet"
    for digest, groups in zip(digests.stdout.split(), HARD.values(), strict=True):
        assert list(TableFile(store, digest, groups[0].schema).checked_groups()) == groups
        path.write_bytes(store.get(digest))
        assert list(read_by_each(path).values()) == [pa.concat_tables(groups).to_pylist()] * 3


def test_the_tests_own_codec_gives_back_what_it_took_apart():
    assert bytes(Parts(written(TOKENS)).lay_out()) == written(TOKENS)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"use_dictionary": True}, "has the field dictionary_page_offset"),
        ({"write_statistics": True}, "has the field statistics"),
        ({"write_page_index": True}, "has the field offset_index_offset"),
        ({"write_page_checksum": True}, "has the field crc"),
        ({"sorting_columns": [pq.SortingColumn(0)]}, "has the field sorting_columns"),
        ({"compression": "gzip"}, "gives its codec as 2"),
        ({"column_encoding": {"n_tokens": "DELTA_BINARY_PACKED"}}, "gives its encodings"),
        ({"store_schema": False}, "lacks the field key_value_metadata"),
        ({"version": "1.0"}, "gives its version as 1"),
    ],
)
def test_what_pyarrow_writes_with_other_options_is_refused(options, complaint):
    with pytest.raises(IntegrityError, match=complaint):
        check(written(TOKENS, **options))


def chunk(parts):
    return parts.group()[f.CHUNKS][ID]


def meta(parts):
    return parts.meta(ID)


def element(number):
    return lambda parts: parts.footer[f.SCHEMA][number]


def arrow_schema(schema):
    return {1: b"ARROW:schema", 2: base64.b64encode(schema.serialize())}


@pytest.mark.parametrize(
    ("where", "fields", "complaint"),
    [
        (footer, {f.FILE_ROWS: I64(0)}, "gives its num_rows as 0, not 2"),
        (footer, {f.FILE_ROWS: 2}, "the num_rows of a FileMetaData has the wrong type"),
        (footer, {f.FILE_ROWS: I64(-2)}, "negative"),
        (footer, {f.GROUPS: []}, "belong to no column"),
        (footer, {f.CREATED_BY: b"parquet-mr version 1.2.0"}, "was written by"),
        (footer, {f.CREATED_BY: b"parquet-cpp-arrow version 1.0.0"}, "was written by"),
        (footer, {f.CREATED_BY: b"parquet-cpp-arrow version 27.0.0 (impala)"}, "was written by"),
        (footer, {f.KEY_VALUES: [arrow_schema(TOKENS.schema), {1: b"pandas", 2: b"{}"}]}, "key_value_metadata"),
        (footer, {f.KEY_VALUES: [arrow_schema(TOKENS.schema)] * 2}, "key_value_metadata"),
        (footer, {f.KEY_VALUES: [arrow_schema(TOKENS.schema.with_metadata({"huggingface": "{}"}))]}, "key_value"),
        (footer, {7: [{1: {}}]}, "column_orders"),
        (footer, {8: {1: {}}}, "has the field encryption_algorithm"),
        (footer, {20: 0}, "has the field 20"),
        (footer, {40: 0}, "repeated, out of order or unknown"),
        (element(1), {9: 1}, "has the field field_id"),
        (element(1), {3: 0}, "doesn't have the columns"),
        (element(1), {6: 19}, "doesn't have the columns"),
        (element(1), {10: None}, "doesn't have the columns"),
        (element(3), {4: b"array"}, "doesn't have the columns"),
        (element(4), {10: {10: {1: f.I8(8), 2: False}}}, "doesn't have the columns"),
        (Parts.group, {f.GROUP_ROWS: I64(1)}, "has 2 values for 1 rows"),
        (Parts.group, {f.GROUP_ROWS: I64(0)}, "has 0 rows"),
        (Parts.group, {f.GROUP_ROWS: I64(2**20 + 1)}, "may have from 1 to 1,048,576"),
        (Parts.group, {f.GROUP_OFFSET: I64(5)}, "file_offset"),
        (Parts.group, {f.GROUP_BYTES: I64(1)}, "total_byte_size"),
        (Parts.group, {f.GROUP_PACKED: I64(1)}, "total_compressed_size"),
        (Parts.group, {f.CHUNKS: []}, "one chunk for each column"),
        (chunk, {1: b"other.parquet"}, "has the field file_path"),
        (chunk, {2: I64(4)}, "file_offset"),
        (chunk, {6: I64(4)}, "has the field column_index_offset"),
        (chunk, {8: {1: {}}}, "has the field 8"),
        (meta, {1: 7}, "gives its type"),
        (meta, {2: [I64(3), I64(0)]}, "elements have the wrong type"),
        (meta, {3: [b"n_tokens"]}, "path_in_schema"),
        (meta, {f.VALUES: I64(1)}, "num_values"),
        (meta, {f.UNPACKED: I64(1)}, "total_uncompressed_size"),
        (meta, {f.PACKED: I64(1)}, "total_compressed_size"),
        (meta, {f.DATA_OFFSET: I64(5)}, "data_page_offset"),
        (meta, {f.DICTIONARY_OFFSET: I64(0)}, "has the field dictionary_page_offset"),
        (meta, {f.ENCODING_STATS: [{1: 0, 2: 8, 3: 1}]}, "encoding_stats"),
        (meta, {14: I64(4)}, "has the field bloom_filter_offset"),
        (sizes(ID), {1: I64(0)}, "unencoded_byte_array_data_bytes"),
        (sizes(ID), {2: [I64(2)]}, "repetition_level_histogram"),
        (sizes(ID), {3: [I64(2), I64(0)]}, "definition_level_histogram"),
        (sizes(N_TOKENS), {1: I64(0)}, "unencoded_byte_array_data_bytes"),
    ],
)
def test_a_footer_that_says_anything_else_is_refused(where, fields, complaint):
    with pytest.raises(IntegrityError, match=complaint):
        check(edited(where, fields))


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda data: data + b"\0", "bytes after its end"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-1] + b"\x06\x06\x00\x00", "repeated"),  # num_rows again
        (lambda data: b"\x15\x84\x00" + data[2:], "shortest form"),
        (lambda data: b"\x15" + b"\xff" * 99, "too long"),
        (lambda data: b"\x15" + f.varint(2**32 + 4) + data[2:], "too large for its type"),
        (lambda data: data[:3] + b"\xfc\x06" + data[4:], "shortest form"),
        (lambda data: data[:3] + b"\xfc" + f.varint(2**60), "cut short"),
        (lambda data: data + bytes(parquet.MAX_FOOTER_BYTES), "over the limit of 4 MiB"),
    ],
)
def test_thrift_has_one_spelling(edit, complaint):
    parts = Parts(written(TOKENS))
    with pytest.raises(IntegrityError, match=complaint):
        check(parts.with_footer(edit(f.encode(parts.footer))))


def test_no_byte_lies_outside_the_chunks_or_in_two_of_them():
    padded = Parts(written(TOKENS))
    padded.body += b"\0"
    doubled = Parts(written(TOKENS))
    doubled.footer |= {f.GROUPS: [doubled.group()] * 2, f.FILE_ROWS: I64(4)}
    short = Parts(written(TOKENS))
    short.body = short.body[:-1]
    complaints = {"belong to no column": padded, "data_page_offset": doubled, "reaches into the footer": short}
    for data in b"", b"PAR1", b"PAR1\0\0\0PAR1", written(TOKENS)[:-1] + b"E", written(TOKENS) + b"\0":
        with pytest.raises(IntegrityError, match="doesn't start and end"):
            check(data)
    for complaint, parts in complaints.items():
        with pytest.raises(IntegrityError, match=complaint):
            check(parts)


@pytest.mark.parametrize(("writer", "passes"), [(22, False), (23, True), (25, True), (26, False)])
def test_only_the_writers_that_miscount_repetitions_may_and_no_reader_minds(writer, passes, tmp_path):
    parts = edited(sizes(INPUT_IDS), {2: [I64(0), I64(3)]})
    parts.footer[f.CREATED_BY] = f"parquet-cpp-arrow version {writer}.0.1".encode()
    if passes:
        check(parts)
        (tmp_path / "file").write_bytes(bytes(parts))
        assert list(read_by_each(tmp_path / "file").values()) == [TOKENS.to_pylist()] * 3
        sizes(INPUT_IDS)(parts)[2][1] = I64(4)
    with pytest.raises(IntegrityError, match="repetition_level_histogram"):
        check(parts)


def test_a_column_that_the_format_has_no_layout_for_is_the_callers_fault():
    table = pa.table({"score": [0.5]})
    with pytest.raises(TypeError, match=r"no layout for .*score"):
        check(written(table), table.schema)
