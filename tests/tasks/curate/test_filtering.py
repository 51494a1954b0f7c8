"""Filters and exclusion lists inside the chain: recorded, cached and audited."""

import hashlib
from functools import partial

import pytest

import veritok
from tests import builds, support
from veritok._curation.filters import Drop
from veritok._curation.filters.url import UrlFilter
from veritok.errors import InputError, IntegrityError, UnsupportedError
from veritok.storage.manifests import read_manifest
from veritok.storage.store import Store

STEPS = "def clean(document):\n    return None if document.title == 'T4' else document.text.replace('Secret', 'Plain')"
FILTERS = [{"use": "url", "block": "spam.example"}, {"use": "pii"}, {"use": "python", "file": "steps.py"}]


def record(number, text=None, site="good.example"):
    return {
        "id": number,
        "title": f"T{number}",
        "url": f"https://{site}/{number}",
        "text": text or support.prose(number),
    }


@pytest.fixture
def build(project):
    records = [
        record(1),
        record(2, site="spam.example"),
        record(3, "Secret: write to ann@mail.test.org."),
        record(4),
        record(5, "Plain: write to bob@mail.test.org."),
        record(6, support.prose(1)),
        record(7, support.prose(1) + " More."),
        record(8),
    ]
    project.write("data/a.jsonl", records)
    project.write("steps.py", STEPS)
    return lambda filters=(), **corpus: project.build(corpus=corpus, filters=list(filters))


def ledger(built):
    return {id_: (reason, detail) for id_, reason, detail in built.drops}


def test_filters_run_before_duplicates_and_are_recorded(build):
    result = build(FILTERS)
    assert ledger(result) == {
        "data:2": ("url", "block"),
        "data:4": ("python", "clean"),
        "data:5": ("duplicate", "data:3"),
        "data:6": ("duplicate", "data:1"),
    }
    assert result.rows[1]["text"] == "Plain: write to email@example.com."
    manifest = result.manifest(result.corpus)
    assert (manifest.format, manifest.sources[0].edited) == (3, {"pii": 2, "python": 1})
    assert {"filter.pii": 3, "filter.url": 3}.items() < manifest.steps.items()
    assert manifest.inputs[0].digest == f"sha256:{hashlib.sha256(STEPS.encode()).hexdigest()}"


def test_a_new_threshold_extracts_nothing_and_new_code_is_noticed(build, project):
    build(FILTERS)
    assert build(FILTERS[1:]).stages["extract"]["run"] == 0
    project.write("steps.py", STEPS.replace("T4", "T8"))
    assert ledger(build(FILTERS))["data:8"] == ("python", "clean")


def test_code_from_a_store_runs_only_when_asked(build, project):
    store, marker = project.store, project.folder / "ran"
    project.write("steps.py", f"{STEPS}\n    \ndef clean(d):\n    open({str(marker)!r}, 'w')\n    return d.text")
    result = build(FILTERS)
    marker.unlink()
    printed = project.write("printed.toml", support.run("show", "test", "--recipe", "--store", store).out)
    commands = [["audit", "test", "--all"], ["audit", "test", "--sample", 1], ["build", printed, "--until", "corpus"]]
    for command in commands:
        outcome = support.run(*command, "--store", store, "--workers", 1)
        said = outcome.out + outcome.err
        assert (outcome.code, "--run-code" in said, f"{store}/objects/" in said, marker.exists()) == (
            4,
            True,
            True,
            False,
        )
    for command in commands:
        outcome = support.run(*command, "--store", store, "--workers", 1, "--run-code", "--json")
        assert (outcome.code, result.corpus in outcome.out) == (0, True)
    stored = next(
        path for path in (store / "objects").rglob("*") if path.is_file() and b"def clean" in path.read_bytes()
    )
    with pytest.raises(UnsupportedError):
        build([{"use": "python", "file": str(stored)}])


def test_a_recipe_that_names_its_code_by_a_path_is_not_printed(build, project):
    store = Store.open(project.store)
    manifest = read_manifest(store, build(FILTERS).corpus)
    manifest.recipe["source"][0]["filters"][2]["file"] = "weights/model.py"
    outcome = support.run("show", store.put_record(manifest), "--recipe", "--store", project.store)
    assert (outcome.code, outcome.out, "'weights/model.py' by a path" in outcome.err) == (1, "", True)


def test_an_exception_names_the_document(build, project):
    project.write("steps.py", "def clean(document):\n    return {'T1': 'x'}[document.title]")
    with pytest.raises(InputError, match=r"document data:3 \(.*\): clean\(\) raised KeyError in line 2"):
        build(FILTERS)


@pytest.mark.parametrize(
    "false", [lambda document: document.text, lambda document: Drop("block") if "8" in document.id else document.text]
)
def test_a_false_verdict_fails_a_sampled_audit(build, project, monkeypatch, false):
    with monkeypatch.context() as patched:
        patched.setattr(UrlFilter, "start", lambda *_: partial(map, false))
        build(FILTERS[:2])
    with pytest.raises(IntegrityError, match=r"data:[28]"):
        veritok.audit("test", project.store, sample=1, workers=1)


@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("data:1", "id"),
        ("1", "id"),
        ('"HTTP://www.Good.example/1/#top";', "url"),
        (f"sha256:{hashlib.sha256(support.prose(1).encode()).hexdigest().upper()}", "text"),
    ],
)
def test_an_excluded_document_takes_its_copies_along(build, project, caplog, line, first):
    project.write("out.txt", f"# Requests\r\n\r\n{line}\r\ndata:99\r\n".encode("utf-16"))
    result = build(exclude="out.txt", dedup="near")
    assert ledger(result) == {
        "data:1": ("excluded", first),
        "data:6": ("excluded", "text" if first == "text" else "copy"),
        "data:7": ("excluded", "near copy"),
    }
    assert "out.txt: no document matches 1 line of it: 'data:99'" in caplog.messages


def test_exclusions_outrank_filters_and_pass_both_audits(build, project):
    store = project.store
    project.write("out.txt", "data:2\ndata:3")
    found = ledger(build(FILTERS, exclude="out.txt"))
    assert [found[f"data:{number}"] for number in (2, 3, 5)] == [("excluded", "id")] * 2 + [("excluded", "copy")]
    veritok.gc(store, delete=True)
    for amount in {"all": True}, {"sample": 1}:
        report = veritok.audit("test", store, workers=1, run_code=True, **amount)
        assert len([caveat for caveat in report.caveats if "exclusion" in caveat or "goes through" in caveat]) == 4


def hashed(text):
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


@pytest.mark.parametrize("line", ["plain:1", "cut:1", hashed(support.prose(1)), hashed(support.prose(1)[:200])])
def test_an_edit_lets_neither_an_excluded_document_nor_its_copy_back_in(project, line):
    project.write("cut.py", "def clean(document):\n    return document.text[:200]")
    project.write("out.txt", line)
    sources = []
    for name, filters in ("plain", []), ("cut", [{"use": "python", "file": "cut.py"}]):
        records = [record(1), record(2, support.prose(name)), record(3, "Also " + support.prose(1))]
        project.write(f"{name}.jsonl", records)
        sources.append({"name": name, "files": [f"{name}.jsonl"], "filters": filters})
    recipe = {"source": sources, "corpus": {"exclude": "out.txt", "dedup": "near"}, "folder": str(project.folder)}
    store = project.store
    result = builds.build(recipe, store, until="corpus", name="test")
    assert {row["id"] for row in result.rows} == {"plain:2", "cut:2"}
    assert result.dropped == {"excluded": 4}
    for amount in {"all": True}, {"sample": 2}:
        assert veritok.audit("test", store, workers=1, run_code=True, **amount).ok
