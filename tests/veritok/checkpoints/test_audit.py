from itertools import islice

import numpy as np
import pytest

import veritok
from tests.forgery import Forger
from tests.veritok.checkpoints.kit import LENGTH, forged_receipt, receipt_of
from veritok.errors import IntegrityError, UnsupportedError

MIX = {"foxes": 1, "owls": 3}


def one_token_changed(rows):
    rows[3][7] ^= 1
    return rows


@pytest.mark.parametrize(
    "edit",
    [
        one_token_changed,
        lambda rows: rows[:3] + rows[4:],
        lambda rows: rows[:3] + rows[2:],
        lambda rows: [*rows, np.ones(LENGTH, int)],
        lambda rows: rows[::-1],
    ],
)
@pytest.mark.parametrize("in_parent", [False, True])
def test_a_changed_skipped_or_extra_sequence_fails_and_names_the_rank(trainer, edit, in_parent):
    receipts = trainer.receipts(8, 3, mix=MIX)
    receipts[1] = forged_receipt(trainer.sequences(1, 3, mix=MIX), 8, edit)
    sealed = trainer.seal(receipts)
    if in_parent:
        trainer.seal(trainer.receipts(2, epoch=1), parent=sealed)
    done = trainer.run("audit", "tiny", "--json")
    assert (done.code, done.json["verdict"]) == (1, "failed")
    assert f"rank 1 for epoch 0 in {sealed.digest}" in done.json["mismatch"]["message"]


@pytest.mark.parametrize(
    "claim",
    [
        {"seed": 1},
        {"epoch": 1},
        {"rank": 0},
        {"world_size": 4},
        {"start": 1},
        {"position": 7},
        {"position": 10**15},
        {"length": LENGTH + 1},
        {"split": "validation"},
        {"mix": {"foxes": 3, "owls": 1}},
        {"mix": {"wolves": 1}},
        {"tokens": 10**6},
        {"earlier": [{"world_size": 2, "num_workers": 1, "position": 10**6}], "start": 10**6, "position": 10**6},
        {"chain": "0" * 64},
        {"tokenizer": "sha256:" + "0" * 64},
    ],
    ids=str,
)
def test_a_receipt_that_claims_another_reading_fails(trainer, claim):
    trainer.seal([trainer.receipts(8, 3, mix=MIX)[1] | claim])
    with pytest.raises(IntegrityError, match=r"receipt of rank \d"):
        veritok.audit("tiny", trainer.store)


def test_an_order_of_a_later_release_is_not_verified(trainer):
    trainer.seal([trainer.receipts(2)[0] | {"order": "veritok.order.v9"}])
    assert trainer.run("audit", "tiny").code == 4


def test_the_dataset_is_audited_as_asked(trainer):
    trainer.seal(trainer.receipts(4))
    assert "add --sample N or --all" in trainer.run("audit", "tiny").out
    report = veritok.audit("tiny", trainer.store, all=True, workers=1)
    assert (report.unchecked, [(one.digest, one.ok) for one in report.datasets]) == (
        [],
        [(trainer.dataset.digest, True)],
    )
    forger = Forger(trainer.store, trainer.dataset.digest)
    forger.units[0].train[0]["text"] += " planted"
    trainer.seal([receipt_of(veritok.open_dataset(forger.publish(), trainer.store).sequences(LENGTH), 4)])
    done = trainer.run("audit", "tiny", "--all", "--workers", 1)
    assert done.code == 1
    assert "its text differs" in done.out


def gaps(trainer, receipts, parent=None):
    """What the audit says has no receipt. It passes only if there is nothing of the kind."""
    done = trainer.run("audit", trainer.seal(receipts, parent=parent).digest, "--json")
    found = [note for note in done.json["unchecked"] if "receipt" in note]
    assert (done.code, done.json["verdict"]) == ((4, "not verified") if found else (0, "passed"))
    assert all(note in done.json["obstacle"] for note in found)
    return [note.replace(f" of {trainer.dataset.digest}", "") for note in found]


def test_a_rank_or_stretch_without_a_receipt_is_named_and_not_verified(trainer, caplog):
    four = trainer.receipts(6, 4)
    assert gaps(trainer, four) == []
    assert gaps(trainer, [four[0], four[3]]) == [
        "there is no receipt of ranks 1 to 2 (of 4) for positions 0 to 5 in epoch 0"
    ]
    assert "was sealed, but it won't pass an audit: there is no receipt of ranks 1 to 2" in caplog.text
    assert gaps(trainer, [*four[:3], trainer.receipts(5, 4)[3]]) == [
        "there is no receipt of rank 3 (of 4) for position 5 in epoch 0"
    ]
    three = trainer.resumed(four[0], 2, 3)
    assert gaps(trainer, three) == ["there is no receipt of ranks 0 to 3 (of 4) for positions 0 to 5 in epoch 0"]
    assert gaps(trainer, three, trainer.seal(four)) == []
    assert gaps(trainer, trainer.receipts(2, 4, start=9), trainer.seal(four)) == [
        "there is no receipt of ranks 0 to 3 (of 4) for positions 6 to 8 in epoch 0"
    ]
    assert gaps(trainer, [*trainer.receipts(None), *trainer.receipts(2, epoch=1)]) == []
    assert gaps(trainer, [*trainer.receipts(3), *trainer.receipts(2, epoch=3)]) == [
        "there is no receipt for epochs 1 to 2",
        f"there is no receipt of rank 0 (of 1) for positions 3 to {len(trainer.sequences()) - 1} in epoch 0",
    ]
    assert gaps(trainer, []) == ["it has no receipt, and so says nothing of what was read"]
    bare = trainer.seal([], parent=trainer.seal(four))
    assert gaps(trainer, three, bare) == [
        f"the checkpoint {bare.digest} has no receipt, and so says nothing of what was read to make it"
    ]
    assert gaps(trainer, [receipt_of(trainer.sequences(1, 2, worker=1, num_workers=2), 1)]) == [
        "there is no receipt of rank 0, worker 0 to rank 1, worker 0 (of 2) for position 0 in epoch 0"
    ]


def test_receipts_that_were_given_no_batch_are_not_verified_unless_training_starts_from_them(trainer):
    start = trainer.seal(trainer.receipts(0))
    with pytest.raises(UnsupportedError, match="hold no sequence"):
        veritok.audit(start.digest, trainer.store)
    assert gaps(trainer, trainer.receipts(3), start) == []
    assert "hold no sequence" in gaps(trainer, trainer.receipts(0, epoch=1), trainer.seal(trainer.receipts(None)))[0]


def test_an_epoch_may_end_early_by_a_dropped_batch_and_by_no_more(trainer):
    size = len(trainer.sequences())
    for lacking, code in (7, 0), (size // 5, 4):
        trainer.seal(trainer.receipts(2, epoch=1), parent=trainer.seal(trainer.receipts(size - lacking)))
        done = trainer.run("audit", "tiny")
        assert done.code == code
        assert f"positions {size - lacking} to {size - 1}" in done.out


def test_a_failure_outranks_a_gap(trainer):
    trainer.seal([forged_receipt(trainer.sequences(1, 2), 8, one_token_changed)])
    assert trainer.run("audit", "tiny").code == 1
    forger = Forger(trainer.store, trainer.dataset.digest)
    forger.units[0].train[0]["text"] += " planted"
    trainer.seal(
        [receipt_of(veritok.open_dataset(forger.publish(), trainer.store).sequences(LENGTH, rank=0, world_size=2), 4)]
    )
    assert trainer.run("audit", "tiny").code == 4
    assert trainer.run("audit", "tiny", "--all", "--workers", 1).code == 1


@pytest.mark.parametrize("is_grown", [True, False], ids=["the same receipt, grown", "a new receipt"])
def test_replay_gives_what_was_read_since_the_parent(trainer, is_grown):
    parent = trainer.seal(earlier := trainer.receipts(5, 2, mix=MIX))
    later = trainer.grown(earlier, 4) if is_grown else trainer.receipts(4, 2, mix=MIX, start=5)
    sealed = trainer.seal([*later, *trainer.receipts(2, epoch=1)], parent=parent)
    ranks = [list(islice(trainer.sequences(rank, 2, mix=MIX), 5, 9)) for rank in range(2)]
    expected = [*ranks[0], *ranks[1], *islice(trainer.sequences(epoch=1), 2)]
    assert np.array_equal(list(veritok.replay(sealed)), expected)
    assert np.array_equal(list(veritok.replay("tiny", trainer.store, rank=1)), ranks[1])
    packed = trainer.sequences(1, 2, mix=MIX, boundaries=True)[5]
    assert np.array_equal(next(veritok.replay(sealed, rank=1, boundaries=True)), packed)


def test_replay_raises_at_the_end_of_a_false_receipt(trainer):
    with pytest.raises(IntegrityError, match="rank 0"):
        list(veritok.replay(trainer.seal([forged_receipt(trainer.sequences(), 5, one_token_changed)])))
