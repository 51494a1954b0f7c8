"""CSV, JSON and Arrow: records with fields, as people save them."""

import gzip
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import builds, support
from tests.support import jsonl, parquet
from tests.veritok.formats.samples import RECORDS, arrow, delimited, indented
from veritok._formats.base import FileSlice, FileType, ReadOptions
from veritok._formats.segments import UnitBlock
from veritok._formats.sniffing import WHOLE_FILE
from veritok.errors import InputError

CSV = delimited()

SAME_RECORDS = {
    "commas.csv": CSV,
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "all-quoted.CSV": delimited(quoting=1),
    "marked.csv": "\ufeff" + CSV,
    "utf-16.tsv": delimited(delimiter="\t").encode("utf-16"),
    "returns.csv": CSV.replace("\r\n", "\n").replace("\n", "\r"),
    "hint.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "titled.csv": "Export of May,,\r\n,,\r\n" + CSV + ",,\r\n\r\n",
    "capitals.csv": CSV.replace("id,title,text", "ID,Title, Text ", 1),
    "joined.csv": delimited(RECORDS[:5]) + "\ufeff" + delimited(RECORDS[5:]),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "array.json": json.dumps(RECORDS),
    "indented.json": indented(RECORDS),
    "objects.jsonl": "\n".join(map(indented, RECORDS)),
    "joined-arrays": "\ufeff" + indented(RECORDS[:5]) + "\ufeff" + indented(RECORDS[5:]),
    "utf-16.json": indented(RECORDS).replace("\n", "\r\n").encode("utf-16"),
    "stream.arrow": arrow(),
    "stream.gz": gzip.compress(arrow()),
    "file.feather": arrow(new=pa.ipc.new_file, compression="zstd"),
}


@pytest.mark.parametrize("name", SAME_RECORDS)
def test_a_table_gives_the_rows_of_its_json_lines(corpora, name):
    assert [(row["id"], row["title"], row["text"]) for row in corpora.build({name: SAME_RECORDS[name]}).rows] == [
        (f"data:{record['id']}", record["title"], record["text"]) for record in RECORDS
    ]


def test_values_stay_text(corpora):
    corpus = corpora.build({"a.csv": "id,text,score\n007,NA,1.50\n1e3,null,\n"}, keep="score")
    assert [(row["id"], row["text"], row["metadata"]) for row in corpus.rows] == [
        ("data:007", "NA", '{"score":"1.50"}'),
        ("data:1e3", "null", "{}"),
    ]


def test_a_lone_column_is_not_split(corpora):
    corpus = corpora.build({"a.csv": 'Text\nOne, two; three\n"Four\nfive"\n'})
    assert corpus.column("text") == ["One, two; three", "Four\nfive"]


@pytest.mark.parametrize(("name", "pack"), [("a.csv", delimited), ("a.json", indented)])
def test_a_value_may_be_megabytes_long(corpora, name, pack):
    texts = ['A "long" line,\n' * 200_000 + "End.", "Short."]
    assert corpora.build({name: pack([{"text": text} for text in texts])}, unit_size="1MiB").column("text") == texts


def test_quotes_can_be_plain_text(corpora):
    files = {"a.tsv": 'id\ttext\n1\t"Yes," she said.\n2\tNo.\n'}
    assert 'format = "unquoted_tsv"' in corpora.refusal(files)
    assert corpora.build(files, format="unquoted_tsv").column("text") == ['"Yes," she said.', "No."]


def as_spark_writes(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' if set(text) & set(',"\n') else text


@pytest.mark.parametrize("text", ['She said "go"', 'A 5"', 'A 5", wide', 'A 5"\n2,disk', '5"\n\nand\n6"\nmore', '"'])
@pytest.mark.parametrize("columns", ["text", "id,text"])
def test_sparks_escapes_are_named_and_can_be_read(corpora, text, columns):
    texts = ["C:\\new\\", text, "C:\\a, D:\\", "Last."]
    rows = [f"{number}," * ("id" in columns) + as_spark_writes(each) for number, each in enumerate(texts)]
    files = {"a.csv": "\n".join([columns, *rows])}
    message = corpora.refusal(files, on_error="drop")
    assert 'in the row after line 2, as Spark does: set format = "escaped_csv"' in message
    assert corpora.build(files, format="escaped_csv").column("text") == texts


@pytest.mark.parametrize("data", ['id;text\n0;"5\\"\n"\n1;"\n;6\\""\n', 'text;x\n"5\\"\n";""\n"\na,";"b\n\n"\n'])
def test_an_escape_is_named_though_the_next_quote_is_in_its_place(corpora, data):
    assert "escaped_csv" in corpora.refusal({"a.csv": data}, on_error="drop")


@pytest.mark.slow
def test_a_very_wide_first_line_is_looked_at_quickly(tmp_path):
    path = support.write(tmp_path / "a.csv", ",".join(f"c{n}" for n in range(100_000)) + "\n" + "1," * 100_000)
    outcome = support.run_capped("init", path, seconds=20)
    assert (outcome.code, "no field that holds text" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_row_of_endless_values_gets_a_refusal(tmp_path):
    data = gzip.compress(b"id,text\n") + gzip.compress(b'"%b\n",' % (b"a" * 1000) * 1000) * 900
    outcome = support.run_capped(
        "build", support.write(tmp_path / "a.csv.gz", data), "--store", tmp_path, "--workers", "1"
    )
    assert (outcome.code, "has a row over the limit of 128 MiB" in outcome.err) == (2, True)


def test_an_escaped_value_may_be_longer_than_a_block(corpora):
    texts = ['A "long" line, \\\n' * 20_000, "C:\\\\a"]
    files = {"a.csv": "\n".join(["text", *map(as_spark_writes, texts)])}
    assert corpora.build(files, format="escaped_csv").column("text") == texts


@pytest.mark.parametrize("quoting", [0, 1])
def test_a_backslash_before_a_quote_is_text_in_ordinary_csv(corpora, quoting):
    texts = ["C:\\a, D:\\", "C:\\", 'print("\\"")', 'echo \\"\nnext', "\\\\,"]
    data = delimited([{"text": text, "id": number} for number, text in enumerate(texts)], quoting=quoting)
    assert corpora.build({"a.csv": data + 'A 5" disk,9\n'}).column("text") == [*texts, 'A 5" disk']


@pytest.mark.parametrize("pack", [jsonl, parquet, arrow, indented, delimited])
def test_several_fields_are_joined_by_a_blank_line(corpora, pack):
    files = {"a.csv" if pack is delimited else "a": pack([{"q": "Why?", "a": "So."}, {"q": "", "a": "Alone."}])}
    assert corpora.build(files, text_field=["q", "a"]).column("text") == ["Why?\n\nSo.", "Alone."]
    assert "'b'" in corpora.refusal(files, text_field=["q", "b"])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"id,text\n1,Good.\n2,One, two\n3,Last.\n", "line 3: the row has more than the header's 2 columns"),
        ("a.csv", b'id,text\n1,"Go\nod."\n2\n3,Last.\n', "line 4: the row has 1 of the header's 2 columns"),
        ("a.csv", b"id,text\n1,Good.\n2,caf\xe9\n3,Last.\n", "line 3: not valid UTF-8"),
        ("a.json", b'[{"text": "Good."},\n{"text": oops},\n{"text": "Last."}]', "line 2: not valid JSON"),
        ("a.json", b'[{"text": "Good."},\n\n"Bare",\n{"text": "Last."}]', "line 3: not a JSON object"),
    ],
)
def test_a_broken_record_is_named_or_dropped(corpora, name, data, cause):
    assert corpora.refusal({name: data}).startswith(f"{name}, {cause}")
    corpus = corpora.build({name: data}, on_error="drop")
    assert (corpus.drops, corpus.rows[-1]["text"]) == ([("data:#2", "malformed", cause[8:])], "Last.")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "id;body\n1;One.\n"}, "has no column 'text': set text_field to one of ['id', 'body']"),
        ({"a.csv": "text,text\nOne.,Two.\n"}, "has 2 columns called 'text'"),
        ({"a.csv": 'id,text\n1,One.\n2,"Two\n3,Three.\n'}, "a quote that isn't closed"),
        ({"a.json": json.dumps(RECORDS)[:-1]}, "its array is never closed"),
        ({"a.json": indented(RECORDS)[:-30]}, "is cut short"),
        ({"a.json": indented({"data": RECORDS})}, "this record has 'data'"),
        ({"a.json": indented(RECORDS), "b.json": jsonl(RECORDS)}, 'format = "json" reads both'),
        ({"a.arrow": arrow()[:-200]}, "cut or corrupt Arrow file"),
        ({"a.arrow": arrow() * 2}, "goes on after the end"),
        ({"a.arrow": arrow([{"body": "One."}])}, "has no column 'text'"),
        ({"a.arrow": b"Not a table."}, "wrong suffix"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(corpora, files, message):
    assert message in corpora.refusal(files)


@pytest.mark.parametrize("format_", ["csv", "json"])
@given(texts=st.lists(st.text(',;"\\\n\t{}[]é a').map("x{}x".format), min_size=1, max_size=5), size=st.integers(1, 40))
def test_records_are_found_however_blocks_fall(format_, texts, size):
    records = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    data = (delimited(records) if format_ == "csv" else indented(records)).encode()
    part = FileSlice(
        io.BytesIO(), [UnitBlock(data[at : at + size], True) for at in range(0, len(data), size)], WHOLE_FILE
    )
    file_type = FileType(format=format_, compression="none")
    reader = file_type.reader(ReadOptions(source="s"), file_type)
    assert [row.text for row in reader.rows(reader.records(part))] == texts


@pytest.mark.slow
def test_what_datasets_saves_is_read(corpora, tmp_path):
    datasets = pytest.importorskip("datasets")
    train = datasets.Dataset.from_list(RECORDS)
    datasets.DatasetDict(train=train, test=train.select([0])).save_to_disk(
        tmp_path / "saved", num_shards={"train": 3, "test": 1}
    )
    datasets.load_from_disk(tmp_path / "saved/train").map(lambda row: {"text": "Cached."})
    with pytest.raises(InputError, match="holds the splits test, train"):
        builds.build(builds.recipe(tmp_path / "saved"), corpora.store)
    built = builds.build(builds.recipe(tmp_path / "saved/train"), corpora.store, until="corpus")
    assert built.column("text") == [r["text"] for r in RECORDS]
