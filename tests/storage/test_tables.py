from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parquet_forgery import written
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage import leaves
from veritok.storage.parquet import tables
from veritok.storage.parquet.tables import CORPUS, INDEX, LEDGER, TableFile, put_table, token_schema
from veritok.storage.store import Store
from veritok.tasks.curate.verdicts import VERDICTS
from veritok.tasks.extract.steps import RECORDS

ROW = {"id": "w:1", "source": "w", "title": "T", "url": "", "text": "é", "revision": 7, "timestamp": None}
VALUES = st.lists(st.none() | st.sampled_from([b"", b"\0", b"\xff" * 8, b"\1" + b"\0" * 8]), max_size=3)


def index(*ids):
    return pa.table([list(ids), list(ids), [0] * len(ids)], schema=INDEX)


@given(VALUES, VALUES)
def test_no_two_lists_of_values_are_framed_alike(one, other):
    assert (leaves.frame(one) == leaves.frame(other)) == (one == other)


def test_a_text_leaf_covers_the_split_and_every_column():
    changes = [{}, {"revision": 8}, {"revision": None}, {"timestamp": ""}]
    changes += [{name: "x"} for name in CORPUS.names if name != "revision"]
    table = pa.Table.from_pylist([ROW | change for change in changes], CORPUS)
    assert len({*tables.text_leaves(table, "train"), *tables.text_leaves(table, "validation")}) == 2 * len(changes)


@given(st.lists(st.lists(st.none() | st.text(max_size=3), min_size=6, max_size=6), max_size=5), st.booleans())
def test_a_tables_leaves_are_those_of_its_rows(rows, has_metadata):
    names = "id", "source", "title", "text", "timestamp", "metadata"
    records = [ROW | dict(zip(names, row, strict=True)) for row in rows]
    whole = pa.Table.from_pylist([ROW, *records], tables.corpus_schema(has_metadata, False))
    expected = []
    for record in records:
        spelt = {name: None if value is None else str(value).encode() for name, value in record.items()}
        metadata = spelt["metadata"] if has_metadata else None
        expected.append(leaves.text_leaf("train", [spelt[name] for name in leaves.TEXT_COLUMNS], metadata))
    assert tables.text_leaves(pa.concat_tables([whole[1:3], whole[3:]]), "train") == expected


def test_a_token_leaf_doesnt_depend_on_the_integer_type_or_on_slicing():
    columns = [["a", "b", "c"], [[1], [258, 3], []], [1, 2, 0]]
    expected = [leaves.token_leaf(b"x" * 32, b"\2\1\0\0\3\0\0\0"), leaves.token_leaf(b"y" * 32, b"")]
    for id_type in "uint16", "uint32":
        table = pa.table(columns, schema=token_schema(id_type))
        assert tables.token_leaves(table.slice(1), [b"x" * 32, b"y" * 32]) == expected


@pytest.mark.parametrize("ids", [None, [1, None]])
def test_null_ids_are_refused(ids):
    with pytest.raises(IntegrityError, match="nulls"):
        tables.flat_ids(pa.table([["a"], [ids], [2]], schema=token_schema("uint16")))


def test_a_files_bytes_dont_depend_on_chunking_in_memory(tmp_path):
    store, ids = Store.open(tmp_path), [str(number) for number in range(3000)]
    chunked = pa.concat_tables([index(*ids[:7]), index(*ids[7:])])
    assert put_table(store, INDEX, [chunked]) == put_table(store, INDEX, [index(*ids)])


def test_any_run_of_rows_can_be_read_across_row_groups(tmp_path):
    store = Store.open(tmp_path)
    file = TableFile(store, put_table(store, INDEX, [index(*"ab"), index("c"), index(*"def")]), INDEX)
    for start in range(7):
        for stop in range(start, 7):
            assert "".join(file.rows(start, stop)["id"].to_pylist()) == "abcdef"[start:stop]
    with pytest.raises(IntegrityError, match="has no rows 5 to 7"):
        file.rows(5, 7)


def test_what_is_not_the_expected_table_is_refused(tmp_path):
    store = Store.open(tmp_path)
    with pytest.raises(IntegrityError, match="doesn't start and end as a Parquet file does"):
        TableFile(store, store.put(b"PAR1 nonsense PAR1"), INDEX)
    with pytest.raises(IntegrityError, match="doesn't have the columns"):
        TableFile(store, put_table(store, INDEX, [index("a")]), CORPUS)
    not_utf8 = index("a").set_column(1, "title", pa.array([b"\xff"]).view(pa.string()))
    with pytest.raises(IntegrityError, match="UTF"):
        TableFile(store, put_table(store, INDEX, [not_utf8]), INDEX).read()


def test_a_table_without_rows_makes_no_row_group(tmp_path):
    store = Store.open(tmp_path)
    assert TableFile(store, put_table(store, INDEX, [index(), index("a"), index()]), INDEX).group_rows == [1]
    assert TableFile(store, put_table(store, INDEX, [index()]), INDEX).rows(0, 0) == INDEX.empty_table()


@pytest.mark.parametrize(
    "schema", [CORPUS, CORPUS.append(pa.field("metadata", pa.string())), INDEX, LEDGER, token_schema("uint32")]
)
def test_an_artifacts_file_must_have_the_layout(schema, tmp_path):
    store, table = Store.open(tmp_path), pa.Table.from_pylist([ROW], schema)
    assert list(TableFile(store, put_table(store, schema, [table]), schema).checked_groups()) == [table]
    with pytest.raises(IntegrityError, match="is not Parquet as veritok writes it"):
        TableFile(store, store.put(written(table, write_statistics=True)), schema)


@pytest.mark.parametrize("schema", [RECORDS, VERDICTS])
def test_the_files_between_steps_are_spared_the_check(schema, tmp_path):
    store, table = Store.open(tmp_path), pa.Table.from_pylist([ROW], schema)
    assert TableFile(store, store.put(written(table, write_statistics=True)), schema).rows(0, 1) == table
    with pytest.raises(IntegrityError, match="not a readable Parquet file"):
        TableFile(store, store.put(b"PAR1 nonsense PAR1"), schema)


def test_a_pyarrow_that_writes_another_layout_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(pq, "ParquetWriter", partial(pq.ParquetWriter, write_page_checksum=True))
    with pytest.raises(UnsupportedError, match=r"has the field crc.*install a pyarrow from 21 to 27"):
        put_table(Store.open(tmp_path), INDEX, [index("a")])
    assert not list(tmp_path.rglob("objects/*/*/*"))
