from collections import Counter, defaultdict
from itertools import islice

import pytest

import veritok
from tests.veritok.checkpoints.kit import LENGTH, receipt_of
from veritok.errors import InputError


@pytest.mark.parametrize(
    "options",
    [{"seed": None}, {}, {"mix": {"foxes": 1, "owls": 9}, "tokens": 40_000}],
    ids=["in order", "shuffled", "mixed"],
)
def test_both_questions_agree_with_the_tokens_that_were_read(trainer, monkeypatch, options):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 6000)
    two = trainer.receipts(20, 2, **options)
    sealed = trainer.seal(trainer.resumed(two[0], 45, 3), parent=trainer.seal(two))
    ranks = [(rank, 0, islice(trainer.sequences(rank, 2, **options), 20)) for rank in range(2)]
    ranks += [(rank, 20, islice(trainer.dataset.resume(two[0], rank=rank, world_size=3), 45)) for rank in range(3)]
    tokens = {one.id: one.input_ids.tolist() for one in trainer.dataset}
    places, reads = defaultdict(set), defaultdict(Counter)
    for rank, first, sequences in ranks:
        for position, ids in enumerate(sequences, first):
            found = veritok.trace(sealed, rank=rank, position=position).documents
            parts = [tokens[one.id][one.offset :][: one.stop - one.start] for one in found]
            assert [token for part in parts for token in part] == ids.tolist()
            for one in found:
                places[one.id].add((rank, position))
                reads[one.id].update(range(one.offset, one.offset + one.stop - one.start))
    for name in list(tokens)[::3]:
        found = veritok.trace(sealed, id=name)
        assert {(place.rank, place.position) for place in found.places} == places[name]
        assert found.seen == bool(places[name])
        assert max(reads[name].values(), default=0) <= found.times <= len(found.places)


def test_how_often_is_counted_through_repeats_epochs_parents_and_datasets(trainer):
    owl = next(one.id for one in trainer.dataset if one.id.startswith("owls:") and len(one.input_ids) > 2 * LENGTH)
    size = sum(len(one.input_ids) for one in trainer.dataset.documents("train") if one.id.startswith("owls:"))
    thrice = receipt_of(trainer.dataset.sequences(1, seed=0, mix={"owls": 1}, tokens=3 * size), None)
    first = trainer.seal([thrice, *(begun := trainer.receipts(100))])
    second = trainer.seal([thrice, *trainer.grown(begun, None), *trainer.receipts(None, epoch=1)], parent=first)
    other = trainer.stories.rebuild("other", {"owls": trainer.stories.sources["owls"]}).dataset
    last = receipt_of(veritok.open_dataset(other, trainer.store).sequences(LENGTH), None)
    trainer.seal([last], parent=second, new_tokenizer=True)
    found = trainer.run("trace", "tiny", "--id", owl, "--json").json
    assert (found["seen"], found["times"], found["datasets"]) == (True, 6, [trainer.dataset.digest, other])
    assert "was read 6 times" in trainer.run("trace", "tiny", "--id", owl).out

    latest = trainer.run("trace", "tiny", "--rank", 0, "--position", 3, "--json").json
    assert (latest["place"]["dataset"], len(latest["others"])) == (other, 3)
    assert latest["documents"][0]["id"] in trainer.run("trace", "tiny", "--position", 3).out
    assert veritok.trace("tiny", trainer.store, position=3, epoch=1).place.checkpoint == second.digest


def test_not_seen_says_whether_the_id_is_known_and_what_has_no_receipt(trainer):
    trainer.seal(trainer.receipts(2, 2)[:1])
    held_out = next(trainer.dataset.documents("validation")).id
    found = trainer.run("trace", "tiny", "--id", held_out, "--json").json
    assert (found["seen"], found["times"], found["datasets"]) == (False, 0, [trainer.dataset.digest])
    text = trainer.run("trace", "tiny", "--id", "owl:s1").out
    assert "no dataset that it read has the id" in text
    assert "not known: there is no receipt of rank 1" in text


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, "say what to trace"),
        ({"id": "owls:s1", "rank": 0}, "say what to trace"),
        ({"position": 1}, "say which with --rank"),
        ({"position": 2, "rank": 1}, "the last that one holds is 1"),
        ({"position": 0, "rank": 2}, "holds position 0 of rank 2"),
        ({"position": -1, "rank": 0}, "whole number"),
    ],
)
def test_a_question_without_an_answer_is_refused(trainer, question, message):
    with pytest.raises(InputError, match=message):
        veritok.trace(trainer.seal(trainer.receipts(2, 2)), **question)


def test_a_number_is_no_id_and_a_folder_no_parent(trainer):
    with pytest.raises(InputError, match="an id is text"):
        veritok.trace(trainer.seal(trainer.receipts(1)), id=5)
    with pytest.raises(InputError, match="the parent is what `seal` returned"):
        trainer.seal(trainer.receipts(1), parent=trainer.folder)
