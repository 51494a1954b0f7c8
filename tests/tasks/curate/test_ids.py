"""No record is lost for its id, and no id, split or share depends on a record's neighbours."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import veritok
from tests import support
from tests.builds import Project
from tests.forgery import Forger
from tests.support import prose
from veritok.errors import InputError, IntegrityError
from veritok.tasks.curate import duplicates


def month(first, count=20):
    return [{"id": number + 1, "text": prose(first + number)} for number in range(count)]


def places(corpus):
    """By text, the id and whether it is held out."""
    train = corpus.splits["train"]
    return {row["text"]: (row["id"], number >= train) for number, row in enumerate(corpus.rows)}


def test_files_that_each_count_from_one_keep_every_document(project):
    project.write("data/january.jsonl", month(0))
    project.write("data/february.jsonl", [*month(100), {"id": 99, "text": "Only here."}, month(0)[0]])
    corpus = project.build()
    assert len(set(corpus.column("id"))) == len(set(corpus.column("text"))) == len(corpus.rows) == 41
    assert "data:99" in corpus.column("id")
    assert corpus.drops == [(places(corpus)[prose(0)][0], "repeated_id", "")]
    assert project.passes_both_audits()


def test_a_namesake_moves_no_document_to_another_split_or_share(project):
    project.write("data/b.jsonl", month(0, 60))
    before = places(project.build(corpus={"validation": 0.3}, share=0.7))
    project.write("data/a.jsonl", month(100, 60))
    after = places(project.build(corpus={"validation": 0.3}, share=0.7))
    assert {text: after[text][1] for text in after.keys() & map(prose, range(60))} == {
        text: held_out for text, (_, held_out) in before.items()
    }


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "txt"])
def test_a_record_without_an_id_keeps_its_id_split_and_share_when_others_come(project, suffix):
    def write(name, texts):
        forms = {
            "jsonl": [{"text": text} for text in texts],
            "csv": "\n".join(["text", *texts]),
            "txt": "\n".join(texts),
        }
        project.write(f"data/{name}.{suffix}", forms[suffix])

    settings = {"corpus": {"validation": 0.2}, "share": 0.8, **({"format": "lines"} if suffix == "txt" else {})}
    write("b", [prose(n) for n in range(60)])
    before = places(project.build(**settings))
    write("a", [prose(n) for n in range(100, 117)])
    write("b", [prose(200), *(prose(n) for n in reversed(range(60)))])
    after = places(project.build(**settings))
    assert {text: after[text] for text in after.keys() & map(prose, range(60))} == before
    assert {held_out for _, held_out in before.values()} == {True, False}


def test_copies_without_an_id_are_duplicates_or_else_are_numbered(project):
    project.write("data/a.jsonl", [{"text": "Twice."}, {"text": "Once."}, {"text": "Twice."}])
    corpus = project.build()
    first = corpus.rows[0]["id"]
    assert corpus.drops == [(first, "duplicate", first)]
    assert project.passes_both_audits()
    assert project.build(corpus={"dedup": "none"}).column("id")[::2] == [first, f"{first}~2"]
    assert project.passes_both_audits()


def test_a_wikis_page_that_comes_twice_is_one_page(project):
    project.write("data/wiki.xml", support.export([support.page(1), support.page(2), support.page(1, prose(9))]))
    corpus = project.build()
    assert (corpus.column("id"), corpus.drops) == (["testwiki:1", "testwiki:2"], [("testwiki:1", "repeated_id", "")])


def test_prove_asks_which_of_two_namesakes_is_meant(project):
    project.write("data/a.jsonl", month(0, 3))
    project.write("data/b.jsonl", month(100, 3))
    ids = project.build(until=None).column("id")[::3]
    with pytest.raises(InputError, match=f"{ids[0]} and {ids[1]}"):
        veritok.prove("test", project.store, id="data:1")
    assert veritok.prove("test", project.store, id=ids[1]).document.text == prose(100)


def test_a_sample_catches_a_different_text_that_is_dropped_as_a_repeated_id(project):
    project.write("data/a.jsonl", month(0, 3) + month(100, 1))
    forger = Forger(project.store, project.build(until=None).dataset)
    (unit,) = forger.units
    unit.train[0]["id"] = unit.train[3]["id"] = "data:1"
    unit.drop(unit.train[3], "repeated_id")
    with pytest.raises(IntegrityError, match="their texts differ"):
        veritok.audit(forger.publish(), project.store, sample=1, workers=1)


RECORDS = st.lists(st.tuples(st.sampled_from([None, 1, 2, "x"]), st.integers(0, 3)), min_size=1, max_size=12)


@pytest.mark.slow
@given(records=RECORDS, dedup=st.sampled_from(["none", "exact", "near"]), batch=st.sampled_from([2, 1000]))
def test_every_text_is_kept_under_an_id_of_its_own_in_batches_of_any_size(tmp_path_factory, records, dedup, batch):
    project = Project(tmp_path_factory.mktemp("ids"))
    project.write("data/a.jsonl", [{"id": id_, "text": prose(text)} for id_, text in records])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "BLOCK_CANDIDATES", batch)
        corpus = project.build(corpus={"dedup": dedup, "validation": 0.4}, unit_size="1KiB")
    assert set(corpus.column("text")) == {prose(text) for _, text in records}
    assert len(set(corpus.column("id"))) == len(corpus.rows) == len(records) - len(corpus.ledger)
    assert {detail for _, _, detail in corpus.drops} <= {"", *corpus.column("id")}
    assert project.passes_both_audits()
