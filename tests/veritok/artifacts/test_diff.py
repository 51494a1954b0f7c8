import json

import pytest

import veritok
from tests.support import prose
from veritok._artifacts.diff import Change, _shapes_extraction
from veritok._cli import run
from veritok.configs.formats import FORMAT_LIBRARIES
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


PAGES = {f"{n}.txt": " ".join([prose(n)] * (1 + n % 2)) + f" Write to a{n}@mail.com." for n in range(12)}


@pytest.mark.parametrize(
    ("source", "corpus"),
    [
        ({"filters": [{"use": "gopher_quality", "min_words": 200, "min_stop_words": 0}]}, {}),
        ({"filters": ["pii"]}, {}),
        ({"filters": []}, {"exclude": ["gone.list"]}),
        ({"filters": []}, {"validation": 0.5}),
    ],
)
def test_filters_and_side_files_belong_to_curation(project, source, corpus):
    for name, text in PAGES.items():
        project.write(f"data/{name}", text)
    project.write("gone.list", "data:3.txt\n")
    filters = source["filters"] and [{"use": "gopher_quality", "min_words": 5, "min_stop_words": 0}]
    before = project.build("data", format="text", filters=filters)
    after = project.build("data", corpus, format="text", **source)
    assert veritok.diff_builds(before.corpus, after.corpus, project.store).first_step == "curate"


def test_only_what_a_reader_is_told_belongs_to_extraction():
    theirs = ["source.0.markup", "source.1.templates.cite", "source.0.files.2.name", "source.0.limit", "source.1"]
    theirs += ["steps.extract.warc", "rules.en", f"libraries.{min(FORMAT_LIBRARIES)}"]
    others = ["source.0.filters.1.min", "source.0.a_later_key", "source.0.corpus", "corpus.similarity"]
    others += ["corpus.paragraph_copies", "steps.filter.c4", "libraries.pycld2"]
    assert [key for key in theirs + others if _shapes_extraction(Change(key, 1, 2))] == theirs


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
