"""The `fasttext` filter in a build."""

import json

import pytest

import veritok
from tests.fasttext_kit import library_scores, quality_model, text_like, train
from veritok._curation.fasttext.features import Features
from veritok._curation.filters.fasttext import FastText
from veritok.tasks.extract.stage import Extraction

TEXTS = {f"{label}{seed}": text_like(label, seed) for seed in range(20) for label in ("hq", "cc")}


def documents(texts=TEXTS):
    return {"a.jsonl": "".join(json.dumps({"id": id_, "text": text}) + "\n" for id_, text in texts.items())}


def classifier(**keys):
    return {"use": "fasttext", "model": "model.bin", "label": "hq", **keys}


def test_a_model_keeps_documents_saves_their_scores_and_is_audited(project):
    project.write("model.bin", quality_model())
    built = project.build(documents(), name="s", filters=[classifier(min=0.5, save_as="quality")])
    assert built.column("id") == [f"s:hq{seed}" for seed in range(20)]
    assert built.drops == [(f"s:cc{seed}", "fasttext", "quality min") for seed in range(20)]
    saved = [json.loads(metadata)["quality"] for metadata in built.column("metadata")]
    assert saved == pytest.approx(library_scores(quality_model(), "hq", built.column("text")), abs=1e-5)
    assert project.passes_both_audits()


@pytest.fixture
def scored(monkeypatch):
    texts, means = [], Features.means
    monkeypatch.setattr(Features, "means", lambda self, batch: texts.extend(batch) or means(self, batch))
    return texts


def test_a_new_threshold_scores_only_what_a_model_has_not_seen(project, scored):
    project.write("model.bin", quality_model())
    project.write("other.bin", train(dim=5))
    project.write("data/a.jsonl", documents()["a.jsonl"])

    def count(first, **second):
        scored.clear()
        project.build(filters=[classifier(**first), classifier(model="other.bin", **second)])
        return len(scored)

    assert count({"min": 0.5}, min=0.5) == 40 + 20
    assert count({"min": 0.6, "save_as": "quality"}, min=0.1, max=1.0) == 0
    assert count({"min": 0.0}, min=0.5) == 20
    assert count({"max": 0.5}, save_as="other") == 0
    scored.clear()
    assert veritok.audit("test", project.store, all=True, workers=1).ok
    assert len(scored) == 40 + 20


def test_a_new_threshold_loads_no_model(project, monkeypatch):
    project.write("model.bin", quality_model())
    project.write("data/a.jsonl", documents()["a.jsonl"])
    project.build(filters=[classifier(min=0.5)])
    monkeypatch.delattr(FastText, "scorer")
    assert project.build(filters=[classifier(min=0.0)]).documents == 40


def test_a_remembered_score_is_of_the_text_and_the_label(project):
    project.write("model.bin", quality_model())
    project.write("data/a.jsonl", documents({"1": "river study"})["a.jsonl"])
    project.write("edit.py", "def clean(document):\n    return 'click casino'\n")
    edit = {"use": "python", "file": "edit.py", "function": "clean"}
    filters = [classifier(save_as="a"), classifier(save_as="b", label="cc"), edit, classifier(save_as="c")]
    [metadata] = project.build(filters=filters).column("metadata")
    assert {name: round(score) for name, score in json.loads(metadata).items()} == {"a": 1, "b": 0, "c": 0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "cut.bin"}, "cut.bin can't be read: the model is cut short or damaged"),
        ({"label": "HQ"}, "model.bin has no label 'HQ'; it has 'hq', 'cc'"),
        ({"model": "*.bin"}, "the model of the filter fasttext is one file, and *.bin matches 2"),
    ],
)
def test_a_bad_model_is_refused_before_extraction(project, monkeypatch, keys, message):
    monkeypatch.delattr(Extraction, "start")
    project.write("model.bin", quality_model())
    project.write("cut.bin", quality_model()[:-1])
    assert message in project.refusal(documents(), filters=[classifier(min=0.5, **keys)])
