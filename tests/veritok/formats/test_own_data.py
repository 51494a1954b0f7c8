import decimal
import lzma

import pyarrow as pa
import pytest

from tests import support
from tests.support import COMPRESSORS, jsonl, parquet

RECORDS = [{"id": str(n), "title": f"Café {n}", "text": f"昆布\u2028\n{support.prose(n, 60)}"} for n in range(1, 13)]
CLEAN = jsonl(RECORDS)
GOOD = b'{"text": "Good."}\n'

SAME_RECORDS = {
    **{name: compress(CLEAN) for name, compress in COMPRESSORS.items()},
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "joined files with marks": b"".join(b"\xef\xbb\xbf" + jsonl([record]) for record in RECORDS),
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \t\n\n"),
    "no last newline": CLEAN.rstrip(),
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "UTF-16 with no mark": CLEAN.decode().encode("utf-16-le"),
    "UTF-32": CLEAN.decode().encode("utf-32"),
    "numeric ids": jsonl({**record, "id": int(record["id"])} for record in RECORDS),
    "ids from a spreadsheet": jsonl({**record, "id": float(record["id"])} for record in RECORDS),
    "Parquet": parquet(RECORDS, row_group_size=5),
    "Parquet with decimal ids": parquet([{**record, "id": decimal.Decimal(record["id"])} for record in RECORDS]),
}


@pytest.mark.parametrize("saved_as", SAME_RECORDS)
def test_files_as_people_save_them_give_the_clean_result(corpora, saved_as):
    corpus = corpora.build(SAME_RECORDS[saved_as], unit_size="1KiB")
    assert [(row["id"], row["title"], row["text"]) for row in corpus.rows] == [
        (f"data:{record['id']}", record["title"], record["text"]) for record in RECORDS
    ]


@pytest.mark.parametrize("pack", [jsonl, parquet])
def test_fields_can_be_named_and_nested(corpora, pack):
    data = pack([{"body": "Text.", "meta": {"key": 7, "name": "Name"}, "url": "https://a.example", "id": [1]}])
    (row,) = corpora.build(data, name="own", text_field="body", id_field="meta.key", title_field="meta.name").rows
    assert (row["id"], row["title"], row["url"], row["text"]) == ("own:7", "Name", "https://a.example", "Text.")


@pytest.mark.parametrize("pack", [jsonl, parquet])
def test_missing_ids_are_positions_in_the_whole_source(corpora, pack):
    texts = [{"text": record["text"]} for record in RECORDS]
    corpus = corpora.build({"a": pack(texts[:7]), "b": pack(texts[7:])}, unit_size="1KiB")
    assert corpus.column("id") == [f"data:#{n}" for n in range(1, 13)]


def test_files_that_each_count_from_one_get_a_warning_in_an_old_edition(corpora, caplog):
    files = {"a": jsonl([{"id": 1, "text": "One."}]), "b": jsonl([{"id": 1, "text": "Another."}])}
    assert corpora.build(files).drops == [("data:1", "repeated_id", "")]
    assert "edition 3 keeps those" in caplog.text
    assert corpora.build(files, id_field="").column("id") == ["data:#1", "data:#2"]


@pytest.mark.parametrize("pack", [jsonl, parquet])
@pytest.mark.parametrize("setting", ["text_field", "id_field", "title_field"])
def test_a_misspelt_field_is_refused(corpora, pack, setting):
    message = corpora.refusal(pack(RECORDS), **{setting: "typo"})
    assert "typo" in message
    assert setting in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "caf\xe9"}', "not valid UTF-8"),
        (b'{"text": "\\ud800"}', "the text holds a lone surrogate"),
        (b'{"text": "cut', "not valid JSON"),
        (b'{"text": "a"}{"text": "b"}', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"body": "a"}', 'no "text" field'),
        (b'{"text": 5}', "the text is not a string"),
        (b'{"text": "a", "id": true}', "the id is not a string or a number"),
        (b'{"text": "a", "id": 1.2345678901234568e18}', "the id is a floating-point number that has lost digits"),
        (b'{"text": "a", "id": "%s"}' % (b"x" * 2049), "the id is over the limit"),
        (b'{"text": "a", "x": %s}' % (b"[" * 200 + b"]" * 200), "nested deeper"),
        (b'{"text": "a", "x": %s}' % (b"[" * 20_000 + b"]" * 20_000), "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_record_stops_the_build_at_its_line_or_goes_in_the_ledger(corpora, line, cause):
    files = {"first.jsonl": GOOD, "own.jsonl": CLEAN + b"\n" + line + b"\n" + b'{"text": "Last."}'}
    assert corpora.refusal(files, unit_size="2KiB").startswith(f"own.jsonl, line 14: {cause}")
    corpus = corpora.build(files, unit_size="2KiB", on_error="drop")
    ((id_, reason, detail),) = corpus.drops
    assert (id_, reason, corpus.rows[-1]["id"]) == ("data:#14", "malformed", "data:#15")
    assert detail.startswith(cause)


def test_a_broken_parquet_row_is_named(corpora):
    texts = pa.array([b"Good.", b"caf\xe9"]).view(pa.string())
    assert corpora.refusal(parquet(pa.table({"text": texts}))).startswith("input, row 2: not valid UTF-8")


@pytest.mark.parametrize(
    "data",
    [
        "  Café.\n\nTwo.".encode(),
        "\ufeff\r\n  Café.\r\n\r\nTwo.\r\n  \r\n".encode(),
        "  Café.\r\rTwo.\r".encode(),
        "  Café.\r\n\r\nTwo.\r\n".encode("utf-16"),
        COMPRESSORS["bz2"]("  Café.\n\nTwo.\n".encode()),
    ],
)
def test_a_text_file_is_one_document_or_one_a_line(corpora, data):
    assert corpora.build({"a.txt": data}).column("text") == ["  Café.\n\nTwo."]
    assert corpora.build(data, format="lines").column("text") == ["  Café.", "Two."]


def test_lone_returns_end_long_lines_too(corpora):
    lines = [support.prose(n, 1200) for n in range(3)]
    assert corpora.build("\r".join(lines).encode(), format="lines").column("text") == lines


@pytest.mark.parametrize("text", ["x" * 256 + "mustard", "12:30:45 One\n12:30:46 Two", '["a", "b"]', "{braces}"])
def test_text_that_resembles_another_form_is_still_text(corpora, text):
    assert corpora.build({"a.txt": text}).column("text") == [text]


def test_another_encoding_must_be_stated(corpora):
    files = {"a.txt": "One.\nCafé “two”.".encode("cp1252")}
    assert corpora.refusal(files).startswith("a.txt, line 2: not valid UTF-8; set encoding")
    assert corpora.build(files, encoding="Windows-1252").column("text") == ["One.\nCafé “two”."]


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"a.json": b'[\n{"text": "a"},\n{"text": "b"}\n]'}, {"format": "jsonl"}, "is a JSON array"),
        ({"a.txt": "Это просто текст.".encode("utf-16-le")}, {}, "holds null bytes"),
        ({"a.txt": "一つ。\n二つ。".encode("utf-16-le")}, {}, "the other byte order"),
        ({"a.jsonl.lzma": lzma.compress(CLEAN, lzma.FORMAT_ALONE)}, {}, "compressed with lzma"),
        ({"a.pdf": b"%PDF-1.7\n%\xe2\xe3"}, {}, "is a PDF"),
        ({"a.parquet": b"version https://git-lfs.github.com/spec/v1\n"}, {}, "Git LFS pointer"),
        ({"a.txt": "Some text.".encode("utf-16-le")}, {"encoding": "utf-16"}, "has no byte-order mark"),
        ({"a.txt": "Some text.".encode("utf-16")[:-1]}, {}, "not valid utf-16"),
        ({"a.log": b"Some lines.\n"}, {}, 'set format = "text" or "lines"'),
        ({"a.jsonl": b"<html><body>404</body></html>"}, {}, "is an HTML page"),
        ({"a.jsonl": GOOD, "b.txt": b"Text."}, {}, "[[source]] of its own"),
        ({"a.parquet": COMPRESSORS["gzip"](parquet(RECORDS))}, {}, "Parquet file inside gzip"),
        *(({"a": COMPRESSORS[name](CLEAN)[:-3]}, {}, "is cut short") for name in ("bz2", "gzip", "xz", "zstd")),
    ],
)
def test_a_file_that_would_be_misread_is_refused(corpora, files, settings, message):
    assert message in corpora.refusal(files, **settings)


@pytest.mark.parametrize("pack", [jsonl, lambda records: parquet(records, row_group_size=2)])
@pytest.mark.parametrize("limit", [3, 5, 8, 99])
def test_a_limit_takes_the_first_records_across_files(corpora, pack, limit):
    corpus = corpora.build({"a": pack(RECORDS[:5]), "b": pack(RECORDS[5:])}, limit=limit, unit_size="1KiB")
    assert corpus.column("text") == [record["text"] for record in RECORDS[:limit]]


def test_a_limit_counts_text_files(corpora):
    assert corpora.build({f"{n}.txt": f"Text {n}." for n in range(4)}, limit=2).column("text") == ["Text 0.", "Text 1."]
