"""All that a new filter gets for one module and one line: stored files, batches, and a field in the corpus."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import support
from veritok._curation.filters import FILTERS, FilterEntry
from veritok.configs.loading import load_recipe
from veritok.errors import InputError
from veritok.storage.digests import digest_of
from veritok.storage.manifests import read_manifest
from veritok.storage.store import Store

WORDS = ["good", "bad", "fine"] * 5
WEIGHTS, PATCH = b'{"good": 0.9, "bad": 0.1, "fine": 0}', b'{"fine": 0.5}'
RECIPE = """
[source]
files = "a.jsonl"
unit_size = "2KiB"
filters = [
  { use = "scoring", model = "private/weights.json", patches = "private/patch.json" },
  { use = "field", field = "quality", min = 0.5 },
]
"""
BUILD = ("build", "project/test.toml", "--until", "corpus", "--name", "test", "--workers", "1")


@pytest.fixture
def command(project):
    texts = (f"{word} {support.prose(number)}" for number, word in enumerate(WORDS))
    project.write("a.jsonl", [{"id": number, "text": text, "size": 1e20} for number, text in enumerate(texts)])
    for name, content in {"private/weights.json": WEIGHTS, "private/patch.json": PATCH, "test.toml": RECIPE}.items():
        project.write(name, content)

    def run(*words, store=project.store, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "tests.tasks.curate.scoring", *words, "--store", store],
            cwd=project.folder.parent,
            env=os.environ | {"PYTHONPATH": str(Path(support.__file__).parent.parent), **variables},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def corpus_of(done):
    return json.loads(done.stdout)["corpus"]


def test_an_added_field_reaches_later_filters_and_the_corpus_and_passes_every_check(project, command):
    corpus = corpus_of(command(*BUILD, "--json"))
    rows = support.corpus_rows(project.store, corpus)
    assert [row["metadata"] for row in rows] == ['{"quality":0.9}', '{"quality":0.5}'] * 5
    assert {row["detail"] for row in support.ledger_rows(project.store, corpus)} == {"quality min"}
    command("verify", "test")
    for amount in ["--all"], ["--sample", "100"]:
        audit = command("audit", "test", *amount, "--workers", "1")
        assert ("filter scoring" in audit.stdout, audit.stderr.count("loads the weights")) == (True, 1)


def test_its_files_travel_with_the_corpus_and_their_paths_do_not(project, command, tmp_path):
    command("plan", "project/test.toml")
    corpus, copy = corpus_of(command(*BUILD, "--json")), tmp_path / "copy"
    manifest = read_manifest(Store.open(project.store), corpus)
    assert [file.digest for file in manifest.inputs] == [digest_of(WEIGHTS), digest_of(PATCH)]
    assert (list(manifest.libraries), manifest.steps["filter.scoring"]) == (["rfc8785"], 1)
    command("copy", "test", str(copy), "--with", "raw")
    assert [path for path in copy.rglob("*") if path.is_file() and b"private/" in path.read_bytes()] == []
    project.write("test.toml", command("show", "test", "--recipe", store=copy).stdout)
    assert corpus_of(command(*BUILD, "--json", store=copy)) == corpus


def test_the_corpus_is_the_same_wherever_batches_end(project, command, tmp_path):
    keep = ("--set", 'source.keep=["size"]', "--set", "source.unit_size=1MiB", "--json")
    (corpus,) = {corpus_of(command(*BUILD, *keep, store=tmp_path / size, BATCH_SIZE=size)) for size in ("1", "4", "99")}
    assert json.loads(support.corpus_rows(tmp_path / "1", corpus)[0]["metadata"]) == {"quality": 0.9, "size": 1e20}


def test_a_filter_may_not_replace_a_field(monkeypatch):
    monkeypatch.setitem(FILTERS, "scoring", FilterEntry("tests.tasks.curate.scoring:Scoring"))
    for source in {"keep": "quality", "filters": "scoring"}, {"filters": ["scoring", "scoring"]}:
        with pytest.raises(InputError, match="scoring would replace the field 'quality'"):
            load_recipe({"source": {"files": "a", **source}})
