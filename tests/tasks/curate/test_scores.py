"""The `scores` filter, and its tables as people save them."""

import gzip
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest

import veritok
from tests.support import jsonl, parquet, prose
from veritok._curation.filters import TextDocument
from veritok._curation.filters.scores import Scores
from veritok.errors import InputError
from veritok.storage.store import Store
from veritok.tasks.curate import score_tables
from veritok.tasks.curate.filter import FilterChain

ROWS = [{"id": "s:1", "score": 1.5}, {"id": "s:2", "score": 3.0}, {"id": "s:é", "score": -4.25}]
DOCUMENTS = {"a.jsonl": jsonl([{"id": row["id"][2:], "text": prose(n)} for n, row in enumerate(ROWS)])}


def arrow(rows):
    table, sink = pa.Table.from_pylist(rows), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def scores_in(tmp_path, *tables, ids=("s:1", "s:2", "s:é")):
    store = Store.open(tmp_path / "store")
    found = [(f"part{n}", store.put(data.encode() if isinstance(data, str) else data)) for n, data in enumerate(tables)]
    each = Scores(use="scores", files=["*"], save_as="x").with_files({"*": found})
    [link] = FilterChain(store, [each], 3).links
    return [verdict.fields["x"] for verdict in link._verdicts([TextDocument(id_, "", "", "text") for id_ in ids])]


CSV = "id,score\ns:1,1.5\ns:2,3\ns:é,-4.25\n"
FORMS = {
    "parquet": [parquet(ROWS)],
    "decimals, capitals and other columns": [
        parquet([{"text": "x", "Score": Decimal(row["score"]), "ID": row["id"]} for row in ROWS])
    ],
    "arrow": [arrow(ROWS)],
    "jsonl.gz": [gzip.compress(jsonl(ROWS))],
    "json": [json.dumps(ROWS)],
    "indented json, with numbers in quotes": [json.dumps([{**r, "score": str(r["score"])} for r in ROWS], indent=1)],
    "csv": [CSV],
    "pandas": [",id,score\n0,s:1,1.5\n1,s:2,3.0\n2,s:é,-425e-2\n"],
    "excel": ["\ufeffID;Score\r\ns:1;1.5\r\n;\r\ns:2; 3\r\ns:é;-4.25\r\n\r\n"],
    "decimal commas": ["id;score\ns:1;1,5\ns:2;3\ns:é;-4,25\n"],
    "utf-16 tsv": [CSV.replace(",", "\t").encode("utf-16")],
    "parts that overlap, or are empty": [parquet(ROWS[1:]), b"", "id,score\n", jsonl(ROWS[:2])],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scores(tmp_path, form):
    assert scores_in(tmp_path, *FORMS[form]) == [1.5, 3, -4.25]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([CSV, "id,score\ns:2,3.5\n"], "'s:2' has two scores, 3.0 and 3.5, in part0 and 1 more"),
        ([parquet([{"id": "s:1", "score": float("nan")}])], "part0, row 1: the score is nan, not a finite"),
        (['{"id": "s:1", "score": null}'], "line 1: the score is None"),
        (['{"id": "s:1", "score": true}'], "the score is True"),
        (['{"id": "s:1", "score": [1.5]}'], "the score is [1.5]"),
        ([f'{{"id": "s:1", "score": 1{"0" * 400}}}'], "not a finite number"),
        (['{"id": "\\ud800", "score": 1}'], "the id is not valid Unicode"),
        (["id,score\ns:1,\n"], "line 2: the score is ''"),
        (["id,score\n,1\n"], "line 2: the id is ''"),
        (["id;score\ns:1;1,500\n"], "the score is '1,500', not a finite number, or not clearly one"),
        ([parquet([{"id": "s:1", "int_score": 1}])], "part0 has no column 'score'"),
        (['{"url": "s:1", "score": 1}'], "no column 'id': a table of scores needs id and score, and this has 'url'"),
        (["s:1,1.5\ns:2,3\n"], "has no column 'id'"),
        (["id,score\n"], "there is no score in part0"),
        ([parquet(ROWS)[:-9]], "cut or corrupt Parquet"),
        (["<html><body>Not found"], "is an HTML page"),
        ([jsonl(ROWS[:1])], "stopped at the document s:2: it has no score: add it"),
        (["id,score\n1,1.5\n"], "lack the source's name: put 's:' before each"),
        (["id,score\nweb:1,1.5\n"], "no id in the table starts with 's:'; it has such as 'web:1'"),
        ([f"id,score\ns:1~{'0' * 16},1.5\n"], "which is of another text with that id"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, tables, message):
    with pytest.raises(InputError) as caught:
        scores_in(tmp_path, *tables)
    assert message in str(caught.value)


@pytest.mark.parametrize("entry", ["parts", "parts/*"])
def test_a_folder_of_parts_is_stored_and_is_a_caveat(project, entry):
    for name, data in {"0.parquet": parquet(ROWS[:1]), "1": jsonl(ROWS[1:]), "README.md": "# Scores"}.items():
        project.write(f"parts/{name}", data)
    built = project.build(DOCUMENTS, name="s", filters=[{"use": "scores", "files": entry, "min": 0, "max": 2}])
    assert built.drops == [("s:2", "scores", "score max"), ("s:é", "scores", "score min")]
    manifest = built.manifest(built.corpus)
    assert manifest.recipe["source"][0]["filters"][0]["files"] == [file.digest for file in manifest.inputs]
    assert len(manifest.inputs) == 2
    for way in {"all": True}, {"sample": 10}:
        report = veritok.audit("test", project.store, workers=1, **way)
        assert report.ok
        assert any("its scores come from the builder, in 2 tables" in caveat for caveat in report.caveats)


def test_published_ids_are_found_with_their_tags_and_when_hidden(project):
    records = [{"id": id_, "text": prose(n)} for n, id_ in enumerate(["1", "1", "ann@mail.org"])]
    files = {"a.jsonl": jsonl([*records, {"text": prose(9)}])}
    published = project.build(files, name="s", filters=["pii"]).column("id")
    project.write("t.jsonl", jsonl([{"id": id_, "score": n} for n, id_ in enumerate(published)]))
    built = project.build(files, name="s", filters=["pii", {"use": "scores", "files": "t.jsonl", "save_as": "n"}])
    assert all("~" in id_ for id_ in published)
    assert [json.loads(metadata)["n"] for metadata in built.column("metadata")] == [0, 1, 2, 3]


def test_a_table_is_sorted_once_whatever_the_threshold(project, monkeypatch):
    sorts, sort = [], score_tables._sort
    monkeypatch.setattr(score_tables, "_sort", lambda *arguments: sorts.append(1) or sort(*arguments))
    project.write("t.csv", CSV)
    builds = (
        project.build(DOCUMENTS, name="s", filters=[{"use": "scores", "files": "t.csv", "min": n}]) for n in (1, 2)
    )
    assert ([built.documents for built in builds], len(sorts)) == ([2, 1], 1)


def test_a_32_bit_score_on_a_bound_is_kept(project):
    scores = pa.array([0.7, 0.3, 0.29], pa.float32())
    project.write("s.parquet", parquet(pa.table({"id": [row["id"] for row in ROWS], "score": scores})))
    filters = [{"use": "scores", "files": "s.parquet", "min": 0.7}]
    assert project.build(DOCUMENTS, name="s", filters=filters).column("id") == ["s:1"]
    filters = [{"use": "scores", "files": "s.parquet", "max": 0.3}]
    assert project.build(DOCUMENTS, name="s", filters=filters).column("id") == ["s:2", "s:é"]
    filters = [{"use": "scores", "files": "s.parquet", "min": 3}]
    assert "none has a value of 'score' within min = 3" in project.refusal(DOCUMENTS, name="s", filters=filters)


@pytest.mark.parametrize("scores", [[1e20] * 3, [-1e308, 0, 1e308]])
def test_a_report_charts_huge_scores(project, scores):
    project.write("s.jsonl", [row | {"score": score} for row, score in zip(ROWS, scores, strict=True)])
    project.build(DOCUMENTS, name="s", filters=[{"use": "scores", "files": "s.jsonl", "min": -1}])
    assert project.run("report", "test", "-o", project.folder / "page.html").code == 0
    assert "Just above min" in (project.folder / "page.html").read_text()
