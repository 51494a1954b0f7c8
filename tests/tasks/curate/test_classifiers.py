"""The `fasttext` filter in a build."""

import json

import pytest

from tests.fasttext_kit import library_scores, quality_model, text_like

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
