"""All that a new filter gets for one module and one line: stored files, batches, and a field in the corpus."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import support
from tests.builds import Built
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


def build(command, store, *words, **variables):
    return Built(**json.loads(command(*BUILD, *words, "--json", store=store, **variables).stdout), store=store)


def test_an_added_field_reaches_later_filters_and_the_corpus_and_passes_every_check(project, command):
    built = build(command, project.store)
    assert built.column("metadata") == ['{"quality":0.9}', '{"quality":0.5}'] * 5
    assert {row["detail"] for row in built.ledger} == {"quality min"}
    command("verify", "test")
    for amount in ["--all"], ["--sample", "100"]:
        audit = command("audit", "test", *amount, "--workers", "1")
        assert ("filter scoring" in audit.stdout, audit.stderr.count("loads the weights")) == (True, 1)


def test_its_files_travel_with_the_corpus_and_their_paths_do_not(project, command, tmp_path):
    command("plan", "project/test.toml")
    corpus, copy = build(command, project.store).corpus, tmp_path / "copy"
    manifest = read_manifest(Store.open(project.store), corpus)
    assert [file.digest for file in manifest.inputs] == [digest_of(WEIGHTS), digest_of(PATCH)]
    assert (list(manifest.libraries), manifest.steps["filter.scoring"]) == (["rfc8785"], 1)
    command("copy", "test", str(copy), "--with", "raw")
    assert [path for path in copy.rglob("*") if path.is_file() and b"private/" in path.read_bytes()] == []
    project.write("test.toml", command("show", "test", "--recipe", store=copy).stdout)
    assert build(command, copy).corpus == corpus


def test_the_corpus_is_the_same_wherever_batches_end(project, command, tmp_path):
    keep = ("--set", 'source.keep=["size"]', "--set", "source.unit_size=1MiB")
    one, four, many = (build(command, tmp_path / size, *keep, BATCH_SIZE=size) for size in ("1", "4", "99"))
    assert one.corpus == four.corpus == many.corpus
    assert json.loads(one.rows[0]["metadata"]) == {"quality": 0.9, "size": 1e20}


def test_a_filter_may_not_replace_a_field(monkeypatch):
    monkeypatch.setitem(FILTERS, "scoring", FilterEntry("tests.tasks.curate.scoring:Scoring"))
    for source in {"keep": "quality", "filters": "scoring"}, {"filters": ["scoring", "scoring"]}:
        with pytest.raises(InputError, match="scoring would replace the field 'quality'"):
            load_recipe({"source": {"files": "a", **source}})


def test_the_filter_in_the_docs_works_and_names_a_table_that_is_broken(project, monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs/architecture.md").read_text(encoding="utf-8")
    project.write("rating.py", page.partition("### A filter")[2].split("```")[1].removeprefix("python"))
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.setitem(FILTERS, "rating", FilterEntry("rating:Rating"))
    project.write("data/a.jsonl", [{"text": "Rated.", "url": "https://a.example/"}, {"text": "Not rated."}])
    project.write("urls.json", '{"https://a.example/": 3}')
    filters = [{"use": "rating", "table": "urls.json"}]
    assert project.build(filters=filters).column("metadata") == ['{"rating":3}', '{"rating":0}']
    project.write("urls.json", '{"https://a.example/": ')
    assert "urls.json can't be read: Expecting value" in project.refusal(filters=filters)
