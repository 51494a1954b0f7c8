import json

import pytest

import veritok
from veritok._artifacts.diff import Change
from veritok._cli import run
from veritok.errors import InputError


def counts(diff):
    return diff.documents.added, diff.documents.removed, diff.documents.changed, diff.documents.unchanged


def ids(examples):
    return sorted(example.id for example in examples)


@pytest.fixture(scope="module")
def edited(stories):
    """One story is gone, one is now a copy, two are edited and one is new."""
    foxes = [dict(row) for row in stories.records["foxes"]]
    foxes[70]["text"] = foxes[70]["text"].swapcase()
    foxes[71]["title"] = "Renamed \x1b[2J\nagain"
    foxes[90]["text"] = foxes[2]["text"]
    foxes[100] = {"id": "new", "title": "New", "text": "A new story."}
    return stories.rebuild("edited", stories.records | {"foxes": foxes})


def test_added_removed_and_changed_documents_are_counted_and_named(stories, edited):
    diff = veritok.diff_builds("stories", "edited", stories.store)
    assert (diff.first_step, counts(diff)) == ("download", (1, 2, 2, 176))
    named = diff.documents.examples
    assert (ids(named.added), ids(named.changed)) == (["foxes:new"], ["foxes:s70", "foxes:s71"])
    assert {example.id: example.reason for example in named.removed} == {"foxes:s90": "duplicate", "foxes:s100": None}
    assert counts(veritok.diff_builds("edited", "stories", stories.store)) == (2, 1, 2, 176)


def test_counts_stay_exact_when_examples_are_cut(stories, edited):
    diff = veritok.diff_builds("stories", "edited", stories.store, examples=1)
    assert counts(diff) == (1, 2, 2, 176)
    assert len(diff.documents.examples.removed) == len(diff.documents.examples.changed) == 1


def test_fetched_folders_are_enough(stories, edited, fetched_stories, tmp_path):
    veritok.fetch("edited", tmp_path, stories.store)
    assert counts(veritok.diff_builds(fetched_stories, tmp_path)) == (1, 2, 2, 176)


def test_a_build_is_identical_to_itself(stories):
    diff = veritok.diff_builds("stories", stories.dataset, stories.store)
    assert (diff.identical, diff.first_step, diff.recipe, counts(diff)) == (True, None, (), (0, 0, 0, 180))


def test_another_shard_size_changes_no_content(stories):
    stories.rebuild("resharded", shards__size="16KiB")
    diff = veritok.diff_builds("stories", "resharded", stories.store)
    assert (diff.identical, diff.first_step, counts(diff)) == (False, None, (0, 0, 0, 180))
    assert diff.recipe == (Change("shards.size", 4096, 16384),)


@pytest.mark.parametrize(
    ("setting", "value", "step"),
    [
        ("source__title_field", "id", "extract"),
        ("source__share", 0.5, "curate"),
        ("corpus__min_chars", 100, "curate"),
        ("tokenizer__vocab_size", 280, "train"),
        ("shards__bos", True, "tokenize"),
    ],
)
def test_the_first_step_at_which_builds_part_is_found(stories, setting, value, step):
    stories.rebuild("other", **{setting: value})
    diff = veritok.diff_builds("stories", "other", stories.store)
    assert diff.first_step == step
    assert {change.key.rpartition(".")[2] for change in diff.recipe} == {setting.partition("__")[2]}
    if step == "train":
        assert diff.tokenizer.witness.a != diff.tokenizer.witness.b


def test_a_document_that_moves_between_splits_is_changed(stories):
    built = stories.rebuild("no-validation", until="corpus", corpus__validation=0.0)
    diff = veritok.diff_builds("stories", built.corpus, stories.store)
    assert diff.documents.changed == veritok.open_dataset("stories", stories.store).manifest.counts.validation
    assert {(example.a.split, example.b.split) for example in diff.documents.examples.changed} == {
        ("validation", "train")
    }
    assert list(diff.roots) == ["raw", "text", "ledger"]


def test_a_tokenizer_is_sent_to_its_own_command(stories):
    with pytest.raises(InputError, match="veritok tokenizer diff"):
        veritok.diff_builds("stories", stories.tokenizer, stories.store)


def test_the_command_prints_titles_as_text(stories, edited, capsys):
    assert run(["diff", "stories", "edited", "--store", str(stories.store)]) == 0
    printed = capsys.readouterr().out
    assert "1 added, 2 removed, 2 changed, 176 unchanged" in printed
    assert r'"Renamed \u001b[2J\nagain"' in printed
    assert run(["diff", "stories", "edited", "--store", str(stories.store), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["documents"]["examples"]["added"][0]["b"]["title"] == "New"
