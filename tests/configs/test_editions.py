import tomllib

import pytest

import veritok
from tests import builds, support
from tests.builds import Built
from tests.support import jsonl
from veritok.configs.editions import CHANGES, FIRST, NEWEST, version_in
from veritok.configs.loading import load_recipe

AGE = "He was {{age|1950|1|2|2000|1|3}} years old."
TEXTS = {1: "He was years old.", 2: "He was 50 years old.", 3: "He was 50 years old."}


@pytest.fixture
def dump(tmp_path):
    return support.write(tmp_path / "dump.xml", support.export([support.page(1, AGE), *support.pages(5, first=2)]))


@pytest.fixture
def written(dump):
    return support.write(dump.with_name("mine.toml"), '[source]\nfiles = "dump.xml"\n[tokenizer]\nvocab_size = 300\n')


def build(tmp_path, *words):
    store = tmp_path / "store"
    return Built.from_outcome(support.run("build", *words, "--store", store, "--workers", 1, "--json"), store)


def test_a_recipe_without_an_edition_gets_the_newest_and_show_pins_it(written, tmp_path):
    built = build(tmp_path, written)
    assert built.rows[0]["text"] == TEXTS[NEWEST]
    assert build(tmp_path, written, "--edition", NEWEST).dataset == built.dataset
    assert (
        tomllib.loads(support.run("show", "mine", "--recipe", "--store", tmp_path / "store").out)["edition"] == NEWEST
    )


@pytest.mark.parametrize(
    ("words", "is_kept"),
    [([], False), (["--set", "source.holes=keep"], True), (["--edition", 2], True)],
    ids=["default", "keep", "edition 2"],
)
def test_a_sentence_with_a_hole_is_dropped_by_default(words, is_kept, dump, tmp_path):
    text = "The town is old. It has {{number from a table|12345}} people. It lies by a lake."
    dump.write_bytes(support.export([support.page(1, text)]))
    built = build(tmp_path, dump, "--until", "corpus", *words)
    assert built.rows[0]["text"] == f"The town is old. {'It has people. ' * is_kept}It lies by a lake."
    assert veritok.audit(built.corpus, tmp_path / "store", all=True, workers=1).ok


def test_a_bare_file_gets_the_newest_edition_unless_another_is_asked_for(dump, tmp_path):
    assert build(tmp_path, dump, "--until", "corpus").rows[0]["text"] == TEXTS[2]
    assert build(tmp_path, dump, "--until", "corpus", "--edition", 1).rows[0]["text"] == TEXTS[1]


def test_shipped_recipes_get_the_newest_edition_but_the_demo_keeps_its_own():
    assert [load_recipe(name).edition for name in ("simplewiki", "enwiki", "demo")] == [NEWEST, NEWEST, 1]


@pytest.mark.parametrize("edition", TEXTS)
def test_each_edition_is_audited_and_rebuilt_from_its_own_manifest(edition, written, tmp_path):
    built = build(tmp_path, written, "--edition", edition)
    assert (built.name, built.rows[0]["text"]) == ("mine", TEXTS[edition])
    assert veritok.audit("mine", tmp_path / "store", all=True, workers=1).ok
    assert veritok.audit("mine", tmp_path / "store", sample=9, workers=1).ok
    shown = support.run("show", "mine", "--recipe", "--store", tmp_path / "store").out
    assert tomllib.loads(shown)["edition"] == edition
    assert build(tmp_path, support.write(tmp_path / "again.toml", shown)).dataset == built.dataset


def test_a_build_that_no_correction_touches_has_one_digest_and_no_notice(tmp_path, caplog):
    recipe = builds.recipe(support.write(tmp_path / "a.jsonl", jsonl({"text": support.prose(n)} for n in range(5))))
    with caplog.at_level("INFO", "veritok"):
        digests = {builds.build(recipe, tmp_path / f"s{n}", edition=n).dataset for n in (1, 2)}
    assert len(digests) == 1
    assert "edition" not in caplog.text


@pytest.mark.parametrize("edition", [0, NEWEST + 1])
def test_an_unknown_edition_is_refused(edition, written, tmp_path):
    outcome = support.run("build", written, "--edition", edition, "--store", tmp_path / "store")
    assert outcome.code == 2
    assert f"edition: this release has the editions 1 to {NEWEST}, not '{edition}'" in outcome.err


@pytest.mark.parametrize(("edition", "learns_from_it"), [(2, True), (3, False)])
def test_an_edition_trains_on_a_long_word_as_it_always_did(edition, learns_from_it, tmp_path):
    data = support.write(tmp_path / "a.jsonl", jsonl([{"text": support.prose(1, 30000)}, {"text": "z" * 200}]))
    recipe = builds.recipe(data, tokenizer={"type": "wordpiece", "vocab_size": 300}, corpus={"validation": 0})
    built = builds.build(recipe, tmp_path / "store", edition=edition)
    tokenizer = veritok.load_tokenizer(built.tokenizer, tmp_path / "store")
    assert (tokenizer.decode(tokenizer.encode("z")) == "z") == learns_from_it
    assert veritok.audit(built.dataset, tmp_path / "store", all=True, workers=1).ok


def test_the_released_versions_of_the_steps_never_change():
    steps = {step for change in CHANGES for step in change.steps}
    assert {step for step in steps if version_in(2, step) == 2} == {"extract.mediawiki", "extract.text"}
    assert {step for step in steps if version_in(3, step) == 3} == {
        *("extract", "curate", "train", "filter.pii", "filter.url"),
        *("filter.fineweb", "filter.gopher_quality", "filter.gopher_repetition"),
    }


def test_the_table_runs_in_order_from_the_first_edition_to_the_newest():
    numbers = [change.edition for change in CHANGES]
    assert (numbers, set(numbers)) == (sorted(numbers), set(range(FIRST, NEWEST + 1)))
