import pytest

import veritok
from tests.support import prose
from veritok.errors import InputError
from veritok.storage import manifests

A, B, C = (prose(seed, 300) for seed in range(3))
RECORDS = [
    *[("a", A), ("b", B), ("c", C), ("c", prose(3))],
    *[("a", A), ("a2", A), ("a2", A), ("a2", A), ("a3", A + " More."), ("a4", A + " More.")],
    *[("c2", C), ("c", C), (None, prose(4)), (None, prose(4)), ("short", "No.")],
]


def build(project, dedup):
    rows = [{"text": text} | ({"id": id_} if id_ else {}) for id_, text in RECORDS]
    corpus = {"dedup": dedup, "min_chars": 10, "validation": 0.4}
    return project.build({"a.jsonl": rows}, corpus, unit_size="4KiB", until=None)


@pytest.mark.parametrize(("dedup", "of_a"), [("near", 7), ("exact", 5)])
def test_every_copy_is_counted_for_the_document_that_stayed(project, monkeypatch, dedup, of_a):
    monkeypatch.setattr(manifests, "MAX_SHARD_ROWS", 2)
    built = build(project, dedup)
    copies = veritok.open_dataset("test", project.store).copies().tolist()
    wanted = {A: of_a, B: 1, C: 3, prose(3): 1, prose(4): 2} | ({A + " More.": 2} if dedup == "exact" else {})
    assert dict(zip(built.column("text"), copies, strict=True)) == wanted
    assert {each.text: each.copies for each in veritok.sample("test", project.store, n=9).documents} == wanted
    assert f"{of_a} copies, itself included" in project.run("sample", "test", "-n", 9).out
    assert f"counts {of_a} copies" in project.run("prove", "test", "--id", "data:a").err


def test_a_fetched_folder_needs_its_ledger_unless_nothing_was_repeated(project, fetched_stories, tmp_path):
    build(project, "near")
    folder = veritok.fetch("test", tmp_path / "folder", project.store).folder
    with pytest.raises(InputError, match="--ledger"):
        veritok.open_dataset(folder).copies()
    assert {each.copies for each in veritok.sample(folder).documents} == {None}
    veritok.fetch("test", folder, project.store, ledger=True)
    assert veritok.open_dataset(folder).copies().sum() == len(RECORDS) - 1
    assert veritok.open_dataset(fetched_stories).copies().tolist() == [1] * 180
