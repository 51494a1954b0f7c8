import hashlib
import json
from functools import reduce
from itertools import islice

import numpy as np
import pytest

import veritok
from tests.veritok.checkpoints.kit import LENGTH, receipt_of
from veritok._checkpoints.receipt import extended
from veritok._reader.sequences import hashed_form
from veritok.errors import InputError
from veritok.storage.manifests.receipts import FIRST_HASH

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning", "ignore:.*set_vital")


def test_the_hash_is_the_one_that_the_docs_specify(trainer):
    state = hashlib.sha256(b"veritok.receipt.v1").digest()
    for ids in islice(trainer.sequences(), 3):
        state = hashlib.sha256(state + b"".join(int(n).to_bytes(4, "little") for n in ids)).digest()
    assert trainer.receipts(3)[0]["hash"] == state.hex()
    vector = reduce(extended, map(hashed_form, np.array([[1, 2, 3], [4, 5, 70000]])), bytes.fromhex(FIRST_HASH))
    assert vector.hex() == "2e6979c19200bbf965393d10970ec6b86beff97706b9aca6c91b76c7a2a53494"


@pytest.mark.parametrize("size", [1, 5, 12])
@pytest.mark.parametrize(
    "form",
    [
        list,
        np.stack,
        lambda rows: np.stack(rows).tolist(),
        lambda rows: np.asfortranarray(np.stack(rows).astype(">i2")),
        lambda rows: np.stack(rows)[None],
        lambda rows: {"input_ids": np.stack(rows), "labels": None},
    ],
)
def test_neither_the_size_nor_the_form_of_a_batch_matters(trainer, size, form):
    receipt, rows = veritok.Receipt(trainer.sequences()), list(islice(trainer.sequences(), 12))
    for first in range(0, 12, size):
        receipt.add(form(rows[first : first + size]))
    assert [receipt.record()] == trainer.receipts(12)


@pytest.mark.parametrize("boundaries", [False, True])
def test_a_loaders_tensors_give_the_same_hash(trainer, boundaries):
    loading = pytest.importorskip("torch.utils.data")
    sequences = trainer.sequences(boundaries=boundaries)
    receipt = veritok.Receipt(sequences)
    for batch in islice(loading.DataLoader(sequences, batch_size=4), 3):
        receipt.add(batch)
    assert [receipt.record()] == trainer.receipts(12)


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_a_receipt_goes_on_across_a_resume(trainer, seed):
    saved = json.loads(json.dumps(trainer.receipts(5, 2, seed=seed)))
    straight = trainer.receipts(12, 2, seed=seed)
    assert receipt_of(trainer.dataset.resume(saved[1], rank=1), 7) == straight[1]
    sequences = trainer.sequences(1, 2, seed=seed, start=5)
    receipt = veritok.Receipt(sequences, saved[1])
    receipt.add(list(islice(sequences, 7)))
    assert receipt.record() == straight[1]
    assert receipt_of(trainer.dataset.resume(saved[0], rank=1), 7)["start"] == 5
    assert veritok.audit(trainer.seal(straight).digest, trainer.store).ok


def test_a_receipt_follows_a_state_that_is_loaded_after_it_was_made(trainer):
    sequences = trainer.sequences()
    receipt = veritok.Receipt(sequences)
    sequences.load_state_dict(trainer.sequences().provenance(5))
    receipt.add(next(iter(sequences)))
    assert [receipt.record()] == trainer.receipts(1, start=5)


def test_a_receipt_goes_on_behind_a_stateful_loader(trainer):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")

    def train(state, record):
        sequences = trainer.sequences()
        loader, receipt = stateful.StatefulDataLoader(sequences, batch_size=4), veritok.Receipt(sequences, record)
        loader.load_state_dict(state)
        for batch in islice(loader, 2):
            receipt.add(batch)
        return loader.state_dict(), receipt.record()

    state, record = train({}, None)
    assert [train(state, record)[1]] == trainer.receipts(16)
    with pytest.raises(InputError, match="the loader was resumed"):
        train(state, None)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (np.ones((2, LENGTH - 1), int), "before it is shifted"),
        (np.ones((LENGTH, 2), int), "before it is shifted"),
        (np.ones(LENGTH), "not float64"),
        ([-100] * LENGTH, "no token id"),
        ([2**32] * LENGTH, "no token id"),
        ([[1] * LENGTH, [1]], "takes token ids"),
        ({"ids": [1]}, "input_ids"),
        ("text", "takes token ids"),
        (None, "takes token ids"),
        (np.ones((10**4, LENGTH), int), "the epoch ends at position"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(trainer, batch, message):
    receipt = veritok.Receipt(trainer.sequences())
    with pytest.raises(InputError, match=message):
        receipt.add(batch)
    assert [receipt.record()] == trainer.receipts(0)


def test_a_receipt_goes_on_only_from_its_own_record(trainer):
    record = trainer.receipts(5, 2)[0]
    for sequences in trainer.sequences(1, 2), trainer.sequences(0, 3), trainer.sequences(0, 2, epoch=1):
        with pytest.raises(InputError, match="start a new receipt"):
            veritok.Receipt(sequences, record)
    with pytest.raises(InputError, match="ends at position 5, and the sequences start at 6"):
        veritok.Receipt(trainer.sequences(0, 2, start=6), record)
