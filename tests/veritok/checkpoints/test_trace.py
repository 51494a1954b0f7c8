from collections import Counter, defaultdict
from itertools import islice

import pytest

import veritok
from tests.stories import story_rows
from tests.veritok.checkpoints.kit import LENGTH, receipt_of
from veritok.errors import InputError, UnsupportedError
from veritok.storage.manifests import CorpusManifest, ledger_shards
from veritok.storage.store import Store, object_key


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
    other = trainer.stories.rebuild("other", {"owls": trainer.stories.records["owls"]}).dataset
    last = receipt_of(veritok.open_dataset(other, trainer.store).sequences(LENGTH), None)
    trainer.seal([last], parent=second, new_tokenizer=True)
    found = trainer.run("trace", "tiny", "--id", owl, "--json").json
    assert (found["seen"], found["times"], found["datasets"]) == (True, 6, [trainer.dataset.digest, other])
    assert "was read 6 times" in trainer.run("trace", "tiny", "--id", owl).out

    latest = trainer.run("trace", "tiny", "--rank", 0, "--position", 3, "--json").json
    assert (latest["place"]["dataset"], len(latest["others"])) == (other, 3)
    assert latest["documents"][0]["id"] in trainer.run("trace", "tiny", "--position", 3).out
    assert veritok.trace("tiny", trainer.store, position=3, epoch=1).place.checkpoint == second.digest


def test_not_seen_says_whether_the_id_is_known(trainer):
    trainer.seal(trainer.receipts(2, 2))
    held_out = next(trainer.dataset.documents("validation")).id
    found = trainer.run("trace", "tiny", "--id", held_out, "--json").json
    assert (found["seen"], found["times"], found["datasets"]) == (False, 0, [trainer.dataset.digest])
    assert "no dataset that it read has the id" in trainer.run("trace", "tiny", "--id", "owl:s1").out


def test_with_a_receipt_missing_seen_is_an_answer_and_not_seen_is_none(trainer):
    whole = trainer.seal(receipts := trainer.receipts(2, 2))
    of_rank_0, of_rank_1 = (veritok.trace(whole, rank=rank, position=0).documents[0].id for rank in range(2))
    trainer.seal(receipts[:1])
    done = trainer.run("trace", "tiny", "--id", of_rank_1)
    assert (done.code, "there is no receipt of rank 1" in done.err) == (4, True)
    done = trainer.run("trace", "tiny", "--id", of_rank_0)
    assert (done.code, "at least 1 time" in done.out, "not known: there is no receipt" in done.out) == (0, True, True)
    with pytest.raises(UnsupportedError, match="it has no receipt"):
        veritok.trace(trainer.seal([]), id=of_rank_0)


def read_whole(trainer, rows, **options):
    """Seals an epoch of a dataset of these rows, and some others."""
    options |= {"corpus__validation": 0, "corpus__min_chars": 10}
    built = trainer.stories.rebuild("other", {"a": [*story_rows(30), *rows]}, **options)
    trainer.seal([receipt_of(veritok.open_dataset(built.dataset, trainer.store).sequences(1), None)])
    return built


def test_a_dropped_duplicate_is_followed_to_the_document_that_holds_its_text(trainer):
    text = " ".join(f"word{n}" for n in range(300))
    texts = [("first", text), ("copy", text), ("copy", text), ("near", f"{text} more"), ("short", "no")]
    built = read_whole(trainer, [{"id": name, "text": text} for name, text in texts], corpus__dedup="near")
    kept = trainer.run("trace", "tiny", "--id", "a:first", "--json").json
    for name, reason in ("a:copy", "duplicate"), ("a:near", "near_duplicate"):
        found = trainer.run("trace", "tiny", "--id", name, "--json").json
        assert (found["seen"], found["times"], found["places"]) == (True, 1, kept["places"])
        assert found["dropped"] == [{"dataset": built.dataset, "reason": reason, "kept": "a:first"}]
        assert f"as {reason} of a:first" in trainer.run("trace", "tiny", "--id", name).out
    done = trainer.run("trace", "tiny", "--id", "a:short")
    assert (done.code, "NOT SEEN" in done.out, "dropped it as too_short" in done.out) == (0, True, True)

    store = Store.open(trainer.store)
    for shard in ledger_shards(store, store.get_record(built.corpus, CorpusManifest)):
        (trainer.store / object_key(shard.data)).unlink()
    done = trainer.run("trace", "tiny", "--id", "a:copy")
    assert (done.code, "lacks the ledger" in done.err) == (4, True)
    assert trainer.run("trace", "tiny", "--id", "a:first", "--json").json == kept


def test_an_id_that_several_texts_share_is_answered_with_the_ids_that_tell_them_apart(trainer):
    texts = [("x", "one long text"), ("x", "another long text"), ("x~ray", "a third long text")]
    built = read_whole(trainer, [{"id": name, "text": text} for name, text in texts])
    names = [one.id for one in veritok.open_dataset(built.dataset, trainer.store) if one.id.startswith("a:x")]
    done = trainer.run("trace", "tiny", "--id", "a:x")
    assert (done.code, [name in done.err for name in names]) == (2, [True, True, False])
    assert all(veritok.trace("tiny", trainer.store, id=name).times == 1 for name in names)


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
