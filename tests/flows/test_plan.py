"""`veritok plan` leaves the store alone, and its figures are those of the build that follows."""

import bz2
import gzip
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tomli_w

from tests import builds, support
from tests.support import prose, write
from veritok.flows import plan as planning
from veritok.storage.store import Store
from veritok.tasks.extract import sampling

FIGURES = "documents", "text_bytes", "tokens"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VERITOK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(planning, "SAMPLE_BYTES", 2**17)
    monkeypatch.setattr(sampling, "_WINDOW_BYTES", 2**14)
    monkeypatch.setattr(sampling, "_PLAIN_WINDOW_BYTES", 2**13)


def recipe(*files, **source):
    tables = {"source": {"files": list(map(str, files)), **source}, "tokenizer": {"vocab_size": 1000}}
    return write(Path("r.toml"), tomli_w.dumps(tables))


def contents():
    return {path: path.stat().st_mtime_ns for path in [Path("store"), *Path("store").rglob("*")] if path.exists()}


def plan(*words):
    before = contents()
    outcome = support.run("plan", *words, "--store", "store", "--json")
    assert outcome.code == 0, outcome.err
    assert contents() == before
    return outcome.json


def errors(planned, built):
    return [abs(planned["estimate"][key] / getattr(built, key) - 1) for key in FIGURES]


def test_small_data_is_counted_and_no_store_is_made():
    planned = plan("demo-mix")
    assert not Path("store").exists()
    built = builds.build("demo-mix", "store")
    assert (planned["is_exact"], planned["cached"], errors(planned, built)) == (True, [], [0, 0, 0])
    assert {name: each["tokens"] for name, each in planned["estimate"]["sources"].items()} == built.tokens_by_source


def test_it_says_which_stages_are_cached():
    built = builds.build("demo", "store")
    planned = plan("demo")
    assert planned["cached"] == ["download", "extract", "curate", "train", "tokenize"]
    assert (errors(planned, built), planned["estimate"]["store_bytes"]) == ([0, 0, 0], 0)
    assert plan("demo", "--set", "tokenizer.vocab_size=500")["cached"] == ["download", "extract", "curate"]
    assert plan("demo", "--set", "corpus.min_chars=99")["cached"] == ["download", "extract"]
    assert plan("demo", "--edition", "2")["cached"] == ["download"]
    assert plan(write(Path("new/1.txt"), prose(1)))["cached"] == []
    assert plan(write(Path("new/2.txt"), prose(2)).parent)["cached"] == []


@pytest.mark.slow
def test_an_s3_store_is_only_read(s3_store):
    builds.build("demo", s3_store)
    backend = Store.open(s3_store).backend
    keys = {folder: set(backend.list(folder)) for folder in ("objects", "cache", "refs", "leases")}
    planned = support.run("plan", "demo", "--set", "tokenizer.vocab_size=500", "--store", s3_store, "--json").json
    assert planned["cached"] == ["download", "extract", "curate"]
    assert {folder: set(backend.list(folder)) for folder in keys} == keys


def test_it_uses_the_stores_files_and_tokenizers():
    builds.build("demo", "store")
    write(Path("again.toml"), support.run("show", "demo", "--recipe", "--store", "store").out)
    planned = plan("again.toml", "--set", "tokenizer.from=demo", "--set", "source.share=0.5")
    assert [file["state"] for file in planned["files"]] == ["stored"]
    built = builds.build("again.toml", "store", overrides={"tokenizer.from": "demo", "source.share": 0.5})
    assert errors(planned, built) == [0, 0, 0]


def save(kind, texts):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    if kind == "parquet":
        pq.write_table(pa.table({"text": texts}), "a.parquet", row_group_size=50)
    elif kind == "zip":
        with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number, text in enumerate(texts):
                archive.writestr(f"{number:05}.txt", text)
    elif kind == "folder":
        for start in range(0, len(texts), 20):
            write(Path(f"a.folder/{start:05}.jsonl"), b"\n".join(lines.split(b"\n")[start : start + 20]))
    elif kind == "xml.bz2":
        write(Path("a.xml.bz2"), support.multistream([support.page(n + 1, text) for n, text in enumerate(texts)]))
    else:
        forms = {"jsonl": lines, "jsonl.gz": gzip.compress(lines), "csv": "\n".join(["text", *texts])}
        write(Path(f"a.{kind}"), forms[kind])
    return f"a.{kind}"


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("kind", ["jsonl", "xml.bz2", "parquet", "folder", "jsonl.gz", "csv", "zip"])
@pytest.mark.slow
def test_a_sample_gives_the_figures_of_the_build(kind):
    # Where a sample can be spread, the first documents are far longer than the last, as in a wiki.
    is_spread = kind in ("jsonl", "xml.bz2", "parquet", "folder")
    texts = [prose(n, 240 - n // 8 if is_spread else 140) for n in range(1600)]
    planned = plan(path := recipe(save(kind, texts), share=0.8))
    assert not planned["is_exact"]
    assert planned["estimate"]["sources"].popitem()[1]["sampled_records"] < 400
    assert max(errors(planned, builds.build(path, "store"))) < 0.15


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("limit", [10, 600, 5000])
def test_a_limit_is_followed(limit):
    path = recipe(save("jsonl", [prose(n) for n in range(1000)]), limit=limit)
    planned = plan(path)
    assert planned["is_exact"] == (limit == 10)
    assert max(errors(planned, builds.build(path, "store"))) < 0.05


@pytest.mark.parametrize("date", ["20240801", "2024-08-01"])
def test_a_dump_is_to_download_until_the_store_has_it(mirror, date):
    parts = [support.multistream(support.pages(20)), bz2.compress(support.export(support.pages(20, 21)))]
    mirror.publish("testwiki", date, parts)
    path = recipe(wiki="testwiki", mirror=mirror.url)
    planned = plan(path)
    assert [(file["state"], file["size"]) for file in planned["files"]] == [("download", len(part)) for part in parts]
    assert planned["download_bytes"] == sum(map(len, parts))
    assert errors(planned, builds.build(path, "store")) == [0, 0, 0]

    fetched = len(mirror.gets(".bz2"))
    again = plan(path, "--set", "source.markup=markdown")
    assert ([file["state"] for file in again["files"]], again["download_bytes"]) == (["stored"] * 2, 0)
    assert len(mirror.gets(".bz2")) == fetched


@pytest.mark.usefixtures("small_samples")
def test_estimates_are_marked_as_such():
    out = support.run("plan", recipe(save("jsonl", [prose(n) for n in range(1000)]))).out
    assert "Estimates, from a sample of" in out
    assert "documents        about " in out


def test_it_refuses_what_a_build_refuses(mirror):
    write(Path("a.jsonl"), '{"body": "some words"}')
    for path, code, cause in (
        (lambda: recipe("a.jsonl"), 2, "set text_field"),
        (lambda: recipe("a.jsonl", write(Path("b.txt"), "b"), text_field="body"), 2, "a [[source]] of its own"),
        (lambda: recipe(f"{mirror.url}/none.jsonl"), 2, "no such file"),
        (lambda: recipe("a.jsonl", filters=[{"use": "python", "file": f"{mirror.url}/a.py"}]), 4, "--run-code"),
    ):
        outcome = support.run("plan", path())
        assert (outcome.code, cause in outcome.err) == (code, True), outcome.err


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz"])
def test_it_counts_the_steps_that_a_build_with_one_more_file_reuses(suffix, monkeypatch):
    monkeypatch.setattr("veritok.storage.packs.SMALL_BYTES", 0)
    monkeypatch.setattr("veritok.tasks.extract.steps._SMALL_BYTES", 0)

    def add(number):
        lines = "".join(json.dumps({"text": prose(10 * number + n)}) + "\n" for n in range(10)).encode()
        write(Path(f"data/{number}.{suffix}"), gzip.compress(lines) if suffix.endswith("gz") else lines)

    for number in range(3):
        add(number)
    builds.build(path := recipe("data"), "store")
    add(3)
    planned, out = plan(path), support.run("plan", path, "--store", "store").out
    assert (planned["cached"], planned["reused_steps"]) == ([], builds.build(path, "store").steps["reused"])
    assert "no whole stage; at least 12 steps would be reused" in out


def test_it_leaves_no_temporary_files(tmp_path, monkeypatch):
    (scratch := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    assert support.run("plan", "demo-mix").code == 0
    assert support.run("plan", recipe(write(Path("a.jsonl"), '{"body": "some words"}'))).code == 2
    assert not list(scratch.iterdir())
