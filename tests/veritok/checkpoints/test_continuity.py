"""A child that reads again what its parents have read, or reads with another tokenizer."""

import json
import multiprocessing
from itertools import islice

import numpy as np
import pytest

import veritok
from tests.support import write
from tests.veritok.checkpoints.kit import LENGTH, receipt_of
from veritok.errors import InputError, IntegrityError
from veritok.storage.manifests.receipts import ReceiptRecord
from veritok.storage.records import canonical_json
from veritok.storage.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

WAYS_OUT = r"dataset\.resume.*reread=True or --reread"


@pytest.fixture
def parent(trainer):
    """Two ranks have read 10 sequences each, and the weights have changed since."""
    sealed = trainer.seal(trainer.receipts(10, 2))
    write(trainer.folder / "model.bin", "better")
    return sealed


@pytest.fixture
def shell(trainer, tmp_path, monkeypatch):
    """Seals as another process does, which has only the records."""

    def seal(records, *words):
        with monkeypatch.context() as patch:
            patch.setattr("veritok._checkpoints.receipt._ORIGINS", {}, raising=False)
            file = write(tmp_path / "receipts.json", json.dumps(records))
            return trainer.run("seal", trainer.folder, "--receipt", file, "--name", "tiny", *words)

    return seal


def records_of(checkpoint):
    return [receipt.model_dump(mode="json") for receipt in checkpoint.manifest.receipts]


def sequences_counted(trainer):
    """By a checkpoint that passes its audit, whose verdict and card must agree."""
    tokens = sum(veritok.show("tiny", trainer.store).training.checkpoints.values())
    assert f": {tokens:,} tokens" in veritok.audit("tiny", trainer.store).checked[0]
    assert f"| {tokens:,} |" in trainer.run("show", "tiny", "--card").out
    return tokens // LENGTH


def stored_unasked(trainer, parent, records):
    """A child as an earlier release would have sealed it."""
    draft = trainer.seal([], parent=parent).manifest
    receipts = tuple(ReceiptRecord(**record) for record in records)
    digest = Store.open(trainer.store).put_record(draft.model_copy(update={"receipts": receipts}))
    veritok.set_ref("tiny", digest, trainer.store)


OVERLAPS = {
    "shorter": (6, 2, 0),
    "equal": (10, 2, 0),
    "longer": (15, 2, 0),
    "another start": (6, 2, 8),
    "another number of ranks": (6, 3, 0),
}


@pytest.mark.parametrize(("steps", "ranks", "start"), OVERLAPS.values(), ids=OVERLAPS)
def test_an_overlap_is_refused_unless_it_is_meant_and_is_then_counted(trainer, parent, steps, ranks, start):
    twice = veritok.trace(parent, rank=0, position=start + 1).documents[0].id
    records = trainer.receipts(steps, ranks, start=start)
    with pytest.raises(InputError, match=f"rank 0 for epoch 0.*overlaps.*{parent.digest}.*{WAYS_OUT}"):
        trainer.seal(records, parent=parent)
    assert veritok.show("tiny", trainer.store).digest == parent.digest

    child = trainer.seal(records, parent=parent, reread=True)
    assert child == trainer.seal(records, parent=parent, reread=True)
    assert sequences_counted(trainer) == 20 + steps * ranks
    read = [ids for rank in range(ranks) for ids in islice(trainer.sequences(rank, ranks, start=start), steps)]
    assert np.array_equal(list(veritok.replay(child)), read)
    found = veritok.trace(child, id=twice)
    assert found.times == 2
    assert {place.checkpoint for place in found.places} == {parent.digest, child.digest}


@pytest.mark.parametrize("kind", OVERLAPS)
def test_the_shell_refuses_what_records_show_and_says_what_they_cannot(trainer, parent, shell, kind):
    steps, ranks, start = OVERLAPS[kind]
    records = trainer.receipts(steps, ranks, start=start)
    done = shell(records, "--parent", parent.digest)
    if kind == "longer":
        assert "if the loader started again, seal with --reread" in done.out
        assert "did not read the same data again first" in trainer.run("audit", "tiny").out
    else:
        assert (done.code, "--reread" in done.err) == (2, True)
    assert f"{steps * ranks * LENGTH:,} tokens since" in shell(records, "--parent", parent.digest, "--reread").out
    assert sequences_counted(trainer) == 20 + steps * ranks


def test_a_restart_is_noticed_though_the_loop_records_every_step_and_the_other_ranks_are_elsewhere(trainer, parent):
    receipt = veritok.Receipt(sequences := trainer.sequences(0, 2))
    for ids in islice(sequences, 15):
        receipt.add(ids)
        record = receipt.record()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        other = pool.apply(receipt_of, (trainer.sequences(1, 2), 15))
    with pytest.raises(InputError, match="1 other receipt"):
        trainer.seal([record, other], parent=parent)
    trainer.seal([record, other], parent=parent, reread=True)
    assert sequences_counted(trainer) == 50


@pytest.mark.parametrize("steps", [3, 6, 9])
def test_a_run_that_goes_back_to_an_older_record_counts_from_there(trainer, steps):
    older = trainer.receipts(4)
    parent = trainer.seal(trainer.grown(older, 6), parent=trainer.seal(older))
    again = trainer.grown(older, steps)
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal(again, parent=parent)
    child = trainer.seal(again, parent=parent, reread=True)
    assert sequences_counted(trainer) == 10 + steps
    assert np.array_equal(list(veritok.replay(child)), list(islice(trainer.sequences(start=4), steps)))


def test_a_reread_is_declared_once_and_its_children_go_on_from_it(trainer, parent):
    child = trainer.seal(again := trainer.receipts(3, 2), parent=parent, reread=True)
    assert "read more than once" in trainer.run("show", "tiny", "--card").out
    later = trainer.grown(again, 2)
    grandchild = trainer.seal(later, parent=child)
    assert grandchild == trainer.seal(later, parent=child, reread=True)
    trainer.seal(trainer.resumed(later[0], 4, 3), parent=grandchild)
    assert sequences_counted(trainer) == 20 + 6 + 4 + 12
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal(trainer.receipts(2, 4), parent="tiny")


def test_the_first_reading_does_not_stand_in_for_a_rank_that_a_reread_lacks(trainer, parent):
    trainer.seal(trainer.receipts(3, 2)[:1], parent=parent, reread=True)
    done = trainer.run("audit", "tiny")
    assert (done.code, "has no receipt of rank 1" in done.out) == (4, True)


def test_an_overlap_is_found_in_a_far_ancestor_and_within_a_checkpoint(trainer, parent):
    between = trainer.seal(trainer.receipts(2, seed=1), parent=parent)
    with pytest.raises(InputError, match=parent.digest):
        trainer.seal(trainer.receipts(2), parent=between)
    for second in trainer.receipts(3), trainer.receipts(3, start=2), trainer.receipts(3, 2):
        records = [*trainer.receipts(5), *second]
        with pytest.raises(InputError, match=WAYS_OUT):
            trainer.seal(records)
        trainer.seal(records, reread=True)
        assert sequences_counted(trainer) == 5 + 3 * len(second)


def test_ranks_that_all_read_everything_overlap(trainer):
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal([*trainer.receipts(5), *trainer.receipts(5)])


def test_a_restart_with_another_seed_or_without_its_parent_is_a_new_reading(trainer, parent):
    trainer.seal(trainer.receipts(15, 2, seed=1), parent=parent)
    assert sequences_counted(trainer) == 20 + 30
    trainer.seal(trainer.receipts(15, 2))
    assert sequences_counted(trainer) == 30


def test_ranks_that_take_over_from_an_older_position_overlap(trainer, parent):
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal(trainer.resumed(trainer.sequences(0, 2).provenance(7), 2, 3), parent=parent)


def test_a_run_that_never_stopped_seals_what_a_resumed_one_does_in_format_2(trainer, shell):
    receipt, parent = veritok.Receipt(sequences := trainer.sequences()), None
    rows, sealed = iter(sequences), []
    for step in range(3):
        receipt.add(list(islice(rows, 4)))
        write(trainer.folder / "model.bin", str(step))
        sealed.append(parent := trainer.seal(receipt, parent=parent))
    resumed = trainer.grown(records_of(sealed[1]), 4)
    assert trainer.seal(resumed, parent=sealed[1]) == parent
    assert parent.digest in shell(resumed, "--parent", sealed[1].digest).out
    assert sequences_counted(trainer) == 12
    stored = json.loads(Store.open(trainer.store).get(parent.digest))
    assert (stored["format"], "rereads" in stored) == (2, False)


def test_a_run_may_seal_in_a_forked_process_each_time(trainer):
    receipt, rows = veritok.Receipt(sequences := trainer.sequences()), iter(sequences)
    for parent in None, "tiny":
        receipt.add(list(islice(rows, 4)))
        sealer = multiprocessing.get_context("fork").Process(
            target=trainer.seal, args=[[receipt.record()]], kwargs={"parent": parent}
        )
        sealer.start()
        sealer.join()
    assert sequences_counted(trainer) == 8


def test_a_receipt_that_has_not_grown_is_sealed_again_only_with_the_same_files(trainer, shell):
    parent = trainer.seal(records := trainer.receipts(None))
    trainer.seal(records, parent=parent, notes={"score": 1})
    assert shell(records, "--parent", "tiny").code == 0
    assert sequences_counted(trainer) == len(trainer.sequences())

    write(trainer.folder / "model.bin", "better")
    with pytest.raises(InputError, match="each receipt that has grown"):
        trainer.seal(records, parent=parent)
    trainer.seal([*trainer.grown(records, None), *trainer.receipts(2, epoch=1)], parent=parent)
    assert sequences_counted(trainer) == len(trainer.sequences()) + 2


@pytest.mark.parametrize("kind", ["shorter", "equal"])
def test_a_stored_child_that_does_not_say_how_much_it_read_again_is_not_verified(trainer, parent, kind):
    stored_unasked(trainer, parent, trainer.receipts(OVERLAPS[kind][0], 2))
    done = trainer.run("audit", "tiny")
    assert (done.code, "how much of it was read again" in done.out) == (4, True)
    assert "The record is not whole" in trainer.run("show", "tiny", "--card").out


@pytest.mark.parametrize("kind", ["another start", "another number of ranks"])
def test_a_stored_child_with_a_receipt_of_its_own_is_counted_in_full(trainer, parent, kind):
    steps, ranks, start = OVERLAPS[kind]
    stored_unasked(trainer, parent, trainer.receipts(steps, ranks, start=start))
    assert sequences_counted(trainer) == 20 + steps * ranks


def test_a_reread_cannot_hide_sequences_or_name_what_is_not_there(trainer):
    store, honest = Store.open(trainer.store), trainer.seal(trainer.receipts(10)).manifest.model_dump(mode="json")

    def forged(*rereads, format=3):
        listed = [{"receipt": receipt, "since": since} for receipt, since in rereads]
        return store.put(canonical_json(honest | {"format": format, "rereads": listed}))

    done = trainer.run("audit", forged((0, 6)))
    assert (done.code, "for positions 0 to 5" in done.out) == (4, True)
    for digest in forged((0, 11)), forged((1, 0)), forged((0, 0), (0, 1)), forged((0, 0), format=2):
        with pytest.raises(IntegrityError, match="malformed"):
            veritok.trace(digest, trainer.store, position=0)


def test_another_tokenizer_is_refused_unless_it_is_meant(trainer, parent, shell):
    owls = {"owls": trainer.stories.records["owls"]}
    other = veritok.open_dataset(trainer.stories.rebuild("other", owls).dataset, trainer.store)
    record = receipt_of(other.sequences(LENGTH), 3)
    bare = trainer.seal([], parent=parent)
    for records, ancestor in ([record], parent), ([record], bare), ([*trainer.receipts(2), record], None):
        with pytest.raises(InputError, match=f"{other.manifest.tokenizer}.*{trainer.stories.tokenizer}.*new_tokenizer"):
            trainer.seal(records, parent=ancestor)
    assert shell([record], "--parent", parent.digest, "--reread").code == 2
    assert shell([record], "--parent", parent.digest, "--new-tokenizer").code == 0
    trainer.seal([receipt_of(other.resume(record), 2)], parent="tiny")
    assert "1,200 tokens" in veritok.audit("tiny", trainer.store).checked[0]


@pytest.mark.parametrize("length", [2 * LENGTH, LENGTH // 2])
def test_a_loader_that_starts_again_with_another_length_is_refused(trainer, parent, length):
    again = receipt_of(trainer.dataset.sequences(length, seed=0), 5)
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal([again], parent=parent)
    trainer.seal([receipt_of(trainer.dataset.sequences(length, seed=1), 5)], parent=parent)
    child = trainer.seal([again], parent=parent, reread=True)
    write(trainer.folder / "model.bin", "best")
    trainer.seal([receipt_of(trainer.dataset.resume(again), 3)], parent=child)
    assert f": {20 * LENGTH + 8 * length:,} tokens" in veritok.audit("tiny", trainer.store).checked[0]


def test_a_loader_that_starts_again_on_a_rebuilt_dataset_is_refused(trainer, parent):
    rebuilt = trainer.stories.rebuild("again", trainer.stories.records, corpus={"min_chars": 2}).dataset
    assert rebuilt != trainer.dataset.digest
    with pytest.raises(InputError, match=WAYS_OUT):
        trainer.seal(
            [receipt_of(veritok.open_dataset(rebuilt, trainer.store).sequences(LENGTH, seed=0), 5)], parent=parent
        )
